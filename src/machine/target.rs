//! All that differs between architectures. Each one's folder fills in a [`Target`].

use std::rc::Rc;

use capstone::Capstone;

use super::builder::Builder;
use super::cache::Cache;
use super::decoder::{Decoder, Encoding};
use super::instruction::Form;
use super::ir::Reg;
use super::text::RegisterName;
use super::vocabulary::Wanted;
use super::{Abi, Decoded, Feature, Meaning, Probe, Traits, aarch64, x86_64};
use crate::base::arch::Arch;

type Offer<'a> = &'a mut dyn FnMut(u64, u64);

pub(crate) struct Target {
    pub abi: &'static Abi,
    /// The same, but for traps.
    pub(super) darwin_abi: &'static Abi,
    /// Whether an address is built in two steps, a page and then its low bits. Otherwise one
    /// instruction holds all of it.
    pub builds_addresses_by_page: bool,
    /// A bit for each register in which gcc keeps a page across a callee that it has seen.
    pub keeps_pages_in: u32,
    /// The least size of an instruction.
    pub alignment: usize,
    pub(super) capstone: fn() -> Capstone,
    pub(super) att_capstone: fn() -> Option<Capstone>,
    /// Gives the encodings that some code starts with, and how many. It stops at bytes that are cut
    /// short, or are left to capstone to measure.
    pub(super) encodings: fn(&[u8], u64, &mut [Encoding], &Cache) -> usize,
    /// How many bytes, from the first, are whole instructions that surely fall through. It is much
    /// quicker than decoding them.
    pub straight_run: fn(&[u8]) -> usize,
    /// Offers each address that the code at an address may name relative to itself, other than by a
    /// branch, with the place that may. It only looks at bytes, so some are not real.
    pub each_named: fn(&[u8], u64, Offer<'_>),
    /// Adds each address that a function's bytes may name, with others that they only seem to, and
    /// says whether they may read a timer. It takes no decoding, and finds no absolute address.
    pub skim: fn(&[u8], u64, &mut Vec<u64>) -> bool,
    /// Where in some code a branch to the given offset may be that is too short for `skim` to tell.
    pub short_branches: fn(&[u8], usize) -> Vec<usize>,
    /// The form for a key, from that of a commoner encoding, which spares capstone.
    pub(super) derive: fn(&mut Decoder, u128) -> Option<Rc<Form>>,
    /// The operands before a target whose distance was zeroed, what joins it on, and those after.
    pub(super) around_target: fn(&str) -> [&str; 3],
    pub(super) meaning: fn(&Decoded) -> Meaning,
    pub(super) traits: fn(&Decoded) -> Traits,
    /// A quick test that only encodings of the first level pass.
    pub(super) is_basic: fn(&[u8]) -> bool,
    pub(super) features: fn(&Decoded) -> Option<Vec<Feature>>,
    pub(super) probe: fn(&[u8]) -> Option<Probe>,
    pub(super) lift: fn(&Decoded, &Builder),
    pub(super) register_name: fn(Reg) -> Option<String>,
    pub allocatable: fn(&str) -> Option<RegisterName>,
    /// Offers each mnemonic that capstone does not list, until one is accepted.
    pub(super) any_further_mnemonic: fn(Wanted<'_>) -> bool,
    pub(super) usual_spellings: fn(&str) -> Vec<String>,
    pub(super) system_call_name: fn(usize) -> Option<&'static str>,
    pub(super) system_call_number: fn(&str) -> Option<i32>,
}

impl Target {
    #[inline]
    pub fn of(arch: Arch) -> &'static Target {
        match arch {
            Arch::X86_64 => &x86_64::TARGET,
            Arch::Aarch64 => &aarch64::TARGET,
        }
    }
}

/// A register's name at its full width: `rax`, `x19`, `xmm0`.
pub(crate) fn register_name(arch: Arch, reg: Reg) -> String {
    let name = (Target::of(arch).register_name)(reg);
    name.unwrap_or_else(|| if reg == Reg::FLAGS { "flags" } else { "scratch" }.to_owned())
}

/// Whether `word` names a register that a compiler is free to choose, and if so a name that all
/// its widths share.
pub(crate) fn allocatable_register(word: &str) -> Option<RegisterName> {
    Arch::ALL.into_iter().find_map(|arch| (Target::of(arch).allocatable)(word))
}

/// The name of a Linux system call.
pub(crate) fn system_call_name(arch: Arch, number: u64) -> Option<&'static str> {
    (Target::of(arch).system_call_name)(number.try_into().ok()?)
}

/// The number of a Linux system call.
pub(crate) fn system_call_number(arch: Arch, name: &str) -> Option<u64> {
    let number = (Target::of(arch).system_call_number)(name)?.try_into().ok();
    number.filter(|&number| system_call_name(arch, number) == Some(name))
}
