//! macOS counts each task's system calls, so they are witnessed on every pass, and never by name.

use super::Trial;
use crate::bench::runner::call::{Call, ENDLESS};
use crate::bench::runner::os::counters::Counter;
use crate::bench::runner::stage::Stage;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Claim, Transfer};

impl Trial {
    /// Witnesses the system calls of a round.
    pub fn calling(self, _: &Stage, calls: Calls) -> Result<Trial, Trouble> {
        Ok(self.counting_calls(calls.claim))
    }

    /// Witnesses a round whose system calls are all reads and writes, by how many `calls` it makes.
    pub fn transferring(self, calls: u64, _transfers: &[(Transfer, u64)]) -> Trial {
        self.counting_calls(Claim::exactly(calls))
    }

    /// Leaves `server` running, and witnesses the system calls of both ends.
    pub fn served_by(
        self,
        _: &Stage,
        server: &Call,
        cpu: Option<usize>,
        [own_calls, server_calls]: [Calls; 2],
    ) -> Result<Trial, Trouble> {
        let peer = server.spawn(cpu, ENDLESS)?;
        let trial = self.counting_calls(own_calls.claim);
        let served = Counter::SystemCalls(Some(peer.pid()));
        Ok(trial.counting_in_server(served, server_calls.claim.per_round()).with_peer(peer))
    }

    /// The server may or may not have entered its next call when its count is read.
    pub fn counting_in_server(self, counter: Counter, per_round: u64) -> Trial {
        let cause = "the server did not keep step";
        self.counting(counter, Claim::about(per_round, 1).or_skip(cause, "stop other work"))
    }

    /// A row may claim its calls twice, as reads and writes and then by name. The last stands.
    fn counting_calls(mut self, claim: Claim) -> Trial {
        self.evidence.retain(|it| !matches!(it.counter(), Some(Counter::SystemCalls(None))));
        let cause = "the count takes in every thread, and whatever libSystem does";
        self.counting(
            Counter::SystemCalls(None),
            claim.or_skip(cause, "run it natively, with no library inserted"),
        )
    }
}
