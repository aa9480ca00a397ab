//! Says where each call, jump and trap leads.

use super::lines::LineWriter;
use super::names::{Naming, Purpose};
use super::{COMMENT_MARK, Exit};
use crate::analysis::Destination;
use crate::base::text::PushAll;
use crate::base::text::count;
use crate::flow::{Referent, Table};
use crate::machine::{FlowKind, Kind, Meaning};

impl LineWriter<'_, '_, '_> {
    /// Records where a call, jump or trap goes, with a note if its operand does not say.
    pub(super) fn note_exit(
        &mut self,
        index: usize,
        meaning: &Meaning,
        referent: Option<Referent>,
    ) {
        let item = &self.body.items[index];
        let resolved = self.exact.and_then(|exact| exact.known.get(&item.address));
        if let Some(table) = self.body.table_at(index as u32) {
            return self.push_cases(table);
        }
        if item.flow == FlowKind::SystemCall {
            return self.note_trap(index, referent, resolved);
        }
        let is_told = item.target.is_some() && !self.has_overview && resolved.is_none();
        if is_told || !item.flow.has_destination() || item.kind != Kind::Instruction {
            return;
        }
        let callee = match (item.target, referent, resolved) {
            (Some(slot), ..) if meaning.memory.is_some() => self.image.fixed_pointer(slot),
            (Some(callee), ..) | (_, _, Some(&Destination::Address(callee))) => Some(callee),
            (_, Some(Referent::Callee(callee)), _) => Some(callee),
            (_, Some(Referent::CalleeIn(slot)), _) => self.image.fixed_pointer(slot),
            _ => None,
        };
        let callee = callee.map(|callee| self.names.of(callee, Purpose::Destination));
        let note = match (&callee, resolved) {
            (Some(callee), _) if item.target.is_none() => Some(callee.name.to_string()),
            (None, Some(Destination::Argument(number))) => Some(format!("argument {number}")),
            _ => None,
        };
        self.listing.notes.extend(note.map(|note| (index, note)));
        if callee.is_some() || item.flow == FlowKind::Call {
            self.listing.exits.push(Exit::Call(callee.map(|callee| (callee.name, callee.address))));
        } else {
            self.listing.exits.push(Exit::Jump);
        }
    }

    fn note_trap(
        &mut self,
        index: usize,
        referent: Option<Referent>,
        resolved: Option<&Destination>,
    ) {
        let number = match (resolved, referent) {
            (Some(&Destination::SystemCall(number)), _)
            | (_, Some(Referent::TrapNumber(number))) => Some(number),
            _ => None,
        };
        let name = number.map(|number| {
            let name = self.image.kernel().call_name(self.image.arch(), number);
            name.map_or(number.to_string(), str::to_owned)
        });
        let note =
            name.as_ref().map_or("system call".to_owned(), |name| format!("system call {name}"));
        self.listing.notes.push((index, note));
        self.listing.exits.push(Exit::Trap(name));
    }

    /// Adds where an exception from the call at `address` goes, unless it only passes.
    pub(super) fn push_unwinding(&mut self, address: u64) {
        let Some(table) = self.names.handlers.table(self.image, address) else { return };
        if table.omits(address) {
            self.listing.text.push_all(&[COMMENT_MARK, "must not throw"]);
        } else if let Some(pad) = table.pad_of(address) {
            self.listing.text.push_all(&[COMMENT_MARK, "unwinds to "]);
            self.push_label(pad);
        }
    }

    /// Adds a table's targets to the comment of the line just written.
    fn push_cases(&mut self, table: &Table) {
        const MOST_READ: usize = 16;
        // The prover knows where a jump can go, but not which entry leads where.
        let noun = if table.range.is_empty() { "target" } else { "case" };
        let most = if self.names.naming == Naming::Stable { usize::MAX } else { MOST_READ };
        self.listing.text.push_all(&[COMMENT_MARK, &count(table.targets.len(), noun), ":"]);
        for &target in table.targets.iter().take(most) {
            self.listing.text.push(' ');
            self.push_label(target);
        }
        if table.targets.len() > most {
            self.listing.text.push_str(" ...");
        }
    }
}
