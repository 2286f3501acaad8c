//! From the counts of the buckets to their places, and to the passes that put them there.

use super::{BUCKETS, Buckets, Choice, Extent, MOST_KEYS, Verdict, WINDOW_LEN};
use crate::block::{BlockScan, DIGIT_BITS, DIGITS};
use crate::grid::sort::schedule::{Pass, write_schedule};
use crate::grid::sort::{Digit, Keys};
use crate::grid::{Control, GridKernel};
use crate::simt::{
    Kernel, LANES, Registers, Run, Shared, SharedArena, lane, opaque, shuffle, sync_block, thread_index,
    warp_index,
};
use crate::warp;

const THREADS: u32 = 1024;

/// A warp takes the buckets of this many high digits, one digit at a time.
const HIGH_DIGITS: u32 = DIGITS / (THREADS / LANES);

/// A lane takes the counts of this many neighbouring low digits.
const LOW_DIGITS: u32 = Run::<u16>::LEN;

/// The tables of starts. With an odd number of launches, one pass goes by no bits, and only moves the keys.
const LOW_TABLE: u32 = 0;
const HIGH_TABLE: u32 = 1;
const EMPTY_TABLE: u32 = 2;

/// Chooses the buckets if they hold all the keys and none has too many.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lay {
    /// The keys, for their number.
    pub keys: Keys<u8>,
    /// How many launches the host has queued for the passes.
    pub launches: u32,
    /// Has the counts, and gets the places.
    pub buckets: Buckets,
    /// Gets the schedule and the starts.
    pub control: Control,
}

pub struct Storage {
    scan: BlockScan<u32>,
    /// For each low digit, how many keys have it.
    low_counts: Shared<u32>,
    total: Shared<u32>,
}

impl Kernel for Lay {
    const THREADS: u32 = THREADS;
    const RESIDENT_BLOCKS: u32 = 1;
    type Storage = Storage;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Storage {
        Storage {
            scan: BlockScan::new(arena, THREADS, 0),
            low_counts: arena.take(DIGITS),
            total: arena.take(1),
        }
    }

    #[inline(always)]
    unsafe fn run(&self, Storage { scan, low_counts, total }: Storage) {
        let choice = self.buckets.choice().read();
        if choice.verdict != Verdict::Likely {
            return;
        }
        if thread_index() < DIGITS {
            low_counts.offset(thread_index()).write(0);
        }
        sync_block();
        let start = scan.scan_warps(
            self.add_up(low_counts),
            |a, b| a + b,
            |all| {
                if lane() == 0 {
                    total.write(all);
                }
                0
            },
        );
        if total.read() as usize != self.keys.count() {
            return;
        }
        self.place_buckets(start);
        sync_block();

        let owns_digit = thread_index() < DIGITS;
        let count = if owns_digit { low_counts.offset(thread_index()).read() } else { 0 };
        let start = scan.exclusive_scan(count, |a, b| a + b, |_| 0);
        if owns_digit {
            self.control.digit_starts(LOW_TABLE).offset(thread_index() as usize).write(start.into());
            self.control.digit_starts(EMPTY_TABLE).offset(thread_index() as usize).write(0);
        }
        if thread_index() == 0 {
            self.choose(choice);
        }
    }
}

impl Lay {
    /// This lane's counts of the buckets with the warp's `step`th high digit.
    #[inline(always)]
    unsafe fn counts(&self, step: u32) -> Run<u16> {
        const { assert!(LOW_DIGITS * LANES == DIGITS) };
        let first = (warp_index() * HIGH_DIGITS + step) * DIGITS + lane() * LOW_DIGITS;
        Run::read_global(self.buckets.counts().offset(first as usize))
    }

    /// Gives the last lane the warp's total. A bucket that is too full is left out, so that the keys do not add up.
    #[inline(always)]
    unsafe fn add_up(&self, low_counts: Shared<u32>) -> u32 {
        const { assert!((BUCKETS as u64 * MOST_KEYS as u64) < 1 << 32) };
        let (mut runs, mut total) = (Registers::uninit(), 0);
        unroll!(step in 0..HIGH_DIGITS => {
            runs.set(step, self.counts(step));
        });
        unroll!(low in 0..LOW_DIGITS => {
            let count = Self::add_up_column(&runs, low);
            low_counts.offset(lane() * LOW_DIGITS + low).fetch_add(count);
            total += count;
        });
        warp::inclusive_scan(total, |a, b| a + b)
    }

    #[inline(always)]
    unsafe fn add_up_column(runs: &Registers<Run<u16>>, low: u32) -> u32 {
        let mut total = 0;
        unroll!(step in 0..HIGH_DIGITS => {
            let count = u32::from(runs.get(step).get(low));
            total += if count <= MOST_KEYS { count } else { 0 };
        });
        total
    }

    /// The warp's first bucket is at `next`.
    #[inline(always)]
    unsafe fn place_buckets(&self, mut next: u32) {
        let mut step = 0;
        while step < HIGH_DIGITS {
            if lane() == 0 {
                let high = warp_index() * HIGH_DIGITS + step;
                self.control.digit_starts(HIGH_TABLE).offset(high as usize).write(next.into());
            }
            let (counts, mut own) = (self.counts(step), 0);
            unroll!(low in 0..LOW_DIGITS => {
                own += u32::from(counts.get(low));
            });
            let end = next + warp::inclusive_scan(own, |a, b| a + b);
            let (mut extent, mut window) = (Extent { start: end - own, len: 0 }, (end - own) / WINDOW_LEN);
            unroll!(low in 0..LOW_DIGITS => {
                extent = Extent { start: extent.end(), len: counts.get(low).into() };
                while (window + 1) * WINDOW_LEN <= extent.end() {
                    self.buckets.edge(window).write(extent);
                    window = opaque(window + 1);
                }
            });
            (next, step) = (shuffle(end, LANES - 1), opaque(step + 1));
        }
    }

    #[inline(always)]
    unsafe fn choose(&self, choice: Choice) {
        let mut table = LOW_TABLE;
        write_schedule(
            self.control.schedule(),
            self.launches,
            2,
            #[inline(always)]
            || {
                let digit = Digit { shift: choice.shift + table * DIGIT_BITS, mask: DIGITS - 1 };
                let pass = Pass::by(if table == EMPTY_TABLE { Digit::NONE } else { digit }, table);
                table += 1;
                pass
            },
        );
        self.buckets.choice().write(Choice { verdict: Verdict::Chosen, ..choice });
    }
}

impl GridKernel for Lay {
    fn blocks(&self) -> usize {
        1
    }
}
