//! What a function must not do: `forbid`, `forbid_calls` and `max_instructions`.
//!
//! The first two look through every callee whose code is in the file, but not into the required
//! ones or the standard libraries' own.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashSet;

use super::work::matches_mnemonic;
use super::{assumption, obstacle};
use crate::cfg::{Node, Step};
use crate::contract::{Rules, Scope};
use crate::image::{Function, NamePattern, demangle};
use crate::model::{self, CalleeName, Focus};
use crate::program::{Analysis, Program, Splicing};
use crate::values::Trace;
use crate::verdict::{Check, Proof, Verdict};

/// How many instructions of callees are searched.
const BUDGET: usize = 200_000;

pub(super) fn check(
    program: &Program<'_>,
    function: &Function,
    focus: &Focus,
    rules: &Rules,
) -> Proof {
    let mut bans: Vec<Ban> = Vec::new();
    if !rules.forbid.is_empty() {
        let patterns = rules.forbid.iter().map(|glob| NamePattern::new(&glob.to_ascii_lowercase()));
        bans.push(Ban::Instructions(patterns.collect()));
    }
    if !rules.forbid_calls.is_empty() {
        bans.push(Ban::Callees(
            rules.forbid_calls.iter().map(|name| CalleeName::parse(name)).collect(),
        ));
    }
    let keys: Vec<_> = bans
        .iter()
        .map(Ban::key)
        .chain(rules.max_instructions.map(|_| "max_instructions"))
        .collect();
    if keys.is_empty() {
        return Proof::default();
    }
    let Some(analysis) = program.analyse(function, focus, &Splicing::None) else {
        return obstacle::too_large(&keys);
    };
    let limits = Limits { program, function, focus, analysis: &analysis, scope: rules.scope };
    let mut checks: Vec<Check> = bans.iter().map(|ban| limits.search(ban)).collect();
    checks.extend(rules.max_instructions.map(|most| limits.count(most)));
    if rules.scope == Scope::Loop && analysis.loops.all.is_empty() {
        checks = keys.iter().map(|key| limits.no_loop(key)).collect();
    }
    let assumptions =
        if bans.is_empty() { vec![] } else { vec![assumption::ABI, assumption::IMPORTS_UNSEEN] };
    Proof { checks, assumptions }
}

enum Ban {
    Instructions(Vec<NamePattern>),
    Callees(Vec<CalleeName>),
}

impl Ban {
    fn key(&self) -> &'static str {
        match self {
            Ban::Instructions(_) => "forbid",
            Ban::Callees(_) => "forbid_calls",
        }
    }

    fn pass_message(&self) -> String {
        match self {
            Ban::Instructions(patterns) => {
                let globs: Vec<&str> = patterns.iter().map(NamePattern::as_str).collect();
                format!("executes no {}", globs.join(" or "))
            }
            Ban::Callees(names) if bans_everything(names) => "makes no other call".into(),
            Ban::Callees(names) => {
                let names: Vec<String> = names.iter().map(CalleeName::to_string).collect();
                format!("calls nothing that matches {}", names.join(" or "))
            }
        }
    }
}

enum Finding {
    /// What the node does, as in "it ...".
    Banned(String),
    Unknown(&'static str),
}

const UNKNOWN_TARGET: Finding = Finding::Unknown("the target of a call is known only at run time");

struct Limits<'a> {
    program: &'a Program<'a>,
    function: &'a Function,
    focus: &'a Focus,
    analysis: &'a Analysis,
    scope: Scope,
}

impl Limits<'_> {
    /// The nodes in scope. `with_aborts` adds where a loop goes to panic or abort, which is on no cycle.
    fn in_scope(&self, with_aborts: bool) -> impl Iterator<Item = (&Node, &Trace)> {
        let Analysis { graph, values, loops, .. } = self.analysis;
        let can_return = graph.reaching(graph.exits(), |_, _| true);
        let in_loops = graph.ids().filter(|&node| loops.innermost[node].is_some());
        let inside = graph.reached_from(in_loops, |_, to| with_aborts && !can_return[to]);
        let nodes = graph.nodes.iter().zip(&values.traces).zip(inside);
        nodes
            .filter(|&(_, is_inside)| self.scope == Scope::Function || is_inside)
            .map(|(node, _)| node)
    }

    fn no_loop(&self, key: &'static str) -> Check {
        obstacle::first(self.analysis, key).unwrap_or_else(|| {
            Check::new(key, Verdict::Fail, "it has no loop for `scope = \"loop\"` to mean")
                .note(self.function.range.start, "no path from here runs an instruction twice")
                .help("the loop may have been deleted, unrolled whole or moved into a callee")
        })
    }

    fn search(&self, ban: &Ban) -> Check {
        let key = ban.key();
        let mut doubt = obstacle::first(self.analysis, key);
        let mut fault: Option<Check> = None;
        // Each callee is listed with the function's own call that leads to it.
        let mut pending = VecDeque::new();
        for (node, trace) in self.in_scope(true) {
            match self.examine(ban, node, trace) {
                Some(Finding::Banned(does)) => {
                    let first = || Check::new(key, Verdict::Fail, format!("it {does}"));
                    fault = Some(fault.unwrap_or_else(first).note(node.address(), "forbidden"));
                }
                Some(Finding::Unknown(why)) => {
                    doubt = doubt.or(Some(unknown(key, why, node.address())))
                }
                None => {}
            }
            pending.extend(searchable_callee(node).map(|callee| (callee, node.address())));
        }
        let deeper = || self.search_callees(ban, pending);
        let found =
            [doubt, fault.or_else(deeper)].into_iter().flatten().max_by_key(|check| check.verdict);
        found.unwrap_or_else(|| Check::new(key, Verdict::Pass, ban.pass_message()))
    }

    fn search_callees(&self, ban: &Ban, mut pending: VecDeque<(u64, u64)>) -> Option<Check> {
        let key = ban.key();
        let mut seen = FxHashSet::default();
        let (mut doubt, mut work) = (None, 0);
        while let Some((address, origin)) = pending.pop_front() {
            if !seen.insert(address) {
                continue;
            }
            let function = self
                .program
                .image
                .function_containing(address)
                .filter(|found| found.range.start == address && work < BUDGET);
            let analyse = |function| self.program.analyse(function, self.focus, &Splicing::None);
            let Some((analysis, function)) = function.as_ref().and_then(|f| Some((analyse(f)?, f)))
            else {
                return doubt.or(Some(unknown(
                    key,
                    "a callee leads to code that cannot all be searched",
                    origin,
                )));
            };
            work += analysis.graph.nodes.len();
            if !analysis.obstacles.is_empty() {
                doubt = doubt.or(Some(unknown(
                    key,
                    "the code of a callee cannot all be followed",
                    origin,
                )));
            }
            for (node, trace) in analysis.graph.nodes.iter().zip(&analysis.values.traces) {
                match self.examine(ban, node, trace) {
                    Some(Finding::Banned(does)) => {
                        let name =
                            function.names.first().map_or("a callee".into(), |name| demangle(name));
                        let check = Check::new(
                            key,
                            Verdict::Fail,
                            format!("it leads to {name}, which {does}"),
                        );
                        return Some(
                            check.note(origin, "from here").note(node.address(), "forbidden"),
                        );
                    }
                    Some(Finding::Unknown(why)) => {
                        doubt = doubt.or(Some(unknown(key, why, node.address())))
                    }
                    None => pending.extend(searchable_callee(node).map(|callee| (callee, origin))),
                }
            }
        }
        doubt
    }

    fn examine(&self, ban: &Ban, node: &Node, trace: &Trace) -> Option<Finding> {
        match ban {
            Ban::Instructions(patterns) => {
                let is_banned =
                    patterns.iter().any(|pattern| matches_mnemonic(pattern, &node.instruction));
                let is_blind = matches!(&node.step, Step::Call(callee) if callee.address.is_none() && !callee.is_measured);
                let banned = is_banned
                    .then(|| Finding::Banned(format!("executes {}", node.instruction.mnemonic)));
                banned.or(is_blind.then_some(UNKNOWN_TARGET))
            }
            Ban::Callees(names) => {
                let trap = trace.system_call();
                let trap_name = trap.and_then(|trap| trap.name(self.program.image.arch()));
                if trap_name.is_some_and(|name| self.focus.names_trap(name)) {
                    return None;
                }
                trap.and_then(|_| examine_trap(names, trap_name))
                    .or_else(|| examine_call(names, node))
            }
        }
    }

    fn count(&self, most: usize) -> Check {
        const KEY: &str = "max_instructions";
        let is_counted = |node: &&Node| !node.instruction.is_padding && !node.is_implied;
        let nodes = self.in_scope(false).map(|(node, _)| node);
        let mut counted: BTreeSet<u64> = nodes.filter(is_counted).map(Node::address).collect();
        let mut doubt = obstacle::first(self.analysis, KEY);
        let whole = if self.scope == Scope::Function { self.parts() } else { Vec::new() };
        let mut data = self.analysis.data(self.program);
        for part in whole {
            data.extend_from_slice(self.program.image.data_in_code(part.range.clone()));
            for decoded in self.program.sweep(part.range, &data) {
                match decoded {
                    Ok(instruction) => {
                        counted.extend((!instruction.is_padding).then_some(instruction.address))
                    }
                    Err((address, found)) => {
                        doubt = Some(obstacle::explain(KEY, &found).note(address, "here"))
                    }
                }
            }
        }
        let subject = if self.scope == Scope::Loop { "its loops have" } else { "it has" };
        let count = crate::text::count(counted.len(), "instruction");
        match counted.iter().nth(most) {
            Some(&excess) => {
                Check::new(KEY, Verdict::Fail, format!("{subject} {count}, more than {most}"))
                    .note(excess, "the first one too many")
            }
            None => doubt.unwrap_or_else(|| {
                Check::new(KEY, Verdict::Pass, format!("{subject} {count}, of at most {most}"))
            }),
        }
    }

    /// The function and its cold parts, those that only an exception leads to included.
    fn parts(&self) -> Vec<Function> {
        let image = self.program.image;
        let cold = self
            .function
            .names
            .iter()
            .flat_map(|name| image.find(&NamePattern::new(&format!("{name}.cold"))));
        let mut parts = self.analysis.cold_parts(self.program, self.function);
        parts.extend(cold.map(|found| found.function));
        parts.push(self.function.clone());
        parts
    }
}

fn unknown(key: &'static str, why: &str, address: u64) -> Check {
    Check::new(key, Verdict::Unproven, why)
        .note(address, "here")
        .help("narrow the contract with `scope = \"loop\"`, or require that call, which exempts it")
}

/// The start of the callee that a node calls, if its code is to be searched too.
fn searchable_callee(node: &Node) -> Option<u64> {
    let Step::Call(callee) = &node.step else { return None };
    let is_own = callee.is_local && !callee.is_measured && callee.model.is_none();
    callee.address.filter(|_| is_own && !callee.names.iter().any(|name| model::never_returns(name)))
}

fn bans_everything(names: &[CalleeName]) -> bool {
    names
        .iter()
        .any(|name| matches!(name, CalleeName::Function(pattern) if pattern.as_str() == "*"))
}

fn examine_trap(names: &[CalleeName], trap: Option<&str>) -> Option<Finding> {
    let mut banned = names.iter().filter_map(|name| match name {
        CalleeName::SystemCall(glob) => Some(NamePattern::new(glob)),
        _ => None,
    });
    match trap {
        _ if bans_everything(names) => Some(Finding::Banned("makes a system call".into())),
        Some(trap) => banned
            .any(|glob| glob.matches(trap))
            .then(|| Finding::Banned(format!("makes the {trap} system call"))),
        None => banned.next().map(|_| Finding::Unknown("the number of a system call is not known")),
    }
}

fn examine_call(names: &[CalleeName], node: &Node) -> Option<Finding> {
    let Step::Call(callee) = &node.step else { return None };
    let mut symbols = callee.names.clone();
    if symbols.iter().any(|symbol| model::is_rust_panic(symbol)) {
        symbols.push("core::panicking::panic".into());
    }
    let is_banned = |name: &CalleeName| {
        name.names_function(&symbols)
            || symbols.iter().any(|symbol| name.names_trap(model::canonical(symbol)))
            || name.names_argument(callee.argument)
    };
    match callee.names.first() {
        _ if callee.is_measured => None,
        Some(symbol) => names
            .iter()
            .any(is_banned)
            .then(|| Finding::Banned(format!("calls {}", demangle(symbol)))),
        None if bans_everything(names) || names.iter().any(is_banned) => {
            Some(Finding::Banned("makes a call".into()))
        }
        None if callee.address.is_none() => Some(UNKNOWN_TARGET),
        None => Some(Finding::Unknown("a callee has no name, as the file is stripped")),
    }
}
