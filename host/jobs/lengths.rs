//! Answering a pipeline's function when it asks for a length that only the device knows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use upthrust_kernels::__private::{HostLengths, KernelParams, LaunchConfig, LengthSource};
use upthrust_kernels::access::Length;

use super::function::Function;
use crate::Result;
use crate::slice::Region;

/// Answers with an operand's length if it can wait for that, and otherwise with the capacity.
struct Answers<'a> {
    operands: &'a [&'a Region],
    counted: &'a [usize],
    were_asked: AtomicBool,
}

impl HostLengths for Answers<'_> {
    fn len_of(&self, address: u64, capacity: usize) -> usize {
        self.were_asked.store(true, Ordering::Relaxed);
        let mut views = self.operands.iter().filter(|operand| !operand.is_exact());
        let view = views.find(|view| (view.address, view.len) == (address, capacity));
        view.and_then(|view| view.resolve().ok()).map_or(capacity, |view| view.len)
    }

    fn counted(&self, nth: usize) -> usize {
        self.counted.get(nth).copied().unwrap_or(0)
    }

    fn were_asked(&self) -> bool {
        self.were_asked.load(Ordering::Relaxed)
    }
}

/// Runs `function` on the host, and notes whether it `has_asked` for such a length. This waits only for those of `operands`.
///
/// `counted` has the numbers of results that the host has waited for, of the steps that have no bound.
pub fn measure(
    function: &dyn Function,
    params: &mut KernelParams,
    (operands, counted): (&[&Region], &[usize]),
    has_asked: &mut bool,
) -> LaunchConfig {
    let answers: &dyn HostLengths = &Answers { operands, counted, were_asked: AtomicBool::new(false) };
    // SAFETY: each measurement gives the parameters live answers first, and a launch never follows them.
    params.lengths = unsafe { LengthSource::new(&answers) };
    let config = function.measure(params);
    (params.lengths, *has_asked) = (LengthSource::NONE, answers.were_asked());
    config
}

/// Waits for the lengths of all the `operands`, and gives `function` with slices of just those lengths.
pub fn with_exact_lengths(function: &dyn Function, operands: &[&Region]) -> Result<Arc<dyn Function>> {
    let identify = |length: Length| (length.count.address(), length.skipped, length.capacity);
    let resolved = operands.iter().map(|operand| Ok((identify(operand.length()), operand.resolve()?.len)));
    let lens = resolved.collect::<Result<Vec<_>>>()?;
    Ok(function.with_lengths(&|length| {
        lens.iter()
            .find(|(view, _)| *view == identify(length))
            .map_or(length, |&(_, len)| Length::exactly(len))
    }))
}
