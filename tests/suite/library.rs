//! The public Rust API.

use std::hint::black_box;

use asmgate::{Contract, Fold, Verdict};

use super::support::{Arch, Sandbox};

unsafe extern "C" {
    safe fn getppid() -> i32;
}

#[inline(never)]
fn keeps_every_result(mut trips: u64) -> i32 {
    let mut sum = 0;
    while trips > 0 {
        sum ^= getppid();
        trips -= 1;
    }
    sum
}

#[inline(never)]
fn keeps_the_last_result(mut trips: u64) -> i32 {
    let mut last = 0;
    while trips > 0 {
        last = getppid();
        trips -= 1;
    }
    last
}

fn folds_getppid(function: &str) -> Contract {
    black_box([keeps_every_result, keeps_the_last_result]);
    Contract::new(format!("*::{function}")).calls("getppid").fold(Fold::Result)
}

#[test]
fn a_test_can_assert_on_its_own_executable() {
    folds_getppid("keeps_every_result").assert_self();
    let report = folds_getppid("keeps_*_result").verify_self().unwrap();
    let mut verdicts: Vec<Verdict> = report.functions().map(|(_, verdict)| verdict).collect();
    verdicts.sort();
    assert_eq!((report.verdict(), verdicts), (Verdict::Fail, vec![Verdict::Pass, Verdict::Fail]));
}

#[test]
#[should_panic(expected = "fail: main::suite::library::keeps_the_last_result")]
fn a_broken_contract_panics_with_its_evidence() {
    folds_getppid("keeps_the_last_result").assert_self();
}

#[test]
#[should_panic(expected = "asserts nothing")]
fn an_empty_contract_panics() {
    Contract::new("main").assert_self();
}

#[test]
fn files_and_contracts_files_are_checked() {
    let sandbox = Sandbox::new();
    let object = sandbox.c(Arch::Aarch64, "a.o", "long ratio(long a, long b) { return a / b; }");
    Contract::new("ratio").max_instructions(2).assert(&object);
    let error = Contract::new("ration").forbid("sdiv").verify(&object).unwrap_err();
    assert!(error.to_string().contains("ration"), "{error}");

    let text = "version = 1\n[[contract]]\nfile = 'a.o'\nfunction = 'ratio'\nforbid = 'sdiv'";
    let report = asmgate::verify_contracts(sandbox.write("asmgate.toml", text)).unwrap();
    assert_eq!(Vec::from_iter(report.functions()), [("ratio", Verdict::Fail)]);
}

#[test]
fn a_kernel_can_be_guarded_on_both_architectures() {
    const SOURCE: &str = "
        #[inline(never)]
        pub fn add(out: &mut [u32], other: &[u32]) {
            out.iter_mut().zip(other).for_each(|(x, y)| *x = x.wrapping_add(*y));
        }
        #[inline(never)]
        pub fn add_one(out: &mut [u32], at: usize) {
            out[at] += 1;
        }";
    let sandbox = Sandbox::new();
    for arch in [Arch::X86_64, Arch::Aarch64] {
        let file = sandbox.rust(arch, "kernel", SOURCE);
        let guard = Contract::new("*::add*").vectorized().contains("class:vector");
        let guard = guard.forbid_calls("class:panic").max_stack(64);
        guard.clone().except("*::add_one").assert(&file);
        assert_eq!(guard.verify(&file).unwrap().verdict(), Verdict::Fail);
        let wide = Contract::new("*::add").vectorized_at(256).verify(&file).unwrap();
        assert!(wide.to_string().contains("128-bit vectors, narrower than 256"), "{wide}");
    }
}
