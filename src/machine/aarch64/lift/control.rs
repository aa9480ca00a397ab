//! aarch64's branches, traps, hints and system registers.

use super::{Arg, FLOAT_CONTROL, LINK, Lift};
use crate::machine::FlowKind;
use crate::machine::aarch64::meaning::flow_of;
use crate::machine::abi::{SECOND_THREAD_POINTER, THREAD_POINTER};
use crate::machine::builder::{FLAGS, whole};
use crate::machine::ir::BinaryOp::And;
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Condition, Expr, Flow, Operand, Reg, Test};
use crate::machine::is_listed;

const NO_EFFECT: &str = "nop bti paciasp autiasp pacibsp autibsp paciaz autiaz pacibz autibz \
    pacia1716 autia1716 pacib1716 autib1716 xpaclri dmb dsb isb sb csdb ssbb pssbb esb psb tsb \
    dgh yield wfe wfi sev sevl clrex ic";

/// The hint that newer processors read as `chkfeat x16`.
const CHECK_FEATURES: u64 = 40;

/// The most that `dc zva` may clear. It clears the aligned block around its address.
const LARGEST_ZEROED_BLOCK: u64 = 2048;

/// The test that a condition code names. `al` and `nv` are not tests.
pub(super) fn condition(name: &str) -> Option<Test> {
    Some(match name {
        "eq" => Test::Equal,
        "ne" => Test::NotEqual,
        "lo" => Test::Below,
        "ls" => Test::BelowOrEqual,
        "hi" => Test::Above,
        "hs" => Test::AboveOrEqual,
        "lt" => Test::Less,
        "le" => Test::LessOrEqual,
        "gt" => Test::Greater,
        "ge" => Test::GreaterOrEqual,
        "mi" => Test::Negative,
        "pl" => Test::NotNegative,
        "vs" | "vc" => Test::Other,
        _ => return None,
    })
}

/// Whether the word is in the class of branches and exceptions, less the system instructions.
pub(super) fn may_transfer_control(word: u32) -> bool {
    word >> 26 & 0b111 == 0b101 && word >> 22 != 0b11_0101_0100
}

impl Lift<'_> {
    pub(super) fn control(&self) -> Option<()> {
        match self.name {
            "mrs" => self.read_system_register(),
            "msr" => self.write_system_register(),
            "dc" => self.maintain_cache(),
            "hint" => {
                if self.immediate(0)? == CHECK_FEATURES {
                    self.ir.set(Reg::general(16), Expr::Opaque(vec![whole(Reg::general(16))]));
                }
                Some(())
            }
            name => match self.flow() {
                Some(flow) => {
                    self.ir.go(flow);
                    Some(())
                }
                None => is_listed(NO_EFFECT, name).then_some(()),
            },
        }
    }

    fn flow(&self) -> Option<Flow> {
        Some(match (flow_of(self.name, &self.args), self.name) {
            (FlowKind::Call, _) => match self.read(0)? {
                // The call overwrites the link register.
                target if target == whole(LINK) => Flow::Call(self.ir.saved(target)),
                target => Flow::Call(target),
            },
            (FlowKind::Jump, _) => Flow::Jump(self.read(0)?),
            (FlowKind::Next, _) | (FlowKind::Return, "eret") => return None,
            (FlowKind::Return, _) => Flow::Return,
            (FlowKind::SystemCall, _) => Flow::SystemCall,
            (FlowKind::Stop, _) => Flow::Stop,
            (FlowKind::Branch, "cbz" | "cbnz") => self.branch_on(self.read(0)?, self.immediate(1)?),
            (FlowKind::Branch, "tbz" | "tbnz") => {
                let bit = Const(1u64.checked_shl(self.immediate(1)? as u32)?);
                self.branch_on(
                    self.ir.binary(And, self.size(0)?, self.read(0)?, bit),
                    self.immediate(2)?,
                )
            }
            (FlowKind::Branch, name) => {
                let test = condition(name.split_once('.')?.1)?;
                Flow::Branch { condition: Condition::Flags(test), target: self.immediate(0)? }
            }
        })
    }

    fn branch_on(&self, value: Operand, target: u64) -> Flow {
        match (value, self.name.ends_with("nz")) {
            (Operand::Place(place), false) => {
                Flow::Branch { condition: Condition::Zero(place), target }
            }
            (Operand::Place(place), true) => {
                Flow::Branch { condition: Condition::NonZero(place), target }
            }
            // The only constant here is the zero register.
            (Const(_), false) => Flow::Jump(Const(target)),
            (Const(_), true) => Flow::Next,
        }
    }

    fn system_register(&self, index: usize) -> Option<String> {
        let Arg::Name(name) = self.arg(index)? else { return None };
        Some(name.to_ascii_lowercase())
    }

    fn read_system_register(&self) -> Option<()> {
        self.put(match self.system_register(1)?.as_str() {
            "tpidr_el0" => Expr::Copy(whole(THREAD_POINTER)),
            "tpidrro_el0" => Expr::Copy(whole(SECOND_THREAD_POINTER)),
            "nzcv" => Expr::Opaque(vec![FLAGS]),
            "fpcr" | "fpsr" => Expr::Opaque(vec![whole(FLOAT_CONTROL)]),
            // These report in the flags whether they had a random number to give.
            "rndr" | "rndrrs" => {
                self.ir.opaque_flags(&[]);
                Expr::Opaque(Vec::new())
            }
            _ => Expr::Opaque(Vec::new()),
        })
    }

    fn write_system_register(&self) -> Option<()> {
        let (ir, value) = (self.ir, self.read(1)?);
        match self.system_register(0)?.as_str() {
            "tpidr_el0" => _ = ir.set(THREAD_POINTER, Expr::Copy(value)),
            "nzcv" => ir.opaque_flags(&[value]),
            "fpcr" | "fpsr" => {
                ir.set(FLOAT_CONTROL, Expr::Opaque(vec![whole(FLOAT_CONTROL), value]));
            }
            _ => return None,
        }
        Some(())
    }

    fn maintain_cache(&self) -> Option<()> {
        match self.system_register(0)?.as_str() {
            "zva" | "gzva" => {
                let block =
                    self.ir.binary(And, 8, self.read(1)?, Const(!(LARGEST_ZEROED_BLOCK - 1)));
                self.ir.store_opaque(block, Const(LARGEST_ZEROED_BLOCK), &[]);
                Some(())
            }
            operation => is_listed("cvac cvau cvap cvadp civac gva", operation).then_some(()),
        }
    }
}
