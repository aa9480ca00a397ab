//! The forms that the prover relies on, and what neither execution nor a second decoder covers.

use std::process::Command;

use fastrand::Rng;

use super::{samples, writes};
use crate::base::arch::Arch::{self, Aarch64, X86_64};
use crate::machine::Lifted;
use crate::machine::builder::{clearing, whole};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Condition, Effect, Expr, FlagSource, Flow, Operand, Place, Reg, Test};
use crate::machine::{Abi, register_name, system_call_name, system_call_number};

const HERE: u64 = 0x1000;

/// Lifts hexadecimal bytes or, on aarch64, a word, and checks that it is the instruction meant.
fn lift(arch: Arch, hex: &str, mnemonic: &str) -> Lifted {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let mut code: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
    if arch == Aarch64 {
        code.reverse();
    }
    let instruction = super::lift(arch, &code, HERE).unwrap_or_else(|| panic!("{mnemonic}"));
    assert_eq!((instruction.mnemonic(), usize::from(instruction.size())), (mnemonic, code.len()));
    instruction
}

fn general(number: u16) -> Operand {
    whole(Reg::general(number))
}

#[test]
fn control_transfers_have_their_plain_flow() {
    let on_other = Flow::Branch { condition: Condition::Flags(Test::Other), target: HERE + 22 };
    for (arch, hex, mnemonic, flow) in [
        (X86_64, "f3c3", "repz ret", Flow::Return),
        (X86_64, "f2e910000000", "bnd jmp", Flow::Jump(Const(HERE + 22))),
        (X86_64, "3effe0", "notrack jmp", Flow::Jump(general(0))),
        (X86_64, "666648e810000000", "call", Flow::Call(Const(HERE + 24))),
        (X86_64, "67e810000000", "call", Flow::Call(Const(HERE + 22))),
        (X86_64, "c7f810000000", "xbegin", on_other),
        (X86_64, "0f05", "syscall", Flow::SystemCall),
        (X86_64, "cc", "int3", Flow::Stop),
        (X86_64, "0f0b", "ud2", Flow::Stop),
        (X86_64, "cd80", "int", Flow::Unknown),
        (X86_64, "0f34", "sysenter", Flow::Unknown),
        (X86_64, "c20800", "ret", Flow::Unknown),
        (X86_64, "fd", "std", Flow::Unknown),
        (Aarch64, "d65f03c0", "ret", Flow::Return),
        (Aarch64, "d65f0bff", "retaa", Flow::Return),
        (Aarch64, "d65f0200", "ret", Flow::Jump(general(16))),
        (Aarch64, "d61f0220", "br", Flow::Jump(general(17))),
        (Aarch64, "d71f0a11", "braa", Flow::Jump(general(16))),
        (Aarch64, "94000004", "bl", Flow::Call(Const(HERE + 16))),
        (Aarch64, "d63f0100", "blr", Flow::Call(general(8))),
        (Aarch64, "d73f0911", "blraa", Flow::Call(general(8))),
        (Aarch64, "d63f03c0", "blr", Flow::Call(whole(Reg::temp(0)))),
        (Aarch64, "d4000001", "svc", Flow::SystemCall),
        (Aarch64, "d4207d00", "brk", Flow::Stop),
        (Aarch64, "00000000", "udf", Flow::Stop),
        (Aarch64, "d69f03e0", "eret", Flow::Unknown),
        (Aarch64, "d4000002", "hvc", Flow::Unknown),
    ] {
        assert_eq!(lift(arch, hex, mnemonic).flow, flow, "{mnemonic}");
    }
}

#[test]
fn idioms_give_constants() {
    for (arch, hex, mnemonic, value) in [
        (X86_64, "31c0", "xor", 0),
        (X86_64, "4829c0", "sub", 0),
        (X86_64, "660fefc0", "pxor", 0),
        (X86_64, "c5f057c1", "vxorps", 0),
        (X86_64, "660ffbc0", "psubq", 0),
        (X86_64, "660f76c0", "pcmpeqd", u64::MAX),
        (X86_64, "488d0510000000", "lea", HERE + 23),
        (Aarch64, "6f00e400", "movi", 0),
        (Aarch64, "6e211c20", "eor", 0),
        (Aarch64, "6f000400", "mvni", u64::MAX),
        (Aarch64, "b0000000", "adrp", HERE + 0x1000),
    ] {
        for effect in lift(arch, hex, mnemonic).effects.iter().cloned() {
            if let Effect::Assign { value: assigned, .. } = effect {
                assert_eq!(assigned, Expr::Copy(Const(value)), "{mnemonic}");
            }
        }
    }
}

#[test]
fn common_instructions_need_no_scratch() {
    let flags = |source| Effect::SetFlags { source, size: 8 };
    let load = |size, address| Effect::Load { to: clearing(Reg::general(0), size), address };
    for (arch, hex, mnemonic, effect) in [
        (X86_64, "4885c0", "test", flags(FlagSource::Logic(general(0)))),
        (X86_64, "488b0510000000", "mov", load(8, Const(HERE + 23))),
        (Aarch64, "b100041f", "cmn", flags(FlagSource::Subtract(general(0), Const(u64::MAX)))),
        (Aarch64, "58000080", "ldr", load(8, Const(HERE + 16))),
        (Aarch64, "39400020", "ldrb", load(1, general(1))),
    ] {
        assert_eq!(lift(arch, hex, mnemonic).effects[..], [effect], "{mnemonic}");
    }
}

#[test]
fn hints_do_nothing_and_only_fillers_are_padding() {
    for (arch, hex, mnemonic, is_padding) in [
        (X86_64, "6690", "nop", true),
        (X86_64, "66662e0f1f840000000000", "nop", true),
        (X86_64, "f30f1efa", "endbr64", false),
        (X86_64, "f390", "pause", false),
        (Aarch64, "d503201f", "nop", true),
        (Aarch64, "d503245f", "bti", false),
        (Aarch64, "d503233f", "paciasp", false),
        (Aarch64, "d5033bbf", "dmb", false),
    ] {
        let hint = lift(arch, hex, mnemonic);
        assert_eq!(
            (hint.effects.to_vec(), hint.flow, hint.is_padding()),
            (vec![], Flow::Next, is_padding)
        );
    }
}

#[test]
fn prefixes_that_toolchains_emit_are_no_conflict() {
    for (hex, mnemonic) in [
        ("66488d3d00000000", "lea"),
        ("66666664488b042500000000", "mov"),
        ("6648ff1500000000", "call"),
        ("2e2e2e4801d8", "add"),
        ("646464488b042528000000", "mov"),
        ("66f30fb8c1", "popcnt"),
        ("66f3ab", "rep stosw"),
        ("f30fbcc1", "tzcnt"),
    ] {
        assert!(!lift(X86_64, hex, mnemonic).is_unknown(), "{hex}");
    }
}

#[test]
fn a_compressed_displacement_is_scaled_by_the_access() {
    let effects = lift(X86_64, "62e1fd087e4701", "vmovq").effects;
    let address = Expr::Binary(crate::machine::ir::BinaryOp::Add, general(7), Const(8));
    assert_eq!(effects[0], Effect::Assign { to: clearing(Reg::temp(0), 8), value: address });
}

#[test]
fn an_unknown_instruction_loses_the_stack_pointer_only_if_it_names_it() {
    for (arch, hex, mnemonic, loses_it) in [
        (X86_64, "c8100000", "enter", true),
        (X86_64, "0f32", "rdmsr", false),
        (Aarch64, "d9201fff", "stg", true),
        (Aarch64, "d9201c00", "stg", false),
    ] {
        let instruction = lift(arch, hex, mnemonic);
        assert_eq!((&instruction.effects[0], instruction.flow), (&Effect::Unknown, Flow::Next));
        assert_eq!(writes(&instruction).contains(&Abi::of(arch).stack_pointer), loses_it);
    }
}

#[test]
fn any_bytes_give_well_formed_effects_or_nothing() {
    let mut rng = Rng::with_seed(2);
    let is_sound = |Place { offset, size, .. }| size.is_power_of_two() && offset + size <= 8;
    for arch in Arch::ALL {
        for _ in 0..50_000 * samples::effort() {
            let mut code = samples::random_code(arch, &mut rng);
            let damaged = rng.usize(..code.len());
            code[damaged] = rng.u8(..);
            code.truncate(rng.usize(..64));
            let address = rng.choice([0, HERE, u64::MAX - 3]).unwrap();
            let Some(instruction) = super::lift(arch, &code, address) else { continue };
            assert!((1..=code.len()).contains(&instruction.size().into()));
            for input in instruction.effects.iter().flat_map(super::effect_inputs) {
                assert!(
                    !matches!(input, Operand::Place(place) if !is_sound(place)),
                    "{instruction:?}"
                );
            }
        }
    }
}

#[test]
fn registers_have_their_usual_names() {
    let regs = [Reg::general(4), Reg::general(13), Reg::vector(3, 1), Reg::special(0), Reg::FLAGS];
    assert_eq!(regs.map(|reg| register_name(X86_64, reg)), ["rsp", "r13", "xmm3", "fs", "flags"]);
    assert_eq!(
        regs.map(|reg| register_name(Aarch64, reg)),
        ["x4", "x13", "v3", "tpidr_el0", "flags"]
    );
}

#[test]
fn system_calls_match_the_kernel_headers() {
    for arch in Arch::ALL {
        let output = Command::new(format!("{arch}-linux-gnu-gcc"))
            .args(["-E", "-dM", "-include", "asm/unistd.h", "-xc", "/dev/null"])
            .output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        let definitions =
            text.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        let macros: std::collections::HashMap<_, _> = definitions.collect();
        let mut checked = 0;
        for (name, value) in &macros {
            let Some(name) = name.strip_prefix("__NR_") else { continue };
            if !matches!(name, "syscalls" | "arch_specific_syscall") {
                let number = macros.get(value).unwrap_or(value).parse().unwrap();
                assert_eq!(system_call_number(arch, name), Some(number), "{arch} {name}");
                assert_eq!(system_call_name(arch, number), Some(name), "{arch}");
                checked += 1;
            }
        }
        assert!(checked > 250);
        assert_eq!((system_call_name(arch, u64::MAX), system_call_number(arch, "")), (None, None));
    }
}
