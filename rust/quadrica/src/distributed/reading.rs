//! A partition's reply to one question. The kernels are those that rows in memory use.

use std::cell::Cell;

use super::priority_draw::{Candidates, Proximity};
use super::priority_sample::{PrioritySample, SampledRow};
use super::protocol::{Allowance, Census, Cut, Query, Reply, Tally};
use super::row_state::RowState;
use crate::data::passes::RowPasses;
use crate::data::sample::Sample;
use crate::kernel::simd::{arch, extremes, lanes, sum};
use crate::quadratic_form::kkt::{Budget, Caps, Dual, KktCheck, Quotas, quota};
use crate::quadratic_form::leverage::LeverageSampling;
use crate::quadratic_form::mahalanobis::Metric;
use crate::quadratic_form::passes::WhiteningPasses;
use crate::quadratic_form::whitened::Whitened;
use crate::{Control, Result};

thread_local! {
    /// Two numbers a row, kept for the next partition: fresh pages would cost a fifth of a pass.
    static SCRATCH: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// The rows that one question is about, in a partition that has `offset` rows before it.
pub(super) struct Reading<'a> {
    pub sample: &'a Sample<'a>,
    pub offset: u64,
    pub control: Control<'a>,
}

impl Reading<'_> {
    pub fn reply(&self, query: Query, row_state: &mut RowState) -> Result<Reply> {
        let (mut scratch, m) = (SCRATCH.take(), self.sample.len());
        if scratch.len() < 2 * m {
            scratch = vec![0.0; 2 * m];
        }
        let (scores, weights) = scratch[..2 * m].split_at_mut(m);
        let reply = self.reply_using(query, row_state, scores, weights);
        SCRATCH.set(scratch);
        reply
    }

    fn reply_using(
        &self,
        query: Query,
        row_state: &mut RowState,
        scores: &mut [f64],
        weights: &mut [f64],
    ) -> Result<Reply> {
        let (sample, control) = (self.sample, self.control);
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
                self.score(&metric, false, scores)?;
                Reply::Count(scores.iter().filter(|score| score.is_finite()).count())
            }
            Query::LeverageSample { frame, sampling, rows: whole } => {
                let ours = |sampling: LeverageSampling| LeverageSampling {
                    farthest: sampling.farthest * m / whole,
                    seed: sampling.seed + self.offset as usize,
                    ..sampling
                };
                let drawn = LeverageSampling::draw(
                    sampling.map(ours),
                    &Whitened { sample, frame },
                    scores,
                    control,
                )?;
                let describe =
                    |(i, chance)| (SampledRow { chance, ..self.candidates().wanted(i, 0) }, i);
                Reply::Rows(
                    PrioritySample::of(rows, drawn.into_iter().map(describe).collect(), usize::MAX),
                    None,
                    None,
                )
            }
            Query::Draw(allowance) => {
                rows.check(control)?;
                let mut drawn = self.candidates().draw(allowance, None);
                drawn.sort_by_key(|&(_, i)| i);
                Reply::Rows(PrioritySample::of(rows, drawn, allowance.most), None, None)
            }
            Query::Sweep {
                frame,
                cut: Cut { metric, threshold, blur, outer, scale },
                allowance,
            } => {
                self.score(&metric, outer, scores)?;
                self.candidates().blur(scores, blur);
                row_state.clear();
                row_state.fill(
                    scores
                        .iter()
                        .enumerate()
                        .map(|(i, &f)| (rows.source(i), (f > threshold) == outer)),
                );
                row_state.weights(
                    |i| rows.source(i),
                    Caps { shares: sample.weights(), scale },
                    weights,
                );
                let lifted = Whitened { sample, frame }.lifted(weights, control)?;
                let drawn = self
                    .candidates()
                    .draw(allowance, Some(Proximity { scores, threshold, grain: 1e-16 }));
                Reply::Rows(
                    self.sampled(drawn, scores, weights, allowance.most),
                    Some(lifted),
                    None,
                )
            }
            Query::CheckKkt { metric, threshold, scale, priced, wide, allowance } => {
                let caps = Caps { shares: sample.weights(), scale };
                self.score(&metric, true, scores)?;
                row_state.weights(|i| rows.source(i), caps, weights);
                let dual = Dual { scores, weights, caps, budget: Budget::Price(threshold) };
                self.kkt_reply(&dual, metric.rank(), priced, wide, allowance)?
            }
        })
    }

    /// Unless the rows are known to be `on_hull`, those off it score infinity.
    fn score(&self, metric: &Metric, on_hull: bool, scores: &mut [f64]) -> Result<()> {
        let score = if on_hull { Metric::score_members } else { Metric::score };
        score(metric, self.sample.rows(), scores, self.control)
    }

    fn candidates(&self) -> Candidates<'_> {
        Candidates { sample: self.sample, offset: self.offset }
    }

    /// The `drawn` rows with their scores and weights. Of two entries for a row, the first counts.
    fn sampled(
        &self,
        mut drawn: Vec<(SampledRow, usize)>,
        scores: &[f64],
        weights: &[f64],
        most: usize,
    ) -> PrioritySample {
        drawn.sort_by_key(|&(_, i)| i);
        drawn.dedup_by_key(|&mut (_, i)| i);
        drawn.iter_mut().for_each(|(row, i)| (row.score, row.weight) = (scores[*i], weights[*i]));
        PrioritySample::of(self.sample.rows(), drawn, most)
    }

    fn kkt_reply(
        &self,
        dual: &Dual,
        rank: usize,
        priced: bool,
        wide: bool,
        allowance: Allowance,
    ) -> Result<Reply> {
        let Dual { scores, weights, caps, .. } = *dual;
        let kkt = dual.check_kkt(self.control)?;
        let KktCheck { threshold, tail, free, misplaced, .. } = kkt;
        let [fall, peak, trough] = reaches(scores, weights, caps, threshold);
        let (highest_clipped_score, penalty) = if priced {
            (dual.highest_clipped_score(), dual.penalty(threshold))
        } else {
            (0.0, 0.0)
        };
        let (rise, held) = ((kkt.frank_wolfe_gap - fall).max(0.0), sum(weights));
        let tally = Tally {
            rise,
            fall,
            tail,
            held,
            peak,
            trough,
            highest_clipped_score,
            penalty,
            free,
            misplaced,
        };

        // A partition that has more than its share of the misplaced rows may send more.
        let share = (allowance.rate * scores.len() as f64).ceil() as usize;
        let each_bound = (quota(&kkt, rank) + share / 16).min(4 * share).min(allowance.most / 3);
        let free = (share / 3).max(rank * (rank + 3)).min(allowance.most / 2);
        let quotas = Quotas { free, each_bound, at_random: each_bound / 2 };
        let seed = allowance.seed << 44 ^ self.offset;
        let wanted = if allowance.most > 0 {
            dual.pick(&KktCheck { floor: threshold, ..kkt }, quotas, seed, self.control)?
        } else {
            Vec::new()
        };
        // Among ties, only a sample is sure to hold rows of every kind at both bounds.
        let allowance =
            Allowance { rate: if wide { 0.5 * allowance.rate } else { 0.0 }, ..allowance };
        let candidates = self.candidates();
        let wanted = wanted.into_iter().map(|i| (candidates.wanted(i, allowance.seed), i));
        let drawn = wanted
            .chain(candidates.draw(allowance, Some(Proximity { scores, threshold, grain: 1e-4 })));
        Ok(Reply::Rows(
            self.sampled(drawn.collect(), scores, weights, allowance.most),
            None,
            Some(tally),
        ))
    }
}

/// A [`Tally`]'s fall, peak and trough.
#[pulp::with_simd(reaches = arch())]
#[inline(always)]
fn reaches_with<'a, S: pulp::Simd>(
    simd: S,
    scores: &'a [f64],
    weights: &'a [f64],
    caps: Caps<'a>,
    threshold: f64,
) -> [f64; 3] {
    let (zero, never) = (simd.splat_f64s(0.0), simd.splat_f64s(f64::MAX));
    let (mut fall, mut peak, mut trough) = (zero, zero, never);
    for at in (0..scores.len()).step_by(S::F64_LANES) {
        // Lanes past the end hold a weightless row of score 0, which changes nothing.
        let (score, weight) = (lanes(simd, scores, at), lanes(simd, weights, at));
        let room = simd.greater_than_f64s(caps.lanes(simd, at), weight);
        let below = simd.max_f64s(simd.sub_f64s(simd.splat_f64s(threshold), score), zero);
        fall = simd.mul_add_e_f64s(weight, below, fall);
        peak = simd.max_f64s(peak, simd.select_f64s(room, score, zero));
        trough = simd
            .min_f64s(trough, simd.select_f64s(simd.greater_than_f64s(weight, zero), score, never));
    }
    [simd.reduce_sum_f64s(fall), simd.reduce_max_f64s(peak), simd.reduce_min_f64s(trough)]
}
