//! The most exposed route to each instruction that a processor cannot run.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::guards::Exposure;
use super::survey::{NodeId, Survey};
use super::trial::{Edge, Trial, Vertex};
use crate::machine::Feature;

/// One step of a route: a function or a table, and how the one before leads to it.
#[derive(Clone, Copy)]
pub(super) struct Hop {
    pub node: NodeId,
    pub way: Option<Edge>,
}

pub(super) struct Fault {
    /// `None` if it cannot be decoded.
    pub feature: Option<Feature>,
    pub address: u64,
    pub exposure: Exposure,
    /// Whether its route may pass tests for other features.
    pub is_mistaken: bool,
    pub route: Vec<Hop>,
}

impl Fault {
    pub fn node(&self) -> NodeId {
        self.route[self.route.len() - 1].node
    }
}

/// For each vertex that is reached: its exposure, and its neighbour on the best way there.
type Spread = FxHashMap<Vertex, (Exposure, Option<(Vertex, Edge)>)>;

/// Visits each vertex once, by its most exposed and then its shortest way.
fn spread<I: Iterator<Item = (Vertex, Edge)>>(
    starts: impl Iterator<Item = (Vertex, Exposure)>,
    neighbours: impl Fn(Vertex) -> I,
) -> Spread {
    let (mut found, mut queues) = (Spread::default(), [const { VecDeque::new() }; 3]);
    starts.for_each(|(start, exposure)| queues[exposure as usize].push_back((start, None)));
    for exposure in [Exposure::Open, Exposure::Doubtful, Exposure::Assumed] {
        while let Some((vertex, way)) = queues[exposure as usize].pop_front() {
            if found.contains_key(&vertex) {
                continue;
            }
            found.insert(vertex, (exposure, way));
            for (next, edge) in neighbours(vertex).filter(|it| !found.contains_key(&it.0)) {
                queues[exposure.min(edge.exposure) as usize]
                    .push_back((next, Some((vertex, edge))));
            }
        }
    }
    found
}

fn spread_from(
    survey: &Survey,
    trial: &Trial,
    roots: &[NodeId],
    vouched: &FxHashSet<NodeId>,
) -> Spread {
    let matters =
        |vertex| trial.may_lead_to_site(survey, vertex) && !vouched.contains(&trial.node(vertex));
    let roots = roots.iter().filter(|&&root| matters(root));
    spread(roots.filter_map(|&root| Some((root, trial.opening(root)?))), |vertex| {
        trial.edges(survey, vertex).filter(|it| matters(it.to)).filter_map(move |mut edge| {
            if !edge.is_call && survey.start() == Some(vertex) {
                edge.exposure = edge.exposure.min(trial.opening(edge.to)?);
            }
            Some((edge.to, edge))
        })
    })
}

/// The vertices on the routes from `roots` to any site.
pub(super) fn reached_from(
    survey: &Survey,
    trial: &Trial,
    roots: &[NodeId],
    vouched: &FxHashSet<NodeId>,
) -> impl Iterator<Item = Vertex> + use<> {
    spread_from(survey, trial, roots, vouched).into_keys()
}

/// Each function's fault that `roots` lead to, by no route through the `vouched`.
pub(super) fn faults_from(
    survey: &Survey,
    trial: &Trial,
    roots: &[NodeId],
    vouched: &FxHashSet<NodeId>,
) -> Vec<Fault> {
    /// Longer routes are cut at their start, as all of them together could be far larger than the file.
    const LONGEST: usize = 64;
    let reached = spread_from(survey, trial, roots, vouched);
    let fault = |(&vertex, &(exposure, _)): (&Vertex, &(Exposure, _))| {
        let (address, own) = trial.fault(survey, vertex)?;
        let vertices =
            std::iter::successors(Some(vertex), |at| Some(reached[at].1?.0)).take(LONGEST);
        let mut route = Vec::from_iter(
            vertices.map(|at| Hop { node: trial.node(at), way: reached[&at].1.map(|it| it.1) }),
        );
        route.reverse();
        Some(Fault {
            feature: trial.lacks.clone(),
            address,
            exposure: exposure.min(own),
            is_mistaken: trial.is_strict,
            route,
        })
    };
    reached.iter().filter_map(fault).collect()
}

/// For each vertex, its worst fault. It is worked out once for any number of functions.
pub(super) struct WaysToFaults(Spread);

impl WaysToFaults {
    pub fn of(survey: &Survey, trial: &Trial) -> WaysToFaults {
        let mut referrers: FxHashMap<Vertex, Vec<(Vertex, Edge)>> = FxHashMap::default();
        for (vertex, _) in trial.live() {
            for edge in
                trial.edges(survey, vertex).filter(|it| trial.may_lead_to_site(survey, it.to))
            {
                referrers.entry(edge.to).or_default().push((vertex, edge));
            }
        }
        let starts =
            trial.live().filter_map(|(vertex, _)| Some((vertex, trial.fault(survey, vertex)?.1)));
        WaysToFaults(spread(starts, |vertex| referrers.get(&vertex).into_iter().flatten().copied()))
    }

    pub fn fault_from(&self, survey: &Survey, trial: &Trial, start: NodeId) -> Option<Fault> {
        let (exposure, mut next) = *self.0.get(&start)?;
        let (mut route, mut last) = (vec![Hop { node: start, way: None }], start);
        while let Some((vertex, edge)) = next {
            route.push(Hop { node: trial.node(vertex), way: Some(edge) });
            (last, next) = (vertex, self.0[&vertex].1);
        }
        Some(Fault {
            feature: trial.lacks.clone(),
            address: trial.fault(survey, last)?.0,
            exposure,
            is_mistaken: trial.is_strict,
            route,
        })
    }
}
