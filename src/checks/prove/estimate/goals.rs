//! Shows that an estimate is small or negative, by trying each way that its unknowns can come about.

use super::{Estimate, Estimator, Unknown};
use crate::analysis::values::{Predicate, Term, Value};
use crate::flow::NodeId;

/// How many cases of one question are tried.
const MOST_CASES: usize = 2_000;

/// That an estimate is no further from zero than `limit`, but for its slack. With no limit: that it
/// is below zero.
#[derive(Clone, Debug)]
pub(in crate::checks::prove) struct Goal {
    estimate: Estimate,
    limit: Option<f64>,
}

impl Goal {
    pub fn small(estimate: Estimate, limit: f64) -> Goal {
        Goal { estimate, limit: Some(limit) }
    }

    pub fn negative(estimate: Estimate) -> Goal {
        Goal { estimate, limit: None }
    }

    fn is_met(&self) -> bool {
        /// Each rounding on the way adds its slack, though most of them cancel.
        const MOST_ROUNDINGS: f64 = 16.0;
        let Estimate { constant, slack, parts } = &self.estimate;
        parts.is_empty()
            && self.limit.map_or(constant + slack < 0.0, |limit| {
                constant.abs() <= limit + slack && *slack <= MOST_ROUNDINGS * limit
            })
    }
}

/// The paths that a question is about.
pub(in crate::checks::prove) struct Paths<'a> {
    /// The nodes that lie after the earlier loop, from which alone a join there is reached.
    pub after: &'a [bool],
    /// The nodes that lead to the later loop.
    pub before: &'a [bool],
    /// That loop's header. The loops around it have not ended.
    pub header: NodeId,
    /// Whether every loop is taken to be on its first trip.
    pub are_first_trips: bool,
}

/// One way in which a join or a select can go, or a loop can end.
#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Edge(NodeId, NodeId),
    Arm(Predicate, bool),
    Exit(usize, usize),
    FirstTrip,
}

impl Estimator<'_> {
    /// Whether, however `paths` go, one of `goals` is met.
    pub fn meets(&self, goals: Vec<Goal>, paths: &Paths<'_>) -> bool {
        self.meets_after(goals, paths, &mut Vec::new(), &mut { MOST_CASES })
    }

    fn meets_after(
        &self,
        goals: Vec<Goal>,
        paths: &Paths<'_>,
        made: &mut Vec<Choice>,
        cases: &mut usize,
    ) -> bool {
        if goals.iter().any(Goal::is_met) {
            return true;
        }
        let unknowns = goals.iter().flat_map(|goal| &goal.estimate.parts).map(|part| part.0);
        let latest = unknowns.filter_map(|it| Some((self.rank(it, paths)?, it))).max();
        let Some((_, unknown)) = latest.filter(|_| *cases > 0 && made.len() < MOST_CASES / 16)
        else {
            return false;
        };
        *cases -= 1;
        let mut ways = self.ways(unknown, paths);
        if ways.iter().any(|(choice, _)| made.contains(choice)) {
            ways.retain(|(choice, _)| made.contains(choice));
        }
        !ways.is_empty()
            && ways.into_iter().all(|(choice, meaning)| {
                let replace = |Goal { estimate, limit }: &Goal| {
                    let mut estimate = estimate.clone();
                    let factor = estimate.take(unknown);
                    Goal { estimate: estimate.plus(&meaning, factor), limit: *limit }
                };
                made.push(choice);
                let is_met =
                    self.meets_after(goals.iter().map(replace).collect(), paths, made, cases);
                made.pop();
                is_met
            })
    }

    /// For an unknown that can be put in terms of earlier ones: how late it is settled.
    fn rank(&self, unknown: Unknown, paths: &Paths<'_>) -> Option<(NodeId, u8)> {
        let loops = &self.analysis.loops.all;
        match unknown {
            Unknown::Trips(_) | Unknown::Travel(..) if paths.are_first_trips => {
                Some((NodeId::MAX, 0))
            }
            Unknown::Start(join) => Some((self.terms().properties(join).born?, 0)),
            Unknown::Trips(index) if !loops[index].contains(paths.header) => {
                (!self.ways(unknown, paths).is_empty()).then(|| (loops[index].nodes[0], 1))
            }
            Unknown::Value(value) if matches!(self.terms().term(value), Term::Select(..)) => {
                Some((self.terms().properties(value).born.unwrap_or(0), 2))
            }
            _ => None,
        }
    }

    /// What `unknown` is in each case.
    fn ways(&self, unknown: Unknown, paths: &Paths<'_>) -> Vec<(Choice, Estimate)> {
        match unknown {
            Unknown::Trips(_) | Unknown::Travel(..) if paths.are_first_trips => {
                vec![(Choice::FirstTrip, Estimate::default())]
            }
            Unknown::Trips(index) => {
                let exits = self.exits(index).into_iter().enumerate();
                // One that the data can end may have made any number of trips.
                let taken = exits.filter(|(_, (to, _))| paths.before[*to]);
                let counted = taken.map(|(at, (_, trips))| Some((Choice::Exit(index, at), trips?)));
                counted.collect::<Option<_>>().unwrap_or_default()
            }
            Unknown::Start(value) | Unknown::Value(value) => match self.terms().term(value) {
                Term::Join { node, .. } => {
                    let mut entries = self.entries(value, node);
                    let is_after =
                        |it: &(NodeId, NodeId, Value)| paths.after.get(it.0) == Some(&true);
                    if entries.iter().any(is_after) {
                        entries.retain(is_after);
                    }
                    entries
                        .into_iter()
                        .map(|(from, to, it)| (Choice::Edge(from, to), self.of(it)))
                        .collect()
                }
                Term::Select(predicate, then, otherwise) => {
                    let arms = [(true, then), (false, otherwise)];
                    arms.map(|(holds, arm)| (Choice::Arm(predicate, holds), self.of(arm))).into()
                }
                _ => Vec::new(),
            },
            Unknown::Memory(_) | Unknown::Travel(..) => Vec::new(),
        }
    }
}
