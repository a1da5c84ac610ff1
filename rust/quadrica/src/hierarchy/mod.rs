//! Ward's hierarchical clustering, exactly, in linear memory.
//!
//! Merging clusters of weights `wᵢ`, `wⱼ` raises the sum of squares by `|cᵢ - cⱼ|² / (1/wᵢ + 1/wⱼ)`.
//! That cost is *reducible*: a merged pair is no nearer to a third cluster than the nearer of the two
//! was. So any two clusters that are each other's nearest can be merged at once, in any order, and
//! the tree is the one that always taking the cheapest merge would give.
//!
//! One loop (`reciprocal_nn`) does that whichever way neighbours are found: by a kd-tree, in about
//! m log m; by blocked matrix products, in about 2 m² n; or in a matrix of all costs, in about m²,
//! when distances are given or the rows are few.
//!
//! ```
//! use quadrica::hierarchy::{Options, ward};
//! use quadrica::{Control, Rows};
//!
//! let rows = Rows::row_major(&[0.0, 1.0, 3.0, 7.0], 4, 1)?;
//! let tree = ward(rows, None, Options::default(), Control::default())?;
//! assert_eq!(tree.view().cut(2, None)?, [0, 0, 0, 1]);
//! # Ok::<(), quadrica::Error>(())
//! ```

mod brute_force;
mod centers;
mod centroids;
mod condensed;
mod dendrogram;
mod dense;
mod f32_bounds;
mod kdtree;
mod lanes;
mod points;
mod reciprocal_nn;
mod statistics;

pub use centers::cluster_centers;
pub use condensed::{Distances, ward_from_distances};
pub use dendrogram::{Dendrogram, Linkage};
pub use points::{Options, Search, ward};
pub use statistics::CutStatistics;
