//! What a job asks of the algorithm behind it.

use upthrust_kernels::__private::SizeInfo;
use upthrust_kernels::access::ENDLESS;

use super::Call;
use crate::launch::Plan;
use crate::memory::Scratch;
use crate::slice::{Operation, Region};
use crate::{CallSite, Device, Result};

/// An algorithm with its arguments.
pub trait Algorithm: 'static {
    /// The sizes of the result, or what the host can see is wrong with the arguments.
    fn sizes(&self, call: &Call<'_>) -> Result<SizeInfo>;

    /// Runs the algorithm for as long as its sizes [wait](SizeInfo::waits) for the device, and gives the sizes that it then has.
    ///
    /// # Safety
    /// `operation` began with the algorithm's operands, and `sizes` are the algorithm's own.
    unsafe fn run_until_sized(&self, _operation: &Operation<'_>, sizes: &SizeInfo) -> Result<SizeInfo> {
        Ok(*sizes)
    }

    /// Plans to write as much of the result as fits to `outputs`. `sizes` must be the algorithm's own.
    fn plan(
        &self,
        site: CallSite,
        device: &Device,
        sizes: &SizeInfo,
        outputs: Outputs<'_>,
    ) -> Result<Plan<'static>>;
}

/// An algorithm that is picked at run time.
pub type AnyAlgorithm = Box<dyn Algorithm + Send + Sync>;

impl Algorithm for AnyAlgorithm {
    fn sizes(&self, call: &Call<'_>) -> Result<SizeInfo> {
        (**self).sizes(call)
    }

    unsafe fn run_until_sized(&self, operation: &Operation<'_>, sizes: &SizeInfo) -> Result<SizeInfo> {
        // SAFETY: the two methods have the same conditions.
        unsafe { (**self).run_until_sized(operation, sizes) }
    }

    fn plan(
        &self,
        site: CallSite,
        device: &Device,
        sizes: &SizeInfo,
        outputs: Outputs<'_>,
    ) -> Result<Plan<'static>> {
        (**self).plan(site, device, sizes, outputs)
    }
}

/// Where a job's result goes.
#[derive(Clone, Copy)]
pub struct Outputs<'a> {
    /// The place for a scalar.
    pub slot: Option<&'a Region>,
    /// The places for a sequence. An unbounded sequence that is given none only counts its items.
    pub columns: &'a [&'a Region],
    /// The place for the number of items that are written.
    pub count: Option<&'a Region>,
    /// The first index and the length of the piece of its input that a filter is to read.
    pub piece: (usize, usize),
    /// The scratch that a counting pass and the writing pass after it share.
    pub scratch: Option<&'a Scratch<'a>>,
    /// Whether the slot is the stream's mailbox.
    pub is_mailbox: bool,
}

impl<'a> Outputs<'a> {
    pub const NONE: Self =
        Self { slot: None, columns: &[], count: None, piece: (0, ENDLESS), scratch: None, is_mailbox: false };

    pub fn to(columns: &'a [&'a Region]) -> Self {
        Self { columns, ..Self::NONE }
    }
}
