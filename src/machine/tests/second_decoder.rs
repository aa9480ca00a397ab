//! The x86_64 lifter agrees with iced-x86 on lengths, control flow, and what is read and written.
//!
//! This reaches what execution cannot: calls, privileged instructions, addresses relative to the
//! program counter or a segment, and extensions that the processor at hand lacks.

use std::collections::BTreeSet;

use fastrand::Rng;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfo, InstructionInfoFactory, Mnemonic,
    OpAccess, Register, RflagsBits,
};

use super::interpreter::{Machine, Value};
use super::{Findings, reads, samples, writes};
use crate::base::arch::Arch;
use crate::machine::Lifted;
use crate::machine::abi::{SECOND_THREAD_POINTER, THREAD_POINTER};
use crate::machine::ir::{Effect, Expr, FlagSource, Flow, Operand, Reg};

const ADDRESS: u64 = 0x5555_0000_1000;

#[test]
fn libc_agrees() {
    check(samples::library(Arch::X86_64, "libc.so.6").into_iter().map(|(code, _)| code));
}

#[test]
fn random_encodings_agree() {
    let mut rng = Rng::with_seed(1);
    check((0..150_000 * samples::effort()).map(|_| samples::random_code(Arch::X86_64, &mut rng)));
}

fn check(codes: impl Iterator<Item = Vec<u8>>) {
    let mut factory = InstructionInfoFactory::new();
    let (mut findings, mut compared) = (Findings::default(), 0);
    for code in codes {
        let theirs = Decoder::with_ip(64, &code, ADDRESS, DecoderOptions::NONE).decode();
        if let Some(ours) =
            super::lift(Arch::X86_64, &code, ADDRESS).filter(|_| !theirs.is_invalid())
        {
            let pair = Pair { ours: &ours, theirs: &theirs, info: factory.info(&theirs) };
            findings.note(&ours, &code[..theirs.len()], pair.compare());
            compared += 1;
        }
    }
    println!("compared {compared} instructions");
    findings.assert_none();
    assert!(compared > 20_000);
}

struct Pair<'a> {
    ours: &'a Lifted,
    theirs: &'a iced_x86::Instruction,
    info: &'a InstructionInfo,
}

fn is_read(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

fn is_write(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

/// The first word of the IR's register for one of iced's.
fn translate(register: Register) -> Option<Reg> {
    let number = register.full_register().number() as u16;
    match register {
        Register::FS => Some(THREAD_POINTER),
        Register::GS => Some(SECOND_THREAD_POINTER),
        _ if register.is_gpr() => Some(Reg::general(number)),
        _ if register.is_vector_register() => Some(Reg::vector(number, 0)),
        _ if register.is_k() => Some(Reg::special(2 + number)),
        _ => None,
    }
}

/// The first word of each register, less the x87 unit and `mxcsr`, which iced does not list.
fn first_words(regs: Vec<Reg>) -> BTreeSet<Reg> {
    let first = |reg: Reg| reg.as_vector().map_or(reg, |(number, _)| Reg::vector(number, 0));
    regs.into_iter()
        .filter(|reg| !(Reg::special(10)..Reg::FLAGS).contains(reg))
        .map(first)
        .collect()
}

fn require_subset<T: Ord + std::fmt::Debug>(
    part: &BTreeSet<T>,
    all: &BTreeSet<T>,
    problem: &str,
) -> Result<(), String> {
    part.difference(all).next().map_or(Ok(()), |extra| Err(format!("{problem} {extra:x?}")))
}

impl Pair<'_> {
    fn compare(&self) -> Result<(), String> {
        if self.ours.flow == Flow::Unknown {
            return Ok(());
        }
        // capstone leaves out the operands of `ud0` and `ud1`, after which nothing runs.
        if usize::from(self.ours.size()) != self.theirs.len() && self.ours.flow != Flow::Stop {
            return Err(format!("is {} bytes long", self.ours.size()));
        }
        if !self.flows_agree() {
            return Err(format!(
                "flows as {:x?}, not {:?}",
                self.ours.flow,
                self.theirs.flow_control()
            ));
        }
        if self.ours.is_unknown() {
            let mut stack = self.their_registers(is_write);
            stack.retain(|&reg| reg == Reg::general(4));
            return require_subset(&stack, &first_words(writes(self.ours)), "misses a write to");
        }
        // The ABI describes what these do to the stack and to the kernel's registers.
        if matches!(self.ours.flow, Flow::Return | Flow::SystemCall | Flow::Stop) {
            return Ok(());
        }
        self.compare_registers()?;
        self.compare_memory()
    }

    fn flows_agree(&self) -> bool {
        let target = self.theirs.near_branch_target();
        match (self.ours.flow, self.theirs.flow_control()) {
            (Flow::Next, FlowControl::Next) | (Flow::Return, FlowControl::Return) => true,
            (Flow::Jump(ours), FlowControl::UnconditionalBranch)
            | (Flow::Call(ours), FlowControl::Call) => ours == Operand::Const(target),
            (Flow::Jump(ours), FlowControl::IndirectBranch)
            | (Flow::Call(ours), FlowControl::IndirectCall) => matches!(ours, Operand::Place(_)),
            (
                Flow::Branch { target: ours, .. },
                FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend,
            ) => ours == target,
            (Flow::SystemCall, _) => self.theirs.mnemonic() == Mnemonic::Syscall,
            (Flow::Stop, FlowControl::Exception | FlowControl::Interrupt) => true,
            (Flow::Stop, _) => self.theirs.mnemonic() == Mnemonic::Hlt,
            (Flow::Next, _) => matches!(self.theirs.mnemonic(), Mnemonic::Xabort | Mnemonic::Xend),
            _ => false,
        }
    }

    fn their_registers(&self, kind: fn(OpAccess) -> bool) -> BTreeSet<Reg> {
        let used = self.info.used_registers().iter().filter(|used| kind(used.access()));
        used.filter_map(|used| translate(used.register())).collect()
    }

    fn compare_registers(&self) -> Result<(), String> {
        use RflagsBits as F;
        let arithmetic = F::OF | F::SF | F::ZF | F::AF | F::CF | F::PF;
        let flags = |bits: u32| (bits & arithmetic != 0).then_some(Reg::FLAGS);
        let (mut read, mut written) =
            (self.their_registers(is_read), self.their_registers(is_write));
        read.extend(flags(self.theirs.rflags_read()));
        written.extend(flags(self.theirs.rflags_modified()));
        match self.theirs.mnemonic() {
            Mnemonic::Call => _ = written.remove(&Reg::general(4)),
            Mnemonic::Rdfsbase => _ = read.insert(THREAD_POINTER),
            Mnemonic::Rdgsbase => _ = read.insert(SECOND_THREAD_POINTER),
            _ => {}
        }
        let (our_reads, our_writes) =
            (first_words(reads(self.ours)), first_words(writes(self.ours)));
        // A vector that is copied onto itself has no effect in the IR.
        let mut changed = written.clone();
        changed.retain(|reg| self.is_opaque() || reg.as_vector().is_none() || !read.contains(reg));
        require_subset(&changed, &our_writes, "misses a write to")?;
        // Flags made from the old flags may be the old flags, as after a rotation by zero.
        written.extend(our_reads.get(&Reg::FLAGS));

        require_subset(&our_writes, &written, "makes up a write to")?;
        require_subset(&our_reads, &(&read | &written), "makes up a read of")?;
        // An exact effect may rightly ignore an operand, as `pxor xmm0, xmm0` does. A mask
        // makes such an effect look opaque.
        if self.is_opaque() && !self.ours.form.text.operands().contains("{k") {
            require_subset(&read, &(&our_reads | &our_writes), "misses a read of")?;
        }
        Ok(())
    }

    fn is_opaque(&self) -> bool {
        self.ours.effects.iter().any(|effect| {
            matches!(
                effect,
                Effect::Assign { value: Expr::Opaque(_), .. }
                    | Effect::SetFlags { source: FlagSource::Opaque(_), .. }
                    | Effect::StoreOpaque { .. }
            )
        })
    }

    fn compare_memory(&self) -> Result<(), String> {
        // iced gives no size for a repeated access, and leaves a bit's position out of its address.
        // It also counts flushing a cache line as reading it.
        use Mnemonic::{Bt, Btc, Btr, Bts, Clflush, Clflushopt, Clwb};
        if self.theirs.is_string_instruction()
            || matches!(self.theirs.mnemonic(), Bt | Btc | Btr | Bts | Clflush | Clflushopt | Clwb)
        {
            return Ok(());
        }
        let before = |reg: Reg| 0x0123_4567_89ab_cdef_u64.wrapping_mul(reg.index() as u64 + 1);
        let mut machine = Machine {
            registers: Reg::all().map(|reg| Value::exact(before(reg))).collect(),
            answers: [None; 12],
            memory_start: 0,
            memory: Vec::new(),
            accesses: Vec::new(),
            nonce: 0,
        };
        machine.run(self.ours);
        for (writing, kind) in [(false, is_read as fn(_) -> _), (true, is_write)] {
            let ours = machine.accesses.iter().filter(|access| access.is_write == writing);
            let ours = bytes(ours.map(|access| (access.address.bits, access.size.bits)));
            // A call's return address is the ABI's to describe.
            let is_described = !(writing && matches!(self.ours.flow, Flow::Call(_)));
            let theirs =
                self.info.used_memory().iter().filter(|used| is_described && kind(used.access()));
            let theirs = bytes(theirs.map(|used| {
                let address = used.virtual_address(0, |register, _, _| {
                    Some(translate(register).map_or(0, before))
                });
                (address.unwrap(), used.memory_size().size() as u64)
            }));
            if ours != theirs {
                let span =
                    |set: &BTreeSet<u64>| format!("{} bytes at {:x?}", set.len(), set.first());
                return Err(format!(
                    "accesses {}, not {} (writing: {writing})",
                    span(&ours),
                    span(&theirs)
                ));
            }
        }
        Ok(())
    }
}

fn bytes(accesses: impl Iterator<Item = (u64, u64)>) -> BTreeSet<u64> {
    accesses.flat_map(|(start, size)| (0..size).map(move |at| start.wrapping_add(at))).collect()
}
