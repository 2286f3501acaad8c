//! What a piece of work is, and the memory that it is done in.

use upthrust::prelude::*;
use upthrust::{MemoryResource, Result, ViewMut};

pub trait Item: upthrust::Element + bytemuck::Pod {}

impl<T: upthrust::Element + bytemuck::Pod> Item for T {}

/// Where a piece of work leaves its result.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// In `items` and `values`, which start as copies of the inputs.
    InPlace,
    /// In all of `output`, `spare_values` and `indices`.
    Mapped,
    /// At the front of `output`, `spare_values` and `indices`, with its length in `count`.
    Selected,
    /// In the first item of `output`.
    Single,
    /// In `count`.
    Index,
    /// In `pair`.
    Pair,
    /// In `on_host`. Such work is timed by the wall clock.
    ToHost,
}

/// How upthrust does the work, with scratch from a resource.
pub type Ours<T> = fn(&mut Buffers<T>, &dyn MemoryResource) -> Result<()>;

pub struct Task<T> {
    /// The peers' functions have this name, after their prefix and up to any `/`.
    pub name: String,
    pub shape: Shape,
    /// Draws one item of the input. With `None`, the items are random bits.
    pub item: Option<fn(&mut fastrand::Rng) -> T>,
    /// Whether there is a second input.
    pub has_values: bool,
    /// The bytes of the second input for each item of the first.
    pub value_bytes: usize,
    /// The number of bins or of items to select, or the mean length of a group.
    pub figure: usize,
    pub ours: Ours<T>,
    /// Changes the inputs once, before anything is run.
    pub prepare: fn(&mut Buffers<T>) -> Result<()>,
    /// Brings a result to a form that can be compared. The flag says whether the result is a peer's. Not timed.
    pub settle: fn(&mut Buffers<T>, bool) -> Result<()>,
}

impl<T> Task<T> {
    pub fn new(
        name: impl Into<String>,
        shape: Shape,
        item: fn(&mut fastrand::Rng) -> T,
        ours: Ours<T>,
    ) -> Self {
        Self { name: name.into(), item: Some(item), has_values: false, ..Self::on_bits("", shape, ours) }
    }

    /// Work on two inputs of random bits, whether it uses both or not.
    pub fn on_bits(work: &str, shape: Shape, ours: Ours<T>) -> Self {
        let name = crate::catalog::name::<T>(work);
        Self {
            name,
            shape,
            item: None,
            has_values: true,
            value_bytes: size_of::<T>(),
            figure: 0,
            ours,
            prepare: |_| Ok(()),
            settle: |_, _| Ok(()),
        }
    }

    pub fn prepared(self, prepare: fn(&mut Buffers<T>) -> Result<()>) -> Self {
        Self { prepare, ..self }
    }

    pub fn settled(self, settle: fn(&mut Buffers<T>, bool) -> Result<()>) -> Self {
        Self { settle, ..self }
    }

    pub fn with_figure(self, figure: usize) -> Self {
        Self { name: format!("{}/{figure}", self.name), figure, ..self }
    }
}

pub struct Buffers<T> {
    pub input: DeviceVec<T>,
    pub input_values: DeviceVec<T>,
    /// The offsets of groups, or the edges of bins.
    pub offsets: DeviceVec<u32>,
    pub figure: usize,
    pub items: DeviceVec<T>,
    pub values: DeviceVec<T>,
    pub output: DeviceVec<T>,
    pub spare_values: DeviceVec<T>,
    pub indices: DeviceVec<usize>,
    pub count: DeviceValue<usize>,
    pub pair: DeviceValue<[T; 2]>,
    /// For the lengths of parts, which are not compared.
    pub lens: DeviceValue<[usize; 3]>,
    pub on_host: [T; 2],
}

/// The memory of `items`, as items of another type.
pub fn cast<T: Item, U: upthrust::Element>(items: &mut DeviceSlice<T>) -> Result<ViewMut<'_, U>> {
    let len = items.len() * size_of::<T>() / size_of::<U>();
    // SAFETY: the memory is borrowed mutably. A `U` either takes any bits, or is written before it is read.
    unsafe { items.stream().view_raw_mut(items.as_device_ptr(), len) }
}
