//! A stable sort of a few keys, which counts the keys that come before each. That takes quadratic time, but is vectorised, and has
//! no branch that depends on a key.

/// The keys in order.
pub struct RankSort {
    /// Each word is a key, with its index in the low bits.
    words: [i32; Self::MAX_LEN],
    len: usize,
}

impl RankSort {
    pub const MAX_LEN: usize = 1 << Self::INDEX_BITS;

    /// How many bits a key may have. The words stay positive, since SSE2 compares only signed numbers.
    pub const KEY_BITS: u32 = i32::BITS - 1 - Self::INDEX_BITS;

    const INDEX_BITS: u32 = 7;

    /// How many words are compared with each other word at once.
    const BATCH_LEN: usize = 16;

    /// Sorts the keys that `key_at` gives for the indices below `len`.
    #[inline(always)]
    pub fn new(len: usize, key_at: impl Fn(usize) -> u32) -> Self {
        let mut words = [0; Self::MAX_LEN];
        for (at, word) in words[..len].iter_mut().enumerate() {
            *word = (key_at(at) << Self::INDEX_BITS | at as u32) as i32;
        }
        let mut sort = Self { words: [0; Self::MAX_LEN], len };
        sort.place(&words);
        sort
    }

    /// The words all differ, so no two have the same count.
    #[inline(never)]
    fn place(&mut self, words: &[i32; Self::MAX_LEN]) {
        let batches = words.as_chunks::<{ Self::BATCH_LEN }>().0;
        for (own, batch) in words[..self.len].chunks(Self::BATCH_LEN).zip(batches) {
            let mut counts = [0i32; Self::BATCH_LEN];
            for other in &words[..self.len] {
                // The volatile read keeps LLVM from vectorising this loop, so that it vectorises the batch instead.
                // SAFETY: the pointer comes from a reference.
                let other = unsafe { core::ptr::read_volatile(other) };
                counts.iter_mut().zip(batch).for_each(|(count, &word)| *count += i32::from(other < word));
            }
            own.iter()
                .zip(counts)
                .for_each(|(&word, count)| self.words[count as usize % Self::MAX_LEN] = word);
        }
    }

    /// The index of each key, from the least on.
    #[inline(always)]
    pub fn order(&self) -> impl Iterator<Item = usize> {
        self.words[..self.len].iter().map(|&word| word as usize % Self::MAX_LEN)
    }

    pub fn has_ties(&self) -> bool {
        let words = &self.words[..self.len];
        words
            .iter()
            .zip(&words[1..])
            .fold(false, |any, (left, right)| any | ((left ^ right) >> Self::INDEX_BITS == 0))
    }
}
