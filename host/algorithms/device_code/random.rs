use upthrust::gpu::*;

use super::{Real, Word};

#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn shuffled<B: Word>(items: Slice<B>, seed: u64) -> impl Sequence<B> {
    items.iter().shuffled(seed)
}

#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn shuffle<B: Word>(items: SliceMut<B>, seed: u64) -> impl Effect {
    items.shuffle(seed)
}

/// From `first` to `span` more than that.
#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn fill_uniform_integers<B: Word>(items: SliceMut<B>, first: B, span: B, seed: u64) -> impl Effect {
    items.fill_with(move |index| {
        let (word, span): (u128, u64) = (Random::new(seed, index).u64().into(), span.into());
        first.wrapping_add(B::truncate(((word * u128::from(span) + word) >> 64) as u64))
    })
}

/// The draws of the type that a float's arithmetic is done in.
pub trait Draws: Float {
    fn uniform(random: Random) -> Self;
    fn normal(random: Random) -> Self;
}

macro_rules! draws {
    ($($float:ident: $normal:ident),*) => {$(
        impl Draws for $float {
            #[inline(always)]
            fn uniform(mut random: Random) -> Self {
                random.$float()
            }

            #[inline(always)]
            fn normal(mut random: Random) -> Self {
                random.$normal()
            }
        }
    )*};
}

draws!(f32: normal_f32, f64: normal_f64);

/// Between `start` and `end`. What rounds to a number outside `first..=last` is brought back.
#[pipeline(erased, for T in [f16, bf16, f32, f64])]
pub fn fill_uniform_floats<T: Real<Total: Draws>>(
    items: SliceMut<T>,
    start: T,
    end: T,
    first: T,
    last: T,
    seed: u64,
) -> impl Effect {
    items.fill_with(move |index| {
        // Unlike `end - start`, this cannot overflow.
        let (share, start) = (T::Total::uniform(Random::new(seed, index)), start.to_total());
        let number = Float::mul_add(share, end.to_total(), Float::mul_add(-share, start, start));
        T::from_total(Float::min(Float::max(number, first.to_total()), last.to_total()))
    })
}

#[pipeline(erased, for T in [f16, bf16, f32, f64])]
pub fn fill_normal<T: Real<Total: Draws>>(
    items: SliceMut<T>,
    mean: T,
    deviation: T,
    seed: u64,
) -> impl Effect {
    items.fill_with(move |index| {
        T::from_total(Float::mul_add(
            T::Total::normal(Random::new(seed, index)),
            deviation.to_total(),
            mean.to_total(),
        ))
    })
}
