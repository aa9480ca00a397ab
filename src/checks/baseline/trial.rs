//! What can run on a processor that lacks one feature.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::course::Context;
use super::gates::{OPEN, Opening};
use super::guards::Exposure;
use super::interpreter::Interpreter;
use super::learning::{FieldStores, SETTER};
use super::routes::{Fault, faults_from};
use super::sightings::makers;
use super::survey::{NodeId, Site, Survey};
use super::value::Origin;
use super::world::World;
use crate::base::order::distinct;
use crate::base::progress::Progress;
use crate::machine::Feature;

/// A node, or past those, a node in one context.
pub(super) type Vertex = usize;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub to: Vertex,
    pub is_call: bool,
    pub exposure: Exposure,
}

struct Interpreted {
    node: NodeId,
    edges: Vec<Edge>,
    sites: Vec<(Site, Exposure)>,
}

pub(super) struct Trial {
    pub lacks: Option<Feature>,
    interpreted: FxHashMap<Vertex, Interpreted>,
    /// `None` for a vertex that cannot run.
    pub exposures: Vec<Option<Exposure>>,
    /// Whether any code that can run tests the processor.
    has_tests: bool,
    /// Whether the tests were too many to follow, so that all code is taken to run.
    pub is_exhausted: bool,
    /// Whether tests for other features count as no tests.
    pub is_strict: bool,
    /// Whether a setting can override a word of features.
    pub has_setting: bool,
    /// Whether some jump is taken to be on a tag.
    pub trusts_tags: bool,
    /// Whether some table is run record by record.
    pub trusts_walks: bool,
    /// The entries that a constructor holds back.
    late: FxHashMap<NodeId, Opening>,
    /// The tests of known bits that go only one way.
    decided: Vec<u64>,
    field_stores: FieldStores,
}

impl Trial {
    pub fn node(&self, vertex: Vertex) -> NodeId {
        self.interpreted.get(&vertex).map_or(vertex, |it| it.node)
    }

    /// How surely the loader, or the entry point, starts the code at `entry`.
    pub fn opening(&self, entry: NodeId) -> Opening {
        self.late.get(&entry).copied().unwrap_or(OPEN)
    }

    pub fn trusts_constructors(&self) -> bool {
        self.late.values().any(|&it| it == Some(Exposure::Assumed))
    }

    /// Whether it may have a route to some site. A table that it is lent may give it one.
    pub fn may_lead_to_site(&self, survey: &Survey, vertex: Vertex) -> bool {
        survey.leads_to_site[self.node(vertex)] || self.trusts_walks && vertex >= survey.nodes.len()
    }

    pub fn edges<'s>(
        &'s self,
        survey: &'s Survey,
        vertex: Vertex,
    ) -> impl Iterator<Item = Edge> + 's {
        let own = self.interpreted.get(&vertex);
        let links = if own.is_some() { &[][..] } else { &survey.nodes[vertex].links };
        let is_data = own.is_none() && survey.nodes[vertex].is_data;
        let plain = links.iter().map(move |link| {
            // An entry of a table may be there for a test to choose.
            let may_be_chosen = self.has_tests && is_data && !survey.nodes[link.to].is_data;
            let most = if may_be_chosen { Exposure::Doubtful } else { Exposure::Open };
            Edge { to: link.to, is_call: link.is_call, exposure: link.exposure.min(most) }
        });
        own.into_iter().flat_map(|it| it.edges.iter().copied()).chain(plain)
    }

    pub fn sites<'s>(
        &'s self,
        survey: &'s Survey,
        vertex: Vertex,
    ) -> impl Iterator<Item = (&'s Site, Exposure)> {
        let own = self.interpreted.get(&vertex);
        let plain = if own.is_some() { &[][..] } else { &survey.nodes[vertex].sites };
        let graded = own
            .into_iter()
            .flat_map(|it| it.sites.iter().map(|(site, exposure)| (site, *exposure)));
        graded.chain(plain.iter().map(|site| (site, Exposure::Open)))
    }

    /// Its instruction that the processor cannot run.
    pub fn fault(&self, survey: &Survey, vertex: Vertex) -> Option<(u64, Exposure)> {
        let found = self.sites(survey, vertex).find(|(site, _)| site.feature == self.lacks);
        let id = self.node(vertex);
        let is_vouched =
            self.lacks.as_ref().is_some_and(|it| survey.nodes[id].vouched.contains(it));
        let most = match self.is_exhausted {
            _ if is_vouched => Exposure::Assumed,
            true => Exposure::Doubtful,
            false => Exposure::Open,
        };
        found.map(|(site, exposure)| (site.address, exposure.min(most)))
    }

    /// Each function with a fault that no assumption covers.
    pub fn faulty<'s>(&'s self, survey: &'s Survey) -> impl Iterator<Item = (NodeId, Exposure)> {
        let graded = self.live().filter_map(|(vertex, exposure)| {
            Some((self.node(vertex), self.fault(survey, vertex)?.1.min(exposure)))
        });
        graded.filter(|it| it.1 > Exposure::Assumed)
    }

    pub fn worst(&self, survey: &Survey) -> Option<Exposure> {
        self.faulty(survey).map(|it| it.1).max()
    }

    pub fn live(&self) -> impl Iterator<Item = (Vertex, Exposure)> {
        self.exposures
            .iter()
            .enumerate()
            .filter_map(|(vertex, exposure)| Some((vertex, (*exposure)?)))
    }
}

impl Interpreter<'_> {
    /// Finds where the processor's answers go, with every feature in doubt.
    pub fn explore(&mut self, roots: &[NodeId]) -> Trial {
        self.world = World::without(None);
        loop {
            self.leads.stale.drain(..).for_each(|node| _ = self.courses.remove(&node));
            self.leads.has_news = false;
            let (trial, has_grown) = self.round(roots);
            if self.leads.has_news || has_grown {
                continue;
            } else if !std::mem::take(&mut self.leads.is_outdated) {
                self.field_stores = trial.field_stores.clone();
                self.makers = makers(&self.visits);
                return trial;
            }
            // Any course may have been worked out before a lead that bears on it was found.
            self.courses.clear();
        }
    }

    /// A trial without each of the `features`, once the `first` has explored them.
    pub fn try_all(&mut self, first: &Trial, features: &[Feature], roots: &[NodeId]) -> Vec<Trial> {
        let progress = Progress::start("trying older CPUs", features.len());
        let mut trials =
            Vec::from_iter(features.iter().map(|it| progress.step(self.try_without(it, roots))));
        // A further look can find flags that the last one's functions pass on.
        for _ in 0..3 {
            let has_faults =
                Vec::from_iter(trials.iter().map(|trial| self.look_around_faults(trial, roots)));
            if !self.leads.has_news {
                break;
            }
            for ((trial, feature), _) in
                trials.iter_mut().zip(features).zip(has_faults).filter(|it| it.1)
            {
                match self.try_without(feature, roots) {
                    Trial { is_exhausted: true, .. } => trial.is_exhausted = true,
                    better => *trial = better,
                }
            }
        }
        self.retry(&mut trials, roots);
        self.look_closer(first, &mut trials, roots);
        let strict = self.try_strictly(&trials, roots);
        trials.extend(strict);
        trials
    }

    /// Repeats the `trials` that leave doubt, to find what only a test for the wrong feature guards.
    /// A test that some processor decides is read in full, so it truly goes either way on another.
    fn try_strictly(&mut self, trials: &[Trial], roots: &[NodeId]) -> Vec<Trial> {
        let survey = self.survey;
        let worst = |trial: &Trial| trial.worst(survey);
        let doubtful =
            Vec::from_iter(trials.iter().filter(|it| worst(it) == Some(Exposure::Doubtful)));
        if doubtful.is_empty() || self.fuel == 0 {
            return Vec::new();
        }
        let oldest = self.settle(World::oldest(), roots);
        self.leads.exact_tests =
            trials.iter().chain([&oldest]).flat_map(|it| it.decided.iter().copied()).collect();
        self.courses.clear();
        let repeat = |trial: &Trial| Trial {
            is_strict: true,
            ..self.settle(World::without(trial.lacks.clone()), roots)
        };
        doubtful.into_iter().map(repeat).filter(|it| worst(it) == Some(Exposure::Open)).collect()
    }

    pub fn settle(&mut self, world: World, roots: &[NodeId]) -> Trial {
        self.world = world;
        loop {
            if let (trial, false) = self.round(roots) {
                return trial;
            }
        }
    }

    pub fn try_without(&mut self, feature: &Feature, roots: &[NodeId]) -> Trial {
        loop {
            if self.leads.has_news {
                self.explore(roots);
            }
            let trial = self.settle(World::without(Some(feature.clone())), roots);
            if !self.leads.has_news {
                return trial;
            }
        }
    }

    /// Has the code on the ways to a fault interpreted, if it may read a flag from an object or pass
    /// a constant for one. Nothing points to such code beforehand. Says whether there
    /// is any fault.
    fn look_around_faults(&mut self, trial: &Trial, roots: &[NodeId]) -> bool {
        const NEAR: usize = 2;
        const MOST_STEPS: usize = 6;
        const MOST_FUNCTIONS: usize = 600;
        let (survey, leads) = (self.survey, &mut self.leads);
        let is_exposed = |exposure: Option<Exposure>| exposure > Some(Exposure::Assumed);
        let mut pending = VecDeque::from_iter(trial.faulty(survey).map(|it| (it.0, 0)));
        // With too many to look around, those that would fail come first.
        if pending.len() > MOST_FUNCTIONS / 2 {
            let faults = faults_from(survey, trial, roots, &FxHashSet::default());
            let open =
                distinct(faults.iter().filter(|it| it.exposure == Exposure::Open).map(Fault::node));
            if !open.is_empty() {
                pending = open.into_iter().map(|it| (it, 0)).collect();
            }
        }
        for (key @ &(node, at, slot), value) in
            self.field_stores.iter().filter(|_| !pending.is_empty())
        {
            let may_tell =
                value.origin != Origin::Features || trial.field_stores.get(key) != Some(value);
            if may_tell && leads.add_field(slot.as_field(), at) {
                self.owners.add(node, at, slot).into_iter().for_each(|it| leads.interpret(it));
            }
        }
        let exposed =
            trial.interpreted.iter().filter(|it| is_exposed(trial.exposures[*it.0])).flat_map(
                |(_, from)| {
                    let edges = from.edges.iter().filter(|it| it.exposure > Exposure::Assumed);
                    edges.map(|it| (from.node, trial.node(it.to)))
                },
            );
        let exposed = FxHashSet::from_iter(exposed);
        let mut seen = FxHashSet::default();
        while let Some((node, steps)) = pending.pop_front() {
            if seen.len() == MOST_FUNCTIONS || !seen.insert(node) {
                continue;
            }
            let is_near = (trial.has_tests || !leads.caches.is_empty()) && steps <= NEAR;
            if (is_near || !leads.fields.is_empty()) && !survey.nodes[node].is_data {
                leads.interpret(node);
                if is_near && leads.near_faults.insert(node) {
                    leads.has_news = true;
                    leads.stale.push(node);
                }
            }
            for referrer in survey.referrers[node].iter().map(|it| it.0 as NodeId) {
                let leads_there = exposed.contains(&(referrer, node))
                    || is_exposed(trial.exposures[referrer])
                        && !trial.interpreted.contains_key(&referrer);
                if steps < MOST_STEPS && leads_there {
                    pending.push_back((referrer, steps + 1));
                    if leads.flag_arguments.contains_key(&node) && !survey.nodes[referrer].is_data {
                        leads.interpret(referrer);
                    }
                }
            }
        }
        !seen.is_empty()
    }

    /// Visits all that can run, the most exposed first. Says whether any variable can now hold more.
    fn round(&mut self, roots: &[NodeId]) -> (Trial, bool) {
        let (survey, mut has_grown) = (self.survey, false);
        self.world.round += 1;
        self.visits.clear();
        let mut trial = Trial {
            lacks: self.world.lacks.clone(),
            interpreted: FxHashMap::default(),
            exposures: vec![None; survey.nodes.len()],
            has_tests: false,
            is_exhausted: self.fuel == 0,
            is_strict: false,
            has_setting: false,
            trusts_tags: !self.world.ruled_out.is_empty(),
            trusts_walks: !self.leads.walkers.is_empty(),
            late: self.late_entries(),
            decided: Vec::new(),
            field_stores: FieldStores::new(),
        };
        let mut vertices: FxHashMap<(NodeId, Context), Vertex> = FxHashMap::default();
        let mut contexts: Vec<(NodeId, Context)> = Vec::new();
        let mut queues =
            [VecDeque::new(), VecDeque::new(), VecDeque::from_iter(roots.iter().copied())];
        let (no_context, entered) =
            (Context::default(), FxHashSet::from_iter(roots.iter().copied()));
        for exposure in [Exposure::Open, Exposure::Doubtful, Exposure::Assumed] {
            while let Some(vertex) = queues[exposure as usize].pop_front() {
                if trial.exposures[vertex].is_some() {
                    continue;
                }
                trial.exposures[vertex] = Some(exposure);
                let (node, context) = match vertex.checked_sub(survey.nodes.len()) {
                    Some(index) => (contexts[index].0, &contexts[index].1),
                    None => (vertex, &no_context),
                };
                let is_followed = node != vertex || self.leads.interpreted.contains(&node);
                let course = is_followed.then(|| self.course(node, context)).flatten();
                self.visits.push((node, course.clone()));
                let Some(course) = course else {
                    if node != vertex {
                        let edges =
                            vec![Edge { to: node, is_call: true, exposure: Exposure::Open }];
                        trial
                            .interpreted
                            .insert(vertex, Interpreted { node, edges, sites: Vec::new() });
                        queues[exposure as usize].push_back(node);
                    } else {
                        for link in &survey.nodes[node].links {
                            trial.has_tests |=
                                survey.nodes[node].is_data && self.leads.knowers.contains(&link.to);
                            queues[exposure.min(link.exposure) as usize].push_back(link.to);
                        }
                    }
                    continue;
                };
                let has_unseen_callers =
                    entered.contains(&node) || self.owners.has_unseen_callers(node);
                has_grown |= self.learn(
                    node,
                    context,
                    &course,
                    exposure,
                    has_unseen_callers,
                    &mut trial.field_stores,
                );
                trial.has_tests |= course.tests || survey.nodes[node].probes;
                trial.decided.extend(&course.decided);
                let mut edges = Vec::with_capacity(course.passages.len());
                for passage in &course.passages {
                    let mut to = passage.to;
                    if !passage.context.is_empty() {
                        to = *vertices.entry((to, passage.context.clone())).or_insert_with_key(
                            |key| {
                                contexts.push(key.clone());
                                trial.exposures.push(None);
                                trial.exposures.len() - 1
                            },
                        );
                    }
                    let is_setter =
                        passage.is_call && survey.nodes[passage.to].instructions <= SETTER;
                    if is_setter
                        && passage.exposure != Exposure::Open
                        && survey.nodes[passage.to].stores
                    {
                        self.leads.interpret(passage.to);
                    }
                    edges.push(Edge { to, is_call: passage.is_call, exposure: passage.exposure });
                    queues[exposure.min(passage.exposure) as usize].push_back(to);
                }
                trial
                    .interpreted
                    .insert(vertex, Interpreted { node, edges, sites: course.sites.clone() });
            }
        }
        trial.has_setting = self.world.has_setting();
        let edges: usize = trial.interpreted.values().map(|it| 1 + it.edges.len()).sum();
        self.fuel = self.fuel.saturating_sub(edges);
        let has_run_out = self.fuel == 0 && !trial.is_exhausted;
        (trial, has_grown || has_run_out)
    }
}
