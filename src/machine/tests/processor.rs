//! Runs instructions on the processor, or under qemu, through `tests/fixtures/isa/step.c`.

use std::io::{Seek, Write};
use std::ops::Range;
use std::process::Command;

use tempfile::TempDir;

use super::interpreter::{Machine, TESTS, Value};
use crate::base::arch::Arch;
use crate::machine::ir::{Reg, Test};

pub(super) const CODE: u64 = 0x2000_0000_0800;
pub(super) const DATA: Range<u64> = 0x7000_0800..0x7000_0a00;

// Where the fields of `struct step` are, in words.
const CODE_SIZE: usize = 2;
const PC: usize = 3;
const FAULTED: usize = 4;
const VECTOR_WORDS: usize = 5;
pub(super) const FLAGS: usize = 6;
const GENERAL: usize = 7;
const MASKS: usize = GENERAL + 32;
const VECTORS: usize = MASKS + 8;
pub(super) const MEMORY: Range<usize> = VECTORS + 256..VECTORS + 256 + 64;

/// A `struct step`.
#[derive(Clone)]
pub(super) struct State(pub Vec<u64>);

impl State {
    pub fn new(code: &[u8]) -> State {
        let mut words = vec![0; MEMORY.end];
        for (at, &byte) in code.iter().enumerate() {
            words[at / 8] |= u64::from(byte) << (at % 8 * 8);
        }
        words[CODE_SIZE] = code.len() as u64;
        State(words)
    }

    pub fn pc(&self) -> u64 {
        self.0[PC]
    }

    pub fn faulted(&self) -> bool {
        self.0[FAULTED] != 0
    }

    pub fn vector_words(&self) -> u16 {
        self.0[VECTOR_WORDS] as u16
    }
}

pub(super) struct Processor {
    pub arch: Arch,
    /// Each register that a state holds, with its place there.
    pub slots: Vec<(Reg, usize)>,
    /// The bits of the zero, sign, carry and overflow flags, then of any other arithmetic flags.
    flag_bits: &'static [u32],
    directory: TempDir,
}

impl Processor {
    pub fn new(arch: Arch) -> Processor {
        let (compiler, flag_bits): (_, &[u32]) = match arch {
            Arch::X86_64 => ("x86_64-linux-gnu-gcc", &[6, 7, 0, 11, 2, 4]),
            Arch::Aarch64 => ("aarch64-linux-gnu-gcc", &[30, 31, 29, 28]),
        };
        let directory = TempDir::new().unwrap();
        let status = Command::new(compiler)
            .args(["-O1", "-static", "-Wall", "-Wextra", "-Werror", "-o"])
            .arg(directory.path().join("step"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/isa/step.c"))
            .status();
        assert!(status.unwrap_or_else(|error| panic!("{compiler}: {error}")).success());
        Processor { arch, slots: slots(arch), flag_bits, directory }
    }

    pub fn flags_mask(&self) -> u64 {
        self.flag_bits.iter().map(|bit| 1 << bit).sum()
    }

    /// The answer that `flags` give to each of [`TESTS`].
    pub fn answers(&self, flags: u64) -> [bool; 12] {
        let [zero, negative, carry, overflow] =
            [0, 1, 2, 3].map(|n| flags >> self.flag_bits[n] & 1 == 1);
        let (below, less) = (carry == (self.arch == Arch::X86_64), negative != overflow);
        TESTS.map(|test| match test {
            Test::Equal => zero,
            Test::NotEqual => !zero,
            Test::Below => below,
            Test::BelowOrEqual => below || zero,
            Test::Above => !below && !zero,
            Test::AboveOrEqual => !below,
            Test::Less => less,
            Test::LessOrEqual => less || zero,
            Test::Greater => !less && !zero,
            Test::GreaterOrEqual => !less,
            Test::Negative => negative,
            Test::NotNegative | Test::Other => !negative,
        })
    }

    /// The interpreter in the same state. Registers that a state lacks hold something inexact.
    pub fn machine(&self, state: &State, nonce: u64) -> Machine {
        let mut registers = vec![Value::hash_of(()); Reg::COUNT];
        for &(reg, slot) in &self.slots {
            registers[reg.index()] = Value::exact(state.0[slot]);
        }
        registers[Reg::FLAGS.index()] = Value::exact(state.0[FLAGS]);
        Machine {
            registers,
            answers: self.answers(state.0[FLAGS]).map(Some),
            memory_start: DATA.start,
            memory: state.0[MEMORY].iter().map(|&word| Value::exact(word)).collect(),
            accesses: Vec::new(),
            nonce,
        }
    }

    /// What each state becomes after its instruction.
    pub fn run<'a>(&self, states: impl Iterator<Item = &'a State>) -> Vec<State> {
        let mut bytes = Vec::new();
        for word in states.flat_map(|state| &state.0) {
            bytes.extend_from_slice(&word.to_le_bytes());
        }
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(&bytes).unwrap();
        input.rewind().unwrap();
        let output = self.command().stdin(input).output().expect("step and qemu should start");
        assert!(output.status.success(), "step: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(output.stdout.len(), bytes.len());
        let state = |record: &[u8]| {
            State(record.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
        };
        output.stdout.chunks(MEMORY.end * 8).map(state).collect()
    }

    fn command(&self) -> Command {
        let program = self.directory.path().join("step");
        if self.arch.name() == std::env::consts::ARCH {
            return Command::new(program);
        }
        let mut command = Command::new(format!("qemu-{}", self.arch));
        // Signing would change the spare bits of pointers, which the IR leaves out.
        let model = if self.arch == Arch::Aarch64 { "max,sve128=on,pauth=off" } else { "max" };
        command.args(["-cpu", model]).arg(program);
        command
    }
}

fn slots(arch: Arch) -> Vec<(Reg, usize)> {
    let (generals, masks, words) = if arch == Arch::X86_64 { (16, 8, 8) } else { (32, 0, 2) };
    let general = (0..generals).map(|n| (Reg::general(n), GENERAL + usize::from(n)));
    let masks = (0..masks).map(|n| (Reg::special(2 + n), MASKS + usize::from(n)));
    let vectors = (0..32).flat_map(|n| {
        (0..words).map(move |word| (Reg::vector(n, word), VECTORS + usize::from(n * 8 + word)))
    });
    general.chain(masks).chain(vectors).collect()
}
