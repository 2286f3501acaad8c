use upthrust::gpu::*;

/// The unit cube has this many cells along each side.
const SIDE: u32 = 32;
pub const CELLS: usize = (SIDE * SIDE * SIDE) as usize;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
pub struct Particle {
    pub place: [f32; 3],
    pub velocity: [f32; 3],
    pub life: f32,
    pub id: u32,
}

impl Particle {
    pub fn advance(&mut self, seconds: f32) {
        self.velocity[1] -= 0.5 * seconds;
        self.place = [0, 1, 2].map(|axis| self.place[axis] + self.velocity[axis] * seconds);
        self.life -= seconds;
    }

    pub fn is_alive(&self) -> bool {
        self.life > 0.0 && self.place.iter().all(|along| (0.0..1.0).contains(along))
    }

    /// Sixteen bits take half the passes of 32.
    pub fn cell(&self) -> u16 {
        self.place.iter().fold(0, |cell, along| cell * SIDE + (along * SIDE as f32) as u32) as u16
    }
}

/// The time step is a `Value`, so that each replay of a graph can have its own.
#[pipeline]
pub fn advance(particles: SliceMut<Particle>, seconds: Value<f32>) -> impl Effect {
    particles.iter_mut().for_each(move |particle| particle.advance(seconds.get()))
}

#[pipeline]
pub fn remove_dead(particles: SliceMut<Particle>) -> impl Scalar<usize> {
    particles.retain(Particle::is_alive)
}

#[pipeline]
pub fn sort_by_cell(particles: SliceMut<Particle>) -> impl Effect {
    particles.sort_by_key(Particle::cell)
}

#[pipeline]
pub fn cell_starts(particles: Slice<Particle>) -> impl Sequence<usize> {
    range(0..CELLS + 1)
        .map(move |cell| particles.partition_point(|particle| usize::from(particle.cell()) < cell))
}
