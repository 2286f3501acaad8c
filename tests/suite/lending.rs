//! `iter_mut` lends copies that live no longer than a batch. Only the emulator has the `std` to keep one with.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use upthrust::gpu::{DeviceIterator, SliceMut, pipeline};
use upthrust::prelude::*;

static SEEN_TOO_LATE: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Hoard<'a>(Mutex<Vec<&'a mut u32>>);

impl Drop for Hoard<'_> {
    fn drop(&mut self) {
        SEEN_TOO_LATE.fetch_add(self.0.lock().unwrap().len(), Ordering::Relaxed);
    }
}

#[pipeline]
fn hoard_all(items: SliceMut<u32>) -> impl upthrust::gpu::Effect {
    let hoard = Hoard::default();
    items.iter_mut().for_each(move |item| {
        *item += 1;
        hoard.0.lock().unwrap().push(item);
    })
}

#[test]
fn a_closure_cannot_reach_its_items_when_it_is_dropped() {
    let mut items = DeviceVec::zeros(&Device::emulator().stream(), 1000).unwrap();
    hoard_all(&mut items).run().unwrap();
    assert_eq!(items.to_vec().unwrap(), [1; 1000]);
    assert_eq!(SEEN_TOO_LATE.load(Ordering::Relaxed), 0);
}
