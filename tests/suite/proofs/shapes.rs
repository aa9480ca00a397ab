//! The ways in which compilers and linkers make a call and a loop.

use super::check;
use crate::suite::support::{ARCHES, Arch, Sandbox, clang, gnu};

const LOOPS: &str = "
#include <string.h>
#include <unistd.h>
long sum(long n) { long s = 0; while (n--) s += getppid(); return s; }
long last(long n) { long s = 0; while (n--) s = getppid(); return s; }
long copy(long n, char *from, long size) {
    char to[256]; long s = 0;
    while (n--) { memcpy(to, from, size); __asm__ volatile(\"\" : : \"r\"(to) : \"memory\"); s += to[0]; }
    return s;
}
int main(void) { return 0; }";

const VERDICTS: &str = "
    sum --calls getppid --fold result => pass
    last --calls getppid --fold result => fail
    sum --calls getpid => fail
    copy --calls memcpy --fold memory => pass";

fn check_builds(arch: Arch, compiler: &str, flag_sets: &[&str]) {
    let sandbox = Sandbox::new();
    for (index, flags) in flag_sets.iter().enumerate() {
        let file = format!("{arch}-{index}");
        sandbox.compile(&format!("{compiler} -O2 {flags}"), "c", &file, LOOPS);
        check(&sandbox, &file, VERDICTS);
    }
}

#[test]
fn callees_are_named_however_they_are_linked() {
    let flags = [
        "-shared -fPIC",
        "-shared -fPIC -s -Wl,-z,now",
        "-fPIC -fno-plt -pie",
        "-no-pie -fno-pie",
        "-static",
        "-static-pie -fPIE",
        "-c -D_FORTIFY_SOURCE=2",
    ];
    for arch in ARCHES {
        check_builds(arch, &gnu(arch, "gcc"), &flags);
        let linkers = ["-fuse-ld=lld", "-fuse-ld=mold", "-fuse-ld=mold -shared -fPIC -Wl,-z,now"];
        check_builds(arch, &clang(arch), &linkers);
    }
}

#[test]
fn retpolines_and_return_thunks_are_looked_through() {
    let arch = Arch::X86_64;
    let thunks =
        "-fPIC -fno-plt -fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk -c";
    check_builds(arch, &gnu(arch, "gcc"), &[thunks]);
    check_builds(arch, &clang(arch), &["-fPIC -fno-plt -mretpoline -c"]);
}

#[test]
fn outlined_fragments_are_part_of_the_loop() {
    let function = |index| {
        format!(
            "long f{index}(long n) {{ long s = {index}; while (n--) s = s * 31 + (work(n * 7 + s) ^ 5); return s; }}\n"
        )
    };
    let source = format!("long work(long);\n{}", (0..6).map(function).collect::<String>());
    let sandbox = Sandbox::new();
    sandbox.compile(&format!("{} -Oz -c", clang(Arch::Aarch64)), "c", "a.o", &source);
    assert!(sandbox.tool("llvm-nm-19 a.o").contains("OUTLINED_FUNCTION"));
    check(&sandbox, "a.o", "f3 --calls work --fold result => pass");
}

/// A loop round `body`, which has the trip count in rbp and the sum in rbx.
fn assemble_loop(sandbox: &Sandbox, body: &str) {
    let source = format!(
        ".globl f\n.type f, @function\nf: push rbx\npush rbp\npush rax\nmov rbp, rdi\nxor ebx, ebx\n\
         top: {body}\nnext: dec rbp\njnz top\nmov rax, rbx\npop rcx\npop rbp\npop rbx\nret\n.size f, . - f"
    );
    sandbox.asm(Arch::X86_64, "a.o", &source.replace("; ", "\n"));
}

#[test]
fn a_jump_table_inside_the_code_is_followed() {
    let dispatch = "mov eax, ebp; and eax, 1; lea rcx, [rip + 9f]; movsxd rax, dword ptr [rcx + rax * 4]; add rax, rcx; jmp rax";
    for (second, verdict) in [("2f", "pass"), ("next", "fail")] {
        let arms = "1: call work; add rbx, rax; jmp next; 2: call work; xor rbx, rax";
        let sandbox = Sandbox::new();
        assemble_loop(
            &sandbox,
            &format!("{dispatch}; 9: .long 1f - 9b; .long {second} - 9b; {arms}"),
        );
        check(&sandbox, "a.o", &format!("f --calls work --fold result => {verdict}"));
    }
}

#[test]
fn what_cannot_be_followed_is_unproven() {
    let obstacles = [
        ("call work; add rbx, rax; test bpl, 1; jz next; .byte 0x06", "no instruction"),
        ("call work; add rbx, rax; test bpl, 1; jz next; add rax, 3; jmp rax", "indirect jump"),
        ("call work; add rbx, rax; push rax", "stack pointer"),
        (
            "call work; movq xmm0, rax; pminsw xmm0, xmm1; movq rax, xmm0; add rbx, rax",
            "not modelled",
        ),
        ("call work; mov al, 1; test bpl, 1; jz 1f; nop; 1: add rbx, rax", "may not be the one"),
        ("call work; mov rcx, rax; xor rax, r12; xor rcx, r13; add al, cl; add bl, al", "cancels"),
        ("call work; and rax, r12; add rbx, rax", "mask"),
        ("call work; add rbx, rax; xor rbx, rax; inc rbx", "accumulator is 0 or -1"),
    ];
    for (body, reason) in obstacles {
        let sandbox = Sandbox::new();
        assemble_loop(&sandbox, body);
        check(&sandbox, "a.o", &format!("f --calls work --fold result => unproven: {reason}"));
    }
}

#[test]
fn a_block_move_is_named_as_what_became_of_memcpy() {
    let sandbox = Sandbox::new();
    sandbox.compile(&format!("{} -Os -c", gnu(Arch::X86_64, "gcc")), "c", "a.o", LOOPS);
    check(&sandbox, "a.o", "copy --calls memcpy => fail: made it `rep movsb`");
}

#[test]
fn only_the_low_half_of_a_vector_register_survives_a_call() {
    for (lane, verdict) in [(0, "pass"), (1, "fail")] {
        let source = format!(
            ".globl f; .type f, %function; f: stp x19, x30, [sp, #-32]!; str d8, [sp, #16]; mov x19, x0; movi v8.2d, #0; \
             1: bl work; mov x1, v8.d[{lane}]; add x1, x1, x0; mov v8.d[{lane}], x1; subs x19, x19, #1; b.ne 1b; \
             mov x0, v8.d[{lane}]; ldr d8, [sp, #16]; ldp x19, x30, [sp], #32; ret; .size f, . - f"
        );
        let sandbox = Sandbox::new();
        sandbox.asm(Arch::Aarch64, "a.o", &source);
        check(&sandbox, "a.o", &format!("f --calls work --fold result => {verdict}"));
    }
}

#[test]
fn a_push_that_aligns_the_stack_observes_nothing() {
    let sandbox = Sandbox::new();
    assemble_loop(&sandbox, "call work; push rax; pop rcx");
    check(&sandbox, "a.o", "f --calls work --fold observed => fail");
}

#[test]
fn every_way_for_rust_to_panic_is_a_panic() {
    let source = "#[unsafe(no_mangle)] pub fn f(x: Option<u64>) -> u64 { x.unwrap() }";
    for arch in ARCHES {
        let sandbox = Sandbox::new();
        sandbox.rust(arch, "a.o", source);
        check(&sandbox, "a.o", "f --forbid-calls *panic* => fail: unwrap_failed");
    }
}

#[test]
fn a_long_run_of_selects_does_not_multiply_the_paths() {
    let sandbox = Sandbox::new();
    let carries = "add rcx, rax; adc rdx, 0; ".repeat(40);
    assemble_loop(
        &sandbox,
        &format!("call work; xor ecx, ecx; xor edx, edx; {carries}add rbx, rax"),
    );
    check(&sandbox, "a.o", "f --calls work --fold result => pass");
}
