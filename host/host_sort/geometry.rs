//! How long the pieces and the pages of a sort are, for a budget of device memory.

use crate::memory::ALIGNMENT;
use crate::{Error, Result};

/// The most runs that one pass merges. Each may leave a page partly read, which takes spare memory.
const MAX_FAN_IN: usize = 64;

/// Those pages together have at most a piece's rows, divided by this.
const PAGES_PER_RUN: usize = 4;

/// A longer piece would take more spare memory on the host and overlap less, so one is chosen only to spare a pass.
pub const USUAL_PIECE_BYTES: usize = 512 << 20;

/// A budget that allows only shorter pieces is refused, since the host would then do more than the device.
const MIN_PIECE_LEN: usize = 1024;

#[derive(Clone, Copy)]
pub struct Geometry {
    pub piece_len: usize,
    pub page_len: usize,
    pub fan_in: usize,
    pub scratch_bytes: usize,
}

impl Geometry {
    /// The longest useful pieces of `len` rows that fit the budget, with two on the device at a time. `scratch_for` gives a sort's scratch.
    pub fn new(
        len: usize,
        row_bytes: usize,
        budget: usize,
        scratch_for: impl Fn(usize) -> Result<usize>,
    ) -> Result<Self> {
        let mut wanted = len.min((USUAL_PIECE_BYTES / row_bytes).max(len.div_ceil(MAX_FAN_IN - 1)).max(1));
        loop {
            let fan_in = len.div_ceil(wanted).clamp(2, MAX_FAN_IN);
            let page_len = wanted.div_ceil(PAGES_PER_RUN * fan_in);
            let piece_len = wanted.next_multiple_of(page_len);
            // A shorter sort may take another method, and more scratch.
            let scratch_bytes = scratch_for(piece_len.min(len))?.max(scratch_for(len % piece_len)?);
            let bytes = len.div_ceil(piece_len).min(2) * (piece_len.min(len) * row_bytes + 2 * ALIGNMENT)
                + scratch_bytes;
            if bytes <= budget {
                return Ok(Self { piece_len, page_len, fan_in, scratch_bytes });
            } else if wanted <= MIN_PIECE_LEN {
                return Err(Error::OutOfMemory { bytes });
            }
            wanted = (wanted - wanted / 32).max(MIN_PIECE_LEN);
        }
    }

    /// The first pass sorts each piece. Each later one merges runs of the length that this gives for it.
    pub fn run_lens(self, len: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.piece_len), move |run_len| run_len.checked_mul(self.fan_in))
            .take_while(move |&run_len| run_len < len)
    }

    /// The pages of the piece that is being written, one that each run has partly read, and two for the short last page.
    pub fn spare_pages(self) -> usize {
        self.piece_len / self.page_len + self.fan_in + 2
    }
}
