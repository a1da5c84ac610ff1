//! C-steps with a regularised covariance, for columns that may tie: no subset of them is flat.

use nalgebra::DMatrix;

use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::quadratic_form::affine_hull::of_moments;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::quadratic_form::passes::WhiteningPasses;
use crate::robust::c_step::mark_nearest;
use crate::{Control, Result};

/// What a trimmed fit keeps, and how it regularises.
pub(super) struct Trimming<'a> {
    /// The share of the rows that is kept.
    pub coverage: f64,
    /// Added to each column's variance.
    pub floors: &'a [f64],
    /// Each variance is then raised by this share of itself, which shrinks the correlations.
    pub shrinkage: f64,
    /// The most C-steps.
    pub steps: usize,
}

/// The mean and regularised covariance of the rows kept, and every row's squared distance.
pub(super) struct Trimmed {
    pub mean: Vec<f64>,
    pub covariance: DMatrix<f64>,
    pub squares: Vec<f64>,
}

impl Trimming<'_> {
    /// Starts from the rows whose `squares` are least. The cells must be of moderate size.
    pub fn fit(
        &self,
        cells: &DMatrix<f64>,
        squares: Vec<f64>,
        control: Control,
    ) -> Result<Trimmed> {
        let rows = Rows::from(cells);
        let (m, n) = cells.shape();
        let h = (self.coverage * m as f64).ceil() as usize;
        let columns: Vec<usize> = (0..n).collect();
        let mut members = vec![0.0; m];
        let mut fit = Trimmed { mean: Vec::new(), covariance: DMatrix::zeros(0, 0), squares };
        for _ in 0..self.steps {
            if mark_nearest(&fit.squares, h, &mut members, &mut Vec::new()) == 0 {
                break;
            }
            let kept = (0..m).filter(|&i| members[i] > 0.0).collect();
            let moments = Sample::of(rows, kept, None).moments(&columns, control)?;
            fit.mean = (&moments.origin + &moments.offset).data.into();
            fit.covariance = moments.covariance().into_full()?;
            for (j, floor) in self.floors.iter().enumerate() {
                fit.covariance[(j, j)] = (fit.covariance[(j, j)] + floor) * (1.0 + self.shrinkage);
            }
            fit.ellipsoid().metric.score(rows, &mut fit.squares, control)?;
        }
        Ok(fit)
    }
}

impl Trimmed {
    pub fn ellipsoid(&self) -> Ellipsoid {
        self.in_units(&vec![0.0; self.mean.len()], &vec![1.0; self.mean.len()])
    }

    /// The ellipsoid for the table whose cells, less `origin` and over `units`, were fitted.
    pub fn in_units(&self, origin: &[f64], units: &[f64]) -> Ellipsoid {
        Ellipsoid { metric: of_moments(origin, &self.mean, self.covariance.clone(), units) }
    }
}
