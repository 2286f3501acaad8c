use upthrust::gpu::*;

#[pipeline]
pub fn number_tokens(tokens: SliceMut<u32>, vocabulary: u32) -> impl Effect {
    tokens.fill_with(move |index| index as u32 % vocabulary)
}

/// The running sums of each row's weights. The rows are sorted, so the first logit of each is its greatest.
#[pipeline]
pub fn running_weights(logits: Slice<f16>, vocabulary: u32) -> impl Sequence<f32> {
    let weight = move |(index, logit): (usize, f16)| {
        let greatest = logits[index - (index as u32 % vocabulary) as usize];
        (logit.to_f32() - greatest.to_f32()).fast_exp()
    };
    logits.iter().enumerate().map(weight).chunks(vocabulary as usize).inclusive_sum()
}

/// For each row, a draw from the fewest likeliest tokens that make up `p` of it.
#[pipeline]
pub fn draw(
    weights: Slice<f32>,
    tokens: Slice<u32>,
    vocabulary: usize,
    p: f32,
    seed: u64,
) -> impl Sequence<u32> {
    range(0..tokens.len() / vocabulary).map(move |row| {
        let sums = weights.slice(row * vocabulary..(row + 1) * vocabulary);
        let reaching = |weight: f32| sums.partition_point(|&sum| sum < weight).min(vocabulary - 1);
        let nucleus = sums[reaching(p * sums[vocabulary - 1])];
        tokens[row * vocabulary + reaching(Random::new(seed, row).f32() * nucleus)]
    })
}
