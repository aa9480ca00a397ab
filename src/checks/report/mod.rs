//! A whole run's verdicts: as text, and as the JSON document.

mod github;
mod outcome;

use std::fmt;

use serde::Serialize;

pub(crate) use github::disarm;
pub(crate) use outcome::{Evidence, Outcome, SourceLine};

use crate::base::arch::Arch;
use crate::base::lang::Lang;
use crate::base::style::{self, paint};
use crate::base::text;
use crate::base::verdict::Verdict;

const SCHEMA: u32 = 1;

/// The verdicts on every function that was checked. It displays as `asmgate verify` prints it.
#[derive(Clone, Debug, Default)]
#[must_use = "a report may hold failures: look at its verdict"]
pub struct Report {
    pub(crate) results: Vec<Outcome>,
    pub(crate) skipped: Vec<Skipped>,
    /// For standard error.
    pub(crate) notices: Vec<String>,
}

/// Something that should have been checked, and could not be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Skipped {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arch: Option<Arch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lang: Option<Lang>,
    pub reason: String,
    pub remedy: String,
}

impl Report {
    /// The worst verdict of any function. If none was checked, it is [`Verdict::Unproven`].
    pub fn verdict(&self) -> Verdict {
        self.results.iter().map(|outcome| outcome.verdict).max().unwrap_or(Verdict::Unproven)
    }

    /// The name and verdict of each function that was checked, once for each contract on it.
    pub fn functions(&self) -> impl Iterator<Item = (&str, Verdict)> {
        self.results.iter().map(|outcome| (outcome.function.as_str(), outcome.verdict))
    }

    /// Whether everything passed, and if `strict`, nothing was skipped.
    pub(crate) fn holds(&self, strict: bool) -> bool {
        self.verdict() == Verdict::Pass && (!strict || self.skipped.is_empty())
    }

    pub(crate) fn document(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a> {
            schema: u32,
            verdict: Verdict,
            skipped: &'a [Skipped],
            results: &'a [Outcome],
        }
        let Report { results, skipped, .. } = self;
        Document { schema: SCHEMA, verdict: self.verdict(), skipped, results }
    }

    /// Painted text: the passes and what they assume, then what did not pass, then the totals.
    pub(crate) fn render(&self) -> String {
        let several_files = self.results.windows(2).any(|pair| pair[0].file != pair[1].file);
        let render = |outcome: &Outcome| outcome.render_in(several_files);
        let (lines, blocks): (Vec<_>, Vec<_>) = self.results.iter().partition(|o| o.is_one_line());
        let (passes, others): (Vec<_>, Vec<_>) =
            blocks.into_iter().partition(|outcome| outcome.verdict == Verdict::Pass);

        let mut paragraphs = vec![lines.into_iter().map(render).collect()];
        paragraphs.extend(passes.into_iter().map(render));
        paragraphs.push(self.assumptions());
        paragraphs.extend(others.into_iter().map(render));
        paragraphs.push(self.skipped.iter().map(Skipped::render).collect());
        paragraphs.push(self.totals());
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n")
    }

    fn assumptions(&self) -> String {
        let mut assumptions = Vec::new();
        for outcome in self.results.iter().filter(|outcome| outcome.verdict == Verdict::Pass) {
            for assumption in &outcome.assumptions {
                if !assumptions.contains(assumption) {
                    assumptions.push(*assumption);
                }
            }
        }
        if assumptions.is_empty() {
            return String::new();
        }
        paint(style::FAINT, format!("assuming that:\n  - {}", assumptions.join("\n  - "))) + "\n"
    }

    fn totals(&self) -> String {
        if self.results.len() == 1 && self.skipped.is_empty() {
            return String::new();
        }
        let mut parts = Vec::new();
        let verdicts =
            [(Verdict::Pass, "passed"), (Verdict::Fail, "failed"), (Verdict::Unproven, "unproven")];
        for (verdict, word) in verdicts {
            let count = self.results.iter().filter(|outcome| outcome.verdict == verdict).count();
            if count > 0 {
                parts.push(paint(style::of_verdict(verdict), format!("{count} {word}")));
            }
        }
        if !self.skipped.is_empty() {
            parts.push(paint(style::WARNING, format!("{} skipped", self.skipped.len())));
        }
        parts.join(", ") + "\n"
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(style::strip(&self.render()).trim_end())
    }
}

impl Skipped {
    /// What was skipped and why, in one escaped line.
    pub fn summary(&self) -> String {
        let reason = text::escape(&self.reason);
        match (self.arch, self.lang) {
            (Some(arch), Some(lang)) => format!("the built-in loops ({arch}, {lang}): {reason}"),
            _ => reason.into_owned(),
        }
    }

    pub fn render(&self) -> String {
        let label = paint(style::WARNING, "skipped");
        format!("{label}: {}\n{}", self.summary(), outcome::footer("help", &self.remedy))
    }
}
