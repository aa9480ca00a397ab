//! x86_64's jumps, calls, traps and stack operations.

use super::registers::{RAX, RBP, RCX, RSP};
use super::{Arg, Lift};
use crate::machine::FlowKind;
use crate::machine::builder::{FLAGS, clearing, select, whole};
use crate::machine::ir::BinaryOp::{Add, Sub};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Condition, Expr, Flow, Operand, Place, Test};
use crate::machine::x86_64::meaning::flow_of;

/// The test that the end of a `jcc`, `setcc` or `cmovcc` mnemonic names.
pub(super) fn condition(suffix: &str) -> Option<Test> {
    Some(match suffix {
        "e" => Test::Equal,
        "ne" => Test::NotEqual,
        "b" => Test::Below,
        "be" => Test::BelowOrEqual,
        "a" => Test::Above,
        "ae" => Test::AboveOrEqual,
        "l" => Test::Less,
        "le" => Test::LessOrEqual,
        "g" => Test::Greater,
        "ge" => Test::GreaterOrEqual,
        "s" => Test::Negative,
        "ns" => Test::NotNegative,
        "o" | "no" | "p" | "np" => Test::Other,
        _ => return None,
    })
}

/// Whether an instruction that is not on the allow-list might not just fall through.
///
/// `std` counts too: it reverses the string instructions after it, which are lifted as running
/// forwards.
pub(super) fn may_transfer_control(mnemonic: &str) -> bool {
    const STEMS: [&str; 22] = [
        "j", "ljmp", "call", "lcall", "ret", "iret", "loop", "int", "sys", "ud", "xbegin", "rsm",
        "vmcall", "vmmcall", "vmlaunch", "vmresume", "vmrun", "vmfunc", "skinit", "encl", "getsec",
        "std",
    ];
    STEMS.iter().any(|stem| mnemonic.starts_with(stem))
}

impl Lift<'_> {
    pub(super) fn control(&self) -> Option<()> {
        // Processors disagree on 16-bit branches, and no compiler makes 16-bit pushes.
        if self.prefixes.is_narrow() {
            return None;
        }
        match self.name {
            "push" => self.push(self.read(0)?),
            "pop" => self.put(Expr::Copy(self.pop()))?,
            "leave" => {
                self.ir.set(RSP, Expr::Copy(whole(RBP)));
                self.ir.set(RBP, Expr::Copy(self.pop()));
            }
            "pushfq" => self.push(self.ir.opaque(&[FLAGS])),
            "popfq" => self.ir.opaque_flags(&[self.pop()]),
            _ => self.ir.go(self.flow()?),
        }
        Some(())
    }

    fn push(&self, value: Operand) {
        let value = if value == whole(RSP) { self.ir.saved(value) } else { value };
        let top = self.ir.set(RSP, Expr::Binary(Sub, whole(RSP), Const(8)));
        self.ir.store(top, value, 8);
    }

    fn pop(&self) -> Operand {
        let value = self.ir.load(whole(RSP), 8);
        self.ir.set(RSP, Expr::Binary(Add, whole(RSP), Const(8)));
        value
    }

    fn flow(&self) -> Option<Flow> {
        Some(match flow_of(self.name) {
            FlowKind::Call if self.name == "call" => Flow::Call(self.near_target()?),
            FlowKind::Jump if self.name == "jmp" => Flow::Jump(self.near_target()?),
            FlowKind::Return
                if self.name == "ret" && matches!(self.args(), [] | [Arg::Immediate(0)]) =>
            {
                Flow::Return
            }
            FlowKind::SystemCall => Flow::SystemCall,
            FlowKind::Stop => Flow::Stop,
            // Far transfers, and returns that pop their arguments.
            FlowKind::Next | FlowKind::Call | FlowKind::Jump | FlowKind::Return => return None,
            FlowKind::Branch => {
                let Arg::Immediate(target) = self.arg(0)? else { return None };
                Flow::Branch { condition: self.branch_condition()?, target }
            }
        })
    }

    fn near_target(&self) -> Option<Operand> {
        match self.arg(0)? {
            Arg::Immediate(target) => Some(Const(target)),
            arg if arg.size() == 8 => self.read(0),
            _ => None,
        }
    }

    fn branch_condition(&self) -> Option<Condition> {
        let counter = Place::low(RCX, self.prefixes.address_size());
        Some(match self.name {
            "jrcxz" | "jecxz" => Condition::Zero(counter),
            "loop" | "loope" | "loopne" => self.count_down(counter),
            // An aborted transaction is undone, and resumes at the target with a status in `eax`.
            "xbegin" => {
                self.ir.set(RAX, Expr::Opaque(vec![whole(RAX)]));
                Condition::Flags(Test::Other)
            }
            name => Condition::Flags(condition(name.strip_prefix('j')?)?),
        })
    }

    fn count_down(&self, counter: Place) -> Condition {
        let decrement = Expr::Binary(Sub, Operand::Place(counter), Const(1));
        let left = self.ir.assign(clearing(RCX, counter.size), decrement);
        let Some(test) = condition(&self.name["loop".len()..]) else {
            return Condition::NonZero(counter);
        };
        let both = self.ir.temp();
        self.ir.set(both, select(test, left, Const(0)));
        Condition::NonZero(Place::word(both))
    }
}
