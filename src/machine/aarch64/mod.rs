//! aarch64, with AAPCS64's calling convention.

mod abi;
mod encoding;
mod features;
mod lift;
mod meaning;
mod operands;
mod registers;
mod relatives;
mod skim;
mod spellings;
mod traits;

use capstone::Capstone;
use capstone::arch::BuildsCapstone;
use capstone::arch::arm64::ArchMode;

use super::Target;

const X2_TO_X15: u32 = 0xfffc;

pub(super) static TARGET: Target = Target {
    abi: &abi::AAPCS64,
    darwin_abi: &abi::DARWIN,
    builds_addresses_by_page: true,
    keeps_pages_in: X2_TO_X15,
    alignment: 4,
    capstone: || {
        Capstone::new().arm64().mode(ArchMode::Arm).build().expect("capstone is built with arm64")
    },
    att_capstone: || None,
    encodings: encoding::encodings,
    straight_run: encoding::straight_run,
    each_named: encoding::each_named,
    skim: skim::skim,
    short_branches: |_, _| Vec::new(),
    derive: relatives::derive,
    around_target: encoding::around_target,
    meaning: meaning::meaning,
    traits: traits::traits,
    is_basic: features::is_basic,
    features: |decoded| features::features(decoded, &operands::parse(decoded)),
    probe: features::probe,
    lift: lift::lift,
    register_name: registers::register_name,
    allocatable: registers::allocatable,
    any_further_mnemonic: spellings::any_further_mnemonic,
    usual_spellings: spellings::usual_spellings,
    system_call_name: abi::system_call_name,
    system_call_number: abi::system_call_number,
};
