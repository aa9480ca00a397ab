//! Calls that the graph does not show. Before a path is said to lack a call, every callee on it
//! must be known not to be, or to make, that call.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::InstructionPattern;
use super::case::Case;
use super::work::Work;
use crate::analysis::cfg::{Callee, Step};
use crate::analysis::values::{Predicate, Roots, SystemCall, Term, Value};
use crate::analysis::{Budget, CallGraph, FunctionId, Program, Summary, Until, Visit, Visitor};
use crate::base::verdict::{Check, Verdict};
use crate::flow::NodeId;
use crate::flow::known::{self, CalleeName, Focus};
use crate::machine::Class;
use crate::machine::ir::Effect;

/// How many bytes of callees are searched for one function's calls.
const BUDGET: u64 = 8_192;

/// Searches the callees of one function, within its own image.
pub(super) struct Callees<'a> {
    program: &'a Program<'a>,
    focus: &'a Focus,
    budget: RefCell<Budget>,
}

impl<'a> Callees<'a> {
    pub fn new(program: &'a Program<'a>, focus: &'a Focus) -> Callees<'a> {
        Callees { program, focus, budget: RefCell::new(Budget::new(BUDGET)) }
    }

    /// Whether it has a loop or leads to one, other than in the C library or on the way to a panic.
    pub fn may_loop(&self, callee: &Callee) -> bool {
        let entrance = |it: &Callee| {
            let is_own = it.is_local && it.model.is_none() && !known::has_reserved_twin(&it.names);
            it.address.filter(|_| is_own)
        };
        let visit = |_, summary: Option<&Summary>| {
            let sites = summary.iter().flat_map(|it| &it.calls).filter(|it| !it.is_doomed);
            let callees = sites.filter_map(|site| entrance(site.callee.as_deref()?));
            Visit {
                hit: summary.is_some_and(|it| it.has_loop).then_some(()),
                doubt: summary.is_none_or(|it| it.gap.is_some()).then_some(()),
                callees: callees.map(|address| FunctionId { member: 0, address }).collect(),
                handed_out: Vec::new(),
            }
        };
        entrance(callee).is_some_and(|start| self.search(start, &visit).is_some())
    }

    /// As [`Callees::wrappers`], for an instruction.
    fn executors(&self, start: u64, pattern: &InstructionPattern) -> Option<Vec<u64>> {
        self.search(start, &|_, summary| {
            let mut operations = summary.iter().flat_map(|summary| &summary.executes);
            let sites = summary.iter().flat_map(|summary| &summary.calls);
            let callees =
                sites.filter_map(|site| site.callee.as_deref().filter(|it| it.is_local)?.address);
            Visit {
                hit: operations.any(|it| pattern.matches(&it.mnemonic, it.classes)).then_some(()),
                doubt: summary.is_none_or(|summary| summary.gap.is_some()).then_some(()),
                callees: callees.map(|address| FunctionId { member: 0, address }).collect(),
                handed_out: Vec::new(),
            }
        })
    }

    /// `None` if the function at `start` cannot come to call `name` and return. Otherwise the
    /// functions through which it does, or none if that is not known.
    fn wrappers(&self, start: u64, name: &CalleeName) -> Option<Vec<u64>> {
        let (program, focus) = (self.program, self.focus);
        let visit = |_, summary: Option<&Summary>| {
            let sites = || summary.iter().flat_map(|summary| &summary.calls);
            let callees =
                || sites().filter(|site| site.comes_back).filter_map(|site| site.callee.as_deref());
            let is_hit = callees().any(|callee| name.names_function(&callee.names))
                || sites()
                    .filter_map(|site| site.system_call)
                    .any(|trap| may_be(program, trap, name));
            let is_doubtful = summary.is_none_or(|summary| summary.gap.is_some())
                || callees().any(|callee| is_anonymous(program, callee, name));
            let inner = callees().filter(|callee| !focus.names_function(&callee.names));
            let inner = inner.filter_map(|callee| entrance(callee, name));
            let callees = inner.map(|address| FunctionId { member: 0, address }).collect();
            Visit {
                hit: is_hit.then_some(()),
                doubt: is_doubtful.then_some(()),
                callees,
                handed_out: Vec::new(),
            }
        };
        self.search(start, &visit)
    }

    fn search(&self, start: u64, visit: Visitor<'_, ()>) -> Option<Vec<u64>> {
        let (graph, start) = (
            CallGraph::new(std::slice::from_ref(self.program)),
            FunctionId { member: 0, address: start },
        );
        let reach = graph.search([start], &mut self.budget.borrow_mut(), Until::FirstHit, visit);
        let chain: Vec<u64> = reach.chain_to_hit(start).map(|id| id.address).collect();
        (!chain.is_empty() || reach.doubt(&[start]).is_some()).then_some(chain)
    }
}

fn may_be(program: &Program<'_>, trap: SystemCall, name: &CalleeName) -> bool {
    let is_named = |trap| name.names_trap(trap);
    trap.name(program.image.arch()).is_some_and(is_named)
        || (trap == SystemCall::Unknown && matches!(name, CalleeName::SystemCall(_)))
}

/// Whether nothing says that `callee` is not the one that is named.
fn is_anonymous(program: &Program<'_>, callee: &Callee, name: &CalleeName) -> bool {
    let image = program.image;
    let is_imported =
        || image.imports().any(|(import, _)| name.names_function(&[import.into_owned()]));
    let may_have_lost_name = || matches!(name, CalleeName::Function(_)) && !is_imported();
    match callee.address {
        None => callee.argument.is_none() || !matches!(name, CalleeName::Argument(_)),
        Some(_) => callee.names.is_empty() && may_have_lost_name(),
    }
}

/// Where a callee's code starts, if the named call could be in it.
fn entrance(callee: &Callee, name: &CalleeName) -> Option<u64> {
    let may_hold = callee.model.is_none() || matches!(name, CalleeName::SystemCall(_));
    callee.address.filter(|_| callee.is_local && !callee.is_measured && may_hold)
}

/// Makes `check`, which says that `nodes` do not do the work, `unproven` if they might.
pub(super) fn qualify(case: &Case<'_>, work: &Work, nodes: &[NodeId], check: Check) -> Check {
    let name = match *work {
        Work::Call(ref name) => name,
        Work::Load(number) | Work::Store(number) => {
            return qualify_access(case, work, number, nodes, check);
        }
        Work::Execute(ref pattern) => return qualify_instruction(case, pattern, nodes, check),
    };
    let mut searched = FxHashMap::default();
    let mut doubts = nodes.iter().filter_map(|&node| {
        let trap = case.values.traces[node].system_call();
        if trap.is_some_and(|trap| may_be(case.program, trap, name)) {
            return Some((node, UNKNOWN_TRAP));
        }
        let step = &case.graph.nodes[node].step;
        let (Step::Call(callee) | Step::Enter(callee)) = step else { return None };
        if case.graph.nodes[node].successors.is_empty() {
            return None;
        }
        let inside = entrance(callee, name).filter(|_| matches!(step, Step::Call(_)));
        let may_call = inside.is_some_and(|start| {
            *searched.entry(start).or_insert_with(|| may_reach(case, start, name))
        });
        match callee.address {
            _ if may_call => Some((node, UNSEEN_CALLEE)),
            _ if !is_anonymous(case.program, callee, name) => None,
            Some(_) => Some((node, UNNAMED_CALLEE)),
            None => Some((node, UNKNOWN_TARGET)),
        }
    });
    let Some((node, (remark, help))) = doubts.next() else { return check };
    // The rest are searched too, so that all the wrappers are spliced in at once.
    doubts.for_each(drop);
    let message = format!("{}, unless a call that cannot be seen into does", check.message);
    Check { verdict: Verdict::Unproven, message, ..check }
        .note(case.address(node), remark)
        .help(help)
}

/// Makes `check`, which says that each call's outcome is folded, `unproven` if a loop makes the
/// call where the graph does not show it.
pub(super) fn qualify_fold(case: &Case<'_>, work: &Work, check: Check) -> Check {
    let (Work::Call(name), Verdict::Pass) = (work, check.verdict) else { return check };
    let is_named = |value| {
        let address = case.terms.as_constant(value).map(|it| case.program.code.past_stubs(it));
        address.is_some_and(|it| name.names_function(&case.program.image.names_at(it)))
    };
    // A table or an object of the file's own may lead to the callee, or to a wrapper of it.
    let is_global_load = |value| matches!(case.terms.term(value), Term::Loaded { address, .. } if case.terms.roots(address).has(Roots::GLOBAL));
    let mut searched = FxHashMap::default();
    let in_loops = case.graph.ids().filter(|&id| case.analysis.loops.innermost[id].is_some());
    let hidden = Vec::from_iter(in_loops.filter_map(|node| {
        let Step::Call(callee) = &case.graph.nodes[node].step else { return None };
        let arguments =
            case.values.traces[node].call.iter().flat_map(|call| call.arguments.clone());
        let target = case.analysis.call_target(node).filter(|_| callee.address.is_none());
        let mut pointers =
            arguments.chain(target).filter_map(|it| case.values.sources(it, |it| it)).flatten();
        let is_from_table =
            || case.values.ancestry(target, |_| true).into_iter().any(is_global_load);
        if !callee.is_measured && (pointers.any(is_named) || is_from_table()) {
            return Some((node, UNKNOWN_TARGET));
        }
        let start = entrance(callee, name)?;
        let chain = searched.entry(start).or_insert_with(|| case.callees.wrappers(start, name));
        case.want_spliced(chain.clone().filter(|it| !it.is_empty())?);
        Some((node, UNSEEN_CALLEE))
    }));
    let Some(&(node, (remark, help))) = hidden.first() else { return check };
    let message = format!("{}, but not every call could be followed", check.message);
    Check::new(check.key, Verdict::Unproven, message).note(case.address(node), remark).help(help)
}

/// A callee that was too large to splice in may execute it.
fn qualify_instruction(
    case: &Case<'_>,
    pattern: &InstructionPattern,
    nodes: &[NodeId],
    check: Check,
) -> Check {
    let may_execute = |&&node: &&NodeId| match &case.graph.nodes[node].step {
        Step::Call(callee) if callee.is_local && !callee.is_measured && case.can_return[node] => {
            let chain = callee.address.and_then(|start| case.callees.executors(start, pattern));
            chain.map(|chain| case.want_spliced(chain)).is_some()
        }
        _ => false,
    };
    let Some(&node) = nodes.iter().find(may_execute) else { return check };
    Check { verdict: Verdict::Unproven, ..check }
        .note(case.address(node), "this callee may execute it, but could not be followed")
        .help("give that callee a contract of its own")
}

/// Whether a branch on `path` tests the result of a vector instruction that is not modelled, as
/// when a compiler guards each lane's store. The path may then be one that cannot run.
pub(super) fn is_steered_by_lanes(case: &Case<'_>, path: &[NodeId]) -> bool {
    tested_on(case, path).into_iter().any(|value| {
        matches!(case.terms.term(value), Term::Opaque { node, .. }
            if case.graph.nodes[node].instruction.is(Class::Vector))
    })
}

/// A callee that is given the pointer in argument `number` may make the access, and so may
/// an instruction that is not spelled out, or one whose address was loaded through that pointer.
fn qualify_access(
    case: &Case<'_>,
    work: &Work,
    number: usize,
    nodes: &[NodeId],
    check: Check,
) -> Check {
    let pointer = number.checked_sub(1).and_then(|index| case.program.abi.arguments.get(index));
    let is_pointer = |&argument: &Value| {
        pointer.is_some_and(|&reg| {
            case.terms.roots(argument).is_related(case.terms.roots(case.terms.entry(reg)))
        })
    };
    let is_opaque = |effect: &Effect| {
        matches!(effect, Effect::LoadOpaque { .. } | Effect::StoreOpaque { .. } | Effect::Unknown)
    };
    let is_chased = |node: NodeId, (index, effect): (usize, &Effect)| {
        let ((Work::Load(_), &Effect::Load { address, .. })
        | (Work::Store(_), &Effect::Store { address, .. })) = (work, effect)
        else {
            return false;
        };
        let address = case.values.traces[node].operand(case.terms, index, address);
        let comes_from =
            |&reg| case.values.ancestry([address], |_| true).contains(&case.terms.entry(reg));
        case.analysis.loops.innermost[node].is_some()
            && case.terms.roots(address).is_wild()
            && pointer.is_some_and(comes_from)
    };
    let is_given = |&&node: &&NodeId| {
        let effects = case.graph.nodes[node].effects();
        effects.iter().any(is_opaque)
            || effects.iter().enumerate().any(|effect| is_chased(node, effect))
            || case.values.traces[node]
                .call
                .as_ref()
                .is_some_and(|call| call.arguments.iter().any(is_pointer))
    };
    let Some(&node) = nodes.iter().find(is_given) else { return check };
    Check { verdict: Verdict::Unproven, ..check }
        .note(case.address(node), "this may make the access")
        .help("make a plain access in the loop itself, or require this with `calls` or `executes`")
}

/// Whether a branch on `path` tests what a function of the same file returned. That may be an
/// iterator's `next`, whose first answer is certain.
pub(super) fn is_steered_by_helper(case: &Case<'_>, path: &[NodeId]) -> bool {
    tested_on(case, path).into_iter().any(|value| match case.terms.term(value) {
        Term::Result { node, .. } => {
            matches!(&case.graph.nodes[node].step, Step::Call(callee) if callee.is_local && callee.model.is_none())
        }
        _ => false,
    })
}

/// Whether a branch on `path` tests a variable whose value was lost track of, since it lies beside
/// one whose address got out.
pub(super) fn is_steered_by_lost_slot(case: &Case<'_>, path: &[NodeId]) -> bool {
    tested_on(case, path).into_iter().any(|value| is_lost_slot(case, value))
}

pub(super) fn is_lost_slot(case: &Case<'_>, value: Value) -> bool {
    matches!(case.terms.term(value), Term::Loaded { address, .. }
        if case.values.layout.is_stored(case.terms.locate(address)) && case.terms.roots(address) == Roots::STACK)
}

/// What the branches of `path` depend on, as far back as any join.
fn tested_on(case: &Case<'_>, path: &[NodeId]) -> FxHashSet<Value> {
    let branches = path.iter().filter_map(|&node| case.values.traces[node].branch);
    let is_plain = |value| !matches!(case.terms.term(value), Term::Join { .. });
    case.values.ancestry(branches.flat_map(Predicate::subjects), is_plain)
}

fn may_reach(case: &Case<'_>, start: u64, name: &CalleeName) -> bool {
    case.callees.wrappers(start, name).map(|wrappers| case.want_spliced(wrappers)).is_some()
}

const UNKNOWN_TRAP: (&str, &str) = (
    "the number of this system call is not known",
    "give the number as a constant; only Linux's numbers have names",
);
const UNSEEN_CALLEE: (&str, &str) = (
    "this callee may make the call, but could not be followed",
    "name this callee in the contract, and give it a contract of its own",
);
const UNNAMED_CALLEE: (&str, &str) =
    ("this callee has no name", "check the file before it is stripped");
const UNKNOWN_TARGET: (&str, &str) = (
    "the target of this call is known only at run time",
    "call the function directly, or name a pointer that is passed in as `argument:N`",
);
