//! Instructions: what each encoding is, what it does, and each architecture's conventions.
//!
//! capstone supplies the text of an instruction and nothing else: its read and write sets are
//! wrong for common instructions, and its aarch64 operand records lose shifts and lanes. Each
//! architecture has one parser of that text. From its typed operands come the instruction's
//! [`Meaning`], its [`Traits`] and its effects. The effects are an allow-list: what is not on it
//! lifts to [`Effect::Unknown`](ir::Effect::Unknown).

mod aarch64;
mod abi;
mod answers;
mod builder;
mod cache;
mod darwin;
mod decoder;
mod instruction;
pub(crate) mod ir;
mod kernel;
mod lanes;
mod levels;
mod meaning;
mod probes;
mod target;
#[cfg(test)]
pub(crate) mod tests;
mod text;
mod traits;
mod vocabulary;
mod x86_64;

pub(crate) use abi::{Abi, ReturnAddress, THREAD_POINTER};
pub(crate) use decoder::{Decoder, datum};
pub(crate) use instruction::{Instruction, Lifted};
pub(crate) use kernel::Kernel;
pub(crate) use levels::{Level, implies, known_feature};
pub(crate) use meaning::{Access, Action, FlowKind, Kind, Meaning, Register};
pub(crate) use probes::{FeatureWord, Probe};
pub(crate) use target::{
    Target, allocatable_register, register_name, system_call_name, system_call_number,
};
pub(crate) use text::{Syntax, Text, gap_after, parse_number};
pub(crate) use traits::{Class, Classes, Feature, Lanes, LengthMultiple, Traits};
pub(crate) use vocabulary::{PREFIXES, any_mnemonic, usual_spellings};

use crate::base::arch::Arch;

/// The instruction that `code`, which is not empty, starts with. It may be undecodable.
pub(crate) fn decode(arch: Arch, code: &[u8], address: u64) -> Instruction {
    Decoder::with(arch, |decoder| decoder.decode(code, address))
}

/// An instruction as capstone gives it, with any relative field zeroed.
struct Decoded<'a> {
    bytes: &'a [u8],
    mnemonic: &'a str,
    operands: &'a str,
    /// What the field that was zeroed points at.
    target: Option<u64>,
}

/// Whether `name` is one of the words of `table`.
fn is_listed(table: &str, name: &str) -> bool {
    has_word(table, name, true)
}

/// Whether `name` starts with one of the words of `table`.
fn has_stem(table: &str, name: &str) -> bool {
    has_word(table, name, false)
}

/// Each distinct encoding is looked for in dozens of tables, so this compares as it scans.
fn has_word(table: &str, name: &str, is_whole: bool) -> bool {
    let (table, name) = (table.as_bytes(), name.as_bytes());
    let Some(&first) = name.first() else { return false };
    let ends_word = |at: usize| table.get(at).is_none_or(u8::is_ascii_whitespace);
    let fits = |start: usize| {
        let shared = table[start..].iter().zip(name).take_while(|(a, b)| a == b).count();
        ends_word(start + shared) && (shared == name.len() || !is_whole)
    };
    memchr::memchr_iter(first, table).any(|start| ends_word(start.wrapping_sub(1)) && fits(start))
}
