//! Moments, and what is read off an ellipsoid, against their textbook formulas.

use nalgebra::{DMatrix, DVector};
use quadrica::ellipsoid::Ellipsoid;
use quadrica::{ClassMoments, Control, Detail, Error, Result, Rows};

const CLASSES: usize = 3;

/// Weighted rows in three classes, far from the origin and in unequal units.
struct Table {
    cells: DMatrix<f64>,
    labels: Vec<usize>,
    weights: Vec<f64>,
}

impl Table {
    fn random(m: usize, n: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed((m * n) as u64);
        Self {
            cells: DMatrix::from_fn(m, n, |_, j| (1000.0 + rng.f64()) * (j + 1) as f64),
            labels: (0..m).map(|i| i % CLASSES).collect(),
            weights: (0..m).map(|_| 0.5 + rng.f64()).collect(),
        }
    }

    fn part(&self, first: usize, len: usize) -> Self {
        Self {
            cells: self.cells.rows(first, len).into(),
            labels: self.labels[first..][..len].to_vec(),
            weights: self.weights[first..][..len].to_vec(),
        }
    }

    fn moments(&self, classes: usize, detail: Detail, control: Control) -> Result<ClassMoments> {
        let rows =
            Rows::column_major(self.cells.as_slice(), self.cells.nrows(), self.cells.ncols())?;
        ClassMoments::by_class(rows, &self.labels, classes, Some(&self.weights), detail, control)
    }

    fn full(&self) -> Result<ClassMoments> {
        self.moments(CLASSES, Detail::Covariances, Control::default())
    }

    /// The naive twin: one class's mean and covariance, in two passes.
    fn two_pass(&self, class: usize) -> (DVector<f64>, DMatrix<f64>) {
        let members = || (0..self.labels.len()).filter(|&i| self.labels[i] == class);
        let row = |i: usize| self.cells.row(i).transpose();
        let weight: f64 = members().map(|i| self.weights[i]).sum();
        let mean = members().map(|i| row(i) * self.weights[i]).sum::<DVector<f64>>() / weight;
        let outer = |i: usize| (row(i) - &mean) * (row(i) - &mean).transpose() * self.weights[i];
        let covariance = members().map(outer).sum::<DMatrix<f64>>() / weight;
        (mean, covariance)
    }

    fn assert_matches(&self, moments: &ClassMoments) -> Result<()> {
        for (class, found) in moments.covariances()?.iter().enumerate() {
            let (mean, covariance) = self.two_pass(class);
            assert_close(moments.means().column(class).as_slice(), mean.as_slice());
            assert_close(found.as_slice(), covariance.as_slice());
        }
        Ok(())
    }
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (a, b) in found.iter().zip(expected) {
        assert!((a - b).abs() <= 1e-10 * (1.0 + b.abs()), "{found:?} is not {expected:?}");
    }
}

#[test]
fn one_pass_agrees_with_two_on_tall_and_wide_tables() -> Result<()> {
    for (m, n) in [(3, 1), (9, 12), (50, 4), (2000, 7)] {
        let table = Table::random(m, n);
        table.assert_matches(&table.full()?)?;
    }
    Ok(())
}

#[test]
fn merged_moments_are_those_of_all_the_rows() -> Result<()> {
    let table = Table::random(200, 5);
    for cut in [1, 2, 7, 100, 199] {
        let first = table.part(0, cut).full()?;
        let second = table.part(cut, 200 - cut).full()?;
        table.assert_matches(&first.merged(&second)?)?;
    }
    Ok(())
}

#[test]
fn threads_do_not_change_a_bit() -> Result<()> {
    let table = Table::random(60_000, 3);
    let serial = table.moments(CLASSES, Detail::Covariances, Control::default().serial())?;
    assert_eq!(table.full()?, serial);
    Ok(())
}

#[test]
fn covariances_that_were_not_kept_are_refused() -> Result<()> {
    let table = Table::random(30, 3);
    let pooled = table.full()?.pooled()?;
    let diagonal = table.moments(CLASSES, Detail::Variances, Control::default())?;
    assert!(matches!(pooled.covariances(), Err(Error::PooledMoments)));
    assert!(matches!(pooled.merged(&table.full()?)?.covariances(), Err(Error::PooledMoments)));
    assert!(matches!(diagonal.covariances(), Err(Error::DiagonalMoments)));
    let within = table.full()?.spreads()?.within;
    assert_close(pooled.spreads()?.within.as_slice(), within.as_slice());
    assert_close(diagonal.spreads()?.within.as_slice(), within.as_slice());
    Ok(())
}

#[test]
fn a_class_without_weight_has_no_covariance() -> Result<()> {
    let table = Table::random(30, 3);
    let moments = table.moments(CLASSES + 1, Detail::Covariances, Control::default())?;
    let covariances = moments.covariances()?;
    assert!(covariances[CLASSES].iter().all(|x| x.is_nan()));
    assert_close(covariances[0].as_slice(), table.two_pass(0).1.as_slice());
    Ok(())
}

#[test]
fn an_ellipsoid_gives_q_gamma_and_its_volume() -> Result<()> {
    let covariance = DMatrix::from_row_slice(2, 2, &[4.0, 1.2, 1.2, 1.0]);
    let ellipsoid = Ellipsoid::new(&[3.0, -1.0], &covariance)?;
    let axes = ellipsoid.axes(Control::default())?;
    let q = axes.q()?;
    assert_close((&q * &covariance * &q).as_slice(), &[1.0, 0.0, 0.0, 1.0]);
    assert_close(axes.gamma(&ellipsoid.center())?.as_slice(), (q * ellipsoid.center()).as_slice());
    let area = std::f64::consts::PI * 2.0 * covariance.determinant().sqrt();
    assert_close(&[ellipsoid.log_volume()], &[area.ln()]);
    Ok(())
}

#[test]
fn a_distance_splits_by_component_and_by_cell() -> Result<()> {
    // The row is at (2, -1) in standard units, and the correlation is 0.6.
    let covariance = DMatrix::from_row_slice(2, 2, &[4.0, 1.2, 1.2, 1.0]);
    let ellipsoid = Ellipsoid::new(&[3.0, -1.0], &covariance)?;
    let row = Rows::row_major(&[7.0, -2.0], 1, 2)?;
    let split = ellipsoid.split_distance(row, Control::default())?;
    assert_close(&split.variances, &[1.6, 0.4]);
    assert_close(&split.contributions, &[0.5 / 1.6, 4.5 / 0.4]);
    let residuals = ellipsoid.residual_rule()?.discriminants(row, Control::default())?;
    assert_close(&residuals, &[(2.0 + 0.6) / 0.8, (-1.0 - 1.2) / 0.8]);
    Ok(())
}
