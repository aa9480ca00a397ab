//! An audit's results: as text, as annotations, and as the JSON document.

use serde::Serialize;

use super::contracts::Pins;
use super::rivals;
use crate::base::order::Order;
use crate::base::style::{self, paint};
use crate::base::text::escape;
use crate::base::verdict::Verdict;
use crate::checks::report::{Outcome, Report, Skipped, SourceLine};
use crate::image::{Location, NamePattern};

const SCHEMA: u32 = 1;

/// The verdict on one benchmark.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Audited {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub harness: &'static str,
    pub benchmark: String,
    pub source: Option<Source>,
    /// Whether `--allow` turned another verdict into a pass.
    pub allowed: bool,
    pub warnings: Vec<&'static str>,
    /// The file on disk, which for a member of an archive is not the outcome's.
    #[serde(skip)]
    pub path: String,
    /// Where it is registered.
    #[serde(skip)]
    pub site: u64,
    /// Whether its function shares its demangled name with other copies.
    #[serde(skip)]
    pub is_generic: bool,
    #[serde(skip)]
    pub pins: Pins,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Source {
    file: String,
    line: u32,
}

impl From<Location> for Source {
    fn from(Location { file, line }: Location) -> Source {
        Source { file, line }
    }
}

impl Audited {
    pub(super) fn order(&self) -> impl Ord {
        (&self.outcome.file, &self.source, &self.benchmark, self.outcome.address)
    }

    /// What a contract calls its function. Copies of a generic Rust function share their name.
    pub(super) fn function_pattern(&self) -> &str {
        let Outcome { function, symbol, .. } = &self.outcome;
        if !self.is_generic && NamePattern::new(function).matches(symbol) {
            function
        } else {
            symbol
        }
    }

    fn is_named(&self, pattern: &NamePattern) -> bool {
        pattern.as_str() == self.benchmark
            || pattern.matches(&self.benchmark)
            || pattern.matches(&self.outcome.symbol)
    }

    /// For a benchmark that may run a real loop in place of this one.
    pub(super) fn allow_for_real_loop(&mut self) {
        if self.outcome.verdict == Verdict::Fail {
            self.outcome.verdict = Verdict::Unproven;
            for finding in &mut self.outcome.checks {
                finding.verdict = Verdict::Unproven;
                finding.message = rivals::doubted(&finding.message);
            }
        }
    }

    fn excuse(&mut self) {
        if self.outcome.verdict != Verdict::Pass {
            (self.allowed, self.outcome.verdict) = (true, Verdict::Pass);
            for finding in &mut self.outcome.checks {
                finding.message = format!("allowed: {}", finding.message);
                (finding.verdict, finding.help, finding.excerpt) = (Verdict::Pass, None, None);
            }
        }
    }

    /// The outcome under the benchmark's name.
    fn presented(&self) -> Outcome {
        let mut outcome = self.outcome.clone();
        (outcome.function, outcome.merged_with) = (self.benchmark.clone(), Vec::new());
        outcome
    }

    fn annotated(&self) -> Outcome {
        let mut outcome = self.presented();
        let place = self
            .source
            .clone()
            .map(|Source { file, line }| SourceLine { file, line: line as usize });
        outcome.checks.iter_mut().for_each(|finding| finding.place.clone_from(&place));
        outcome
    }

    /// Painted text: a line for a pass, and otherwise a compiler's error.
    fn render(&self, is_among_files: bool) -> String {
        let mut outcome = self.presented();
        let line = self.source.as_ref().map(|at| format!("{}:{}", nearby(&at.file), at.line));
        let is_brief =
            outcome.checks.iter().all(|f| f.verdict == Verdict::Pass && f.excerpt.is_none());
        let file = (is_among_files || !is_brief).then(|| outcome.file.clone());
        outcome.file = Vec::from_iter(line.into_iter().chain(file)).join(", in ");
        let mut text = outcome.render();
        if is_brief && !outcome.file.is_empty() {
            let place = paint(style::FAINT, format!("({})", escape(&outcome.file)));
            text = format!("{} {place}\n", text.trim_end());
        }
        let (label, name) = (paint(style::WARNING, "warning"), escape(&self.benchmark));
        text.extend(self.warnings.iter().map(|warning| format!("{label}: {name}: {warning}\n")));
        if is_brief { text } else { format!("\n{text}") }
    }
}

/// A path from the current folder, if it is inside it.
fn nearby(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    std::path::Path::new(file).strip_prefix(here).map_or(file.into(), |p| p.display().to_string())
}

#[derive(Debug, Default)]
pub(crate) struct Audit {
    pub results: Vec<Audited>,
    /// The indices of the patterns of `--function` that have matched.
    pub matched: Vec<usize>,
}

impl Audit {
    pub fn verdict(&self) -> Verdict {
        Verdict::worst(self.results.iter().map(|result| result.outcome.verdict))
    }

    /// Whether nothing is hollow and, if `strict`, nothing is unproven.
    pub fn holds(&self, strict: bool) -> bool {
        match self.verdict() {
            Verdict::Pass => true,
            Verdict::Unproven => !strict,
            Verdict::Fail => false,
        }
    }

    /// Excuses the benchmarks that `pattern` names. Returns whether it names any.
    pub fn allow(&mut self, pattern: &str) -> bool {
        let pattern = NamePattern::new(pattern);
        let named = self.results.iter_mut().filter(|result| result.is_named(&pattern));
        named.map(Audited::excuse).count() > 0
    }

    pub fn document(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a> {
            schema: u32,
            verdict: Verdict,
            skipped: &'a [Skipped],
            results: &'a [Audited],
        }
        Document { schema: SCHEMA, verdict: self.verdict(), skipped: &[], results: &self.results }
    }

    /// Painted text: the passes, then what did not pass, then the totals.
    pub fn render(&self) -> String {
        let is_among_files =
            self.results.windows(2).any(|r| r[0].outcome.file != r[1].outcome.file);
        let mut results: Vec<&Audited> = self.results.iter().collect();
        results.order_by_key(|result| result.outcome.verdict);
        let text: String = results.iter().map(|result| result.render(is_among_files)).collect();
        text.trim_start_matches('\n').to_owned() + &self.totals()
    }

    fn totals(&self) -> String {
        let kinds = [
            (Verdict::Pass, false, "real"),
            (Verdict::Fail, false, "hollow"),
            (Verdict::Unproven, false, "unproven"),
            (Verdict::Pass, true, "allowed"),
        ];
        let parts = kinds.into_iter().filter_map(|(verdict, allowed, word)| {
            let is_such = |r: &&Audited| (r.outcome.verdict, r.allowed) == (verdict, allowed);
            let count = self.results.iter().filter(is_such).count();
            (count > 0).then(|| paint(style::of_verdict(verdict), format!("{count} {word}")))
        });
        match self.results.len() {
            0 | 1 => String::new(),
            _ => format!("\n{}\n", Vec::from_iter(parts).join(", ")),
        }
    }

    pub fn annotations(&self, strict: bool) -> String {
        let results = self.results.iter().map(Audited::annotated).collect();
        Report { results, ..Report::default() }.annotations(strict)
    }
}
