//! Witnesses: counts taken outside the timed region that show a row's event happened as often as
//! it claims. The kernel keeps some; for the rest, a traced child replays the loop.

use super::gate::HOST;
use super::os::signals::Watchdog;
use super::os::{Mapping, counters, trace};
use super::stage::Stage;
use super::trouble::Trouble;
use crate::base::error;
use crate::bench::record::{Status, Witness};
use crate::machine;

/// Rounds in a replay. Few, since a traced call costs several context switches.
pub(super) const REPLAY_ROUNDS: u64 = 16;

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

    fn judge(&self, kind: &str, what: &str, rounds: u64, seen: u64) -> Result<Witness, Trouble> {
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

    fn refuse(&self, kind: &str, finding: &str) -> Trouble {
        let reason = format!("the witness `{kind}` disagrees: it {finding}");
        match &self.excuse {
            Some(Excuse { cause, remedy }) => Trouble::skip(format!("{reason}; {cause}"), remedy),
            None => Trouble::Failed(reason),
        }
    }

    fn unavailable(&self, kind: &str, rounds: u64, why: &str) -> Witness {
        let (kind, about) = (kind.to_owned(), why.to_owned());
        let expected = self.per_round * rounds;
        Witness { kind, expected, seen: None, status: Status::Unavailable, about }
    }
}

/// A count that the kernel keeps for the timing thread.
pub(super) enum Counter {
    Reads,
    BytesRead,
    Writes,
    BytesFromDisk,
    MinorFaults,
    MajorFaults,
    /// This thread's, and those of its peer if it has one.
    Switches(Option<libc::pid_t>),
    /// The tail of an io_uring's completion queue.
    Completions(Mapping),
}

impl Counter {
    pub fn read(&self, stage: &Stage) -> Option<u64> {
        let usage = counters::thread_usage;
        match self {
            Counter::Reads | Counter::BytesRead | Counter::Writes | Counter::BytesFromDisk => {
                stage.io_counts.as_ref()?.get(self.names().0)
            }
            Counter::MinorFaults => Some(usage()?.ru_minflt as u64),
            Counter::MajorFaults => Some(usage()?.ru_majflt as u64),
            Counter::Switches(peer) => {
                let own = usage().map(|usage| (usage.ru_nvcsw + usage.ru_nivcsw) as u64)?;
                Some(own + peer.map_or(Some(0), counters::switches_of)?)
            }
            Counter::Completions(tail) => Some(tail.load_u32().into()),
        }
    }

    /// The kernel's name for it, and what it counts.
    fn names(&self) -> (&'static str, &'static str) {
        match self {
            Counter::Reads => ("syscr", "read calls"),
            Counter::BytesRead => ("rchar", "bytes read"),
            Counter::Writes => ("syscw", "write calls"),
            Counter::BytesFromDisk => ("read_bytes", "bytes read from the disk"),
            Counter::MinorFaults => ("minflt", "minor faults"),
            Counter::MajorFaults => ("majflt", "major faults"),
            Counter::Switches(_) => ("switches", "context switches"),
            Counter::Completions(_) => ("completions", "completions"),
        }
    }

    /// Judges one pass, in which the counter rose by `seen`.
    pub fn judge(&self, claim: &Claim, rounds: u64, seen: Option<u64>) -> Result<Witness, Trouble> {
        let (kind, what) = self.names();
        match seen {
            Some(seen) => claim.judge(kind, what, rounds, seen),
            None => Ok(claim.unavailable(kind, rounds, "this kernel does not give the count")),
        }
    }
}

/// The system calls that a replay should see.
pub(super) struct Replay {
    kind: &'static str,
    claim: Claim,
    /// Every name that they have, on either architecture.
    names: &'static [&'static str],
}

impl Replay {
    pub fn of(claim: Claim, names: &'static [&'static str]) -> Replay {
        Replay { kind: "replay", claim, names }
    }

    /// These calls, once each on every round.
    pub fn each(names: &'static [&'static str]) -> Replay {
        Replay::of(Claim::exactly(names.len() as u64), names)
    }

    pub fn nothing() -> Replay {
        Replay::each(&[])
    }

    pub fn in_server(self) -> Replay {
        Replay { kind: "server_replay", ..self }
    }

    pub fn calls_per_round(&self) -> u64 {
        self.claim.per_round
    }

    /// Has `work` traced for `rounds`.
    ///
    /// # Safety
    /// `work` neither allocates nor takes a lock.
    pub unsafe fn witness(
        &self,
        stage: &Stage,
        rounds: u64,
        work: impl FnOnce(),
    ) -> Result<Witness, Trouble> {
        let watchdog = Watchdog::start(stage.patience)?;
        // SAFETY: the caller vouches for `work`.
        let numbers = match unsafe { trace::system_calls(stage.cpu, work) } {
            Ok(Some(numbers)) => numbers,
            Err(_) if watchdog.has_fired() => {
                return Err(Trouble::Failed(format!(
                    "its replay did not end within {:?}",
                    stage.patience
                )));
            }
            Err(cause) if cause.raw_os_error() != Some(libc::EAGAIN) => {
                let cause = error::describe(&cause);
                return Err(Trouble::Failed(format!("its replay broke off: {cause}")));
            }
            _ => return Ok(self.claim.unavailable(self.kind, rounds, "tracing is refused here")),
        };
        let mut names = numbers.iter().map(|&number| machine::system_call_name(HOST, number));
        if let Some(stray) = names.find(|name| !name.is_some_and(|it| self.names.contains(&it))) {
            let stray = stray.unwrap_or("unknown");
            let finding = format!("saw the system call {stray}, which the row does not claim");
            return Err(self.claim.refuse(self.kind, &finding));
        }
        self.claim.judge(self.kind, "system calls in a traced replay", rounds, numbers.len() as u64)
    }
}
