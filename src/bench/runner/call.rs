//! A verified loop with its arguments, which it keeps alive.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::gate::{Arguments, Verified};
use super::os::child::Child;
use super::os::{Fd, Mapping};

/// Trips for a loop that runs until its peer leaves.
pub(super) const ENDLESS: u64 = u64::MAX;

/// Something that a loop receives as one word.
pub(super) trait Argument: Send + Sync {
    fn word(&self) -> usize;
}

impl Argument for usize {
    fn word(&self) -> usize {
        *self
    }
}

impl Argument for Fd {
    fn word(&self) -> usize {
        self.raw() as usize
    }
}

impl Argument for Mapping {
    fn word(&self) -> usize {
        self.address()
    }
}

/// [`Call::new`], with a clone of each argument.
macro_rules! call {
    ($verified:expr $(, $argument:expr)* $(,)?) => {
        $crate::bench::runner::call::Call::new($verified, vec![$(std::sync::Arc::new($argument.clone())),*])
    };
}
pub(super) use call;

#[derive(Clone)]
pub(super) struct Call {
    verified: Verified,
    words: Arguments,
    owned: Vec<Arc<dyn Argument>>,
}

impl Call {
    /// # Safety
    /// `arguments` are what the loop's source asks for after its trips, for any number of trips
    /// that the call is then run with. What they point to in turn is given to [`Call::keeping`].
    pub unsafe fn new(verified: Verified, arguments: Vec<Arc<dyn Argument>>) -> Call {
        let mut words = Arguments::default();
        for (index, argument) in arguments.iter().enumerate() {
            words[index + 1] = argument.word();
        }
        Call { verified, words, owned: arguments }
    }

    /// Keeps alive something that an argument points to.
    pub fn keeping(mut self, owned: &(impl Argument + Clone + 'static)) -> Call {
        self.owned.push(Arc::new(owned.clone()));
        self
    }

    pub fn symbol(&self) -> &'static str {
        self.verified.symbol()
    }

    /// The loop's sum. It does not allocate.
    pub fn run(&self, trips: u64) -> u64 {
        // SAFETY: `new` was promised that the arguments fit.
        unsafe { self.verified.run(&self.arguments(trips)) }
    }

    /// The loop's sum, and how long it took.
    pub fn time(&self, trips: u64) -> (u64, Duration) {
        // SAFETY: `new` was promised that the arguments fit.
        unsafe { self.verified.time(&self.arguments(trips)) }
    }

    /// Runs the loop in a child on `cpu`.
    pub fn spawn(&self, cpu: Option<usize>, trips: u64) -> io::Result<Child> {
        // SAFETY: a loop makes only system calls and copies.
        unsafe {
            Child::spawn(cpu, || {
                self.run(trips);
                0
            })
        }
    }

    fn arguments(&self, trips: u64) -> Arguments {
        let mut arguments = self.words;
        arguments[0] = trips as usize;
        arguments
    }
}
