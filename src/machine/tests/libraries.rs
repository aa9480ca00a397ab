//! Nearly all of the system's libraries is on the allow-list.

use std::collections::BTreeMap;

use super::samples;
use crate::base::arch::Arch;

fn assert_mostly_known(arch: Arch, name: &str) {
    let (mut total, mut unknown) = (0, BTreeMap::new());
    for (code, count) in samples::library(arch, name) {
        total += count;
        let mnemonic = match super::lift(arch, &code, 0x10_0000) {
            Some(instruction) if !instruction.is_unknown() => continue,
            Some(instruction) => instruction.mnemonic().to_owned(),
            None => "(undecodable)".into(),
        };
        *unknown.entry(mnemonic).or_insert(0) += count;
    }
    let count: usize = unknown.values().sum();
    println!("{arch} {name}: {count} of {total} unknown: {unknown:?}");
    assert!(count * 200 < total);
}

#[test]
fn libc_for_x86_64() {
    assert_mostly_known(Arch::X86_64, "libc.so.6");
}

#[test]
fn libc_for_aarch64() {
    assert_mostly_known(Arch::Aarch64, "libc.so.6");
}

#[test]
fn libstdcxx_for_x86_64() {
    assert_mostly_known(Arch::X86_64, "libstdc++.so.6");
}

#[test]
fn libstdcxx_for_aarch64() {
    assert_mostly_known(Arch::Aarch64, "libstdc++.so.6");
}
