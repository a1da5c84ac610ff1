//! Each column's signal-to-noise gain in the Mahalanobis-Taguchi system.
//!
//! Each run of a two-level orthogonal array uses some of the columns. Its signal-to-noise ratio is
//! `-10 log₁₀ mean(1/score)` over the abnormal rows, where a score is D²/n from the reference rows. A
//! column's gain is the mean ratio of the runs that use it, less that of the runs that do not.

use nalgebra::DMatrix;
use pyo3::prelude::*;
use quadrica::discriminant::gaussian;
use quadrica::{ClassMoments, Control, Detail};

fn ratio(
    reference: &DMatrix<f64>,
    abnormal: &DMatrix<f64>,
    columns: &[usize],
) -> quadrica::Result<f64> {
    let (control, n) = (Control::default().serial(), columns.len() as f64);
    let summary = ClassMoments::of(
        (&reference.select_columns(columns)).into(),
        None,
        Detail::Covariances,
        control,
    )?;
    let squares = gaussian(&summary)?
        .ellipsoid
        .squared_distance((&abnormal.select_columns(columns)).into(), control)?;
    // A row at the centre, or off a flat reference group, must leave the ratio finite.
    let inverses = squares.iter().map(|square| (n / square).clamp(1e-12, 1e12));
    Ok(-10.0 * (inverses.sum::<f64>() / squares.len() as f64).log10())
}

fn column_gains(reference: &DMatrix<f64>, abnormal: &DMatrix<f64>) -> quadrica::Result<Vec<f64>> {
    let n = reference.ncols();
    let mut sums = vec![[(0.0, 0.0); 2]; n];
    // Sylvester's Hadamard matrix is the array: its first run uses every column.
    for run in 0..(n + 1).next_power_of_two() {
        let uses = |j: &usize| (run & (j + 1)).count_ones().is_multiple_of(2);
        let columns: Vec<usize> = (0..n).filter(uses).collect();
        if !columns.is_empty() {
            let ratio = ratio(reference, abnormal, &columns)?;
            for (j, sums) in sums.iter_mut().enumerate() {
                let (sum, count) = &mut sums[usize::from(uses(&j))];
                (*sum, *count) = (*sum + ratio, *count + 1.0);
            }
        }
    }
    Ok(sums.iter().map(|[without, with]| with.0 / with.1 - without.0 / without.1).collect())
}

#[pymodule]
mod _gains {
    use nalgebra::DMatrix;
    use numpy::PyReadonlyArray2;
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    #[pyfunction]
    fn gains(
        py: Python,
        reference: PyReadonlyArray2<f64>,
        abnormal: PyReadonlyArray2<f64>,
    ) -> PyResult<Vec<f64>> {
        let [reference, abnormal] = [reference.as_array(), abnormal.as_array()]
            .map(|rows| DMatrix::from_fn(rows.nrows(), rows.ncols(), |i, j| rows[(i, j)]));
        if reference.ncols() != abnormal.ncols() {
            return Err(PyValueError::new_err("both groups must have the same columns"));
        }
        py.detach(|| super::column_gains(&reference, &abnormal))
            .map_err(|error| PyValueError::new_err(error.to_string()))
    }
}
