//! The addresses that code works out from one that it has put in a register.

use rustc_hash::FxHashSet;

use super::{Body, Item, Referent};
use crate::machine::ir::Effect;
use crate::machine::{Action, FlowKind};

/// How many instructions in a row may work an address out from another.
const MOST_DERIVED: usize = 4;

pub(crate) struct Derived<'b> {
    pub item: &'b Item,
    /// Without any index.
    pub address: u64,
    pub is_indexed: bool,
    /// Whether the item loads or stores there, and does not only work it out.
    pub is_access: bool,
}

impl Body {
    /// From the `anchor` that the item at `index` takes, by a distance or an index.
    pub fn derived_from(&self, index: usize, anchor: u64) -> Vec<Derived<'_>> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![(index, anchor, false, MOST_DERIVED)];
        while let Some((index, base, is_indexed, steps)) = pending.pop() {
            let at = |distance: i32| base.wrapping_add_signed(distance.into());
            for (item, register) in self.readers_by(index, Item::reads) {
                let (meaning, own) = (item.meaning(), self.index_of(item.address));
                // What adds its own low bits to a page is reached only by a path that never runs.
                if own.is_some_and(|it| {
                    matches!(self.referent_at(it as usize), Some(Referent::LowBitsOf(_)))
                }) {
                    continue;
                } else if let Some(it) = meaning.memory {
                    if [it.base, it.index].contains(&Some(register)) {
                        let is_indexed = is_indexed || it.index.is_some();
                        found.push(Derived {
                            item,
                            address: at(it.offset),
                            is_indexed,
                            is_access: true,
                        });
                    }
                    continue;
                }
                let (address, is_indexed) = match meaning.action {
                    Action::Copy { .. } => continue,
                    Action::AddConstant { amount, .. } => (at(amount), is_indexed),
                    _ if item.flow == FlowKind::Next && meaning.writes != 0 => (base, true),
                    _ => continue,
                };
                found.push(Derived { item, address, is_indexed, is_access: false });
                // A pointer that steps through a table in a loop would go on without end.
                let next = own.filter(|&it| steps > 1 && seen.insert(it));
                pending.extend(next.map(|it| (it as usize, address, is_indexed, steps - 1)));
            }
        }
        found
    }
}

impl Item {
    /// What it loads or stores. A pair of registers takes twice the size of its operand.
    pub fn bytes_moved(&self) -> u64 {
        let size = |effect: &Effect| match *effect {
            Effect::Load { to, .. } => u64::from(to.place.size),
            Effect::Store { size, .. } => size.into(),
            _ => 0,
        };
        let parts = self.lift().map_or(0, |it| it.effects.iter().map(size).sum());
        parts.max(self.meaning().memory.map_or(0, |it| it.size.into()))
    }
}
