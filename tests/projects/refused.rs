//! Misuse that must not compile. This is no module: `refusals.rs` gives it to rustc.
//!
//! Each line that must have an error ends with the error's code, if it has one, and some of its words.

#![allow(unused)]

use std::sync::{Arc, Mutex};

use upthrust::prelude::*;
use upthrust::resources::{ArenaResource, StreamOrderedPool};
use upthrust::{Graph, Result};

fn one_buffer_at_both_ends(v: &mut DeviceVec<u32>) -> Result<()> {
    v.inclusive_sum().write_to(v) //~ E0502 cannot borrow `*v` as mutable
}

fn a_count_written_while_a_view_depends_on_it(v: &DeviceVec<u32>, count: &mut DeviceValue<usize>) -> Result<()> {
    v.take(count).count(Is::eq(0)).write_to(count) //~ E0502 cannot borrow `*count` as mutable
}

fn memory_parted_from_its_owner(a: &mut DeviceSlice<u8>, b: &mut DeviceSlice<u8>) {
    std::mem::swap(a, b); //~ E0277 cannot be known at compilation time
}

fn a_resource_gone_before_its_call(v: &mut DeviceVec<u8>, pool: StreamOrderedPool) -> Result<()> {
    let mut view = v.with_scratch(&pool);
    drop(pool); //~ E0505 cannot move out of `pool`
    view.sort()
}

fn items_moved_under_a_view(v: &mut DeviceVec<u8>) -> Result<u8> {
    let front = v.slice(..1);
    v.reserve(100)?; //~ E0502 cannot borrow `*v` as mutable
    front.read(0)
}

fn a_job_that_outlives_its_input(v: &DeviceVec<u8>) -> Result<impl Scalar<u8>> {
    let copy = v.try_clone()?;
    Ok(copy.sum()) //~ E0597 `copy` does not live long enough
}

fn a_write_through_a_shared_view(v: &mut DeviceVec<u8>) -> Result<()> {
    v.slice(..).fill(0) //~ E0596 as mutable
}

fn one_slice_as_keys_and_values(a: &mut DeviceSlice<u8>) -> Result<()> {
    a.sort_with_values(a) //~ E0499 cannot borrow `*a` as mutable more than once
}

fn a_host_address_on_the_device(stream: &Stream) {
    DeviceVec::from_slice(stream, &[&7u8]); //~ E0277 `&u8` cannot be stored on the device
}

fn zeros_of_a_type_that_has_none(stream: &Stream) {
    DeviceVec::<std::num::NonZeroU8>::zeros(stream, 1); //~ E0277 Zeroable
}

fn scratch_in_items_that_cannot_take_any_bits(buffer: &mut DeviceSlice<bool>) {
    ArenaResource::over(buffer); //~ E0277 Pod
}

fn a_vector_in_a_borrowed_arena(stream: &Stream, buffer: &mut DeviceSlice<u8>) -> Result<DeviceVec<u8>> {
    Ok(DeviceVec::new_in(stream, Arc::new(ArenaResource::over(buffer)?))) //~ error must outlive `'static`
}

fn a_view_of_an_address_that_safe_code_made_up(stream: &Stream, slice: &impl cudarc::driver::DevicePtr<u8>) {
    stream.view(slice); //~ E0277 Trusted
}

fn a_graph_launched_by_safe_code(graph: &mut Graph) -> Result<()> {
    graph.launch() //~ E0133 launch` is unsafe
}

/// An item of `iter_mut` may lie in a register.
mod an_item_kept_beyond_its_launch {
    use upthrust::gpu::*;

    static KEPT: super::Mutex<Vec<&'static mut u32>> = super::Mutex::new(Vec::new());

    #[pipeline]
    pub fn keep(v: SliceMut<'static, u32>) -> impl Effect {
        v.iter_mut().for_each(|x| KEPT.lock().unwrap().push(x)) //~ E0521 borrowed data escapes
    }
}

mod a_number_that_the_kernels_do_not_know {
    #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
    struct Wide(u128);

    unsafe impl bytemuck::Zeroable for Wide {}
    unsafe impl bytemuck::Pod for Wide {}
    impl upthrust::Number for Wide {} //~ E0277 Sealed //~ E0277 Wide //~ E0046 missing
}

fn main() {}
