//! Misuse that must not compile. Each case is followed by its nearest neighbour that does.
//!
//! One buffer at both ends of a copying algorithm:
//!
//! ```compile_fail,E0502
//! # use upthrust::prelude::*;
//! fn scan(v: &mut DeviceVec<u32>) -> upthrust::Result<()> {
//!     v.inclusive_sum().write_to(v)
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn scan(v: &mut DeviceVec<u32>) -> upthrust::Result<()> {
//!     let (front, mut back) = v.split_at_mut(2);
//!     front.inclusive_sum().write_to(&mut back)
//! }
//! ```
//!
//! A count that is written while a view depends on it:
//!
//! ```compile_fail,E0502
//! # use upthrust::prelude::*;
//! fn recount(v: &DeviceVec<u32>, count: &mut DeviceValue<usize>) -> upthrust::Result<()> {
//!     v.take(count).count(Is::eq(0)).write_to(count)
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn recount(v: &DeviceVec<u32>, count: &mut DeviceValue<usize>) -> upthrust::Result<()> {
//!     v.count(Is::eq(0)).write_to(count)
//! }
//! ```
//!
//! Swapping what two vectors dereference to, which would part the memory from its owner:
//!
//! ```compile_fail,E0277
//! # use upthrust::prelude::*;
//! fn swap(a: &mut DeviceSlice<u8>, b: &mut DeviceSlice<u8>) {
//!     std::mem::swap(a, b);
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn swap(a: &mut DeviceVec<u8>, b: &mut DeviceVec<u8>) {
//!     std::mem::swap(a, b);
//! }
//! ```
//!
//! A resource that is gone before the call that uses it:
//!
//! ```compile_fail,E0505
//! # use upthrust::prelude::*;
//! fn sort(v: &mut DeviceVec<u8>, pool: upthrust::resources::StreamOrderedPool) -> upthrust::Result<()> {
//!     let mut view = v.with_scratch(&pool);
//!     drop(pool);
//!     view.sort()
//! }
//! ```
//!
//! ```
//! # use upthrust::prelude::*;
//! fn sort(v: &mut DeviceVec<u8>, pool: upthrust::resources::StreamOrderedPool) -> upthrust::Result<()> {
//!     let mut view = v.with_scratch(&pool);
//!     view.sort()
//! }
//! ```
//!
//! A job that is never run:
//!
//! ```compile_fail
//! #![deny(unused_must_use)]
//! # use upthrust::prelude::*;
//! fn forget(v: &DeviceVec<u8>) {
//!     v.sum();
//! }
//! ```
//!
//! ```
//! #![deny(unused_must_use)]
//! # use upthrust::prelude::*;
//! fn forget(v: &DeviceVec<u8>) {
//!     v.sum().get().unwrap();
//! }
//! ```
