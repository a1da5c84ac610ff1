//! EM on partitions: one pass for the census, and one for each E step.

use super::Table;
use super::driver::alone;
use super::protocol::{Among, Query, Question, Reply, garbled};
use crate::moments::incomplete::em::{EmFit, EmOptions};
use crate::{Error, Result};

impl EmFit {
    /// As [`EmFit::of`], for a table in partitions.
    pub fn of_partitions(table: &dyn Table, options: EmOptions) -> Result<Self> {
        alone(table, |link| {
            let ask = |query| {
                let question = Question { among: Among::default(), slot: 0, update: None, query };
                (link.ask)(question)?.ok_or(Error::EmptyPartitions)
            };
            let Reply::GapCensus(census) = ask(Query::GapCensus)? else { return Err(garbled()) };
            let (frame, start) = census.start()?;
            Self::iterate(&census, frame.clone(), start, options, |law| {
                match ask(Query::Expectation { frame: frame.clone(), law: law.clone() })? {
                    Reply::Moments(expected) => Ok(expected),
                    _ => Err(garbled()),
                }
            })
        })
    }
}
