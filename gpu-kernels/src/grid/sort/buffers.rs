//! The double buffer between whose halves a sort moves its keys and values.

use core::ops::Range;

use super::InputKeys;
use crate::access::{Destination, Gather, Nothing, Source, Span};
use crate::key::Bits;
use crate::simt::{Global, Registers, opaque, pick, thread_index};

/// A source of a sort's values.
pub trait ValueSource: Source<Item: Copy> + Copy {}

impl<S: Source<Item: Copy> + Copy> ValueSource for S {}

/// A destination of a sort's values.
pub trait ValueSink: Destination<Item: Copy> + Copy {
    /// Whether each write is a loop, so that unrolling the writes would gain nothing and take registers.
    const WRITES_IN_LOOP: bool = false;

    /// The part of the destination from `index` on. Its address is computed once here, rather than in every
    /// branch that writes a value.
    fn starting_at(self, index: usize) -> Self;
}

impl ValueSink for Nothing {
    #[inline(always)]
    fn starting_at(self, _: usize) -> Self {
        self
    }
}

impl<T: Copy> ValueSink for Span<T> {
    #[inline(always)]
    fn starting_at(self, index: usize) -> Self {
        Self { start: opaque(self.start.offset(index)), ..self }
    }
}

impl ValueSink for Gather {
    const WRITES_IN_LOOP: bool = true;

    #[inline(always)]
    fn starting_at(self, index: usize) -> Self {
        Self { to: self.to.offset(index.wrapping_mul(self.record_bytes)), ..self }
    }
}

/// The input and the output of one pass.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PassBuffers<K, S, D> {
    pub keys: Global<K>,
    pub sorted_keys: Global<K>,
    pub values: S,
    pub sorted_values: D,
}

impl<K: Bits, S: ValueSource, D: ValueSink<Item = S::Item>> PassBuffers<K, S, D> {
    const ROWS: u32 = if D::WRITES_IN_LOOP { 1 } else { 8 };

    /// Copies each of `items` to the output index that `target` gives. All the block's `threads` call it.
    #[inline(always)]
    pub(super) unsafe fn copy(&self, items: Range<usize>, threads: u32, target: impl Fn(usize) -> usize) {
        let mut first = items.start + opaque(thread_index()) as usize;
        while first < items.end {
            let (mut keys, mut values) = (Registers::blank(), Registers::blank());
            let left = (items.end - first).min((Self::ROWS * threads) as usize) as u32;
            unroll!(row in 0..Self::ROWS => {
                if row * threads < left {
                    keys.set(row, self.keys.offset(first).offset((row * threads) as usize).read());
                    values.set(row, self.values.read(first + (row * threads) as usize));
                }
            });
            // Without `opaque`, LLVM would merge each load's branch with its store's, and serialize the loads.
            let left = opaque(left);
            unroll!(row in 0..Self::ROWS => {
                if row * threads < left {
                    let index = target(first + (row * threads) as usize);
                    self.sorted_keys.offset(index).write(keys.get(row));
                    self.sorted_values.write(index, values.get(row));
                }
            });
            first = opaque(first + (Self::ROWS * threads) as usize);
        }
    }
}

/// The two directions of a double buffer. The values start in the *current* buffer, and the passes take turns
/// to write the *alternate* buffer and the current one. Each buffer can hold all the items.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DoubleBuffer<K, S, D> {
    /// The keys that the first pass reads: those of the current buffer, or of a third that is never written.
    pub input: InputKeys<K>,
    pub to_alternate: PassBuffers<K, S, D>,
    pub to_current: PassBuffers<K, S, D>,
}

impl<K: Bits, S: Copy, D: Copy> DoubleBuffer<K, S, D> {
    /// The input and the output of a pass.
    #[inline(always)]
    pub(super) fn select(&self, from_alternate: bool) -> PassBuffers<K, S, D> {
        pick(from_alternate, self.to_current, self.to_alternate)
    }
}
