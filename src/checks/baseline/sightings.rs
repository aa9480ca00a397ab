//! Which small numbers the stores and calls of one trial are seen to pass on.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::course::Course;
use super::state::Slot;
use super::survey::NodeId;
use super::tags::FEWEST_CASES;
use super::value::Base;

/// A bit for each number that a tag may be.
pub(super) type Cases = u32;

/// Each function that can run, once for each of its contexts. Not all are interpreted.
pub(super) type Visits = Vec<(NodeId, Option<Rc<Course>>)>;

/// The first byte that a store writes.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub at: u64,
    pub slot: Slot,
    /// `None` unless it is one of a few small numbers.
    pub cases: Option<Cases>,
    /// Whether tests of known bits choose it, or whether it is stored.
    pub is_chosen: bool,
}

/// The stores of one function to one place, where tests of the processor choose a tag.
pub(super) struct Maker {
    pub node: NodeId,
    pub slot: Slot,
    pub stores: Vec<u64>,
    /// On any processor.
    pub cases: Cases,
}

impl Maker {
    pub fn may_be_tag(&self) -> bool {
        (self.cases | 1).trailing_ones() as usize >= FEWEST_CASES
    }
}

#[derive(Default)]
pub(super) struct Sightings {
    /// The functions that can run, and whether every call of each is interpreted.
    is_interpreted: FxHashMap<NodeId, bool>,
    /// By store: the small numbers that it writes, and whether those are all.
    stores: FxHashMap<u64, (Cases, bool)>,
    /// By call, the arguments that are always small numbers.
    calls: FxHashMap<u64, Vec<(u8, Cases)>>,
}

impl Sightings {
    pub fn of(visits: &Visits) -> Sightings {
        let mut all = Sightings::default();
        for (node, course) in visits {
            *all.is_interpreted.entry(*node).or_insert(true) &= course.is_some();
            let Some(course) = course else { continue };
            for sighting in &course.sightings {
                let known = all.stores.entry(sighting.at).or_insert((0, true));
                *known =
                    (known.0 | sighting.cases.unwrap_or(0), known.1 && sighting.cases.is_some());
            }
            for call in course.passages.iter().filter(|it| it.is_call) {
                let given = call.context.arguments.iter();
                let given =
                    Vec::from_iter(given.filter_map(|it| Some((it.0, it.1.small_cases()?))));
                all.calls.entry(call.from).or_insert_with(|| given.clone()).retain_mut(|old| {
                    given.iter().find(|new| new.0 == old.0).map(|new| old.1 |= new.1).is_some()
                });
            }
        }
        all
    }

    pub fn can_run(&self, node: NodeId) -> bool {
        self.is_interpreted.contains_key(&node)
    }

    /// The small numbers that a store is seen to write, whatever else it may.
    pub fn known_cases(&self, at: u64) -> Cases {
        self.stores.get(&at).map_or(0, |it| it.0)
    }

    /// What a store of `node` writes in some byte, if that is known. One that cannot run writes nothing.
    pub fn of_store(&self, node: NodeId, at: u64, is_first_byte: bool) -> Option<Cases> {
        match (self.is_interpreted.get(&node), self.stores.get(&at)) {
            (Some(false), _) => None,
            (Some(true), Some(&(cases, is_all))) => (is_all && is_first_byte).then_some(cases),
            _ => Some(0),
        }
    }

    /// The same for an argument of a call.
    pub fn of_call(&self, node: NodeId, at: u64, argument: Option<u8>) -> Option<Cases> {
        let known =
            self.calls.get(&at).filter(|_| self.is_interpreted.get(&node) == Some(&true))?;
        known.iter().find(|it| Some(it.0) == argument).map(|it| it.1)
    }
}

/// `visits` are those with every feature in doubt.
pub(super) fn makers(visits: &Visits) -> Vec<Maker> {
    let (mut all, mut chosen) = (BTreeMap::new(), FxHashSet::default());
    for (node, course) in visits {
        for it in course.iter().filter(|it| it.tests).flat_map(|it| &it.sightings) {
            let Some(cases) = it.cases else { continue };
            let slot = if it.slot.base == Base::Stack { it.slot } else { it.slot.as_field() };
            let new = || Maker { node: *node, slot, stores: Vec::new(), cases: 0 };
            let maker = all.entry((*node, slot)).or_insert_with(new);
            maker.stores.push(it.at);
            maker.cases |= cases;
            chosen.extend(it.is_chosen.then_some((*node, slot)));
        }
    }
    all.into_iter().filter(|it| chosen.contains(&it.0)).map(|it| it.1).collect()
}
