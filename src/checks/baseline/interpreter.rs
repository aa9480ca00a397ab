//! What is known of one image while its calls are worked out, and the courses found so far.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::activation::{Activation, Prepared};
use super::course::{Context, Course};
use super::leads::Leads;
use super::learning::{FieldStores, SETTER};
use super::memory::lost;
use super::oracles::{Oracle, oracles, thread_lookup};
use super::owners::Owners;
use super::routine::Routine;
use super::sightings::{Maker, Visits};
use super::signals::{setjmps, signal_probes};
use super::survey::{NodeId, Survey};
use super::value::{Base, Origin, Value};
use super::world::{Query, World};
use crate::flow::Code;
use crate::image::EntryKind;

/// How many calls deep results are followed.
const DEEPEST: usize = 10;
/// How many instructions are run and values copied for one image, which bounds the time that it takes.
pub(super) const FUEL: usize = 30_000_000;
/// How many courses are kept for one function and context.
const KEPT: usize = 8;

pub(super) struct Interpreter<'a> {
    pub code: &'a Code<'a>,
    pub survey: &'a Survey,
    pub oracles: FxHashMap<u64, Oracle>,
    pub resolvers: BTreeSet<NodeId>,
    pub setjmps: Vec<u64>,
    pub signal_probes: FxHashMap<NodeId, Origin>,
    pub leads: Leads,
    pub owners: Owners<'a>,
    pub late_owners: Owners<'a>,
    pub thread_lookup: Option<u64>,
    /// What was stored in fields with every feature in doubt.
    pub field_stores: FieldStores,
    /// Where tags are chosen, with every feature in doubt.
    pub makers: Vec<Maker>,
    /// Those of the latest round.
    pub visits: Visits,
    /// Whether an address has been taken to be unused because of the flag after it.
    pub trusts_offers: bool,
    pub world: World,
    pub prepared: FxHashMap<NodeId, Option<Rc<Prepared>>>,
    pub courses: FxHashMap<NodeId, FxHashMap<Context, Vec<Rc<Course>>>>,
    under_way: Vec<NodeId>,
    /// How many more instructions may be run.
    pub fuel: usize,
    /// The same, in search of reads of unwritten flags.
    pub seeking_fuel: usize,
}

impl<'a> Interpreter<'a> {
    pub fn new(code: &'a Code<'a>, survey: &'a Survey) -> Interpreter<'a> {
        let resolvers = survey.entries.iter().filter(|it| it.0 == EntryKind::Resolver);
        let resolvers = BTreeSet::from_iter(resolvers.map(|it| it.1));
        let (mut oracles, mut leads) = (oracles(code.image), Leads::new(survey));
        let lookups = survey.nodes.iter().filter(|it| it.looks_up_capabilities);
        oracles.extend(lookups.map(|it| (it.address, Oracle::AuxiliaryValue)));
        let probers = (0..survey.nodes.len()).filter(|&id| survey.nodes[id].probes);
        let setjmps = setjmps(code);
        let signal_probes = signal_probes(code, survey, &setjmps);
        let others = resolvers.iter().chain(signal_probes.keys()).copied();
        probers.chain(others).for_each(|id| leads.interpret(id));
        for (&address, &oracle) in &oracles {
            /// The most that is read of another file's variable.
            const SIZE: u64 = 4096;
            let size = if code.image.is_import(address) { SIZE } else { 0 };
            let users = survey.touches_in(address..address + size).map(|touch| touch.node);
            let matters = |&id: &NodeId| {
                let is_setter = survey.nodes[id].stores && survey.nodes[id].instructions <= SETTER;
                oracle != Oracle::Loader || survey.may_guard[id] || is_setter
            };
            users
                .chain(survey.callers_at(code, address))
                .filter(matters)
                .for_each(|id| leads.interpret(id));
        }
        leads.sources = leads.interpreted.clone();
        let (world, prepared, courses, under_way, field_stores) = Default::default();
        Interpreter {
            owners: Owners::new(code, survey),
            late_owners: Owners::new(code, survey),
            thread_lookup: thread_lookup(code.image),
            field_stores,
            makers: Vec::new(),
            visits: Vec::new(),
            trusts_offers: false,
            code,
            survey,
            oracles,
            resolvers,
            setjmps,
            signal_probes,
            leads,
            world,
            prepared,
            courses,
            under_way,
            fuel: FUEL,
            seeking_fuel: FUEL / 10,
        }
    }

    pub fn answer(&self, query: Query) -> Value {
        match query {
            Query::Memory(field) if field.base == Base::Other && self.owners.is_in_doubt(field) => {
                lost(field.size)
            }
            _ => self.world.answer(self.code.image, &self.leads, query),
        }
    }

    /// `None` if its code cannot be read, or it is too deep in calls.
    pub fn course(&mut self, node: NodeId, context: &Context) -> Option<Rc<Course>> {
        if self.fuel == 0 {
            return None;
        }
        let holds = |course: &&Rc<Course>| {
            course.inputs.iter().all(|(query, value)| self.answer(*query) == *value)
        };
        let known = self.courses.get(&node).and_then(|it| it.get(context));
        if let Some(course) = known.and_then(|all| all.iter().rev().find(holds)) {
            return Some(course.clone());
        } else if self.under_way.len() >= DEEPEST || self.under_way.contains(&node) {
            return None;
        }
        let (code, survey, gates) = (self.code, self.survey, &self.leads.gates);
        let is_gate = |to| survey.node_at(code, to, true).is_some_and(|it| gates.contains(&it));
        let prepare = || {
            let routine = Routine::read(code, &survey.nameless, survey.nodes[node].address, true)?;
            let routine =
                if gates.is_empty() { routine } else { routine.cut_after_calls(code, &is_gate) };
            Some(Rc::new(Prepared::of(code, routine)))
        };
        let prepared = self.prepared.entry(node).or_insert_with(prepare).clone()?;
        self.under_way.push(node);
        let course = Rc::new(Activation::new(self, node).run(&prepared, context));
        self.under_way.pop();
        let kept = self.courses.entry(node).or_default().entry(context.clone()).or_default();
        kept.truncate(KEPT - 1);
        kept.push(course.clone());
        Some(course)
    }
}
