//! Bringing a sequence to the host.

use upthrust_kernels::__private::SizeInfo;

use super::sequence::{SequenceJob, check_output};
use super::{Algorithm, Outputs};
use crate::memory::ScratchLayout;
use crate::slice::{Operation, Region};
use crate::{Element, Error, Result};

/// How much of a filter's input is copied through scratch at a time. The filter's tile states then fit in the control block.
const PIECE_BYTES: usize = 32 << 20;

impl<T: Element, A: Algorithm> SequenceJob<'_, T, A> {
    pub(super) fn download_to_vec(&self) -> Result<Vec<T>> {
        let (sizes, operation) = (self.sizes()?, self.begin_waiting()?);
        let mut items = Vec::new();
        // SAFETY: a piece is exact, and holds valid items unless the call has stopped early, which is a fault.
        self.for_each_piece(&operation, &sizes, |piece| unsafe { piece.append_to(&operation, &mut items) })?;
        Ok(items)
    }

    pub(super) fn download_to_slice(&self, out: &mut [T]) -> Result<usize> {
        let sizes = self.sizes()?;
        check_output(&sizes, out.len())?;
        let operation = self.begin_waiting()?;
        let address = out.as_mut_ptr().expose_provenance() as u64;
        if sizes.selects
            && let Ok(out) = operation.stream.checked_region::<T>(address, out.len())
        {
            // SAFETY: the slice is borrowed mutably, kernels can reach it, and this waits for them.
            return unsafe { self.queue_counted(&operation, &sizes, Outputs::to(&[&out])) };
        }

        let mut needed = 0;
        self.for_each_piece(&operation, &sizes, |piece| {
            if sizes.has_known_len() {
                // A call that has failed must leave no invalid item in `out`.
                operation.stream.queue().synchronize()?;
                operation.check()?;
            }
            let rest = out.get_mut(needed..).unwrap_or_default();
            let bytes = piece.len.min(rest.len()) * size_of::<T>();
            needed += piece.len;
            // SAFETY: the piece holds valid items, and that many bytes fit.
            unsafe { operation.stream.queue().download(rest.as_mut_ptr().cast(), piece.address, bytes) }
        })?;
        if needed <= out.len() {
            Ok(needed)
        } else {
            Err(Error::OutputOverflowed { needed, available: out.len(), call: operation.site })
        }
    }

    fn begin_waiting(&self) -> Result<Operation<'_>> {
        let operation = self.call.begin(&[])?;
        operation.stream.queue().check_can_wait()?;
        Ok(operation)
    }

    /// Writes the items to scratch, and shows them to `receive`. A filter's items come in pieces, and all others at once.
    fn for_each_piece(
        &self,
        operation: &Operation<'_>,
        sizes: &SizeInfo,
        mut receive: impl FnMut(&Region) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: both callers begin the operation with the job's operands, and pass the job's sizes.
        let (len, counted) = unsafe { self.max_items(operation, sizes)? };
        let has_pieces = sizes.selects && sizes.needs.is_none() && sizes.steps.is_none();
        let piece_len = if has_pieces { len.min((PIECE_BYTES / size_of::<T>().max(1)).max(1)) } else { len };
        let mut layout = ScratchLayout::EMPTY;
        layout.add(piece_len, size_of::<T>())?;
        let scratch = operation.allocate(layout)?;

        // Even a job with no results can have a fault to find.
        for start in (0..len.max(1)).step_by(piece_len.max(1)) {
            let mut piece =
                Region::new(operation.stream, scratch.address, piece_len.min(len - start), size_of::<T>());
            let outputs = Outputs { piece: (start, piece.len), scratch: counted.as_ref(), ..Outputs::NONE };
            // SAFETY: the scratch is the operation's own, and as long as the piece.
            piece.len =
                unsafe { self.queue_counted(operation, sizes, Outputs { columns: &[&piece], ..outputs })? };
            receive(&piece)?;
        }
        Ok(())
    }
}
