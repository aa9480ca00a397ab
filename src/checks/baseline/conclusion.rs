//! Makes the course of one call from what its blocks did.

use std::collections::BTreeMap;

use super::activation::{Activation, Events, Prepared};
use super::course::{Context, Course, Passage};
use super::gates::OPEN;
use super::guards::{self, Exposure};
use super::offers::withdraw_offers;
use super::routine::{Block, Routine};
use super::runtimes::is_helper_of_atomics;
use super::sightings::Sighting;
use super::state::State;
use super::value::{Base, Origin, Value};
use super::walks::Runs;
use crate::image::EntryKind;

impl Activation<'_, '_> {
    pub fn conclude(
        &mut self,
        prepared: &Prepared,
        starts: &[usize],
        runs: &Runs,
        mut events: Vec<Option<Events>>,
    ) -> Course {
        let survey = self.interpreter.survey;
        let has_offers =
            events.iter().flatten().flat_map(|it| &it.passages).any(|it| it.filed.is_some());
        if has_offers
            && !self.is_walker
            && survey.referrers[self.node].is_empty()
            && survey.entries.contains(&(EntryKind::Export, self.node))
        {
            self.interpreter.trusts_offers |=
                withdraw_offers(&prepared.routine.blocks, &mut events);
        }
        let junction =
            |it: &Option<Events>| it.as_ref().map(|it| it.junction.clone()).unwrap_or_default();
        // The runs of a block are graded as one, and so are those that hand on the same address: a
        // test that only chooses among them guards nothing.
        let mut goals = vec![Vec::new(); prepared.routine.blocks.len()];
        runs.all.iter().enumerate().for_each(|(run, it)| goals[it.0].push(run));
        let mut shared = BTreeMap::new();
        for (run, own) in events.iter().enumerate().filter(|_| self.is_walker) {
            for it in own.iter().flat_map(|it| &it.passages) {
                let goal = *shared.entry((it.to, it.exposure)).or_insert(goals.len());
                goals.resize(goals.len().max(goal + 1), Vec::new());
                goals[goal].push(run);
            }
        }
        let mut junctions = Vec::from_iter(events.iter().map(junction));
        goals.push(vec![guards::add_return(&mut junctions)]);
        let grades = guards::grade(&junctions, starts, &goals);
        let may_imply = !self.inputs.values().any(|value| value.is_guess)
            && !is_helper_of_atomics(&survey.nodes[self.node]);
        let mut course = Course { tests: self.tests, parses: self.parses, ..Course::default() };
        let has_answers = self.tests || self.interpreter.leads.sources.contains(&self.node);
        let mut exit: Option<State> = None;
        let Routine { body, blocks, .. } = &prepared.routine;
        let last = body.items.last().map_or(0, |it| it.end() - 1);
        let exposure_at = |address| {
            let index = body.index_of(address)? as usize;
            let is_before = |block: &Block| !block.items.is_empty() && block.items.end <= index;
            Some(grades.get(blocks.partition_point(is_before))?.0)
        };
        for (&(block, _), events) in runs.all.iter().zip(events) {
            let Some(events) = events else { continue };
            let (block, (exposure, control)) = (&blocks[block], grades[block]);
            let steps = prepared.steps[block.items.clone()].iter();
            let steps = steps.take_while(|it| events.end.is_none_or(|end| it.address <= end));
            let sites = steps.flat_map(|step| &step.sites);
            course.sites.extend(sites.map(|site| (site.clone(), exposure)));
            let graded = |it: Passage| {
                let exposure =
                    shared.get(&(it.to, it.exposure)).map_or(exposure, |&it| grades[it].0);
                let where_taken = exposure_at(it.from).unwrap_or(exposure);
                Passage { exposure: it.exposure.min(exposure).min(where_taken), ..it }
            };
            course.passages.extend(events.passages.into_iter().map(graded));
            course.lent.extend(
                events.lent.into_iter().filter(|_| has_answers || control != Origin::Program),
            );
            course.decided.extend(events.decided);
            course.switches.extend(events.switch);
            let placed = |it: Sighting| Sighting {
                is_chosen: it.is_chosen || control == Origin::Features,
                ..it
            };
            course.sightings.extend(events.sightings.into_iter().map(placed));
            for mut store in events.stores {
                let value = &store.value;
                if control != Origin::Program && !value.is_from_processor() && may_imply {
                    (store.value, store.is_implied) = (store.value.chosen_by(control), true);
                }
                course.stores.push(store);
            }
            match (&mut exit, events.exit) {
                (Some(all), Some(own)) => {
                    _ = all.merge(&own, 0, false, &mut self.interpreter.leads.overrides, last)
                }
                (all, own) => *all = all.take().or(own),
            }
        }
        // An address that is filed beside a flag may be used only if that says so.
        if course
            .stores
            .iter()
            .any(|it| it.slot.base != Base::Zero && it.value.is_flag() && !it.is_implied)
        {
            let filed = course.passages.iter_mut().filter(|it| it.filed.is_some());
            filed.for_each(|it| it.exposure = it.exposure.min(Exposure::Doubtful));
        }
        let guessed = self.interpreter.survey.nodes[self.node]
            .links
            .iter()
            .filter(|it| it.exposure != Exposure::Open);
        course.passages.extend(guessed.map(|link| Passage {
            to: link.to,
            context: Context::default(),
            is_call: true,
            filed: None,
            from: self.at,
            exposure: link.exposure,
        }));
        course.sites.sort_by(|a, b| (&a.0.feature, b.1).cmp(&(&b.0.feature, a.1)));
        course.sites.dedup_by(|a, b| a.0.feature == b.0.feature);
        if let Some(exit) = exit {
            let (exposure, control) = grades[grades.len() - 1];
            course.is_gate = control != Origin::Program;
            // A test that is not read may be of anything, and all of a program would lie behind it.
            course.opening = match exposure {
                Exposure::Assumed | Exposure::Doubtful if course.is_gate => {
                    Some(Exposure::Doubtful)
                }
                _ => OPEN,
            };
            let results = self.interpreter.code.target.abi.results;
            course.results = Some(results.map(|result| match exit.get(result) {
                given @ Value { base: Base::Argument(_), addresses: 0, .. }
                    if given.offset().is_some() =>
                {
                    given.named(0)
                }
                other => other.portable(),
            }));
            let kept =
                exit.memory.iter().filter(|it| matches!(it.0.base, Base::Zero | Base::Argument(_)));
            let kept =
                kept.filter(|it| !exit.partly_written.iter().any(|slot| slot.overlaps(it.0)));
            course.leaves = kept.map(|(slot, value)| (*slot, value.portable())).collect();
        }
        course
    }
}
