//! A report as GitHub Actions workflow commands, which become annotations on a pull request.

use std::path::{Path, PathBuf};

use super::Report;
use super::outcome::{Finding, Outcome, SourceLine};
use crate::base::text::escape;
use crate::base::verdict::Verdict;

impl Report {
    /// A command for each check that did not pass, and for each thing skipped. `unproven` is an
    /// error if it fails the run, and otherwise a warning.
    pub(crate) fn annotations(&self, unproven_is_error: bool) -> String {
        let mut commands = String::new();
        for outcome in &self.results {
            for finding in outcome.distinct_checks().filter(|f| f.verdict != Verdict::Pass) {
                let is_error = finding.verdict == Verdict::Fail || unproven_is_error;
                commands += &annotate(if is_error { "error" } else { "warning" }, outcome, finding);
            }
        }
        for skipped in &self.skipped {
            let message = format!("{}\nhelp: {}", skipped.summary(), escape(&skipped.remedy));
            commands += &command("warning", &[("title", "asmgate: skipped".to_owned())], &message);
        }
        commands
    }
}

/// Makes a report's text safe for a job's log, where `##[` starts a command anywhere in a line.
pub(crate) fn disarm(text: &str) -> String {
    text.replace("##[", "## [")
}

fn annotate(level: &str, outcome: &Outcome, finding: &Finding) -> String {
    let mut properties = Vec::new();
    if let Some(SourceLine { file, line }) = &finding.place {
        properties.push(("file", escape(&in_workspace(file).to_string_lossy()).into_owned()));
        properties.push(("line", line.to_string()));
    }
    properties.push(("title", format!("{}: {}", finding.verdict, outcome.title())));
    let mut message = format!("{} ({})\n", escape(&finding.message), escape(&outcome.file));
    message += finding.excerpt.as_deref().unwrap_or_default();
    if let Some(help) = &finding.help {
        message += &format!("help: {}", escape(help));
    }
    command(level, &properties, message.trim_end())
}

/// GitHub places an annotation only by a path from the root of the repository.
fn in_workspace(file: &str) -> PathBuf {
    let relative = || {
        let root = Path::new(&std::env::var_os("GITHUB_WORKSPACE")?).canonicalize().ok()?;
        Some(Path::new(file).canonicalize().ok()?.strip_prefix(root).ok()?.to_owned())
    };
    relative().unwrap_or_else(|| file.into())
}

fn command(level: &str, properties: &[(&str, String)], message: &str) -> String {
    let encode = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |(name, value): &(&str, String)| {
        format!("{name}={}", encode(value).replace(':', "%3A").replace(',', "%2C"))
    };
    let properties: Vec<String> = properties.iter().map(property).collect();
    format!("::{level} {}::{}\n", properties.join(","), encode(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_a_property_or_start_a_command() {
        assert_eq!(
            command("error", &[("title", "a::b,c".to_owned())], "100%\n::stop-commands::x"),
            "::error title=a%3A%3Ab%2Cc::100%25%0A::stop-commands::x\n"
        );
    }
}
