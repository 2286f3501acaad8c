//! Misuse that must not compile. Each case is followed by its nearest neighbour that does.
//!
//! One buffer at both ends of a copying algorithm:
//!
//! ```compile_fail,E0502
//! # use upthrust::prelude::*;
//! fn scan(v: &mut DeviceVec<u32>) -> upthrust::Result<()> {
//!     v.inclusive_sum().write_to(v)
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn scan(v: &mut DeviceVec<u32>) -> upthrust::Result<()> {
//!     let (front, mut back) = v.split_at_mut(2);
//!     front.inclusive_sum().write_to(&mut back)
//! }
//! ```
//!
//! A count that is written while a view depends on it:
//!
//! ```compile_fail,E0502
//! # use upthrust::prelude::*;
//! fn recount(v: &DeviceVec<u32>, count: &mut DeviceValue<usize>) -> upthrust::Result<()> {
//!     v.take(count).count(Is::eq(0)).write_to(count)
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn recount(v: &DeviceVec<u32>, count: &mut DeviceValue<usize>) -> upthrust::Result<()> {
//!     v.count(Is::eq(0)).write_to(count)
//! }
//! ```
//!
//! Swapping what two vectors dereference to, which would part the memory from its owner:
//!
//! ```compile_fail,E0277
//! # use upthrust::prelude::*;
//! fn swap(a: &mut DeviceSlice<u8>, b: &mut DeviceSlice<u8>) {
//!     std::mem::swap(a, b);
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn swap(a: &mut DeviceVec<u8>, b: &mut DeviceVec<u8>) {
//!     std::mem::swap(a, b);
//! }
//! ```
//!
//! A resource that is gone before the call that uses it:
//!
//! ```compile_fail,E0505
//! # use upthrust::prelude::*;
//! fn sort(v: &mut DeviceVec<u8>, pool: upthrust::resources::StreamOrderedPool) -> upthrust::Result<()> {
//!     let mut view = v.with_scratch(&pool);
//!     drop(pool);
//!     view.sort()
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn sort(v: &mut DeviceVec<u8>, pool: upthrust::resources::StreamOrderedPool) -> upthrust::Result<()> {
//!     let mut view = v.with_scratch(&pool);
//!     view.sort()
//! }
//! ```
//!
//! A job that is never run:
//!
//! ```compile_fail
//! #![deny(unused_must_use)]
//! # use upthrust::prelude::*;
//! fn forget(v: &DeviceVec<u8>) {
//!     v.sum();
//! }
//! ```
//!
//! ```
//! #![deny(unused_must_use)]
//! # use upthrust::prelude::*;
//! fn forget(v: &DeviceVec<u8>) {
//!     v.sum().get().unwrap();
//! }
//! ```
//!
//! A vector that moves its items while a view of them is alive:
//!
//! ```compile_fail,E0502
//! # use upthrust::prelude::*;
//! fn grow(v: &mut DeviceVec<u8>) -> upthrust::Result<u8> {
//!     let front = v.slice(..1);
//!     v.reserve(100)?;
//!     front.read(0)
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn grow(v: &mut DeviceVec<u8>) -> upthrust::Result<u8> {
//!     let front = v.slice(..1);
//!     v.capacity();
//!     front.read(0)
//! }
//! ```
//!
//! A job that outlives its input:
//!
//! ```compile_fail,E0515
//! # use upthrust::prelude::*;
//! fn total(v: &DeviceVec<u8>) -> upthrust::Result<impl Scalar<u8>> {
//!     let copy = v.try_clone()?;
//!     Ok(copy.sum())
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn total(v: &DeviceVec<u8>) -> upthrust::Result<impl Scalar<u8>> {
//!     let copy = v.try_clone()?;
//!     Ok(v.sum())
//! }
//! ```
//!
//! Writing through a shared view:
//!
//! ```compile_fail,E0596
//! # use upthrust::prelude::*;
//! fn clear(v: &mut DeviceVec<u8>) -> upthrust::Result<()> {
//!     v.slice(..).fill(0)
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn clear(v: &mut DeviceVec<u8>) -> upthrust::Result<()> {
//!     v.slice_mut(..).fill(0)
//! }
//! ```
//!
//! One slice as both the keys and the values:
//!
//! ```compile_fail,E0499
//! # use upthrust::prelude::*;
//! fn sort(a: &mut DeviceSlice<u8>, b: &mut DeviceSlice<u8>) -> upthrust::Result<()> {
//!     a.sort_with_values(a)
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn sort(a: &mut DeviceSlice<u8>, b: &mut DeviceSlice<u8>) -> upthrust::Result<()> {
//!     a.sort_with_values(b)
//! }
//! ```
//!
//! An address of the host's on the device:
//!
//! ```compile_fail,E0277
//! # use upthrust::prelude::*;
//! fn upload(stream: &Stream) -> upthrust::Result<usize> {
//!     Ok(DeviceVec::from_slice(stream, &[&7u8])?.len())
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn upload(stream: &Stream) -> upthrust::Result<usize> {
//!     Ok(DeviceVec::from_slice(stream, &[7u8])?.len())
//! }
//! ```
//!
//! Zeros of a type that has none:
//!
//! ```compile_fail,E0277
//! # use upthrust::prelude::*;
//! fn zeros(stream: &Stream) -> upthrust::Result<usize> {
//!     Ok(DeviceVec::<std::num::NonZeroU8>::zeros(stream, 1)?.len())
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn zeros(stream: &Stream) -> upthrust::Result<usize> {
//!     Ok(DeviceVec::<u8>::zeros(stream, 1)?.len())
//! }
//! ```
//!
//! Scratch in a buffer whose items cannot take any bits:
//!
//! ```compile_fail,E0277
//! # use upthrust::prelude::*;
//! fn lend(buffer: &mut DeviceSlice<bool>) -> upthrust::Result<usize> {
//!     Ok(upthrust::resources::ArenaResource::over(buffer)?.used_bytes())
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn lend(buffer: &mut DeviceSlice<u8>) -> upthrust::Result<usize> {
//!     Ok(upthrust::resources::ArenaResource::over(buffer)?.used_bytes())
//! }
//! ```
//!
//! A vector in an arena whose buffer is only borrowed:
//!
//! ```compile_fail,E0521
//! # use upthrust::prelude::*;
//! use upthrust::resources::ArenaResource;
//! fn carve(stream: &Stream, buffer: &mut DeviceSlice<u8>) -> upthrust::Result<DeviceVec<u8>> {
//!     Ok(DeviceVec::new_in(stream, std::sync::Arc::new(ArenaResource::over(buffer)?)))
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! use upthrust::resources::ArenaResource;
//! fn carve(stream: &Stream, buffer: &mut DeviceSlice<u8>) -> upthrust::Result<DeviceVec<u8>> {
//!     Ok(DeviceVec::new_in(stream, std::sync::Arc::new(ArenaResource::new(stream, 100)?)))
//! }
//! ```
//!
//! A view of an address that safe code has made up, through cudarc's trait:
//!
//! ```compile_fail,E0277
//! # use upthrust::prelude::*;
//! fn view(stream: &Stream, slice: &impl cudarc::driver::DevicePtr<u8>) -> upthrust::Result<usize> {
//!     Ok(stream.view(slice)?.len())
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn view(stream: &Stream, slice: &cudarc::driver::CudaSlice<u8>) -> upthrust::Result<usize> {
//!     Ok(stream.view(slice)?.len())
//! }
//! ```
//!
//! A graph, which keeps no borrows, launched by safe code:
//!
//! ```compile_fail,E0133
//! # use upthrust::prelude::*;
//! fn replay(graph: &mut upthrust::Graph) -> upthrust::Result<()> {
//!     { graph.launch() }
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn replay(graph: &mut upthrust::Graph) -> upthrust::Result<()> {
//!     unsafe { graph.launch() }
//! }
//! ```
//!
//! An item of `iter_mut`, which may lie in a register, kept beyond its launch:
//!
//! ```compile_fail,E0521
//! # use {std::sync::Mutex, upthrust::gpu::*};
//! static KEPT: Mutex<Vec<&'static mut u32>> = Mutex::new(Vec::new());
//! #[pipeline]
//! pub fn keep(v: SliceMut<'static, u32>) -> impl Effect {
//!     v.iter_mut().for_each(|x| KEPT.lock().unwrap().push(x))
//! }
//! # fn main() {}
//! ```
//!
//! ```
//! # use {std::sync::Mutex, upthrust::gpu::*};
//! static KEPT: Mutex<Vec<u32>> = Mutex::new(Vec::new());
//! #[pipeline]
//! pub fn keep(v: SliceMut<'static, u32>) -> impl Effect {
//!     v.iter_mut().for_each(|x| KEPT.lock().unwrap().push(*x))
//! }
//! # fn main() {}
//! ```
//!
//! A number that the kernels do not know:
//!
//! ```compile_fail,E0277
//! # use upthrust::prelude::*;
//! #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
//! struct Wide(u128);
//! unsafe impl bytemuck::Zeroable for Wide {}
//! unsafe impl bytemuck::Pod for Wide {}
//! impl upthrust::Number for Wide {}
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
//! struct Wide(u128);
//! unsafe impl bytemuck::Zeroable for Wide {}
//! unsafe impl bytemuck::Pod for Wide {}
//! impl Wide {}
//! ```
