//! What one call of a function can do on one processor.

use super::gates::Opening;
use super::guards::Exposure;
use super::sightings::Sighting;
use super::state::Slot;
use super::survey::{NodeId, Site};
use super::value::Value;
use super::world::Query;

/// What a caller hands to a callee that bears on the processor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Context {
    /// By number. Those on the stack follow those in registers.
    pub arguments: Vec<(u8, Value)>,
    /// What its pointer arguments point to.
    pub memory: Vec<(Slot, Value)>,
    /// A flag among that, if only the routes that do not write it are wanted.
    pub unwritten: Option<Slot>,
}

impl Context {
    pub fn is_empty(&self) -> bool {
        self.arguments.is_empty() && self.memory.is_empty()
    }

    pub fn has_flags(&self) -> bool {
        let values =
            self.arguments.iter().map(|it| &it.1).chain(self.memory.iter().map(|it| &it.1));
        values.into_iter().any(Value::is_flag)
    }
}

/// A call, or an address that is handed on.
#[derive(Clone, Debug)]
pub(super) struct Passage {
    pub to: NodeId,
    pub context: Context,
    pub is_call: bool,
    /// Where in some object it is stored, if it is such an address.
    pub filed: Option<Slot>,
    /// The instruction that calls, or that first took the address.
    pub from: u64,
    pub exposure: Exposure,
}

#[derive(Clone, Debug)]
pub(super) struct Store {
    pub slot: Slot,
    pub value: Value,
    pub at: u64,
    /// Whether only a test before it ties it to the processor.
    pub is_implied: bool,
    /// Whether it is only known to be somewhere in an array that starts before the slot.
    pub is_indexed: bool,
}

#[derive(Default)]
pub(super) struct Course {
    pub passages: Vec<Passage>,
    pub sites: Vec<(Site, Exposure)>,
    /// To variables, to fields, and through arguments.
    pub stores: Vec<Store>,
    /// The variables whose addresses it passes to a call behind a test, or to any if it has an answer to store.
    pub lent: Vec<u64>,
    pub sightings: Vec<Sighting>,
    /// The jumps by tables whose index is not known, with the lengths of those.
    pub switches: Vec<(u64, usize)>,
    /// `None` if it never returns.
    pub results: Option<[Value; 2]>,
    /// How surely it returns.
    pub opening: Opening,
    /// Whether a test of the processor may keep it from that.
    pub is_gate: bool,
    /// What it has surely left in variables and behind its arguments when it returns.
    pub leaves: Vec<(Slot, Value)>,
    /// Whether it has only the routes that leave a flag unwritten, and what those read there.
    pub keeps_to_unwritten: bool,
    pub unwritten: Option<Value>,
    /// Whether it branches or selects by the processor.
    pub tests: bool,
    /// Whether it has a number read from text.
    pub parses: bool,
    /// Those of its tests of known bits that can go only one way.
    pub decided: Vec<u64>,
    /// What it was worked out from, with its callees' share. It holds while the answers do.
    pub inputs: Vec<(Query, Value)>,
}
