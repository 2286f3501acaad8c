//! Algorithms that take several launches, as an executor sees them.

use core::marker::PhantomData;

use super::{PipelineKernel, SizeInfo};
use crate::access::{Destination, ValidationError};
use crate::grid::{GridKernel, Side, Sink, Stages};
use crate::simt::{Kernel, SharedArena, hash_combine};
use crate::tuning::{STAGE_THREADS, stage_min_blocks_per_sm};

/// An algorithm of several stages, with its inputs.
pub trait MultiPass {
    /// The type of a result.
    type Item;
    /// The largest type of which a thread holds several. Its size decides the launch bounds.
    type Row;

    /// The largest block of any stage.
    const MAX_THREADS: u32 = STAGE_THREADS;

    /// How many blocks should fit on a multiprocessor, unless a stage's entry point says otherwise.
    const MIN_BLOCKS_PER_SM: u32 = stage_min_blocks_per_sm(size_of::<Self::Row>());

    /// Validates the inputs on the host.
    fn check(&self) -> Result<(), ValidationError>;

    /// The sizes of the results if they are a sequence, and otherwise of the input. It is called only for valid inputs.
    ///
    /// # Safety
    /// The conditions of [`Source::count`](crate::access::Source::count) hold.
    unsafe fn sizes(&self) -> SizeInfo;

    /// Takes the algorithm's scratch, and names its stages in order.
    ///
    /// # Safety
    /// The conditions of [`Stages::launch`] hold.
    unsafe fn stages<M: Side>(
        &self,
        stages: &mut Stages<M>,
        sink: &Sink<impl Destination<Item = Self::Item>>,
    );
}

/// The side `M`, with the launch bounds of the algorithm `P`.
pub(super) struct StagesOf<M, P>(PhantomData<(M, P)>);

impl<M: Side, P: MultiPass> Side for StagesOf<M, P> {
    const IS_LAUNCH: bool = M::IS_LAUNCH;
    const MIN_BLOCKS_PER_SM: u32 = P::MIN_BLOCKS_PER_SM;
}

/// All the stages of a multi-pass algorithm, as the one function from which its entry points are cut.
pub(super) struct MultiKernel<P, F>(F, PhantomData<P>);

impl<P: MultiPass, F: Fn(SharedArena)> MultiKernel<P, F> {
    #[inline(always)]
    pub(super) fn new(run: F) -> Self {
        Self(run, PhantomData)
    }
}

impl<P: MultiPass, F: Fn(SharedArena)> Kernel for MultiKernel<P, F> {
    const THREADS: u32 = P::MAX_THREADS;
    const MIN_BLOCKS_PER_SM: u32 = P::MIN_BLOCKS_PER_SM;
    type Storage = SharedArena;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> SharedArena {
        arena.clone()
    }

    #[inline(always)]
    unsafe fn run(&self, shared: SharedArena) {
        self.0(shared);
    }
}

impl<P: MultiPass, F: Fn(SharedArena)> GridKernel for MultiKernel<P, F> {
    fn blocks(&self) -> usize {
        1
    }
}

impl<P: MultiPass, F: Fn(SharedArena)> PipelineKernel for MultiKernel<P, F> {
    const STATE_WORDS: usize = 0;
    const SIGNATURE: u64 = hash_combine(&[8, size_of::<P::Row>() as u64, align_of::<P::Row>() as u64]);
}
