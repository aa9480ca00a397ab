//! Classes, lanes and features, against a table, against the effects, and against other tools.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::Command;

use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions, EncodingKind};

use super::{Findings, lift, samples, writes};
use crate::base::arch::Arch;
use crate::machine::ir::Flow;
use crate::machine::{Abi, Class, FlowKind, Lifted, Target, decode};

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

/// Each line is an encoding in memory order, its mnemonic, and its traits.
fn check(arch: Arch, table: &str) {
    for line in table.lines().map(str::trim) {
        let (hex, expected) = line.split_once(' ').unwrap();
        let found = decode(arch, &bytes(hex), 0);
        assert_eq!(format!("{}: {}", found.mnemonic(), found.description()).trim(), expected);
    }
}

#[test]
fn x86_64_has_these_traits() {
    check(
        Arch::X86_64,
        "4801d8 add:
         48f7f1 div: divide
         f20f5ec1 divsd: float divide
         c5fd5ec1 vdivpd: vector float divide, 4 x 64 bits, needs avx
         c4e275b8c2 vfmadd231ps: vector float fma, 8 x 32 bits, needs fma
         660ffec1 paddd: vector, 4 x 32 bits
         660f3839c1 pminsd: vector, 4 x 32 bits, needs sse4.1
         660fdbc1 pand: vector, 128 bits
         660fefc0 pxor: 128 bits
         660f70c11b pshufd: vector shuffle, 4 x 32 bits
         0f1007 movups: move, 128 bits
         f20f1007 movsd: move
         f2480f2ac0 cvtsi2sd: float
         62f2754950c2 vpdpbusd: vector masked, 16 x 32 bits, needs avx512vnni
         f3480fb8c1 popcnt: popcount, needs popcnt
         f3480fbcc1 tzcnt:
         f00fc107 lock xadd: atomic
         f048830c2400 lock or: atomic fence
         0faee8 lfence: fence serializing
         f30f1efa endbr64: hint
         ffd0 call: indirect
         7400 je: branch
         53 push: move stack
         dd1f fstp: move float x87
         db3f fstp: move x87
         def9 fdivp: float divide x87
         d9f8 fprem: float divide x87",
    );
}

#[test]
fn aarch64_has_these_traits() {
    check(
        Arch::Aarch64,
        "0000018b add:
         0008c19a udiv: divide
         0018611e fdiv: float divide
         00cc214e fmla: vector float fma, 4 x 32 bits
         0084a10e add: vector, 2 x 32 bits
         0084e15e add:
         0058200e cnt: vector popcount, 8 x 8 bits
         001c206e eor: 128 bits
         0000c03d ldr: move, 128 bits
         0028e11e fadd: float, needs fp16
         0094814e sdot: vector, 4 x 32 bits, needs dotprod
         0000a104 add: vector, 4 x 32 bits, needs sve
         2000e0f8 ldaddal: atomic, needs lse
         00fcdfc8 ldar: move ordered
         bf3b03d5 dmb: fence
         3f2303d5 paciasp: hint
         00003fd6 blr: indirect",
    );
}

fn libc_and_random(arch: Arch, seed: u64) -> impl Iterator<Item = (Vec<u8>, Lifted)> {
    let mut rng = Rng::with_seed(seed);
    let random = (0..20_000 * samples::effort()).map(move |_| samples::random_code(arch, &mut rng));
    let all = samples::library(arch, "libc.so.6").into_iter().map(|(code, _)| code).chain(random);
    all.filter_map(move |code| lift(arch, &code, 0x10_0000).map(|lifted| (code, lifted)))
}

#[test]
fn the_quick_meaning_agrees_with_the_effects() {
    for arch in Arch::ALL {
        let mut findings = Findings::default();
        for (code, lifted) in libc_and_random(arch, 3).filter(|(_, it)| !it.is_unknown()) {
            let agrees = match (lifted.meaning().flow, lifted.flow) {
                (FlowKind::Branch, Flow::Branch { target, .. }) => {
                    lifted.target.is_none_or(|it| it == target)
                }
                // A test of the zero register always goes one way.
                (FlowKind::Branch, Flow::Next | Flow::Jump(_)) => arch == Arch::Aarch64,
                (FlowKind::Next, Flow::Next)
                | (FlowKind::Jump, Flow::Jump(_))
                | (FlowKind::Call, Flow::Call(_))
                | (FlowKind::Return, Flow::Return)
                | (FlowKind::SystemCall, Flow::SystemCall)
                | (FlowKind::Stop, Flow::Stop) => true,
                _ => false,
            };
            let run = (Target::of(arch).straight_run)(lifted.bytes());
            let agrees =
                agrees && (run == 0 || lifted.flow == Flow::Next && run == lifted.bytes().len());
            let moves_stack = writes(&lifted).contains(&Abi::of(arch).stack_pointer);
            let agrees = agrees && (lifted.meaning().stack_growth == 0 || moves_stack);
            findings.note(&lifted, &code, agrees.then_some(()).ok_or(format!("{:?}", lifted.flow)));
        }
        findings.assert_none();
    }
}

#[test]
fn x86_64_floats_have_the_lanes_that_iced_gives() {
    let (mut findings, mut compared) = (Findings::default(), 0);
    for (code, lifted) in libc_and_random(Arch::X86_64, 4) {
        let theirs = Decoder::new(64, &code, DecoderOptions::NONE).decode();
        let is_plain = !theirs.is_invalid()
            && matches!(theirs.encoding(), EncodingKind::Legacy | EncodingKind::VEX);
        // A conversion's operand has other lanes than its result.
        if is_plain
            && lifted.is(Class::Float)
            && !lifted.is(Class::X87)
            && !lifted.mnemonic().contains("cvt")
        {
            let size = theirs.memory_size();
            let expected =
                size.is_packed().then(|| (size.size() * 8, Some(size.element_size() * 8)));
            let found = lifted
                .traits()
                .lanes
                .map(|it| (it.vector_bits.into(), it.lane_bits.map(usize::from)));
            findings.note(
                &lifted,
                &code,
                (found == expected).then_some(()).ok_or(format!("{found:?}")),
            );
            compared += 1;
        }
    }
    findings.assert_none();
    assert!(compared > 300, "{compared}");
}

#[test]
fn the_quick_test_for_lanes_misses_none() {
    for arch in Arch::ALL {
        let mut findings = Findings::default();
        for (code, lifted) in libc_and_random(arch, 6).filter(|(_, it)| !it.is_padding()) {
            let agrees = lifted.lanes() == lifted.traits().lanes;
            findings.note(&lifted, &code, agrees.then_some(()).ok_or("has lanes".to_owned()));
        }
        findings.assert_none();
    }
}

#[test]
fn x86_64_classes_agree_with_iced() {
    use iced_x86::CpuidFeature::{FMA, FMA4, POPCNT};
    use iced_x86::{FlowControl, Mnemonic, OpKind};
    let mut findings = Findings::default();
    for (code, lifted) in libc_and_random(Arch::X86_64, 7).filter(|(_, it)| !it.is_unknown()) {
        let theirs = Decoder::new(64, &code, DecoderOptions::NONE).decode();
        let (flow, has_memory) =
            (theirs.flow_control(), theirs.op_kinds().any(|it| it == OpKind::Memory));
        let needs = |feature| theirs.cpuid_features().contains(&feature);
        let is_old = theirs.encoding() != EncodingKind::EVEX;
        let expected = [
            (
                Class::Atomic,
                theirs.has_lock_prefix() || theirs.mnemonic() == Mnemonic::Xchg && has_memory,
            ),
            (
                Class::Branch,
                flow == FlowControl::ConditionalBranch || theirs.mnemonic() == Mnemonic::Xbegin,
            ),
            (
                Class::Indirect,
                matches!(flow, FlowControl::IndirectBranch | FlowControl::IndirectCall),
            ),
            (Class::Fma, needs(FMA) || needs(FMA4)),
            (Class::Popcount, needs(POPCNT)),
        ];
        let wrong = expected.into_iter().find(|&(class, holds)| lifted.is(class) != holds);
        let wrong = wrong.filter(|_| is_old && !theirs.is_invalid());
        findings.note(&lifted, &code, wrong.map_or(Ok(()), |it| Err(format!("{it:?}"))));
    }
    findings.assert_none();
}

#[test]
fn aarch64_vectors_and_floats_need_their_units() {
    for (class, unit) in [(Class::Vector, "-neon"), (Class::Float, "-fp-armv8")] {
        let is_plain = |it: &Lifted| it.features() == Some(&[]);
        let all = Vec::from_iter(
            libc_and_random(Arch::Aarch64, 8).filter(|(_, it)| it.is(class) && is_plain(it)),
        );
        let words = Vec::from_iter(all.iter().map(|(code, _)| &code[..4]));
        let refused = refused_by_llvm(&words, &[unit.to_owned()]);
        let accepted = (0..all.len()).filter(|index| !refused.contains(index));
        assert_eq!(Vec::from_iter(accepted.map(|index| all[index].1.mnemonic())), [""; 0]);
        assert!(all.len() > 100, "{}", all.len());
    }
}

/// The indexes of the words that LLVM refuses with only these features. A `-` turns one off.
fn refused_by_llvm(words: &[&[u8]], features: &[String]) -> BTreeSet<usize> {
    let spell = |feature: &String| match feature.as_str() {
        "fp16" => "fullfp16".to_owned(),
        "rcpc2" => "rcpc-immo".to_owned(),
        "rdma" => "rdm".to_owned(),
        "fcma" => "complxnum".to_owned(),
        "jscvt" => "jsconv".to_owned(),
        "frintts" => "fptoint".to_owned(),
        "flagm2" => "altnzcv".to_owned(),
        "memtag" => "mte".to_owned(),
        "rng" => "rand".to_owned(),
        other => other.to_owned(),
    };
    let sign = |feature: &String| if feature.starts_with('-') { "" } else { "+" };
    let attributes: String =
        features.iter().map(|it| format!(",{}{}", sign(it), spell(it))).collect();
    let mut input = tempfile::NamedTempFile::new().unwrap();
    for word in words {
        writeln!(input, "{}", Vec::from_iter(word.iter().map(|it| format!("{it:#x}"))).join(" "))
            .unwrap();
    }
    let output = Command::new("llvm-mc-19")
        .args(["--disassemble", "--triple=aarch64", &format!("--mattr=+v8a{attributes}")])
        .arg(input.path())
        .output()
        .expect("ci/setup installs llvm-mc-19");
    let complaints = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(!complaints.contains("not a recognized"), "{complaints}");
    let invalid = complaints.lines().filter(|line| line.ends_with("invalid instruction encoding"));
    invalid.map(|line| line.split(':').nth(1).unwrap().parse::<usize>().unwrap() - 1).collect()
}

#[test]
fn aarch64_features_are_those_that_llvm_needs() {
    let mut by_features: BTreeMap<Vec<String>, Vec<(Vec<u8>, Lifted)>> = BTreeMap::new();
    for (code, lifted) in libc_and_random(Arch::Aarch64, 5) {
        let features = lifted.features().into_iter().flatten().map(|it| it.to_string()).collect();
        by_features.entry(features).or_default().push((code, lifted));
    }
    assert!(by_features.len() > 15);
    let mut findings = Findings::default();
    for (features, all) in &by_features {
        let words: Vec<&[u8]> = all.iter().map(|(code, _)| &code[..4]).collect();
        // capstone also decodes some encodings that no processor has.
        let never = refused_by_llvm(&words, &["all".to_owned()]);
        let with = refused_by_llvm(&words, features);
        let fewer: &[String] =
            if features.first().is_some_and(|it| it == "sve2") { &["sve".to_owned()] } else { &[] };
        let without = refused_by_llvm(&words, fewer);
        for (index, (code, lifted)) in all.iter().enumerate().filter(|it| !never.contains(&it.0)) {
            // LLVM shows a system register that it does not know by its numbers.
            let is_system =
                matches!(lifted.mnemonic(), "mrs" | "msr" | "dc" | "sb" | "wfet" | "wfit");
            let check = match () {
                _ if with.contains(&index) => Err(format!("needs more than {features:?}")),
                _ if !features.is_empty() && !without.contains(&index) && !is_system => {
                    Err(format!("does not need {features:?}"))
                }
                _ => Ok(()),
            };
            findings.note(lifted, code, check);
        }
    }
    findings.assert_none();
}

#[test]
fn tables_of_words_are_searched_word_by_word() {
    use crate::machine::{has_stem, is_listed};
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..20_000 {
        let mut text = |letters: &str, most| {
            let length = random.usize(..most);
            String::from_iter(
                (0..length).filter_map(|_| random.choice(Vec::from_iter(letters.chars()))),
            )
        };
        let (table, name) = (text("ab \n", 12), text("ab", 5));
        let words = || table.split_ascii_whitespace();
        assert_eq!(is_listed(&table, &name), words().any(|it| it == name), "{table:?} {name}");
        assert_eq!(
            has_stem(&table, &name),
            words().any(|it| name.starts_with(it)),
            "{table:?} {name}"
        );
    }
}
