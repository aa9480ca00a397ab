//! Steps through the few instructions that form addresses, to see where relocated code leads.

use super::{address, describe};
use crate::base::arch::Arch;
use crate::image::Image;

enum Step {
    Next(u64),
    Jump(u64),
    Return,
}

/// The address that the function returns, or that it jumps to past any stubs.
#[track_caller]
pub fn outcome(image: &Image<'_>, function: &str) -> u64 {
    let mut registers = [0; 32];
    let mut at = address(image, function);
    loop {
        let code = image.code_at(at).unwrap();
        assert_eq!(image.unapplied_relocation(at..at + 4), None);
        let step = match image.arch() {
            Arch::X86_64 => x86_64(image, at, code, &mut registers[0]),
            Arch::Aarch64 => aarch64(image, at, code, &mut registers),
        };
        match step {
            Step::Next(length) => at += length,
            Step::Jump(target) if image.is_stub(target) => at = target,
            Step::Jump(target) => return target,
            Step::Return => return registers[0],
        }
    }
}

#[track_caller]
pub fn named_outcome(image: &Image<'_>, function: &str) -> String {
    describe(image, outcome(image, function))
}

fn load(image: &Image<'_>, address: u64) -> u64 {
    image.constant_at(address, 8).unwrap_or_else(|| panic!("{address:#x} is not constant"))
}

fn x86_64(image: &Image<'_>, at: u64, code: &[u8], rax: &mut u64) -> Step {
    let word = |offset: usize| i32::from_le_bytes(*code[offset..].first_chunk().unwrap());
    let relative =
        |offset: usize| (at + offset as u64 + 4).wrapping_add_signed(word(offset).into());
    let (value, length) = match code {
        [0xc3, ..] => return Step::Return,
        [0xe9, ..] => return Step::Jump(relative(1)),
        [0xeb, offset, ..] => {
            return Step::Jump((at + 2).wrapping_add_signed((*offset as i8).into()));
        }
        [0xff, 0x25, ..] => return Step::Jump(load(image, relative(2))),
        // endbr64, the bnd prefix, and mold's `mov r11d, index`.
        [0xf3, 0x0f, 0x1e, 0xfa, ..] => (*rax, 4),
        [0xf2, ..] => (*rax, 1),
        [0x41, 0xbb, ..] => (*rax, 6),
        [0x48, 0x8d, 0x05, ..] => (relative(3), 7),
        [0x48, 0x8b, 0x05, ..] => (load(image, relative(3)), 7),
        [0x48, 0xc7, 0xc0, ..] => (word(3) as u64, 7),
        [0xb8, ..] => (word(1) as u64, 5),
        _ => panic!("unexpected code at {at:#x}: {:02x?}", &code[..code.len().min(8)]),
    };
    *rax = value;
    Step::Next(length)
}

fn aarch64(image: &Image<'_>, at: u64, code: &[u8], registers: &mut [u64; 32]) -> Step {
    let word = u32::from_le_bytes(*code.first_chunk().unwrap());
    let bits = |low: u32, count: u32| u64::from(word >> low & ((1 << count) - 1));
    let signed = |value: u64, count: u32| (value << (64 - count)) as i64 >> (64 - count);
    let source = registers[bits(5, 5) as usize];
    let adr = signed(bits(5, 19) << 2 | bits(29, 2), 21);
    registers[bits(0, 5) as usize] = match word {
        0xd65f_03c0 => return Step::Return,
        _ if word & 0xffff_f01f == 0xd503_201f => return Step::Next(4),
        _ if word & 0xffff_fc1f == 0xd61f_0000 => return Step::Jump(source),
        _ if word >> 26 == 0b101 => {
            return Step::Jump(at.wrapping_add_signed(4 * signed(bits(0, 26), 26)));
        }
        _ if word >> 24 & 0x9f == 0x90 => (at & !0xfff).wrapping_add_signed(adr << 12),
        _ if word >> 24 & 0x9f == 0x10 => at.wrapping_add_signed(adr),
        _ if word >> 24 == 0x58 => load(image, at.wrapping_add_signed(4 * signed(bits(5, 19), 19))),
        _ if word >> 22 == 0x244 => source + bits(10, 12),
        _ if word >> 22 == 0x3e5 => load(image, source + 8 * bits(10, 12)),
        _ => panic!("unexpected instruction at {at:#x}: {word:08x}"),
    };
    Step::Next(4)
}

/// Checks every reference that `references.c` makes.
#[track_caller]
pub fn check_references(image: &Image<'_>) {
    for (function, target) in [
        ("to_import", "getppid"),
        ("to_defined", "defined"),
        ("to_private", "private_helper"),
        ("function_address", "getppid"),
        ("hidden_address", "hidden+16"),
        ("tentative_address", "tentative"),
    ] {
        assert_eq!(named_outcome(image, function), target, "{function}");
    }
    assert!(named_outcome(image, "import_address").ends_with("environ"));
    assert!(image.read_only_at(outcome(image, "literal")).unwrap().starts_with(b"a literal\0"));

    let pointers = address(image, "fixed_pointers");
    assert_eq!(describe(image, load(image, pointers)), "getppid");
    assert_eq!(describe(image, load(image, pointers + 8)), "private_helper");
    let changing = address(image, "changing_pointer");
    assert_eq!(image.constant_at(changing, 8), None);
    assert_eq!(image.pointer_at(changing), Some(address(image, "private_helper")));
    let table = address(image, "table");
    assert_eq!(image.constant_at(table, 8), None);
    assert_eq!((image.initial_pointer_at(table + 8), image.pointer_at(table + 8)), (Some(2), None));
    assert_eq!(image.constant_at(address(image, "numbers") + 2, 2), Some(0x3344));
    assert_eq!(image.code_at(table), None);
}
