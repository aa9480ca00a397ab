//! What a call of Rust's `format!` makes, where its arguments are constants.

use std::collections::BTreeMap;

use super::text_at;
use crate::analysis::values::{Location, Terms, Value};
use crate::image::{Image, demangle};
use crate::machine::ir::{mask, sign_extend};

/// The byte that stands for a plain `{}` in a template, since Rust 1.93.
const PLACEHOLDER: u8 = 0xc0;

/// What a function has stored so far, and how many bytes of it.
pub(super) struct Memory<'a> {
    pub image: &'a Image<'a>,
    pub terms: &'a Terms,
    pub stored: BTreeMap<Location, (Value, u8)>,
}

impl Memory<'_> {
    fn load(&self, address: Value, offset: i64, size: u8) -> Option<Value> {
        let address = self.terms.plus(address, offset);
        match self.terms.as_constant(address) {
            Some(fixed) => Some(self.terms.constant(self.image.constant_at(fixed, size)?)),
            None => self
                .stored
                .get(&self.terms.locate(address))
                .filter(|it| it.1 >= size)
                .map(|it| it.0),
        }
    }

    fn number(&self, address: Value, offset: i64, size: u8) -> Option<u64> {
        Some(self.terms.as_constant(self.load(address, offset, size)?)? & mask(size))
    }

    /// A template is runs of text, each after its length, and placeholders. `arguments` points to
    /// pairs of a value's address and the function that shows it. What is not constant is left out.
    pub fn format(&self, template: Value, arguments: Value) -> Option<String> {
        let mut rest = self.image.read_only_at(self.terms.as_constant(template)?)?;
        let (mut text, mut next, mut is_whole) = (String::new(), 0, true);
        loop {
            rest = match *rest {
                [PLACEHOLDER, ref after @ ..] => {
                    let shown = self.shown(arguments, next);
                    is_whole &= shown.is_some();
                    text.extend(shown);
                    next += 16;
                    after
                }
                [length @ 1..0x80, ref after @ ..] => {
                    let (piece, after) = after.split_at_checked(length.into())?;
                    text +=
                        str::from_utf8(piece).ok().filter(|it| !it.contains(char::is_control))?;
                    after
                }
                _ => {
                    // What only separates the parts that are left out is no name.
                    let is_name = is_whole || text.contains(char::is_alphanumeric);
                    return Some(text.trim().to_owned()).filter(|it| is_name && !it.is_empty());
                }
            };
        }
    }

    fn shown(&self, arguments: Value, offset: i64) -> Option<String> {
        let address = self.load(arguments, offset, 8)?;
        let function =
            demangle(self.image.names_at(self.number(arguments, offset + 8, 8)?).first()?);
        let is_integer = |word: &&str| {
            word.starts_with(['i', 'u']) && ["8", "16", "32", "64", "size"].contains(&&word[1..])
        };
        let Some(integer) = function
            .split(|it: char| !it.is_alphanumeric())
            .find(is_integer)
            .filter(|_| !function.contains('&'))
        else {
            let is_reference = function.starts_with("<&");
            return text_at(
                self.image,
                self.number(address, 0, 8).filter(|_| is_reference)?,
                self.number(address, 8, 8)?,
            );
        };
        let size = integer[1..].parse::<u8>().map_or(8, |bits| bits / 8);
        let number = self.number(address, 0, size)?;
        Some(if integer.starts_with('i') {
            sign_extend(number, size).to_string()
        } else {
            number.to_string()
        })
    }
}
