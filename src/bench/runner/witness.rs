//! Witnesses: counts taken outside the timed region that show a row's event happened as often as
//! it claims.

use super::os::counters::Counter;
use super::trouble::Trouble;
use crate::bench::record::{Status, Witness};

/// What a row says of one count, for each of its rounds.
pub(super) struct Claim {
    per_round: u64,
    slack: Slack,
    excuse: Option<Excuse>,
}

#[derive(Clone, Copy)]
enum Slack {
    None,
    AnyMore,
    /// Either way, as a percentage of the claim, or of the rounds if the claim is zero.
    Percent(u64),
}

/// Why an honest machine might disagree. Such a row is skipped, where any other stops the run.
struct Excuse {
    cause: &'static str,
    remedy: &'static str,
}

impl Claim {
    pub fn exactly(per_round: u64) -> Claim {
        Claim { per_round, slack: Slack::None, excuse: None }
    }

    pub fn at_least(per_round: u64) -> Claim {
        Claim { slack: Slack::AnyMore, ..Claim::exactly(per_round) }
    }

    pub fn about(per_round: u64, percent: u64) -> Claim {
        Claim { slack: Slack::Percent(percent), ..Claim::exactly(per_round) }
    }

    pub fn or_skip(self, cause: &'static str, remedy: &'static str) -> Claim {
        Claim { excuse: Some(Excuse { cause, remedy }), ..self }
    }

    pub fn per_round(&self) -> u64 {
        self.per_round
    }

    pub fn judge(
        &self,
        kind: &str,
        what: &str,
        rounds: u64,
        seen: u64,
    ) -> Result<Witness, Trouble> {
        let expected = self.per_round * rounds;
        let (agrees, how) = match self.slack {
            Slack::None => (seen == expected, "exactly".to_owned()),
            Slack::AnyMore => (seen >= expected, "at least".to_owned()),
            Slack::Percent(percent) => {
                let slack = (expected.max(rounds) * percent).div_ceil(100);
                (seen.abs_diff(expected) <= slack, format!("to within {slack}"))
            }
        };
        if !agrees {
            let counts = format!("saw {seen} {what}, where the row claims {expected}");
            return Err(self.refuse(kind, &counts));
        }
        let (kind, about) = (kind.to_owned(), format!("{what}, {how}"));
        Ok(Witness { kind, expected, seen: Some(seen), status: Status::Agrees, about })
    }

    pub fn refuse(&self, kind: &str, finding: &str) -> Trouble {
        let reason = format!("the witness `{kind}` disagrees: it {finding}");
        match &self.excuse {
            Some(Excuse { cause, remedy }) => Trouble::skip(format!("{reason}; {cause}"), remedy),
            None => Trouble::Failed(reason),
        }
    }

    pub fn unavailable(&self, kind: &str, rounds: u64, why: &str) -> Witness {
        let (kind, about) = (kind.to_owned(), why.to_owned());
        let expected = self.per_round * rounds;
        Witness { kind, expected, seen: None, status: Status::Unavailable, about }
    }
}

impl Counter {
    /// Judges one pass, in which the counter rose by `seen`.
    pub fn judge(&self, claim: &Claim, rounds: u64, seen: Option<u64>) -> Result<Witness, Trouble> {
        let (kind, what) = self.names();
        match seen {
            Some(seen) => claim.judge(kind, what, rounds, seen),
            None => Ok(claim.unavailable(kind, rounds, "this kernel does not give the count")),
        }
    }
}

/// The system calls in each round of a loop.
pub(super) struct Calls {
    pub claim: Claim,
    /// Every name that Linux has for them, on either architecture.
    #[cfg_attr(
        target_os = "macos",
        expect(dead_code, reason = "macOS counts calls, and names none")
    )]
    pub names: &'static [&'static str],
}

impl Calls {
    pub fn of(claim: Claim, names: &'static [&'static str]) -> Calls {
        Calls { claim, names }
    }

    /// These calls, once each on every round.
    pub fn each(names: &'static [&'static str]) -> Calls {
        Calls::of(Claim::exactly(names.len() as u64), names)
    }

    pub fn nothing() -> Calls {
        Calls::each(&[])
    }
}

/// What a kernel may count of the reads and writes in a round.
#[derive(Clone, Copy)]
pub(super) enum Transfer {
    Reads,
    BytesRead,
    Writes,
}
