//! The closures of an iterator, composed into one [`Select`].

use core::marker::PhantomData;

use crate::access::Arrangement;
use crate::operator::Select;
use crate::simt::Registers;

/// The selection that has no closure. The lifetime is that of the memory which the source reads.
#[derive(Clone, Copy, Default)]
pub struct Identity<'a>(PhantomData<&'a ()>);

impl<T> Select<T> for Identity<'_> {
    type Output = T;
    const KEEPS_ALL: bool = true;
    const IS_IDENTITY: bool = true;

    #[inline(always)]
    fn select(&self, item: T) -> Option<T> {
        Some(item)
    }
}

/// Defines a selection that applies a closure.
macro_rules! selection {
    ($name:ident<$($generic:ident),*>: Fn($argument:ty) -> $result:ty, $output:ty, $keeps_all:expr, |$closure:ident, $item:ident| $body:expr) => {
        #[derive(Clone, Copy)]
        pub struct $name<F>(pub F);

        impl<T, F: Fn($argument) -> $result, $($generic),*> Select<T> for $name<F> {
            type Output = $output;
            const KEEPS_ALL: bool = $keeps_all;

            #[inline(always)]
            fn select(&self, $item: T) -> Option<$output> {
                let $closure = &self.0;
                $body
            }
        }
    };
}

selection!(Map<U>: Fn(T) -> U, U, true, |change, item| Some(change(item)));
selection!(Filter<>: Fn(&T) -> bool, T, false, |keeps, item| keeps(&item).then_some(item));
selection!(FilterMap<U>: Fn(T) -> Option<U>, U, false, |choose, item| choose(item));

/// Applies the selection `G` to what the selection `F` keeps.
#[derive(Clone, Copy)]
pub struct Composed<F, G>(pub F, pub G);

impl<T, F: Select<T>, G: Select<F::Output>> Select<T> for Composed<F, G> {
    type Output = G::Output;
    const KEEPS_ALL: bool = F::KEEPS_ALL && G::KEEPS_ALL;

    #[inline(always)]
    fn select(&self, item: T) -> Option<G::Output> {
        self.1.select(self.0.select(item)?)
    }
}

macro_rules! side_by_side {
    ($($part:ident $item:ident $index:tt),*) => {
        impl<$($item, $part: Select<$item>),*> Select<($($item,)*)> for ($($part,)*) {
            type Output = ($($part::Output,)*);
            const KEEPS_ALL: bool = $($part::KEEPS_ALL)&&*;

            #[inline(always)]
            fn select(&self, items: ($($item,)*)) -> Option<Self::Output> {
                Some(($(self.$index.select(items.$index)?,)*))
            }
        }
    };
}

for_each_tuple!(side_by_side);

/// Applies `select` to each item of a batch.
///
/// # Safety
/// `select` keeps all, and `P`'s slots of `items` are set and not used again.
#[inline(always)]
pub(super) unsafe fn map_batch<P: Arrangement, T, F: Select<T>>(
    select: &F,
    items: &Registers<T>,
) -> Registers<F::Output> {
    P::collect(
        #[inline(always)]
        |slot| select.select(items.take(slot)).unwrap_unchecked(),
    )
}
