//! The limits by which one kind of GPU differs from another.

use upthrust_ptx::retarget::BASELINE_SM;

/// What decides which kernels a GPU can run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Card {
    /// The compute capability, as ten times the major number plus the minor.
    pub sm: u32,
    /// The most shared memory that a block can have.
    pub shared_bytes: u32,
}

impl Card {
    /// The oldest supported kind of GPU.
    pub const OLDEST: Self = Self::new(BASELINE_SM, 64);

    /// An H100, which can run every kernel.
    pub const LARGEST: Self = Self::new(90, 227);

    /// The kinds that can stand as a baseline.
    const KNOWN: [Self; 6] = [
        Self::OLDEST,
        Self::new(80, 163),
        Self::new(86, 99),
        Self::new(89, 99),
        Self::LARGEST,
        Self::new(120, 99),
    ];

    const fn new(sm: u32, shared_kibibytes: u32) -> Self {
        Self { sm, shared_bytes: shared_kibibytes << 10 }
    }

    /// The kind of GPU that has a name such as `sm_86`.
    pub fn named(name: &str) -> Option<Self> {
        Self::KNOWN.into_iter().find(|card| name == format!("sm_{}", card.sm))
    }

    /// The limits that hold on both this card and the `baseline`.
    pub fn within(self, baseline: Option<Self>) -> Self {
        let other = baseline.unwrap_or(self);
        Self { sm: self.sm.min(other.sm), shared_bytes: self.shared_bytes.min(other.shared_bytes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_baseline_never_gives_a_card_what_it_lacks() {
        let within = |card, baseline| Card::named(card).unwrap().within(Card::named(baseline));
        assert_eq!(within("sm_90", "sm_86"), Card::new(86, 99));
        assert_eq!(within("sm_90", "sm_120"), Card::new(90, 99));
        assert_eq!(within("sm_86", "sm_80"), Card::new(80, 99));
        assert_eq!(within("sm_75", "sm_90"), Card::OLDEST);
        assert_eq!(Card::LARGEST.within(None), Card::LARGEST);
    }
}
