//! The top k of groups of numbers, in an order that the host chooses.

use super::groupings::AnyGrouping;
use crate::access::{Arrangement, Loads, Source};
use crate::gpu::slice::Slice;
use crate::gpu::terminals::{GroupTopK, MultiPassTerminal, Results};
use crate::grid::select::{Found, TopK, WideKey};
use crate::key::{Bits, Encoding, at_top};
use crate::simt::Registers;

/// The rank of a `B`. It fills a register, since narrower arithmetic costs a GPU more instructions.
#[derive(Clone, Copy)]
pub struct Rank<B: Bits>(B::Register);

impl<B: Bits> Rank<B> {
    #[inline(always)]
    fn from_top(word: B::Register) -> Self {
        Self(word.shifted_down(8 * (size_of::<B::Register>() - size_of::<B>()) as u32))
    }

    /// The rank in its own width.
    #[inline(always)]
    pub fn get(self) -> B {
        B::truncate(self.0.into())
    }
}

impl<B: Bits> WideKey for Rank<B> {
    const BITS: u32 = 8 * size_of::<B>() as u32;

    #[inline(always)]
    fn word(&self, _: u32) -> u64 {
        self.0.into()
    }
}

/// The `k` least ranks of each group. `rank` takes an item at the top of a register. If that function `only_encodes`, as it does in
/// the default orders, whole batches are ranked by the `encoding` alone, in a third of the instructions.
///
/// # Safety
/// The call may read the grouping's column.
#[inline(always)]
pub unsafe fn least_ranks<B: Bits>(
    (items, grouping): (Slice<'_, B>, AnyGrouping),
    k: usize,
    rank: impl Fn(B::Register) -> B::Register + Copy,
    (only_encodes, encoding): (bool, Encoding<B::Register>),
) -> impl Results<Found<Rank<B>>> {
    let keys = Ranks { items: items.iter().source, rank, only_encodes, encoding };
    MultiPassTerminal(GroupTopK(TopK { keys, k }, grouping.bind(items)))
}

#[derive(Clone, Copy)]
struct Ranks<S, F, R> {
    items: S,
    rank: F,
    only_encodes: bool,
    encoding: Encoding<R>,
}

impl<B: Bits, S: Source<Item = B>, F: Fn(B::Register) -> B::Register> Source for Ranks<S, F, B::Register> {
    type Item = Rank<B>;
    const LOADS: Loads = S::LOADS;

    forward!(items: capacity, count, check, is_aligned, prefetch);

    #[inline(always)]
    unsafe fn read(&self, index: usize) -> Rank<B> {
        Rank::from_top((self.rank)(at_top(self.items.read(index))))
    }

    #[inline(always)]
    unsafe fn read_batch<P: Arrangement>(&self, first: usize) -> Registers<Rank<B>> {
        let items = self.items.read_batch::<P>(first);
        // A branch after a lone vector would keep the next one's load waiting.
        if const { P::ROWS > 1 } && self.only_encodes {
            P::collect(
                #[inline(always)]
                |slot| Rank::from_top(self.encoding.encode(at_top(items.get(slot)))),
            )
        } else {
            P::collect(
                #[inline(always)]
                |slot| Rank::from_top((self.rank)(at_top(items.get(slot)))),
            )
        }
    }
}
