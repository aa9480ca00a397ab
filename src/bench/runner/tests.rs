//! Rows that lie, or whose peer fails them, run through the real gate and the real passes.

use std::net::UdpSocket;
use std::time::Duration;

use super::call::{Call, call};
use super::entry::{Entry, Setup};
use super::gate::{self, TimedLoop, linked};
use super::measure::{Results, measure};
use super::os::counters::Counter;
use super::os::uring::Ring;
use super::os::{Fd, Mapping, page_size};
use super::stage::{Stage, scratch_file};
use super::suites::SUITES;
use super::trial::Trial;
use super::trouble::{Stop, Trouble};
use super::witness::{Calls, Claim};
use super::{Options, Plan};
use crate::bench::record::Status;
use crate::run::builtin;

const GETPPID: TimedLoop = linked!(loop_getppid_c);
const LOAD: TimedLoop = linked!(loop_load_c);
const ROUND_TRIP: TimedLoop = linked!(loop_round_trip_c);
const ROUNDS: u64 = 20;

type Maker<T> = fn() -> T;

fn stage() -> Stage {
    Stage::enter(Options { passes: 2, ..Options::default() }).unwrap()
}

fn run_on(stage: &Stage, entry: Entry) -> Result<Results, Stop> {
    let passed = gate::prove(entry.loops.clone()).unwrap().unwrap_or_else(|no| panic!("{no}"));
    measure(&[entry], stage, &passed, &mut || {})
}

fn entry(
    timed: TimedLoop,
    prepare: impl Fn(&Setup<'_>) -> Result<Trial, Trouble> + 'static,
) -> Entry {
    Entry::new("row", "", timed, prepare)
}

#[track_caller]
fn assert_stops(stage: &Stage, entry: Entry, reason: &str) {
    match run_on(stage, entry).map(|results| (results.rows, results.skipped)) {
        Err(Stop::Failed(error)) => assert!(error.to_string().contains(reason), "{error}"),
        other => panic!("expected a failure with {reason:?}, got {other:?}"),
    }
}

/// An honest loop that moves none of the kernel's counts.
fn getppid(setup: &Setup<'_>) -> Trial {
    // SAFETY: the loop takes no argument.
    Trial::new(unsafe { call!(setup.timed) }, ROUNDS, std::os::unix::process::parent_id().into())
}

fn round_trip(setup: &Setup<'_>, input: Fd, output: Fd) -> Call {
    // SAFETY: the loop takes two descriptors and a word.
    unsafe { call!(setup.timed, input, output, Mapping::holding(&[0u32]).unwrap()) }
}

#[test]
fn each_counter_refuses_a_row_whose_event_never_happens() {
    let counters: [(&str, Maker<Counter>); 8] = [
        ("syscr", || Counter::Reads),
        ("rchar", || Counter::BytesRead),
        ("syscw", || Counter::Writes),
        ("read_bytes", || Counter::BytesFromDisk),
        ("minflt", || Counter::MinorFaults),
        ("majflt", || Counter::MajorFaults),
        ("switches", || Counter::Switches(None)),
        ("completions", || Counter::Completions(idle_completion_queue())),
    ];
    for (kind, counter) in counters {
        let claiming = |claim: Maker<Claim>| {
            entry(GETPPID, move |setup| Ok(getppid(setup).counting(counter(), claim())))
        };
        let disagreement = format!("the witness `{kind}` disagrees");
        assert_stops(&stage(), claiming(|| Claim::about(1, 10)), &disagreement);

        let excused = run_on(&stage(), claiming(|| Claim::at_least(1).or_skip("", ""))).unwrap();
        assert!(excused.rows.is_empty() && excused.skipped[0].reason.contains(&disagreement));

        let honest = run_on(&stage(), claiming(|| Claim::exactly(0).or_skip("", ""))).unwrap();
        assert_eq!(honest.rows[0].witness.seen, Some(0), "{kind}");
    }
}

/// Where io_uring is forbidden, any word that stays still does as well.
fn idle_completion_queue() -> Mapping {
    let ring = Ring::reading(&Fd::memfd(1).unwrap(), &[Mapping::private(1).unwrap().piece(0)]);
    ring.map_or_else(|_| Mapping::private(4).unwrap(), |ring| ring.completion_tail)
}

#[test]
fn a_replay_refuses_too_few_calls_too_many_and_the_wrong_one() {
    let lies: [(Maker<Calls>, &str); 3] = [
        (|| Calls::of(Claim::exactly(2), &["getppid"]), "saw 16 system calls"),
        (Calls::nothing, "saw the system call getppid"),
        (|| Calls::each(&["getpid"]), "saw the system call getppid"),
    ];
    for (replay, finding) in lies {
        let lying = entry(GETPPID, move |setup| getppid(setup).calling(setup.stage, replay()));
        assert_stops(&stage(), lying, finding);
    }
}

#[test]
fn a_hole_in_a_file_does_not_pass_for_a_read_of_the_disk() {
    let sparse = entry(LOAD, |setup| {
        let (file, length) = (scratch_file(&[])?, ROUNDS as usize * page_size());
        file.set_len(length as u64)?;
        // SAFETY: there is a page for each trip.
        let call = unsafe { call!(setup.timed, Mapping::of_file(&file, 0, length)?, page_size()) };
        Ok(Trial::new(call, ROUNDS, 0).counting(Counter::BytesFromDisk, Claim::at_least(4096)))
    });
    assert_stops(&stage(), sparse, "the witness `read_bytes` disagrees");
}

#[test]
fn a_witness_that_cannot_be_had_marks_its_row() {
    let stage = Stage { counts: None, ..stage() };
    let row =
        entry(GETPPID, |setup| Ok(getppid(setup).counting(Counter::Reads, Claim::exactly(1))));
    let witness = &run_on(&stage, row).unwrap().rows[0].witness;
    assert_eq!((witness.status, witness.seen), (Status::Unavailable, None));
}

#[test]
fn a_destination_left_unwritten_stops_the_run() {
    let row = entry(GETPPID, |setup| Ok(getppid(setup).filling(&Mapping::holding(b"x")?, b"x")));
    assert_stops(&stage(), row, "the destination does not equal the source");
}

#[test]
fn a_lost_datagram_ends_its_row() {
    let unanswered = entry(ROUND_TRIP, |setup| {
        let [socket, deaf] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        socket.connect(deaf.local_addr()?)?;
        let socket = Fd::new(socket);
        Ok(Trial::new(round_trip(setup, socket.clone(), socket).keeping(&Fd::new(deaf)), ROUNDS, 8))
    });
    let stage = Stage { patience: Duration::from_millis(100), ..stage() };
    assert_stops(&stage, unanswered, "no answer came within 0.1 s");
}

#[test]
fn a_peer_that_dies_ends_its_row() {
    let abandoned = entry(ROUND_TRIP, |setup| {
        // Datagrams give no end of file, so only the watchdog can tell.
        let (client, server) = Fd::socket_pair(libc::SOCK_DGRAM)?;
        // SAFETY: the loop takes two descriptors and a word.
        let echo = unsafe { call!(setup.helpers[0], server, server, Mapping::holding(&[0u32])?) };
        let peer = echo.spawn(setup.stage.cpu, 3)?;
        let call = round_trip(setup, client.clone(), client).keeping(&server);
        Ok(Trial::new(call, ROUNDS, 8).with_peer(peer))
    });
    let stage = Stage { patience: Duration::from_secs(1), ..stage() };
    assert_stops(&stage, abandoned.helped_by(linked!(loop_echo_c)), "the other end died");
}

#[test]
fn the_gate_refuses_code_with_no_contract_and_code_under_the_wrong_one() {
    extern "C" fn hollow(trips: usize, _: usize, _: usize, _: usize, _: usize, _: usize) -> u64 {
        trips as u64
    }
    for symbol in ["loop_unknown_c", "loop_getppid_c"] {
        let refusal = gate::prove([TimedLoop::new(symbol, hollow)]).unwrap().err().unwrap();
        assert_eq!(refusal.functions().map(|(name, _)| name).collect::<Vec<_>>(), [symbol]);
    }
}

#[test]
fn the_tables_and_the_sources_agree() {
    let mut names = [SUITES.each_ref().map(|suite| suite.name), builtin::SUITES];
    names.iter_mut().for_each(|names| names.sort_unstable());
    assert_eq!(names[0], names[1]);

    let plan = Plan::new(|_| true, Options { peer: Some(String::new()), ..Options::default() });
    for (_, entries) in &plan.suites {
        for entry in entries {
            assert_eq!(entries.iter().filter(|other| other.key == entry.key).count(), 1);
            assert_eq!(entry.baseline_in(entries).name, entry.baseline);
        }
    }
}
