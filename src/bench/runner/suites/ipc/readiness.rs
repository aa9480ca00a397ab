//! select, poll, and epoll or kqueue, over a growing set of descriptors.
//!
//! The cost of poll changes fivefold with its timeout and with where the ready descriptor stands,
//! so both are fixed: the timeout is zero, and only the last descriptor is ready.

use super::channel::descriptor_set;
use crate::bench::runner::call::{Call, call};
use crate::bench::runner::entry::{Entry, Setup, Shared};
use crate::bench::runner::gate::{Verified, linked};
use crate::bench::runner::os::{Fd, Mapping};
use crate::bench::runner::trial::Trial;
use crate::bench::runner::trouble::Trouble;
use crate::bench::runner::witness::{Calls, Claim};

pub(super) const COUNTS: [usize; 4] = [1, 8, 64, 512];
/// A pass makes at most this many calls, and looks at no more than this many descriptors.
const CALLS: usize = 2048;
const LOOKS: usize = 65_536;

type Ask = fn(Verified, &[Fd]) -> Result<Call, Trouble>;

pub(super) fn rows() -> Vec<Entry> {
    let sets = COUNTS.map(|count| (count, Shared::new()));
    let family = |name, timed, ask: Ask, system_calls: &'static [&'static str]| {
        sets.clone().map(|(count, watched)| {
            let prepare = move |setup: &Setup<'_>| {
                let watched = watched.get(|| events(count))?;
                let call = watched.iter().fold(ask(setup.timed, watched)?, Call::keeping);
                Trial::new(call, setup.stage.rounds(CALLS.min(LOOKS / count) as u64), 1)
                    .calling(setup.stage, Calls::of(Claim::exactly(1), system_calls))
            };
            let about = "finding the one ready descriptor, which is the last";
            Entry::new(name, about, timed, prepare).descriptors(count).against("pipe")
        })
    };
    let families = [
        family("select", linked!(loop_select_c), select, &["select", "pselect6"]),
        family("poll", linked!(loop_poll_c), poll, &["poll", "ppoll"]),
        #[cfg(target_os = "macos")]
        family("kqueue", linked!(loop_kqueue_c), queue::<libc::kevent>, &["kevent"]),
        #[cfg(target_os = "linux")]
        family(
            "epoll",
            linked!(loop_epoll_c),
            queue::<libc::epoll_event>,
            &["epoll_wait", "epoll_pwait"],
        ),
    ];
    families.into_iter().flatten().collect()
}

fn events(count: usize) -> Result<Vec<Fd>, Trouble> {
    (1..=count).map(|place| Ok(Fd::event(place == count)?)).collect()
}

fn select(timed: Verified, watched: &[Fd]) -> Result<Call, Trouble> {
    let set = descriptor_set(watched);
    let limit = watched.iter().map(|fd| fd.raw() as usize + 1).max().unwrap_or(0);
    let (wanted, readable) = (Mapping::holding(&set)?, Mapping::holding(&set)?);
    // SAFETY: both sets have the length given, which covers every descriptor below the limit.
    Ok(unsafe { call!(timed, limit, wanted, readable, size_of_val(&*set)) })
}

fn poll(timed: Verified, watched: &[Fd]) -> Result<Call, Trouble> {
    let entry = |fd: &Fd| libc::pollfd { fd: fd.raw(), events: libc::POLLIN, revents: 0 };
    let entries = Mapping::holding(&watched.iter().map(entry).collect::<Vec<_>>())?;
    // SAFETY: there are as many entries as given.
    Ok(unsafe { call!(timed, entries, watched.len()) })
}

/// For a set that the kernel keeps, and that reports each ready member as an `Event`.
fn queue<Event>(timed: Verified, watched: &[Fd]) -> Result<Call, Trouble> {
    let queue = Fd::watching(watched)?;
    let events = Mapping::private(watched.len() * size_of::<Event>())?;
    // SAFETY: there is room for as many events as given.
    Ok(unsafe { call!(timed, queue, events, watched.len()) })
}
