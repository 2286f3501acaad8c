use statistics::{Summary, summaries};
use upthrust::gpu::*;

#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Reading {
    pub station: u16,
    pub celsius: f32,
}

/// The library's pipeline is compiled here, with this crate's type and closures fused into it.
#[pipeline]
pub fn by_station(readings: Slice<Reading>, offset: f32) -> impl Sequence<(u16, Summary)> {
    summaries(readings.iter(), |reading| reading.station, move |reading| reading.celsius + offset)
}
