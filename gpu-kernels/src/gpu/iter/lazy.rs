//! The types behind [`DeviceIterator`]. Each becomes an [`Iter`] once its steps have been named.

use core::marker::PhantomData;
use core::ops::ControlFlow::Continue;

use super::DeviceIterator;
use crate::abi::{Executor, Flow, KernelParams, Steps};
use crate::access::adaptors::{Composed, Identity, Selected};
use crate::access::{Destination, Source};
use crate::gpu::fused::Iter;
use crate::gpu::sealed::Sealed;
use crate::gpu::staging::{Known, Places, Producer, Staged, Stored, Then, ready, store, then};
use crate::gpu::terminals::{FlatMap, MultiPassTerminal, Sequence};
use crate::grid::segments::Expanded;
use crate::operator::Select;

#[diagnostic::do_not_recommend]
impl<I: DeviceIterator> Sequence<I::Item> for I {
    #[inline(always)]
    unsafe fn execute<V: Executor, D: Destination<Item = I::Item>>(
        self,
        params: &KernelParams,
        out: D,
    ) -> V::Output {
        self.write::<V, D>(Steps::new(params), out)
    }
}

impl<S, F> Sealed for Iter<S, F> {}

impl<S: Source, F: Select<S::Item>> DeviceIterator for Iter<S, F> {
    type Item = F::Output;
    type Source = S;
    type Select = F;
    type Places = Known;
}

/// An iterator behind one more closure, `G`. `P` says whether the items then have known places.
#[derive(Clone, Copy)]
#[must_use = "an iterator does nothing unless the pipeline returns it, or a terminal operation on it"]
pub struct Selecting<I, G, P>(I, G, PhantomData<P>);

#[inline(always)]
pub fn selecting<I, G, P>(items: I, select: G) -> Selecting<I, G, P> {
    Selecting(items, select, PhantomData)
}

impl<I, G, P> Sealed for Selecting<I, G, P> {}

impl<I: DeviceIterator, G, P> Staged for Selecting<I, G, P> {
    type Ready = Iter<I::Source, Composed<I::Select, G>>;
    const HAS_STEPS: bool = I::HAS_STEPS;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Self::Ready> {
        Continue(self.0.prepare(steps)?.with_select(self.1))
    }
}

/// The closures after an algorithm run as it writes its results, unless a filter among them has to close the gaps.
impl<I: DeviceIterator, G: Select<I::Item>, P: Places> DeviceIterator for Selecting<I, G, P> {
    type Item = G::Output;
    type Source = I::Source;
    type Select = Composed<I::Select, G>;
    type Places = P;
    const IS_WRITTEN: bool = I::IS_WRITTEN;

    #[inline(always)]
    unsafe fn write<V: Executor, D: Destination<Item = G::Output>>(
        self,
        mut steps: Steps<'_, V>,
        out: D,
    ) -> V::Output {
        if const { I::IS_WRITTEN && !P::TAKE_A_STEP } {
            self.0.write(steps, Selected::new(self.1, out))
        } else {
            ready!(self, steps).produce::<V, D>(steps.last(), out)
        }
    }

    #[inline(always)]
    unsafe fn visit<V: Executor, D: Destination<Item = G::Output>>(
        self,
        mut steps: Steps<'_, V>,
        out: D,
    ) -> V::Output {
        if const { I::IS_WRITTEN } {
            self.0.visit(steps, Selected::new(self.1, out))
        } else {
            ready!(self, steps).transfer::<V>(steps.last(), out)
        }
    }
}

/// The iterator that `A` makes ready. `P` says whether its items have known places.
#[derive(Clone, Copy)]
#[must_use = "an iterator does nothing unless the pipeline returns it, or a terminal operation on it"]
pub struct Adapted<A, P = Known>(A, PhantomData<P>);

#[inline(always)]
pub fn adapted<A, P>(staged: A) -> Adapted<A, P> {
    Adapted(staged, PhantomData)
}

/// What `F` makes of the iterator `I`, once its items have places.
pub type Rearranged<I, F> = Adapted<Then<Placing<I>, F>>;

#[inline(always)]
pub fn rearranged<I: DeviceIterator, T, F: FnOnce(Placed<I>) -> T>(items: I, change: F) -> Rearranged<I, F> {
    adapted(then(Placing(items), change))
}

impl<A, P> Sealed for Adapted<A, P> {}

impl<A: Staged, P> Staged for Adapted<A, P> {
    type Ready = A::Ready;
    const HAS_STEPS: bool = A::HAS_STEPS;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, A::Ready> {
        self.0.prepare(steps)
    }
}

impl<S: Source, F: Select<S::Item>, A: Staged<Ready = Iter<S, F>>, P: Places> DeviceIterator
    for Adapted<A, P>
{
    type Item = F::Output;
    type Source = S;
    type Select = F;
    type Places = P;
}

/// The source and the selection of `I` once its items have places, and the two together.
pub type SourceOf<I> = <<I as DeviceIterator>::Places as Places>::Source<
    <I as DeviceIterator>::Source,
    <I as DeviceIterator>::Select,
>;
pub type SelectOf<I> = <<I as DeviceIterator>::Places as Places>::Select<
    <I as DeviceIterator>::Source,
    <I as DeviceIterator>::Select,
>;
pub type Placed<I> = Iter<SourceOf<I>, SelectOf<I>>;

/// Gives the items of an iterator their places, which after a filter takes a step.
#[derive(Clone, Copy)]
pub struct Placing<I>(pub I);

impl<I: DeviceIterator> Staged for Placing<I> {
    type Ready = Placed<I>;
    const HAS_STEPS: bool = I::HAS_STEPS || <I::Places as Places>::TAKE_A_STEP;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Placed<I>> {
        I::Places::place(self.0.prepare(steps)?, steps)
    }
}

/// Implements [`DeviceIterator`]'s hidden methods for the results of an algorithm, which `$producer` makes of what is `$ready`.
macro_rules! written_by {
    (|$ready:ident| $producer:expr) => {
        type Select = Identity<'static>;
        type Places = Known;
        const IS_WRITTEN: bool = true;

        #[inline(always)]
        unsafe fn write<V: Executor, D: Destination<Item = Self::Item>>(
            self,
            mut steps: Steps<'_, V>,
            out: D,
        ) -> V::Output {
            let $ready = ready!(self.0, steps);
            $producer.produce::<V, D>(steps.last(), out)
        }

        #[inline(always)]
        unsafe fn visit<V: Executor, D: Destination<Item = Self::Item>>(
            self,
            steps: Steps<'_, V>,
            out: D,
        ) -> V::Output {
            self.write(steps, out)
        }
    };
}

/// The results of the algorithm that `A` makes ready. A later step reads them from an intermediate.
#[must_use = "an iterator does nothing unless the pipeline returns it, or a terminal operation on it"]
pub struct Produced<A>(A);

#[inline(always)]
pub fn produced<A: Staged<Ready: Producer>>(algorithm: A) -> Produced<A> {
    Produced(algorithm)
}

impl<A> Sealed for Produced<A> {}

impl<T, A: Staged<Ready: Producer<Item = T>>> Staged for Produced<A> {
    type Ready = Iter<Stored<T>, Identity<'static>>;
    const HAS_STEPS: bool = true;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Self::Ready> {
        Continue(Iter::new(store(self.0.prepare(steps)?, steps)?))
    }
}

impl<T, A: Staged<Ready: Producer<Item = T>>> DeviceIterator for Produced<A> {
    type Item = T;
    type Source = Stored<T>;

    written_by!(|producer| producer);
}

/// The results of the `flat_map` that `A` makes ready. They have no bound, so a later step reads them where they are.
#[must_use = "an iterator does nothing unless the pipeline returns it, or a terminal operation on it"]
pub struct Expanding<A>(A);

#[inline(always)]
pub fn expanding<A>(flat_map: A) -> Expanding<A> {
    Expanding(flat_map)
}

impl<A> Sealed for Expanding<A> {}

impl<S: Source, R: Source + Copy, F: Fn(S::Item) -> R, A, const IS_PURE: bool> Staged for Expanding<A>
where
    A: Staged<Ready = FlatMap<S, F, IS_PURE>>,
{
    type Ready = Iter<Expanded<R>, Identity<'static>>;
    const HAS_STEPS: bool = true;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Self::Ready> {
        Continue(Iter::new(self.0.prepare(steps)?.into_source(steps)?))
    }
}

impl<S: Source<Item: Copy>, R: Source + Copy, F: Fn(S::Item) -> R, A, const IS_PURE: bool> DeviceIterator
    for Expanding<A>
where
    A: Staged<Ready = FlatMap<S, F, IS_PURE>>,
{
    type Item = R::Item;
    type Source = Expanded<R>;

    written_by!(|flat_map| MultiPassTerminal(flat_map));
}
