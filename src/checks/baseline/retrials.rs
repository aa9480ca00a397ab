//! Costlier ways to see what guards the faults of a trial.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::guards::Exposure;
use super::interpreter::{FUEL, Interpreter};
use super::learning::SETTER;
use super::owners::Owners;
use super::routes::faults_from;
use super::survey::NodeId;
use super::tags::Tags;
use super::trial::Trial;
use super::walks::is_constant;
use super::world::World;

impl Interpreter<'_> {
    /// Tags and walks count only if they leave no fault. They have fuel of their own, so that what
    /// follows has no less.
    pub fn retry(&mut self, trials: &mut [Trial], roots: &[NodeId]) {
        let (survey, fuel) = (self.survey, self.fuel);
        let mut faulty = Vec::from_iter(trials.iter_mut().filter(|it| it.worst(survey).is_some()));
        if fuel == 0 || faulty.is_empty() {
            return;
        }
        self.fuel = FUEL;
        self.retry_with_tags(&mut faulty, roots);
        // What a table leads to is only ever in doubt.
        faulty.retain(|trial| {
            let worst = faults_from(survey, trial, roots, &FxHashSet::default())
                .into_iter()
                .map(|it| it.exposure)
                .max();
            worst == Some(Exposure::Doubtful)
        });
        self.retry_with_walks(&mut faulty, roots);
        self.fuel = fuel;
    }

    /// Repeats the trials that fail, to find the guards that are too costly to look for everywhere.
    pub fn look_closer(&mut self, first: &Trial, trials: &mut [Trial], roots: &[NodeId]) {
        const MOST_FUNCTIONS: usize = 200;
        let (survey, fuel) = (self.survey, self.fuel);
        let (mut failing, mut on_routes) = (Vec::new(), FxHashSet::default());
        for trial in trials.iter_mut().filter(|it| it.worst(survey).is_some()) {
            let mut faults = faults_from(survey, trial, roots, &FxHashSet::default());
            faults.retain(|it| it.exposure == Exposure::Open);
            on_routes.extend(faults.iter().flat_map(|it| &it.route).map(|it| it.node));
            failing.extend((!faults.is_empty()).then_some(trial));
        }
        if fuel == 0
            || failing.is_empty()
            || self.leads.sources.is_empty()
            || on_routes.len() > MOST_FUNCTIONS
        {
            return;
        }
        on_routes
            .into_iter()
            .filter(|&it| !survey.nodes[it].is_data)
            .for_each(|it| self.leads.interpret(it));
        (self.leads.steering, self.leads.has_news) = (Some(self.find_steering(first)), true);
        self.fuel = FUEL / 8;
        self.courses.clear();
        for trial in failing {
            let Some(lacks) = trial.lacks.clone() else { continue };
            let closer = self.try_without(&lacks, roots);
            if self.fuel == 0 {
                self.leads.steering = None;
                break;
            }
            *trial = closer;
        }
        self.fuel = fuel;
    }

    fn retry_with_tags(&mut self, trials: &mut [&mut Trial], roots: &[NodeId]) {
        let abi = self.code.target.abi;
        // A result that is made through a register of its own is not traced.
        if !self.makers.iter().any(|it| it.may_be_tag())
            || !abi.arguments.contains(&abi.indirect_result)
        {
            return;
        }
        let mut tags = Tags::new(Owners::of_words(self.code, self.survey));
        for trial in trials {
            let Some(lacks) = trial.lacks.clone() else { continue };
            if self.try_without(&lacks, roots).is_exhausted {
                return;
            }
            let mut world = World::without(trial.lacks.clone());
            world.ruled_out.extend(tags.rule_out(&self.makers, &self.visits, &lacks));
            if !world.ruled_out.is_empty() {
                let better = self.settle(world, roots);
                self.adopt(trial, better);
            }
        }
    }

    fn retry_with_walks(&mut self, trials: &mut [&mut Trial], roots: &[NodeId]) {
        let walkers = FxHashSet::from_iter(trials.iter().flat_map(|it| self.walkers_before(it)));
        if walkers.is_empty() {
            return;
        }
        for &node in &walkers {
            self.leads.interpret(node);
            self.courses.remove(&node);
        }
        self.leads.walkers = walkers;
        for trial in trials {
            let Some(lacks) = trial.lacks.clone() else { continue };
            let better = self.try_without(&lacks, roots);
            self.adopt(trial, better);
        }
        for node in std::mem::take(&mut self.leads.walkers) {
            self.courses.remove(&node);
        }
    }

    fn adopt(&self, trial: &mut Trial, better: Trial) {
        if !self.leads.has_news && self.fuel > 0 && better.worst(self.survey).is_none() {
            *trial = better;
        }
    }

    /// The functions nearest to the faults of `trial` that take the address of a table on the way,
    /// where they call a test of the processor or the table holds one.
    fn walkers_before(&self, trial: &Trial) -> Vec<NodeId> {
        const MOST_STEPS: usize = 8;
        const MOST_WALKERS: usize = 4;
        let (survey, leads) = (self.survey, &self.leads);
        let caches = leads.caches.iter().map(|it| it.offset as u64..it.end() as u64);
        let readers =
            FxHashSet::from_iter(caches.flat_map(|it| survey.touches_in(it)).map(|it| it.node));
        let is_test = |node: NodeId| {
            leads.knowers.contains(&node)
                || readers.contains(&node) && survey.nodes[node].instructions <= SETTER
        };
        let mut pending = VecDeque::from_iter(trial.faulty(survey).map(|it| (it.0, 0)));
        let (mut seen, mut walkers) = (FxHashSet::default(), Vec::new());
        while let Some((id, steps)) = pending.pop_front().filter(|_| walkers.len() < MOST_WALKERS) {
            let node = &survey.nodes[id];
            let is_table = node.is_data && is_constant(self.code.image, node.address);
            for user in survey.referrers[id].iter().map(|it| it.0 as NodeId) {
                let is_walker = is_table
                    && !survey.nodes[user].is_data
                    && (node.links.iter().any(|it| is_test(it.to))
                        || survey.nodes[user].links.iter().any(|it| it.is_call && is_test(it.to)));
                if is_walker && trial.exposures[user] > Some(Exposure::Assumed) {
                    walkers.extend((!walkers.contains(&user)).then_some(user));
                } else if steps < MOST_STEPS && seen.insert(user) {
                    pending.push_back((user, steps + 1));
                }
            }
        }
        walkers
    }
}
