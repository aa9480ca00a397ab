//! `max_stack`.

use super::bans::BUDGET;
use super::inlined::Region;
use super::obstacle;
use crate::analysis::cfg::Obstacle;
use crate::analysis::{Budget, CallGraph, FunctionId, Link, StackFault, StackUse, Stacks, Summary};
use crate::base::text::count;
use crate::base::verdict::{Check, Verdict};
use crate::image::Function;

const KEY: &str = "max_stack";

/// The stacks of all the functions of a contract.
pub(super) struct StackLimit {
    most: u64,
    stacks: Stacks,
}

impl StackLimit {
    pub fn new(graph: &CallGraph<'_>, most: usize, functions: &[(usize, &Function)]) -> StackLimit {
        let starts = functions.iter().map(|&(member, it)| (FunctionId::of(member, it), None));
        StackLimit::over(graph, most as u64, &Vec::from_iter(starts))
    }

    fn over(
        graph: &CallGraph<'_>,
        most: u64,
        starts: &[(FunctionId, Option<&Summary>)],
    ) -> StackLimit {
        let mut budget = Budget::new(BUDGET.saturating_mul(starts.len() as u64));
        StackLimit { most, stacks: Stacks::new(graph, starts, &mut budget) }
    }

    pub fn check(&self, graph: &CallGraph<'_>, id: FunctionId) -> Check {
        let (sure, all) = (self.stacks.of(id, false), self.stacks.of(id, true));
        let bytes = all.fault.is_none().then(|| all.bytes());
        let check = match (&sure.fault, &all.fault) {
            (Some((fault, chain)), _) if fault.is_certain() => explain(graph, fault, chain),
            _ if sure.bytes() > self.most => self.too_deep(graph, &sure),
            (Some((fault, chain)), _) => explain(graph, fault, chain),
            (_, Some((fault, chain))) => by_callback(explain(graph, fault, chain)),
            _ if all.bytes() > self.most => by_callback(self.too_deep(graph, &all)),
            _ => self.pass(graph, id, &all),
        };
        Check { bytes, ..check }
    }

    /// An inlined copy has no frame of its own, so its host's stands in, with the copy's callees.
    pub fn check_copy(
        graph: &CallGraph<'_>,
        most: usize,
        (member, host): (usize, &Function),
        region: Region<'_>,
    ) -> Check {
        let (program, id) = (&graph.members[member], FunctionId::of(member, host));
        let Some(analysis) = program.analyse_alone(host) else {
            return obstacle::explain(KEY, &Obstacle::TooLarge);
        };
        let (nodes, holds) = (region.nodes(&analysis), |address| region.contains(address));
        let summary = Summary {
            hands_out: program.hand_outs_within(host, &analysis, &nodes, &holds),
            ..Summary::of(program, &analysis, &|id| nodes[id], &holds)
        };
        let calls_host = summary
            .calls
            .iter()
            .any(|site| site.callee.as_ref().is_some_and(|it| it.address == Some(id.address)));
        let limit = StackLimit::over(graph, most as u64, &[(id, Some(&summary))]);
        let (check, used) = (limit.check(graph, id), limit.stacks.of(id, false));
        let is_own_fault = calls_host
            || used.bytes() - used.chain[0].bytes > limit.most
            || used.fault.is_some_and(|(fault, chain)| {
                fault.is_certain() && chain[0].place.is_some_and(|it| region.contains(it))
            });
        match check.verdict {
            Verdict::Fail if !is_own_fault => {
                let message = format!("with its caller's frame, {}", check.message);
                Check { verdict: Verdict::Unproven, message, ..check }
                    .help("the two frames cannot be told apart: give the caller the contract, or keep the function out of line")
            }
            _ => check,
        }
    }

    fn pass(&self, graph: &CallGraph<'_>, id: FunctionId, used: &StackUse) -> Check {
        let imports = self.stacks.imports(id);
        let aside = if imports.is_empty() {
            String::new()
        } else {
            format!(", not counting {}", imports.join(", "))
        };
        let bytes = count(used.bytes() as usize, "byte");
        let message = format!("it uses {bytes} of stack, of at most {}{aside}", self.most);
        with_chain(Check::new(KEY, Verdict::Pass, message), graph, &used.chain)
    }

    fn too_deep(&self, graph: &CallGraph<'_>, used: &StackUse) -> Check {
        let at_least = if used.fault.is_some() { "at least " } else { "" };
        let bytes = count(used.bytes() as usize, "byte");
        let message = format!("it uses {at_least}{bytes} of stack, more than {}", self.most);
        with_chain(Check::new(KEY, Verdict::Fail, message), graph, &used.chain)
            .help("move the largest frame's arrays off the stack, or raise the limit")
    }
}

/// Adds a line for each frame.
fn with_chain(mut check: Check, graph: &CallGraph<'_>, chain: &[Link]) -> Check {
    let width = chain.iter().map(|link| link.bytes.to_string().len()).max().unwrap_or(0);
    let line =
        |link: &Link| format!("{:width$} bytes in {}", link.bytes, graph.name(link.function));
    check.details = chain.iter().map(line).collect();
    match chain[0].place {
        Some(call) => check.note(call, "the deepest chain of calls starts here").blame(call),
        None => check,
    }
}

fn by_callback(check: Check) -> Check {
    let message = format!("if an import calls a function that it is handed, {}", check.message);
    Check { verdict: Verdict::Unproven, message, ..check }
}

fn explain(graph: &CallGraph<'_>, fault: &StackFault, chain: &[Link]) -> Check {
    let (first, last) = (&chain[0], &chain[chain.len() - 1]);
    let (what, help) = match fault {
        StackFault::Recursion => {
            ("is recursive, so its stack has no bound", "make the recursion a loop")
        }
        StackFault::UnboundedFrame => (
            "has a frame whose size is known only at run time",
            "give the variable-length array or `alloca` a fixed size",
        ),
        StackFault::UnknownFrame => (
            "moves the stack pointer by an amount that cannot be worked out",
            "move the switch of stacks, the spills of scalable vectors, or a handler's `alloca` out of it",
        ),
        StackFault::UnknownCallee => (
            "makes a call whose target is known only at run time",
            "call directly, or give each target a contract of its own",
        ),
        StackFault::UnknownPick => (
            "is an IFUNC, and it is not known what it can pick",
            "name the versions that it picks from",
        ),
        StackFault::PanicHook => (
            "runs the hook of a panic, which is chosen at run time",
            "get rid of the panic, or check the rlib, where a panic is an import",
        ),
        StackFault::Unread => ("could not be read", "give the callees contracts of their own"),
        StackFault::Gap(_) => ("cannot all be followed", ""),
    };
    let subject = match chain {
        [_] => "it".to_owned(),
        _ => format!("it leads to {}, which", graph.name(last.function)),
    };
    let verdict = if fault.is_certain() { Verdict::Fail } else { Verdict::Unproven };
    let mut check = Check::new(KEY, verdict, format!("{subject} {what}")).help(help);
    if let StackFault::Gap(gap) = fault {
        let obstacle = obstacle::explain(KEY, gap);
        check = Check { message: format!("{}: {}", check.message, obstacle.message), ..obstacle };
    }
    if chain.len() > 2 {
        let route = Vec::from_iter(chain[1..].iter().map(|link| graph.name(link.function)));
        check.details.push(format!("the route is {}", route.join(" -> ")));
    }
    // Another member's addresses mean nothing in this one.
    let place = last.place.filter(|_| last.function.member == first.function.member);
    let check =
        check.notes(first.place.filter(|_| chain.len() > 1), "from here").notes(place, "here");
    Check { culprit: first.place, ..check }
}
