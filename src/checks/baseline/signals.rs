//! What a `setjmp` means. A function can test the processor by trying an instruction under a
//! handler for `SIGILL` that jumps back there, and its result is then an answer of the processor.

use rustc_hash::FxHashMap;

use super::activation::Activation;
use super::learning::REPORTER;
use super::routine::{Reference, Routine};
use super::state::State;
use super::survey::{NodeId, Survey};
use super::value::Origin;
use crate::base::order::distinct;
use crate::flow::{Code, known};
use crate::machine::Action;
use crate::machine::ir::Reg;

/// On Linux and on Darwin.
const SIGILL: i32 = 4;
/// A function this small that sets a handler only wraps the C library's.
const WRAPPER: usize = 64;

/// The addresses of the symbols that have `needle` in their names, and are wanted.
fn named(code: &Code<'_>, needle: &str, is_wanted: fn(&str) -> bool) -> Vec<u64> {
    let symbols = code.image.symbols_mentioning(needle).into_iter();
    symbols.filter(|it| is_wanted(&it.0)).map(|it| it.1).collect()
}

pub(super) fn setjmps(code: &Code<'_>) -> Vec<u64> {
    named(code, "setjmp", known::is_setjmp)
}

/// Each with what its call of one of the `setjmps` tells. A probe puts the old handler back. One that
/// does not may be there to survive any fault, so nothing is assumed of it.
pub(super) fn signal_probes(
    code: &Code<'_>,
    survey: &Survey,
    setjmps: &[u64],
) -> FxHashMap<NodeId, Origin> {
    let is_small = |most| move |&it: &NodeId| survey.nodes[it].instructions <= most;
    let callers = |all: &[u64]| distinct(all.iter().flat_map(|&it| survey.callers_at(code, it)));
    let mut candidates = callers(setjmps);
    candidates.retain(|it| survey.may_guard[*it] && is_small(REPORTER)(it));
    if candidates.is_empty() {
        return FxHashMap::default();
    }
    let mut setters =
        named(code, "sig", |it| matches!(known::canonical(it), "signal" | "sigaction"));
    let wrappers = callers(&setters).into_iter().filter(is_small(WRAPPER));
    setters.extend(wrappers.map(|it| survey.nodes[it].address));
    let probe = |node: NodeId| {
        let routine = Routine::read(code, &survey.nameless, survey.nodes[node].address, false)?;
        match handlers_set(code, &routine, &setters) {
            0 => None,
            1 => Some((node, Origin::Lost)),
            _ => Some((node, Origin::Unread)),
        }
    };
    candidates.into_iter().filter_map(probe).collect()
}

impl Activation<'_, '_> {
    /// Allows for the later returns of a `callee` that is `setjmp`, which find the frame as any code
    /// since has left it. Gives what its result tells.
    pub fn come_back_again(&mut self, state: &mut State, callee: u64) -> Origin {
        if !self.interpreter.setjmps.contains(&callee) {
            return Origin::Program;
        } else if let Some(&answer) = self.interpreter.signal_probes.get(&self.node) {
            return answer;
        }
        self.forget_frame(state, i64::MIN..i64::MAX);
        self.lose_flags(state, &|_, _| true);
        Origin::Program
    }
}

/// How many of its calls give `SIGILL` to one of the `setters`.
fn handlers_set(code: &Code<'_>, routine: &Routine, setters: &[u64]) -> usize {
    let (first, mut is_given, mut count) = (code.target.abi.arguments[0], false, 0);
    for (index, item) in routine.body.items.iter().enumerate() {
        let is_setter =
            |it: &Reference| matches!(it, Reference::Transfer(to) if setters.contains(to));
        count += usize::from(is_given && routine.references(code, index).iter().any(is_setter));
        if item.meaning().writes >> first.index() & 1 == 1 {
            is_given = matches!(item.meaning().action,
                Action::Constant(to, SIGILL) if Reg::general(to.into()) == first);
        }
    }
    count
}
