//! What the host learns of a pipeline before it launches it.

use super::Executor;
use crate::access::adaptors::check_finite;
use crate::access::{Source, Span, ValidationError};
use crate::grid::ScratchRequest;

/// The longest tuple that can be stored as columns.
pub const MAX_COLUMNS: usize = 8;

/// What a terminal operation knows of its input, or if it has stages, of its results.
#[derive(Clone, Copy)]
pub struct SizeInfo {
    /// The most items that there can be.
    pub capacity: usize,
    /// How many items there are. On the host, the fewest that there can be.
    pub len: usize,
    /// On the host, what is wrong with the input.
    pub invalid: Option<ValidationError>,
    /// Whether fewer items may come out.
    pub selects: bool,
    /// The table that the host is to sort after the kernel, if any.
    pub sort: Option<SortRequest>,
    /// The capacity of the input of a multi-pass algorithm, which decides its stages.
    pub input: usize,
    /// Whether any number of items may come out, whatever the capacity says.
    pub is_unbounded: bool,
    /// On the host, what the stages of a multi-pass algorithm need.
    pub needs: Option<ScratchRequest>,
    /// On the host, the address of the argument that `write_to` fills, if any.
    pub target: Option<u64>,
    /// On the host, what is known of the steps before this one, if there are any.
    pub steps: Option<StepsInfo>,
}

/// What the host has found on its walk through a pipeline's [steps](super::Steps).
#[derive(Clone, Copy)]
pub struct StepsInfo {
    /// The layout hash of the last step, which is the module's.
    pub signature: u64,
    /// Whether the host has yet to wait for the number of some results that have no bound.
    pub waits: bool,
}

impl SizeInfo {
    /// Whether the host knows how many items come out.
    pub fn has_known_len(&self) -> bool {
        !self.selects && self.len == self.capacity
    }

    /// Whether the host has to wait for an earlier step before it can plan this one.
    pub fn waits(&self) -> bool {
        self.steps.is_some_and(|steps| steps.waits)
    }

    /// The sizes of an input of a known length.
    #[inline(always)]
    pub fn exactly(len: usize) -> Self {
        Self::giving(len, len, 0)
    }

    #[inline(always)]
    pub(crate) fn giving(capacity: usize, len: usize, input: usize) -> Self {
        Self {
            capacity,
            len,
            invalid: None,
            selects: false,
            sort: None,
            input,
            is_unbounded: false,
            needs: None,
            target: None,
            steps: None,
        }
    }

    #[inline(always)]
    pub(crate) fn giving_at_most(capacity: usize, input: usize) -> Self {
        Self { selects: true, ..Self::giving(capacity, 0, input) }
    }

    #[inline(always)]
    pub(crate) unsafe fn each_of(source: &impl Source) -> Self {
        Self::giving(source.capacity(), source.count(), 0)
    }

    #[inline(always)]
    pub(crate) unsafe fn of<V: Executor>(source: &impl Source) -> Self {
        let mut sizes = Self::each_of(source);
        if const { !V::IS_LAUNCH } {
            sizes.invalid = check_finite(source).err();
        }
        sizes
    }
}

/// A table to sort.
#[derive(Clone, Copy)]
pub struct SortRequest {
    pub key: KeyLayout,
    /// Where each column starts, and the size of its items. A column that the table lacks has items of no size.
    pub addresses: [u64; MAX_COLUMNS],
    pub item_bytes: [u32; MAX_COLUMNS],
    /// Whether the kernel copies the columns to `params.outputs`. If not, the host must.
    pub copies_rows: bool,
}

/// One column of a table.
#[derive(Clone, Copy)]
pub struct Column {
    /// The start of the column, and its length in items.
    pub span: Span<u8>,
    pub item_bytes: usize,
}

impl Column {
    /// A column that takes no memory.
    pub const NONE: Self = Self { span: Span::NONE, item_bytes: 0 };
}

/// How a key is cut into words that the built-in sort can take, the least significant first.
#[derive(Clone, Copy)]
pub struct KeyLayout {
    /// The length of the key.
    pub bits: u32,
}

impl KeyLayout {
    #[inline(always)]
    pub const fn words(self) -> usize {
        self.bits.div_ceil(64) as usize
    }

    #[inline(always)]
    pub const fn word_bytes(self) -> usize {
        if self.bits > 32 { 8 } else { self.bits.div_ceil(8).next_power_of_two() as usize }
    }
}
