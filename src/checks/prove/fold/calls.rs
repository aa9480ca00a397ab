//! Carries a state through a call or a trap, and makes the first state at a site.

use super::buffer::Buffer;
use super::holder::{Cause, Holder};
use super::returns::{is_read_after, is_read_as_int};
use super::samples::Samples;
use super::search::{Part, Search};
use super::state::{InRegister, State};
use crate::analysis::cfg::{Callee, Step};
use crate::analysis::values::{CallTrace, Roots, Span, Term, Value, scramble};
use crate::checks::contract::Fold;
use crate::checks::prove::assumption;
use crate::checks::prove::case::Case;
use crate::checks::prove::work::Work;
use crate::flow::NodeId;
use crate::flow::known::Returns;
use crate::machine::Abi;
use crate::machine::ir::{Reg, mask};

/// Whether every call of the `work` surely returns two words: the second is read, and is not one
/// that the compiler knew the callee to leave alone.
pub(super) fn returns_pair(case: &Case<'_>, work: &Work) -> bool {
    let (image, second) = (case.program.image, case.program.abi.results[1]);
    let sets_it = |callee: &Callee| {
        let range = callee.address.and_then(|address| image.function_range(address));
        let mut code = range.into_iter().flat_map(|range| case.program.code.sweep(range, &[]));
        code.any(|it| it.is_ok_and(|it| it.meaning().writes >> second.index() & 1 == 1))
    };
    let has_pair = |site: NodeId| {
        matches!(&case.graph.nodes[site].step, Step::Call(callee)
            if callee.model.is_none() && (!callee.is_local || sets_it(callee)))
            && is_read_after(case, site, second) == Some(true)
    };
    let sites = work.sites(case);
    sites.contains(&true) && case.graph.ids().filter(|&node| sites[node]).all(has_pair)
}

impl Search<'_> {
    fn callee(&self, node: NodeId) -> Option<&Callee> {
        match &self.case.graph.nodes[node].step {
            Step::Call(callee) => Some(callee),
            _ => None,
        }
    }

    /// Gives `state` the outcome of the call at `site`. Returns whether it can have one: a call
    /// with a size of zero writes nothing.
    pub fn seed(&self, state: &mut State, site: NodeId, call: &CallTrace) -> bool {
        self.failures.assume_success(&mut state.facts, site, self.own_success);
        let (case, abi) = (self.case, self.case.program.abi);
        if self.kind == Fold::Memory {
            state.buffer = call.buffer.map(|written| Buffer::new(site, written));
            let size = call.buffer.and_then(|written| written.size);
            let is_positive = |size| case.terms.within(size, 8, 1, i64::MAX as u64 - 1);
            return size.is_none_or(|size| state.facts.assume(case.terms, is_positive(size)));
        }
        if self.part == Part::SecondWord {
            state.set(abi.results[1], Holder::of(Samples::of_outcome(0)), site);
            return true;
        }
        // A result that succeeds is not negative, a count is no more than was asked for, and
        // nothing is known above an `int`.
        let bits = match call.model.map(|model| model.returns) {
            Some(Returns::Id | Returns::Status) => mask(4) >> 1,
            Some(Returns::Count { requested }) => {
                let most = call
                    .arguments
                    .get(requested)
                    .map_or(u64::MAX, |&it| case.terms.properties(it).max());
                u64::MAX >> (most | 0xff).leading_zeros().max(1)
            }
            _ if is_read_as_int(case, site) => mask(4) >> 1,
            _ => mask(8) >> 1,
        };
        let is_written = |reg| self.callee(site).is_none_or(|callee| callee.may_change(abi, reg));
        let mut give =
            |reg, holder: Option<Holder>| state.set(reg, holder.filter(|_| is_written(reg)), site);
        give(abi.results[0], Holder::of(Samples::of_outcome(0).map(|sample| sample & bits)));
        if call.model.is_none() && call.system_call.is_none() {
            // The type of the result is not known, but compiled code reads only what was returned.
            let is_read = |reg| is_read_after(case, site, reg) == Some(true);
            if is_read(abi.float_result) || self.returns.is_float {
                give(abi.float_result, Holder::of(Samples::of_outcome(0)));
            }
            let floats = (1..abi.float_results).map(|number| Reg::vector(number, 0));
            for second in floats.chain([abi.results[1]]).filter(|&reg| is_read(reg)) {
                give(second, Some(Holder::possible(site, Cause::SecondResult)));
            }
            if call.may_return_in_memory && !is_read(abi.results[0]) {
                state.suspect(site, Cause::ResultInMemory);
            }
        }
        true
    }

    pub fn pass_call(&self, state: &mut State, node: NodeId, call: &CallTrace) {
        let abi = self.case.program.abi;
        if self.sites[node] && state.buffer.take().is_some() {
            state.last_loss = Some(node);
        }
        state.is_latest &= !self.measured[node];
        if let Some(success) = self.later_success.filter(|_| self.measured[node]) {
            self.failures.assume_success(&mut state.facts, node, success);
        }
        let passed = self.passed_on(state, node, call);
        let (is_carried, carried) =
            (passed.is_some(), || passed.map(|it| Holder::possible(node, it)));
        let chained = self.chained(state, node, call);
        self.clobber_registers(state, node, call);
        if self.callee(node).is_some() {
            let top = self.case.terms.locate(self.case.values.traces[node].stack_pointer);
            state
                .memory
                .retain(|(span, _)| span.at.base != top.base || span.at.offset >= top.offset);
        }
        if let Some(written) = call.buffer {
            let is_same = |buffer: &mut Buffer| {
                let old = buffer.written;
                (old.address, old.size) == (written.address, written.size) && old.size.is_some()
            };
            let fills = call.model.is_some_and(|model| {
                matches!(model.returns, Returns::FirstArgument | Returns::Nothing)
            });
            if state.buffer.take_if(|buffer| fills && is_same(buffer)).is_some() {
                state.last_loss = Some(node);
            }
            let sure = if fills || self.sites[node] { written.sure } else { 0 };
            self.store(state, &written.span, sure, carried(), node);
        }
        if call.model.is_none() {
            self.expose_memory(state, node, call);
        }
        if is_carried && call.model.is_none_or(|model| model.returns == Returns::Number) {
            if is_read_after(self.case, node, abi.results[0]) != Some(false) {
                self.case.assume(assumption::NO_ECHO);
            }
            state.set(abi.results[0], carried(), node);
            let is_float = is_read_after(self.case, node, abi.float_result) != Some(false);
            let left_over = || Some(Holder::possible(node, Cause::LeftOver));
            state.set(abi.float_result, if is_float { carried() } else { left_over() }, node);
        }
        if chained.is_some() {
            self.case.assume(assumption::CHAINED);
            state.set(abi.results[0], chained, node);
        }
        if is_carried && self.kind == Fold::Observed && !self.measured[node] {
            state.suspect(node, Cause::Callee);
        }
    }

    /// In `x = work(x)`, the next result: a site that is surely given the outcome passes it on.
    fn chained(&self, state: &State, node: NodeId, call: &CallTrace) -> Option<Holder> {
        let is_chain = self.sites[node] && self.kind != Fold::Memory && call.model.is_none();
        let registers = self.case.program.abi.arguments.iter().filter(|_| is_chain);
        let given = registers.take(call.arguments.len()).find_map(|&reg| {
            let holder = state.register(reg)?.holder.handed_over(node);
            // An accumulator that is also the argument must keep the outcome by itself.
            holder.samples().filter(|samples| samples.is_fresh() && samples.is_wide())?;
            self.arguments.is_in(self.case, &self.sites, node, reg).then_some(holder)
        })?;
        Holder::of(given.samples()?.map(scramble))
    }

    /// Whether the callee may be handed the outcome, or a pointer to it, and how likely that is.
    fn passed_on(&self, state: &State, node: NodeId, call: &CallTrace) -> Option<Cause> {
        let (case, abi) = (self.case, self.case.program.abi);
        let points_to_holder = |&argument: &Value| {
            let span = case.values.layout.buffer_span(case.terms, argument, None);
            !span.roots.is_wild() && state.may_hold(case, &span, node)
        };
        if let Some(model) = call.model {
            return model
                .reads
                .and_then(|index| call.arguments.get(index))
                .is_some_and(points_to_holder)
                .then_some(Cause::Callee);
        }
        let is_argument = |reg: Reg| {
            abi.arguments.iter().take(call.arguments.len()).any(|&argument| argument == reg)
                || reg.as_vector().is_some_and(|(number, _)| number < Abi::FLOAT_ARGUMENTS)
        };
        let is_as_given = |it| matches!(case.terms.term(it), Term::Result { .. } | Term::Entry(_));
        let is_computed = |&it: &Value| {
            !case.values.sources(it, |it| it).is_some_and(|all| all.into_iter().all(is_as_given))
        };
        let is_first_and_folded = |held: &InRegister| {
            held.reg == abi.arguments[0] && call.arguments.first().is_some_and(is_computed)
        };
        // How many arguments there are is not known. A copy that was used is most likely left over.
        let given = |held: &InRegister| match held.holder.doubt().map(|doubt| doubt.cause) {
            Some(Cause::CallerSaved | Cause::SecondResult) => None,
            _ if held.is_used && self.measured[node] && !is_first_and_folded(held) => None,
            Some(Cause::LeftOver) => Some(Cause::LeftOver),
            _ if held.is_used && held.reg != abi.arguments[0] => Some(Cause::LeftOver),
            _ => Some(Cause::Callee),
        };
        let in_registers =
            state.registers.iter().filter(|it| is_argument(it.reg)).filter_map(given);
        // On this path such a register has the copy, whatever it had when the loop was entered.
        let has_used_copy =
            |reg| state.register(reg).is_some_and(|it| it.is_used && it.holder.doubt().is_none());
        let mut others = call
            .arguments
            .iter()
            .zip(abi.arguments)
            .filter(|it| call.system_call.is_some() || !has_used_copy(*it.1));
        let pointed_to = others.any(|it| points_to_holder(it.0)).then_some(Cause::Callee);
        pointed_to.or_else(|| in_registers.min_by_key(|&cause| cause != Cause::Callee))
    }

    fn clobber_registers(&self, state: &mut State, node: NodeId, call: &CallTrace) {
        let abi = self.case.program.abi;
        let callee = self.callee(node);
        let is_changed = |reg| match callee {
            Some(callee) => callee.may_change(abi, reg),
            None => reg == abi.results[0] || abi.trap_clobbers.contains(&reg),
        };
        let is_unread = callee.is_some_and(|callee| {
            callee.is_local && callee.written.is_none() && call.model.is_none()
        });
        for held in state.registers.clone().into_iter().filter(|held| is_changed(held.reg)) {
            let may_be_kept = is_unread
                && held.reg != abi.results[0]
                && is_read_after(self.case, node, held.reg) == Some(true);
            state.set(
                held.reg,
                may_be_kept.then(|| Holder::unknown(node, Cause::CallerSaved)),
                node,
            );
        }
        (state.flags_depend, state.second_is_cleared) = (false, false);
    }

    /// A callee with no model may write whatever it can reach.
    fn expose_memory(&self, state: &mut State, node: NodeId, call: &CallTrace) {
        let (case, terms) = (self.case, self.case.terms);
        let is_other = !self.measured[node];
        let shares_file = is_other && self.callee(node).is_some_and(|callee| callee.is_local);
        let given = if is_other { self.arguments.all(case, call) } else { call.arguments.clone() };
        let mut escaped = case.values.traces[node].escaped;
        given[call.arguments.len()..].iter().for_each(|&stacked| escaped.add(terms, stacked));
        let is_exposed = |span: &Span| {
            // What it is given on the stack may hold a pointer to anything.
            let is_given_stack = given.iter().any(|&it| terms.roots(it).has(Roots::STACK));
            if span.is_on_stack() {
                let has_escaped = escaped.exposes(terms, span);
                if has_escaped && !is_other && !is_given_stack {
                    case.assume(assumption::NO_ALIAS);
                    return false;
                }
                return has_escaped;
            }
            let is_buffer = |argument| call.buffer.is_some_and(|buffer| buffer.address == argument);
            let reaches = |&argument: &Value| {
                !is_buffer(argument) && terms.roots(argument).is_related(span.roots)
            };
            let is_named = span.roots.has(Roots::GLOBAL | Roots::THREAD_LOCAL);
            case.assume(assumption::NO_ALIAS);
            shares_file || (is_other && (is_named || is_given_stack)) || given.iter().any(reaches)
        };
        for (_, holder) in state.memory.iter_mut().filter(|(span, _)| is_exposed(span)) {
            *holder = holder.doubted(node, Cause::Callee);
        }
        // Whoever can reach where a pointer is kept can move it, or write through it.
        let is_kept_in_reach = |pointer| {
            case.values.ancestry([pointer], |_| true).into_iter().any(|it| {
                matches!(terms.term(it), Term::Loaded { address, size: 8, .. } if is_exposed(&Span::new(terms, address, 8)))
            })
        };
        let is_within_reach = |buffer: &&mut Buffer| {
            let span = &buffer.reach();
            is_exposed(span) || (is_other && span.roots.is_wild() && is_kept_in_reach(span.at.base))
        };
        if let Some(buffer) = state.buffer.as_mut().filter(is_within_reach) {
            buffer.disturb(node, Cause::Callee);
        }
    }
}
