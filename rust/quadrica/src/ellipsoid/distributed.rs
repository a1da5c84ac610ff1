//! The same fits on a [partitioned](crate::distributed) table. The certificate covers all its rows,
//! and the dual weights stay with the partitions. Fits that are asked for together share their passes.

use super::classifier::{Classifier, Frames, Rule};
use super::distributed_state;
use super::rounds::Form;
use super::solver::{Fit, Options, ensure_penalty};
use crate::data::passes::RowPasses;
use crate::distributed::boundary_sweep::{Sweeper, threshold};
use crate::distributed::driver::{DistributedRows, alone, together};
use crate::distributed::protocol::{Among, Census, Cut, Query, garbled};
use crate::distributed::{Held, Table};
use crate::quadratic_form::affine_hull;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::quadratic_form::kkt::ensure_beta;
use crate::{Control, Error, Result};

/// See [`path`](super::path).
pub fn path(
    table: &dyn Table,
    betas: &[f64],
    options: Options,
    control: Control,
) -> Result<Vec<Fit<Held>>> {
    betas.iter().copied().try_for_each(ensure_beta)?;
    options.check()?;
    let among = Among::default();
    let (frame, census) = alone(table, |link| {
        let rows = DistributedRows::new(link, among, None)?;
        Ok((affine_hull::whitening(&rows, &rows.columns(), control)?, rows.census))
    })?;
    together(table, betas.len(), control, |k, link, control| {
        let rows = DistributedRows { link, among, census: census.clone() };
        distributed_state::solve(&rows, &frame, k, Form::Beta(betas[k]), options, control)
    })
}

/// See [`penalized`](super::penalized).
pub fn penalized(
    table: &dyn Table,
    penalty: f64,
    options: Options,
    control: Control,
) -> Result<Fit<Held>> {
    options.check()?;
    alone(table, |link| {
        let rows = DistributedRows::new(link, Among::default(), None)?;
        ensure_penalty(penalty, rows.total())?;
        let frame = affine_hull::whitening(&rows, &rows.columns(), control)?;
        distributed_state::solve(&rows, &frame, 0, Form::Penalty(penalty), options, control)
    })
}

/// The smallest ellipsoid around `rows`, with `slot` to work in.
pub(crate) fn enclose(
    rows: &DistributedRows,
    beta: f64,
    slot: usize,
    control: Control,
) -> Result<Ellipsoid> {
    let frame = affine_hull::whitening(rows, &rows.columns(), control)?;
    Ok(distributed_state::solve(rows, &frame, slot, Form::Beta(beta), Options::default(), control)?
        .ellipsoid)
}

/// See [`fit_classifier`](super::fit_classifier).
pub fn fit_classifier(
    table: &dyn Table,
    betas: &[f64],
    rule: Rule,
    options: Options,
    control: Control,
) -> Result<Classifier> {
    betas.iter().copied().try_for_each(ensure_beta)?;
    options.check()?;
    let among = |class| Among { class, ..Among::default() };
    let censuses: Vec<Census> = together(table, betas.len(), control.quiet(), |k, link, _| {
        Ok(DistributedRows::new(link, among(Some(k)), None)?.census)
    })?;
    let (first, rest) = censuses.split_first().ok_or(Error::NoBetas)?;
    let whole = rest.iter().cloned().try_fold(first.clone(), Census::merged)?;
    let width = whole.moments.origin.len();
    let frames = Frames::new(
        width,
        censuses.iter().map(|census| census.moments.weight).collect(),
        |columns| {
            together(table, betas.len(), control.quiet(), |k, link, control| {
                let rows =
                    DistributedRows { link, among: among(Some(k)), census: censuses[k].clone() };
                affine_hull::whitening(&rows, columns, control)
            })
        },
        |every| {
            alone(table, |link| {
                affine_hull::whitening(
                    &DistributedRows { link, among: among(None), census: whole },
                    every,
                    control,
                )
            })
        },
    )?;
    let classes = together(table, betas.len(), control, |k, link, control| {
        let rows = DistributedRows { link, among: among(Some(k)), census: censuses[k].clone() };
        frames.class_fit(
            k,
            distributed_state::solve(
                &rows,
                &frames.own[k],
                k,
                Form::Beta(betas[k]),
                options,
                control,
            )?,
        )
    })?;
    Classifier::of(classes, frames.columns, rule, width)
}

/// See [`Ellipsoid::log_likelihood`].
pub fn log_likelihood(
    table: &dyn Table,
    ellipsoid: &Ellipsoid,
    beta: f64,
    control: Control,
) -> Result<f64> {
    ensure_beta(beta)?;
    alone(table, |link| {
        let (rows, metric) =
            (DistributedRows::new(link, Among::default(), None)?, ellipsoid.metric.clone());
        rows.units(&rows.columns(), &rows.anchor(&rows.columns()), control)?;
        if rows.on_hull(&metric)? < rows.len() {
            return Ok(f64::NEG_INFINITY);
        }
        let scale = Form::Beta(beta).scale(rows.total(), 1);
        let mut sweeper = Sweeper::new(&rows, &metric, 0, rows.most());
        let mut cut = Cut {
            metric: metric.clone(),
            threshold: metric.rank() as f64,
            blur: 0.0,
            outer: true,
            scale,
        };
        for _ in 0..6 {
            let boundary = sweeper.sweep(&cut)?;
            let (caps, total) = boundary.room();
            let next =
                threshold(&boundary.sampled.each(|row| row.score), &caps, total, true, control)?;
            if std::mem::replace(&mut cut.threshold, next) == next {
                break;
            }
        }
        let (threshold, allowance) =
            (if beta > 0.0 { cut.threshold } else { 0.0 }, rows.allowance(0, 0));
        let query = Query::CheckKkt {
            metric: metric.clone(),
            threshold,
            scale,
            priced: false,
            wide: false,
            allowance,
        };
        let tally = rows.rows(1, None, query)?.2.ok_or_else(garbled)?;
        Ok(rows.total() * (ellipsoid.log_det_q() - 0.5 * (threshold + tally.tail).min(tally.peak)))
    })
}
