//! The built-in loops that `disasm` and `diff` show, each with the notes from its proof.

use super::options::Targets;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::base::verdict::Note;
use crate::checks::report::Skipped;
use crate::image::{Function, Input, NamePattern};
use crate::run::builtin::{self, Unit};
use crate::run::verify::{Plan, Subject};

pub(super) struct BuiltinLoop {
    pub unit: &'static Unit,
    pub name: String,
    pub function: Function,
    pub notes: Vec<Note>,
}

impl BuiltinLoop {
    /// The object that holds it.
    pub fn input(&self) -> Input {
        Input::from_static(self.unit.source, self.unit.object.as_ref().map_or(&[], |it| it.bytes))
    }

    pub fn title(&self) -> String {
        format!("{} ({}, {})", self.name, self.unit.lang, self.unit.arch)
    }
}

/// The loops of a suite, or of `all`, that any of `names` matches; with no names, all of them.
/// `loop_pread_rust` is the Rust `loop_pread`.
pub(super) fn select(
    targets: Targets,
    suite: &str,
    names: &[String],
) -> Result<(Vec<BuiltinLoop>, Vec<Skipped>)> {
    let patterns: Vec<NamePattern> = names.iter().map(|name| NamePattern::new(name)).collect();
    let matches = |pattern: &NamePattern, name: &str, unit: &Unit| {
        pattern.matches(name) || pattern.as_str() == format!("{name}_{}", unit.lang)
    };
    let is_wanted =
        |name: &str, unit| patterns.is_empty() || patterns.iter().any(|it| matches(it, name, unit));
    let mut units = Vec::new();
    let mut known = Vec::new();
    for unit in builtin::UNITS.iter().filter(|unit| suite == "all" || unit.suite == suite) {
        if targets.includes(unit.arch, unit.lang) {
            let first = known.len();
            known.extend(unit.contracts()?.into_iter().map(|contract| (contract.function, unit)));
            units.extend(
                known[first..].iter().any(|(name, _)| is_wanted(name, unit)).then_some(unit),
            );
        }
    }
    let is_known =
        |pattern: &&NamePattern| known.iter().any(|(name, unit)| matches(pattern, name, unit));
    if let Some(pattern) = patterns.iter().find(|pattern| !is_known(pattern)) {
        return Err(unknown(pattern.as_str(), known.iter().map(|(name, _)| name.as_str())));
    }
    if units.is_empty() {
        return Err(Error::new(format!("the `{suite}` suite has no loops in that language")));
    }

    let visited = Plan::of_units(units)?.visit(|subject: &Subject<'_>| {
        let unit = subject.unit.filter(|unit| is_wanted(subject.name, unit))?;
        let proof = subject.prove();
        let notes = proof.checks.into_iter().flat_map(|check| check.notes).collect();
        Some(BuiltinLoop {
            unit,
            name: subject.name.to_owned(),
            function: subject.function.clone(),
            notes,
        })
    })?;
    let mut loops: Vec<BuiltinLoop> = Vec::new();
    for found in visited.results.into_iter().flatten() {
        match loops.iter_mut().find(|it| std::ptr::eq(it.unit, found.unit) && it.name == found.name)
        {
            Some(known) => known.notes.extend(found.notes),
            None => loops.push(found),
        }
    }
    Ok((loops, visited.skipped))
}

fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let error = Error::new(format!("no built-in loop is called `{}`", text::escape(name)));
    match text::nearest(name, known) {
        Some(nearest) => error.help(format!("did you mean `{nearest}`?")),
        None => error.help(
            "`asmgate disasm --suite all` shows them; for your own code, name a file that exists",
        ),
    }
}
