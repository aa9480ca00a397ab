//! The IR of an instruction does what the processor does.
//!
//! Each instruction runs on a pair of random states that agree on most of what the IR reads, and
//! on nothing else. Whatever the IR states exactly must match, which includes all that it leaves
//! untouched. Whatever it leaves opaque must be the same in both runs if its inputs were.

use std::collections::BTreeSet;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::interpreter::{Access, Machine, TESTS, Value};
use super::processor::{CODE, DATA, FLAGS, MEMORY, Processor, State};
use super::{Findings, reads, samples, writes};
use crate::base::arch::Arch;
use crate::machine::Lifted;
use crate::machine::abi::THREAD_POINTER;
use crate::machine::ir::{Flow, Operand, Reg};
use crate::machine::lanes::repeated;
use crate::machine::register_name;

const RCX: Reg = Reg::general(1);

struct Case {
    code: Vec<u8>,
    instruction: Lifted,
    states: [State; 2],
}

/// One run of an instruction: what the IR says, and what the processor did.
struct Outcome<'a> {
    expected: Machine,
    next: Option<u64>,
    actual: &'a State,
}

#[test]
fn x86_64_effects_match_the_processor() {
    check(Arch::X86_64, 500);
}

#[test]
fn aarch64_effects_match_the_processor() {
    check(Arch::Aarch64, 600);
}

fn check(arch: Arch, fewest_mnemonics: usize) {
    let (processor, mut findings) = (Processor::new(arch), Findings::default());
    let (mut runs, mut mnemonics) = (0, BTreeSet::new());
    let library = samples::library(arch, "libc.so.6");
    for seed in 0..samples::effort() {
        let mut rng = Rng::with_seed(seed as u64);
        let mut codes: Vec<_> =
            (0..150_000).map(|_| samples::random_code(arch, &mut rng)).collect();
        codes.extend((0..20_000).map(|_| library[rng.usize(..library.len())].0.clone()));
        let cases = cases(&processor, codes, &mut rng);
        let results = processor.run(cases.iter().flat_map(|case| &case.states));
        for (case, results) in cases.iter().zip(results.chunks(2)) {
            if results.iter().any(State::faulted) {
                findings.note(
                    &case.instruction,
                    &case.code,
                    Err("touches other memory".to_owned()),
                );
            }
            // An instruction that this processor lacks, or a division that overflows, traps.
            if results.iter().all(|result| result.pc() != CODE) {
                findings.note(&case.instruction, &case.code, compare(&processor, case, results));
                mnemonics.insert(case.instruction.mnemonic().to_owned());
                runs += 2;
            }
        }
    }
    println!("{arch}: {runs} runs of {} mnemonics", mnemonics.len());
    findings.assert_none();
    assert!(mnemonics.len() >= fewest_mnemonics);
}

/// A few cases for each form of instruction among `codes`.
fn cases(processor: &Processor, codes: Vec<Vec<u8>>, rng: &mut Rng) -> Vec<Case> {
    let mut seen = FxHashMap::default();
    let case = |mut code: Vec<u8>| {
        let instruction = super::lift(processor.arch, &code, CODE).filter(can_run)?;
        code.truncate(instruction.size().into());
        let is_memory = instruction.form.text.operands().contains('[');
        let count = seen.entry((instruction.mnemonic().to_owned(), is_memory)).or_insert(0);
        if *count == 6 {
            return None;
        }
        let first = state_within_memory(processor, &instruction, &code, rng)?;
        let second = vary(processor, &instruction, &first, rng);
        stray_access(processor, &instruction, &second).is_none().then(|| {
            *count += 1;
            Case { code, instruction, states: [first, second] }
        })
    };
    codes.into_iter().filter_map(case).collect()
}

/// Whether control stays among the traps, and the stepping program survives.
fn can_run(instruction: &Lifted) -> bool {
    let ends_in_trap = match instruction.flow {
        Flow::Next => true,
        Flow::Branch { target, .. } | Flow::Jump(Operand::Const(target)) => {
            !(CODE..instruction.end()).contains(&target)
        }
        _ => false,
    };
    let harms_program = writes(instruction).contains(&THREAD_POINTER)
        || instruction.mnemonic().ends_with("popfq")
        || instruction.mnemonic().ends_with("xbegin");
    // Cache maintenance needs a mapped address, which the IR does not mention.
    let flushes =
        ["clflush", "clwb", "dc", "ic"].iter().any(|stem| instruction.mnemonic().starts_with(stem));
    // qemu 7.2 extends the sign of this 16-bit result, where the architecture zeroes the rest.
    let is_emulated_wrongly =
        instruction.mnemonic() == "fcvtzs" && instruction.form.text.operands().starts_with('h');
    ends_in_trap && !(instruction.is_unknown() || harms_program || flushes || is_emulated_wrongly)
}

/// A word of one of several kinds: uniform bits, corner cases, small lanes, or round floats.
fn random_word(kind: u8, rng: &mut Rng) -> u64 {
    let small = |rng: &mut Rng| f32::from(rng.i8(-16..=16));
    match kind {
        0 | 1 => rng.u64(..),
        2 => repeated([0, 1, 0x7f, 0x80, 1 << 31, 1 << 63, !0][rng.usize(..7)], 1 << rng.u8(..4)),
        3 => rng.u64(..) & repeated(0x1f, 1 << rng.u8(..4)),
        4 => u64::from(small(rng).to_bits()) << 32 | u64::from(small(rng).to_bits()),
        _ => f64::from(small(rng)).to_bits(),
    }
}

/// A random state, with registers moved so that the instruction's addresses fall in its memory.
fn state_within_memory(
    processor: &Processor,
    instruction: &Lifted,
    code: &[u8],
    rng: &mut Rng,
) -> Option<State> {
    let (mut state, kind, read) = (State::new(code), rng.u8(..6), reads(instruction));
    state.0[FLAGS + 1..].fill_with(|| random_word(kind, rng));
    state.0[FLAGS] = rng.u64(..) & processor.flags_mask();
    let mut pointers = processor.slots.clone();
    pointers.retain(|(reg, _)| reg.is_general() && read.contains(reg));
    for _ in 0..8 {
        let Some(address) = stray_access(processor, instruction, &state) else {
            return Some(state);
        };
        let pointer = &mut state.0[rng.choice(&pointers)?.1];
        let target = DATA.start + 64 * rng.u64(1..4);
        *pointer = pointer.wrapping_add(target.wrapping_sub(address.known()?));
    }
    None
}

/// The address of an access that does not lie within the state's memory.
fn stray_access(processor: &Processor, instruction: &Lifted, state: &State) -> Option<Value> {
    let mut machine = processor.machine(state, 0);
    // The size of a repeated string operation wraps around for a count that no memory could hold.
    let is_repeated =
        instruction.form.text.operands().contains("[rdi]") && reads(instruction).contains(&RCX);
    let runs_away = is_repeated && machine.registers[RCX.index()].bits >> 60 != 0;
    machine.run(instruction);
    let is_inside = |access: &Access| {
        // SVE's accesses are sized for the longest vectors, and qemu is given the shortest.
        let size = if processor.arch == Arch::Aarch64 {
            access.size.bits.min(64)
        } else {
            access.size.bits
        };
        let starts = DATA.start..=DATA.end.saturating_sub(size);
        !runs_away && access.address.known().is_some_and(|at| starts.contains(&at))
    };
    machine.accesses.iter().find(|access| !is_inside(access)).map(|access| access.address)
}

/// A state that differs in all that the IR does not read, and in a little that it does.
fn vary(processor: &Processor, instruction: &Lifted, state: &State, rng: &mut Rng) -> State {
    let (mut varied, read) = (state.clone(), reads(instruction));
    for (reg, slot) in &processor.slots {
        if !read.contains(reg) || (!reg.is_general() && rng.u8(..8) == 0) {
            varied.0[*slot] = rng.u64(..);
        }
    }
    if !read.contains(&Reg::FLAGS) {
        varied.0[FLAGS] ^= processor.flags_mask();
    }
    varied.0[MEMORY]
        .iter_mut()
        .for_each(|word| *word ^= if rng.u8(..8) == 0 { rng.u64(..) } else { 0 });
    varied
}

fn compare(processor: &Processor, case: &Case, results: &[State]) -> Result<(), String> {
    let outcomes = [0, 1].map(|run| {
        let mut expected = processor.machine(&case.states[run], run as u64);
        Outcome { next: expected.run(&case.instruction), expected, actual: &results[run] }
    });
    let vector_words = results[0].vector_words();
    for &(reg, slot) in &processor.slots {
        if reg.as_vector().is_none_or(|(_, word)| word < vector_words) {
            let runs = outcomes
                .each_ref()
                .map(|run| (run.expected.registers[reg.index()], run.actual.0[slot]));
            compare_word(runs).map_err(|problem| {
                format!("{} ({reg:?}) {problem}", register_name(processor.arch, reg))
            })?;
        }
    }
    for (index, slot) in MEMORY.enumerate() {
        let runs = outcomes.each_ref().map(|run| (run.expected.memory[index], run.actual.0[slot]));
        compare_word(runs).map_err(|problem| format!("word {index} of memory {problem}"))?;
    }
    let flags = outcomes.each_ref().map(|run| {
        (run.expected.registers[Reg::FLAGS.index()], run.actual.0[FLAGS] & processor.flags_mask())
    });
    compare_flags(processor, flags).map_err(|problem| format!("the flags word {problem}"))?;
    outcomes.iter().try_for_each(|outcome| compare_decisions(processor, outcome))
}

/// What the IR expects of one word, and what it holds, in each of two runs.
fn compare_word(runs: [(Value, u64); 2]) -> Result<(), String> {
    for (expected, actual) in runs {
        if (expected.bits ^ actual) & !expected.inexact != 0 {
            return Err(format!("is {actual:#x}, not {:#x}", expected.bits));
        }
    }
    let [(first, first_actual), (second, second_actual)] = runs;
    // A hash of one or two bytes is too often equal by chance.
    if first == second && first.inexact.count_ones() >= 32 && first_actual != second_actual {
        return Err("depends on something that the IR does not read".to_owned());
    }
    Ok(())
}

/// As [`compare_word`], but x86's `mul` and others leave some flags undefined.
fn compare_flags(processor: &Processor, runs: [(Value, u64); 2]) -> Result<(), String> {
    let is_written = runs[0].0.known().is_none();
    if processor.arch == Arch::X86_64 && is_written { Ok(()) } else { compare_word(runs) }
}

fn compare_decisions(processor: &Processor, outcome: &Outcome) -> Result<(), String> {
    let answers =
        outcome.expected.answers.into_iter().zip(processor.answers(outcome.actual.0[FLAGS]));
    for (test, (expected, actual)) in TESTS.into_iter().zip(answers) {
        if expected.is_some_and(|expected| expected != actual) {
            return Err(format!("the test {test:?} is {actual}"));
        }
    }
    match (outcome.next, outcome.actual.pc()) {
        (Some(next), actual) if next != actual => {
            Err(format!("goes to {actual:#x}, not {next:#x}"))
        }
        _ => Ok(()),
    }
}
