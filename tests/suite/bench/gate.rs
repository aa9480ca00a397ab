//! No figure comes from code that was not proved, or from a loop whose work did not happen.

use super::*;

const NOP: &[u8] = if cfg!(target_arch = "x86_64") { &[0x90] } else { &[0x1f, 0x20, 0x03, 0xd5] };

const TIMED_LOOPS: [&str; 8] = [
    "loop_pread_c",
    "loop_memcpy_c",
    "loop_getppid_c",
    "loop_clock_c",
    "loop_pread_rust",
    "loop_memcpy_rust",
    "loop_getppid_rust",
    "loop_clock_rust",
];

struct Instruction {
    address: usize,
    in_file: std::ops::Range<usize>,
    text: String,
}

impl Instruction {
    fn is(&self, mnemonics: &[&str]) -> bool {
        mnemonics.contains(&self.text.split_whitespace().next().unwrap())
    }

    fn is_call(&self) -> bool {
        self.is(&["call", "bl", "blr"])
    }
}

/// A function of the asmgate executable, as objdump sees it.
fn disassemble(sandbox: &Sandbox, symbol: &str) -> Vec<Instruction> {
    let options = ["-F", "--insn-width=16", &format!("--disassemble={symbol}"), ASMGATE];
    let listing = Run::of(sandbox.command("objdump").args(options)).exits(0).stdout;
    let hex = |text: &str| usize::from_str_radix(text.trim_matches([' ', ':', ')']), 16).unwrap();
    let (before, after) = listing.split_once(&format!(" <{symbol}> (File Offset: 0x")).unwrap();
    let shift = hex(before.lines().next_back().unwrap()) - hex(after.lines().next().unwrap());
    let instruction = |line: &str| {
        let [address, bytes, text] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (address, length) = (hex(address), bytes.replace(' ', "").len() / 2);
        let in_file = address - shift..address - shift + length;
        Some(Instruction { address, in_file, text: text.to_owned() })
    };
    after.lines().filter_map(instruction).collect()
}

/// Makes `./copy`, with no-ops for these instructions.
fn copy_without<'a>(sandbox: &Sandbox, removed: impl Iterator<Item = &'a Instruction>) {
    let mut bytes = fs::read(ASMGATE).unwrap();
    for Instruction { in_file, .. } in removed {
        bytes[in_file.clone()].copy_from_slice(&NOP.repeat(in_file.len() / NOP.len()));
    }
    sandbox.write("bytes", bytes);
    // A file that this process had open for writing may still be so in another test's fork.
    sandbox.tool("install bytes copy");
}

#[track_caller]
fn assert_no_figure(sandbox: &Sandbox, command: &mut Command, symbol: &str) -> Run {
    let run = Run::of(command).exits(1).stderr_has(symbol).stdout_lacks(" ns");
    assert_eq!(names_in(sandbox, "results"), [""; 0]);
    run
}

#[test]
fn a_loop_without_its_call_or_its_fold_is_refused() {
    let sandbox = Sandbox::new();
    for symbol in TIMED_LOOPS {
        let code = disassemble(&sandbox, symbol);
        let from_the_call = || code.iter().skip_while(|it| !it.is_call());
        let trip = from_the_call().take_while(|it| !it.is(&["jne", "b.ne", "cbnz"]));
        let folds = trip.filter(|it| it.is(&["add"]) && !it.text.contains(['$', '#']));
        for removed in [from_the_call().take(1).collect::<Vec<_>>(), folds.collect()] {
            copy_without(&sandbox, removed.into_iter());
            assert_no_figure(&sandbox, &mut bench_by(&sandbox, &["./copy"], QUICK), symbol)
                .stderr_has("the gate refused")
                .stdout_has(&format!("fail: {symbol}"));
        }
    }
}

#[test]
fn a_loop_that_has_lost_count_ends_in_an_error() {
    let sandbox = Sandbox::new();
    let code = disassemble(&sandbox, "loop_pread_rust");
    let mut from_the_call = code.iter().skip_while(|it| !it.is_call());
    copy_without(&sandbox, from_the_call.find(|it| it.is(&["dec", "sub", "subs"])).into_iter());
    assert_no_figure(&sandbox, &mut bench_by(&sandbox, &["./copy"], QUICK), "loop_pread_rust");
}

#[test]
fn a_timing_caller_without_any_one_of_its_calls_is_refused() {
    let sandbox = Sandbox::new();
    let code = disassemble(&sandbox, "asmgate_time_loop");
    let calls: Vec<&Instruction> = code.iter().filter(|it| it.is_call()).collect();
    assert_eq!(calls.len(), 3);
    for call in calls {
        copy_without(&sandbox, std::iter::once(call));
        let mut command = bench_by(&sandbox, &["./copy"], "trap --format json");
        let document = assert_no_figure(&sandbox, &mut command, "asmgate_time_loop").json();
        assert_ne!(document["gate"]["verdict"], "pass");
        assert_eq!(document["rows"], serde_json::json!([]));
    }
}

#[test]
fn a_timing_caller_that_reads_another_clock_gives_no_figure() {
    let sandbox = Sandbox::new();
    let code = disassemble(&sandbox, "asmgate_time_loop");
    let is_clock_id =
        |it: &&Instruction| it.text.contains("$0x4,%edi") || it.text.contains("w0, #0x4");
    copy_without(&sandbox, code.iter().filter(is_clock_id).skip(1));
    assert_no_figure(&sandbox, &mut bench_by(&sandbox, &["./copy"], "trap"), "no usable time");
}

#[test]
fn a_server_loop_is_behind_the_gate_too() {
    let sandbox = Sandbox::new();
    let code = disassemble(&sandbox, "loop_echo_select_c");
    copy_without(&sandbox, code.iter().filter(|it| it.is_call()).take(1));
    assert_no_figure(&sandbox, &mut bench_by(&sandbox, &["./copy"], "ipc"), "loop_echo_select_c");
}

#[test]
fn code_that_differs_in_memory_is_refused() {
    let sandbox = Sandbox::new();
    let address = disassemble(&sandbox, "loop_getppid_c")[0].address;
    build(&sandbox, "bench/preload.c", &format!("-shared -fPIC -DPATCH_AT={address}"), "patch.so");
    let mut command = bench(&sandbox, QUICK);
    assert_no_figure(&sandbox, command.env("LD_PRELOAD", "./patch.so"), "loop_getppid_c")
        .stdout_has("its code in memory is not its code in the executable's file");
}

#[test]
fn a_libc_that_cheats_is_caught_at_run_time() {
    let sandbox = Sandbox::new();
    let cheats = [
        ("CACHED_GETPPID", "loop_getppid_c", "the witness `replay` disagrees"),
        ("LAZY_PREAD", "loop_pread_c", "the witness `syscr` disagrees"),
        ("SHORT_PREAD", "loop_pread_c", "its sum is"),
    ];
    for (cheat, symbol, finding) in cheats {
        build(&sandbox, "bench/preload.c", &format!("-shared -fPIC -D{cheat}"), "cheat.so");
        let mut command = bench(&sandbox, QUICK);
        assert_no_figure(&sandbox, command.env("LD_PRELOAD", "./cheat.so"), symbol)
            .stderr_has(finding);
    }
}

#[test]
fn a_stripped_executable_is_proved_with_or_without_its_unwind_tables() {
    let sandbox = Sandbox::new();
    let gate = |program| {
        let mut command = bench_by(&sandbox, &[program], "batch --quick --format json --out kept");
        Run::of(&mut command).exits(0).json()["gate"].take()
    };
    Run::of(sandbox.command("strip").args([ASMGATE, "-o", "stripped"])).exits(0);
    assert_eq!(gate("./stripped")["code_hash"], gate(ASMGATE)["code_hash"]);

    let call = disassemble(&sandbox, "loop_pread_c").into_iter().find(Instruction::is_call);
    copy_without(&sandbox, call.iter());
    sandbox.tool("strip copy");
    assert_no_figure(&sandbox, &mut bench_by(&sandbox, &["./copy"], QUICK), "loop_pread_c");

    sandbox.tool("strip -R .eh_frame -R .eh_frame_hdr stripped");
    assert_eq!(gate("./stripped")["code_hash"], gate(ASMGATE)["code_hash"]);
    sandbox.tool("strip -R .eh_frame -R .eh_frame_hdr copy");
    assert_no_figure(&sandbox, &mut bench_by(&sandbox, &["./copy"], QUICK), "loop_pread_c");
}

#[test]
fn the_running_code_is_judged_and_not_what_replaced_its_file() {
    let sandbox = Sandbox::new();
    let call = disassemble(&sandbox, "loop_getpid_libc_c").into_iter().find(Instruction::is_call);
    copy_without(&sandbox, call.iter());
    fs::copy(ASMGATE, sandbox.path("bytes")).unwrap();
    sandbox.tool("install bytes honest");
    let replacing = |running: &str, by: &str| {
        let script =
            format!(r#"cp {running} run; exec 3<run; rm run; cp {by} run; exec /dev/fd/3 "$@""#);
        bench_by(&sandbox, &["sh", "-c", &script, "sh"], "trap --quick")
    };
    assert_no_figure(&sandbox, &mut replacing("copy", "honest"), "loop_getpid_libc_c");
    Run::of(&mut replacing("honest", "copy")).exits(0);
}
