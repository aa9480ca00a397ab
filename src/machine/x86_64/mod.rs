//! x86_64, with System V's calling convention.

mod abi;
mod features;
mod length;
mod lift;
mod meaning;
mod operands;
mod prefixes;
mod registers;
mod relatives;
mod skim;
mod spellings;
mod traits;

use capstone::Capstone;
use capstone::arch::x86::{ArchMode, ArchSyntax};
use capstone::arch::{BuildsCapstone, BuildsCapstoneSyntax};

use super::Target;

pub(super) static TARGET: Target = Target {
    abi: &abi::SYSTEM_V,
    darwin_abi: &abi::DARWIN,
    builds_addresses_by_page: false,
    keeps_pages_in: 0,
    alignment: 1,
    capstone: || capstone(ArchSyntax::Intel),
    att_capstone: || Some(capstone(ArchSyntax::Att)),
    encodings: length::encodings,
    straight_run: length::straight_run,
    each_named: length::each_named,
    skim: skim::skim,
    short_branches: skim::short_branches,
    derive: relatives::derive,
    around_target: operands::around_target,
    meaning: meaning::meaning,
    traits: traits::traits,
    is_basic: features::is_basic,
    features: |decoded| features::features(decoded.bytes),
    probe: features::probe,
    lift: lift::lift,
    register_name: registers::register_name,
    allocatable: registers::allocatable,
    any_further_mnemonic: spellings::any_further_mnemonic,
    usual_spellings: spellings::usual_spellings,
    system_call_name: abi::system_call_name,
    system_call_number: abi::system_call_number,
};

fn capstone(syntax: ArchSyntax) -> Capstone {
    let builder = Capstone::new().x86().mode(ArchMode::Mode64);
    builder.syntax(syntax).build().expect("capstone is built with x86")
}
