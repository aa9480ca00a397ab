//! Which variables, fields and results a call puts the processor's answers in.

use std::collections::BTreeMap;

use super::contexts::{NEAR_BYTES, OBJECT_BYTES};
use super::course::{Context, Course, Store};
use super::guards::Exposure;
use super::interpreter::Interpreter;
use super::memory::lost;
use super::owners::Claim;
use super::runtimes::{is_helper_of_atomics, misses_flag_of_atomics};
use super::state::Slot;
use super::steering::holder_of;
use super::survey::NodeId;
use super::value::{Base, Origin, Value};

/// A function this small that runs only behind a test may be there to set a flag.
pub(super) const SETTER: usize = 24;
/// The most instructions of a function that is there to pass on an answer of the processor.
pub(super) const REPORTER: usize = 400;

/// A function that stores more flags than this fills a table, and not the fields of one object.
const MOST_FLAGS: usize = 64;

/// The flags that go into fields, by function, instruction and slot.
pub(super) type FieldStores = BTreeMap<(NodeId, u64, Slot), Value>;

impl Interpreter<'_> {
    /// Notes where a call puts the processor's answers. Says whether any variable can now hold more.
    pub fn learn(
        &mut self,
        node: NodeId,
        context: &Context,
        course: &Course,
        exposure: Exposure,
        has_unseen_callers: bool,
        field_stores: &mut FieldStores,
    ) -> bool {
        let (code, survey, leads) = (self.code, self.survey, &mut self.leads);
        let (mut has_grown, mut reports) = (false, false);
        let may_report = survey.nodes[node].instructions
            <= REPORTER * if survey.nodes[node].probes { 8 } else { 1 };
        let is_tabulator =
            course.stores.iter().filter(|it| it.value.is_flag() && !it.is_implied).count()
                > MOST_FLAGS;
        let is_source = leads.sources.contains(&node);
        // What is left over in a register often ends up in an unknown number, so only the first to
        // have an answer are believed to pass on a whole word of it.
        let may_pass_words = is_source
            || survey.nodes[node].instructions <= 4 * SETTER
            || survey.nodes[node].links.iter().any(|it| {
                it.is_call
                    && leads.sources.contains(&it.to)
                    && leads.knowers.contains(&it.to)
                    && survey.referrers[it.to].len() <= 4
            });
        for Store { slot, value, at, is_implied, .. } in &course.stores {
            let mut value = value.clone();
            let is_setter = survey.nodes[node].instructions <= SETTER
                && !value.is_from_processor()
                && !is_helper_of_atomics(&survey.nodes[node]);
            let is_implied = *is_implied || is_setter;
            if is_setter && exposure != Exposure::Open {
                value = value.from(if exposure == Exposure::Assumed {
                    Origin::Unread
                } else {
                    Origin::Features
                });
            }
            let is_flag = value.is_flag()
                && (!value.is_guess
                    || slot.base == Base::Zero
                        && code.image.pointer_at(slot.offset as u64).is_some())
                && !(is_implied && (value.is_unknown() || !may_report));
            if value.is_from_processor() && !value.is_flag() {
                leads.choices.entry(holder_of(node, *slot)).or_default().insert(*at);
            }
            if slot.base == Base::Zero {
                if course.parses && is_source && leads.is_cached(*slot) {
                    leads.is_outdated |= leads.settable.insert(slot.offset as u64);
                }
                // `errno` is set behind tests too.
                if is_flag
                    && (!is_implied || is_source || !code.image.is_thread_local(slot.offset as u64))
                {
                    leads.add_cache(
                        code,
                        survey,
                        &mut self.owners,
                        *slot,
                        value.is_word_of_features(),
                    );
                }
                if !is_flag && value.is_from_processor() {
                    leads.add_steered(*slot);
                }
                has_grown |= leads.is_cached(*slot)
                    && !misses_flag_of_atomics(survey, leads, node, *slot)
                    && self.world.store(*slot, &value);
                continue;
            }
            let is_flag = is_flag
                && (value.origin != Origin::Lost || is_source && !self.owners.is_block(node, *at))
                && !(is_implied && (slot.size == 8 || value.number().is_none_or(|it| it == 0)))
                && (!value.is_wide()
                    || may_pass_words
                    || slot.size <= 4 && value.origin != Origin::Overridden);
            let is_output = slot.base != Base::Other && may_report;
            reports |= is_flag && is_output && slot.offset < OBJECT_BYTES;
            // A flag that lies this deep is in an object of the program's.
            let is_field = !is_output || slot.offset >= NEAR_BYTES;
            if is_flag && slot.base == Base::Other && !is_implied && may_report {
                leads.add_lenders(survey, node);
            }
            let field = slot.as_field();
            // Behind a test that is not read, any constant would seem to be a flag.
            let is_telling =
                value.origin == Origin::Features || !is_tabulator && (!is_implied || is_source);
            if is_flag && is_telling && (is_field || has_unseen_callers) {
                let known = field_stores.entry((node, *at, *slot)).or_insert_with(|| value.clone());
                *known = known.join(&value);
            }
            let is_copy = value.is_guess;
            if leads.field_stores.contains(&(field, *at))
                || leads.fields.contains(&field)
                    && (!is_copy && value.number().is_some() && (is_field || has_unseen_callers)
                        || self.owners.reaches(node, *at, field, Claim::Sometimes)
                        || self.owners.is_block(node, *at)
                            && !self.owners.covers(node, *at, field).is_empty())
            {
                has_grown |= self.world.store(field, &value);
            }
            // A copy or a fill of the object writes it in pieces of its own size, and a pointer to
            // a part of the object has it at another offset.
            for &other in leads.fields.iter().filter(|it| **it != field) {
                let is_piece = other.overlaps(field) && (is_copy || !value.is_from_processor());
                if !is_piece && (is_copy || !self.owners.is_user(node, other)) {
                    continue;
                }
                for distance in self.owners.covers(node, *at, other) {
                    let moved = distance.filter(|_| !is_piece && !self.owners.is_block(node, *at));
                    let written = match moved {
                        Some(it) => Slot { offset: other.offset.saturating_sub(it), ..field },
                        None if is_piece => field,
                        None => continue,
                    };
                    if written.overlaps(other) {
                        let part = other.overwritten(&Value::exactly(0), written, &value);
                        let part =
                            if is_copy && part.is_unknown() { lost(other.size) } else { part };
                        has_grown |= self.world.store(other, &part);
                    }
                }
            }
        }
        if let Some([result, _]) = &course.results {
            /// How far into a structure a flag may be, for a pointer to it to count as a report.
            const NEAR: u64 = 64;
            let points_to_cache =
                result.number().is_some_and(|it| leads.has_cache_within(it, NEAR));
            let says_something = match result.is_guess {
                true => survey.nodes[node].instructions <= SETTER,
                false => !result.is_wide() || may_pass_words,
            };
            reports |= may_report && (result.is_flag() && says_something || points_to_cache);
        }
        // What it leaves in a variable can rule out the value that stands for "not yet known".
        let settles_cache = course.leaves.iter().any(|(slot, _)| {
            slot.base == Base::Zero
                && code.image.initial_value_at(slot.offset as u64, slot.size) != Some(0)
        });
        if (reports || settles_cache) && !self.resolvers.contains(&node) {
            leads.add_reporter(survey, node, reports && !context.has_flags());
        }
        leads.lent.extend(&course.lent);
        // Its arguments may decide whether it calls the gate, as in unoptimised static initialisers.
        let calls_gate =
            || survey.nodes[node].links.iter().any(|it| it.is_call && leads.gates.contains(&it.to));
        if leads.steering.is_some() && may_report && calls_gate() {
            leads.add_reporter(survey, node, true);
        }
        if course.is_gate && leads.add_gate(survey, node, !context.has_flags()) {
            survey.callers(node).for_each(|caller| _ = self.prepared.remove(&caller));
        }
        has_grown
    }
}
