//! What has been found to carry answers of the processor. Only the code that these leads point to
//! is interpreted; all other code is taken to do everything that it could.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::activation::Taken;
use super::aliases::Alias;
use super::oracles::thread_lookup;
use super::owners::Owners;
use super::pointers::Source;
use super::state::{Overrides, Slot};
use super::steering::Steering;
use super::survey::{NodeId, Survey};
use super::value::{Base, Value};
use super::variables::{Escape, Writers};
use crate::flow::Code;

/// A function with no route to a finding is followed for its result only if it is this small.
const SMALL: usize = 400;
/// How many instructions of such functions are followed in all.
const MOST_ASIDE: usize = 20_000;

#[derive(Default)]
pub(super) struct Leads {
    pub interpreted: FxHashSet<NodeId>,
    /// The functions whose results or outputs depend on the processor.
    pub reporters: FxHashSet<NodeId>,
    /// Those of them that need no flag among their arguments for that.
    pub knowers: FxHashSet<NodeId>,
    /// The reporters that come back only on some processors.
    pub gates: FxHashSet<NodeId>,
    /// By function, a bit for each argument in which some call passes a flag.
    pub flag_arguments: FxHashMap<NodeId, u32>,
    /// Each byte of the variables that hold flags.
    cached: BTreeSet<u64>,
    /// The same, as they are stored.
    pub caches: BTreeSet<Slot>,
    /// By instruction, those of them that it may write through a pointer.
    pub aliases: FxHashMap<u64, Vec<Alias>>,
    /// By call, the arguments that may point to the object of one of them.
    pub loans: FxHashMap<u64, Vec<(u8, Slot)>>,
    /// Their bytes to which a pointer is kept where it cannot be followed.
    pub lost: FxHashSet<u64>,
    /// Those of a word of features that is taken to be no part of the nameless variable before it.
    pub doubted: FxHashSet<u64>,
    /// The other variables that are written behind a test, or with something made from an answer.
    pub steered: FxHashSet<u64>,
    /// The variables that a function writes which both asks the processor and reads a number from text.
    pub settable: FxHashSet<u64>,
    /// By variable, or by function and field, the instructions that store an address which a test chose.
    pub choices: FxHashMap<(Option<NodeId>, Slot), FxHashSet<u64>>,
    /// The variables whose addresses are passed to a call that may store an answer there.
    pub lent: FxHashSet<u64>,
    pub steering: Option<Steering>,
    /// Where in some object a flag is stored, and by which instructions.
    pub fields: FxHashSet<Slot>,
    pub field_stores: FxHashSet<(Slot, u64)>,
    /// By function and offset in its frame, the sizes of the slots that have held a flag.
    pub flag_slots: BTreeMap<(NodeId, i64), u8>,
    /// The addresses that have been seen to be called or stored.
    pub used: FxHashSet<Taken>,
    /// Those of them that a function which tests the processor offers.
    pub offered: FxHashSet<u64>,
    pub overrides: Overrides,
    /// The functions that ask the processor, and test a word which a setting can override.
    pub overriders: FxHashSet<NodeId>,
    /// The functions that ask the processor themselves, or something that is known to tell of it.
    pub sources: FxHashSet<NodeId>,
    /// The functions just before a fault, in which any small field may be a flag.
    pub near_faults: FxHashSet<NodeId>,
    /// The functions that are run once for each record of the tables that they read.
    pub walkers: FxHashSet<NodeId>,
    /// The tests that some older processor decides, and so that are read in full.
    pub exact_tests: FxHashSet<u64>,
    /// Whether any has been added since this was last cleared.
    pub has_news: bool,
    /// Whether any has been added that may bear on a course which is already worked out.
    pub is_outdated: bool,
    /// The functions that the news bears on most directly.
    pub stale: Vec<NodeId>,
    aside: usize,
}

impl Leads {
    pub fn new(survey: &Survey) -> Leads {
        // A file may ask the processor only for the sake of code that it makes at run time.
        let aside = if survey.has_guarded_work { 0 } else { MOST_ASIDE - SMALL };
        Leads { aside, ..Leads::default() }
    }

    pub fn interpret(&mut self, node: NodeId) {
        self.has_news |= self.interpreted.insert(node);
    }

    /// Has a function interpreted again, as more is known of what it uses.
    fn revisit(&mut self, survey: &Survey, node: NodeId) {
        if self.interpreted.insert(node) && !survey.may_guard[node] {
            self.aside += survey.nodes[node].instructions;
        }
        self.has_news = true;
        self.stale.push(node);
    }

    pub fn is_worth_following(&self, survey: &Survey, node: NodeId) -> bool {
        survey.may_guard[node]
            || self.interpreted.contains(&node)
            || survey.nodes[node].instructions <= SMALL && self.aside < MOST_ASIDE
    }

    /// Its callers are followed too, if it `knows` by itself and not only by its arguments.
    pub fn add_reporter(&mut self, survey: &Survey, node: NodeId, knows: bool) {
        if self.reporters.insert(node) {
            self.outdate(true);
            self.stale.extend(survey.callers(node));
        }
        if knows && self.knowers.insert(node) {
            self.outdate(true);
            // Some call it through a variable that points to it.
            let holders =
                survey.referrers[node].iter().filter(|it| survey.nodes[it.0 as NodeId].is_data);
            let by_variable = holders.flat_map(|it| &survey.referrers[it.0 as NodeId]);
            for user in survey.referrers[node].iter().chain(by_variable).map(|it| it.0 as NodeId) {
                let may_keep =
                    survey.nodes[user].instructions <= 4 * SMALL && self.aside < MOST_ASIDE;
                if !survey.nodes[user].is_data
                    && (may_keep || self.is_worth_following(survey, user))
                {
                    self.revisit(survey, user);
                }
            }
        }
    }

    /// Says whether it is new.
    pub fn add_gate(&mut self, survey: &Survey, node: NodeId, knows: bool) -> bool {
        let is_new = self.gates.insert(node);
        self.outdate(is_new);
        self.stale.extend(survey.callers(node).filter(|_| is_new));
        self.add_reporter(survey, node, knows);
        is_new
    }

    /// Has the few functions interpreted that may give `closure` the pointer which it stores a flag through.
    pub fn add_lenders(&mut self, survey: &Survey, closure: NodeId) {
        /// A shim, a table and the function that takes it.
        const STEPS: usize = 3;
        const FEW: usize = 4;
        let mut nodes = vec![closure];
        for _ in 0..STEPS {
            let referrers =
                nodes.iter().map(|&it| &survey.referrers[it]).filter(|it| it.len() <= FEW);
            nodes = referrers.flatten().map(|it| it.0 as NodeId).collect();
            for &node in
                nodes.iter().filter(|&&it| (1..=SMALL).contains(&survey.nodes[it].instructions))
            {
                self.interpret(node);
            }
        }
    }

    /// Notes that a callee may get a pointer to the object of `flag`, and not be shown that.
    pub fn hide_aliases(&mut self, flag: Slot) {
        let mut is_new = false;
        for alias in self.aliases.values_mut().flatten().filter(|it| it.flag == flag) {
            if !std::mem::replace(&mut alias.is_hidden, true) {
                self.stale.push(alias.node);
                is_new = true;
            }
        }
        self.outdate(is_new);
    }

    pub fn add_flag_arguments(&mut self, node: NodeId, arguments: u32) {
        let known = self.flag_arguments.entry(node).or_default();
        let is_new = arguments & !*known != 0;
        *known |= arguments;
        self.outdate(is_new);
    }

    pub fn add_steered(&mut self, variable: Slot) {
        // It bears only on the functions near a fault, which are worked out anew.
        if self.near_faults.is_empty() {
            self.steered.insert(variable.offset as u64);
        }
    }

    /// Says whether that store is new to the field.
    pub fn add_field(&mut self, field: Slot, store: u64) -> bool {
        self.fields.insert(field);
        let is_new = self.field_stores.insert((field, store));
        self.outdate(is_new);
        is_new
    }

    fn outdate(&mut self, is_new: bool) {
        self.has_news |= is_new;
        self.is_outdated |= is_new;
    }

    pub fn flag_slots_of(&self, node: NodeId) -> impl Iterator<Item = Slot> {
        let own = self.flag_slots.range((node, i64::MIN)..=(node, i64::MAX));
        own.map(|(&(_, offset), &size)| Slot { base: Base::Stack, offset, size })
    }

    /// Whether `slot`, in the frame of `node`, holds a flag on some processor. A constant may be the
    /// first value of several.
    pub fn has_held_flag(&self, node: NodeId, slot: Slot, value: &Value) -> bool {
        let last = if value.number().is_some() { slot.end() - 1 } else { slot.offset };
        slot.base == Base::Stack
            && self
                .flag_slots
                .range((node, slot.offset)..=(node, last.max(slot.offset)))
                .next()
                .is_some()
    }

    /// Whether a field that `node` reads may hold a flag that was not followed there.
    pub fn may_be_flag(&self, node: NodeId, field: Slot) -> bool {
        self.near_faults.contains(&node) || self.fields.contains(&field)
    }

    /// Whether any byte of `slot` is in a variable that holds a flag.
    pub fn is_cached(&self, slot: Slot) -> bool {
        slot.base == Base::Zero && self.has_cache_within(slot.offset as u64, slot.size.into())
    }

    pub fn is_cached_byte(&self, address: u64) -> bool {
        self.cached.contains(&address)
    }

    pub fn has_cache_within(&self, address: u64, bytes: u64) -> bool {
        self.cached.range(address..address.saturating_add(bytes)).next().is_some()
    }

    /// Has all code interpreted that may write `slot`, and that which may act on it.
    pub fn add_cache(
        &mut self,
        code: &Code<'_>,
        survey: &Survey,
        owners: &mut Owners<'_>,
        slot: Slot,
        is_word: bool,
    ) {
        /// How far into a nameless variable code is taken to reach from its address.
        const REACH: u64 = 256;
        /// The widest access.
        const VECTOR: u64 = 64;
        let (start, end) = (slot.offset as u64, slot.end() as u64);
        if (start..end).fold(false, |is_new, byte| self.cached.insert(byte) | is_new) {
            self.outdate(true);
            self.caches.insert(slot);
            if code.image.is_thread_local(start) {
                let lookup = thread_lookup(code.image).map_or(0..0, |it| it..it + 1);
                let users = (0..survey.nodes.len()).filter(|&id| survey.nodes[id].uses_thread);
                let users = users.chain(survey.touches_in(lookup).map(|it| it.node));
                return users.for_each(|user| self.revisit(survey, user));
            }
            let Writers { aliases, loans, escape } = owners.writers_of_variable(slot, is_word);
            match escape {
                Escape::None => {}
                Escape::OfNeighbour if is_word => self.doubted.extend(start..end),
                _ => self.lost.extend(start..end),
            }
            for (at, (argument, ..)) in loans {
                let Source::Argument(_, number) = argument else { continue };
                self.loans.entry(at).or_default().push((number, slot));
            }
            for alias in aliases {
                // No write can make less known of one that is lost.
                if !self.lost.contains(&start) {
                    self.revisit(survey, alias.node);
                }
                self.aliases.entry(alias.at).or_default().push(alias);
            }
            let offset = code.image.symbol_containing(start).map_or(REACH, |(_, offset)| offset);
            for touch in survey.touches_in(start.saturating_sub(offset.max(VECTOR))..end) {
                let reach = if touch.size == 0 { offset + 1 } else { touch.size.into() };
                let matters = touch.may_write || self.is_worth_following(survey, touch.node);
                if touch.address.saturating_add(reach) > start && matters {
                    self.revisit(survey, touch.node);
                }
            }
        }
    }
}
