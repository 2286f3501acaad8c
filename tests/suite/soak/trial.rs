//! One operation's operands, and the ways in which its results are taken and checked.

use std::fmt;

use bytemuck::Pod;
use fastrand::Rng;
use upthrust::prelude::*;
use upthrust::{Element, Error, Result, TupleSequence, View, ViewMut};

use super::keys::spread;
use super::memory::Hostile;
use crate::support::*;

pub struct Trial {
    pub random: Rng,
    pub len: usize,
    /// Whether outputs are always long enough.
    pub has_ample_room: bool,
    streams: [Stream; 2],
    /// With this, every operand has a length on the device, and a bound that is so much more.
    slack: Option<usize>,
}

/// Items between guards. When it is dropped, it checks that it holds what is expected of it.
pub struct Operand<T: Element + Pod> {
    memory: Guarded<T>,
    window: ViewMut<'static, T>,
    count: Option<DeviceValue<usize>>,
    expected: Vec<T>,
}

impl<T: Element + Pod> Operand<T> {
    pub fn view(&self) -> View<'_, T> {
        self.count.as_ref().map_or_else(|| self.window.slice(..), |count| self.window.take(count))
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        match &self.count {
            Some(count) => self.window.take_mut(count),
            None => self.window.slice_mut(..),
        }
    }

    #[track_caller]
    pub fn check(&self) {
        self.memory.assert_holds(&self.expected);
    }

    /// Checks that it has changed to `expected`.
    #[track_caller]
    pub fn became(&mut self, expected: &[T]) {
        self.expected = expected.to_vec();
        self.check();
    }
}

impl<T: Element + Pod> Drop for Operand<T> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.check();
        }
    }
}

impl Trial {
    pub fn new(streams: &[Stream; 2], seed: u64, most_items: usize) -> Self {
        let mut random = Rng::with_seed(seed);
        let len = match random.u8(..8) {
            0 => random.usize(..4),
            // Every tile is a multiple of 256 items.
            1..=3 => 256 * random.usize(1..=most_items / 256) + random.usize(..3) - 1,
            _ => (most_items as f64).powf(random.f64().sqrt()) as usize,
        };
        let slack =
            [None, None, None, Some(0), Some(1), Some(random.usize(..most_items / 2))][random.usize(..6)];
        Hostile::begin([None, None, Some(0xff), Some(random.u8(..))][random.usize(..4)]);
        Self { random, len, has_ample_room: false, streams: streams.clone(), slack }
    }

    pub fn finish(self) {
        assert_eq!(self.fault(), Ok(()));
        Hostile::audit();
    }

    /// Makes any length on the device equal to its bound, as a shape needs.
    pub fn drop_slack(&mut self) {
        self.slack = self.slack.map(|_| 0);
    }

    pub fn stream(&mut self) -> Stream {
        self.streams[usize::from(self.random.u8(..4) == 0)].clone()
    }

    /// Waits for both streams, and gives what a kernel has reported.
    pub fn fault(&self) -> Result<()> {
        let [first, second] = self.streams.each_ref().map(Stream::synchronize);
        first.and(second)
    }

    pub fn keys<T: TestNumber>(&mut self) -> Vec<T> {
        spread(self.len, &mut self.random)
    }

    /// Numbers whose sums are exact.
    pub fn terms<T: TestNumber>(&mut self) -> Vec<T> {
        whole(self.len, &mut self.random)
    }

    /// One of `items`, if there are any.
    pub fn pick<T: TestNumber>(&mut self, items: &[T]) -> T {
        self.random.choice(items).copied().unwrap_or(T::from_whole(1))
    }

    /// The items arrive by a copy that is only queued, so a call that does not join their stream misses them.
    pub fn operand<T: Element + Pod>(&mut self, items: &[T]) -> Operand<T> {
        let mut operand = self.room(items.len());
        let staged = upload(operand.window.stream(), items);
        operand.window.slice_mut(..items.len()).copy_from(&staged).unwrap();
        operand.expected = items.to_vec();
        operand
    }

    pub fn room<T: Element + Pod>(&mut self, len: usize) -> Operand<T> {
        let (stream, offset) = (self.stream(), if self.random.bool() { 0 } else { self.random.usize(..17) });
        let memory = Guarded::blank(&stream, len + self.slack.unwrap_or(0), offset);
        // SAFETY: the operand keeps the memory, which is on this stream, and only reads it between uses of the window.
        let window =
            unsafe { stream.view_raw_mut(memory.view().as_device_ptr(), memory.view().len()).unwrap() };
        let count = self.slack.map(|_| DeviceValue::new(&self.stream(), len).unwrap());
        Operand { memory, window, count, expected: Vec::new() }
    }

    /// Makes a call that may be refused memory. If it was, it must have said so, and this says to try again.
    #[track_caller]
    pub fn refuses(&mut self, call: &mut dyn FnMut() -> Result<()>) -> bool {
        self.attempt(call, false)
    }

    /// A call that `shrinks` its result succeeds even if it is refused the smaller vector.
    #[track_caller]
    fn attempt(&mut self, call: &mut dyn FnMut() -> Result<()>, shrinks: bool) -> bool {
        let grants = [None, None, None, Some(0), Some(1), Some(2)][self.random.usize(..6)];
        match Hostile::granting(grants, call) {
            (Ok(()), was_refused) if shrinks || !was_refused => false,
            (Err(Error::OutOfMemory { .. }), true) => true,
            other => panic!("the outcome, and whether memory was refused: {other:?}"),
        }
    }

    #[track_caller]
    pub fn persist(&mut self, call: &mut dyn FnMut() -> Result<()>) {
        while self.refuses(call) {}
    }

    /// Like [`persist`](Self::persist), for a call of `collect` or `unzip`.
    #[track_caller]
    pub fn persist_collecting(&mut self, call: &mut dyn FnMut() -> Result<()>) {
        while self.attempt(call, true) {}
    }

    /// Checks that `call` changes `operand` to `expected`, or is refused and changes nothing.
    #[track_caller]
    pub fn change<T: Element + Pod>(
        &mut self,
        operand: &mut Operand<T>,
        call: &mut dyn FnMut(&mut DeviceSlice<T>) -> Result<()>,
        expected: &[T],
    ) {
        while self.refuses(&mut || call(&mut operand.view_mut())) {
            operand.check();
        }
        operand.became(expected);
    }

    #[track_caller]
    pub fn scalar<T: Element + bytemuck::NoUninit, S: Scalar<T>>(
        &mut self,
        job: &dyn Fn() -> S,
        expected: T,
    ) {
        let (stream, way, mut found) = (self.stream(), self.random.u8(..3), None);
        self.persist(&mut || {
            found = Some(match way {
                0 => job().get()?,
                1 => job().on(&stream).get()?,
                _ => job().on(&stream).to_device()?.get()?,
            });
            Ok(())
        });
        assert_same_bits(found.as_slice(), &[expected]);
    }

    #[track_caller]
    pub fn sequence<T: Element + Pod, S: Sequence<T>>(&mut self, job: &dyn Fn() -> S, expected: &[T]) {
        let (stream, mut found) = (self.stream(), vec![T::zeroed(); expected.len() + 1]);
        match self.random.u8(..6) {
            0 => self.persist(&mut || job().to_vec().map(|items| found = items)),
            1 => self
                .persist_collecting(&mut || job().on(&stream).collect()?.to_vec().map(|items| found = items)),
            2 => self.persist(&mut || job().copy_to_slice(&mut found).map(|len| found.truncate(len))),
            _ => {
                let room = self.room_for(expected.len());
                let mut out = self.room(room);
                let written = self.written(room, expected.len(), &mut |count| {
                    job().write_to_counted(&mut out.view_mut(), count).inspect_err(|_| out.check())
                });
                return out.became(&expected[..written]);
            }
        }
        assert_same_bits(&found, expected);
    }

    #[track_caller]
    pub fn pairs<'a, A: Element + Pod, B: Element + Pod>(
        &mut self,
        job: &dyn Fn() -> TupleSequence<'a, (A, B)>,
        expected: impl Iterator<Item = (A, B)>,
    ) {
        let (left, right): (Vec<A>, Vec<B>) = expected.unzip();
        if self.random.bool() {
            let mut found = None;
            self.persist_collecting(&mut || job().unzip().map(|columns| found = Some(columns)));
            let (found_left, found_right) = found.unwrap();
            assert_same_bits(&found_left.to_vec().unwrap(), &left);
            return assert_same_bits(&found_right.to_vec().unwrap(), &right);
        }
        let room = self.room_for(left.len());
        let mut out = (self.room(room), self.room(room));
        let written = self.written(room, left.len(), &mut |count| {
            let outcome = job().write_to_counted((&mut out.0.view_mut(), &mut out.1.view_mut()), count);
            outcome.inspect_err(|_| (out.0.check(), out.1.check()).0)
        });
        out.0.became(&left[..written]);
        out.1.became(&right[..written]);
    }

    /// Usually enough.
    fn room_for(&mut self, needed: usize) -> usize {
        match self.random.u8(..4) {
            0 => needed + self.random.usize(..300),
            1 if !self.has_ample_room => self.random.usize(..=needed),
            _ => needed,
        }
    }

    /// Calls `write`, checks its count and what it says of an output that is too short, and gives how many it wrote.
    #[track_caller]
    fn written(
        &mut self,
        available: usize,
        needed: usize,
        write: &mut dyn FnMut(&mut DeviceSlice<usize>) -> Result<()>,
    ) -> usize {
        let (mut count, mut is_refused) = (DeviceValue::new(&self.stream(), 99).unwrap(), false);
        let bound = available + self.slack.unwrap_or(0);
        self.persist(&mut || match write(&mut count) {
            Err(error) if bound < needed && error == (Error::OutputTooShort { needed, available: bound }) => {
                is_refused = true;
                Ok(())
            }
            other => other,
        });
        if is_refused {
            assert_eq!(count.get(), Ok(99));
            return 0;
        } else if available < needed {
            assert_fault!(self.fault(), OutputOverflowed { needed: needed, available: available });
            count.clear_fault().unwrap();
        }
        assert_eq!(count.get(), Ok(needed.min(available)));
        needed.min(available)
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Trial").field("len", &self.len).field("slack", &self.slack).finish()
    }
}
