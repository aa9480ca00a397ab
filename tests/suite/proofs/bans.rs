//! What is forbidden, wherever it is and whatever it is called.

use super::check;
use crate::suite::support::{ARCHES, Arch, Sandbox, gnu};

#[test]
fn a_ban_reaches_other_members_of_an_archive() {
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        let callers = "long half(long), share(long, long);
            long halves(long n) { return half(n) + 1; }
            long shares(long n) { return share(n, n + 7) + 1; }";
        sandbox.c(arch, "callers.o", callers);
        let callees = "long half(long n) { return n >> 1; }
            long share(long a, long b) { return a / b; }";
        sandbox.c(arch, "callees.o", callees);
        sandbox.tool(&format!("{} rcs both.a callers.o callees.o", gnu(arch, "ar")));
        check(
            &sandbox,
            "both.a",
            "halves --forbid *div => pass
             shares --forbid *div => fail: leads to share",
        );
    }
}

#[test]
fn a_ban_reaches_each_version_that_an_ifunc_picks() {
    let source = r#"
        #define CLONED __attribute__((target_clones("avx2", "default")))
        CLONED long share(long a, long b) { return a / b; }
        CLONED long half(long n) { return n >> 1; }
        long shares(long n) { return share(n, n + 7) + 1; }
        long halves(long n) { return half(n) + 1; }
        int main(void) { return 0; }"#;
    let sandbox = Sandbox::new();
    sandbox.compile(&format!("{} -O2", gnu(Arch::X86_64, "gcc")), "c", "cloned", source);
    check(
        &sandbox,
        "cloned",
        "shares --forbid *div => fail: leads to share
         halves --forbid *div => pass",
    );
}

#[test]
fn a_static_function_is_not_the_c_library_s_of_the_same_name() {
    let source = "void *malloc(unsigned long);
        #define OWN __attribute__((noinline)) static
        OWN void *recv(long n) { return (char *)malloc(n) + 1; }
        OWN void *err(long n) { return (char *)malloc(n) + 2; }
        void *receives(long n) { return (char *)recv(n) + 1; }
        void *errs(long n) { return (char *)err(n) + 1; }";
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.c(arch, "own.o", source);
        check(
            &sandbox,
            "own.o",
            "receives --forbid-calls malloc => fail: leads to recv
             errs --forbid-calls malloc => fail: leads to err",
        );
    }
}

#[test]
fn a_ban_knows_a_callee_s_other_names() {
    let source = "#include <stdio.h>
        #include <unistd.h>
        long reads(int fd, char *b) { return pread(fd, b, 1, 0) + 1; }
        int scans(FILE *f, int *n) { return fscanf(f, \"%d\", n) + 1; }";
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.c(arch, "names.o", source);
        check(
            &sandbox,
            "names.o",
            "reads --forbid-calls syscall:pread64 => fail
             reads --forbid-calls syscall:* => fail
             reads --forbid-calls syscall:write => pass
             scans --forbid-calls fscanf => fail",
        );
    }
}

#[test]
fn every_panic_of_rust_s_library_matches_panic() {
    let source = "
        #[unsafe(no_mangle)] pub fn removes(v: &mut Vec<u64>, i: usize) -> u64 { v.swap_remove(i) }
        #[unsafe(no_mangle)] pub fn reserves(n: usize) -> Vec<u64> { Vec::with_capacity(n) }
        #[unsafe(no_mangle)] pub fn pops(v: &mut Vec<u64>) -> u64 { v.pop().unwrap_or(0) }";
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.rust(arch, "vectors.o", source);
        check(
            &sandbox,
            "vectors.o",
            "removes --forbid-calls *panic* => fail
             reserves --forbid-calls *panic* => fail
             pops --forbid-calls *panic* => pass",
        );
    }
}

#[test]
fn functions_that_are_asked_about_together_get_the_answers_that_they_get_alone() {
    let mut source = "#define F __attribute__((noinline)) long\nlong (*hook)(long);\n".to_owned();
    let (count, mut random) = (40, fastrand::Rng::with_seed(9));
    source.extend((0..count).map(|at| format!("F f{at}(long);\n")));
    for at in 0..count {
        let own = ["77 / n", "hook(n)", "n", "n", "n", "n", "n", "n", "n"][random.usize(..9)];
        let calls = (0..random.usize(..3))
            .map(|_| format!(" + (n ? f{}(n - 1) : 0)", random.usize(..count)));
        source +=
            &format!("F f{at}(long n) {{ return {at} + {own}{}; }}\n", String::from_iter(calls));
    }
    let sandbox = Sandbox::new();
    sandbox.c(Arch::X86_64, "web.o", &source);
    let results = |function: &str| {
        let report = sandbox
            .run(&format!("verify web.o --function {function} --forbid *div --format json"))
            .json();
        report["results"].as_array().unwrap().clone()
    };
    let together = results("f*");
    for result in &together {
        assert_eq!(results(result["function"].as_str().unwrap()), std::slice::from_ref(result));
    }
    for verdict in ["pass", "fail", "unproven"] {
        assert!(together.iter().any(|result| result["verdict"] == verdict), "{verdict}");
    }
}

#[test]
fn a_required_pointer_exempts_no_pointer_of_a_callee() {
    let source = "typedef long (*fn)(long); extern fn other;
        __attribute__((noinline)) long applies(fn f) { return f(1) + 1; }
        long both(fn f) { long first = f(0); return first + applies(other); }";
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.c(arch, "k.o", source);
        check(&sandbox, "k.o", "both --always-calls argument:1 --forbid *div => unproven");
    }
}
