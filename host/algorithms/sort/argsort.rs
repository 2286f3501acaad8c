//! Sorting the indices of keys that are only read.

use std::marker::PhantomData;

use upthrust_kernels::__private::SizeInfo;
use upthrust_kernels::access::Indices;
use upthrust_kernels::grid::Transfer;
use upthrust_kernels::raw::Shorter;

use crate::jobs::{Algorithm, Call, Outputs};
use crate::kind::Kind;
use crate::launch::{LaunchList, Plan};
use crate::memory::ScratchLayout;
use crate::radix::{DoubleBuffer, Passes, ValueKind};
use crate::slice::Region;
use crate::{CallSite, Device, Number, Order, Result};

pub struct Argsort<T> {
    pub keys: Region,
    pub order: Order,
    pub key_type: PhantomData<T>,
}

impl<T: Number> Algorithm for Argsort<T> {
    fn sizes(&self, _: &Call<'_>) -> Result<SizeInfo> {
        let len = if self.keys.is_exact() { self.keys.len } else { 0 };
        self.order.check::<T>().map(|()| SizeInfo { len, ..SizeInfo::exactly(self.keys.len) })
    }

    fn plan(
        &self,
        _: CallSite,
        device: &Device,
        _: &SizeInfo,
        outputs: Outputs<'_>,
    ) -> Result<Plan<'static>> {
        let (keys, order, count) = (self.keys.clone(), self.order, outputs.count.map(Region::span));
        let out = outputs.columns[0].slice(0..keys.len.min(outputs.columns[0].len))?;
        let key = order.sort_key(Kind::of::<T>(), order.bit_range(Kind::of::<T>())?);
        let has_work = keys.len > 1 && !key.bits.is_empty();
        let passes = has_work.then(|| Passes::choose(device, key, ValueKind::Words64, keys.len));

        let mut layout = ScratchLayout::EMPTY;
        let mut add_parts = |passes: &Passes| -> Result<_> {
            let current_len = if passes.writes_current() { keys.len } else { 0 };
            let alternate_len = if passes.writes_alternate() { keys.len } else { 0 };
            let key_parts =
                [layout.add(current_len, keys.item_bytes)?, layout.add(alternate_len, keys.item_bytes)?];
            Ok((
                key_parts,
                layout.add(alternate_len.min(out.len), out.item_bytes)?,
                layout.add(passes.state_bytes(), 1)?,
            ))
        };
        let parts = passes.as_ref().map(&mut add_parts).transpose()?;

        Ok(Plan::new(layout, move |list, scratch| {
            if let Some(destination) = count {
                list.push_raw(Transfer {
                    source: Shorter(keys.length(), out.length()),
                    destination,
                    faults: list.faults,
                });
            }
            let Some((passes, (key_parts, other_indices, states))) = passes.zip(parts) else {
                write_indices(list, &keys, &out);
                return Ok(());
            };
            let [current, alternate] = key_parts.map(|part| keys.at(part.address(scratch)));
            let mut indices = passes.ending_in(out.clone(), out.at(other_indices.address(scratch)));
            write_indices(list, &keys, &indices.current);
            let mut sorted_keys = DoubleBuffer { current, alternate };
            passes.append_to(list, Some(&keys), &mut sorted_keys, &mut indices, states.address(scratch))
        }))
    }
}

pub fn write_indices(list: &mut LaunchList<'_>, keys: &Region, out: &Region) {
    list.push_raw(Transfer {
        source: Indices(keys.length()),
        destination: out.span::<u64>(),
        faults: list.faults,
    });
}
