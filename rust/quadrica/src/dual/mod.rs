//! The dual of the minimum-volume problem on a set of rows: the weights, under caps, that maximise
//! `ln det` of their scatter. Ellipsoids, robust estimates and partitions all build on it.

mod ascent;
mod clumps;
mod interior;
pub(crate) mod pilot;
pub(crate) mod survey;
pub(crate) mod whitened;
pub(crate) mod working;
