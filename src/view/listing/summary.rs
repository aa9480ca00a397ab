//! What a function comes to: its instructions, its frame, its calls and its traps.

use std::collections::HashSet;

use serde::Serialize;

use super::decode::{Flow, parse_number};
use super::{Exit, Listing, Tokens};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Summary {
    pub instructions: usize,
    /// The stack that its prologue takes.
    pub frame_bytes: u64,
    /// Callees, tail calls included, once each.
    pub calls: Vec<String>,
    /// System calls, once each.
    pub traps: Vec<String>,
}

impl Listing {
    pub fn summary(&self) -> Summary {
        let mut summary = Summary {
            instructions: self.instruction_count(),
            frame_bytes: self.frame_bytes(),
            ..Summary::default()
        };
        let mut seen = HashSet::new();
        for exit in &self.exits {
            let (list, name) = match exit {
                Exit::Call(callee) => {
                    (&mut summary.calls, callee.as_ref().map(|(name, _)| &**name))
                }
                Exit::Trap(name) => (&mut summary.traps, name.as_deref()),
                Exit::Jump => continue,
            };
            let name = name.unwrap_or("(unknown)");
            if seen.insert((std::mem::discriminant(exit), name)) {
                list.push(name.to_owned());
            }
        }
        summary
    }

    /// A prologue need not come first: an early return may skip it.
    fn frame_bytes(&self) -> u64 {
        let growth = |line| stack_growth(self.tokens(line));
        let prologue = self.lines.iter().skip_while(|line| growth(line).is_none());
        prologue.take_while(|line| line.flow == Flow::Next).filter_map(growth).sum()
    }
}

fn stack_growth(tokens: Tokens<'_>) -> Option<u64> {
    let operands = tokens.before;
    let bytes = match tokens.mnemonic {
        "push" => 8,
        "sub" => {
            let amount = operands.strip_prefix("rsp, ").or(operands.strip_prefix("sp, sp, "))?;
            match amount.strip_suffix(", lsl #12") {
                Some(pages) => parse_number(pages)? << 12,
                None => parse_number(amount)?,
            }
        }
        "add" => -parse_number(operands.strip_prefix("rsp, ")?)?,
        _ => -parse_number(operands.strip_suffix("]!")?.split_once("[sp, ")?.1)?,
    };
    u64::try_from(bytes).ok()
}
