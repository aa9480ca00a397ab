//! Which calls come back, as both the prover and the listing see it.

use super::check;
use crate::suite::support::{ARCHES, Arch, Sandbox, fixture, gnu};

#[track_caller]
fn loops(sandbox: &Sandbox, file: &str, function: &str) -> usize {
    let listed = |choice: &str| {
        let document = sandbox.run(&format!("disasm {file} {choice} --format json")).json();
        let functions = document["functions"].as_array().unwrap();
        functions.iter().find(|it| it["function"] == function).unwrap()["loops"].clone()
    };
    let alone = listed(&format!("--function {function}"));
    assert_eq!(alone, listed("--all"));
    alone.as_array().unwrap().len()
}

#[test]
fn a_large_callee_that_never_returns_closes_no_loop() {
    let source =
        std::fs::read_to_string(fixture("cases/proofs/large-noreturn-callee/k.c")).unwrap();
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.compile(&format!("{} -Os -c", gnu(arch, "gcc")), "c", "k.o", &source);
        check(&sandbox, "k.o", "k --calls work => fail: no loop");
        assert_eq!(loops(&sandbox, "k.o", "k"), 0);
    }
}

/// `NAME` goes round only if `callee` comes back.
fn caller(name: &str, callee: &str) -> String {
    format!(
        "long {name}(long n) {{ long s = 0; while (n--) {{ s += work(n); {callee}(n); }} return s; }}\n"
    )
}

#[test]
fn it_is_settled_over_chains_and_cycles_of_calls() {
    // Unoptimised, each keeps its return, and the filler makes it too large to splice in.
    let mut source = r#"
        void abort(void); long work(long);
        #define FILLER __asm__(".rept 1000; nop; .endr");
        void dies(long n) { FILLER abort(); }
        void leads_on(long n) { FILLER dies(n); }
        void leads_further(long n) { FILLER if (n) leads_on(n); else dies(n); }
        void pong(long), back(long);
        void ping(long n) { FILLER pong(n); }
        void pong(long n) { FILLER ping(n); }
        void forth(long n) { FILLER back(n); }
        void back(long n) { FILLER if (n & 1) forth(n - 1); else if (n) dies(n); else work(0); }
        void switches(long n) {
            switch (n) { case 0: dies(0); case 1: dies(1); case 2: dies(2); case 3: dies(3); case 4: return; }
            dies(5);
        }
    "#
    .to_owned();
    let cases = [("leads_further", 0), ("ping", 0), ("forth", 1), ("back", 1), ("switches", 1)];
    source.extend(cases.map(|(callee, _)| caller(&format!("past_{callee}"), callee)));
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.compile(&format!("{} -O0 -c", gnu(arch, "gcc")), "c", "k.o", &source);
        for (callee, count) in cases {
            let verdict = if count == 0 { "fail: no loop" } else { "pass" };
            check(&sandbox, "k.o", &format!("past_{callee} --calls work => {verdict}"));
            assert_eq!(loops(&sandbox, "k.o", &format!("past_{callee}")), count, "{callee}");
        }
    }
}

#[test]
fn a_callee_that_returns_only_from_its_handler_comes_back() {
    let source = r#"
        extern "C" {
        long work(long);
        __attribute__((noinline)) long catches(long n) { try { throw n; } catch (long m) { return m; } }
        long after(long n) { return work(catches(n)) + 1; }
        }"#;
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        for (form, file) in [("-c", "k.o"), ("-shared -fPIC -fno-semantic-interposition", "k.so")] {
            sandbox.compile(&format!("{} -O2 {form}", gnu(arch, "g++")), "cc", file, source);
            check(&sandbox, file, "after --forbid-calls work => fail");
        }
    }
}

#[test]
fn a_table_goes_on_past_a_case_in_a_nameless_cold_part() {
    let source = "
        .section .text.unlikely, \"ax\"
        .cfi_startproc
        call abort@PLT
        .Lcold: call abort@PLT
        .cfi_endproc
        .text
        .globl picks; .type picks, @function
        picks: cmp edi, 2; ja .Lfirst
            mov edi, edi
            lea rdx, [rip + .Ltable]; movsxd rax, dword ptr [rdx + rdi*4]; add rax, rdx; jmp rax
        .Lfirst: ret
        .Llast: div rsi; ret
        .size picks, . - picks
        .section .rodata
        .Ltable: .long .Lfirst - .Ltable, .Lcold - .Ltable, .Llast - .Ltable";
    let sandbox = Sandbox::new();
    sandbox.asm(Arch::X86_64, "k.o", source);
    sandbox.tool(&format!("{} -shared -s k.o -o k.so", gnu(Arch::X86_64, "gcc")));
    check(&sandbox, "k.so", "picks --forbid div => fail");
}

#[test]
fn a_way_back_that_no_branch_shows_still_counts() {
    let source = std::fs::read_to_string(fixture("proofs/hidden_returns.c")).unwrap();
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        for form in ["-c -fno-pic", "-shared -fPIC -fno-semantic-interposition -s"] {
            sandbox.compile(&format!("{} -O2 {form}", gnu(arch, "gcc")), "c", "k", &source);
            for callee in ["switches", "interprets", "breaks", "is_patched"] {
                check(
                    &sandbox,
                    "k",
                    &format!("past_{callee} --forbid-calls after => fail: calls after"),
                );
            }
        }
    }
}

#[test]
fn a_weak_default_that_aborts_may_be_replaced_by_one_that_returns() {
    let source = "
        void abort(void), after(void);
        __attribute__((weak)) void hook(void) { abort(); }
        __attribute__((noipa)) void wraps(void) { hook(); }
        void directly(void) { hook(); after(); }
        void wrapped(void) { wraps(); after(); }";
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.compile(&format!("{} -O2 -c", gnu(arch, "gcc")), "c", "k.o", source);
        check(&sandbox, "k.o", "directly --forbid-calls after => fail");
        check(&sandbox, "k.o", "wrapped --forbid-calls after => fail");
    }
}
