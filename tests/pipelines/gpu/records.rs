use upthrust::gpu::*;

/// An array of integers, as an element of an awkward size.
pub trait Record: Element {
    fn key(&self) -> u8;

    /// Associative, and not commutative. Every byte of both counts.
    fn then(self, later: Self) -> Self;
}

macro_rules! records {
    ($($word:ty),*) => {$(
        impl<const N: usize> Record for [$word; N] {
            fn key(&self) -> u8 {
                self[N - 1] as u8 >> 2
            }

            fn then(self, later: Self) -> Self {
                // The lowest bit says whether what comes later is negated, and the others hold a number.
                let step = |a: $word, b: $word| (if a & 1 == 0 { a.wrapping_add(b & !1) } else { a.wrapping_sub(b & !1) }) ^ (b & 1);
                core::array::from_fn(|index| step(self[index], later[index]))
            }
        }
    )*};
}

records!(u8, u16, u32, u64);

macro_rules! for_each_size {
    ($($function:item)*) => {$(
        #[pipeline(for T in [[u8; 1], [u8; 3], [u16; 3], [u32; 3], [u64; 2], [u32; 33]])]
        $function
    )*};
}

for_each_size! {
    pub fn joined<T: Record>(left: Slice<T>, right: Slice<T>) -> impl Sequence<T> {
        left.iter().zip(right).map(|(left, right)| left.then(right))
    }

    pub fn join_in_place<T: Record>(left: SliceMut<T>, right: Slice<T>) -> impl Effect {
        left.iter_mut().zip(right).for_each(|(left, right)| *left = left.then(right))
    }

    pub fn total<T: Record>(items: Slice<T>) -> impl Scalar<Option<T>> {
        items.iter().reduce(T::then)
    }

    pub fn totals<T: Record>(items: Slice<T>) -> impl Sequence<T> {
        items.iter().inclusive_scan(T::then)
    }

    pub fn low<T: Record>(items: Slice<T>, limit: u8) -> impl Sequence<T> {
        items.iter().filter(move |item| item.key() < limit)
    }

    pub fn retain_low<T: Record>(items: SliceMut<T>, limit: u8) -> impl Scalar<usize> {
        items.retain(move |item| item.key() < limit)
    }

    pub fn sort<T: Record>(items: SliceMut<T>) -> impl Effect {
        items.sort_by_key(T::key)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(u8)]
pub enum Colour {
    Red = 3,
    Green = 200,
}

/// It has padding, and fields for which not all bits are valid.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
pub struct Padded<T> {
    pub flags: [bool; 3],
    pub weight: T,
    pub colour: Colour,
    pub letter: char,
}

#[pipeline]
pub fn recoloured(items: Slice<Padded<f64>>, like: Padded<u8>) -> impl Sequence<Padded<f64>> {
    items
        .iter()
        .filter(move |item| item.flags != like.flags)
        .map(move |item| Padded { colour: like.colour, ..item })
}

#[pipeline]
pub fn units(items: Slice<u8>) -> impl Sequence<()> {
    items.iter().filter(|&item| item > 0).map(|_| ())
}
