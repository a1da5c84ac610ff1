//! The working set that stands for the rows near a boundary, when they are in partitions.

use super::working::Working;
use crate::distributed::boundary_sweep::BoundarySample;
use crate::quadratic_form::mahalanobis::Metric;
use crate::{Control, Result};

impl Working {
    /// A sweep's sampled rows, each with the cap and weight of those that it stands for.
    pub fn of_sweep(
        boundary: &BoundarySample,
        frame: &Metric,
        control: Control,
    ) -> Result<Working> {
        let weights = boundary.sampled.each(|row| row.weight / row.chance);
        let mut set = Working::beside(
            boundary.sampled.tiles(frame, control)?,
            &weights,
            &boundary.lifted,
            control,
        )?;
        set.caps = boundary.room().0;
        set.weights = weights;
        Ok(set)
    }
}
