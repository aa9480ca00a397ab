//! A function's instructions in order, with its branches and jump tables.
//!
//! This is the quick reading that whole files get. What it finds of tables and of addresses in
//! registers may be a guess, so a proof works those out again from its values.

use std::ops::{Deref, Range};

use rustc_hash::FxHashSet;

use super::Code;
use super::constants::{self, Care, Referent};
use super::sweep::{self, Data};
use super::tables::{self, Table};
use crate::base::order::Order;
use crate::image::Image;
use crate::machine::ir::Reg;
use crate::machine::{Action, FlowKind, Instruction, Kind, Meaning, Register};

/// Each round can uncover more code, and so more tables.
const MAX_ROUNDS: usize = 8;

/// An instruction, or a few bytes of data.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub instruction: Instruction,
    // These two are the instruction's own, kept here because every pass looks at them.
    pub kind: Kind,
    pub flow: FlowKind,
    /// Whether the next item can run after it.
    pub continues: bool,
    pub is_labelled: bool,
    /// The item that holds `target`.
    pub local_target: Option<u32>,
}

impl Item {
    /// Also where the quick reading knows no step, as for a multiplication that adds.
    pub fn reads(&self, register: Register) -> bool {
        let (meaning, reg) = (self.meaning(), Reg::general(register.into()));
        meaning.reads >> register & 1 == 1
            || (meaning.action == Action::Other
                && meaning.memory.is_none()
                && self.lift().is_some_and(|it| it.effects.iter().any(|it| it.reads(reg))))
    }
}

impl Deref for Item {
    type Target = Instruction;

    #[inline]
    fn deref(&self) -> &Instruction {
        &self.instruction
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    pub items: Vec<Item>,
    /// The addresses and items of the function, and then of each cold part.
    pub parts: Vec<(Range<u64>, Range<usize>)>,
    /// By the index of their jumps.
    pub tables: Vec<Table>,
    /// The items that jump to an address outside it.
    pub(super) leaving: Vec<u32>,
    pub(super) indirect_jumps: Vec<u32>,
    pub(super) has_back_jump: bool,
    /// Whether some item may read the body's own bytes, or lead into the middle of another.
    pub(super) may_hide_data: bool,
    /// By item.
    pub referents: Vec<(u32, Referent)>,
}

impl Body {
    pub fn read(image: &Image<'_>, parts: &[Range<u64>]) -> Body {
        let marked = parts.iter().flat_map(|part| image.data_in_code(part.clone())).cloned();
        let mut data: Vec<Data> = marked.map(Data::plain).collect();
        let mut body = sweep::sweep(image, parts, &mut data);
        for _ in 0..MAX_ROUNDS {
            let jumps;
            (body.referents, jumps) = constants::propagate(&body, image, Care::Quick);
            let tables = tables::read(image, &body, &jumps);
            let has_news = tables.iter().any(|table| body.table_at(table.jump).is_none());
            body.adopt(tables);
            if sweep::find_data(&body, &mut data) {
                body = sweep::sweep(image, parts, &mut data);
            } else if !has_news {
                break;
            }
        }
        body
    }

    /// The item that holds `address`.
    pub fn index_of(&self, address: u64) -> Option<u32> {
        let (_, items) = self.parts.iter().find(|(range, _)| range.contains(&address))?;
        let after = self.items[items.clone()].partition_point(|item| item.address <= address);
        Some((items.start + after.checked_sub(1)?) as u32)
    }

    pub fn referent_at(&self, index: usize) -> Option<Referent> {
        let at = self.referents.binary_search_by_key(&index, |&(at, _)| at as usize).ok()?;
        Some(self.referents[at].1)
    }

    /// The items that read what the one at `index` puts in a register, or a copy of it, on any path.
    /// Each comes with the register that it reads it from.
    pub fn readers_of(&self, index: usize) -> Vec<(&Item, Register)> {
        self.readers_by(index, |item, register| item.meaning().reads >> register & 1 == 1)
    }

    /// The same, where `reads` says whether an item reads a register.
    pub fn readers_by(
        &self,
        index: usize,
        reads: impl Fn(&Item, Register) -> bool,
    ) -> Vec<(&Item, Register)> {
        let written = self.items[index].meaning().writes;
        let (mut readers, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending =
            Vec::from_iter((written != 0).then(|| (index + 1, written.ilog2() as Register)));
        while let Some((at, register)) = pending.pop() {
            let Some(item) = self.items.get(at).filter(|_| seen.insert((at, register))) else {
                continue;
            };
            let meaning = item.meaning();
            if reads(item, register) {
                readers.push((item, register));
                if let Action::Copy { to, .. } = meaning.action {
                    pending.push((at + 1, to));
                }
            }
            if meaning.writes >> register & 1 == 0 {
                let cases = self.table_at(at as u32).into_iter().flat_map(|it| &it.targets);
                let targets = cases.filter_map(|&it| self.index_of(it)).chain(item.local_target);
                let next = targets.map(|it| it as usize).chain(item.continues.then_some(at + 1));
                pending.extend(next.map(|it| (it, register)));
            }
        }
        readers
    }

    /// Where the call or jump at `index` goes, before any stub, if that is a constant.
    pub fn destination(&self, image: &Image<'_>, index: usize) -> Option<u64> {
        let item = &self.items[index];
        match (item.target, self.referent_at(index)) {
            (Some(_), _) => named_destination(image, item),
            (_, Some(Referent::Callee(callee))) => Some(callee),
            (_, Some(Referent::CalleeIn(slot))) => image.fixed_pointer(slot),
            _ => None,
        }
    }

    /// Whether a table was read past its end, or not found though a jump's address is computed. A
    /// pointer that is only loaded or copied is a tail call's.
    pub fn has_doubtful_table(&self) -> bool {
        let is_astray = |&target: &u64| {
            self.index_of(target).is_some_and(|at| self.items[at as usize].address != target)
        };
        if self.tables.iter().any(|table| table.targets.iter().any(is_astray)) {
            return true;
        }
        self.indirect_jumps.iter().any(|&jump| {
            let (item, before) = (&self.items[jump as usize], &self.items[..jump as usize]);
            let Action::Through(register) = item.meaning().action else { return false };
            let mut run =
                before.iter().rev().take_while(|item| item.continues).map(|item| item.meaning());
            let is_computed = |meaning: &Meaning| match meaning.action {
                Action::Load(..) => meaning.memory.is_some_and(|memory| memory.index.is_some()),
                action => !matches!(action, Action::Copy { .. }) && meaning.flow == FlowKind::Next,
            };
            self.table_at(jump).is_none()
                && (self.label_jumped_to(jump).is_some()
                    || run.find(|it| it.writes >> register & 1 == 1).is_some_and(is_computed))
        })
    }

    /// Where an indirect jump goes, if that is one place within the body.
    fn label_jumped_to(&self, jump: u32) -> Option<u64> {
        let Referent::Callee(target) = self.referent_at(jump as usize)? else { return None };
        self.index_of(target).map(|_| target)
    }

    /// The index of its one jump, if all else is padding or a landing mark before that.
    pub fn lone_jump(&self) -> Option<usize> {
        let is_mark = |(index, item): &(usize, &Item)| {
            let Meaning { flow, writes, memory, names_vector, .. } = *item.meaning();
            *index == 0
                && flow == FlowKind::Next
                && writes == 0
                && memory.is_none()
                && !names_vector
        };
        let mut items =
            self.items.iter().enumerate().filter(|it| it.1.kind != Kind::Padding && !is_mark(it));
        let (index, only) = items.next()?;
        (only.flow == FlowKind::Jump && items.next().is_none()).then_some(index)
    }

    /// Where its jumps and tables lead, other than into it.
    pub fn jumps_out(&self) -> impl Iterator<Item = u64> {
        let cases = self.tables.iter().flat_map(|table| table.targets.iter().copied());
        let cases = cases.filter(|&case| self.index_of(case).is_none());
        self.leaving.iter().filter_map(|&jump| self.items[jump as usize].target).chain(cases)
    }

    /// How many bytes of stack its prologue takes, and whether that may not be all: it probes its
    /// frame in a loop, or moves the stack pointer by a register. An early return may come first.
    pub fn prologue_bytes(&self) -> (u64, bool) {
        let (mut bytes, mut is_over, mut last_growth, mut has_doubt) = (0, false, 0, false);
        for (item, index) in self.items.iter().zip(0..) {
            const LONGEST_PROBE_LOOP: u32 = 4;
            is_over |= bytes > 0 && item.flow != FlowKind::Next;
            match item.meaning().stack_growth {
                Meaning::BY_REGISTER => has_doubt = true,
                0 => {
                    let loops_back =
                        |to: u32| to <= last_growth && index - to <= LONGEST_PROBE_LOOP;
                    has_doubt |= bytes > 0 && item.local_target.is_some_and(loops_back);
                }
                growth => {
                    (bytes, last_growth) = (bytes + u64::from(growth) * u64::from(!is_over), index)
                }
            }
        }
        (bytes, has_doubt)
    }

    /// Takes over the tables and the dead ends that are known of `part`, a body within this one.
    pub(super) fn adopt_flow_of(&mut self, part: &Body) {
        let moved = |table: &Table| {
            Some(Table {
                jump: self.index_of(part.items[table.jump as usize].address)?,
                ..table.clone()
            })
        };
        self.adopt(part.tables.iter().filter_map(moved).collect());
        for call in part.items.iter().filter(|it| it.flow == FlowKind::Call && !it.continues) {
            self.end_at(call.address);
        }
    }

    /// Notes that the call at `address` does not come back.
    pub fn end_at(&mut self, address: u64) {
        if let Some(index) = self.index_of(address) {
            self.items[index as usize].continues = false;
        }
    }

    pub fn table_at(&self, jump: u32) -> Option<&Table> {
        let at = self.tables.binary_search_by_key(&jump, |table| table.jump).ok()?;
        Some(&self.tables[at])
    }

    /// Adds tables for jumps that have none.
    pub fn adopt(&mut self, mut tables: Vec<Table>) {
        tables.retain(|table| self.table_at(table.jump).is_none());
        for &target in tables.iter().flat_map(|table| &table.targets) {
            if let Some(index) = self.index_of(target) {
                self.items[index as usize].is_labelled = true;
            }
        }
        self.tables.extend(tables);
        self.tables.order_by_key(|table| table.jump);
    }
}

impl Code<'_> {
    /// `body` with its tables read again, thoroughly. `None` if that leaves any in doubt.
    pub fn with_settled_tables(&self, body: &Body) -> Option<Body> {
        let mut body = body.clone();
        (0..body.items.len()).for_each(|index| _ = self.end_if_final_call(&mut body, index));
        body.tables.clear();
        for _ in 0..MAX_ROUNDS {
            let jumps;
            (body.referents, jumps) = constants::propagate(&body, self.image, Care::Thorough);
            let before = std::mem::take(&mut body.tables);
            let mut tables = tables::read(self.image, &body, &jumps);
            let to_label = |&jump: &u32| Some(Table::of(jump, vec![body.label_jumped_to(jump)?]));
            tables.extend(body.indirect_jumps.iter().filter_map(to_label));
            body.adopt(tables);
            if body.tables == before {
                return (!body.has_doubtful_table()).then_some(body);
            }
        }
        None
    }

    /// Ends the path at `index` if a call is there that never returns. Says whether it did.
    #[inline]
    pub fn end_if_final_call(&self, body: &mut Body, index: usize) -> bool {
        let item = &body.items[index];
        let is_final = item.flow == FlowKind::Call && item.continues && self.is_final(body, index);
        if is_final {
            body.items[index].continues = false;
        }
        is_final
    }

    fn is_final(&self, body: &Body, call: usize) -> bool {
        let callee = body.destination(self.image, call);
        callee.is_some_and(|it| !self.call_may_return(body.items[call].address, it))
    }
}

/// Where a call or jump goes that names its destination, or a constant slot that holds it.
pub(crate) fn named_destination(image: &Image<'_>, instruction: &Instruction) -> Option<u64> {
    let target = instruction.target?;
    if instruction.meaning().memory.is_some() { image.fixed_pointer(target) } else { Some(target) }
}
