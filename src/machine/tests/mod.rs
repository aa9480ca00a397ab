//! Checks of the decoder and the lifters against sources that share nothing with them.

mod execution;
mod interpreter;
mod libraries;
mod processor;
mod samples;
mod second_decoder;
mod shapes;
mod traits;

use std::collections::BTreeMap;

pub(crate) use samples::library_path;

use crate::base::arch::Arch;
use crate::machine::Lifted;
use crate::machine::ir::{Condition, Effect, Expr, FlagSource, Flow, Operand, Reg};

fn lift(arch: Arch, code: &[u8], address: u64) -> Option<Lifted> {
    code.first().and_then(|_| super::decode(arch, code, address).lift())
}

/// Disagreements, with one example for each mnemonic.
#[derive(Default)]
struct Findings(BTreeMap<Box<str>, String>);

impl Findings {
    fn note(&mut self, instruction: &Lifted, code: &[u8], check: Result<(), String>) {
        let Err(problem) = check else { return };
        let (mnemonic, operands) = (instruction.mnemonic(), instruction.form.text.operands());
        let example = || format!("{mnemonic} {operands} {code:02x?}: {problem}");
        self.0.entry(mnemonic.into()).or_insert_with(example);
    }

    fn assert_none(self) {
        let examples: Vec<_> = self.0.into_values().collect();
        assert!(examples.is_empty(), "{} disagree:\n{}", examples.len(), examples.join("\n"));
    }
}

fn condition_input(condition: Condition) -> Operand {
    match condition {
        Condition::Flags(_) => super::builder::FLAGS,
        Condition::Zero(place) | Condition::NonZero(place) => Operand::Place(place),
    }
}

fn expr_inputs(expr: &Expr) -> Vec<Operand> {
    match *expr {
        Expr::Copy(value) | Expr::Unary(_, value) => vec![value],
        Expr::SignExtend(place) => vec![Operand::Place(place)],
        Expr::Binary(_, left, right) | Expr::Lanewise { left, right, .. } => vec![left, right],
        Expr::Select { condition, then, otherwise } => {
            vec![condition_input(condition), then, otherwise]
        }
        Expr::Scramble(ref inputs) | Expr::Opaque(ref inputs) => inputs.clone(),
    }
}

fn effect_inputs(effect: &Effect) -> Vec<Operand> {
    match *effect {
        Effect::Assign { ref value, .. } => expr_inputs(value),
        Effect::Load { address, .. } => vec![address],
        Effect::Store { address, value, .. } => vec![address, value],
        Effect::SetFlags { ref source, .. } => match *source {
            FlagSource::Subtract(left, right) => vec![left, right],
            FlagSource::SubtractIf { .. } => effect.inputs().to_vec(),
            FlagSource::Logic(result) | FlagSource::Result(result) => vec![result],
            FlagSource::Opaque(ref inputs) => inputs.clone(),
        },
        Effect::LoadOpaque { address, size, .. } => vec![address, size],
        Effect::StoreOpaque { address, size, ref inputs, source } => {
            inputs.iter().copied().chain([address, size]).chain(source).collect()
        }
        Effect::Unknown => Vec::new(),
    }
}

/// The registers that an instruction reads, less its scratch words.
fn reads(instruction: &Lifted) -> Vec<Reg> {
    let steering = match instruction.flow {
        Flow::Jump(target) | Flow::Call(target) => Some(target),
        Flow::Branch { condition, .. } => Some(condition_input(condition)),
        _ => None,
    };
    let register = |operand| match operand {
        Operand::Place(place) if !place.reg.is_temp() => Some(place.reg),
        _ => None,
    };
    instruction
        .effects
        .iter()
        .flat_map(effect_inputs)
        .chain(steering)
        .filter_map(register)
        .collect()
}

/// The registers that an instruction writes, less its scratch words.
fn writes(instruction: &Lifted) -> Vec<Reg> {
    let written = |effect: &Effect| match *effect {
        Effect::Assign { to, .. } | Effect::Load { to, .. } => Some(to.place.reg),
        Effect::LoadOpaque { to, .. } => Some(to),
        Effect::SetFlags { .. } => Some(Reg::FLAGS),
        _ => None,
    };
    instruction.effects.iter().filter_map(written).filter(|reg| !reg.is_temp()).collect()
}
