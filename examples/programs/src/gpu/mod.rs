//! The device code of each program.

pub mod csr;
pub mod group_by;
pub mod particles;
pub mod splats;
pub mod top_p;
pub mod weld;
