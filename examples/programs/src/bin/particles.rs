//! A frame of a particle system inside a cust program, captured once and replayed as a graph.
//!
//! With `--features cust` it needs a GPU. Without, it keeps the particles in a vector of its own.

use std::time::Instant;

use example_programs::gpu::particles::{self as gpu, CELLS, Particle};
use example_programs::{Result, size_for};
use upthrust::prelude::*;

fn spawn(count: usize) -> Vec<Particle> {
    let particle = |id| Particle {
        place: [(); 3].map(|()| fastrand::f32()),
        velocity: [(); 3].map(|()| fastrand::f32() - 0.5),
        life: fastrand::f32(),
        id,
    };
    (0..count as u32).map(particle).collect()
}

fn frame_on_the_cpu(particles: &mut Vec<Particle>, seconds: f32) -> Vec<usize> {
    particles.iter_mut().for_each(|particle| particle.advance(seconds));
    particles.retain(Particle::is_alive);
    particles.sort_by_key(Particle::cell);
    (0..=CELLS)
        .map(|cell| particles.partition_point(|particle| usize::from(particle.cell()) < cell))
        .collect()
}

/// `particles` starts as `expected`. Nothing else may use its stream.
fn simulate(particles: &mut DeviceSlice<Particle>, mut expected: Vec<Particle>) -> Result {
    let stream = particles.stream().clone();
    let (mut alive, mut survivors) =
        (DeviceValue::new(&stream, particles.len())?, DeviceValue::new(&stream, 0)?);
    let (mut seconds, mut starts) = (DeviceValue::new(&stream, 0.0)?, DeviceVec::zeros(&stream, CELLS + 1)?);

    let frame = || {
        gpu::advance(&mut particles.take_mut(&alive), &seconds).run()?;
        gpu::remove_dead(&mut particles.take_mut(&alive)).write_to(&mut survivors)?;
        alive.copy_from(&survivors)?;
        gpu::sort_by_cell(&mut particles.take_mut(&alive)).run()?;
        gpu::cell_starts(&particles.take(&alive)).write_to(&mut starts)
    };
    // SAFETY: the stream is this function's alone.
    let mut graph = unsafe { stream.capture(frame)? };

    for step in [0.016, 0.017, 0.033, 0.25] {
        seconds.set(step)?;
        let start = Instant::now();
        // SAFETY: all that the graph uses is alive, and has not been resized.
        unsafe { graph.launch()? };
        let (count, time) = (alive.get()?, start.elapsed());

        assert!(starts.to_vec()? == frame_on_the_cpu(&mut expected, step));
        assert!(particles.take(&alive).to_vec()? == expected);
        println!("{count} particles are left, as on the CPU; {time:.2?} on {}", stream.device());
    }
    Ok(())
}

#[cfg(feature = "cust")]
fn main() -> Result {
    let _context = cust::quick_init()?;
    let theirs = cust::stream::Stream::new(cust::stream::StreamFlags::NON_BLOCKING, None)?;
    // SAFETY: their stream and the context outlive all that is made here.
    let stream = unsafe { Stream::from_cust(&theirs)? };
    let particles = spawn(size_for(&stream, 4_000_000));
    let mut buffer = cust::memory::DeviceBuffer::from_slice(&particles)?;
    // cust's upload may still be on its way, and this stream does not wait for that.
    cust::context::CurrentContext::synchronize()?;
    // SAFETY: the buffer is alive, and only this stream uses it.
    simulate(&mut unsafe { stream.view_cust_mut(&mut buffer)? }, particles)
}

#[cfg(not(feature = "cust"))]
fn main() -> Result {
    let stream = Device::auto()?.new_stream()?;
    let particles = spawn(size_for(&stream, 4_000_000));
    simulate(&mut DeviceVec::from_slice(&stream, &particles)?, particles)
}

#[test]
#[cfg_attr(feature = "cust", ignore = "needs a GPU")]
fn runs() {
    main().unwrap();
}
