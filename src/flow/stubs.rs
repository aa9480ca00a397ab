//! Code that only passes control on: PLT entries, Mach-O stubs, veneers and retpoline thunks.
//! They are told by what they do, so one rule covers every linker.

use rustc_hash::FxHashMap;

use super::Code;
use crate::image::Format;
use crate::machine::ir::{BinaryOp, Effect, Expr, Flow, Operand, Place, Reg, mask};
use crate::machine::{ReturnAddress, register_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stub {
    JumpTo(u64),
    /// A retpoline: it jumps to where a register points.
    JumpThrough(Reg),
    /// A return thunk.
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Known {
    Number(u64),
    /// What a register held at entry, plus a constant.
    Entry(Reg, u64),
}

/// Runs straight-line code on what is known without running the program.
struct Interpreter<'a> {
    code: &'a Code<'a>,
    registers: FxHashMap<Reg, Known>,
    /// What is just below the stack pointer of entry, once a call has pushed something there.
    pushed: Option<Known>,
}

impl Code<'_> {
    /// Where a call to `address` ends up, past linker stubs.
    pub fn past_stubs(&self, mut address: u64) -> u64 {
        const LONGEST_CHAIN: usize = 4;
        for _ in 0..LONGEST_CHAIN {
            let Some(Stub::JumpTo(next)) = self.stub_at(address) else { break };
            address = next;
        }
        address
    }

    pub fn stub_at(&self, address: u64) -> Option<Stub> {
        let run = || {
            if self.image.is_import(address) {
                return self.imported_thunk(self.image.names_at(address).first()?);
            }
            Interpreter { code: self, registers: FxHashMap::default(), pushed: None }.run(address)
        };
        self.stubs.get_or(address, run)
    }

    /// Compilers leave these to be defined elsewhere, and the name is the convention.
    fn imported_thunk(&self, name: &str) -> Option<Stub> {
        if name == "__x86_return_thunk" {
            return Some(Stub::Return);
        }
        let register = name.strip_prefix("__x86_indirect_thunk_")?;
        let mut all = (0..16).map(Reg::general);
        all.find(|&reg| register_name(self.image.arch(), reg) == register).map(Stub::JumpThrough)
    }
}

impl Interpreter<'_> {
    fn run(&mut self, start: u64) -> Option<Stub> {
        const LONGEST: usize = 8;
        let abi = self.code.target.abi;
        let mut address = start;
        for _ in 0..LONGEST {
            let instruction = self.code.instruction_at(address).ok()?.lift()?;
            for effect in instruction.effects.iter() {
                // A stub for a message loads its selector into the second argument.
                let sets_selector = effect.output() == Some(abi.arguments[1])
                    && self.code.image.format() == Format::MachO
                    && self.code.image.may_be_stray_stub(start);
                if !sets_selector {
                    self.apply(effect)?;
                }
            }
            address = match instruction.flow {
                Flow::Next => instruction.end(),
                // The stubs of a retpoline's table share their second half.
                Flow::Jump(Operand::Const(target))
                    if self.uses_scratch() && self.code.image.is_stub(target) =>
                {
                    target
                }
                Flow::Jump(target) => return self.jump(start, self.read(target)?),
                Flow::Call(Operand::Const(target))
                    if abi.return_address == ReturnAddress::OnStack && self.pushed.is_none() =>
                {
                    self.pushed = Some(Known::Number(instruction.end()));
                    self.registers.insert(abi.stack_pointer, self.below_entry());
                    target
                }
                Flow::Return => return self.return_from_thunk(),
                _ => return None,
            };
        }
        None
    }

    fn below_entry(&self) -> Known {
        Known::Entry(self.code.target.abi.stack_pointer, 8u64.wrapping_neg())
    }

    fn uses_scratch(&self) -> bool {
        self.code.target.abi.stub_scratch.iter().any(|reg| self.registers.contains_key(reg))
    }

    fn jump(&self, start: u64, target: Known) -> Option<Stub> {
        let Known::Number(target) = target else { return None };
        let code = self.code;
        let moves_stack = self.registers.contains_key(&code.target.abi.stack_pointer);
        // A function that is nothing but a tail call is still a function of the user's.
        let is_stub = self.uses_scratch()
            || code.image.declared_range(start).is_none()
            || code.image.may_be_stray_stub(start);
        (is_stub && !moves_stack).then_some(Stub::JumpTo(target))
    }

    fn return_from_thunk(&self) -> Option<Stub> {
        let stack_pointer = self.code.target.abi.stack_pointer;
        match (self.pushed?, *self.registers.get(&stack_pointer)?) {
            (_, Known::Entry(reg, 0)) if reg == stack_pointer => Some(Stub::Return),
            (Known::Entry(reg, 0), top) if top == self.below_entry() => {
                Some(Stub::JumpThrough(reg))
            }
            (Known::Number(target), top) if top == self.below_entry() && self.uses_scratch() => {
                Some(Stub::JumpTo(target))
            }
            _ => None,
        }
    }

    fn read(&self, operand: Operand) -> Option<Known> {
        let Place { reg, offset, size } = match operand {
            Operand::Const(number) => return Some(Known::Number(number)),
            Operand::Place(place) => place,
        };
        match self.registers.get(&reg).copied().unwrap_or(Known::Entry(reg, 0)) {
            Known::Number(word) => Some(Known::Number(word >> (offset * 8) & mask(size))),
            entry => (size == 8).then_some(entry),
        }
    }

    fn apply(&mut self, effect: &Effect) -> Option<()> {
        let abi = self.code.target.abi;
        let (to, value) = match *effect {
            Effect::Assign { to, ref value } => (to, self.evaluate(value, to.place.size)?),
            Effect::Load { to, address } => {
                let Known::Number(address) = self.read(address)? else { return None };
                (to, Known::Number(self.code.image.constant_at(address, to.place.size)?))
            }
            Effect::Store { address, value, size: 8 } if self.pushed.is_some() => {
                self.pushed = Some(self.read(value)?);
                return (self.read(address)? == self.below_entry()).then_some(());
            }
            Effect::SetFlags { .. } => return Some(()),
            _ => return None,
        };
        let Place { reg, offset, size } = to.place;
        if !(reg.is_temp() || reg == abi.stack_pointer || abi.stub_scratch.contains(&reg)) {
            return None;
        }
        let around = if to.clears_rest {
            Known::Number(0)
        } else {
            self.read(Operand::Place(Place::word(reg)))?
        };
        let word = match (value, around) {
            _ if size == 8 => value,
            (Known::Number(part), Known::Number(word)) => Known::Number(
                word & !(mask(size) << (offset * 8)) | (part & mask(size)) << (offset * 8),
            ),
            _ => return None,
        };
        self.registers.insert(reg, word);
        Some(())
    }

    fn evaluate(&self, expr: &Expr, size: u8) -> Option<Known> {
        match *expr {
            Expr::Copy(input) => self.read(input),
            Expr::Binary(op, left, right) => match (self.read(left)?, self.read(right)?) {
                (Known::Number(a), Known::Number(b)) => op.apply(size, a, b).map(Known::Number),
                (Known::Entry(reg, a), Known::Number(b)) if op == BinaryOp::Add => {
                    Some(Known::Entry(reg, a.wrapping_add(b)))
                }
                _ => None,
            },
            _ => None,
        }
    }
}
