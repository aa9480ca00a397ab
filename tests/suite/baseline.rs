//! `baseline` on random programs that mix features and kinds of dispatch, judged by running them on
//! old CPUs under qemu. `ASMGATE_PROGRAMS` sets how many.

use fastrand::Rng;
use rayon::prelude::*;

use super::support::{ARCHES, Arch, Run, Sandbox, clang, gnu};

/// An instruction, and two ways to test for it.
type Feature = (&'static str, [&'static str; 2]);

const X86_64: &[Feature] = &[
    ("popcnt %%rax, %%rax", ["BUILTIN(\"popcnt\")", "cpuid(1, 2) >> 23 & 1"]),
    ("pmulld %%xmm0, %%xmm0", ["BUILTIN(\"sse4.1\")", "cpuid(1, 2) >> 19 & 1"]),
    ("vaddps %%xmm0, %%xmm0, %%xmm0", ["BUILTIN(\"avx\")", "cpuid(1, 2) >> 28 & 1"]),
    ("vpaddd %%ymm0, %%ymm0, %%ymm0", ["BUILTIN(\"avx2\")", "cpuid(7, 1) >> 5 & 1"]),
    ("pdep %%rax, %%rax, %%rax", ["BUILTIN(\"bmi2\")", "cpuid(7, 1) >> 8 & 1"]),
    ("vpaddd %%zmm0, %%zmm0, %%zmm0", ["BUILTIN(\"avx512f\")", "cpuid(7, 1) >> 16 & 1"]),
];
const X86_64_PRELUDE: &str = r#"
#include <cpuid.h>
#define RUN(text) __asm__ volatile(text ::: "rax", "xmm0")
#define BUILTIN(name) (__builtin_cpu_init(), __builtin_cpu_supports(name))
static unsigned cpuid(unsigned leaf, int index) {
    unsigned r[4] = {0};
    __get_cpuid_count(leaf, 0, r, r + 1, r + 2, r + 3);
    return r[index];
}
"#;

const AARCH64: &[Feature] = &[
    ("ldadd xzr, x0, [sp]", ["getauxval(16) & 1 << 8", "getauxval(16) >> 8 & 1"]),
    ("udot v0.4s, v0.16b, v0.16b", ["getauxval(16) & 1 << 20", "getauxval(16) >> 20 & 1"]),
    ("cntb x0", ["getauxval(16) & 1 << 22", "getauxval(16) >> 22 & 1"]),
    ("smmla v0.4s, v0.16b, v0.16b", ["getauxval(26) & 1 << 13", "getauxval(26) >> 13 & 1"]),
];
const AARCH64_PRELUDE: &str = r#"
#include <sys/auxv.h>
#define RUN(text) __asm__ volatile(".arch armv8.6-a+sve\n" text ::: "x0", "v0")
"#;

/// Each defines `run@`, which calls `fast@` if `TEST` holds and otherwise `slow`.
const DISPATCHES: &[&str] = &[
    "void run@(void) { if (TEST) fast@(); else slow(); }",
    "static int flag@; START void set@(void) { flag@ = TEST; }
     void run@(void) { flag@ ? fast@() : slow(); }",
    "static int flag@ = -1;
     void run@(void) { if (flag@ < 0) flag@ = TEST; flag@ ? fast@() : slow(); }",
    "static int flag@ = -1; APART int has@(void) { if (flag@ == -1) flag@ = TEST; return flag@; }
     void run@(void) { has@() ? fast@() : slow(); }",
    "static void (*best@)(void) = slow; START void set@(void) { if (TEST) best@ = fast@; }
     void run@(void) { best@(); }",
    "APART void (*pick@(void))(void) { return TEST ? fast@ : slow; } void run@(void) { pick@()(); }",
    "static void (*const table@[])(void) = {slow, fast@}; void run@(void) { table@[TEST](); }",
    "static int level@; START void set@(void) { level@ = TEST ? 3 : sink ? 2 : 1; }
     void run@(void) { level@ >= 3 ? fast@() : slow(); }",
    "static unsigned bits@; START void set@(void) { if (sink) bits@ |= 1; if (TEST) bits@ |= 64; }
     void run@(void) { bits@ & 64 ? fast@() : slow(); }",
    "APART void with@(int wide) { wide ? fast@() : slow(); } void run@(void) { with@(0); with@(TEST); }",
    "struct state@ { char name[8 * @]; int wide; }; struct state@ *state@;
     START void set@(void) { state@ = calloc(1, sizeof *state@); state@->wide = TEST; }
     void run@(void) { state@->wide ? fast@() : slow(); }",
    "struct ops@ { void (*run)(void); }; static const struct ops@ wide@ = {fast@}, plain@ = {slow};
     const struct ops@ *ops@; START void set@(void) { ops@ = TEST ? &wide@ : &plain@; }
     void run@(void) { ops@->run(); }",
    "APART void fill@(int *out) { out[1] = TEST; }
     void run@(void) { int found[2] = {0}; fill@(found); slow(); found[1] ? fast@() : slow(); }",
    "static __thread int flag@; START void set@(void) { flag@ = TEST; }
     void run@(void) { flag@ ? fast@() : slow(); }",
    "static void (*pick@(void))(void) { return TEST ? fast@ : slow; }
     void run@(void) __attribute__((ifunc(\"pick@\")));",
];

const PRELUDE: &str = "
#include <stdlib.h>
#define APART __attribute__((noinline)) static
#define START __attribute__((constructor)) static
volatile int sink;
APART void slow(void) { sink++; }
";

/// Its source, and whether each of its tests is the right one on every route.
fn program(arch: Arch, random: &mut Rng) -> (String, bool) {
    let (features, prelude) = match arch {
        Arch::X86_64 => (X86_64, X86_64_PRELUDE),
        _ => (AARCH64, AARCH64_PRELUDE),
    };
    let (mut source, mut main, mut is_right) = (PRELUDE.to_owned() + prelude, String::new(), true);
    // An aarch64 resolver may run before `getauxval` is bound.
    let dispatches = &DISPATCHES[..DISPATCHES.len() - usize::from(arch != Arch::X86_64)];
    for number in 1..=random.usize(1..=3) {
        let [used, other] = [(); 2].map(|()| random.choice(features).unwrap());
        let (way, mistake) = (random.usize(..2), random.usize(..14));
        let test = match mistake {
            0 | 1 => format!("!!({})", other.1[way]),
            2 => format!("!({})", used.1[way]),
            3 => format!("(({}) || getenv(\"FORCE\"))", used.1[way]),
            _ => format!("!!({})", used.1[way]),
        };
        is_right &= mistake > 4;
        let dispatch = random.choice(dispatches).unwrap().replace("TEST", &test);
        let fast = format!("APART void fast@(void) {{ RUN(\"{}\"); }}\n", used.0);
        source += &(fast + &dispatch + "\n").replace('@', &number.to_string());
        main += &format!("run{number}(); ");
        if mistake == 4 {
            main += &format!("if (count > 1) fast{number}(); ");
        }
    }
    (format!("{source}int main(int count, char **words) {{ {main}return 0; }}\n"), is_right)
}

/// A sentence for each wrong verdict, and how many runs died.
fn judge(seed: u64) -> (Vec<String>, usize) {
    let (mut random, sandbox) = (Rng::with_seed(seed), Sandbox::new());
    let arch = ARCHES[usize::from(seed % 3 == 2)];
    let (source, is_right) = program(arch, &mut random);
    let compiler = if random.u8(..3) == 0 { clang(arch) } else { gnu(arch, "gcc") };
    let flags = ["-O0", "-O1", "-O2", "-Os", "-O3 -s", "-O2 -fno-pie -no-pie", "-O2 -fPIC -s"];
    let compiler = format!("{compiler} {}", random.choice(flags).unwrap());
    sandbox.compile(&compiler, "c", "program", &source);
    let (qemu, levels): (_, &[_]) = match arch {
        Arch::X86_64 => (
            "qemu-x86_64",
            &[("x86-64", "qemu64"), ("x86-64-v2", "Nehalem"), ("x86-64-v3", "Haswell")],
        ),
        _ => ("qemu-aarch64", &[("armv8-a", "cortex-a53"), ("armv8.2-a+dotprod", "cortex-a76")]),
    };
    let (mut wrong, mut deaths) = (Vec::new(), 0);
    for (index, (level, cpu)) in levels.iter().enumerate() {
        let mut command = sandbox.command("sh");
        let line = format!("ulimit -c 0; FORCE=1 exec {qemu} -cpu {cpu} ./program word");
        if arch != Arch::X86_64 {
            command.env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu");
        }
        let run = Run::of(command.args(["-c", &line]));
        let dies = run.code.is_none();
        assert!(
            if dies { run.stderr.contains("Illegal") } else { run.code == Some(0) },
            "{}",
            run.stderr
        );
        deaths += usize::from(dies);
        // What is right for the lowest level is right for all.
        if dies || is_right && index == 0 {
            let verdict = sandbox.run(&format!("baseline program --level {level}"));
            if verdict.code != Some(i32::from(dies)) {
                let kind = if dies { "false pass" } else { "false alarm" };
                wrong.push(format!(
                    "{kind}: seed {seed}, {compiler}\n{source}{}{}",
                    verdict.stdout, verdict.stderr
                ));
            }
        }
    }
    (wrong, deaths)
}

#[test]
fn what_dies_on_an_old_cpu_never_passes_and_right_dispatch_mostly_does() {
    let count = std::env::var("ASMGATE_PROGRAMS").map_or(30_u64, |it| it.parse().unwrap());
    // In 109, gcc keeps the leaf of `cpuid` in a register across a call.
    let mut seeds = Vec::from_iter(0..count);
    seeds.extend((count <= 109).then_some(109));
    let count = seeds.len();
    let judged = Vec::from_par_iter(seeds.into_par_iter().map(judge));
    let died = judged.iter().filter(|it| it.1 > 0).count();
    let wrong = Vec::from_iter(judged.into_iter().flat_map(|it| it.0));
    println!("{count} programs, of which {died} died on some CPU; {} wrong verdicts", wrong.len());
    let has_false_pass = wrong.iter().any(|it| it.starts_with("false pass"));
    assert!(died > 0 && !has_false_pass && wrong.len() <= count / 20, "{}", wrong.join("\n"));
}
