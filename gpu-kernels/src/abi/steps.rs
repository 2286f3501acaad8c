//! Pipelines of several terminal operations. Each is a *step*, which the manual calls a stage.
//!
//! An earlier step leaves its results in scratch, as an *intermediate* that later steps read. As with [`Stages`](crate::grid::Stages),
//! the host walks through the steps to learn of each, and each thread walks as far as the step that is due. So only capacities
//! may decide the steps and their memory.

use core::marker::PhantomData;
use core::ops::ControlFlow;

use super::{Executor, KernelParams};
use crate::access::{ENDLESS, Length, Span};
use crate::grid::{Faults, take_part};
use crate::simt::{Global, exit_thread};

/// Either the outcome of an earlier step, which was due, or what the steps so far leave for the next.
pub type Flow<V, T> = ControlFlow<<V as Executor>::Output, T>;

/// What stands for the capacity of results that have no bound, as those of `flat_map` do.
///
/// The host measures a pipeline with both stand-ins. If its steps come out alike, none needs a bound, and so nothing waits.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Unbounded {
    StandIn,
    OtherStandIn,
    /// The host waits for the number of results, and that is their capacity.
    Counted,
}

impl Unbounded {
    /// The most results that a later step takes.
    pub const MAX_LEN: usize = 1 << 44;
}

/// What the host tells a launch about the steps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StepBinding {
    /// The memory of the intermediates.
    pub memory: Global<u8>,
    /// How many bytes of it the host found to be taken, once the due step has its own.
    pub used: usize,
    /// The lower half of the layout hash that the host found for that step.
    pub signature: u32,
    /// The index of the step that is due.
    pub due: u16,
    pub is_last: bool,
    pub unbounded: Unbounded,
}

impl StepBinding {
    /// No intermediates, for the first step.
    pub const NONE: Self = Self {
        memory: Global::NULL,
        used: 0,
        signature: 0,
        due: 0,
        is_last: true,
        unbounded: Unbounded::StandIn,
    };
}

/// What the host learns of a step before the last.
#[derive(Clone, Copy)]
pub struct EarlierStep {
    /// The bytes of intermediates that this step and those before it take.
    pub used: usize,
    pub work: StepWork,
}

#[derive(Clone, Copy)]
pub enum StepWork {
    Launch,
    /// Launches that leave at this address the number of some results that have no bound.
    Count(Global<usize>),
    /// A sort by the built-in kernels, which only the host can launch.
    Sort(PairSort),
}

/// A stable sort in place, of unsigned keys and their values.
#[derive(Clone, Copy)]
pub struct PairSort {
    /// The keys, whose length is on the device.
    pub keys: Span<u8>,
    pub key_bytes: usize,
    /// How many of a key's lowest bits count.
    pub bits: u32,
    pub values: Global<u8>,
    pub value_bytes: usize,
}

/// Hands a pipeline its intermediates, and notes or carries out its steps.
pub struct Steps<'a, V> {
    params: &'a KernelParams,
    passed: u32,
    /// How many of the steps that have been passed have results with no bound.
    counts: usize,
    used: usize,
    executor: PhantomData<V>,
}

impl<'a, V: Executor> Steps<'a, V> {
    #[inline(always)]
    pub fn new(params: &'a KernelParams) -> Self {
        Self { params, passed: 0, counts: 0, used: 0, executor: PhantomData }
    }

    /// Where to report.
    #[inline(always)]
    pub fn faults(&self) -> Faults {
        self.params.faults
    }

    /// Takes memory for an intermediate of `len` items, which a step that has yet to be named writes.
    #[inline(always)]
    pub fn take<T>(&mut self, len: usize) -> Global<T> {
        take_part::<V, T>(self.params.steps.memory, &mut self.used, len)
    }

    /// A step that calls `launch` with its parameters, for the executor `V::Earlier`. Unless `count` is null, it gets the number
    /// of results.
    ///
    /// # Safety
    /// The conditions of [`Executor::launch`] hold.
    #[inline(always)]
    pub unsafe fn launch(
        &mut self,
        count: Global<usize>,
        launch: impl FnOnce(&KernelParams) -> V::Output,
    ) -> Flow<V, ()> {
        self.step(StepWork::Launch, count, launch)
    }

    /// A step whose results have no bound, and which writes their number to `count`. Gives their capacity and their length.
    ///
    /// # Safety
    /// The conditions of [`Executor::launch`] hold, and the number is at most [`Unbounded::MAX_LEN`].
    #[inline(always)]
    pub unsafe fn launch_unbounded(
        &mut self,
        count: Global<usize>,
        launch: impl FnOnce(&KernelParams) -> V::Output,
    ) -> Flow<V, (usize, usize)> {
        self.step(StepWork::Count(count), count, launch)?;
        let len = if const { V::IS_LAUNCH } {
            count.read()
        } else {
            self.params.lengths.get().map_or(0, |lengths| lengths.counted(self.counts))
        };
        self.counts += 1;
        // The stand-ins are so close that a grid with a block for each 2^31 items has one size for both.
        let capacity = match self.params.steps.unbounded {
            Unbounded::StandIn => Unbounded::MAX_LEN + (1 << 31),
            Unbounded::OtherStandIn => Unbounded::MAX_LEN + (1 << 30),
            Unbounded::Counted => len,
        };
        ControlFlow::Continue((capacity, len))
    }

    /// A step that the host carries out with the built-in sort.
    ///
    /// # Safety
    /// The conditions of [`Executor::launch`] hold, and the sort's memory is that of intermediates.
    #[inline(always)]
    pub unsafe fn sort(&mut self, sort: PairSort) -> Flow<V, ()> {
        self.step(StepWork::Sort(sort), Global::NULL, |params| V::no_launch(params))
    }

    /// The number that an earlier step has left at `count`. The host knows only that it is at least zero.
    ///
    /// # Safety
    /// That step has been passed.
    #[inline(always)]
    pub unsafe fn read(&self, count: Global<usize>) -> usize {
        if const { V::IS_LAUNCH } { count.read() } else { 0 }
    }

    /// The parameters for the last step.
    ///
    /// # Safety
    /// The conditions of [`Executor::launch`] hold.
    #[inline(always)]
    pub unsafe fn last(self) -> &'a KernelParams {
        if self.passed > 0 {
            self.check_binding(true);
        } else if const { V::IS_LAUNCH } && !self.params.steps.is_last {
            self.params.faults.abandon();
        }
        self.params
    }

    #[inline(always)]
    unsafe fn step(
        &mut self,
        work: StepWork,
        count: Global<usize>,
        launch: impl FnOnce(&KernelParams) -> V::Output,
    ) -> Flow<V, ()> {
        let params = self.params;
        if self.passed == params.steps.due.into() {
            self.check_binding(false);
            let output = launch(&KernelParams {
                // Only the last step's results are the call's.
                faults: Faults { notes_written: false, ..params.faults },
                piece_start: 0,
                piece_len: ENDLESS,
                out_capacity: ENDLESS,
                count: Span { start: count, length: Length::exactly(usize::from(!count.is_null())) },
                only_counts: false,
                ..*params
            });
            return ControlFlow::Break(V::as_earlier(output, EarlierStep { used: self.used, work }));
        }
        if const { V::IS_LAUNCH } && self.passed == 0 && params.faults.has_stopped() {
            exit_thread();
        }
        self.passed += 1;
        ControlFlow::Continue(())
    }

    /// Abandons the launch if its step is not the one that the host planned. The two sides are compiled apart, and may disagree.
    #[inline(always)]
    unsafe fn check_binding(&self, is_last: bool) {
        let given = self.params.steps;
        if const { V::IS_LAUNCH }
            && ((self.passed != given.due.into()) | (self.used != given.used) | (is_last != given.is_last))
        {
            self.params.faults.abandon();
        }
    }
}
