//! Each key of a contract, holding and broken.

use super::check;
use crate::suite::support::{ARCHES, Arch, Sandbox, clang, fixture, gnu};

fn check_keys(table: &str) {
    let source = std::fs::read_to_string(fixture("proofs/keys.c")).unwrap();
    for arch in ARCHES {
        let (sandbox, file) = (Sandbox::new(), format!("{arch}.o"));
        sandbox.c(arch, &file, &source);
        check(&sandbox, &file, table);
    }
}

#[test]
fn calls_needs_a_loop_and_always_calls_needs_every_path() {
    check_keys(
        "sum --calls work => pass: (1 a trip)
         twice --calls work --calls other => pass: (2 a trip)
         sum --calls work --calls other => fail: no trip calls other
         once --calls work => fail: no loop
         once --always-calls work --fold result => pass
         sum --always-calls work => fail: can return without
         two_loops --calls work --calls other => fail: another of the list
         modes --calls work => fail: instead of
         warm_up --calls work => unproven: warm-up
         until_done --calls work --fold result => pass
         retried --calls pread => unproven: retries it after a failure
         nested --calls work => fail: can skip the inner loop
         nested --calls work --nesting inner --fold result => pass
         through_pointer --calls work => unproven: cannot be seen into
         through_pointer --calls argument:2 --fold result => pass
         by_wrapper --calls syscall:getppid --fold result => pass
         by_wrapper --calls syscall:getpid => fail",
    );
}

#[test]
fn an_outcome_is_returned_or_observed() {
    check_keys(
        "stored --calls work --fold observed => pass
         stored --calls work --fold result => fail
         dropped --calls work --fold observed => fail
         filled --calls fill --fold memory --buffer 1 => pass: unless a call fails
         filled --calls fill --fold memory --buffer 2 => fail
         real_sum --calls real_work --fold result => pass
         as_struct --calls work --fold result => pass
         largest --calls work --fold result => unproven: some of its own values
         zero_resets --calls work --fold result => unproven: some of its own values
         large_result --calls make_totals --fold result => unproven: in memory
         halves --calls real_work --fold result => unproven
         forever --calls work --fold observed => fail
         forever_stored --calls work --fold observed => pass
         whole_reads --calls pread --fold result => unproven: compared with
         small_size --calls pread --fold memory => unproven
         kept_pointer --calls pread --fold memory => pass
         counted --calls work --fold result => fail
         handed_on --calls work --fold result => unproven: a callee
         other_fails --calls work --fold result => unproven: another call fails
         other_fails --calls work --calls other --fold result => pass",
    );
}

#[test]
fn loads_stores_and_instructions_are_work_too() {
    check_keys(
        "walk --loads 2 --fold result => pass
         walk --stores 2 => fail
         walk --loads 3 => fail
         copies --stores 2 => fail
         copies --stores 1 --loads 2 => pass
         touch --stores 2 => pass
         divide --executes *div => pass
         sum --executes *div => fail",
    );
}

#[test]
fn limits_look_through_callees_and_keep_to_their_scope() {
    check_keys(
        "divide --forbid *div => fail
         sum --forbid *div => pass
         divides_in_helper --forbid *div => fail: leads to quotient
         divides_after --forbid *div => fail
         divides_after --forbid *div --scope loop => pass
         once --forbid *div --scope loop => fail: no loop
         sum --calls work --forbid-calls * => pass
         twice --calls work --forbid-calls * => fail: calls other
         through_pointer --forbid-calls malloc => unproven
         through_pointer --forbid *div => unproven
         guarded --forbid-calls abort --scope loop => fail
         dies --forbid-calls abort => fail: leads to die
         once --max-instructions 2 => fail
         once --max-instructions 8 => pass
         sum --max-instructions 7 => fail
         sum --max-instructions 7 --scope loop => pass",
    );
}

#[test]
fn a_cycle_that_calls_is_not_enough() {
    let source = std::fs::read_to_string(fixture("proofs/disguises.c")).unwrap();
    for (arch, level) in ARCHES.into_iter().flat_map(|arch| [(arch, "-O0"), (arch, "-O2")]) {
        let (sandbox, file) = (Sandbox::new(), format!("{arch}{level}.o"));
        sandbox.compile(&format!("{} {level} -c", gnu(arch, "gcc")), "c", &file, &source);
        check(
            &sandbox,
            &file,
            "one_trip --calls work => fail
             three_hundred_trips --calls work => pass
             handed_off --calls work => fail: instead of
             relayed --calls work => fail: instead of
             handed_to_worker --calls work --fold result => pass
             refused --calls work => pass
             skips_by_global --calls work => unproven or fail: round without
             asks_by_global --calls work => unproven or fail: round without
             counts_by_global --calls work => pass
             decays --calls real_work --fold result => unproven: round away
             vanishes --calls real_work --fold result => unproven: round away
             in_seconds --calls real_work --fold result => pass
             warm_then_unswitched --calls work => unproven or fail: loop
             warm_then_idle --calls work => unproven: warm-up
             warm_then_timed --calls work --fold result => pass
             warm_by_argument --calls work => unproven: warm-up
             warm_then_clocked --calls work => unproven: timed by itself
             clocked_then_stirred --calls work --fold result => pass
             first_round_only --calls work => unproven or fail: round without
             then_checksum --calls work --fold result => pass
             average_by_step --calls work --fold result => unproven or fail
             average_by_weight --calls work --fold result => unproven or fail
             only_carries --calls work --fold result => unproven: by a carry
             only_borrows --calls work --fold result => unproven: by a carry
             two_xors_added --calls work --fold result => unproven: 0 or -1
             xor_doubled --calls work --fold result => pass
             byte_sum --calls work --fold result => pass
             high_half --calls work --fold result => pass
             hashed --calls work --fold result => pass",
        );
    }
}

#[test]
fn an_outcome_in_a_register_or_on_the_stack_need_not_be_used() {
    let source = std::fs::read_to_string(fixture("proofs/outcomes.c")).unwrap();
    for arch in ARCHES {
        for compiler in [gnu(arch, "gcc"), clang(arch)] {
            let (sandbox, file) = (Sandbox::new(), format!("{}.o", compiler.replace(' ', "")));
            sandbox.compile(&format!("{compiler} -O2 -c"), "c", &file, &source);
            check(
                &sandbox,
                &file,
                "returns_time --calls work --fold result => unproven or fail
                 real_sum --calls real_work --fold result => pass
                 saved_by_variadic --calls work --fold observed => unproven or fail
                 stored_then_ticks --calls work --fold observed => pass
                 kibibytes --calls read --fold result => unproven or fail
                 bytes --calls read --fold result => pass
                 checked_sum --calls work --fold result => pass or unproven
                 results_array --calls work --fold result => unproven
                 aligned --loads 2 => pass
                 chases --loads 2 => pass
                 lists_usage --calls work => pass or unproven",
            );
        }
    }
}

#[test]
fn a_masked_access_is_said_to_be_assumed() {
    let sandbox = Sandbox::new();
    for (load, is_assumed) in [("vpmaskmovd ymm0, ymm1,", true), ("vmovdqu ymm0,", false)] {
        let body = format!("f: {load} [rsi]\ndec rdi\njnz f\nret");
        sandbox.asm(Arch::X86_64, "a.o", &format!(".globl f\n{body}"));
        let run = sandbox.run("verify a.o --function f --loads 2").exits(0);
        assert_eq!(run.stdout.contains("enables some lane"), is_assumed, "{}", run.stdout);
    }
}
