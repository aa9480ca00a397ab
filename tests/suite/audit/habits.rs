//! Exit codes, `--run`, `--allow`, annotations and contracts.

use super::super::support::Sandbox;

const HOLLOW: &str = "(void)(n * 3)";
const REAL: &str = "getppid()";
const UNCLEAR: &str = "(void)*(volatile int*)argv";

/// A program that times `work` in `spin`, prints its arguments and exits with 7.
fn program(sandbox: &Sandbox, name: &str, work: &str) {
    let source = format!(
        "#include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        __attribute__((noipa)) long spin(long n, char **argv) {{
            struct timespec start, end;
            clock_gettime(CLOCK_MONOTONIC, &start);
            for (long i = 0; i < n; i++) {work};
            clock_gettime(CLOCK_MONOTONIC, &end);
            return end.tv_nsec - start.tv_nsec;
        }}
        int main(int argc, char **argv) {{
            spin(argc, argv);
            while (*++argv) printf(\"[%s]\", *argv);
            return 7;
        }}"
    );
    sandbox.compile("gcc -O2 -g", "c", name, &source);
}

fn programs() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, work) in [("hollow", HOLLOW), ("real", REAL), ("unclear", UNCLEAR)] {
        program(&sandbox, name, work);
    }
    sandbox.compile("gcc -O2", "c", "plain", "int main(void) { return 5; }");
    sandbox
}

#[test]
fn only_a_hollow_loop_fails_unless_strict() {
    let sandbox = programs();
    sandbox.run("audit real").exits(0).stdout_has("1 call (getppid), 0 loads and 0 stores a trip");
    sandbox.run("audit real hollow").exits(1).stdout_has("1 real, 1 hollow");
    sandbox.run("audit unclear").exits(0).stdout_has("unproven: spin");
    sandbox.run("audit unclear --strict").exits(1);
    sandbox.run("audit real plain").exits(2).stderr_has("no benchmark was found in plain");
    sandbox.run("audit missing").exits(2).stderr_has("missing");
    sandbox.run("audit real.c").exits(2).stderr_has("real.c");
}

#[test]
fn run_starts_the_program_only_if_none_is_hollow() {
    let sandbox = programs();
    let run =
        sandbox.run("audit --run real --bench -v --allow x").exits(7).stderr_has("pass: spin");
    assert_eq!(run.stdout, "[--bench][-v][--allow][x]");
    let run = sandbox.run("audit --run hollow a").exits(1).stderr_has("not running hollow");
    assert_eq!(run.stdout, "");
    sandbox.run("audit --allow spin --allow elsewhere --run hollow").exits(7);
    sandbox.run("audit --run real a -- b").exits(7).stdout_has("[a][--][b]");
    sandbox.run("audit --run unclear").exits(7);
    sandbox.run("audit --strict --run unclear").exits(1);
    sandbox.run("audit --run plain").exits(5).stderr_has("no benchmark was found in plain");
}

#[test]
fn allow_excuses_by_name_or_glob_and_must_match() {
    let sandbox = programs();
    let document = sandbox.run("audit hollow --allow sp* --format json").exits(0).json();
    assert_eq!((&document["schema"], &document["verdict"]), (&1.into(), &"pass".into()));
    assert_eq!(document["results"][0]["allowed"], true);
    sandbox.run("audit unclear --strict --allow spin").exits(0).stdout_has("allowed");
    sandbox.run("audit hollow --allow spinn").exits(2).stderr_has("did you mean `spin`?");
}

#[test]
fn annotations_point_at_the_source() {
    let sandbox = programs();
    let run = sandbox.run("audit hollow unclear --format github").exits(1);
    (run.stdout_has("::error file=").stdout_has("hollow.c,line=6,title=fail"))
        .stdout_has("::warning file=");
}

#[test]
fn emitted_contracts_hold_today_and_break_when_the_call_goes() {
    let sandbox = programs();
    let contracts =
        sandbox.run("audit real --emit-contracts").exits(0).stdout_has("getppid").stdout;
    sandbox.write("asmgate.toml", contracts);
    sandbox.run("verify").exits(0).stdout_has("pass: spin");
    program(&sandbox, "real", "getuid()");
    sandbox.run("verify").exits(1);
    sandbox.run("audit unclear --emit-contracts").exits(2).stderr_has("nothing to pin");
}
