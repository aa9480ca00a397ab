//! Spares capstone the x86_64 instructions that differ from another only in their displacement.
//! Fields of structures and slots of frames make those half of all the encodings in a program.

use std::rc::Rc;

use super::length::displacement;
use crate::base::arch::Arch;
use crate::machine::decoder::new_form;
use crate::machine::instruction::Form;
use crate::machine::text::{TextBuf, push_magnitude};
use crate::machine::{Action, Decoder, Kind};

/// The displacement that every relative has, and how its operand then ends.
const USUAL: i32 = 1;
const USUAL_TEXT: &str = " + 1]";

pub(in crate::machine) fn derive(decoder: &mut Decoder, bytes: &[u8]) -> Option<Rc<Form>> {
    let field = displacement(bytes)?;
    let offset = match bytes[field.clone()] {
        [byte] => i32::from(byte as i8),
        ref word => i32::from_le_bytes(word.try_into().ok()?),
    };
    // capstone leaves out a zero.
    if matches!(offset, 0 | USUAL | i32::MIN) {
        return None;
    }
    let mut relative = [0; 16];
    relative[..bytes.len()].copy_from_slice(bytes);
    relative[field.clone()].copy_from_slice(&USUAL.to_le_bytes()[..field.len()]);
    let relative = decoder.decode(&relative[..bytes.len()], 0);
    let mut meaning = *relative.meaning();
    if meaning.kind != Kind::Instruction || usize::from(relative.size()) != bytes.len() {
        return None;
    }

    let usual = relative.form.text.operands();
    let (before, after) = usual.split_at(usual.bytes().position(|byte| byte == b']')? + 1);
    let mut operands = String::with_capacity(usual.len() + 10);
    operands.push_str(before.strip_suffix(USUAL_TEXT)?);
    operands.push_str(if offset < 0 { " - " } else { " + " });
    push_magnitude(&mut operands, offset.unsigned_abs().into());
    operands.push(']');
    operands.push_str(after);
    match (&mut meaning.memory, &mut meaning.action) {
        (Some(memory), _) => memory.offset = offset,
        (None, Action::AddConstant { amount, .. }) => *amount = offset,
        _ => {}
    }
    Some(new_form(Arch::X86_64, bytes, meaning, TextBuf::new(relative.mnemonic(), &operands, None)))
}
