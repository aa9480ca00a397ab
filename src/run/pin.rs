//! Writes a contracts file with the portable keys that hold today.

use std::fmt::Write;
use std::path::Path;

use crate::analysis::cfg::Callee;
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::order::distinct;
use crate::base::text;
use crate::base::verdict::{Proof, Verdict};
use crate::checks::contract::{Contract, Keyword, Nesting, Rules};
use crate::checks::keys::VECTOR_WIDTHS;
use crate::flow::known;
use crate::flow::known::CalleeName;
use crate::image::{NamePattern, demangle, is_clone};
use crate::run::verify::{Built, Plan, Subject};

const BANNED_CALLS: [&str; 2] = ["class:panic", "class:allocate"];
const BANNED_INSTRUCTION: &str = "class:divide";

/// How many of the callees in a function's loops are tried.
const MOST_CALLEES: usize = 16;

/// What holds of one function.
#[derive(Clone, Default)]
struct Pins {
    guards: Rules,
    /// Apart, since a ban does not look into a callee that its contract requires.
    calls: Rules,
    /// Each key that does not hold, and why.
    left_out: Vec<(&'static str, String)>,
}

/// Where the functions are.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    File(&'a Path),
    Target(&'a Built),
}

impl Place<'_> {
    /// The lines of a contract that name it.
    fn keys(self) -> Result<String> {
        match self {
            Place::File(file) => {
                file.to_str().map(|path| format!("file = {}\n", quote(path))).ok_or_else(|| {
                    Error::new(format!(
                        "a contracts file cannot name {}, which is not UTF-8",
                        text::path(file)
                    ))
                })
            }
            Place::Target(Built { package, target, .. }) => {
                let package = package.iter().map(|name| format!("package = {}\n", quote(name)));
                Ok(package.chain([format!("target = {}\n", quote(target))]).collect())
            }
        }
    }

    fn plan(self, contracts: Vec<Contract>) -> Result<Plan> {
        let built = match self {
            Place::File(file) => return Plan::of_files(&[file], contracts),
            Place::Target(built) => std::slice::from_ref(built),
        };
        let mut plan = Plan::default();
        contracts
            .into_iter()
            .try_for_each(|contract| plan.add_built(contract, built))
            .map(|()| plan)
    }
}

/// Contracts for the functions that the patterns `functions` match.
pub(crate) fn pin(place: Place<'_>, functions: &[String], arch: Option<Arch>) -> Result<String> {
    let keys = place.keys()?;
    let plan = |names: &[String]| {
        let contract =
            |name: &String| Contract { function: name.clone(), arch, ..Contract::default() };
        place.plan(names.iter().map(contract).collect())
    };
    let names = distinct(plan(functions)?.visit(lasting_name)?.results);
    let found = plan(&names)?.visit(|it| (it.contract.function.clone(), Pins::of(it)))?;
    let (mut text, mut is_empty) = (String::new(), true);
    for copies in found.results.chunk_by(|a, b| a.0 == b.0) {
        let pins = copies[1..].iter().fold(copies[0].1.clone(), |all, (_, it)| all.shared_with(it));
        let mut header = format!("[[contract]]\n{keys}function = {}\n", quote(&copies[0].0));
        header.extend(arch.map(|arch| format!("arch = {}\n", quote(arch.name()))));
        is_empty &= [&pins.guards, &pins.calls].iter().all(|it| **it == Rules::default());
        pins.write(&header, &copies[0].0, &mut text);
    }
    if is_empty {
        let reasons = found.results.iter().take(1).flat_map(|(_, pins)| &pins.left_out);
        let lines =
            String::from_iter(reasons.map(|(key, why)| format!("\n{key}: {}", text::escape(why))));
        return Err(Error::new(format!("there is nothing to pin: no portable key holds{lines}")));
    }
    Ok(text)
}

/// What to call a function, so that the name survives a new build.
fn lasting_name(subject: &Subject<'_>) -> String {
    let written = NamePattern::new(&subject.contract.function);
    if !written.is_glob() {
        return subject.contract.function.clone();
    }
    let stem =
        subject.name.split('.').next().filter(|_| is_clone(subject.name)).unwrap_or(subject.name);
    Some(demangle(stem))
        .filter(|name| NamePattern::new(name).matches(subject.name))
        .unwrap_or(subject.name.to_owned())
}

impl Pins {
    fn of(subject: &Subject<'_>) -> Pins {
        let mut left_out = Vec::new();
        let mut holds = |key, rules: Rules| {
            let proof = subject.prove_other(&rules);
            let broken = proof.checks.iter().find(|check| check.verdict != Verdict::Pass);
            left_out.extend(broken.map(|check| (key, check.message.clone())));
            broken.is_none().then_some(proof)
        };
        let vectorized = |bits| Rules { vectorized: Some(bits), ..Rules::default() };
        let widths =
            holds("vectorized", vectorized(VECTOR_WIDTHS[0])).map_or(&[][..], |_| &VECTOR_WIDTHS);
        let mut guards = Rules {
            vectorized: widths.iter().copied().rfind(|&bits| passes(subject, &vectorized(bits))),
            ..Rules::default()
        };
        let stack = holds("max_stack", Rules { max_stack: Some(usize::MAX), ..Rules::default() });
        guards.max_stack =
            stack.and_then(|Proof { checks, .. }| checks.first()?.bytes).map(with_room);
        for class in BANNED_CALLS {
            let rules = Rules { forbid_calls: vec![class.into()], ..Rules::default() };
            guards.forbid_calls.extend(holds(class, rules).map(|_| class.into()));
        }
        let rules = Rules { forbid: vec![BANNED_INSTRUCTION.into()], ..Rules::default() };
        guards.forbid.extend(holds(BANNED_INSTRUCTION, rules).map(|_| BANNED_INSTRUCTION.into()));
        Pins { guards, calls: calls_of_every_trip(subject), left_out }
    }

    /// What holds of both this and `other`, which goes by the same name.
    fn shared_with(mut self, other: &Pins) -> Pins {
        let (own, theirs) = (&mut self.guards, &other.guards);
        own.vectorized = own.vectorized.min(theirs.vectorized);
        own.max_stack = own.max_stack.zip(theirs.max_stack).map(|(a, b)| a.max(b));
        own.forbid.retain(|it| theirs.forbid.contains(it));
        own.forbid_calls.retain(|it| theirs.forbid_calls.contains(it));
        if self.calls != other.calls {
            self.calls = Rules::default();
        }
        let is_new = |(key, _): &&(&str, String)| self.left_out.iter().all(|it| it.0 != *key);
        let more = Vec::from_iter(other.left_out.iter().filter(is_new).cloned());
        self.left_out.extend(more);
        self
    }

    fn write(&self, header: &str, function: &str, out: &mut String) {
        let list = |key: &str, items: &[String]| match items {
            [] => String::new(),
            [only] => format!("{key} = {}\n", quote(only)),
            _ => format!(
                "{key} = [{}]\n",
                Vec::from_iter(items.iter().map(|it| quote(it))).join(", ")
            ),
        };
        let mut guards = match self.guards.vectorized {
            None => String::new(),
            Some(bits) if bits == VECTOR_WIDTHS[0] => "vectorized = true\n".to_owned(),
            Some(bits) => format!("vectorized = {bits} # bits; `true` takes any width\n"),
        };
        guards.extend(self.guards.max_stack.map(|bytes| format!("max_stack = {bytes}\n")));
        guards += &(list("forbid_calls", &self.guards.forbid_calls)
            + &list("forbid", &self.guards.forbid));
        match guards.is_empty() {
            true => *out += &format!("\n# {}\n", text::escape(function)),
            false => *out += &format!("\n{header}{guards}"),
        }
        for (key, why) in &self.left_out {
            // Writing to a string cannot fail.
            let _ = writeln!(out, "# {key} is left out: {}", text::escape(why));
        }
        if !self.calls.calls.is_empty() {
            *out += &format!("\n{header}{}", list("calls", &self.calls.calls));
            if self.calls.nesting != Nesting::default() {
                *out += &format!("nesting = {}\n", quote(self.calls.nesting.word()));
            }
        }
    }
}

fn passes(subject: &Subject<'_>, rules: &Rules) -> bool {
    subject.prove_other(rules).verdict() == Verdict::Pass
}

/// A quarter more, and what another architecture or compiler may want for saved registers.
fn with_room(bytes: u64) -> usize {
    (bytes + bytes / 4 + 128).next_multiple_of(64) as usize
}

fn calls_of_every_trip(subject: &Subject<'_>) -> Rules {
    let mut names = Vec::new();
    if let Some(analysis) = subject.program.analyse_alone(subject.function) {
        let nodes = analysis.graph.nodes.iter().zip(analysis.in_loops(false));
        let callees = nodes.filter(|it| it.1).filter_map(|(node, _)| node.step.callee());
        // A helper stands for an instruction that another processor has.
        let is_portable = |callee: &&Callee| {
            callee.helper.is_none_or(|(name, _)| known::is_always_a_call(&callee.names[name]))
        };
        for callee in callees.filter(is_portable) {
            let argument =
                callee.argument.filter(|_| !subject.is_copy()).map(|it| format!("argument:{it}"));
            names.extend(
                callee.names.first().map(|symbol| CalleeName::spelling(symbol)).or(argument),
            );
        }
    }
    names = distinct(names);
    names.truncate(MOST_CALLEES);
    Rules::most_calls(&names, |rules| passes(subject, rules))
}

/// A TOML string with nothing in it that a terminal would obey.
fn quote(text: &str) -> String {
    let spell = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if text::is_unsafe(character) || (character == '#' && text.contains("##[")) => {
            format!("\\u{:04X}", u32::from(character))
        }
        _ => character.to_string(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(spell)))
}
