//! Parts of a pipeline that may depend on earlier [steps](Steps).
//!
//! An adaptor or a terminal operation is built before the steps that it reads from have any memory. So it holds its inputs and a
//! function, and only the executor's walk through the steps turns it into sources, selections and kernels.

use core::ops::ControlFlow::{Break, Continue};

use super::fused::Iter;
use crate::abi::{Executor, Flow, KernelParams, Measure, Nil, SizeInfo, Steps};
use crate::access::adaptors::{Identity, Window};
use crate::access::{Destination, Length, Source, Span};
use crate::operator::Select;

/// Something that is ready once its steps have run.
pub trait Staged: Sized {
    /// What the steps leave.
    type Ready;

    /// Whether there are any such steps.
    const HAS_STEPS: bool;

    /// Names the steps, in order.
    ///
    /// # Safety
    /// The conditions of [`Executor::launch`] hold.
    unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Self::Ready>;

    /// What is ready at once, for code inside a closure, which cannot have steps.
    #[inline(always)]
    fn into_ready(self) -> Self::Ready {
        const {
            assert!(
                !Self::HAS_STEPS,
                "this iterator has to be read inside a kernel, so it cannot have stages of its own: leave out its filters, scans \
                 and groups. Inside a closure, `into_iter()` gives std's iterator; after `flat_map`, write the filter outside"
            )
        };
        // SAFETY: with no steps, the parameters are never read and nothing is launched.
        match unsafe { self.prepare(&mut Steps::<Measure<Nil>>::new(&KernelParams::EMPTY)) } {
            Continue(ready) => ready,
            // SAFETY: only a step can be due.
            Break(_) => unsafe { core::hint::unreachable_unchecked() },
        }
    }
}

/// Evaluates to what is ready, or returns the outcome of the earlier step that was due.
macro_rules! ready {
    ($staged:expr, $steps:ident) => {
        match $crate::gpu::staging::Staged::prepare($staged, &mut $steps) {
            core::ops::ControlFlow::Continue(ready) => ready,
            core::ops::ControlFlow::Break(output) => return output,
        }
    };
}

pub(super) use ready;

/// A value that needs no steps.
#[derive(Clone, Copy)]
pub struct Now<T>(pub T);

impl<T> Staged for Now<T> {
    type Ready = T;
    const HAS_STEPS: bool = false;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, _: &mut Steps<'_, V>) -> Flow<V, T> {
        Continue(self.0)
    }
}

impl<S, F> Staged for Iter<S, F> {
    type Ready = Self;
    const HAS_STEPS: bool = false;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, _: &mut Steps<'_, V>) -> Flow<V, Self> {
        Continue(self)
    }
}

/// What a function makes of an input, once that is ready.
#[derive(Clone, Copy)]
pub struct Then<I, F>(I, F);

#[inline(always)]
pub fn then<I: Staged, T, F: FnOnce(I::Ready) -> T>(input: I, build: F) -> Then<I, F> {
    Then(input, build)
}

impl<I: Staged, T, F: FnOnce(I::Ready) -> T> Staged for Then<I, F> {
    type Ready = T;
    const HAS_STEPS: bool = I::HAS_STEPS;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, T> {
        Continue(self.1(self.0.prepare(steps)?))
    }
}

macro_rules! one_after_another {
    ($($part:ident $_:ident $index:tt),*) => {
        impl<$($part: Staged),*> Staged for ($($part,)*) {
            type Ready = ($($part::Ready,)*);
            const HAS_STEPS: bool = $($part::HAS_STEPS)||*;

            #[inline(always)]
            unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Self::Ready> {
                Continue(($(self.$index.prepare(steps)?,)*))
            }
        }
    };
}

for_each_tuple!(one_after_another);

/// An algorithm that writes a sequence, with inputs that are ready.
pub trait Producer: Sized {
    type Item;

    /// The sizes of the results.
    ///
    /// # Safety
    /// The conditions of [`Source::count`] hold.
    unsafe fn sizes<V: Executor>(&self) -> SizeInfo;

    /// # Safety
    /// The conditions of [`Executor::launch`] hold, and the launch may write `out`.
    unsafe fn produce<V: Executor, D: Destination<Item = Self::Item>>(
        self,
        params: &KernelParams,
        out: D,
    ) -> V::Output;
}

/// An intermediate, as a source.
pub type Stored<T> = Window<Span<T>>;

/// Names a step that leaves the results of `producer` in an intermediate. They must have a bound.
///
/// # Safety
/// The conditions of [`Executor::launch`] hold.
#[inline(always)]
pub unsafe fn store<V: Executor, P: Producer>(
    producer: P,
    steps: &mut Steps<'_, V>,
) -> Flow<V, Stored<P::Item>> {
    let SizeInfo { capacity, len, selects, .. } = producer.sizes::<V>();
    let (start, count) = (steps.take(capacity), steps.take(1));
    let span = || Span { start, length: Length::exactly(capacity) };
    steps.launch(
        count,
        #[inline(always)]
        |params| producer.produce::<V::Earlier, _>(params, span()),
    )?;
    Continue(Window {
        source: span(),
        first: 0,
        capacity,
        count: if selects { steps.read(count) } else { len },
    })
}

/// Says whether each item of an iterator has a known place, and how it gets one if not.
pub trait Places: Copy + Sync {
    type Source<S: Source, F: Select<S::Item>>: Source;
    type Select<S: Source, F: Select<S::Item>>: Select<<Self::Source<S, F> as Source>::Item, Output = F::Output>;

    /// Whether the items need a step to get their places.
    const TAKE_A_STEP: bool;

    /// # Safety
    /// The conditions of [`Executor::launch`] hold.
    #[expect(clippy::type_complexity)]
    unsafe fn place<V: Executor, S: Source, F: Select<S::Item>>(
        items: Iter<S, F>,
        steps: &mut Steps<'_, V>,
    ) -> Flow<V, Iter<Self::Source<S, F>, Self::Select<S, F>>>
    where
        Iter<S, F>: Producer<Item = F::Output>;
}

/// The places of items that no filter has come before.
#[derive(Clone, Copy)]
pub struct Known;

impl Places for Known {
    type Source<S: Source, F: Select<S::Item>> = S;
    type Select<S: Source, F: Select<S::Item>> = F;
    const TAKE_A_STEP: bool = false;

    #[inline(always)]
    unsafe fn place<V: Executor, S: Source, F: Select<S::Item>>(
        items: Iter<S, F>,
        _: &mut Steps<'_, V>,
    ) -> Flow<V, Iter<S, F>> {
        const { assert!(F::KEEPS_ALL) };
        Continue(items)
    }
}

/// The places of filtered items, which a compaction gives them.
#[derive(Clone, Copy)]
pub struct Filtered;

impl Places for Filtered {
    type Source<S: Source, F: Select<S::Item>> = Stored<F::Output>;
    type Select<S: Source, F: Select<S::Item>> = Identity<'static>;
    const TAKE_A_STEP: bool = true;

    #[inline(always)]
    unsafe fn place<V: Executor, S: Source, F: Select<S::Item>>(
        items: Iter<S, F>,
        steps: &mut Steps<'_, V>,
    ) -> Flow<V, Iter<Stored<F::Output>, Identity<'static>>>
    where
        Iter<S, F>: Producer<Item = F::Output>,
    {
        Continue(Iter::new(store(items, steps)?))
    }
}
