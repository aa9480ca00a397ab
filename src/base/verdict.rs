//! Verdicts and their evidence. Addresses are an image's own, not those that objdump prints.

use crate::base::order::Order;
use std::fmt;

use serde::{Deserialize, Serialize};

/// What became of a claim about machine code. The order is from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Proved, under the stated assumptions.
    Pass,
    /// Neither proved nor refuted.
    Unproven,
    /// Refuted, with a witness.
    Fail,
}

impl Verdict {
    pub(crate) fn worst(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
        verdicts.into_iter().max().unwrap_or(Verdict::Pass)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Verdict::Pass => "pass",
            Verdict::Unproven => "unproven",
            Verdict::Fail => "fail",
        })
    }
}

/// A remark on one instruction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Note {
    pub address: u64,
    pub text: String,
}

/// The verdict on one key of a contract. A key with a list gets one for each item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Check {
    pub key: &'static str,
    pub verdict: Verdict,
    /// One line, with no address in it. Names from the file are in it unescaped.
    pub message: String,
    /// The instructions that matter: for a pass the calls, folds and accumulator; otherwise the
    /// witness or the obstacle.
    pub notes: Vec<Note>,
    /// The witness path's instructions, in the order they run. It may be long.
    pub path: Vec<u64>,
    pub help: Option<String>,
    /// The instruction whose source line is worth showing.
    pub culprit: Option<u64>,
    /// For `max_stack`: the bound, if one is known.
    pub bytes: Option<u64>,
    /// Further lines of explanation, unescaped.
    pub details: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Proof {
    pub checks: Vec<Check>,
    /// What the passes rest on.
    pub assumptions: Vec<&'static str>,
}

impl Proof {
    pub fn verdict(&self) -> Verdict {
        Verdict::worst(self.checks.iter().map(|check| check.verdict))
    }
}

impl Check {
    pub fn new(key: &'static str, verdict: Verdict, message: impl Into<String>) -> Check {
        let (notes, path, help, culprit, bytes, details) = Default::default();
        Check { key, verdict, message: message.into(), notes, path, help, culprit, bytes, details }
    }

    pub fn note(mut self, address: u64, text: impl Into<String>) -> Check {
        let note = Note { address, text: text.into() };
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
        self
    }

    /// The same remark on each of several instructions.
    pub fn notes(mut self, addresses: impl IntoIterator<Item = u64>, text: &str) -> Check {
        self.notes.extend(addresses.into_iter().map(|address| Note { address, text: text.into() }));
        self.notes.order();
        self.notes.dedup();
        self
    }

    pub fn path(self, path: Vec<u64>) -> Check {
        Check { path, ..self }
    }

    pub fn blame(self, address: u64) -> Check {
        Check { culprit: Some(address), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Check {
        Check { help: Some(help.into()), ..self }
    }
}
