//! Work on several cores. Only after `keep_threads` does a thread outlive the call that started it.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

/// With fewer items than this, starting threads costs more than it saves.
pub(crate) const MANY: usize = 16;

/// Each thread has caches of its own, and beyond this they get too small to pay.
const MAX_THREADS: usize = 12;

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn threads() -> usize {
    if IS_ALONE.get() {
        return 1;
    }
    static THREADS: OnceLock<usize> = OnceLock::new();
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    *THREADS.get_or_init(|| cores().min(MAX_THREADS))
}

static KEEPS_THREADS: AtomicBool = AtomicBool::new(false);

/// For a short-lived process: threads, once started, stay to its end. Their caches are then
/// filled once and never freed.
#[cfg(feature = "cli")]
pub(crate) fn keep_threads() {
    KEEPS_THREADS.store(true, Ordering::Relaxed);
}

/// Runs `work` with threads that every [`map`] in it shares, so that their caches stay warm.
pub(crate) fn pooled<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let (mut work, mut result) = (Some(work), None);
    run_in_pool(&mut || result = work.take().map(|work| work()));
    result.expect("the work is run once")
}

/// Runs `work` on this thread only, for a job so short that filling more caches would double it.
pub(crate) fn alone<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_ALONE.replace(true);
    let result = work();
    IS_ALONE.set(before);
    result
}

/// `work` on each item, with the results in order.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let slots: Vec<Mutex<Option<R>>> = items.iter().map(|_| Mutex::new(None)).collect();
    for_each_index(items.len(), &|index| {
        let result = work(&items[index]);
        *slots[index].lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?).collect()
}

// These two are not generic, because each copy of rayon's machinery adds seconds to the build.

fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    let least = if is_in_pool() { 2 } else { MANY };
    if count < least || IS_ALONE.get() {
        return (0..count).for_each(work);
    }
    let next = AtomicUsize::new(0);
    let serve = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indexes.take_while(|&index| index < count).for_each(work);
    };
    run_in_pool(&mut || match is_in_pool() {
        true => rayon_core::scope(|scope| {
            (1..threads().min(count)).for_each(|_| scope.spawn(|_| serve()));
            serve();
        }),
        false => serve(),
    });
}

/// Where no thread can be started, it runs on this one.
fn run_in_pool(work: &mut (dyn FnMut() + Send)) {
    static KEPT: OnceLock<Option<rayon_core::ThreadPool>> = OnceLock::new();
    let builder = || rayon_core::ThreadPoolBuilder::new().num_threads(threads());
    let mut run = |pool: &rayon_core::ThreadPool| pool.install(&mut *work);
    let has_run = match KEEPS_THREADS.load(Ordering::Relaxed) {
        _ if is_in_pool() || IS_ALONE.get() => false,
        true => KEPT.get_or_init(|| builder().build().ok()).as_ref().map(run).is_some(),
        false => builder().build_scoped(|thread| thread.run(), &mut run).is_ok(),
    };
    if !has_run {
        work();
    }
}

fn is_in_pool() -> bool {
    rayon_core::current_thread_index().is_some()
}
