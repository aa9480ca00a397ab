//! The CPU's own counts of cycles and instructions, where it has them and the kernel shares them.

use std::io;

use perf_event::events::{Event, Hardware};
use perf_event::{Builder, Counter};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    User,
    Kernel,
}

const FIGURES: [(&str, Hardware, Side); 3] = [
    ("user_cycles", Hardware::CPU_CYCLES, Side::User),
    ("kernel_cycles", Hardware::CPU_CYCLES, Side::Kernel),
    ("kernel_instructions", Hardware::INSTRUCTIONS, Side::Kernel),
];

/// Why nothing can be counted here, if that is so.
pub(in crate::bench::runner) fn obstacle() -> Option<&'static str> {
    let [user, kernel] = [Side::User, Side::Kernel].map(|side| open(Hardware::CPU_CYCLES, side));
    match (user, kernel) {
        (_, Ok(_)) => None,
        (Err(error), _) if error.kind() != io::ErrorKind::PermissionDenied => {
            Some("this machine has no PMU")
        }
        _ => Some("the kernel withholds the PMU (see kernel.perf_event_paranoid)"),
    }
}

/// The named counts for this thread while `work` runs.
pub(in crate::bench::runner) fn count(work: impl FnOnce()) -> io::Result<Vec<(&'static str, u64)>> {
    let counts = count_events(&FIGURES.map(|(_, event, side)| (event.into(), side)), work)?;
    let named = FIGURES.iter().zip(counts);
    Ok(named.filter_map(|((name, ..), count)| Some((*name, count?))).collect())
}

/// A count is `None` if its counter had to take turns with others.
fn count_events(events: &[(Event, Side)], work: impl FnOnce()) -> io::Result<Vec<Option<u64>>> {
    let counters = events.iter().map(|(event, side)| open(event.clone(), *side));
    let mut counters = counters.collect::<io::Result<Vec<Counter>>>()?;
    counters.iter_mut().try_for_each(Counter::enable)?;
    work();
    counters.iter_mut().try_for_each(Counter::disable)?;
    let read = |counter: &mut Counter| {
        let read = counter.read_count_and_time()?;
        Ok((read.time_running == read.time_enabled).then_some(read.count))
    };
    counters.iter_mut().map(read).collect()
}

fn open(event: impl Into<Event>, side: Side) -> io::Result<Counter> {
    let mut builder = Builder::new().kind(event);
    builder.exclude_user(side != Side::User).exclude_kernel(side != Side::Kernel);
    builder.build()
}

#[cfg(test)]
mod tests {
    use perf_event::events::Software;

    use super::*;
    use crate::bench::runner::os::{Mapping, page_size};

    /// Few test machines have a PMU, but page faults are counted through the same interface.
    #[test]
    fn counts_cover_the_work_or_the_refusal_is_explained() {
        let memory = Mapping::private(100 * page_size()).unwrap();
        let events = [(Software::PAGE_FAULTS.into(), Side::User)];
        match count_events(&events, || memory.clear(100 * page_size())) {
            Ok(counts) => assert!(matches!(counts[..], [Some(100..=110)]), "{counts:?}"),
            Err(_) => assert!(obstacle().is_some()),
        }
    }
}
