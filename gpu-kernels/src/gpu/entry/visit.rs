//! The two things that are done with a plan's kernel: measuring it, and running it.

use core::marker::PhantomData;

use super::{Frame, Survey};
use crate::grid::{Compact, Cooperative, GridKernel, Reduce, Scan, Transfer};
use crate::operator::{Operator, Select};
use crate::sequence::{Destination, Refusal, Source};
use crate::simt::{Mark, SharedArena, abandon_launch, leave_mark, run_kernel};

/// Hashes the figures that the two sides must agree on.
pub const fn mix(figures: &[u64]) -> u64 {
    match figures {
        [] => 0x9e37_79b9_7f4a_7c15,
        [first, rest @ ..] => (mix(rest).rotate_left(23) ^ *first).wrapping_mul(0xff51_afd7_ed55_8ccd),
    }
}

/// A kernel that a pipeline can end in.
pub trait Stage: GridKernel {
    /// The size of a tile's state, in 8-byte words.
    const STATE_WORDS: usize;

    /// All that decides its grid, its shared memory and its states, apart from the capacity.
    const SIGNATURE: u64;
}

const fn figures_of<S: Source, D: Destination>() -> u64 {
    mix(&[
        S::ITEM_BYTES as u64,
        S::RUN as u64,
        size_of::<S::Item>() as u64,
        D::ITEM_BYTES as u64,
        D::RUN as u64,
    ])
}

impl<S: Source, D: Destination<Item = S::Item>> Stage for Transfer<S, D> {
    const STATE_WORDS: usize = 0;
    const SIGNATURE: u64 = mix(&[1, figures_of::<S, D>()]);
}

impl<S: Source, Op: Operator, D: Destination> Stage for Reduce<S, Op, D>
where
    Self: Cooperative,
{
    const STATE_WORDS: usize = <Self as Cooperative>::STATE_WORDS;
    const SIGNATURE: u64 = mix(&[2, figures_of::<S, D>(), size_of::<Option<Op::Total>>() as u64]);
}

impl<S: Source, Op: Operator, D: Destination> Stage for Scan<S, Op, D>
where
    Self: Cooperative,
{
    const STATE_WORDS: usize = <Self as Cooperative>::STATE_WORDS;
    const SIGNATURE: u64 = mix(&[
        3,
        figures_of::<S, D>(),
        size_of::<Op::Total>() as u64,
        size_of::<Option<Op::Total>>() as u64,
        Op::EXACT as u64,
    ]);
}

impl<S: Source, F: Select<S::Item>, D: Destination, C> Stage for Compact<S, F, D, C>
where
    Self: Cooperative,
{
    const STATE_WORDS: usize = <Self as Cooperative>::STATE_WORDS;
    const SIGNATURE: u64 = mix(&[4, figures_of::<S, D>(), size_of::<F::Output>() as u64]);
}

/// What is done with a plan's kernel.
pub trait Visitor {
    /// What comes of it.
    type Output;

    /// Whether this is a thread of a launch, rather than the host.
    const IS_LAUNCH: bool;

    /// # Safety
    /// In a launch: collective over a grid of the shape that [`Measure`] gave for the same arguments and frame,
    /// which describe live memory that nothing else uses against the rules of borrowing.
    unsafe fn visit<K: Stage>(frame: &Frame, survey: Survey, kernel: K) -> Self::Output;
}

/// What the host needs to know of a pipeline to launch it.
#[derive(Clone, Copy)]
pub struct Outline {
    /// Its input. If that is refused, the shape is empty.
    pub survey: Survey,
    /// Blocks in the grid.
    pub blocks: usize,
    /// Threads in a block.
    pub threads: u32,
    /// Shared memory for each block.
    pub shared_bytes: u32,
    /// The size of a block's state, in 8-byte words.
    pub state_words: usize,
    /// The mark that the device build leaves, if it agrees.
    pub signature: u64,
}

/// Gives the [`Outline`]. `Layout` is the signature of the arguments and the result.
pub struct Measure<Layout>(PhantomData<Layout>);

impl<Layout: Mark> Visitor for Measure<Layout> {
    type Output = Outline;
    const IS_LAUNCH: bool = false;

    unsafe fn visit<K: Stage>(frame: &Frame, mut survey: Survey, kernel: K) -> Outline {
        if !survey.selects && survey.len > frame.room {
            survey.refusal.get_or_insert(Refusal::ShortOutput { needed: survey.len, available: frame.room });
        }
        let is_accepted = survey.refusal.is_none();
        Outline {
            survey,
            blocks: if is_accepted { kernel.blocks() } else { 0 },
            threads: K::THREADS,
            shared_bytes: SharedArena::measure(|arena| kernel.storage(arena)),
            state_words: K::STATE_WORDS,
            signature: Signature::<Layout, K>::VALUE,
        }
    }
}

/// Runs one thread of the kernel.
pub struct Run<Layout>(PhantomData<Layout>);

impl<Layout: Mark> Visitor for Run<Layout> {
    type Output = ();
    const IS_LAUNCH: bool = true;

    #[inline(always)]
    unsafe fn visit<K: Stage>(frame: &Frame, survey: Survey, kernel: K) {
        leave_mark::<Signature<Layout, K>>();
        if survey.capacity != frame.capacity || survey.len < frame.least_len {
            abandon_launch();
        }
        // A closure could keep a borrowed item, and use it when it is dropped.
        run_kernel(&*core::mem::ManuallyDrop::new(kernel));
    }
}

struct Signature<Layout, K>(PhantomData<(Layout, K)>);

impl<Layout: Mark, K: Stage> Mark for Signature<Layout, K> {
    const VALUE: u64 = mix(&[Layout::VALUE, K::SIGNATURE, K::THREADS as u64, size_of::<Frame>() as u64]);
}
