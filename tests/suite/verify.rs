//! `asmgate verify`: how contracts are chosen, how files are found, and what is printed.

use serde_json::json;

use super::support::{ARCHES, ASMGATE, Arch, Run, Sandbox, gnu};

const LOOPS: &str = "
long work(long);
long honest(long n) { long sum = 0; while (n--) sum += work(n); return sum; }
long hollow(long n) { long last = 0; while (n--) last = work(n); return last; }
";

const FOLDS_WORK: &str = "--calls work --fold result";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.c(Arch::X86_64, "a.o", LOOPS);
    sandbox
}

fn contract(file: &str, function: &str) -> String {
    format!(
        "[[contract]]\nfile = '{file}'\nfunction = '{function}'\ncalls = 'work'\nfold = 'result'\n"
    )
}

fn write_contracts(sandbox: &Sandbox, contracts: &str) {
    sandbox.write("asmgate.toml", format!("version = 1\n{contracts}"));
}

fn functions(run: Run) -> Vec<String> {
    let describe = |result: &serde_json::Value| {
        ["file", "function", "arch"].map(|field| result[field].as_str().unwrap()).join(" ")
    };
    run.json()["results"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_pass_is_one_line_and_its_assumptions() {
    let run = sandbox().run(&format!("verify a.o --function honest {FOLDS_WORK}")).exits(0);
    let (verdicts, assumptions) = run.stdout.split_once("\n\n").unwrap();
    assert!(verdicts.starts_with("pass: honest (x86_64): ") && !verdicts.contains('\n'));
    assert!(assumptions.starts_with("assuming"), "{assumptions}");
    assert_eq!(run.stderr, "");
}

#[test]
fn a_failure_shows_the_instructions_and_a_remedy() {
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.c(arch, "a.o", LOOPS);
        let run = sandbox.run(&format!("verify a.o --function hollow {FOLDS_WORK}")).exits(1);
        let run = run.stdout_has(&format!("fail: hollow ({arch}): ")).stdout_has("--> a.o");
        let is_call = |line: &str| line.starts_with("   |") && line.contains(" work");
        assert!(run.stdout.lines().any(is_call), "{}", run.stdout);
        run.stdout_has(" <- ").stdout_has("   = help: ");
    }
}

#[test]
fn json_has_the_promised_shape_and_objdumps_addresses() {
    let sandbox = sandbox();
    let run = sandbox.run(&format!("verify a.o --function hollow {FOLDS_WORK} --format json"));
    let report = run.exits(1).json();
    let (result, checks) = (&report["results"][0], &report["results"][0]["checks"]);
    assert_eq!(
        json!([report["schema"], report["verdict"], report["skipped"]]),
        json!([1, "fail", []])
    );
    assert_eq!(
        json!([result["file"], result["function"], result["arch"], result["verdict"]]),
        json!(["a.o", "hollow", "x86_64", "fail"])
    );
    assert_eq!(
        json!([checks[0]["check"], checks[0]["verdict"], checks[1]["check"], checks[1]["verdict"]]),
        json!(["calls", "pass", "fold", "fail"])
    );
    let listing = sandbox.tool(&format!("{} -d a.o", gnu(Arch::X86_64, "objdump")));
    let call = listing.lines().rfind(|line| line.contains("call")).unwrap();
    let address = u64::from_str_radix(call.split(':').next().unwrap().trim(), 16).unwrap();
    assert!(checks[0]["addresses"].as_array().unwrap().contains(&json!(address)), "{checks}");
}

#[test]
fn with_no_contracts_file_the_built_in_loops_are_checked() {
    let sandbox = Sandbox::new();
    let report =
        sandbox.run("verify --strict --format json").exits(0).stderr_has("built-in").json();
    assert_eq!(report["results"].as_array().unwrap().len(), 24);

    let report = sandbox.run("verify --arch aarch64 --lang rust --format json").exits(0).json();
    let results = report["results"].as_array().unwrap();
    assert_eq!(results.len(), 6);
    assert!(results.iter().all(|r| r["arch"] == "aarch64" && r["lang"] == "rust"));
}

#[test]
fn the_nearest_contracts_file_is_used_unless_another_is_chosen() {
    let sandbox = sandbox();
    write_contracts(&sandbox, &contract("a.o", "hollow"));
    sandbox.write("sub/good.toml", format!("version = 1\n{}", contract("../a.o", "honest")));
    let below = |arguments: &str| {
        let mut command = sandbox.command(ASMGATE);
        Run::of(command.current_dir(sandbox.path("sub")).args(arguments.split(' ')))
    };
    below("verify").exits(1).stderr_has("../asmgate.toml").stdout_has("../asmgate.toml:6");
    below("verify --builtin").exits(0).stdout_has("loop_pread");
    below("verify --lang c").exits(2).stderr_has("--builtin");
    sandbox.run("verify --contracts sub/good.toml").exits(0).stdout_has("pass: honest");
}

#[test]
fn globs_check_every_file_and_function_but_no_by_product() {
    let sandbox = Sandbox::new();
    sandbox.write("[odd]/out/a.d", "a.o: a.c\n");
    sandbox.c(Arch::X86_64, "a.o", LOOPS);
    sandbox.c(Arch::Aarch64, "b.o", LOOPS);
    sandbox.tool("mv a.o b.o [odd]/out");
    sandbox.write("[odd]/c.toml", format!("version = 1\n{}", contract("out/*", "ho*")));
    assert_eq!(
        functions(sandbox.run("verify --contracts [odd]/c.toml --format json").exits(1)),
        [
            "[odd]/out/a.o honest x86_64",
            "[odd]/out/a.o hollow x86_64",
            "[odd]/out/b.o honest aarch64",
            "[odd]/out/b.o hollow aarch64",
        ]
    );
}

#[test]
fn many_functions_keep_their_order() {
    let sandbox = Sandbox::new();
    let function = |n| format!("long f{n}(long x) {{ return x * {n} + {n}; }}\n");
    sandbox.c(Arch::X86_64, "a.o", &(10..80).map(function).collect::<String>());
    let run = sandbox.run("verify a.o --function f* --forbid div* --format json").exits(0);
    assert_eq!(functions(run), Vec::from_iter((10..80).map(|n| format!("a.o f{n} x86_64"))));
}

#[test]
fn a_contract_for_another_architecture_is_left_out_but_never_all_of_them() {
    let sandbox = sandbox();
    let foreign = contract("a.o", "hollow") + "arch = 'aarch64'\n";
    write_contracts(&sandbox, &(contract("a.o", "honest") + &foreign));
    sandbox.run("verify --strict").exits(0).stderr_has("for aarch64 code only");
    sandbox.run("verify --arch aarch64").exits(2).stderr_has("nothing was checked");

    write_contracts(&sandbox, &foreign);
    for arguments in ["verify", "verify --arch x86_64", "verify -- true"] {
        sandbox.run(arguments).exits(2).stderr_has("nothing was checked");
    }
}

#[test]
fn a_function_missing_from_one_architecture_is_skipped_visibly() {
    let sandbox = sandbox();
    sandbox.c(Arch::Aarch64, "b.o", "int unrelated(void) { return 1; }");
    let line = format!("verify a.o b.o --function honest {FOLDS_WORK}");
    sandbox.run(&line).exits(0).stdout_has("skipped: nothing matches `honest` in the aarch64 code");
    let report = sandbox.run(&format!("{line} --strict --format json")).exits(1).json();
    assert_eq!(report["skipped"][0]["arch"], "aarch64");
    sandbox.run(&format!("{line} --strict -- touch ran")).exits(1);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_name_that_matches_nothing_is_an_error() {
    let sandbox = sandbox();
    let run = sandbox.run("verify a.o --function honets --calls work").exits(2);
    assert_eq!(run.stderr_has("honest").stdout, "");
    write_contracts(&sandbox, &(contract("a.o", "honest") + &contract("a.o", "gone")));
    sandbox.run("verify").exits(2).stderr_has("asmgate.toml:9:12");
    write_contracts(&sandbox, &contract("build/*.o", "honest"));
    sandbox.run("verify").exits(2).stderr_has("no file matches").stderr_has("asmgate.toml:3:8");
}

#[test]
fn merged_functions_answer_to_both_names() {
    let sandbox = Sandbox::new();
    let twin = "long twin(long) __attribute__((alias(\"honest\")));";
    sandbox.c(Arch::X86_64, "a.o", &format!("{LOOPS}{twin}"));
    for (name, other) in [("honest", "twin"), ("twin", "honest")] {
        let line = format!("verify a.o --function {name} {FOLDS_WORK}");
        sandbox.run(&line).exits(0).stdout_has(&format!("merged with {other}"));
        let report = sandbox.run(&format!("{line} --format json")).json();
        assert_eq!(report["results"][0]["merged_with"], json!([other]));
    }
}

#[test]
fn the_command_runs_only_after_a_pass_and_with_no_shell() {
    let sandbox = sandbox();
    let gate = |function: &str, command: &str| {
        sandbox.run(&format!("verify a.o --function {function} {FOLDS_WORK} -- {command}"))
    };
    gate("honest", "echo $HOME;* --strict").exits(0).stdout_has("\n$HOME;* --strict\n");
    sandbox.write("seven", "exit 7");
    gate("honest", "sh seven").exits(7);
    gate("honest", "./absent").exits(2).stderr_has("cannot run ./absent");
    gate("hollow", "touch ran").exits(1).stderr_has("not running touch");
    sandbox.run("verify -- touch ran").exits(2).stderr_has("no contract");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn incomplete_flags_are_refused() {
    let sandbox = sandbox();
    for (flags, complaint) in [
        ("a.o", "--function"),
        ("a.o --calls work", "--function"),
        ("asmgate.toml", "--contracts asmgate.toml"),
        ("--function honest --calls work", "FILE"),
        ("a.o --function honest", "asserts nothing"),
        ("a.o --function honest --fold result", "no call"),
        ("a.o --function honest --calls work --fold memory", "`buffer`"),
        ("a.o --function honest --calls work --builtin", "cannot be used with"),
    ] {
        sandbox.run(&format!("verify {flags}")).exits(2).stderr_has(complaint);
    }
}

#[test]
fn github_annotations_point_at_the_broken_key() {
    let sandbox = sandbox();
    write_contracts(&sandbox, &(contract("a.o", "honest") + &contract("a.o", "hollow")));
    let run = sandbox.run("verify --format github").exits(1);
    let commands: Vec<&str> = run.stdout.lines().filter(|line| line.starts_with("::")).collect();
    assert_eq!(commands.len(), 1);
    let start = "::error file=asmgate.toml,line=11,title=fail%3A hollow (x86_64)::";
    assert!(commands[0].starts_with(start), "{}", commands[0]);
}

#[test]
fn names_cannot_reach_the_terminal_as_escape_codes() {
    let sandbox = sandbox();
    let objcopy = gnu(Arch::X86_64, "objcopy");
    let renames = "--redefine-sym hollow=bad\x1b[2J\u{202e} --redefine-sym work=w\x1b]0;x\x07";
    sandbox.tool(&format!("{objcopy} {renames} a.o"));
    for format in ["text", "json", "github"] {
        let flags = format!("--forbid-calls * --format {format} --color always");
        let run = sandbox.run(&format!("verify a.o --function bad* {flags}")).exits(1);
        run.stdout_has("[2J").stdout_lacks("\x1b[2J").stdout_lacks("\x07").stdout_lacks("\u{202e}");
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let sandbox = sandbox();
    for (function, code) in [("honest", 0), ("hollow", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let line = format!("verify a.o --function {function} {FOLDS_WORK}");
        let run = Run::of(sandbox.command(ASMGATE).args(line.split(' ')).stdout(writer));
        assert_eq!(run.exits(code).stderr, "");
    }
}

#[test]
fn an_ifunc_is_not_judged_by_its_resolver() {
    const SOURCE: &str = r#"
        long version(long a, long b) { return a / b; }
        void *pick(void) { return version; }
        long quotient(long, long) __attribute__((ifunc("pick")));
    "#;
    let sandbox = Sandbox::new();
    for (arch, form) in ARCHES.into_iter().flat_map(|arch| [(arch, "-c"), (arch, "-shared")]) {
        sandbox.compile(&format!("{} -O2 -fPIC {form}", gnu(arch, "gcc")), "c", "out", SOURCE);
        for (function, verdict) in [("quotient", "unproven"), ("version", "fail"), ("pick", "pass")]
        {
            let line = format!("verify out --function {function} --forbid *div --format json");
            assert_eq!(sandbox.run(&line).json()["verdict"], verdict, "{function}, {arch} {form}");
        }
        sandbox.run("disasm out --function quotient").exits(0).stdout_has("an IFUNC's resolver");
    }
}
