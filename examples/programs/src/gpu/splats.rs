use core::ops::Range;

use upthrust::gpu::*;

/// A screen of 1280 by 720, in tiles of 16 by 16.
pub const COLUMNS: u32 = 80;
pub const ROWS: u32 = 45;

/// A Gaussian, once it has been projected.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Splat {
    pub x: f32,
    pub y: f32,
    pub radius: f32,
    pub depth: f32,
}

impl Splat {
    /// The columns and the rows of the tiles that it touches.
    pub fn tiles(&self) -> [Range<u32>; 2] {
        let touched = |centre: f32, tiles: u32| {
            let [first, end] = [centre - self.radius, centre + self.radius + 16.0]
                .map(|edge| tiles.min((edge / 16.0) as u32));
            first..end
        };
        [touched(self.x, COLUMNS), touched(self.y, ROWS)]
    }

    /// A positive float's bits are in its order.
    pub fn key(&self, column: u32, row: u32) -> u64 {
        u64::from(row * COLUMNS + column) << 32 | u64::from(self.depth.to_bits())
    }
}

/// For each tile that each splat touches, their key and the splat's index.
#[pipeline]
pub fn instances(splats: Slice<Splat>) -> impl Sequence<(u64, u32)> {
    splats.iter().enumerate().flat_map(|(index, splat)| {
        let [columns, rows] = splat.tiles();
        let (left, top, width) = (columns.start, rows.start, columns.len() as u32);
        range(0..width * rows.len() as u32)
            .map(move |tile| (splat.key(left + tile % width, top + tile / width), index as u32))
    })
}
