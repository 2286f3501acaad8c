//! The launches that let the device sort by buckets.

use upthrust_kernels::grid::Control;
use upthrust_kernels::grid::sort::buckets::{Buckets, Count, Finish, Lay, Sample};
use upthrust_kernels::grid::sort::{Keys, Radix};
use upthrust_kernels::key::Bits;
use upthrust_kernels::simt::{Kernel, SharedArena};
use upthrust_kernels::tuning::least_keys_for_buckets;

use super::passes::Buffers;
use super::values::{NoValues, Values, Words};
use crate::Result;
use crate::slice::Operation;

/// Evaluates `$body` with `$key` as the word that is as wide as `$bits`. Narrower keys have too few passes to come here.
macro_rules! with_key {
    ($bits:ty, $key:ident => $body:expr) => {
        with_type!(const { size_of::<$bits>() }, $key => $body, 8 => u64, _ => u32)
    };
}

/// Whether there are kernels for such a sort, and the device has room for them.
pub fn are_possible<K: Bits, V: Values>(radix: &Radix<K>, capacity: usize, shared_bytes: u32) -> bool {
    let has_all_bits = radix.end_bit - radix.first_bit == 8 * size_of::<K>() as u32;
    let count = Count::<u32> { keys: Keys::NONE, radix: radix.cast(), buckets: Buckets::NONE };
    // No other of the kernels takes as much shared memory.
    SharedArena::measure(|arena| count.storage(arena)) <= shared_bytes
        && Buckets::suit(radix)
        && capacity <= Buckets::MOST_KEYS
        && V::READ_WITH_KEY
        && (V::CARRIED_BYTES > 0 || has_all_bits)
}

/// Whether there are so many keys that it pays to try.
pub fn are_worthwhile(radix: &Radix<impl Bits>, capacity: usize) -> bool {
    capacity >= least_keys_for_buckets(radix.passes())
}

/// Queues the kernels that decide.
///
/// # Safety
/// `operation` may read `input`, and write the control block and the `buckets`, which are for its capacity.
pub unsafe fn consider<K: Bits>(
    operation: &Operation<'_>,
    input: &Buffers,
    radix: Radix<K>,
    buckets: Buckets,
    control: Control,
) -> Result<()> {
    let queue = operation.queue()?;
    // SAFETY: the caller's promise.
    with_key!(K, Key => unsafe {
        let (keys, radix) = (input.keys::<Key>(), radix.cast());
        queue.launch(&Sample { keys, radix, buckets })?;
        queue.launch(&Count { keys, radix, buckets })?;
        let keys = Keys { span: keys.span.cast(), value_count: keys.value_count };
        queue.launch(&Lay { keys, launches: radix.passes(), buckets, control })
    })
}

/// Queues the kernel that sorts each bucket, if they are chosen.
///
/// # Safety
/// `operation` may write `items`, where the passes have left them, and has called [`consider`] for these `buckets`.
pub unsafe fn finish<K: Bits, V: Values>(
    operation: &Operation<'_>,
    items: &Buffers,
    radix: Radix<K>,
    buckets: Buckets,
) -> Result<()> {
    with_key!(K, Key => with_type!(const { V::CARRIED_BYTES }, Moved => {
        let kernel = Finish { route: items.route_to::<Key, Moved>(items), radix: radix.cast(), buckets };
        // SAFETY: the caller's promise.
        unsafe { operation.queue()?.launch(&kernel) }
    }, 0 => NoValues, 4 => Words<u32>, _ => Words<u64>))
}
