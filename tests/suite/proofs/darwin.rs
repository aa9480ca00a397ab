//! A trap is named by the kernel that its file is for.

use super::{Sandbox, check};

const SOURCE: &str = r#"
#ifdef __x86_64__
#define BSD(number) (0x2000000 + number)
#define MACH(number) (0x1000000 + number)
#define TRAP(name, number, unused) long name(void) { \
    long result = number; \
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "rdx", "r11", "memory"); \
    return result; }
#else
#define BSD(number) number
#define MACH(number) -number
#define TRAP(name, number, holder) long name(void) { \
    register long held __asm__(holder) = number; \
    register long result __asm__("x0"); \
    __asm__ volatile("svc #0x80" : "=r"(result) : "r"(held) : "x1", "memory"); \
    return result; }
#endif
TRAP(pid, BSD(20), "x16")
TRAP(parent, BSD(39), "x16")
TRAP(uncancelled, BSD(414), "x16")
TRAP(message, MACH(31), "x16")
TRAP(indirect, BSD(0), "x16")
TRAP(as_on_linux, 20, "x8")
"#;

#[test]
fn darwins_numbers_hold_in_mach_o_and_nowhere_else() {
    let sandbox = Sandbox::new();
    for arch in ["arm64", "x86_64"] {
        let build = |system: &str, name| {
            sandbox.compile(&format!("clang-19 --target={arch}-{system} -O2 -c"), "c", name, SOURCE)
        };
        build("apple-macos11", "mac.o");
        check(
            &sandbox,
            "mac.o",
            "pid --always-calls syscall:getpid => pass
             pid --forbid-calls syscall:getppid => pass
             parent --always-calls syscall:getpid => fail
             parent --always-calls syscall:getppid => pass
             message --always-calls syscall:mach_msg_trap => pass
             uncancelled --forbid-calls syscall:pread => fail
             uncancelled --forbid-calls syscall:pread64 => unproven: another kernel's name
             indirect --forbid-calls syscall:getpid => unproven
             as_on_linux --always-calls syscall:getpid => unproven",
        );
        build("linux-gnu", "linux.o");
        check(
            &sandbox,
            "linux.o",
            "pid --always-calls syscall:getpid => fail or unproven
             as_on_linux --forbid-calls syscall:pread => unproven: another kernel's name",
        );
    }
}
