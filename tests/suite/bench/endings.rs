//! However a run ends, it says why, keeps earlier results whole, and leaves nothing behind.

use std::io::read_to_string;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::*;

const SAVED: [&str; 3] = ["raw.txt", "result.json", "summary.md"];

fn with_earlier_results() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in SAVED {
        sandbox.write(&format!("results/{name}"), "earlier");
    }
    sandbox
}

#[track_caller]
fn assert_untouched(sandbox: &Sandbox) {
    assert_eq!(names_in(sandbox, "results"), SAVED);
    assert_eq!(SAVED.map(|name| sandbox.read(&format!("results/{name}"))), ["earlier"; 3]);
    assert_eq!(names_in(sandbox, "tmp"), [""; 0]);
}

#[track_caller]
fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The processes of a group that have not ended.
fn members(group: u32) -> Vec<i32> {
    let member = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let pid = entry.file_name().to_str()?.parse().ok()?;
        (fields[0] != "Z" && fields[2] == group.to_string()).then_some(pid)
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(member).collect()
}

/// A long run, in a process group of its own, once it has several children.
fn start_long_run(sandbox: &Sandbox) -> Background {
    let mut command = bench(sandbox, "ipc --reps 10000");
    let run = Background::start(command.process_group(0).stderr(Stdio::piped()));
    wait_until("it has children", || members(run.0.id()).len() > 8);
    run
}

/// Its exit code and its standard error.
fn finish(mut run: Background) -> (Option<i32>, String) {
    let code = run.0.wait().unwrap().code();
    wait_until("its children are gone", || members(run.0.id()).is_empty());
    (code, read_to_string(run.0.stderr.take().unwrap()).unwrap())
}

#[test]
fn bad_arguments_are_explained() {
    let sandbox = with_earlier_results();
    for (arguments, cause) in [
        ("--reps 0", "--reps"),
        ("--clock-ghz nan", "--clock-ghz"),
        ("--cpu 100000", "cannot run on CPU 100000"),
        ("sycall", "syscall"),
        ("--peer 127.0.0.1:0", "belongs to the suite `ipc`"),
        ("ipc --serve 7000", "HOST:PORT"),
        ("--out results/raw.txt", "results/raw.txt"),
        ("--out /proc", "give `--out` a writable folder"),
    ] {
        Run::of(&mut bench(&sandbox, arguments)).exits(2).stderr_has(cause);
    }
    assert_untouched(&sandbox);
}

#[test]
fn an_unwritable_temporary_folder_is_named() {
    let sandbox = with_earlier_results();
    for folder in ["missing", "/proc"] {
        let run = Run::of(bench(&sandbox, "fault").env("TMPDIR", folder)).exits(2);
        run.stderr_has(&format!("cannot write a temporary file in {folder}")).stderr_has("TMPDIR");
    }
    assert_untouched(&sandbox);
}

/// A limit on the size of files stands in for a full disk, which only root could make.
#[test]
fn a_disk_that_fills_at_any_point_keeps_earlier_results() {
    let sandbox = with_earlier_results();
    for (bytes, arguments, message) in [
        (4096, "trap", "cannot write results/raw.txt"),
        (1 << 20, "syscall", "cannot write a temporary file"),
        (32 << 10, "indirect --reps 80", "cannot write results/result.json"),
    ] {
        let launcher = ["prlimit", &format!("--fsize={bytes}"), ASMGATE];
        Run::of(&mut bench_by(&sandbox, &launcher, arguments)).exits(2).stderr_has(message);
        assert_untouched(&sandbox);
    }
}

#[test]
fn ctrl_c_ends_the_run_in_good_order() {
    let sandbox = with_earlier_results();
    let run = start_long_run(&sandbox);
    // SAFETY: the group is this test's own.
    unsafe { libc::killpg(run.0.id() as i32, libc::SIGINT) };
    let (code, stderr) = finish(run);
    assert!(code == Some(130) && stderr.contains("interrupted"), "{code:?}: {stderr}");
    assert_untouched(&sandbox);
}

#[test]
fn sigkill_leaves_no_child_and_no_file() {
    let sandbox = with_earlier_results();
    let run = start_long_run(&sandbox);
    run.signal(libc::SIGKILL);
    assert_eq!(finish(run).0, None);
    assert_untouched(&sandbox);

    let run = Background::start(&mut bench(&sandbox, "fault --reps 10000"));
    let (descriptors, scratch) = (format!("/proc/{}/fd", run.0.id()), sandbox.path("tmp"));
    wait_until("it has a temporary file", || {
        let open = fs::read_dir(&descriptors).unwrap().flatten();
        open.filter_map(|fd| fs::read_link(fd.path()).ok()).any(|file| file.starts_with(&scratch))
    });
    drop(run);
    assert_untouched(&sandbox);
}

#[test]
fn a_killed_server_ends_the_run_with_an_error() {
    let sandbox = with_earlier_results();
    let run = start_long_run(&sandbox);
    let own = run.0.id();
    let first_server = members(own).into_iter().find(|&pid| pid != own as i32).unwrap();
    // SAFETY: the process is a child of this test's own run.
    unsafe { libc::kill(first_server, libc::SIGKILL) };
    let (code, stderr) = finish(run);
    assert!(code == Some(1) && stderr.contains("died"), "{code:?}: {stderr}");
    assert_untouched(&sandbox);
}
