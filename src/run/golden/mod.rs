//! Golden files: listings kept beside the source, so that a change in the machine code is seen.

mod file;
mod naming;
mod store;

use std::collections::{HashMap, HashSet};

use serde::Serialize;

pub(crate) use file::Header;
pub(crate) use store::Store;

use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::lang::Lang;
use crate::base::verdict::{Note, Verdict};
use crate::checks::report::{Evidence, Outcome, Report};
use crate::image::{Function, Image, demangle};
use crate::run::builtin::Unit;
use crate::run::verify::{Plan, Subject};
use crate::view::diff::{Comparison, Registers};
use crate::view::listing::{Conditions, Depth, Edition, Lister, Listing, Options, readable_name};

/// What one function's golden file should hold.
pub(crate) struct Golden {
    file_name: String,
    header: Header,
    /// The file that holds the code.
    origin: String,
    /// In each edition.
    listings: [String; Edition::ALL.len()],
}

impl Golden {
    fn text(&self) -> String {
        self.header.write() + &self.listings[self.header.edition as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Same,
    Changed,
    Missing,
    /// No function answers to the file any more.
    Stale,
    /// Not compared, because the file is from another compiler.
    OtherCompiler,
    Written,
    Removed,
}

/// What was found of one golden file, or done to it.
#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    pub golden: String,
    pub function: String,
    pub arch: Arch,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lang: Option<Lang>,
    pub status: Status,
    /// The golden's compiler and the code's, where they differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compilers: Option<[String; 2]>,
    #[serde(rename = "changes", skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
}

struct Draft {
    header: Header,
    origin: String,
    start: u64,
    listings: [Listing; Edition::ALL.len()],
    notes: Vec<Note>,
    /// The oldest edition that would show every change to it.
    oldest: Edition,
}

/// The goldens of a plan's functions as they are now, and the verdicts on their contracts.
pub(crate) fn current(plan: &Plan) -> Result<(Vec<Golden>, Report)> {
    let visited = plan.visit(draft)?;
    let (drafts, results): (Vec<_>, Vec<_>) = visited.results.into_iter().unzip();
    // A function with several contracts has one golden, with the notes of them all.
    let mut merged: Vec<Draft> = Vec::new();
    let mut places = HashMap::new();
    for draft in drafts {
        let key =
            (draft.origin.clone(), draft.header.arch, draft.start, draft.header.function.clone());
        let place = *places.entry(key).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(known) => known.notes.extend(draft.notes),
            None => merged.push(draft),
        }
    }
    let finish = |Draft { mut header, origin, listings, notes, oldest, .. }| {
        let listings = listings.map(|mut listing| {
            listing.annotate(&notes);
            listing.stable_text()
        });
        // The oldest format that says as much, so that an upgrade rewrites few files.
        let says_all =
            |&edition: &Edition| listings[edition as usize] == listings[Edition::LATEST as usize];
        let edition = Edition::ALL.into_iter().find(says_all).unwrap_or(Edition::LATEST);
        header.edition = edition.max(oldest);
        Golden { file_name: String::new(), header, origin, listings }
    };
    let mut goldens: Vec<Golden> = merged.into_iter().map(finish).collect();
    naming::assign(&mut goldens);
    Ok((goldens, Report { results, skipped: visited.skipped, notices: visited.notices }))
}

fn draft(subject: &Subject<'_>) -> (Draft, Outcome) {
    let Subject { program, function, unit, .. } = *subject;
    let proof = subject.prove();
    let passed = proof.checks.iter().filter(|check| check.verdict == Verdict::Pass);
    let notes = passed.flat_map(|check| check.notes.iter().cloned()).collect();
    let mut has_data = false;
    let listings = Edition::ALL.map(|edition| {
        let options = Options { edition, ..Options::stable(Depth::Exact) };
        let mut lister = Lister::new(program, options).within(subject.around);
        let listing = lister.list(function);
        has_data |= lister.has_met_data();
        listing
    });
    let conditions = Conditions::of_image(program.image, unit.and_then(Unit::build));
    let header = Header {
        edition: Edition::LATEST,
        function: if function.names.is_empty() {
            listings[0].name.clone()
        } else {
            readable_name(subject.name)
        },
        arch: program.image.arch(),
        lang: unit.map(|unit| unit.lang),
        compiler: conditions.compiler,
        flags: conditions.flags.map(str::to_owned),
    };
    // Data can grow, and a call can be made `noexcept`, with no change that an older edition shows.
    let oldest = match unit {
        None if has_data => Edition::LATEST,
        None if may_unwind(program.image, function, &listings[0]) => Edition::Unwinding,
        _ => Edition::Utf8Strings,
    };
    let (origin, start) = (conditions.source, function.range.start);
    let draft = Draft { header, origin, start, listings, notes, oldest };
    (draft, subject.outcome(proof, Evidence::Failures))
}

/// Whether it makes a call, and it or the callee is C++ or Rust.
fn may_unwind(image: &Image<'_>, function: &Function, listing: &Listing) -> bool {
    let is_mangled = |names: &[String]| names.iter().any(|it| demangle(it) != *it);
    listing.called().any(|callee| {
        is_mangled(&function.names) || callee.is_some_and(|it| is_mangled(&image.names_at(it)))
    })
}

/// Says whether a golden with this header is one that the run would have made, were it current.
pub(crate) type Scope<'s> = &'s dyn Fn(&Header) -> bool;

impl Store {
    pub fn check(
        &self,
        goldens: &[Golden],
        scope: Scope<'_>,
        any_compiler: bool,
    ) -> Result<Vec<Finding>> {
        let mut findings = goldens
            .iter()
            .map(|golden| self.check_one(golden, any_compiler))
            .collect::<Result<Vec<_>>>()?;
        let stale = self.stale(goldens, scope);
        findings
            .extend(stale.iter().map(|(name, header)| self.finding(name, header, Status::Stale)));
        Ok(findings)
    }

    fn check_one(&self, golden: &Golden, any_compiler: bool) -> Result<Finding> {
        let found = |status| self.finding(&golden.file_name, &golden.header, status);
        let text = match self.files.get(&golden.file_name) {
            None => return Ok(found(Status::Missing)),
            Some(text) => text.as_ref().map_err(Error::new)?,
        };
        let header = Header::read(text).map_err(|why| {
            Error::new(format!("cannot use {}: {why}", self.show(&golden.file_name)))
                .help("`asmgate golden --update` writes it afresh")
        })?;
        if !any_compiler && header.compiler() != golden.header.compiler() {
            let compilers = Some([&header, &golden.header].map(|it| it.compiler().to_owned()));
            return Ok(Finding { compilers, ..found(Status::OtherCompiler) });
        }
        let listing = &golden.listings[header.edition as usize];
        let comparison = Comparison::new(text, listing, Registers::Compare);
        if comparison.is_same() {
            return Ok(found(Status::Same));
        }
        Ok(Finding { comparison: Some(comparison), ..found(Status::Changed) })
    }

    /// Writes the goldens that differ in any way, and removes the stale ones.
    pub fn update(&self, goldens: &[Golden], scope: Scope<'_>) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        self.remove_leftovers();
        // First, in case a new name differs from an old one only by case.
        for (name, header) in self.stale(goldens, scope) {
            self.remove(name)?;
            findings.push(self.finding(name, &header, Status::Removed));
        }
        for golden in goldens {
            let text = golden.text();
            let is_current =
                matches!(self.files.get(&golden.file_name), Some(Ok(old)) if *old == text);
            if !is_current {
                self.write(&golden.file_name, &text)?;
            }
            let status = if is_current { Status::Same } else { Status::Written };
            findings.push(self.finding(&golden.file_name, &golden.header, status));
        }
        Ok(findings)
    }

    /// A file with no golden's header is someone else's, and is never stale.
    fn stale(&self, goldens: &[Golden], scope: Scope<'_>) -> Vec<(&str, Header)> {
        let current: HashSet<&String> = goldens.iter().map(|golden| &golden.file_name).collect();
        let others = self.files.iter().filter(|(name, _)| !current.contains(name));
        let headers = others
            .filter_map(|(name, text)| Some((&**name, Header::read(text.as_ref().ok()?).ok()?)));
        headers.filter(|(_, header)| scope(header)).collect()
    }

    fn finding(&self, name: &str, header: &Header, status: Status) -> Finding {
        Finding {
            golden: self.show(name),
            function: crate::base::text::escape(&header.function).into_owned(),
            arch: header.arch,
            lang: header.lang,
            status,
            compilers: None,
            comparison: None,
        }
    }
}
