//! Random loops in C, drawn from `tests/fixtures/soundness/grammar.txt`.

use std::collections::HashMap;

use fastrand::Rng;

const GRAMMAR: &str = include_str!("../../fixtures/soundness/grammar.txt");

/// Callees and folds, each as often as it should be drawn.
const CONTRACTS: [(u32, (&str, &str)); 6] = [
    (12, ("work", "result")),
    (1, ("getppid", "result")),
    (1, ("pread", "result")),
    (2, ("pread", "memory")),
    (2, ("memcpy", "memory")),
    (2, ("clock_gettime", "memory")),
];

/// A function, and the contract to try on it.
pub struct Loop {
    pub name: String,
    pub callee: &'static str,
    pub fold: &'static str,
    pub source: String,
}

pub struct Grammar {
    rules: HashMap<&'static str, Vec<(u32, &'static str)>>,
}

impl Grammar {
    pub fn load() -> Grammar {
        let mut rules: HashMap<_, Vec<_>> = HashMap::new();
        let mut rule = "";
        for line in GRAMMAR.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[') {
                rule = name.trim_end_matches(']');
            } else {
                let (weight, text) = line.split_once(' ').unwrap_or((line, ""));
                rules.entry(rule).or_default().push((weight.parse().unwrap(), text));
            }
        }
        Grammar { rules }
    }

    pub fn draw(&self, name: String, rng: &mut Rng) -> Loop {
        let (callee, fold) = pick(&CONTRACTS, rng);
        let call = format!("calls_{callee}_{fold}");
        let body = Expansion { grammar: self, rng, call, fixed: HashMap::new() }.rule("function");
        Loop { source: format!("u64 {name}(ARGS)\n{{\n    {body}\n}}\n"), name, callee, fold }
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
