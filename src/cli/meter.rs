//! Progress on standard error, if that is a terminal and the command is taking a while.
//!
//! Stages only count. One thread draws, so that a stage with one long step still shows its time.

use std::io::{self, IsTerminal};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::progress::{self, Meter};

/// A command that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);

static SCREEN: Mutex<Screen> = Mutex::new(Screen { stages: Vec::new(), bar: None, is_lent: false });

struct Screen {
    /// Those under way, in the order in which they began.
    stages: Vec<Arc<Counts>>,
    /// Dropping it clears its line.
    bar: Option<ProgressBar>,
    /// Whether something else is writing to the terminal.
    is_lent: bool,
}

struct Counts {
    label: &'static str,
    done: AtomicU64,
    total: AtomicU64,
}

struct Stage(Arc<Counts>);

fn screen() -> MutexGuard<'static, Screen> {
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The thread that it starts lasts as long as the process.
pub(super) fn install() {
    let paint = || {
        thread::sleep(PATIENCE);
        loop {
            screen().draw();
            thread::sleep(REDRAW);
        }
    };
    if io::stderr().is_terminal() && thread::Builder::new().spawn(paint).is_ok() {
        progress::watch(|label, steps| {
            let counts = Arc::new(Counts { label, done: 0.into(), total: steps.into() });
            screen().stages.push(counts.clone());
            Box::new(Stage(counts))
        });
    }
}

/// A bar of so many steps, which is drawn only on a terminal and clears its line when dropped.
pub(super) fn bar(steps: u64, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(steps).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Runs `write` with the bar out of its way.
pub(super) fn hidden<T>(write: impl FnOnce() -> T) -> T {
    let was_lent = {
        let mut screen = screen();
        screen.bar = None;
        std::mem::replace(&mut screen.is_lent, true)
    };
    let result = write();
    screen().is_lent = was_lent;
    result
}

impl Screen {
    /// Shows the stage with the most steps, as those within its steps come and go.
    fn draw(&mut self) {
        let largest = self.stages.iter().max_by_key(|stage| stage.total.load(Relaxed));
        let Some(stage) = largest.filter(|_| !self.is_lent) else { return };
        let bar = self.bar.get_or_insert_with(|| bar(0, "{spinner} {msg} {bar:30} {pos}/{len}"));
        bar.update(|state| {
            state.set_len(stage.total.load(Relaxed));
            state.set_pos(stage.done.load(Relaxed));
        });
        bar.set_message(stage.label);
    }
}

impl Meter for Stage {
    fn advance(&self, done: u64, found: u64) {
        self.0.done.fetch_add(done, Relaxed);
        self.0.total.fetch_add(found, Relaxed);
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let mut screen = screen();
        screen.stages.retain(|stage| !Arc::ptr_eq(stage, &self.0));
        if screen.stages.is_empty() {
            screen.bar = None;
        }
    }
}
