//! A partition's side of a pass. The kernels are those that rows in memory use.

use std::hint::select_unpredictable as select;

use super::marks::{Marks, State};
use super::picks::{Picked, Picks, WANTED, uniform};
use super::protocol::{
    Allowance, Among, Census, Cut, Query, Question, Reply, Tally, Update, decode, encode,
};
use crate::ellipsoid::dual::{Budget, Caps, Dual, Quotas, Survey};
use crate::ellipsoid::pilot::Odds;
use crate::ellipsoid::whitened::Whitened;
use crate::ellipsoid::working::quota;
use crate::error::ensure_size;
use crate::metric::Metric;
use crate::sample::{Sample, check_each_weight};
use crate::simd::{extremes, sum};
use crate::source::Source;
use crate::{Control, Result, Rows};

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
        let (m, mut state): (_, State) = (self.rows.len(), decode(state)?);
        ensure_size("labels, one a row", m, self.labels.map_or(m, <[usize]>::len))?;
        self.weights.map_or(Ok(()), |weights| check_each_weight(weights, m))?;
        let mut replies = Vec::new();
        for Question { among, slot, update, query } in decode::<Vec<Question>>(request)? {
            if let Some(update) = update {
                self.update(
                    state.entry(slot).or_insert_with(|| Marks::new(m, false)),
                    update,
                    control,
                )?;
            }
            let reply = self.sample(among, &state, control)?.map(|sample| {
                Reading { sample: &sample, partition: self, control }.reply(query, &mut state, slot)
            });
            replies.push(reply.transpose()?);
        }
        Ok((encode(&state), encode(&replies)))
    }

    fn update(&self, marks: &mut Marks, update: Update, control: Control) -> Result<()> {
        let (m, offset) = (self.rows.len(), self.offset);
        match update {
            Update::Fill => *marks = Marks::new(m, true),
            Update::Assign(changes) => {
                let ours =
                    changes.into_iter().filter(|c| (offset..offset + m as u64).contains(&c.0));
                ours.for_each(|(position, fullness)| {
                    marks.set((position - offset) as usize, fullness)
                });
            }
            Update::Admit(metric, cutoff) => {
                let mut scores = vec![0.0; m];
                metric.score(self.rows, &mut scores, control)?;
                scores
                    .into_iter()
                    .enumerate()
                    .for_each(|(i, score)| marks.fill_if(i, score <= cutoff));
            }
        }
        Ok(())
    }

    fn sample(&self, among: Among, state: &State, control: Control) -> Result<Option<Sample<'_>>> {
        let (m, weights) = (self.rows.len(), self.weights.filter(|_| !among.unweighted));
        let has_zeros = self.weights.is_some_and(|weights| weights.contains(&0.0));
        if m > 0 && among.class.is_none() && among.marked.is_none() && !has_zeros {
            return Sample::new(self.rows, weights, control).map(Some);
        }
        if has_zeros && state.is_empty() {
            self.rows.check(control)?;
        }
        let (class, marks) =
            (among.class.zip(self.labels), among.marked.map(|slot| state.get(&slot)));
        let (mut members, mut count) = (vec![0; m + 1], 0);
        for i in 0..m {
            members[count] = i;
            count += usize::from(
                class.is_none_or(|(class, labels)| labels[i] == class)
                    & marks.is_none_or(|marks| marks.is_some_and(|marks| marks.is_full(i)))
                    & self.weights.is_none_or(|weights| weights[i] > 0.0),
            );
        }
        members.truncate(count);
        Ok((count > 0).then(|| Sample::of(self.rows, members, weights)))
    }
}

/// How unlikely a row is to change sides. Scores change by shares of themselves, and seldom by
/// more than a tenth.
#[inline(always)]
fn remoteness(score: f64, level: f64) -> f64 {
    let apart = (score - level).abs() / (score.min(level).abs() + 1e-9);
    apart * (1.0 + 10.0 * apart)
}

/// The rows that one question is about.
struct Reading<'a> {
    sample: &'a Sample<'a>,
    partition: &'a Partition<'a>,
    control: Control<'a>,
}

impl Reading<'_> {
    fn reply(&self, query: Query, state: &mut State, slot: usize) -> Result<Reply> {
        let (sample, control, all) = (self.sample, self.control, self.partition.rows.len());
        let (rows, m) = (sample.rows(), sample.len());
        Ok(match query {
            Query::Census => {
                let every: Vec<usize> = (0..rows.columns()).collect();
                let (extremes, moments) = (
                    sample.weights().map_or((1.0, 1.0), extremes),
                    sample.moments(&every, control)?,
                );
                Reply::Census(Census { len: m, extremes, moments })
            }
            Query::Units { columns, origin } => {
                Reply::Greatest(sample.units(&columns, &origin, control)?)
            }
            Query::Stack(scaling) => Reply::Stack(sample.stack(&scaling, control)?),
            Query::Residual(metric) => Reply::Greatest(vec![sample.residual(&metric, control)?]),
            Query::OnHull(metric) => {
                Reply::Count(self.scores(&metric, false)?.iter().filter(|f| f.is_finite()).count())
            }
            Query::Pilot { frame, odds, rows: whole } => {
                let seed = self.partition.offset as usize;
                let ours = |odds: Odds| Odds {
                    farthest: odds.farthest * m / whole,
                    seed: odds.seed + seed,
                    ..odds
                };
                let data = Whitened { sample, frame };
                let drawn = Odds::draw(odds.map(ours), &data, &mut vec![0.0; m], control)?;
                let offered =
                    drawn.into_iter().map(|(i, chance)| (Picked { chance, ..self.picked(i) }, i));
                Reply::Rows(Picks::of(rows, offered.collect(), usize::MAX, usize::MAX), None, None)
            }
            Query::Draw(allowance) => {
                rows.check(control)?;
                Reply::Rows(self.picks(allowance, |_| 1.0, &[], |_, row| row), None, None)
            }
            Query::Sweep { frame, cut, allowance } => {
                let marks = state.entry(slot).insert_entry(Marks::new(all, false)).into_mut();
                self.sweep(frame, &cut, allowance, marks)?
            }
            Query::Look { metric, level, scale, priced, wide, allowance } => {
                let marks = state.entry(slot).or_insert_with(|| Marks::new(all, false));
                let caps = Caps { shares: sample.weights(), scale };
                let (scores, weights) =
                    (&self.scores(&metric, true)?, &marks.weights(m, |i| rows.source(i), caps));
                let dual = Dual { scores, weights, caps, budget: Budget::Price(level) };
                self.look(&dual, metric.rank(), priced, wide, allowance)?
            }
        })
    }

    /// Unless the rows are known to be `on_hull`, those off it score infinity.
    fn scores(&self, metric: &Metric, on_hull: bool) -> Result<Vec<f64>> {
        let (score, mut scores) = (
            if on_hull { Metric::score_members } else { Metric::score },
            vec![0.0; self.sample.len()],
        );
        score(metric, self.sample.rows(), &mut scores, self.control)?;
        Ok(scores)
    }

    fn picked(&self, i: usize) -> Picked {
        let position = self.partition.offset + self.sample.rows().source(i) as u64;
        let share = self.sample.weight(i);
        Picked {
            position,
            share,
            weight: 0.0,
            score: 0.0,
            chance: 1.0,
            floor: 0.0,
            importance: WANTED,
            key: WANTED,
        }
    }

    /// The `wanted` rows, ascending, and others with a chance of their weight over their `distance`.
    #[inline(always)]
    fn picks(
        &self,
        allowance: Allowance,
        distance: impl Fn(usize) -> f64,
        wanted: &[usize],
        describe: impl Fn(usize, Picked) -> Picked,
    ) -> Picks {
        let Allowance { most, rate, mut bar, floor, typical, seed } = allowance;
        let (rows, floor) = (self.sample.rows(), floor / typical);
        let quota = most.min((rate * rows.len() as f64).ceil() as usize);
        let draw = |i| uniform(self.partition.offset + rows.source(i) as u64, seed);
        let trim = |keys: &mut Vec<(f64, usize)>, bar: &mut f64| {
            if keys.len() > quota {
                *bar = keys.select_nth_unstable_by(quota, |a, b| b.0.total_cmp(&a.0)).1.0;
                keys.truncate(quota);
            }
        };
        let (mut keys, mut lucky) = (Vec::new(), Vec::new());
        for i in 0..if quota > 0 { rows.len() } else { 0 } {
            let (share, luck) = (self.sample.weight(i), draw(i));
            let divisor = typical * distance(i) * luck;
            if luck < floor * share && divisor.is_finite() {
                lucky.push((WANTED / luck, i));
            } else if share > bar * divisor {
                keys.push((share / divisor, i));
                if keys.len() > 2 * quota {
                    trim(&mut keys, &mut bar);
                }
            }
        }
        trim(&mut keys, &mut bar);
        keys.retain(|(_, i)| wanted.binary_search(i).is_err());
        keys.extend(wanted.iter().map(|&i| (WANTED / draw(i), i)).chain(lucky));
        keys.sort_unstable_by_key(|&(_, i)| i);
        let offered = keys.into_iter().map(|(key, i)| {
            let row = self.picked(i);
            let (importance, floor) = (row.share / typical / distance(i), floor * row.share);
            let chance = (importance / bar).max(floor).min(1.0);
            (describe(i, Picked { chance, floor, importance, key, ..row }), i)
        });
        Picks::of(rows, offered.collect(), most, most)
    }

    fn sweep(
        &self,
        frame: Metric,
        cut: &Cut,
        allowance: Allowance,
        marks: &mut Marks,
    ) -> Result<Reply> {
        let (sample, rows, mut scores) =
            (self.sample, self.sample.rows(), self.scores(&cut.metric, cut.outer)?);
        let caps = Caps { shares: sample.weights(), scale: cut.scale };
        let fill = |(i, score): (usize, &mut f64)| {
            *score += cut.blur * uniform(self.partition.offset + rows.source(i) as u64, 0);
            let full = (*score > cut.level) == cut.outer;
            marks.fill_if(rows.source(i), full);
            select(full, caps.at(i), 0.0)
        };
        let weights: Vec<f64> = scores.iter_mut().enumerate().map(fill).collect();
        let lifted = Whitened { sample, frame }.lifted(&weights, self.control)?;
        let picks = self.picks(
            allowance,
            |i| remoteness(scores[i], cut.level) + 1e-16,
            &[],
            |i, row| Picked { weight: weights[i], score: scores[i], ..row },
        );
        Ok(Reply::Rows(picks, Some(lifted), None))
    }

    fn look(
        &self,
        dual: &Dual,
        rank: usize,
        priced: bool,
        wide: bool,
        allowance: Allowance,
    ) -> Result<Reply> {
        let Dual { scores, weights, caps, .. } = *dual;
        let survey = dual.survey(self.control)?;
        let Survey { level, tail, free, misplaced, .. } = survey;
        let (mut fall, mut peak, mut trough) = (0.0, 0.0, f64::MAX);
        for (i, (&score, &weight)) in scores.iter().zip(weights).enumerate() {
            // Nearly every row is on its own side of the level, so this is well predicted.
            if select(weight < caps.at(i), score, 0.0) > peak {
                peak = score;
            }
            if select(weight > 0.0, score, f64::MAX) < level.max(trough) {
                (fall, trough) = (fall + weight * (level - score).max(0.0), score.min(trough));
            }
        }
        let (dearest, penalty) =
            if priced { (dual.dearest(), dual.penalty(level)) } else { (0.0, 0.0) };
        let (rise, held) = ((survey.excess - fall).max(0.0), sum(weights));
        let tally =
            Tally { rise, fall, tail, held, peak, trough, dearest, penalty, free, misplaced };

        // A partition that has more than its share of the misplaced rows may send more.
        let share = (allowance.rate * scores.len() as f64).ceil() as usize;
        let each_bound = (quota(&survey, rank) + share / 16).min(4 * share).min(allowance.most / 3);
        let free = (share / 3).max(rank * (rank + 3)).min(allowance.most / 2);
        let quotas = Quotas { free, each_bound, lottery: each_bound / 2 };
        let seed = allowance.seed << 44 ^ self.partition.offset;
        let wanted = if allowance.most > 0 {
            dual.pick(&Survey { floor: level, ..survey }, quotas, seed, self.control)?
        } else {
            Vec::new()
        };
        // Among ties, only a sample is sure to hold rows of every kind at both bounds.
        let allowance =
            Allowance { rate: if wide { 0.5 * allowance.rate } else { 0.0 }, ..allowance };
        let picks = self.picks(
            allowance,
            |i| remoteness(scores[i], level) + 1e-4,
            &wanted,
            |i, row| Picked { weight: weights[i], score: scores[i], ..row },
        );
        Ok(Reply::Rows(picks, None, Some(tally)))
    }
}
