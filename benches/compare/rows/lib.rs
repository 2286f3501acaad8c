//! upthrust behind a C interface, on PyTorch's memory and stream. `contest.py` calls it.

use std::cell::{OnceCell, RefCell};
use std::ffi::{CString, c_char, c_void};

use upthrust::prelude::*;
use upthrust::{Number, Result, ViewMut, bf16, f16};

/// The arguments of every contender. `call.cuh` and `contest.py` have the same struct.
#[repr(C)]
pub struct Call {
    stream: *mut c_void,
    /// The type of the items: 0 for `f32`, 1 for `f16` and 2 for `bf16`.
    kind: usize,
    rows: usize,
    len: usize,
    k: usize,
    axis: usize,
    /// The input, a row-major matrix.
    items: u64,
    /// The two outputs. One that the work does not give is null.
    values: u64,
    indices: u64,
    /// The third output of `unique`. The peers of a sort have their offsets here.
    counts: u64,
    /// What only the peers use.
    rest: [u64; 3],
}

/// A call's memory. An output that the work does not give is empty.
struct Buffers<'a, T> {
    items: &'a DeviceSlice<T>,
    values: ViewMut<'a, T>,
    indices: ViewMut<'a, usize>,
}

impl Call {
    /// # Safety
    /// The call's addresses are those of a matrix of `T` and of outputs of `output_len` items, which only `stream` uses.
    unsafe fn with_buffers<T: Number>(
        &self,
        stream: &Stream,
        output_len: usize,
        work: impl FnOnce(Buffers<T>) -> Result<()>,
    ) -> Result<()> {
        let len_at = |address| if address == 0 { 0 } else { output_len };
        // SAFETY: the caller vouches for the three addresses.
        let (items, values, indices) = unsafe {
            (
                stream.view_raw(self.items, self.rows * self.len)?,
                stream.view_raw_mut(self.values, len_at(self.values))?,
                stream.view_raw_mut(self.indices, len_at(self.indices))?,
            )
        };
        work(Buffers { items: &items, values, indices })
    }

    /// Runs `work` on the call's stream. It returns null, or an error's message that lasts until the next call.
    ///
    /// # Safety
    /// Every call from a thread has the same stream, which outlives the thread.
    unsafe fn on_stream(&self, work: impl FnOnce(&Stream) -> Result<()>) -> *const c_char {
        thread_local! {
            static STREAM: OnceCell<Result<Stream>> = const { OnceCell::new() };
            static MESSAGE: RefCell<CString> = RefCell::default();
        }
        // SAFETY: the caller keeps the stream alive.
        let wrap = || unsafe { Stream::from_raw(self.stream) };
        let Err(error) = STREAM.with(|stream| work(&stream.get_or_init(wrap).clone()?)) else {
            return std::ptr::null();
        };
        MESSAGE.set(CString::new(error.to_string()).unwrap_or_default());
        MESSAGE.with_borrow(|message| message.as_ptr())
    }
}

/// Exports a function that does a work on items of any of the three types, with outputs of the given length.
macro_rules! export {
    ($name:ident, $output_len:expr, |$call:ident, $on:ident| $work:expr) => {
        /// Queues the work, and returns null or an error's message.
        ///
        /// # Safety
        /// The fields of the call are as [`Call`] describes them, and its stream is always the same.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(call: &Call) -> *const c_char {
            fn work<T: Number>($call: &Call, mut $on: Buffers<T>) -> Result<()> {
                $work
            }
            let ($call, kind) = (call, call.kind);
            let len = $output_len;
            // SAFETY: the caller vouches for the stream and the addresses, and `kind` gives the items' type.
            unsafe {
                call.on_stream(|stream| match kind {
                    0 => call.with_buffers::<f32>(stream, len, |on| work(call, on)),
                    1 => call.with_buffers::<f16>(stream, len, |on| work(call, on)),
                    _ => call.with_buffers::<bf16>(stream, len, |on| work(call, on)),
                })
            }
        }
    };
}

export!(upthrust_top, call.rows * call.k, |call, on| {
    on.items.chunks(call.len).local_indices().k_largest(call.k).write_to((&mut on.indices, &mut on.values))
});
export!(upthrust_k_largest, call.k, |call, on| {
    on.items.k_largest(call.k).write_to((&mut on.indices, &mut on.values))
});
export!(upthrust_sort, call.rows * call.len, |call, on| {
    on.items.chunks(call.len).local_indices().argsort().write_to(&mut on.indices)
});
export!(upthrust_sum, [call.len, call.rows][call.axis], |call, on| {
    on.items.along(&[call.rows, call.len], call.axis).sum().write_to(&mut on.values)
});
export!(upthrust_argmax, [call.len, call.rows][call.axis], |call, on| {
    let along = on.items.along(&[call.rows, call.len], call.axis);
    along.propagate_nan().position_max().write_to(&mut on.indices)
});
export!(upthrust_cumsum, call.rows * call.len, |call, on| {
    on.items.along(&[call.rows, call.len], call.axis).inclusive_sum().write_to(&mut on.values)
});

/// Queues `unique` of a row of `i64`, and returns null or an error's message. There are at most `k` distinct items.
///
/// # Safety
/// The values and the counts have `k` items and the inverse, which is in `indices`, has `len`. The stream is always the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn upthrust_unique(call: &Call) -> *const c_char {
    // SAFETY: the caller vouches for the stream and the addresses.
    unsafe {
        call.on_stream(|stream| {
            let (items, mut inverse) =
                (stream.view_raw::<i64>(call.items, call.len)?, stream.view_raw_mut(call.indices, call.len)?);
            let (mut values, mut counts) =
                (stream.view_raw_mut(call.values, call.k)?, stream.view_raw_mut(call.counts, call.k)?);
            items.unique_with_inverse(&mut inverse).write_to((&mut values, &mut counts))
        })
    }
}

/// Waits for the stream, and returns null or the message of a fault that a kernel has reported.
///
/// # Safety
/// The call's stream is always the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn upthrust_synchronize(call: &Call) -> *const c_char {
    // SAFETY: the caller vouches for the stream.
    unsafe { call.on_stream(Stream::synchronize) }
}
