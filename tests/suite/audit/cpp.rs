//! Google Benchmark and hand-written loops, from both compilers and for both architectures.

use std::path::Path;

use super::super::support::{ARCHES, Run, Sandbox, clang, fixture, gnu};
use super::{assert_labelled, cases, expected, results, verdicts_by_address};

fn compilers() -> Vec<String> {
    ARCHES.into_iter().flat_map(|arch| [gnu(arch, "g++"), clang(arch)]).collect()
}

/// Compiles `source` into `out`. The harness's header serves every architecture.
pub fn compile(sandbox: &Sandbox, compiler: &str, source: &Path, flags: &str) {
    let mut words = compiler.split(' ');
    let mut command = sandbox.command(words.next().unwrap());
    command.args(words).args(["-std=c++17", "-O2", "-idirafter", "/usr/include", "-o", "out"]);
    Run::of(command.arg(source).args(flags.split(' '))).exits(0);
}

#[test]
fn each_labelled_case_gets_its_verdict() {
    let cases = cases("audit/cxx");
    assert_eq!(cases.len(), 14);
    let check = |compiler: String| {
        let sandbox = Sandbox::new();
        for (name, source) in &cases {
            compile(&sandbox, &compiler, source, "-c");
            let [result] = &results(&sandbox, "out")[..] else { panic!("{name}: not one loop") };
            assert_eq!(result["verdict"], expected(name), "{name}, {compiler}: {result:#}");
            assert_eq!(result["harness"], "google-benchmark");
        }
    };
    std::thread::scope(|scope| {
        compilers().into_iter().for_each(|compiler| _ = scope.spawn(|| check(compiler)));
    });
}

#[test]
fn every_timing_style_is_found_named_and_judged() {
    let sandbox = Sandbox::new();
    for compiler in compilers() {
        compile(&sandbox, &compiler, &fixture("audit/styles.cc"), "-c");
        assert_labelled(&results(&sandbox, "out"), "audit/styles.cc", &compiler);
    }
}

#[test]
fn linking_and_stripping_change_no_verdict_or_name() {
    let sandbox = Sandbox::new();
    for flags in ["-DNDEBUG -lbenchmark", "-fno-pie -no-pie -fno-plt -lbenchmark"] {
        compile(&sandbox, "g++", &fixture("audit/styles.cc"), flags);
        sandbox.tool("strip out -o stripped");
        let (named, stripped) = (results(&sandbox, "out"), results(&sandbox, "stripped"));
        assert_labelled(&stripped, "audit/styles.cc", flags);
        assert_eq!(verdicts_by_address(&named), verdicts_by_address(&stripped));
    }
}

#[test]
fn a_harness_that_is_linked_in_is_found_with_or_without_symbols() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "g++", &fixture("audit/linked_in.cc"), "-g");
    sandbox.tool("strip out -o stripped");
    let named = results(&sandbox, "out");
    assert_labelled(&named, "audit/linked_in.cc", "linked in");
    assert_eq!(verdicts_by_address(&named), verdicts_by_address(&results(&sandbox, "stripped")));
}

#[test]
fn code_between_two_reads_of_a_clock_is_judged() {
    let sandbox = Sandbox::new();
    for compiler in compilers() {
        compile(&sandbox, &compiler, &fixture("audit/clocks.cc"), "-c");
        let found = results(&sandbox, "out");
        assert_labelled(&found, "audit/clocks.cc", &compiler);
        for result in found {
            assert_eq!(result["harness"], "hand-written");
            let is_warned = result["warnings"] != serde_json::json!([]);
            let name = result["benchmark"].as_str().unwrap();
            assert_eq!(is_warned, name.contains("every_trip"), "{compiler}: {result:#}");
        }
    }
}

#[test]
fn a_hollow_loop_is_shown_with_its_cause_its_line_and_a_fix() {
    let sandbox = Sandbox::new();
    for (case, cause, note, line) in [
        ("invariant_input", "was hoisted out", "<- runs once, outside the loop", 15),
        ("constant_input", "was folded", "<- a constant", 13),
        ("unused_result", "loop was deleted", "<- the timer stops", 14),
    ] {
        compile(&sandbox, "g++", &fixture(&format!("audit/cxx/hollow_gb_{case}.cc")), "-c -g");
        (sandbox.run("audit out").exits(1).stdout_has("fail: BM_Mix").stdout_has(cause))
            .stdout_has(note)
            .stdout_has(&format!("hollow_gb_{case}.cc:{line}, in out"))
            .stdout_has("benchmark::DoNotOptimize(f(x))");
    }
}

#[test]
fn a_counter_that_is_also_the_result_is_not_called_hollow() {
    let sandbox = Sandbox::new();
    let source = "#include <benchmark/benchmark.h>
        void count(benchmark::State& state) {
            long x = 0;
            for (auto _ : state) benchmark::DoNotOptimize(x++);
        }";
    compile(&sandbox, "g++", &sandbox.write("count.cc", source), "-c");
    sandbox.run("audit out").exits(0).stdout_has("its counter may be the result");
}

#[test]
fn reads_of_two_clocks_are_no_measurement() {
    let sandbox = Sandbox::new();
    let source = "#include <time.h>
        void both(struct timespec *a, struct timespec *b) {
            clock_gettime(CLOCK_MONOTONIC, a);
            clock_gettime(CLOCK_REALTIME, b);
        }
        int retry(struct timespec *t) {
            return clock_gettime(CLOCK_MONOTONIC, t) && clock_gettime(CLOCK_MONOTONIC, t);
        }";
    sandbox.c(ARCHES[0], "clocks.o", source);
    sandbox.run("audit clocks.o").exits(2).stderr_has("no benchmark");
}
