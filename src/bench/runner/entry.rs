//! A row as the suites' tables declare it. An entry holds no resource until it is prepared.

use std::cell::OnceCell;
use std::rc::Rc;

use super::gate::{Passed, TimedLoop, Verified};
use super::stage::Stage;
use super::trial::Trial;
use super::trouble::Trouble;
use crate::bench::record::{Key, Placement};

pub(crate) struct Entry {
    pub key: Key,
    /// What one call of the row is.
    pub about: &'static str,
    /// The baseline's name.
    pub(super) baseline: String,
    /// The timed loop, then every other that the row runs.
    pub(super) loops: Vec<TimedLoop>,
    prepare: Box<Prepare>,
}

type Prepare = dyn Fn(&Setup<'_>) -> Result<Trial, Trouble>;

/// What a row is prepared from.
pub(super) struct Setup<'a> {
    pub stage: &'a Stage,
    pub key: &'a Key,
    pub timed: Verified,
    /// In the order of [`Entry::helped_by`].
    pub helpers: &'a [Verified],
}

impl Setup<'_> {
    pub fn bytes(&self) -> usize {
        self.key.bytes.unwrap_or(0) as usize
    }
}

impl Entry {
    /// It is its own baseline until it is given another.
    pub(super) fn new(
        name: &str,
        about: &'static str,
        timed: TimedLoop,
        prepare: impl Fn(&Setup<'_>) -> Result<Trial, Trouble> + 'static,
    ) -> Entry {
        Entry {
            key: Key::new("", name, timed.source_name().1),
            about,
            baseline: name.to_owned(),
            loops: vec![timed],
            prepare: Box::new(prepare),
        }
    }

    pub(super) fn against(self, baseline: &str) -> Entry {
        Entry { baseline: baseline.to_owned(), ..self }
    }

    pub(super) fn helped_by(mut self, helper: TimedLoop) -> Entry {
        self.loops.push(helper);
        self
    }

    pub(super) fn bytes(mut self, bytes: usize) -> Entry {
        self.key.bytes = Some(bytes as u64);
        self
    }

    pub(super) fn descriptors(mut self, count: usize) -> Entry {
        self.key.descriptors = Some(count as u64);
        self
    }

    pub(super) fn batch(mut self, batch: usize) -> Entry {
        self.key.batch = Some(batch as u64);
        self
    }

    pub(super) fn placed(mut self, placement: Placement) -> Entry {
        self.key.placement = Some(placement);
        self
    }

    pub(super) fn prepare(&self, stage: &Stage, passed: &Passed) -> Result<Trial, Trouble> {
        let loops: Vec<Verified> = self.loops.iter().map(|&it| passed.verified(it)).collect();
        (self.prepare)(&Setup { stage, key: &self.key, timed: loops[0], helpers: &loops[1..] })
    }

    /// Of the suite's rows with the baseline's name, the first that is most like this one.
    pub(super) fn baseline_in<'a>(&'a self, suite: &'a [Entry]) -> &'a Key {
        let own = &self.key;
        let keys = suite.iter().map(|entry| &entry.key);
        keys.filter(|key| key.name == self.baseline && key.lang == own.lang)
            .min_by_key(|key| (key.placement != own.placement, key.bytes != own.bytes))
            .expect("a baseline is a row of the same suite")
    }
}

/// Something that several rows use, made when the first of them is prepared.
pub(super) struct Shared<T>(Rc<OnceCell<T>>);

impl<T> Shared<T> {
    pub fn new() -> Shared<T> {
        Shared(Rc::default())
    }

    pub fn get(&self, make: impl FnOnce() -> Result<T, Trouble>) -> Result<&T, Trouble> {
        match self.0.get() {
            Some(made) => Ok(made),
            None => make().map(|made| self.0.get_or_init(|| made)),
        }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Shared<T> {
        Shared(Rc::clone(&self.0))
    }
}
