//! What a ban matches, among one function's own instructions and calls.

use std::borrow::Cow;

use crate::analysis::cfg::Callee;
use crate::analysis::{CallSite, Operation};
use crate::checks::prove::{CLASS_PREFIX, InstructionPattern};
use crate::flow::known::{self, CalleeName, Conduct, Focus};
use crate::image::{Image, NamePattern, demangle};
use crate::machine::{Classes, Kernel};

pub(crate) enum Ban {
    Instructions(Vec<InstructionPattern>),
    Callees(Vec<CalleeName>),
    /// `class:panic` or `class:allocate`.
    Conduct(Conduct),
}

impl Ban {
    pub fn key(&self) -> &'static str {
        match self {
            Ban::Instructions(_) => "forbid",
            Ban::Callees(_) | Ban::Conduct(_) => "forbid_calls",
        }
    }

    /// The conduct that `text` names, as `class:panic` does.
    pub fn conduct(text: &str) -> Option<Conduct> {
        let name = text.strip_prefix(CLASS_PREFIX)?;
        Conduct::ALL.into_iter().find(|conduct| conduct.name() == name)
    }

    pub(super) fn pass_message(&self) -> String {
        match self {
            Ban::Instructions(patterns) => {
                let globs: Vec<String> = patterns.iter().map(ToString::to_string).collect();
                format!("executes no {}", globs.join(" or "))
            }
            Ban::Callees(names) if bans_everything(names) => "makes no other call".into(),
            Ban::Callees(names) => {
                let names: Vec<String> = names.iter().map(CalleeName::to_string).collect();
                format!("calls nothing that matches {}", names.join(" or "))
            }
            Ban::Conduct(conduct) => format!("cannot {}", conduct.name()),
        }
    }

    pub(super) fn forbids_every_call(&self) -> bool {
        matches!(self, Ban::Callees(names) if bans_everything(names))
    }

    fn patterns(&self) -> &[InstructionPattern] {
        if let Ban::Instructions(patterns) = self { patterns } else { &[] }
    }

    pub(super) fn nearly_forbids(&self, mnemonic: &str) -> bool {
        let is_near =
            |it: &_| matches!(it, InstructionPattern::Mnemonic(it) if it.nearly_matches(mnemonic));
        self.patterns().iter().any(is_near)
    }

    pub(super) fn forbids_call(&self, callee: &Callee, image: &Image<'_>) -> bool {
        matches!(self, Ban::Callees(names) if examine_call(names, callee, true, image).is_some())
    }

    /// For a callee that a compiler calls in place of a banned one, as in "it does ...".
    pub(super) fn nearly_forbids_call(&self, callee: &Callee) -> Option<String> {
        self.replaced_by(callee, known::stands_in_for).map(|it| format!("call {it}"))
    }

    /// The same for one that may be the banned one under another name, as in "it calls ...".
    pub(super) fn may_forbid_call(&self, callee: &Callee) -> Option<String> {
        self.replaced_by(callee, known::does_job_of)
    }

    fn replaced_by(
        &self,
        callee: &Callee,
        originals: fn(&str) -> &'static [&'static str],
    ) -> Option<String> {
        let Ban::Callees(names) = self else { return None };
        let is_banned =
            |it: &&&str| names.iter().any(|name| name.names_function(&[it.to_string()]));
        callee.names.iter().find_map(|symbol| {
            let original = originals(symbol).iter().find(is_banned)?;
            Some(format!("{}, {STANDS_FOR} {}", demangle(symbol), demangle(original)))
        })
    }

    pub(super) fn forbids_mnemonic(&self, mnemonic: &str) -> bool {
        self.patterns().iter().any(|it| it.matches(mnemonic, Classes::default()))
    }

    pub(super) fn forbids_class(&self, classes: Classes) -> bool {
        let has =
            |it: &_| matches!(*it, InstructionPattern::Class(class) if classes.contains(class));
        self.patterns().iter().any(has)
    }

    /// For an operation that it forbids, as in "it ...".
    pub(super) fn describe(&self, operation: &Operation) -> String {
        let mut patterns = self.patterns().iter();
        let pattern = patterns.find(|it| it.matches(&operation.mnemonic, operation.classes));
        pattern.map(|pattern| pattern.describe(operation)).unwrap_or_default()
    }

    /// `is_measured` says that the contract requires the callee, which exempts it.
    pub(super) fn examine(
        &self,
        site: &CallSite,
        is_measured: bool,
        focus: &Focus,
        image: &Image<'_>,
    ) -> Option<Finding> {
        let callee = site.callee.as_deref().filter(|_| !is_measured);
        let Ban::Callees(names) = self else {
            return callee.filter(|callee| callee.address.is_none()).map(|_| UNKNOWN_TARGET);
        };
        let trap_name = site.system_call.and_then(|trap| trap.name(image.arch()));
        if trap_name.is_some_and(|name| focus.names_trap(name)) {
            return None;
        }
        let as_trap = site.system_call.and_then(|_| examine_trap(names, trap_name, image.kernel()));
        let renamed = || Some(format!("a call is made to {}", self.may_forbid_call(callee?)?));
        as_trap
            .or_else(|| examine_call(names, callee?, site.comes_back, image))
            .or_else(|| renamed().map(|why| Finding::Unknown(why.into())))
    }
}

#[derive(Clone)]
pub(super) enum Finding {
    /// What the instruction does, as in "it ...".
    Banned(String),
    Unknown(Cow<'static, str>),
}

impl Finding {
    pub const fn unknown(why: &'static str) -> Finding {
        Finding::Unknown(Cow::Borrowed(why))
    }
}

pub(super) const STANDS_FOR: &str = "which may stand for";
pub(super) const RUN_TIME_TARGET: &str = "the target of a call is known only at run time";
pub(super) const UNKNOWN_TARGET: Finding = Finding::unknown(RUN_TIME_TARGET);
pub(super) const NAMELESS: Finding =
    Finding::unknown("a callee has no name, as the file is stripped");
const FOREIGN_CALL: Finding =
    Finding::unknown("a system call is made, and the ban has another kernel's name for one");

fn bans_everything(names: &[CalleeName]) -> bool {
    names
        .iter()
        .any(|name| matches!(name, CalleeName::Function(pattern) if pattern.as_str() == "*"))
}

fn examine_trap(names: &[CalleeName], trap: Option<&str>, kernel: Kernel) -> Option<Finding> {
    let mut banned = names.iter().filter_map(|name| match name {
        CalleeName::SystemCall(glob) => Some(NamePattern::new(glob)),
        _ => None,
    });
    let is_foreign = |name: &CalleeName| matches!(name, CalleeName::SystemCall(it) if kernel.is_foreign_call(it));
    match trap {
        _ if bans_everything(names) => Some(Finding::Banned("makes a system call".into())),
        Some(trap) => banned
            .any(|glob| glob.matches(trap))
            .then(|| Finding::Banned(format!("makes the {trap} system call")))
            // One kernel's `pread` is the other's `pread64`.
            .or_else(|| names.iter().any(is_foreign).then_some(FOREIGN_CALL)),
        None => banned.next().map(|_| Finding::unknown("the number of a system call is not known")),
    }
}

fn examine_call(
    names: &[CalleeName],
    callee: &Callee,
    comes_back: bool,
    image: &Image<'_>,
) -> Option<Finding> {
    let mut symbols = callee.names.clone();
    let is_panic = |symbol: &String| {
        known::is_rust_panic(symbol) || (!comes_back && known::is_rust_dead_end(symbol))
    };
    if symbols.iter().any(is_panic) {
        symbols.push("core::panicking::panic".into());
    }
    let twins = callee.names.iter().flat_map(|it| known::shares_symbol_with(it));
    symbols.extend(twins.map(|it| it.to_string()));
    let makes_trap = |glob: &str| {
        let functions = symbols.iter().map(|symbol| known::canonical(symbol));
        let traps =
            functions.flat_map(|it| known::system_calls_behind(it).iter().copied().chain([it]));
        let is_trap = |trap: &&str| *trap == glob || image.kernel().has_call(image.arch(), trap);
        traps.filter(is_trap).any(|trap| NamePattern::new(glob).matches(trap))
    };
    let is_banned = |name: &CalleeName| {
        name.names_function(&symbols)
            || name.names_last_part(&callee.names)
            || matches!(name, CalleeName::SystemCall(glob) if makes_trap(glob))
            || name.names_argument(callee.argument)
    };
    match callee.names.first() {
        Some(symbol) => names
            .iter()
            .any(is_banned)
            .then(|| Finding::Banned(format!("calls {}", demangle(symbol)))),
        None if bans_everything(names) || names.iter().any(is_banned) => {
            Some(Finding::Banned("makes a call".into()))
        }
        None if callee.address.is_none() => Some(UNKNOWN_TARGET),
        None => Some(NAMELESS),
    }
}
