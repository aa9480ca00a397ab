//! Random loops, drawn from the grammars in `tests/fixtures/soundness`.

use std::collections::HashMap;

use fastrand::Rng;

use super::language::Language;

const C: &str = include_str!("../../fixtures/soundness/c.grammar");
const CPP: &str = include_str!("../../fixtures/soundness/cpp.grammar");
const RUST: &str = include_str!("../../fixtures/soundness/rust.grammar");

/// Callees and claims, each as often as it should be drawn. Rust has only the first three.
const CONTRACTS: [(u32, (&str, Claim)); 8] = [
    (12, ("work", Claim::FoldsResult)),
    (1, ("work", Claim::AlwaysCalls)),
    (2, ("banned", Claim::NeverCalls)),
    (1, ("getppid", Claim::FoldsResult)),
    (1, ("pread", Claim::FoldsResult)),
    (2, ("pread", Claim::FoldsMemory)),
    (2, ("memcpy", Claim::FoldsMemory)),
    (2, ("clock_gettime", Claim::FoldsMemory)),
];

/// In the order of `enum claim` in `loops.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    FoldsResult,
    FoldsMemory,
    AlwaysCalls,
    NeverCalls,
}

/// A function, and the contract to try on it.
pub struct Loop {
    pub name: String,
    pub callee: &'static str,
    pub claim: Claim,
    pub is_specialised: bool,
    pub source: String,
}

impl Loop {
    pub fn keys(&self) -> Vec<(&'static str, &'static str)> {
        match self.claim {
            Claim::FoldsResult => vec![("calls", self.callee), ("fold", "result")],
            Claim::FoldsMemory => vec![("calls", self.callee), ("fold", "memory")],
            Claim::AlwaysCalls => vec![("always_calls", self.callee)],
            Claim::NeverCalls => vec![("forbid_calls", self.callee)],
        }
    }
}

pub struct Grammar {
    language: Language,
    rules: HashMap<&'static str, Vec<(u32, &'static str)>>,
}

impl Grammar {
    pub fn load(language: Language) -> Grammar {
        let texts: &[&str] = match language {
            Language::C => &[C],
            Language::Cpp => &[C, CPP],
            Language::Rust => &[RUST],
        };
        let mut rules: HashMap<_, Vec<_>> = HashMap::new();
        let mut rule = "";
        let lines = texts.iter().flat_map(|text| text.lines());
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[') {
                rule = name.trim_end_matches(']');
            } else {
                let (weight, text) = line.split_once(' ').unwrap_or((line, ""));
                rules.entry(rule).or_default().push((weight.parse().unwrap(), text));
            }
        }
        Grammar { language, rules }
    }

    pub fn draw(&self, name: String, rng: &mut Rng) -> Loop {
        let is_rust = self.language == Language::Rust;
        let (callee, claim) = pick(if is_rust { &CONTRACTS[..3] } else { &CONTRACTS }, rng);
        let (start, call) = match claim {
            Claim::FoldsResult => ("function", format!("calls_{callee}_result")),
            Claim::FoldsMemory => ("function", format!("calls_{callee}_memory")),
            Claim::AlwaysCalls => ("always", format!("calls_{callee}_result")),
            Claim::NeverCalls => ("ban", "calls_work_result".to_owned()),
        };
        let is_specialised = !is_rust && rng.u8(..10) == 0;
        let body = Expansion { grammar: self, rng, call, fixed: HashMap::new() }.rule(start);
        let source = self.language.function(&name, &body, is_specialised);
        Loop { source, name, callee, claim, is_specialised }
    }
}

struct Expansion<'a> {
    grammar: &'a Grammar,
    rng: &'a mut Rng,
    /// The rule that `@call` stands for.
    call: String,
    /// What each `@@name` became.
    fixed: HashMap<&'static str, String>,
}

impl Expansion<'_> {
    fn rule(&mut self, name: &str) -> String {
        let name = if name == "call" { &self.call } else { name };
        let mut rest = pick(&self.grammar.rules[name], self.rng);
        let mut text = String::new();
        while let Some((literal, after)) = rest.split_once('@') {
            let reference = after.trim_start_matches('@');
            let end = reference.find(|c: char| !c.is_ascii_lowercase() && c != '_');
            let (name, tail) = reference.split_at(end.unwrap_or(reference.len()));
            text += literal;
            text += &if after.starts_with('@') { self.fixed(name) } else { self.rule(name) };
            rest = tail;
        }
        text + rest
    }

    fn fixed(&mut self, name: &'static str) -> String {
        if !self.fixed.contains_key(name) {
            let text = self.rule(name);
            self.fixed.insert(name, text);
        }
        self.fixed[name].clone()
    }
}

fn pick<T: Copy>(choices: &[(u32, T)], rng: &mut Rng) -> T {
    let mut ticket = rng.u32(..choices.iter().map(|(weight, _)| weight).sum::<u32>());
    for &(weight, choice) in choices {
        match ticket.checked_sub(weight) {
            Some(rest) => ticket = rest,
            None => return choice,
        }
    }
    unreachable!("the ticket is less than the sum of the weights")
}
