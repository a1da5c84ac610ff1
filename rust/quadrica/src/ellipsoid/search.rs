//! Choosing each class's β by cross-validation.
//!
//! Each fold, class and β takes one fit. What is kept of them is one bit for each held-out row and
//! each pairing of its own class's β with a rival class's: whether its own class wins. A combination
//! of βs then costs a few ANDs for every 64 rows.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::classifier::{Rule, fit_classes};
use super::solver::Options;
use crate::control::pieces;
use crate::data::classes;
use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::error::ensure_memory;
use crate::quadratic_form::decision::discriminant;
use crate::quadratic_form::kkt::ensure_beta;
use crate::{Control, Error, Result};

/// The most combinations, and the most word operations, that the full grid may take.
/// Those are about 16 MB of counts and a second of work.
const MOST_COMBINATIONS: f64 = 2e6;
const MOST_WORD_OPERATIONS: f64 = 2e9;
/// Enough words to repay handing them to a thread.
const WORDS_PER_TASK: usize = 100_000;

/// One split of the rows.
#[derive(Clone, Copy, Debug)]
pub struct Fold<'a> {
    /// The rows to fit.
    pub train: &'a [usize],
    /// The rows to predict.
    pub test: &'a [usize],
}

/// The outcome of a search. Its errors guided the choice, so they understate the error on new data.
#[derive(Clone, Debug)]
pub struct Selection {
    /// For each class, the position of its β among those given. Ties go to smaller βs.
    pub choice: Vec<usize>,
    /// How many predictions that choice got wrong.
    pub wrong: usize,
    /// How many predictions were made.
    pub tested: usize,
    /// Whether every combination was tried, or only those along a coordinate search.
    pub exhaustive: bool,
    /// If exhaustive, the wrong count of every combination, the last class varying fastest.
    /// Otherwise, for each class in turn, the counts when its β alone departs from the choice.
    pub errors: Vec<usize>,
    /// The largest duality gap of any fit.
    pub gap: f64,
}

/// Finds the βs, one for each label from 0 to the largest, that get the fewest held-out rows wrong.
pub fn select_betas(
    rows: Rows,
    labels: &[usize],
    folds: &[Fold],
    betas: &[f64],
    rule: Rule,
    options: Options,
    control: Control,
) -> Result<Selection> {
    betas.iter().copied().try_for_each(ensure_beta)?;
    options.check()?;
    let classes = labels.iter().max().map_or(0, |last| last.saturating_add(1));
    classes::check_labels(rows, labels, classes)?;
    rows.check(control)?;
    let tested: usize = folds.iter().map(|fold| fold.test.len()).sum();
    check_search(rows, folds, betas, classes, tested)?;

    let done = AtomicUsize::new(0);
    let tick = || {
        let fits = folds.len() * classes * betas.len();
        control.report((done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / fits as f64);
    };
    let search = Search { rows, betas, rule, options, tick: &tick };
    let outcomes = control.map(folds, |fold| {
        let held_out = classes::members(fold.test.iter().copied(), labels, classes);
        let trained = classes::members(fold.train.iter().copied(), labels, classes);
        search.run_fold(trained, &held_out, control.quiet())
    })?;
    let gap = outcomes.iter().map(|outcome| outcome.1).fold(0.0, f64::max);
    let wins = Wins::join(outcomes.into_iter().map(|outcome| outcome.0).collect());

    let cells = (betas.len() as f64).powi(classes as i32);
    let exhaustive = cells <= MOST_COMBINATIONS
        && cells * (wins.words() * classes) as f64 <= MOST_WORD_OPERATIONS;
    let (choice, errors) =
        if exhaustive { wins.grid(betas, control)? } else { wins.descend(betas, control)? };
    Ok(Selection { wrong: wins.wrong(&choice), choice, tested, exhaustive, errors, gap })
}

/// Refuses folds that name no rows or wrong ones, and a search too large for memory.
fn check_search(
    rows: Rows,
    folds: &[Fold],
    betas: &[f64],
    classes: usize,
    tested: usize,
) -> Result<()> {
    let sound = |fold: &Fold| {
        !fold.train.is_empty() && fold.train.iter().chain(fold.test).all(|&i| i < rows.len())
    };
    if betas.is_empty() || tested == 0 || !folds.iter().all(sound) {
        return Err(Error::InvalidSearch { betas: betas.len(), folds: folds.len() });
    }
    let pairings = (classes as f64) * (betas.len() as f64).powi(2);
    let needed = pairings * (tested / 64 + classes * folds.len()) as f64 * 2.0;
    ensure_memory(needed, || format!("a search over {} betas for {classes} classes", betas.len()))
}

/// What every fold shares.
struct Search<'a> {
    rows: Rows<'a>,
    betas: &'a [f64],
    rule: Rule,
    options: Options,
    /// Reports that one more fit is done.
    tick: &'a (dyn Fn() + Sync),
}

impl Search<'_> {
    /// Fits each class's `trained` rows at every β. Gives the wins, and the largest duality gap.
    fn run_fold(
        &self,
        trained: Vec<Vec<usize>>,
        held_out: &[Vec<usize>],
        control: Control,
    ) -> Result<(Wins, f64)> {
        let Self { rows, betas, rule, options, tick } = *self;
        let present: Vec<usize> = (0..trained.len()).filter(|&k| !trained[k].is_empty()).collect();
        let samples = trained.into_iter().filter(|members| !members.is_empty());
        let samples: Vec<Sample> = samples.map(|members| Sample::of(rows, members, None)).collect();
        let test = held_out.concat();
        let (_, fits) = fit_classes(
            rows,
            samples,
            |_| betas,
            options,
            control,
            |_, fit| {
                let mut values = vec![0.0; test.len()];
                let intercept = rule.intercept(&fit);
                fit.ellipsoid.metric.score(rows.select(&test), &mut values, control)?;
                values.iter_mut().for_each(|value| *value = discriminant(intercept, *value));
                tick();
                Ok((values, fit.gap))
            },
        )?;
        let gap = fits.iter().flatten().map(|fit| fit.1).fold(0.0, f64::max);
        // A class that this fold never saw loses every row.
        let unseen = vec![f64::NEG_INFINITY; test.len()];
        let values = |k: usize, b: usize| {
            present.binary_search(&k).map_or(&unseen, |at| &fits[at][b].0).as_slice()
        };
        Ok((Wins::of(held_out, betas.len(), values), gap))
    }
}

/// Which held-out rows their own class wins, against each rival, for each two βs.
struct Wins {
    betas: usize,
    /// How many rows each class has.
    rows: Vec<usize>,
    /// By true class: one bit set over its rows for each own β, rival and rival's β.
    bits: Vec<Vec<u64>>,
}

impl Wins {
    /// From the discriminants `values(class, β)` of the `held_out` rows, one class after another.
    fn of<'a>(
        held_out: &[Vec<usize>],
        betas: usize,
        values: impl Fn(usize, usize) -> &'a [f64],
    ) -> Self {
        let rows: Vec<usize> = held_out.iter().map(Vec::len).collect();
        let mut bits = vec![Vec::new(); rows.len()];
        let mut start = 0;
        for (class, bits) in bits.iter_mut().enumerate() {
            let range = start..start + rows[class];
            for (own, rival) in
                (0..betas).flat_map(|own| (0..rows.len()).map(move |rival| (own, rival)))
            {
                for theirs in 0..betas {
                    let own = &values(class, own)[range.clone()];
                    let theirs = &values(rival, theirs)[range.clone()];
                    bits.extend(own.chunks(64).zip(theirs.chunks(64)).map(|(own, theirs)| {
                        let won = own
                            .iter()
                            .zip(theirs)
                            .map(|(a, b)| (class == rival) | (a > b) | (a == b) & (class < rival));
                        won.enumerate().fold(0, |word, (bit, won)| word | u64::from(won) << bit)
                    }));
                }
            }
            start = range.end;
        }
        Self { betas, rows, bits }
    }

    /// All the folds' rows, packed end to end.
    fn join(folds: Vec<Self>) -> Self {
        let betas = folds[0].betas;
        let classes = folds[0].rows.len();
        let rows: Vec<usize> =
            (0..classes).map(|k| folds.iter().map(|fold| fold.rows[k]).sum()).collect();
        let pack = |class: usize| {
            let words = rows[class].div_ceil(64);
            let mut bits = vec![0; betas * classes * betas * words];
            let mut start = 0;
            for fold in folds.iter().filter(|fold| fold.rows[class] > 0) {
                let sets = fold.bits[class].chunks_exact(fold.rows[class].div_ceil(64));
                for (joined, set) in bits.chunks_exact_mut(words).zip(sets) {
                    for (at, &word) in (start / 64..).zip(set) {
                        let wide = u128::from(word) << (start % 64);
                        joined[at] |= wide as u64;
                        joined[(at + 1).min(words - 1)] |= (wide >> 64) as u64;
                    }
                }
                start += fold.rows[class];
            }
            bits
        };
        Self { betas, bits: (0..classes).map(pack).collect(), rows }
    }

    fn words(&self) -> usize {
        self.rows.iter().map(|rows| rows.div_ceil(64)).sum()
    }

    fn wrong(&self, choice: &[usize]) -> usize {
        let wrong_in = |class: usize| {
            let words = self.rows[class].div_ceil(64);
            let own = &self.bits[class][choice[class] * choice.len() * self.betas * words..];
            let right = (0..words).map(|word| {
                let rivals = choice
                    .iter()
                    .enumerate()
                    .map(|(rival, b)| own[(rival * self.betas + b) * words + word]);
                rivals.fold(u64::MAX, |all, won| all & won).count_ones() as usize
            });
            self.rows[class] - right.sum::<usize>()
        };
        (0..choice.len()).map(wrong_in).sum()
    }

    fn grid(&self, betas: &[f64], control: Control) -> Result<(Vec<usize>, Vec<usize>)> {
        let classes = self.rows.len();
        let decode = |mut cell: usize, choice: &mut [usize]| {
            for b in choice.iter_mut().rev() {
                *b = cell % self.betas;
                cell /= self.betas;
            }
        };
        let cells = pieces(0..self.betas.pow(classes as u32), 1 + WORDS_PER_TASK / self.words());
        let errors = control.map(cells, |cells| {
            let mut choice = vec![0; classes];
            let wrong = |cell| {
                decode(cell, &mut choice);
                self.wrong(&choice)
            };
            Ok(cells.map(wrong).collect::<Vec<_>>())
        })?;
        let errors = errors.concat();
        let least = errors.iter().min();
        let tied = (0..errors.len()).filter(|&cell| Some(&errors[cell]) == least).map(|cell| {
            let mut choice = vec![0; classes];
            decode(cell, &mut choice);
            choice
        });
        let choice = tied.min_by(|a, b| total(a, betas).total_cmp(&total(b, betas)));
        Ok((choice.expect("the grid has a cell"), errors))
    }

    /// From each β common to all classes, changes one class's at a time while that helps.
    fn descend(&self, betas: &[f64], control: Control) -> Result<(Vec<usize>, Vec<usize>)> {
        let classes = self.rows.len();
        let line = |choice: &[usize], class: usize| -> Vec<usize> {
            let mut trial = choice.to_vec();
            let wrong = |b| {
                trial[class] = b;
                self.wrong(&trial)
            };
            (0..self.betas).map(wrong).collect()
        };
        let ends = control.map(0..self.betas, |common| {
            let mut choice = vec![common; classes];
            let mut unmoved = 0;
            for class in (0..classes).cycle() {
                control.check()?;
                let errors = line(&choice, class);
                let better = |&a: &usize, &b: &usize| {
                    errors[a].cmp(&errors[b]).then(betas[a].total_cmp(&betas[b]))
                };
                let best = (0..self.betas).min_by(better).expect("there is a beta");
                unmoved = if best == choice[class] { unmoved + 1 } else { 1 };
                choice[class] = best;
                if unmoved == classes {
                    break;
                }
            }
            Ok((self.wrong(&choice), total(&choice, betas), choice))
        })?;
        let best = ends.into_iter().min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let (.., choice) = best.expect("there is a beta");
        let errors = (0..classes).flat_map(|class| line(&choice, class)).collect();
        Ok((choice, errors))
    }
}

fn total(choice: &[usize], betas: &[f64]) -> f64 {
    choice.iter().map(|&b| betas[b]).sum()
}
