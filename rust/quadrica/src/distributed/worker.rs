//! A partition's side of a pass: its state, and the rows that each question is about.

use super::protocol::{Among, Question, Update, decode, encode};
use super::reading::Reading;
use super::row_state::{RowState, State};
use crate::data::patterns::check_observed;
use crate::data::rows::Rows;
use crate::data::sample::{Sample, check_each_weight};
use crate::error::ensure_size;
use crate::{Control, Result};

/// Some consecutive rows of a table, or none.
#[derive(Clone, Copy, Debug)]
pub struct Partition<'a> {
    /// The rows.
    pub rows: Rows<'a>,
    /// Their classes, counted from 0.
    pub labels: Option<&'a [usize]>,
    /// Their sample weights.
    pub weights: Option<&'a [f64]>,
    /// How many rows the partitions before this one have. A fit's first pass does not read it.
    pub offset: u64,
}

impl Partition<'_> {
    /// Gives the new state and the reply. The state before a fit's first pass is empty.
    pub fn answer(
        &self,
        state: &[u8],
        request: &[u8],
        control: Control,
    ) -> Result<(Vec<u8>, Vec<u8>)> {
        let m = self.rows.len();
        let mut state: State = decode(state)?;
        ensure_size("labels, one a row", m, self.labels.map_or(m, <[usize]>::len))?;
        self.weights.map_or(Ok(()), |weights| check_each_weight(weights, m))?;
        let mut replies = Vec::new();
        let is_first = state.is_empty();
        for Question { among, slot, update, query } in decode::<Vec<Question>>(request)? {
            if let Some(update) = update {
                self.update(
                    state.entry(slot).or_insert_with(|| RowState::new(m, false)),
                    update,
                    control,
                )?;
            }
            // No kernel reads the rows of weight 0, but a bad cell among them is still reported.
            if is_first && replies.is_empty() && self.has_zero_weights() {
                if query.allows_gaps() {
                    check_observed(self.rows, control)?;
                } else {
                    self.rows.check(control)?;
                }
            }
            let reply = self.sample(among, &state, control)?.map(|sample| {
                let row_state = state.entry(slot).or_insert_with(|| RowState::new(m, false));
                Reading { sample: &sample, offset: self.offset, control }.reply(query, row_state)
            });
            replies.push(reply.transpose()?);
        }
        Ok((encode(&state), encode(&replies)))
    }

    fn update(&self, row_state: &mut RowState, update: Update, control: Control) -> Result<()> {
        let m = self.rows.len();
        let offset = self.offset;
        match update {
            Update::Fill => *row_state = RowState::new(m, true),
            Update::Assign(changes) => {
                let ours =
                    changes.into_iter().filter(|c| (offset..offset + m as u64).contains(&c.0));
                ours.for_each(|(position, fullness)| {
                    row_state.set((position - offset) as usize, fullness)
                });
            }
            Update::Admit(metric, cutoff) => {
                let mut scores = vec![0.0; m];
                metric.score(self.rows, &mut scores, control)?;
                row_state.fill(scores.into_iter().map(|score| score <= cutoff).enumerate());
            }
        }
        Ok(())
    }

    fn has_zero_weights(&self) -> bool {
        self.weights.is_some_and(|weights| weights.contains(&0.0))
    }

    fn sample(&self, among: Among, state: &State, control: Control) -> Result<Option<Sample<'_>>> {
        let m = self.rows.len();
        let weights = self.weights.filter(|_| !among.unweighted);
        if m > 0 && among.class.is_none() && among.marked.is_none() && !self.has_zero_weights() {
            return Sample::new(self.rows, weights, control).map(Some);
        }
        let class = among.class.zip(self.labels);
        let row_state = among.marked.map(|slot| state.get(&slot));
        let mut members = vec![0; m + 1];
        let mut count = 0;
        for i in 0..m {
            members[count] = i;
            count += usize::from(
                class.is_none_or(|(class, labels)| labels[i] == class)
                    & row_state.is_none_or(|row_state| {
                        row_state.is_some_and(|row_state| row_state.is_full(i))
                    })
                    & self.weights.is_none_or(|weights| weights[i] > 0.0),
            );
        }
        members.truncate(count);
        Ok((count > 0).then(|| Sample::of(self.rows, members, weights)))
    }
}
