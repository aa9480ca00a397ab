//! `forbid` and `forbid_calls`. They look through every callee whose code is in the file, in any
//! member of an archive, but not into the required ones or the standard libraries' own.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::limits::Limits;
use super::obstacle;
use super::work::matches_mnemonic;
use crate::analysis::cfg::{Node, Step};
use crate::analysis::values::Trace;
use crate::analysis::{Analysis, Program, Splicing};
use crate::base::arch::Arch;
use crate::base::verdict::{Check, Verdict};
use crate::flow::known::{self, CalleeName};
use crate::image::{FileKind, Image, NamePattern, demangle};
use crate::machine;

/// How many instructions of callees are searched.
const BUDGET: usize = 200_000;

pub(super) enum Ban {
    Instructions(Vec<NamePattern>),
    Callees(Vec<CalleeName>),
}

impl Ban {
    pub fn key(&self) -> &'static str {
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

/// Code that is to be searched.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Target {
    /// The member of the archive that holds it, if that is not the function's own.
    member: Option<usize>,
    address: u64,
}

/// Where each import that has been looked for is defined. A look reads every member's symbols.
type Definitions = FxHashMap<String, Option<Target>>;

impl Limits<'_> {
    pub fn search(&self, ban: &Ban) -> Check {
        let key = ban.key();
        let mut doubt = obstacle::first(self.analysis, key);
        let mut fault: Option<Check> = None;
        // Each callee is listed with the function's own call that leads to it.
        let mut pending = VecDeque::new();
        let mut definitions = Definitions::default();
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
            pending.extend(
                self.searchable_callee(None, node, &mut definitions)
                    .map(|callee| (callee, node.address())),
            );
        }
        let deeper = || self.search_callees(ban, pending, definitions);
        let found =
            [doubt, fault.or_else(deeper)].into_iter().flatten().max_by_key(|check| check.verdict);
        found.unwrap_or_else(|| Check::new(key, Verdict::Pass, ban.pass_message()))
    }

    fn search_callees(
        &self,
        ban: &Ban,
        mut pending: VecDeque<(Target, u64)>,
        mut definitions: Definitions,
    ) -> Option<Check> {
        let key = ban.key();
        let (mut seen, mut programs) = (FxHashSet::default(), FxHashMap::default());
        let (mut doubt, mut work) = (None, 0);
        while let Some((target, origin)) = pending.pop_front() {
            if !seen.insert(target) {
                continue;
            }
            let Target { member, address } = target;
            let program = match member {
                Some(index) => {
                    programs.entry(index).or_insert_with(|| Program::new(self.image(member)))
                }
                None => self.program,
            };
            let resolver = program.image.ifunc_resolver(address);
            let start = resolver.unwrap_or(address);
            let function = program.image.function_containing(start);
            let function = function.filter(|found| found.range.start == start && work < BUDGET);
            let analyse = |function| program.analyse(function, self.focus, &Splicing::None);
            let Some((analysis, function)) = function.as_ref().and_then(|f| Some((analyse(f)?, f)))
            else {
                let why = "a callee leads to code that cannot all be searched";
                return doubt.or(Some(unknown(key, why, origin)));
            };
            work += analysis.graph.nodes.len();
            let mut suspect =
                |why, address| _ = doubt.get_or_insert_with(|| unknown(key, why, address));
            if !analysis.obstacles.is_empty() {
                suspect("the code of a callee cannot all be followed", origin);
            }
            if resolver.is_some() {
                match picks(&analysis) {
                    Some(picks) => pending.extend(
                        picks.into_iter().map(|address| (Target { member, address }, origin)),
                    ),
                    None => suspect("it is not known what an IFUNC can pick", origin),
                }
                continue;
            }
            for (node, trace) in analysis.graph.nodes.iter().zip(&analysis.values.traces) {
                // Another member's addresses mean nothing in this one.
                let place = member.is_none().then(|| node.address());
                match self.examine(ban, node, trace) {
                    Some(Finding::Banned(does)) => {
                        let name =
                            function.names.first().map_or("a callee".into(), |name| demangle(name));
                        let message = format!("it leads to {name}, which {does}");
                        let check =
                            Check::new(key, Verdict::Fail, message).note(origin, "from here");
                        return Some(check.notes(place, "forbidden"));
                    }
                    Some(Finding::Unknown(why)) => suspect(why, place.unwrap_or(origin)),
                    None => pending.extend(
                        self.searchable_callee(member, node, &mut definitions)
                            .map(|callee| (callee, origin)),
                    ),
                }
            }
        }
        doubt
    }

    fn image(&self, member: Option<usize>) -> &Image<'_> {
        member.map_or(self.program.image, |index| &self.program.members[index])
    }

    /// The callee that a node in `member` calls, if its code is to be searched too.
    fn searchable_callee(
        &self,
        member: Option<usize>,
        node: &Node,
        definitions: &mut Definitions,
    ) -> Option<Target> {
        let Step::Call(callee) = &node.step else { return None };
        let (image, address) = (self.image(member), callee.address?);
        let is_fatal = || {
            let is_named = callee.names.iter().any(|name| known::never_returns(name));
            is_named
                && (!image.is_private(address)
                    || callee.names.iter().any(|name| demangle(name) != *name))
        };
        if callee.is_measured || callee.model.is_some() || is_fatal() {
            return None;
        }
        if callee.is_local || image.ifunc_resolver(address).is_some() {
            return Some(Target { member, address });
        }
        // A linked file's imports are not in it.
        let name = callee.names.first().filter(|_| image.kind() == FileKind::Object)?;
        *definitions.entry(name.clone()).or_insert_with(|| self.definition(name))
    }

    /// The member of the archive that a linker would take `name` from.
    fn definition(&self, name: &str) -> Option<Target> {
        let own = self.program.image;
        let members = self.program.members.iter().enumerate();
        members.filter(|(_, other)| other.arch() == own.arch()).find_map(|(index, other)| {
            let member = Some(index).filter(|_| !std::ptr::eq(other, own));
            Some(Target { member, address: other.defined(name)? })
        })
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
                    .or_else(|| examine_call(names, node, self.program.image.arch()))
            }
        }
    }
}

/// The functions that an IFUNC's resolver can return.
fn picks(resolver: &Analysis) -> Option<Vec<u64>> {
    let values = &resolver.values;
    let mut picks = Vec::new();
    for exit in resolver.graph.exits() {
        for source in values.sources(values.traces[exit].returned?, |value| value)? {
            picks.push(values.terms.as_constant(source)?);
        }
    }
    Some(picks)
}

fn unknown(key: &'static str, why: &str, address: u64) -> Check {
    Check::new(key, Verdict::Unproven, why)
        .note(address, "here")
        .help("narrow the contract with `scope = \"loop\"`, or require that call, which exempts it")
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

fn examine_call(names: &[CalleeName], node: &Node, arch: Arch) -> Option<Finding> {
    let Step::Call(callee) = &node.step else { return None };
    let mut symbols = callee.names.clone();
    let is_panic = |symbol: &String| {
        known::is_rust_panic(symbol)
            || (node.successors.is_empty() && known::is_rust_dead_end(symbol))
    };
    if symbols.iter().any(is_panic) {
        symbols.push("core::panicking::panic".into());
    }
    let makes_trap = |glob: &str| {
        let functions = symbols.iter().map(|symbol| known::canonical(symbol));
        let traps =
            functions.flat_map(|it| known::system_calls_behind(it).iter().copied().chain([it]));
        let is_trap =
            |trap: &&str| *trap == glob || machine::system_call_number(arch, trap).is_some();
        traps.filter(is_trap).any(|trap| NamePattern::new(glob).matches(trap))
    };
    let is_banned = |name: &CalleeName| {
        name.names_function(&symbols)
            || matches!(name, CalleeName::SystemCall(glob) if makes_trap(glob))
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
