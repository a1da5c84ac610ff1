//! The driver's side of a pass.

use std::sync::mpsc::channel;

use nalgebra::DMatrix;

use super::Table;
use super::priority_sample::PrioritySample;
use super::protocol::{
    Allowance, Among, Census, Query, Question, Reply, Tally, Update, decode, encode, garbled,
};
use crate::data::passes::RowPasses;
use crate::data::sample::check_total;
use crate::linalg::tsqr::Scaling;
use crate::moments::lifted::Lifted;
use crate::moments::weighted::Moments;
use crate::quadratic_form::mahalanobis::Metric;
use crate::quadratic_form::passes::WhiteningPasses;
use crate::{Control, Error, Result};

/// The most jobs that share a pass.
const AT_ONCE: usize = 32;

/// One job's line to the partitions.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    ask: &'a dyn Fn(Question) -> Result<Option<Reply>>,
    budget: usize,
}

fn pass(table: &dyn Table, questions: &[Question]) -> Result<Vec<Option<Reply>>> {
    let replies: Vec<_> = decode(&table.pass(&encode(&questions))?)?;
    if replies.len() == questions.len() { Ok(replies) } else { Err(garbled()) }
}

/// Runs one job.
pub(crate) fn alone<T>(table: &dyn Table, job: impl FnOnce(Link) -> Result<T>) -> Result<T> {
    job(Link { ask: &|question| Ok(pass(table, &[question])?.remove(0)), budget: table.budget() })
}

/// Runs `job` for each number below `count`. A pass waits until every job has a question or has
/// ended, so all of them take as many passes as the longest.
pub(crate) fn together<T: Send>(
    table: &dyn Table,
    count: usize,
    control: Control,
    job: impl Fn(usize, Link, Control) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    if count == 1 {
        return Ok(vec![alone(table, |link| job(0, link, control))?]);
    }
    let (job, budget, mut results) = (&job, table.budget() / count.clamp(1, 4), Vec::new());
    for numbers in crate::control::pieces(0..count, AT_ONCE) {
        std::thread::scope(|scope| {
            let start = |k| {
                let ((ask, asked), (reply, replied)) = (channel(), channel());
                let thread = scope.spawn(move || {
                    let ask = &|question| {
                        ask.send(question)
                            .ok()
                            .and_then(|()| replied.recv().ok())
                            .ok_or(Error::Cancelled)
                    };
                    job(k, Link { ask, budget }, control.serial().quiet())
                });
                (thread, (asked, reply))
            };
            let (threads, lines): (Vec<_>, Vec<_>) = numbers.map(start).unzip();
            loop {
                let waiting =
                    lines.iter().filter_map(|(asked, reply)| Some((asked.recv().ok()?, reply)));
                let (questions, senders): (Vec<_>, Vec<_>) = waiting.unzip();
                if questions.is_empty() {
                    break;
                }
                senders
                    .into_iter()
                    .zip(pass(table, &questions)?)
                    .for_each(|(to, reply)| _ = to.send(reply));
            }
            for thread in threads {
                results
                    .push(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok::<_, Error>(())
        })?;
        control.report(results.len() as f64 / count as f64);
    }
    Ok(results)
}

/// Some rows of a partitioned table, which have been counted.
#[derive(Clone)]
pub(crate) struct DistributedRows<'a> {
    pub link: Link<'a>,
    pub among: Among,
    pub census: Census,
}

impl<'a> DistributedRows<'a> {
    /// Counts the rows, after any update of the row states that they are chosen by.
    pub fn new(link: Link<'a>, among: Among, update: Option<Update>) -> Result<Self> {
        let question =
            Question { among, slot: among.marked.unwrap_or(0), update, query: Query::Census };
        match (link.ask)(question)? {
            Some(Reply::Census(census)) => {
                check_total(census.moments.weight)?;
                Ok(Self { link, among, census })
            }
            Some(_) => Err(garbled()),
            None => Err(Error::EmptyPartitions),
        }
    }

    pub fn columns(&self) -> Vec<usize> {
        (0..self.census.moments.origin.len()).collect()
    }

    /// The most rows in a working set. It is never too few to support an ellipsoid.
    pub fn most(&self) -> usize {
        let n = self.census.moments.origin.len();
        (self.link.budget / (n + 6)).max(2 * n * (n + 3) + 500)
    }

    /// Shares `most` rows among the partitions by their size.
    pub fn allowance(&self, most: usize, seed: u64) -> Allowance {
        let len = self.len() as f64;
        Allowance {
            most,
            rate: most as f64 / len,
            bar: 0.0,
            floor: 0.0,
            typical: self.total() / len,
            seed,
        }
    }

    fn ask(&self, slot: usize, update: Option<Update>, query: Query) -> Result<Reply> {
        (self.link.ask)(Question { among: self.among, slot, update, query })?.ok_or_else(garbled)
    }

    fn greatest(&self, query: Query) -> Result<Vec<f64>> {
        let Reply::Greatest(values) = self.ask(0, None, query)? else { return Err(garbled()) };
        Ok(values)
    }

    /// For the queries that bring rows back.
    pub fn rows(
        &self,
        slot: usize,
        update: Option<Update>,
        query: Query,
    ) -> Result<(PrioritySample, Option<Lifted>, Option<Tally>)> {
        let Reply::Rows(sampled, lifted, tally) = self.ask(slot, update, query)? else {
            return Err(garbled());
        };
        Ok((sampled, lifted, tally))
    }

    /// How many of the rows lie on the metric's hull.
    pub fn on_hull(&self, metric: &Metric) -> Result<usize> {
        if !metric.is_flat() {
            return Ok(self.len());
        }
        let Reply::Count(count) = self.ask(0, None, Query::OnHull(metric.clone()))? else {
            return Err(garbled());
        };
        Ok(count)
    }
}

impl RowPasses for DistributedRows<'_> {
    fn len(&self) -> usize {
        self.census.len
    }

    fn total(&self) -> f64 {
        self.census.moments.weight
    }

    fn anchor(&self, columns: &[usize]) -> Vec<f64> {
        columns.iter().map(|&j| self.census.moments.origin[j]).collect()
    }

    fn units(&self, columns: &[usize], origin: &[f64], _: Control) -> Result<Vec<f64>> {
        self.greatest(Query::Units { columns: columns.to_vec(), origin: origin.to_vec() })
    }
}

impl WhiteningPasses for DistributedRows<'_> {
    fn moments(&self, columns: &[usize], _: Control) -> Result<Moments> {
        Ok(self.census.moments.on(columns))
    }

    fn stack(&self, scaling: &Scaling, _: Control) -> Result<DMatrix<f64>> {
        let Reply::Stack(stack) = self.ask(0, None, Query::Stack(scaling.clone()))? else {
            return Err(garbled());
        };
        Ok(stack)
    }

    fn residual(&self, metric: &Metric, _: Control) -> Result<f64> {
        Ok(self.greatest(Query::Residual(metric.clone()))?[0])
    }
}
