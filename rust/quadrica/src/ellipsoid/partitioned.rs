//! The same fits on a [partitioned](crate::partitioned) table. The certificate covers all its rows,
//! and the dual weights stay with the partitions. Fits that are asked for together share their passes.

use super::classifier::{Classifier, Frames, Rule};
use super::ledger;
use super::rounds::Form;
use super::solver::{Fit, Options, ensure_penalty};
use crate::dual::survey::ensure_beta;
use crate::partitioned::band::{Sweeper, level};
use crate::partitioned::protocol::{Among, Census, Cut, Query, garbled};
use crate::partitioned::remote::{Remote, alone, together};
use crate::partitioned::{Held, Table};
use crate::shape::Ellipsoid;
use crate::source::Source;
use crate::{Control, Error, Result, hull};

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
        let rows = Remote::new(link, among, None)?;
        Ok((hull::whitening(&rows, &rows.columns(), control)?, rows.census))
    })?;
    together(table, betas.len(), control, |k, link, control| {
        let rows = Remote { link, among, census: census.clone() };
        ledger::solve(&rows, &frame, k, Form::Beta(betas[k]), options, control)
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
        let rows = Remote::new(link, Among::default(), None)?;
        ensure_penalty(penalty, rows.total())?;
        let frame = hull::whitening(&rows, &rows.columns(), control)?;
        ledger::solve(&rows, &frame, 0, Form::Penalty(penalty), options, control)
    })
}

/// The smallest ellipsoid around `rows`, with `slot` to work in.
pub(crate) fn enclose(
    rows: &Remote,
    beta: f64,
    slot: usize,
    control: Control,
) -> Result<Ellipsoid> {
    let frame = hull::whitening(rows, &rows.columns(), control)?;
    Ok(ledger::solve(rows, &frame, slot, Form::Beta(beta), Options::default(), control)?.ellipsoid)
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
        Ok(Remote::new(link, among(Some(k)), None)?.census)
    })?;
    let (first, rest) = censuses
        .split_first()
        .ok_or_else(|| Error::Invalid("there must be a beta for each class".into()))?;
    let whole = rest.iter().cloned().try_fold(first.clone(), Census::merged)?;
    let width = whole.moments.origin.len();
    let frames = Frames::new(
        width,
        censuses.iter().map(|census| census.moments.weight).collect(),
        |columns| {
            together(table, betas.len(), control.quiet(), |k, link, control| {
                let rows = Remote { link, among: among(Some(k)), census: censuses[k].clone() };
                hull::whitening(&rows, columns, control)
            })
        },
        |every| {
            alone(table, |link| {
                hull::whitening(&Remote { link, among: among(None), census: whole }, every, control)
            })
        },
    )?;
    let classes = together(table, betas.len(), control, |k, link, control| {
        let rows = Remote { link, among: among(Some(k)), census: censuses[k].clone() };
        frames.class_fit(
            k,
            ledger::solve(&rows, &frames.own[k], k, Form::Beta(betas[k]), options, control)?,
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
        let (rows, metric) = (Remote::new(link, Among::default(), None)?, ellipsoid.metric.clone());
        rows.units(&rows.columns(), &rows.anchor(&rows.columns()), control)?;
        if rows.on_hull(&metric)? < rows.len() {
            return Ok(f64::NEG_INFINITY);
        }
        let scale = Form::Beta(beta).scale(rows.total(), 1);
        let mut sweeper = Sweeper::new(&rows, &metric, 0, rows.most());
        let mut cut = Cut {
            metric: metric.clone(),
            level: metric.rank() as f64,
            blur: 0.0,
            outer: true,
            scale,
        };
        for _ in 0..6 {
            let band = sweeper.sweep(&cut)?;
            let (caps, total) = band.room();
            let next = level(&band.picks.each(|row| row.score), &caps, total, true, control)?;
            if std::mem::replace(&mut cut.level, next) == next {
                break;
            }
        }
        let (level, allowance) = (if beta > 0.0 { cut.level } else { 0.0 }, rows.allowance(0, 0));
        let query = Query::Look {
            metric: metric.clone(),
            level,
            scale,
            priced: false,
            wide: false,
            allowance,
        };
        let tally = rows.rows(1, None, query)?.2.ok_or_else(garbled)?;
        Ok(rows.total() * (ellipsoid.log_det_q() - 0.5 * (level + tally.tail).min(tally.peak)))
    })
}
