//! A row that is ready to run: its loop, what each pass must sum to, and its witnesses.
//!
//! The systems witness system calls in different ways. Each has a file here with the same three
//! methods: `calling`, `transferring` and `served_by`.

#[cfg(target_os = "macos")]
mod counted;
#[cfg(target_os = "linux")]
mod traced;

use std::ops::RangeInclusive;
use std::time::Duration;

use super::call::Call;
use super::os::child::Child;
use super::os::counters::Counter;
use super::os::signals::Watchdog;
use super::os::{Mapping, pmu};
use super::stage::Stage;
use super::trouble::Trouble;
use super::witness::{Calls, Claim};
use crate::bench::record::{Figures, Witness};

pub(super) struct Trial {
    call: Call,
    /// In one pass.
    rounds: u64,
    pace: Pace,
    calls_per_round: u64,
    /// The sums that the loop may return from this many trips.
    sums: Box<dyn Fn(u64) -> RangeInclusive<u64>>,
    before: Vec<Hook>,
    after: Vec<Hook>,
    evidence: Vec<Evidence>,
    peer: Option<Child>,
    /// What is checked after each pass, in words.
    pub checked: Vec<String>,
    pub figures: Figures,
}

type Hook = Box<dyn Fn() -> Result<(), Trouble>>;

enum Pace {
    /// A round is one trip, and the clock is read round them all.
    Together,
    /// A round is some trips with their own reads of the clock, perhaps after an untimed loop.
    Apart { trips: u64, after: Option<(Call, u64)> },
}

enum Evidence {
    Counted(Counter, Claim),
    #[cfg(target_os = "linux")]
    Settled(Witness),
}

impl Evidence {
    fn counter(&self) -> Option<&Counter> {
        match self {
            Evidence::Counted(counter, _) => Some(counter),
            #[cfg(target_os = "linux")]
            Evidence::Settled(_) => None,
        }
    }
}

/// A pass whose checks all held.
pub(super) struct Pass {
    pub ns_per_call: f64,
    pub sum: u64,
    pub witnesses: Vec<Witness>,
}

impl Trial {
    /// `rounds` trips a pass, each of which adds `per_trip` to the sum.
    pub fn new(call: Call, rounds: u64, per_trip: u64) -> Trial {
        Trial::summing(call, rounds, move |trips| per_trip.wrapping_mul(trips))
    }

    /// `sum` works out the loop's sum from its trips.
    pub fn summing(call: Call, rounds: u64, sum: impl Fn(u64) -> u64 + 'static) -> Trial {
        let about = "the sum equals one worked out beforehand";
        Trial::bounded(call, rounds, about, move |trips| sum(trips)..=sum(trips))
    }

    /// For a sum that cannot be known exactly.
    pub fn bounded(
        call: Call,
        rounds: u64,
        about: &str,
        sums: impl Fn(u64) -> RangeInclusive<u64> + 'static,
    ) -> Trial {
        Trial {
            call,
            rounds,
            pace: Pace::Together,
            calls_per_round: 1,
            sums: Box::new(sums),
            before: Vec::new(),
            after: Vec::new(),
            evidence: Vec::new(),
            peer: None,
            checked: vec![about.to_owned()],
            figures: Figures::default(),
        }
    }

    /// Makes each round `trips` trips that are timed alone, after another loop's untimed trips.
    pub fn apart(self, trips: u64, after: Option<(Call, u64)>) -> Trial {
        Trial { pace: Pace::Apart { trips, after }, ..self }
    }

    /// For a round that holds several of the events that the row prices.
    pub fn calls_per_round(self, calls_per_round: u64) -> Trial {
        Trial { calls_per_round, ..self }
    }

    pub fn before_each_pass(mut self, hook: impl Fn() -> Result<(), Trouble> + 'static) -> Trial {
        self.before.push(Box::new(hook));
        self
    }

    /// Clears `buffer` before each pass, which must leave `expected` in it.
    pub fn filling(mut self, buffer: &Mapping, expected: &[u8]) -> Trial {
        let (cleared, length) = (buffer.clone(), expected.len());
        let (buffer, expected) = (buffer.clone(), expected.to_vec());
        self.checked.push("the destination, cleared beforehand, equals the source".to_owned());
        self.after.push(Box::new(move || {
            let wrong = || Trouble::Failed("the destination does not equal the source".to_owned());
            buffer.starts_with(&expected).then_some(()).ok_or_else(wrong)
        }));
        self.before_each_pass(move || {
            cleared.clear(length);
            Ok(())
        })
    }

    /// Keeps the process at the other end for as long as the row runs.
    pub fn with_peer(self, peer: Child) -> Trial {
        Trial { peer: Some(peer), ..self }
    }

    /// Adds a witness that is read round every pass. The first one added is the row's main one.
    pub fn counting(mut self, counter: Counter, claim: Claim) -> Trial {
        self.evidence.push(Evidence::Counted(counter, claim));
        self
    }

    /// Witnesses that the row stays out of the kernel, by its system calls and by its faults.
    pub fn in_user_space(self, stage: &Stage, calls: Calls) -> Result<Trial, Trouble> {
        let still = Claim::exactly(0)
            .or_skip("the kernel keeps taking pages away", "free memory, or stop NUMA balancing");
        Ok(self.calling(stage, calls)?.counting(Counter::MinorFaults, still))
    }

    /// In one pass.
    pub fn calls(&self) -> u64 {
        self.rounds * self.calls_per_round
    }

    /// Times one pass, and checks it.
    pub fn pass(&self, stage: &Stage) -> Result<Pass, Trouble> {
        self.before.iter().try_for_each(|hook| hook())?;
        let read_counters = |counts: &mut [Option<u64>]| {
            for (count, evidence) in counts.iter_mut().zip(&self.evidence) {
                *count = evidence.counter().and_then(|counter| counter.read(stage.counts.as_ref()));
            }
        };
        let [mut start, mut stop] = [(); 2].map(|()| vec![None; self.evidence.len()]);
        let watchdog = Watchdog::start(stage.patience)?;
        read_counters(&mut start);
        let timed = self.time();
        read_counters(&mut stop);

        let (sum, elapsed) = timed.map_err(|wrong| self.explain(stage, &watchdog, wrong))?;
        self.after.iter().try_for_each(|hook| hook())?;
        if elapsed.is_zero() {
            return Err(Trouble::skip("the clock gave no usable time", "use a finer clock source"));
        }
        let rises = start.iter().zip(&stop).map(|(start, stop)| (*stop)?.checked_sub((*start)?));
        let witnesses = self.evidence.iter().zip(rises).map(|(evidence, seen)| match evidence {
            Evidence::Counted(counter, claim) => counter.judge(claim, self.rounds, seen),
            #[cfg(target_os = "linux")]
            Evidence::Settled(witness) => Ok(witness.clone()),
        });
        let ns_per_call = elapsed.as_nanos() as f64 / self.calls() as f64;
        Ok(Pass { ns_per_call, sum, witnesses: witnesses.collect::<Result<_, _>>()? })
    }

    /// The pass's sum and time, or what was wrong with a sum.
    fn time(&self) -> Result<(u64, Duration), String> {
        let Pace::Apart { trips, after } = &self.pace else { return self.time_trips(self.rounds) };
        let (mut total, mut elapsed) = (0u64, Duration::ZERO);
        for _ in 0..self.rounds {
            if let Some((untimed, trips)) = after {
                untimed.run(*trips);
            }
            let (sum, interval) = self.time_trips(*trips)?;
            (total, elapsed) = (total.wrapping_add(sum), elapsed + interval);
        }
        Ok((total, elapsed))
    }

    fn time_trips(&self, trips: u64) -> Result<(u64, Duration), String> {
        let (sum, elapsed) = self.call.time(trips);
        match (self.sums)(trips).into_inner() {
            (least, most) if (least..=most).contains(&sum) => Ok((sum, elapsed)),
            (least, most) if least == most => Err(format!("its sum is {sum}, and not {least}")),
            (least, most) => Err(format!("its sum is {sum}, and not from {least} to {most}")),
        }
    }

    /// A wrong sum may be only the symptom of a loop that was cut short.
    fn explain(&self, stage: &Stage, watchdog: &Watchdog, wrong_sum: String) -> Trouble {
        Trouble::Failed(match self.peer.as_ref().and_then(Child::end) {
            Some(status) => format!("the process at the other end died ({status})"),
            None if watchdog.has_fired() => stage.silence(),
            None => wrong_sum,
        })
    }

    /// The PMU's counts for each call, from a pass that is not timed. Rounds that are timed apart
    /// have none, as the counts would take in what runs between them.
    pub fn count_cycles(&self, stage: &Stage) -> Result<Vec<(&'static str, f64)>, Trouble> {
        if stage.pmu_obstacle.is_some() || matches!(self.pace, Pace::Apart { .. }) {
            return Ok(Vec::new());
        }
        self.before.iter().try_for_each(|hook| hook())?;
        let _watchdog = Watchdog::start(stage.patience)?;
        let mut sum = 0;
        let counts = pmu::count(|| sum = self.call.run(self.rounds)).unwrap_or_default();
        let counts = counts.into_iter().filter(|_| (self.sums)(self.rounds).contains(&sum));
        Ok(counts.map(|(name, count)| (name, count as f64 / self.calls() as f64)).collect())
    }
}
