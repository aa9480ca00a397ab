//! What line tables add: which call of the source the code around a loop came from.

use super::explain::Judged;
use super::naming::{Origin, origin, outline, outline_holds, short};
use super::rivals::Rival;
use super::trip::Doubt;
use crate::base::verdict::Verdict;
use crate::image::{Frame, Location, SourceMap};

const BARRIERS: &[&str] = &["black_box", "DoNotOptimize", "doNotOptimizeAway"];
/// An access by one of these is meant, even if nothing is computed from it or for it.
const DELIBERATE: &[&str] =
    &["atomic_load", "atomic_store", "__atomic_base", "read_volatile", "write_volatile"];

const WITHOUT_LINES: &str = "if the source has only one timed loop, this is the compiler's copy: build with `-g` to show that";

/// The functions that an instruction is in, innermost first, up to where the harness calls them.
struct Stack(Vec<Frame>);

fn name(frame: &Frame) -> String {
    frame.function.as_deref().map_or(String::new(), outline)
}

fn is_among(frame: &Frame, words: &[&str]) -> bool {
    let symbol = frame.function.as_deref().unwrap_or_default();
    words.iter().any(|word| outline_holds(symbol, word))
}

fn is_barrier(frame: &Frame) -> bool {
    is_among(frame, BARRIERS)
}

fn origin_of(frame: &Frame) -> Option<Origin> {
    frame.location.as_ref().map(|at| origin(&at.file))
}

impl Stack {
    fn at(sources: &SourceMap<'_>, address: u64) -> Stack {
        let is_inside =
            |frame: &Frame| origin_of(frame) != Some(Origin::Harness) || is_barrier(frame);
        Stack(sources.frames(address).into_iter().take_while(is_inside).collect())
    }

    /// The index of the benchmark's own frame.
    fn body(&self) -> Option<usize> {
        self.0.iter().rposition(|frame| origin_of(frame) == Some(Origin::User))
    }

    fn line(&self) -> Option<&Location> {
        self.0[self.body()?].location.as_ref()
    }

    fn is_deliberate(&self) -> bool {
        self.0.iter().any(|it| is_among(it, DELIBERATE)) && !self.0.iter().any(is_barrier)
    }

    /// What the benchmark called, for this instruction to be there.
    fn callee(&self) -> Option<&Frame> {
        self.0.get(self.body()?.checked_sub(1)?)
    }
}

impl Judged {
    /// Settles what the machine code alone left open, as far as the lines can.
    pub fn settled(mut self, sources: Option<&SourceMap<'_>>) -> Judged {
        let stacks = |addresses: &[u64]| -> Vec<Stack> {
            addresses.iter().filter_map(|&it| Some(Stack::at(sources?, it))).collect()
        };
        let ahead = stacks(&self.clues.ahead);
        let verdict = match self.doubt {
            Some(Doubt::Accumulator) => {
                let is_hoisted = is_written_in_loop(&ahead, &stacks(&self.check.path));
                is_hoisted.unwrap_or(self.clues.is_ahead_timed).then_some(Verdict::Fail)
            }
            Some(Doubt::Read) => of_fetches(
                &stacks(&self.clues.loads),
                &stacks(&self.clues.stores),
                self.clues.only_fills_the_stack,
            ),
            Some(Doubt::Write) => {
                stacks(&self.clues.stores).iter().any(Stack::is_deliberate).then_some(Verdict::Pass)
            }
            Some(Doubt::Index | Doubt::Tally) => of_steps(&stacks(&self.clues.steps)),
            _ => None,
        };
        let settled = match verdict {
            Some(Verdict::Fail) => self.clues.if_hollow.take(),
            Some(_) => self.clues.if_real.take(),
            None => None,
        };
        self.check = settled.unwrap_or(self.check);
        if let Some(Rival { check, starts, is_likely }) = self.clues.rival.take() {
            match sources.and_then(|it| are_written_apart(it, starts)) {
                Some(true) => return Judged::new(check),
                None if is_likely => return Judged::new(check.help(WITHOUT_LINES)),
                _ => {}
            }
        }
        let call = ahead.iter().find_map(|stack| Some((stack.callee()?, stack.line()?.line)));
        if let Some((callee, line)) = call.filter(|_| self.is_hollow()) {
            self.check.message +=
                &format!("; `{}`, called on line {line}, runs once", short(&name(callee)));
        }
        self
    }
}

/// Whether two instructions come from different places in the user's source, if that is known.
fn are_written_apart(sources: &SourceMap<'_>, addresses: [u64; 2]) -> Option<bool> {
    let [first, second] = addresses.map(|address| {
        let frames = sources.frames(address).into_iter().rev();
        let own = frames.filter(|frame| origin_of(frame) == Some(Origin::User));
        Vec::from_iter(own.map(|frame| (frame.location, frame.column)))
    });
    first.iter().zip(&second).map(|(first, second)| first != second).max()
}

/// Whether any of the code ahead of a loop comes from its lines. `None` if the lines are not known.
fn is_written_in_loop(ahead: &[Stack], trip: &[Stack]) -> Option<bool> {
    let first = trip.iter().filter_map(Stack::line).min_by_key(|at| at.line)?;
    let lines = ahead.iter().filter_map(Stack::line).filter(|at| at.file == first.file);
    Some(lines.map(|at| at.line).max()? >= first.line)
}

/// An index is the benchmark's own. A counter in a function that it calls is what it measures.
fn of_steps(steps: &[Stack]) -> Option<Verdict> {
    let is_called = |stack: &Stack| {
        stack.0.iter().filter(|frame| origin_of(frame) == Some(Origin::User)).count() > 1
    };
    let is_known = |stack: &Stack| {
        stack.body().is_some()
            && stack.0.iter().all(|it| it.function.is_some() && it.location.is_some())
    };
    match () {
        _ if steps.iter().any(is_called) => Some(Verdict::Pass),
        _ => (!steps.is_empty() && steps.iter().all(is_known)).then_some(Verdict::Fail),
    }
}

/// A trip that only fetches is hollow if all it fetches are inputs that the benchmark itself hides.
fn of_fetches(loads: &[Stack], stores: &[Stack], only_fills_the_stack: bool) -> Option<Verdict> {
    // A wide value is copied for the barrier by its caller.
    let is_hidden = |stack: &Stack| {
        stack.callee().is_some_and(is_barrier) || (only_fills_the_stack && stack.body() == Some(0))
    };
    let is_own = |stack: &Stack| stack.body() == Some(0) || stack.0.is_empty() || is_hidden(stack);
    if loads.iter().any(Stack::is_deliberate) {
        return Some(Verdict::Pass);
    }
    (!stores.is_empty() && stores.iter().all(is_hidden) && loads.iter().all(is_own))
        .then_some(Verdict::Fail)
}
