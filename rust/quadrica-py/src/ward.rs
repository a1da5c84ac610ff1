//! Ward clustering. A tree goes back as its linkage matrix, and comes in as one.

use numpy::{IntoPyArray, PyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use quadrica::hierarchy::{self as kernel, CutStatistics, Distances, Linkage, Options, Search};

use crate::convert::{Array, Grid, Indices, Matrix, Table, Vector, grid, optional, raise};
use crate::names::{Named, Names};
use crate::run::Run;

/// Merging from distances costs about this many multiply-adds for each.
const WORK_A_DISTANCE: f64 = 50.0;

impl Names for Search {
    const NAMES: &[(&str, Self)] =
        &[("auto", Self::Auto), ("tree", Self::Tree), ("products", Self::Products)];
}

#[pyfunction]
pub fn ward<'py>(
    py: Python<'py>,
    table: Table,
    weights: Option<Vector>,
    search: Named<Search>,
    run: Run,
) -> PyResult<Grid<'py>> {
    let rows = table.rows()?;
    let weights = optional(&weights)?;
    let Named(search) = search;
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
    let cells = table.cells()?;
    let rows = table.rows()?;
    let distances = if square { Distances::Square(cells) } else { Distances::Condensed(cells) };
    let work = WORK_A_DISTANCE * rows.len() as f64 * rows.columns() as f64;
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

#[derive(IntoPyObject)]
pub struct Cut<'py> {
    clusters: usize,
    labels: Array<'py, usize>,
    /// The height of the merges whose tie decided the cut, if one did.
    tie: Option<f64>,
}

fn cut_into<'py>(
    linkage: &Matrix<'py>,
    weights: Option<&[f64]>,
    count: impl FnOnce(Linkage) -> usize + Send,
) -> PyResult<Cut<'py>> {
    let (clusters, labels, tie) = ask(linkage, |tree| {
        let clusters = count(tree);
        Ok((clusters, tree.cut(clusters, weights)?, tree.tie_at(clusters)))
    })?;
    Ok(Cut { clusters, labels: labels.into_pyarray(linkage.py()), tie })
}

#[pyfunction]
pub fn cut<'py>(
    linkage: Matrix<'py>,
    clusters: usize,
    weights: Option<Vector>,
) -> PyResult<Cut<'py>> {
    cut_into(&linkage, optional(&weights)?, |_| clusters)
}

#[pyfunction]
pub fn cut_at_height<'py>(
    linkage: Matrix<'py>,
    height: f64,
    weights: Option<Vector>,
) -> PyResult<Cut<'py>> {
    cut_into(&linkage, optional(&weights)?, |tree| tree.clusters_at(height))
}

#[pyfunction]
pub fn leaves<'py>(linkage: Matrix<'py>) -> PyResult<Array<'py, usize>> {
    Ok(ask(&linkage, |tree| Ok(tree.leaves()))?.into_pyarray(linkage.py()))
}

/// One column for each statistic.
#[pyfunction]
pub fn cut_statistics<'py>(
    linkage: Matrix<'py>,
    most: usize,
    weights: Option<Vector>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = linkage.py();
    let weights = optional(&weights)?;
    let cuts = ask(&linkage, |tree| tree.statistics(most, weights))?;
    let column = |field: fn(&CutStatistics) -> f64| PyArray1::from_iter(py, cuts.iter().map(field));
    let columns = PyDict::new(py);
    columns.set_item(
        "n_clusters",
        PyArray1::from_iter(py, cuts.iter().map(|cut| cut.clusters as isize)),
    )?;
    columns.set_item("within_ss", column(|cut| cut.within_ss))?;
    columns.set_item("r2", column(|cut| cut.r2))?;
    columns.set_item("semipartial_r2", column(|cut| cut.semipartial_r2))?;
    columns.set_item("pseudo_f", column(|cut| cut.pseudo_f))?;
    columns.set_item("pseudo_t2", column(|cut| cut.pseudo_t2))?;
    Ok(columns)
}

#[pyfunction]
pub fn cluster_centers<'py>(
    py: Python<'py>,
    table: Table,
    labels: Indices,
    weights: Option<Vector>,
) -> PyResult<Grid<'py>> {
    let rows = table.rows()?;
    let labels = labels.as_slice()?;
    let weights = optional(&weights)?;
    let work = rows.len() as f64 * rows.columns() as f64;
    let centers = Run::single()
        .go(py, work, |control| kernel::cluster_centers(rows, labels, weights, control))?;
    Ok(grid(py, centers, rows.columns()))
}
