//! Spares capstone the x86_64 instructions that differ from another only in their displacement or
//! their constant. Those are most of the encodings in a program.

use std::ops::Range;
use std::rc::Rc;

use super::length::Numbers;
use crate::base::arch::Arch;
use crate::machine::instruction::Form;
use crate::machine::text::{Draft, TextBuf, push_magnitude};
use crate::machine::{Action, Decoder, Meaning};

/// The number that every relative has in the field.
const USUAL: i32 = 1;

pub(in crate::machine) fn derive(decoder: &mut Decoder, key: u128) -> Option<Rc<Form>> {
    let Numbers { displacement, constant } = Numbers::of(key)?;
    let displaced = displacement.and_then(|field| by_displacement(decoder, key, field));
    displaced.or_else(|| by_constant(decoder, key, constant?))
}

fn by_displacement(decoder: &mut Decoder, key: u128, field: Range<usize>) -> Option<Rc<Form>> {
    // capstone leaves out a zero.
    let offset = Some(number(key, &field)).filter(|it| !matches!(*it, 0 | USUAL | i32::MIN))?;
    let relative = decoder.relative(with_usual(key, &field))?;
    let usual = relative.text.borrow().head;
    let (before, after) = usual.split_at(usual.bytes().rposition(|byte| byte == b']')?);
    let mut text = Draft::EMPTY;
    text.push_str(before.strip_suffix(" + 1")?);
    text.push_str(if offset < 0 { " - " } else { " + " });
    push_magnitude(&mut text, offset.unsigned_abs().into());
    text.push_str(after);
    let mut meaning = relative.meaning;
    match (&mut meaning.memory, &mut meaning.action) {
        (Some(memory), _) => memory.offset = offset,
        (None, Action::AddConstant { amount, .. }) => *amount = offset,
        _ => {}
    }
    Some(twin_of(relative, key, meaning, &text))
}

fn by_constant(decoder: &mut Decoder, key: u128, field: Range<usize>) -> Option<Rc<Form>> {
    // How a negative one is printed depends on the instruction.
    let value = Some(number(key, &field)).filter(|&value| value > USUAL)?;
    let relative = decoder.relative(with_usual(key, &field))?;
    let mut text = Draft::EMPTY;
    text.push_str(relative.text.borrow().head.strip_suffix('1')?);
    push_magnitude(&mut text, value.unsigned_abs().into());
    let mut meaning = relative.meaning;
    meaning.stack_growth *= value.unsigned_abs();
    if let Action::Constant(_, number)
    | Action::Compare(number)
    | Action::StoreConstant(number)
    | Action::AddConstant { amount: number, .. } = &mut meaning.action
    {
        *number = value;
    }
    Some(twin_of(relative, key, meaning, &text))
}

fn twin_of(relative: Rc<Form>, key: u128, meaning: Meaning, text: &Draft) -> Rc<Form> {
    let text = TextBuf::whole(text, relative.text.borrow().mnemonic);
    Rc::new(Form { twin: Some(relative), ..Form::new(Arch::X86_64, key, meaning, text) })
}

/// What a field of one byte or of four holds.
fn number(key: u128, field: &Range<usize>) -> i32 {
    let word = (key >> (8 * field.start)) as i32;
    if field.len() == 1 { (word as i8).into() } else { word }
}

fn with_usual(key: u128, field: &Range<usize>) -> u128 {
    let ones = (1 << (8 * field.len())) - 1;
    key & !(ones << (8 * field.start)) | (USUAL as u128) << (8 * field.start)
}
