//! What a run prints and saves, and what it skips.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::*;

const NOBODY: u32 = 65_534;

fn document(command: &mut Command) -> Value {
    Run::of(command.args(["--format", "json"])).exits(0).json()
}

#[track_caller]
fn assert_skipped(document: &Value, name: &str, reason: &str) {
    let skipped = named(document, "skipped", name);
    let has_both =
        |it: &&Value| it["reason"].as_str().unwrap().contains(reason) && it["remedy"].is_string();
    assert!(!skipped.is_empty() && skipped.iter().all(has_both), "{:#}", document["skipped"]);
}

#[test]
fn the_default_suite_has_every_row_in_both_languages() {
    let sandbox = Sandbox::new();
    let run = document(&mut bench(&sandbox, "--quick --reps 2 --clock-ghz 2"));
    assert_eq!((&run["schema"], &run["gate"]["verdict"]), (&1.into(), &"pass".into()));
    for (name, count, kind) in [
        ("pread", 10, "syscr"),
        ("memcpy", 10, "replay"),
        ("getppid", 2, "replay"),
        ("clock_gettime", 2, "replay"),
    ] {
        let rows = named(&run, "rows", name);
        assert_eq!(rows.len(), count, "{name}");
        for row in rows {
            let witness = &row["witness"];
            assert_eq!((&witness["kind"], &witness["status"]), (&kind.into(), &"agrees".into()));
            assert_eq!(witness["seen"], witness["expected"]);
            assert_eq!(row["samples_ns"].as_array().unwrap().len(), 2);
            assert_eq!(row["cycles"], row["min_ns"].as_f64().unwrap() * 2.0);
        }
    }
    for (read, copy) in named(&run, "rows", "pread").into_iter().zip(named(&run, "rows", "memcpy"))
    {
        assert_eq!(read["witness"]["expected"], read["calls"]);
        assert_eq!(
            read["ratio"],
            read["min_ns"].as_f64().unwrap() / copy["min_ns"].as_f64().unwrap()
        );
    }
    assert!(run["derived"]["rust"]["pread"]["break_even_bytes"].is_i64());

    assert_eq!(
        names_in(&sandbox, "results"),
        ["quick-raw.txt", "quick-result.json", "quick-summary.md"]
    );
    assert_eq!(
        serde_json::from_str::<Value>(&sandbox.read("results/quick-result.json")).unwrap(),
        run
    );
    let raw = sandbox.read("results/quick-raw.txt");
    assert_eq!(raw.matches("\nRESULT syscall/").count(), 24);
    assert!(raw.lines().next_back().unwrap().starts_with("CHECKSUM"));
}

#[test]
fn every_listed_row_is_witnessed_or_skipped_without_root() {
    let sandbox = Sandbox::new();
    Run::of(sandbox.command("install").args([ASMGATE, "copy"])).exits(0);
    let mut command = bench_by(&sandbox, &["./copy"], &format!("all {QUICK}"));
    if fs::metadata(sandbox.path("tmp")).unwrap().uid() == 0 {
        for folder in ["", "tmp"] {
            chown(sandbox.path(folder), Some(NOBODY), None).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY);
    }
    let run = document(&mut command);
    let listed = document(&mut bench(&sandbox, "--list"));
    for key in listed["rows"].as_array().unwrap() {
        let has_key =
            |row: &&Value| key.as_object().unwrap().iter().all(|(name, it)| row[name] == *it);
        let find = |list: &str| run[list].as_array().unwrap().iter().find(has_key);
        let Some(row) = find("rows") else {
            // Only these depend on the kernel, the disk, or having the CPUs to themselves.
            let may_skip =
                ["statx_null", "major_fault", "io_uring"].map(Value::from).contains(&key["name"])
                    || key["suite"] == "switch"
                    || key["placement"] == "two_cores";
            assert!(may_skip && find("skipped").is_some(), "{key} in {:#}", run["skipped"]);
            continue;
        };
        assert_eq!(row["witness"]["status"], "agrees", "{row:#}");
        let functions = run["gate"]["functions"].as_array().unwrap();
        for symbol in row["loops"].as_array().unwrap() {
            let proved = functions.iter().find(|it| it["symbol"] == *symbol).unwrap();
            assert!(proved["listing"].as_str().unwrap().contains("ret"), "{proved:#}");
        }
    }
    assert_eq!(named(&run, "skipped", "mach_rpc").len(), 1);
    assert_eq!(names_in(&sandbox, "tmp"), [""; 0]);
}

#[test]
fn tmpfs_skips_the_major_fault_alone() {
    let run = document(bench(&Sandbox::new(), "fault --quick").env("TMPDIR", "/dev/shm"));
    assert_skipped(&run, "major_fault", "tmpfs");
    assert_eq!(run["rows"].as_array().unwrap().len(), 2);
}

#[test]
fn an_empty_tmpdir_is_taken_as_unset() {
    let sandbox = Sandbox::new();
    let file_system = |command: &mut std::process::Command| {
        document(command)["machine"]["file_system"].as_str().unwrap().to_owned()
    };
    let unset = file_system(bench(&sandbox, "fault --quick").env_remove("TMPDIR"));
    assert_eq!(file_system(bench(&sandbox, "fault --quick").env("TMPDIR", "")), unset);
}

#[test]
fn strict_fails_a_run_only_if_a_row_was_skipped() {
    let sandbox = Sandbox::new();
    Run::of(&mut bench(&sandbox, &format!("indirect {QUICK} --strict"))).exits(0);
    let mut on_tmpfs = bench(&sandbox, &format!("fault {QUICK} --strict"));
    let run = Run::of(on_tmpfs.env("TMPDIR", "/dev/shm")).exits(1);
    run.stdout_has("minor_fault").stderr_has("`--strict` allows nothing");
}

#[test]
fn lang_and_arch_choose_among_the_loops() {
    let sandbox = Sandbox::new();
    let host = std::env::consts::ARCH;
    let run = document(&mut bench(&sandbox, &format!("all {QUICK} --lang rust --arch {host}")));
    let rows = run["rows"].as_array().unwrap();
    assert_eq!((rows.len(), rows.iter().all(|row| row["lang"] == "rust")), (12, true));
    assert_eq!(Vec::from_iter(run["derived"].as_object().unwrap().keys()), ["rust"]);

    Run::of(&mut bench(&sandbox, "trap --lang rust")).exits(2).stderr_has("in that language");
    let other = ARCHES.into_iter().find(|arch| arch.to_string() != host).unwrap();
    Run::of(&mut bench(&sandbox, &format!("--arch {other}"))).exits(2).stderr_has("cannot run the");
}

#[test]
fn one_core_skips_the_rows_that_need_two() {
    let sandbox = Sandbox::new();
    let cpu = document(&mut bench(&sandbox, "fault --quick"))["machine"]["pinned_cpu"].to_string();
    let run = document(&mut bench_by(&sandbox, &["taskset", "-c", &cpu, ASMGATE], "ipc --quick"));
    assert_skipped(&run, "futex", "only one core");
    let rows = named(&run, "rows", "futex");
    assert_eq!((rows.len(), rows[0]["cpus"].to_string()), (1, format!("[{cpu},{cpu}]")));
}

#[test]
fn a_sandbox_costs_only_the_rows_and_witnesses_that_it_forbids() {
    let sandbox = Sandbox::new();
    build(&sandbox, "bench/deny.c", "", "deny");
    let mut command = bench_by(&sandbox, &["./deny", ASMGATE], &format!("stat batch ipc {QUICK}"));
    let text = Run::of(&mut command).exits(0).stderr_has("no witness could be had").stdout;
    assert!(
        text.lines().any(|line| line.starts_with("  fstat") && line.ends_with("not witnessed"))
    );

    let run = serde_json::from_str(&sandbox.read("results/quick-result.json")).unwrap();
    assert_skipped(&run, "io_uring", "no io_uring");
    assert_skipped(&run, "statx_null", "refuses the call");
    assert_eq!(named(&run, "rows", "fstat")[0]["witness"]["status"], "unavailable");
    assert_eq!(named(&run, "rows", "tcp")[0]["witness"]["status"], "agrees");
}

#[test]
fn the_floor_is_the_instructions_over_ipc_and_clock_rate() {
    let arguments = "trap --quick --instructions 300 --ipc 2 --clock-ghz 3";
    let run = document(&mut bench(&Sandbox::new(), arguments));
    assert_eq!(run["derived"]["c"]["getpid_raw"]["floor_ns"], 50);
    assert!(named(&run, "rows", "clock_inside")[0]["figures"]["predicted_ns"].is_number());
}

#[test]
fn only_a_full_run_rewrites_the_text_between_the_markers() {
    let sandbox = Sandbox::new();
    let page = "top\r\n<!-- asmgate:begin -->\r\nold\r\n<!-- asmgate:end -->\r\nbottom";
    sandbox.write("page.md", page);
    Run::of(&mut bench(&sandbox, "fault --quick --readme page.md")).exits(0);
    assert_eq!(sandbox.read("page.md"), page);
    for _ in 0..2 {
        Run::of(&mut bench(&sandbox, "fault --reps 1 --readme page.md")).exits(0);
        let summary = sandbox.read("results/summary.md").replace('\n', "\r\n");
        assert_eq!(sandbox.read("page.md"), page.replace("old\r\n", &summary));
    }
    sandbox.write("page.md", "no markers");
    Run::of(&mut bench(&sandbox, "--readme page.md")).exits(2).stderr_has("asmgate:begin");
}

#[test]
fn the_network_rows_run_against_a_server() {
    let sandbox = Sandbox::new();
    let mut server =
        Background::start(bench(&sandbox, "ipc --serve 127.0.0.1:0").stderr(Stdio::piped()));
    let mut notices = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let notice = notices.next().unwrap().unwrap();
    let address = notice.split(' ').find(|word| word.starts_with("127.0.0.1:")).expect(&notice);
    for _ in 0..2 {
        let run = document(&mut bench(&sandbox, &format!("ipc {QUICK} --peer {address}")));
        for name in ["udp", "tcp"] {
            let row = named(&run, "rows", name).into_iter().find(|it| it["placement"] == "remote");
            assert_eq!(row.unwrap()["witness"]["status"], "agrees");
        }
    }
    server.signal(libc::SIGINT);
    assert_eq!(server.0.wait().unwrap().code(), Some(0));
}

#[test]
fn a_peer_that_is_no_server_is_an_error() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let arguments = format!("ipc --quick --peer {}", listener.local_addr().unwrap());
    std::thread::spawn(move || drop(listener.accept()));
    Run::of(&mut bench(&Sandbox::new(), &arguments)).exits(2).stderr_has("cannot use the peer");
}
