//! Tells whoever is watching how far a long job has come. With no watcher it does nothing.

use std::sync::OnceLock;

/// Shows one stage of a job, until it is dropped.
pub(crate) trait Meter: Send + Sync {
    /// Counts `done` more steps as done, and `found` more as still to do.
    fn advance(&self, done: u64, found: u64);
}

type Watcher = fn(label: &'static str, steps: u64) -> Box<dyn Meter>;

static WATCHER: OnceLock<Watcher> = OnceLock::new();

/// Only the first watcher counts.
pub(crate) fn watch(watcher: Watcher) {
    WATCHER.get_or_init(|| watcher);
}

pub(crate) struct Progress(Option<Box<dyn Meter>>);

impl Progress {
    /// `label` says what is being done: `proving`.
    pub fn start(label: &'static str, steps: usize) -> Progress {
        Progress(WATCHER.get().map(|watcher| watcher(label, steps as u64)))
    }

    /// Counts one step as done, and passes on its result.
    pub fn step<T>(&self, result: T) -> T {
        self.0.iter().for_each(|meter| meter.advance(1, 0));
        result
    }

    pub fn add_steps(&self, steps: usize) {
        self.0.iter().for_each(|meter| meter.advance(0, steps as u64));
    }
}
