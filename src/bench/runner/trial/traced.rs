//! Linux counts a thread's reads and writes. For any other call, a traced child replays the loop.

use super::{Evidence, Pace, Trial};
use crate::base::error;
use crate::bench::record::{Status, Witness};
use crate::bench::runner::call::{Call, ENDLESS};
use crate::bench::runner::gate::HOST;
use crate::bench::runner::os::counters::Counter;
use crate::bench::runner::os::signals::Watchdog;
use crate::bench::runner::os::trace;
use crate::bench::runner::stage::Stage;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Claim, Transfer};
use crate::machine;

/// Rounds in a replay. Few, since a traced call costs several context switches.
const REPLAY_ROUNDS: u64 = 16;

impl Trial {
    /// Witnesses the system calls of a round, by replaying a few now.
    pub fn calling(self, stage: &Stage, calls: Calls) -> Result<Trial, Trouble> {
        let rounds = self.rounds.min(REPLAY_ROUNDS);
        // SAFETY: running loops neither allocates nor locks.
        let witness =
            unsafe { replay("replay", &calls, stage, rounds, || self.run_untimed(rounds)) }?;
        Ok(self.witnessed(witness))
    }

    /// Witnesses a round whose system calls are all reads and writes, by each of `transfers`.
    pub fn transferring(self, _calls: u64, transfers: &[(Transfer, u64)]) -> Trial {
        transfers.iter().fold(self, |trial, &(transfer, per_round)| {
            let counter = match transfer {
                Transfer::Reads => Counter::Reads,
                Transfer::BytesRead => Counter::BytesRead,
                Transfer::Writes => Counter::Writes,
            };
            trial.counting(counter, Claim::exactly(per_round))
        })
    }

    /// Replays each end against the other, then leaves `server` running on `cpu`.
    pub fn served_by(
        self,
        stage: &Stage,
        server: &Call,
        cpu: Option<usize>,
        [own_calls, server_calls]: [Calls; 2],
    ) -> Result<Trial, Trouble> {
        let served = replay_server(stage, &self.call, server, &server_calls)?;
        let peer = server.spawn(cpu, ENDLESS)?;
        Ok(self.with_peer(peer).calling(stage, own_calls)?.witnessed(served))
    }

    fn witnessed(mut self, witness: Witness) -> Trial {
        self.evidence.push(Evidence::Settled(witness));
        self
    }

    fn run_untimed(&self, rounds: u64) {
        let Pace::Apart { trips, after } = &self.pace else {
            self.call.run(rounds);
            return;
        };
        for _ in 0..rounds {
            if let Some((untimed, trips)) = after {
                untimed.run(*trips);
            }
            self.call.run(*trips);
        }
    }
}

fn replay_server(
    stage: &Stage,
    client: &Call,
    server: &Call,
    calls: &Calls,
) -> Result<Witness, Trouble> {
    let caller = client.spawn(stage.cpu, REPLAY_ROUNDS)?;
    let serve = || {
        server.run(REPLAY_ROUNDS);
    };
    // SAFETY: running a loop neither allocates nor locks.
    let witness = unsafe { replay("server_replay", calls, stage, REPLAY_ROUNDS, serve) }?;
    // The caller must get and take every answer, or the timed passes would find its leavings.
    let _watchdog = Watchdog::start(stage.patience)?;
    if witness.status == Status::Unavailable {
        serve();
    }
    caller.wait().map_err(|_| Trouble::Failed(stage.silence()))?;
    Ok(witness)
}

/// Has `work` traced for `rounds`.
///
/// # Safety
/// `work` neither allocates nor takes a lock.
unsafe fn replay(
    kind: &str,
    calls: &Calls,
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
        _ => return Ok(calls.claim.unavailable(kind, rounds, "tracing is refused here")),
    };
    let mut names = numbers.iter().map(|&number| machine::system_call_name(HOST, number));
    if let Some(stray) = names.find(|name| !name.is_some_and(|it| calls.names.contains(&it))) {
        let stray = stray.unwrap_or("unknown");
        let finding = format!("saw the system call {stray}, which the row does not claim");
        return Err(calls.claim.refuse(kind, &finding));
    }
    calls.claim.judge(kind, "system calls in a traced replay", rounds, numbers.len() as u64)
}
