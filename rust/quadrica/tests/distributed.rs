//! Rows in partitions give the answer that the same rows give in memory.
#![cfg(feature = "distributed")]

use std::sync::Mutex;

use quadrica::distributed::{Held, Partition, Table, merge};
use quadrica::robust::Criterion;
use quadrica::{Control, Result, Rows, ellipsoid, robust};

const COLUMNS: usize = 3;
/// Uneven, with an empty one. A working set holds about an eighth of these rows.
const SIZES: [usize; 4] = [2500, 0, 1, 3499];
const ROWS: usize = 6000;
const OUTLIERS: usize = 300;

/// The simplest scheduler: it visits the partitions in turn.
struct Partitions {
    cells: Vec<f64>,
    states: Mutex<[Vec<u8>; SIZES.len()]>,
}

impl Partitions {
    /// Bell-shaped rows, of which the first few are far away.
    fn new() -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut cells: Vec<f64> =
            (0..ROWS * COLUMNS).map(|_| (0..6).map(|_| rng.f64()).sum()).collect();
        cells[..OUTLIERS * COLUMNS].iter_mut().for_each(|cell| *cell += 10.0);
        Self { cells, states: Mutex::default() }
    }

    fn whole(&self) -> Result<Rows<'_>> {
        Rows::row_major(&self.cells, ROWS, COLUMNS)
    }

    fn values(&self, held: Held) -> Vec<f64> {
        let states = self.states.lock().unwrap();
        let each = states.iter().zip(SIZES);
        each.flat_map(|(state, size)| held.values(state, size, None).unwrap()).collect()
    }
}

impl Table for Partitions {
    fn pass(&self, request: &[u8]) -> Result<Vec<u8>> {
        let mut replies = Vec::new();
        let mut offset = 0;
        for (state, size) in self.states.lock().unwrap().iter_mut().zip(SIZES) {
            let cells = &self.cells[offset * COLUMNS..][..size * COLUMNS];
            let rows = Rows::row_major(cells, size, COLUMNS)?;
            let partition = Partition { rows, labels: None, weights: None, offset: offset as u64 };
            let (new_state, reply) = partition.answer(state, request, Control::default())?;
            *state = new_state;
            replies.push(reply);
            offset += size;
        }
        merge(&replies.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    fn budget(&self) -> usize {
        7000
    }
}

#[test]
fn partitions_give_the_same_ellipsoids() -> Result<()> {
    let options = ellipsoid::Options::default();
    for beta in [0.0, 0.5, 0.99, 1.0] {
        let table = Partitions::new();
        let expected =
            ellipsoid::minimum_volume(table.whole()?, None, beta, options, Control::default())?;
        let found =
            ellipsoid::distributed::path(&table, &[beta], options, Control::default())?.remove(0);
        assert!(found.converged);
        assert!((found.objective - expected.objective).abs() <= options.tol);
        assert!((table.values(found.weights).iter().sum::<f64>() - 1.0).abs() < 1e-9);
    }
    Ok(())
}

#[test]
fn partitions_give_the_same_penalised_fit_and_likelihood() -> Result<()> {
    let options = ellipsoid::Options::default();
    let control = Control::default();
    let table = Partitions::new();
    let expected = ellipsoid::penalized(table.whole()?, None, 0.01, options, control)?;
    let found = ellipsoid::distributed::penalized(&table, 0.01, options, control)?;
    assert!(found.converged);
    assert!((found.objective - expected.objective).abs() <= options.tol);
    for beta in [0.0, 0.5, 1.0] {
        let table = Partitions::new();
        let whole = found.ellipsoid.log_likelihood(table.whole()?, None, beta, control)?;
        let parts =
            ellipsoid::distributed::log_likelihood(&table, &found.ellipsoid, beta, control)?;
        assert!((parts - whole).abs() <= 1e-9 * whole.abs(), "{parts} is not {whole}");
    }
    Ok(())
}

#[test]
fn partitions_leave_out_the_same_outliers() -> Result<()> {
    let options = robust::Options::default();
    for criterion in [Criterion::Determinant, Criterion::Volume] {
        let table = Partitions::new();
        let expected = robust::fit(table.whole()?, criterion, options, Control::default())?;
        let found = robust::distributed::fit(&table, criterion, options, Control::default())?;
        let is_kept = table.values(found.reweighted.support);
        let kept: Vec<usize> = (0..ROWS).filter(|&i| is_kept[i] > 0.0).collect();
        assert!(kept[0] >= OUTLIERS);
        let support = &expected.reweighted.support;
        assert!(kept == *support, "{} rows are kept, and {} in memory", kept.len(), support.len());
        let raw_rows: f64 = table.values(found.raw_support).iter().sum();
        assert_eq!(raw_rows, expected.raw_support.len() as f64);
        let shift = found.reweighted.ellipsoid.center() - expected.reweighted.ellipsoid.center();
        assert!(shift.amax() < 1e-12);
    }
    Ok(())
}
