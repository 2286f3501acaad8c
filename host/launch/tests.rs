//! A stand-in for the driver's shortage, which no test can bring about at a chosen kernel.

use std::cell::RefCell;

use upthrust_emulator::Emulator;

use crate::driver::Card;
use crate::prelude::*;
use crate::test_support::upload;
use crate::{Error, Order, Result};

thread_local! {
    /// The kernels that have been loaded, and how many may be.
    static LOADED: RefCell<(Vec<&'static str>, usize)> = const { RefCell::new((Vec::new(), usize::MAX)) };
}

pub fn load(kernel: &'static str) -> Result<()> {
    LOADED.with_borrow_mut(|(loaded, room)| {
        if !loaded.contains(&kernel) {
            if loaded.len() == *room {
                return Err(Error::OutOfMemory { bytes: 0 });
            }
            loaded.push(kernel);
        }
        Ok(())
    })
}

mod gpu {
    use upthrust::gpu::*;

    #[pipeline]
    pub fn sort_columns(wide: SliceMut<f64>, narrow: SliceMut<u16>) -> impl Effect {
        (wide, narrow).sort_by_key(|(wide, narrow)| (*narrow, *wide))
    }
}

/// Has `call` run out of memory at each of its kernels in turn, and says how many there are.
fn kernels_of(call: impl Fn(&mut DeviceVec<f64>, &mut DeviceVec<u16>) -> Result<()>) -> usize {
    // A smaller card would take fewer kernels.
    let device = Device::emulating(Card::LARGEST, String::new(), Emulator::new(true, 1));
    let (stream, mut random) = (device.stream(), fastrand::Rng::with_seed(1));
    let reals =
        Vec::from_iter((0..9000).map(|_| random.choice([-0.0, -f64::NAN, random.clone().f64()]).unwrap()));
    let small = Vec::from_iter((0..9000).map(|_| random.u16(..)));
    let bits = |reals: Vec<f64>| Vec::from_iter(reals.into_iter().map(f64::to_bits));
    let with_room_for = |kernels| {
        let (mut first, mut second) = (upload(&stream, &reals), upload(&stream, &small));
        LOADED.set((Vec::new(), kernels));
        let outcome = call(&mut first, &mut second);
        LOADED.set((Vec::new(), usize::MAX));
        (outcome, bits(first.to_vec().unwrap()), second.to_vec().unwrap())
    };

    let (done, refused) = (
        with_room_for(usize::MAX),
        (Err(Error::OutOfMemory { bytes: 0 }), bits(reals.clone()), small.clone()),
    );
    assert_eq!(done.0, Ok(()));
    let has_room = |&kernels: &usize| {
        let found = with_room_for(kernels);
        assert!(
            found == done || found == refused,
            "with room for {kernels}, it has left the items half done"
        );
        found == done
    };
    (0..20).find(has_room).unwrap()
}

#[test]
fn a_sort_that_cannot_load_one_of_its_kernels_changes_nothing() {
    assert_eq!(kernels_of(|reals, _| reals.sort()), 3);
    assert_eq!(kernels_of(|reals, small| small.sort_with_values(reals)), 2);
    assert_eq!(kernels_of(|reals, small| reals.sort_with_values_in(small, Order::ascending().nan_last())), 3);
    let halves =
        |small: &mut DeviceVec<u16>| small.cast_mut::<crate::f16>()?.sort_in(Order::ascending().nan_last());
    assert_eq!(kernels_of(|_, small| halves(small)), 2);
    assert_eq!(kernels_of(|reals, small| gpu::sort_columns(reals, small).run()), 8);
}

#[test]
fn nor_does_any_other_call_that_works_in_place() {
    assert_eq!(kernels_of(|reals, _| reals.shuffle(7)), 1);
    assert_eq!(kernels_of(|reals, _| reals.partition(Is::gt(0.5)).get().map(drop)), 1);
    assert_eq!(kernels_of(|reals, _| reals.dedup()), 1);
    assert_eq!(kernels_of(|reals, _| reals.retain(Is::gt(0.5))), 1);
    assert_eq!(kernels_of(|reals, _| reals.chunks_mut(100).sort()), 1);
}
