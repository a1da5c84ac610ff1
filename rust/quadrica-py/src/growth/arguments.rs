//! What the growth functions are given, by field and by name.

use pyo3::prelude::*;
use quadrica::growth::{self, Band, Curves, Model, Noise, Parameter};

use crate::convert::{Indices, Table, Vector, optional};
use crate::names::{Named, Names};

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    MaximumLikelihood,
    Hotelling,
}

/// A number that follows from a fit's parameters.
#[derive(Clone, Copy)]
pub enum Derived {
    M,
    Lag,
    DoublingTime,
}

impl Names for Method {
    const NAMES: &[(&str, Self)] =
        &[("mle", Self::MaximumLikelihood), ("hotelling", Self::Hotelling)];
}

impl Names for Derived {
    const NAMES: &[(&str, Self)] =
        &[("m", Self::M), ("lag", Self::Lag), ("doubling_time", Self::DoublingTime)];
}

impl Names for Model {
    const NAMES: &[(&str, Self)] =
        &[("logistic", Self::Logistic), ("gompertz", Self::Gompertz), ("richards", Self::Richards)];
}

impl Names for Noise {
    const NAMES: &[(&str, Self)] = &[
        ("additive", Self::Additive),
        ("multiplicative", Self::Multiplicative),
        ("counts", Self::Counts),
    ];
}

impl Names for Parameter {
    const NAMES: &[(&str, Self)] = &[
        ("capacity", Self::Capacity),
        ("rate", Self::Rate),
        ("midpoint", Self::Midpoint),
        ("baseline", Self::Baseline),
        ("shape", Self::Shape),
    ];
}

impl Names for Band {
    const NAMES: &[(&str, Self)] =
        &[("confidence", Self::Confidence), ("prediction", Self::Prediction)];
}

#[derive(Clone, Copy, FromPyObject)]
pub struct Settings {
    model: Named<Model>,
    method: Named<Method>,
    noise: Named<Noise>,
    capacity: Option<f64>,
    baseline: Option<f64>,
}

impl Settings {
    pub fn method(self) -> Method {
        self.method.0
    }

    pub fn noise(self) -> Noise {
        self.noise.0
    }

    pub fn kernel(self) -> growth::Settings {
        growth::Settings {
            model: self.model.0,
            noise: self.noise.0,
            capacity: self.capacity,
            baseline: self.baseline,
        }
    }
}

/// One curve's.
#[derive(FromPyObject)]
pub struct Readings<'py> {
    t: Vector<'py>,
    y: Vector<'py>,
    weights: Option<Vector<'py>>,
}

/// The times, the readings and the weights, as the crate's calls take them.
type Slices<'a> = (&'a [f64], &'a [f64], Option<&'a [f64]>);

impl Readings<'_> {
    pub fn slices(&self) -> PyResult<Slices<'_>> {
        Ok((self.t.as_slice()?, self.y.as_slice()?, optional(&self.weights)?))
    }
}

/// Many curves' readings; see [`Curves`].
#[derive(FromPyObject)]
pub struct Batch<'py> {
    t: Table<'py>,
    y: Table<'py>,
    weights: Option<Table<'py>>,
    bounds: Option<Indices<'py>>,
}

impl Batch<'_> {
    pub fn curves(&self) -> PyResult<Curves<'_>> {
        Ok(Curves {
            t: self.t.rows()?,
            y: self.y.rows()?,
            weights: self.weights.as_ref().map(Table::rows).transpose()?,
            bounds: self.bounds.as_ref().map(|bounds| bounds.as_slice()).transpose()?,
        })
    }
}
