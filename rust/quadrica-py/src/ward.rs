//! Ward clustering. A tree goes back as its linkage matrix, and comes in as one.

use numpy::{IntoPyArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quadrica::hierarchy::{self as kernel, Distances, Linkage, Options, Search};

use crate::convert::{Array, Grid, Matrix, Table, Vector, grid, optional, raise};
use crate::run::Run;

#[pyfunction]
pub fn ward<'py>(
    py: Python<'py>,
    table: Table,
    weights: Option<Vector>,
    search: &str,
    run: Run,
) -> PyResult<Grid<'py>> {
    let (rows, weights) = (table.rows()?, optional(&weights)?);
    let search = match search {
        "tree" => Search::Tree,
        "products" => Search::Products,
        _ => Search::Auto,
    };
    let work = (rows.len() as f64).powi(2) * (rows.columns() + 4) as f64;
    let tree =
        run.go(py, work, |control| kernel::ward(rows, weights, Options { search }, control))?;
    Ok(grid(py, tree.linkage.into_flattened(), 4))
}

#[pyfunction]
pub fn ward_from_distances<'py>(
    py: Python<'py>,
    table: Table,
    square: bool,
    run: Run,
) -> PyResult<Grid<'py>> {
    let (cells, rows) = (table.cells()?, table.rows()?);
    let distances = if square { Distances::Square(cells) } else { Distances::Condensed(cells) };
    let work = 50.0 * rows.len() as f64 * rows.columns() as f64;
    let tree = run.go(py, work, |control| kernel::ward_from_distances(distances, control))?;
    Ok(grid(py, tree.linkage.into_flattened(), 4))
}

fn ask<T: Send>(
    matrix: &Matrix,
    question: impl FnOnce(Linkage) -> quadrica::Result<T> + Send,
) -> PyResult<T> {
    if matrix.shape()[1] != 4 || !matrix.is_c_contiguous() {
        return Err(PyValueError::new_err(
            "a linkage matrix has four columns, and is stored by row",
        ));
    }
    let rows = matrix.as_slice()?.as_chunks().0;
    matrix.py().detach(|| question(Linkage::new(rows)?)).map_err(raise)
}

#[pyfunction]
pub fn check_linkage(linkage: Matrix) -> PyResult<()> {
    ask(&linkage, |_| Ok(()))
}

#[pyfunction]
pub fn cut<'py>(
    linkage: Matrix<'py>,
    clusters: usize,
    weights: Option<Vector>,
) -> PyResult<Array<'py, usize>> {
    let weights = optional(&weights)?;
    Ok(ask(&linkage, |tree| tree.cut(clusters, weights))?.into_pyarray(linkage.py()))
}

#[pyfunction]
pub fn leaves<'py>(linkage: Matrix<'py>) -> PyResult<Array<'py, usize>> {
    Ok(ask(&linkage, |tree| Ok(tree.leaves()))?.into_pyarray(linkage.py()))
}

#[pyfunction]
pub fn sums_below<'py>(linkage: Matrix<'py>, values: Vector) -> PyResult<Array<'py>> {
    let values = values.as_slice()?;
    Ok(ask(&linkage, |tree| tree.sums_below(values))?.into_pyarray(linkage.py()))
}
