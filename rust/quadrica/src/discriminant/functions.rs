//! Linear discriminant functions, in the data's own units.

use nalgebra::{DMatrix, DVector};

use crate::error::ensure_size;
use crate::moments::regularized::per_unit;
use crate::quadratic_form::decision::DecisionRule;
use crate::{Error, Result};

/// The discriminant of a class that is never predicted. It is finite, so that no difference is NaN.
pub const NEVER: f64 = -1e300;

/// `values[k] + (x - origin) · slopes.column(k)`: one function a class, or for two classes just
/// one, which is positive for the second.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearFunctions {
    /// A point among the data. Measuring from it keeps the digits that an intercept would cancel.
    pub origin: DVector<f64>,
    /// One column a function.
    pub slopes: DMatrix<f64>,
    /// Each function's value at `origin`.
    pub values: DVector<f64>,
}

impl LinearFunctions {
    /// From one function a class, whose slopes are for the data divided by `units`.
    pub(super) fn per_class(
        origin: DVector<f64>,
        units: &DVector<f64>,
        mut slopes: DMatrix<f64>,
        mut values: DVector<f64>,
    ) -> Result<Self> {
        if values.len() == 2 {
            slopes = DMatrix::from_fn(origin.len(), 1, |j, _| slopes[(j, 1)] - slopes[(j, 0)]);
            values = DVector::from_element(1, values[1] - values[0]);
        }
        Self { origin, slopes: per_unit(slopes, units), values }.checked()
    }

    /// Refuses functions that have left the range of a float.
    pub(super) fn checked(self) -> Result<Self> {
        ensure_finite_slopes(&self.slopes)?;
        let intercepts = self.values.abs() + self.slopes.abs().tr_mul(&self.origin.abs());
        if !intercepts.iter().all(|value| value.is_finite()) {
            return Err(Error::InterceptsOverflow);
        }
        Ok(self)
    }

    /// The same functions, but the classes that are `excluded` always lose. Least squares needs
    /// this for a class without weight, whose function is a constant that can win far from the data.
    pub fn never_predicting(mut self, excluded: &[bool]) -> Result<Self> {
        if !excluded.contains(&true) {
            return Ok(self);
        }
        let count = self.slopes.ncols();
        ensure_size("intercepts, one a class", count, self.values.len())?;
        ensure_size("classes", if count == 1 { 2 } else { count }, excluded.len())?;
        if count == 1 {
            self.slopes.fill(0.0);
            self.values[0] = if excluded[1] { NEVER } else { -NEVER };
            return Ok(self);
        }
        for class in (0..count).filter(|&class| excluded[class]) {
            self.slopes.fill_column(class, 0.0);
            self.values[class] = NEVER;
        }
        Ok(self)
    }

    /// The rule whose discriminants are just these functions, even if there is only one.
    pub fn evaluator(&self) -> Result<DecisionRule> {
        let origin = self.origin.as_slice().to_vec();
        DecisionRule::linear(origin, self.slopes.clone(), self.values.as_slice().to_vec())
    }

    /// The rule that predicts the class with the largest function.
    pub fn rule(&self) -> Result<DecisionRule> {
        let mut slopes = self.slopes.clone();
        let mut values = self.values.as_slice().to_vec();
        if values.len() == 1 {
            slopes = slopes.insert_column(0, 0.0);
            values.insert(0, 0.0);
        }
        DecisionRule::linear(self.origin.as_slice().to_vec(), slopes, values)
    }
}

/// Slopes, one row for each of the data's columns, go as one over its spread.
pub(super) fn ensure_finite_slopes(slopes: &DMatrix<f64>) -> Result<()> {
    match slopes.iter().position(|slope| !slope.is_finite()) {
        None => Ok(()),
        Some(at) => Err(Error::SlopeOverflow { column: at % slopes.nrows() }),
    }
}
