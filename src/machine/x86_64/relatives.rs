//! Spares capstone the x86_64 instructions that differ from another only in their displacement or
//! their constant. Those are most of the encodings in a program.

use std::ops::Range;
use std::rc::Rc;

use super::length::{constant, displacement};
use crate::base::arch::Arch;
use crate::machine::decoder::new_form;
use crate::machine::instruction::Form;
use crate::machine::text::{TextBuf, push_magnitude};
use crate::machine::{Action, Decoder, Instruction, Kind, Meaning};

/// The number that every relative has in the field.
const USUAL: i32 = 1;

pub(in crate::machine) fn derive(decoder: &mut Decoder, bytes: &[u8]) -> Option<Rc<Form>> {
    by_displacement(decoder, bytes).or_else(|| by_constant(decoder, bytes))
}

fn by_displacement(decoder: &mut Decoder, bytes: &[u8]) -> Option<Rc<Form>> {
    let field = displacement(bytes)?;
    // capstone leaves out a zero.
    let offset = number(&bytes[field.clone()]).filter(|it| !matches!(*it, 0 | USUAL | i32::MIN))?;
    let relative = relative(decoder, bytes, field)?;
    let usual = relative.form.text.operands();
    let (before, after) = usual.split_at(usual.bytes().position(|byte| byte == b']')? + 1);
    let mut operands = String::with_capacity(usual.len() + 10);
    operands.push_str(before.strip_suffix(" + 1]")?);
    operands.push_str(if offset < 0 { " - " } else { " + " });
    push_magnitude(&mut operands, offset.unsigned_abs().into());
    operands.push(']');
    operands.push_str(after);
    let mut meaning = *relative.meaning();
    match (&mut meaning.memory, &mut meaning.action) {
        (Some(memory), _) => memory.offset = offset,
        (None, Action::AddConstant { amount, .. }) => *amount = offset,
        _ => {}
    }
    Some(twin_of(relative, bytes, meaning, &operands))
}

fn by_constant(decoder: &mut Decoder, bytes: &[u8]) -> Option<Rc<Form>> {
    let field = constant(bytes)?;
    // How a negative one is printed depends on the instruction.
    let value = number(&bytes[field.clone()]).filter(|&value| value > USUAL)?;
    let relative = relative(decoder, bytes, field)?;
    let usual = relative.form.text.operands();
    let mut operands = String::with_capacity(usual.len() + 10);
    operands.push_str(usual.strip_suffix('1')?);
    push_magnitude(&mut operands, value.unsigned_abs().into());
    let mut meaning = *relative.meaning();
    meaning.stack_growth *= value.unsigned_abs();
    if let Action::Constant(_, number)
    | Action::Compare(number)
    | Action::StoreConstant(number)
    | Action::AddConstant { amount: number, .. } = &mut meaning.action
    {
        *number = value;
    }
    Some(twin_of(relative, bytes, meaning, &operands))
}

fn twin_of(relative: Instruction, bytes: &[u8], meaning: Meaning, operands: &str) -> Rc<Form> {
    let text = TextBuf::new(relative.mnemonic(), operands, None);
    Rc::new(Form { twin: Some(relative.form), ..new_form(Arch::X86_64, bytes, meaning, text) })
}

fn number(field: &[u8]) -> Option<i32> {
    match *field {
        [byte] => Some((byte as i8).into()),
        ref word => word.try_into().ok().map(i32::from_le_bytes),
    }
}

/// The instruction with [`USUAL`] in `field`.
fn relative(decoder: &mut Decoder, bytes: &[u8], field: Range<usize>) -> Option<Instruction> {
    let mut relative = [0; 16];
    relative[..bytes.len()].copy_from_slice(bytes);
    relative[field.clone()].copy_from_slice(&USUAL.to_le_bytes()[..field.len()]);
    let found = decoder.decode(&relative[..bytes.len()], 0);
    (found.meaning().kind == Kind::Instruction && usize::from(found.size()) == bytes.len())
        .then_some(found)
}
