//! Tells a jump that continues a function elsewhere from a tail call.

use std::ops::Range;

use super::Code;
use crate::image::cold_part_owner;
use crate::machine::{FlowKind, Instruction};

impl Code<'_> {
    /// If a jump to `target`, outside the function, goes on with that function's own work: where,
    /// past any stub. That is in a cold part, or in the middle of another function.
    pub fn continuation(&self, target: u64) -> Option<u64> {
        let address = self.past_stubs(target);
        self.image.code_at(address)?;
        let function = self.image.declared_range(address).filter(|it| it.start == address);
        function.is_none_or(|function| self.is_fragment(function)).then_some(address)
    }

    /// Whether a function is a piece that was split from another.
    pub fn is_fragment(&self, function: Range<u64>) -> bool {
        self.fragments.get_or(function.start, || match &self.image.names_at(function.start)[..] {
            [] => self.rejoins(function),
            names => names.iter().any(|name| cold_part_owner(name).is_some()),
        })
    }

    /// Whether it jumps into the middle of a later function. Linkers put cold parts first, and in
    /// a stripped file only this tells one from a function.
    fn rejoins(&self, function: Range<u64>) -> bool {
        let is_in_later = |target: u64| {
            let home = self.image.function_range(target);
            home.is_some_and(|home| home.start != target && home.start > function.start)
        };
        let mut address = self.next_turn(function.start, function.end);
        while address < function.end
            && let Ok(turn) = self.instruction_at(address)
        {
            let meaning = turn.meaning();
            let is_jump = matches!(meaning.flow, FlowKind::Jump | FlowKind::Branch)
                && meaning.memory.is_none();
            if turn.target.is_some_and(|it| is_jump && !function.contains(&it) && is_in_later(it)) {
                return true;
            }
            address = self.next_turn(turn.end(), function.end);
        }
        false
    }

    /// Whether there is more than padding from `address` to the end of the function at `home`.
    /// If not, the call before it does not come back.
    pub fn goes_on_at(&self, home: &Range<u64>, address: u64) -> bool {
        let is_filler = |instruction: Instruction| {
            instruction.is_padding() && instruction.meaning().flow == FlowKind::Next
        };
        home.is_empty() || !self.sweep(address..home.end, &[]).all(|next| next.is_ok_and(is_filler))
    }
}
