//! One function's verdict, apart from the file that it came from: as text, and as a JSON result.

use serde::Serialize;

use crate::analysis::Program;
use crate::base::arch::Arch;
use crate::base::lang::Lang;
use crate::base::order::Order;
use crate::base::style::{self, paint};
use crate::base::text::escape;
use crate::base::verdict::{Check, Proof, Verdict};
use crate::image::{Function, SourceMap, demangle};
use crate::view::listing::{self, Sources};

/// Which checks are shown with their instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    None,
    Failures,
    All,
}

/// Its strings are as the file had them, and its addresses are those that objdump prints.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Outcome {
    pub file: String,
    pub function: String,
    pub arch: Arch,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lang: Option<Lang>,
    pub verdict: Verdict,
    pub symbol: String,
    pub address: u64,
    /// The other names of the same code.
    pub merged_with: Vec<String>,
    /// For a function that exists only inlined: the one that this copy is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inlined_in: Option<String>,
    pub checks: Vec<Finding>,
    pub assumptions: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    pub check: &'static str,
    pub verdict: Verdict,
    pub message: String,
    pub addresses: Vec<u64>,
    pub notes: Vec<Remark>,
    pub help: Option<String>,
    /// For `max_stack`: the bound, if one is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// The route to what was found, or the frames of the deepest chain of calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// The line of the source that is at fault, where debug information tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    /// What that line says, escaped.
    #[serde(skip)]
    quotation: Option<String>,
    /// The image's address of an instruction from that line.
    #[serde(skip)]
    culprit: Option<u64>,
    /// Escaped lines of the instructions that show it, if they were asked for.
    #[serde(skip)]
    pub excerpt: Option<String>,
    /// Where in a text file it is best pointed out.
    #[serde(skip)]
    pub place: Option<SourceLine>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Remark {
    pub address: u64,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct SourceLine {
    pub file: String,
    pub line: usize,
}

impl Outcome {
    /// `symbol` is the one of the function's names to call it by.
    pub fn new(
        program: &Program<'_>,
        function: &Function,
        symbol: &str,
        proof: Proof,
        evidence: Evidence,
    ) -> Outcome {
        let image = program.image;
        let name = demangle(symbol);
        let mut merged_with: Vec<String> = function.names.iter().map(|n| demangle(n)).collect();
        merged_with.retain(|other| *other != name);
        merged_with.order();
        merged_with.dedup();
        let finding = |check| Finding::new(program, function, check, evidence);
        Outcome {
            file: image.label().to_owned(),
            function: name,
            arch: image.arch(),
            lang: None,
            verdict: proof.verdict(),
            symbol: symbol.to_owned(),
            address: image.display_address(function.range.start),
            merged_with,
            inlined_in: None,
            checks: proof.checks.into_iter().map(finding).collect(),
            assumptions: proof.assumptions,
        }
    }

    pub fn wants_source(&self) -> bool {
        self.checks.iter().any(|finding| finding.culprit.is_some())
    }

    /// Adds the source line of each fault. `map` is that of the function's image.
    pub fn add_source(&mut self, map: &SourceMap<'_>, sources: &mut Sources) {
        for finding in &mut self.checks {
            let location = finding.culprit.and_then(|address| map.own_location(address));
            finding.quotation = location.as_ref().map(|location| sources.quote(location));
            finding.source =
                location.map(|it| SourceLine { file: it.file, line: it.line as usize });
        }
    }

    /// `loop_pread (x86_64, c)`, escaped.
    pub fn title(&self) -> String {
        format!("{} {}", escape(&self.function), self.target())
    }

    /// Two kinds of `fold` can meet the same obstacle, which a reader needs to see once.
    pub fn distinct_checks(&self) -> impl Iterator<Item = &Finding> {
        let is_repeat = |a: &Finding, b: &Finding| {
            (a.check, &a.message, &a.addresses) == (b.check, &b.message, &b.addresses)
        };
        self.checks.chunk_by(is_repeat).map(|repeats| &repeats[0])
    }

    fn target(&self) -> String {
        match (self.lang, &self.inlined_in) {
            (Some(lang), _) => format!("({}, {lang})", self.arch),
            (_, Some(host)) => format!("({}, inlined in {})", self.arch, escape(host)),
            _ => format!("({})", self.arch),
        }
    }

    /// Painted text: a line for a pass, and otherwise a compiler's error for each broken check.
    pub fn render(&self) -> String {
        self.render_in(false)
    }

    /// Like [`Outcome::render`]. Among several files, a pass says which it is in.
    pub(super) fn render_in(&self, several_files: bool) -> String {
        if self.is_one_line() {
            return self.pass_line(several_files);
        }
        let shown = self.distinct_checks().filter(|finding| finding.is_shown());
        shown.map(|finding| self.explain(finding)).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn is_one_line(&self) -> bool {
        !self.checks.iter().any(Finding::is_shown)
    }

    fn pass_line(&self, several_files: bool) -> String {
        let messages: Vec<&str> = self.checks.iter().map(|f| f.message.as_str()).collect();
        let place = match self.lang {
            None if several_files => format!(" in {}", escape(&self.file)),
            _ => String::new(),
        };
        let heading = self.heading(Verdict::Pass);
        format!("{heading}{place}: {}\n{}", escape(&messages.join("; ")), self.merge_note())
    }

    fn explain(&self, finding: &Finding) -> String {
        let mut text = format!("{}: {}\n", self.heading(finding.verdict), escape(&finding.message));
        if self.lang.is_none() {
            let asked = finding.place.as_ref().map(|SourceLine { file, line }| {
                format!(" (`{}` at {}:{line})", finding.check, escape(file))
            });
            let arrow = paint(style::GUTTER, "-->");
            text += &format!("  {arrow} {}{}\n", escape(&self.file), asked.unwrap_or_default());
        }
        if let Some(quotation) = &finding.quotation {
            text += &paint_excerpt_line(&format!("   | # {quotation}"), finding.verdict);
        }
        for line in finding.excerpt.iter().flat_map(|excerpt| excerpt.lines()) {
            text += &paint_excerpt_line(line, finding.verdict);
        }
        text.extend(finding.details.iter().map(|detail| footer("note", detail)));
        text += &self.merge_note();
        text + &finding.help.as_deref().map(|help| footer("help", help)).unwrap_or_default()
    }

    fn heading(&self, verdict: Verdict) -> String {
        let name = paint(style::STRONG, escape(&self.function));
        format!("{}: {name} {}", paint(style::of_verdict(verdict), verdict), self.target())
    }

    fn merge_note(&self) -> String {
        const SHOWN: usize = 4;
        if self.merged_with.is_empty() {
            return String::new();
        }
        let mut names = self.merged_with[..self.merged_with.len().min(SHOWN)].join(", ");
        if self.merged_with.len() > SHOWN {
            names += &format!(" and {} more", self.merged_with.len() - SHOWN);
        }
        footer("note", &format!("merged with {names}: the names share one address"))
    }
}

impl Finding {
    fn new(program: &Program<'_>, function: &Function, check: Check, evidence: Evidence) -> Self {
        let holds = check.verdict == Verdict::Pass;
        let is_wanted = evidence == Evidence::All || (evidence == Evidence::Failures && !holds);
        let excerpt =
            is_wanted.then(|| listing::excerpt(program, function, &check.path, &check.notes));
        let mut addresses: Vec<u64> = check.notes.iter().map(|note| note.address).collect();
        if addresses.is_empty() && !holds {
            addresses.push(check.path.first().copied().unwrap_or(function.range.start));
        }
        addresses.sort_unstable();
        addresses.dedup();
        let display = |address| program.image.display_address(address);
        let notes = check.notes.into_iter();
        Finding {
            check: check.key,
            verdict: check.verdict,
            message: check.message,
            addresses: addresses.into_iter().map(display).collect(),
            notes: notes.map(|n| Remark { address: display(n.address), text: n.text }).collect(),
            help: check.help,
            bytes: check.bytes,
            details: check.details,
            source: None,
            quotation: None,
            culprit: check.culprit.filter(|_| !holds),
            excerpt,
            place: None,
        }
    }

    fn is_shown(&self) -> bool {
        self.verdict != Verdict::Pass || self.excerpt.is_some()
    }
}

fn paint_excerpt_line(line: &str, verdict: Verdict) -> String {
    let Some(line) = line.strip_prefix("   |") else { return format!("{line}\n") };
    let (code, note) = line.split_at(line.find(" <- ").unwrap_or(line.len()));
    let note =
        if note.is_empty() { String::new() } else { paint(style::of_verdict(verdict), note) };
    format!("   {}{code}{note}\n", paint(style::GUTTER, "|"))
}

pub(super) fn footer(label: &str, text: &str) -> String {
    format!("   {} {}: {}\n", paint(style::GUTTER, "="), paint(style::STRONG, label), escape(text))
}
