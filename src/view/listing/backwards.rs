//! The tables that code walks from their ends, so that the address which it takes lies past them.

use super::lines::LineWriter;
use super::names::{Names, Reference};
use crate::flow::Item;
use crate::machine::ir::{BinaryOp, Effect, Expr, Operand, Reg};
use crate::machine::{Action, Register};

/// How far before a table's use its index may be set.
const FARTHEST_START: usize = 12;

impl LineWriter<'_, '_, '_> {
    /// Adds a hash of the constant before `found`, if the item at `index` may reach back into that.
    pub(super) fn with_table_behind(&mut self, index: usize, found: Reference) -> Reference {
        let is_behind = self.names.compares_literals()
            && found.address.checked_sub(1).is_some_and(|last| self.names.is_constant(last))
            && self.tables.binary_search(&found.address).is_err()
            && self.goes_back(index);
        let hash = is_behind.then(|| self.names.table_before(found.address)).flatten();
        found.with_hash(hash)
    }

    fn goes_back(&self, index: usize) -> bool {
        let meaning = self.body.items[index].meaning();
        if let Some(memory) = meaning.memory {
            // LLVM counts up to zero, from the table's end.
            let mut earlier = self.body.items[..index].iter().rev().take(FARTHEST_START);
            return earlier.any(|it| {
                matches!(it.meaning().action, Action::Constant(register, ..0)
                    if [memory.base, memory.index].contains(&Some(register)))
            });
        }
        let readers = self.body.readers_by(index, Item::reads);
        readers.into_iter().any(|(item, register)| takes_off(item, register))
    }
}

/// Whether it works out a lower address from the one in `register`.
fn takes_off(item: &Item, register: Register) -> bool {
    let lowers = |effect: &Effect| match *effect {
        Effect::Assign { value: Expr::Binary(op, left, right), .. } => {
            let is_negative = matches!(right, Operand::Const(amount) if (amount as i64) < 0);
            left.reg() == Some(Reg::general(register.into()))
                && (op == BinaryOp::Add && is_negative || op == BinaryOp::Sub && !is_negative)
        }
        _ => false,
    };
    let meaning = item.meaning();
    let is_comparison = meaning.writes == 0 && meaning.memory.is_none();
    !is_comparison && item.lift().is_some_and(|it| it.effects.iter().any(lowers))
}

impl Names<'_, '_> {
    /// From its symbol, or else from the last place before `end` that anything refers to.
    fn table_before(&mut self, end: u64) -> Option<String> {
        let image = self.image();
        let named = image.symbol_start(end - 1).or_else(|| image.last_referenced(end));
        let start = named.or_else(|| self.pieces()?.start_before(image, end))?;
        self.contents_hash(start..end)
    }
}
