//! Machine code into the IR, and each instruction set's calling convention.
//!
//! capstone supplies the text of an instruction and nothing else: its read and write sets are
//! wrong for common instructions, and its aarch64 operand records lose shifts and lanes. The
//! effects are written here, as an allow-list. What is not on it lifts to [`Effect::Unknown`].
//!
//! [`Effect::Unknown`]: crate::machine::ir::Effect::Unknown

mod aarch64;
mod abi;
mod builder;
pub(crate) mod ir;
mod lanes;
mod system_calls;
#[cfg(test)]
mod tests;
mod x86_64;

use capstone::Capstone;
use capstone::arch::{BuildsCapstone, arm64, x86};

pub(crate) use abi::{Abi, ReturnAddress};
pub(crate) use system_calls::{system_call_name, system_call_number};

use crate::base::arch::Arch;
use crate::machine::ir::{Instruction, Reg};
use builder::Builder;

/// Decodes and lifts one instruction at a time.
pub(crate) struct Lifter {
    arch: Arch,
    decoder: Capstone,
}

/// An instruction as the decoder gives it.
struct Decoded<'a> {
    address: u64,
    bytes: &'a [u8],
    mnemonic: &'a str,
    operands: &'a str,
}

impl Lifter {
    pub fn new(arch: Arch) -> Lifter {
        let decoder = match arch {
            Arch::X86_64 => Capstone::new().x86().mode(x86::ArchMode::Mode64).build(),
            Arch::Aarch64 => Capstone::new().arm64().mode(arm64::ArchMode::Arm).build(),
        };
        Lifter { arch, decoder: decoder.expect("capstone is built with both architectures") }
    }

    /// The instruction that `code` starts with, or `None` if it cannot be decoded.
    /// Addresses relative to the program counter come out as constants.
    pub fn lift(&self, code: &[u8], address: u64) -> Option<Instruction> {
        let mut stream = self.decoder.disasm_iter(code, address).ok()?;
        let instruction = stream.next()?;
        let decoded = Decoded {
            address,
            bytes: code.get(..instruction.len())?,
            mnemonic: instruction.mnemonic()?,
            operands: instruction.op_str()?,
        };
        let ir = Builder::new();
        match self.arch {
            Arch::X86_64 => x86_64::lift(&decoded, &ir),
            Arch::Aarch64 => aarch64::lift(&decoded, &ir),
        }
        let (effects, flow) = ir.finish();
        Some(Instruction {
            address,
            size: decoded.bytes.len() as u8,
            mnemonic: decoded.mnemonic.into(),
            operands: decoded.operands.into(),
            effects,
            flow,
            is_padding: matches!(decoded.mnemonic, "nop" | "int3") || decoded.bytes == [0; 4],
            is_masked: match self.arch {
                Arch::X86_64 => x86_64::is_masked(&decoded),
                Arch::Aarch64 => aarch64::is_predicated(&decoded),
            },
        })
    }
}

/// Whether it reads a timer or the cycle counter.
pub(crate) fn reads_counter(instruction: &Instruction) -> bool {
    match &*instruction.mnemonic {
        "rdtsc" | "rdtscp" => true,
        "mrs" => ["cntvct", "cntpct", "pmccntr"].iter().any(|r| instruction.operands.contains(r)),
        _ => false,
    }
}

/// A register's name at its full width: `rax`, `x19`, `xmm0`.
pub(crate) fn register_name(arch: Arch, reg: Reg) -> String {
    let name = match arch {
        Arch::X86_64 => x86_64::register_name(reg),
        Arch::Aarch64 => aarch64::register_name(reg),
    };
    name.unwrap_or_else(|| if reg == Reg::FLAGS { "flags" } else { "scratch" }.to_owned())
}

/// A decimal or hexadecimal number as capstone prints it, in two's complement.
fn parse_number(text: &str) -> Option<u64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if digits.len() < text.len() { magnitude.wrapping_neg() } else { magnitude })
}

/// Whether `name` is one of the words of `table`.
fn is_listed(table: &str, name: &str) -> bool {
    table.split_ascii_whitespace().any(|entry| entry == name)
}
