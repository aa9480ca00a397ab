//! Works out which address an instruction means, wherever among its operands it is.

use super::COMMENT_MARK;
use super::lines::LineWriter;
use super::names::{Edition, Purpose, Reference};
use super::operands::{self, Hole};
use crate::base::text::PushAll;
use crate::flow::{Item, Referent, is_page_in_disguise};
use crate::image::Operand;
use crate::machine::ir::{self, BinaryOp, Effect, Expr};
use crate::machine::{Access, Action, FlowKind, Meaning, Register, Text};

/// How far from a string's address its length may be set.
const NEARBY: usize = 4;
/// How far before a table's use its index may be checked or masked.
const FARTHEST_CHECK: usize = 12;

impl LineWriter<'_, '_, '_> {
    /// The name of what an instruction points at, relative to itself.
    pub(super) fn name_target(
        &mut self,
        index: usize,
        target: u64,
        meaning: &Meaning,
        referent: Option<Referent>,
    ) -> Reference {
        let item = &self.body.items[index];
        let is_page = matches!(meaning.action, Action::Page(_));
        if let Some(operand) = self.image.operand_in(item.address..item.end()) {
            let purpose =
                if is_page { Purpose::Place } else { self.purpose(index, target, meaning) };
            let found = self.names.of_operand(&operand, purpose);
            return self.with_table_of_loop(index, found);
        }
        match referent {
            Some(Referent::PageOf(address)) => self.name_or_label(address, Purpose::Place),
            _ if is_page || is_page_in_disguise(self.image.arch(), item) => {
                self.names.of_page(target)
            }
            _ => {
                let found = self.names.of(target, self.purpose(index, target, meaning));
                self.with_table_of_loop(index, found)
            }
        }
    }

    /// The text before the first name, that name, the rest, and the comment.
    pub(super) fn name_operands(
        &mut self,
        index: usize,
        meaning: &Meaning,
        referent: Option<Referent>,
    ) -> Option<[String; 4]> {
        let item = &self.body.items[index];
        let Text { head, tail, mnemonic } = item.text(self.syntax);
        let mut relocated = self.image.operands_in(item.address..item.end());
        let (mut before, reference, mut after) = if let Some(target) = item.target {
            relocated.next();
            (head.to_owned(), self.name_target(index, target, meaning, referent), tail.to_owned())
        } else {
            // A relocation may lie on bytes that have no operand to stand for it.
            let named = self.name_number(index, head, relocated.next(), referent);
            let (reference, hole) = named.filter(|(_, hole)| hole.range.start > mnemonic)?;
            (
                [&head[..hole.range.start], hole.prefix].concat(),
                reference,
                head[hole.range.end..].to_owned(),
            )
        };
        let mut comment = reference.comment().to_owned();
        // x86_64 can store one address at another.
        if !self.names.is_paged
            && referent.is_none()
            && !meaning.memory.is_some_and(|it| it.is_thread_local)
        {
            let rest = if before.contains('$') && !before.ends_with('$') {
                &mut before
            } else {
                &mut after
            };
            if let Some((second, hole)) = self.name_number(index, rest, relocated.next(), None) {
                rest.replace_range(hole.range, &[hole.prefix, &second.name].concat());
                comment += second.comment();
            }
        }
        Some([before, reference.name.to_string(), after, comment])
    }

    /// The name of what a number in `text` stands for, and where it goes.
    fn name_number(
        &mut self,
        index: usize,
        text: &str,
        relocated: Option<Operand<'_>>,
        referent: Option<Referent>,
    ) -> Option<(Reference, Hole)> {
        let item = &self.body.items[index];
        let meaning = item.meaning();
        let offset = match meaning.action {
            Action::AddConstant { amount, .. } | Action::Constant(_, amount) => amount,
            _ => meaning.memory.map_or(0, |memory| memory.offset),
        };
        let hole = |value| match self.names.is_paged {
            true => operands::low_bits(text),
            false => operands::relocated(text, value),
        };
        let purpose = |address, hole: &Hole| {
            let is_value = !self.names.is_paged && operands::is_immediate(text, hole);
            let memory = meaning.memory.filter(|_| !is_value);
            self.purpose(index, address, &Meaning { memory, ..*meaning })
        };
        if let Some(operand) = relocated {
            let field = self.image.code_at(operand.field.start)?.first_chunk()?;
            let hole = hole(i32::from_le_bytes(*field));
            let found = self.names.of_operand(&operand, purpose(operand.address, &hole));
            let floor =
                (operand.offset < 0).then(|| operand.address.wrapping_sub(operand.offset as u64));
            return Some((self.with_tables_ahead(index, found, floor, (text, &hole)), hole));
        }
        let (address, hole) = match (referent, meaning.memory) {
            (Some(Referent::LowBitsOf(address) | Referent::PageOf(address)), _) => {
                (address, hole(offset))
            }
            (Some(Referent::ThreadLocal(total)), _) => {
                (self.image.thread_local_at(total)?, hole(offset))
            }
            (_, Some(memory)) if memory.is_thread_local => {
                (self.image.thread_local_at(offset.into())?, hole(offset))
            }
            _ if self.names.has_absolute_addresses => {
                let mnemonic = item.text(self.syntax).mnemonic();
                let table = meaning.memory.filter(|&it| self.indexes_table(index, it));
                let is_before_tables = |number| {
                    table.is_some_and(|it| {
                        self.names.constants_after(number, it.size.max(1).into()).is_some()
                    })
                };
                operands::absolute(mnemonic, text, |it| {
                    self.is_address(it) || is_before_tables(it)
                })?
            }
            _ => return None,
        };
        let found = self.name_or_label(address, purpose(address, &hole));
        Some((self.with_tables_ahead(index, found, None, (text, &hole)), hole))
    }

    /// For a loop, any code may take a few elements off the address that it keeps in a register, as
    /// gcc does for `while (n--) use(table[n])`.
    fn with_table_of_loop(&mut self, index: usize, found: Reference) -> Reference {
        let found = self.with_places(index, found);
        let (found, meaning) =
            (self.with_table_behind(index, found), self.body.items[index].meaning());
        let is_taken = self.names.compares_tables()
            && matches!(
                meaning.action,
                Action::Address(_) | Action::AddConstant { .. } | Action::Constant(..)
            )
            && self.tables.binary_search(&found.address).is_err();
        let Some(table) = is_taken.then(|| self.names.next_table(found.address)).flatten() else {
            return found;
        };
        let unit = |(item, register): (&Item, Register)| {
            let memory = item.meaning().memory?;
            let is_indexed = memory.base.is_some() && memory.index.is_some();
            (is_indexed && [memory.base, memory.index].contains(&Some(register)))
                .then_some(memory.size)
        };
        let unit = self.body.readers_of(index).into_iter().filter_map(unit).max();
        let hash = unit.and_then(|it| self.names.table_just_ahead(found.address, table, it.into()));
        found.with_hash(hash)
    }

    /// Position-dependent code takes a constant part of an index off the table's address.
    fn with_tables_ahead(
        &mut self,
        index: usize,
        found: Reference,
        floor: Option<u64>,
        (text, hole): (&str, &Hole),
    ) -> Reference {
        let is_table = |memory: &Access| {
            self.indexes_table(index, *memory)
                && !operands::is_immediate(text, hole)
                && self.tables.binary_search(&found.address).is_err()
        };
        let Some(memory) = self.body.items[index].meaning().memory.filter(is_table) else {
            return self.with_table_of_loop(index, found);
        };
        let found = self.with_places(index, found);
        let found = self.with_table_behind(index, found);
        let (address, unit) = (found.address, memory.size.max(1).into());
        let hash = self.names.tables_ahead(address, floor, unit).or_else(|| {
            self.names.table_just_ahead(address, self.names.next_table(address)?, unit)
        });
        found.with_hash(hash)
    }

    /// Adds a hash of every constant, if the item at `index` indexes from so far before them that
    /// nothing tells which it reads, as in `leap_days[year - 1970]`.
    pub(super) fn push_far_constants(&mut self, index: usize) {
        let item = &self.body.items[index];
        let memory = item.meaning().memory.filter(|&it| self.indexes_table(index, it));
        if let Some(memory) = memory.filter(|_| item.target.is_none())
            && let Some(hash) =
                self.names.constants_far_after(memory.offset as u64, memory.size.max(1).into())
        {
            self.listing.text.push_all(&[COMMENT_MARK, &hash]);
        }
    }

    fn indexes_table(&self, index: usize, memory: Access) -> bool {
        self.names.compares_tables() && !self.names.is_paged && self.is_indexed(index, memory)
    }

    fn label_at(&self, address: u64) -> Option<u32> {
        let index = self.body.index_of(address).filter(|&index| index > 0)? as usize;
        Some(self.labels[index])
            .filter(|&label| label > 0 && self.body.items[index].address == address)
    }

    fn is_address(&self, number: u64) -> bool {
        self.names.is_plausible_address(number) || self.label_at(number).is_some()
    }

    fn name_or_label(&mut self, address: u64, purpose: Purpose) -> Reference {
        match self.label_at(address) {
            Some(label) => Reference::named(&format!(".L{label}"), address),
            None => self.names.of(address, purpose),
        }
    }

    fn purpose(&self, index: usize, address: u64, meaning: &Meaning) -> Purpose {
        match (meaning.memory, meaning.action) {
            (None, _) if meaning.flow.has_destination() => Purpose::Destination,
            _ if self.tables.binary_search(&address).is_ok() => Purpose::Place,
            (Some(memory), _) if !self.is_indexed(index, memory) => Purpose::Access(memory.size),
            (None, Action::Compare(_)) => Purpose::Limit,
            _ if self.reach(index, meaning) > 0 => Purpose::Anchor(self.reach(index, meaning)),
            _ if self.indexes_words(index, meaning) => {
                self.table(index, meaning, true).unwrap_or(Purpose::Words)
            }
            _ => self.table(index, meaning, false).unwrap_or_else(|| {
                Purpose::Address(
                    self.names.has_sized_strings().then(|| self.length_near(index)).flatten(),
                )
            }),
        }
    }

    /// Where the address is the offset, x86_64 has an index of bytes in the place of a base.
    pub(super) fn is_indexed(&self, index: usize, memory: Access) -> bool {
        let is_offset = !self.names.is_paged
            && self.body.items[index].target.is_none()
            && !memory.is_thread_local;
        memory.index.is_some()
            || (is_offset && memory.base.is_some() && self.names.compares_tables())
    }

    /// How far past the address that an instruction takes the code after it reads or points. gcc
    /// reaches all the constants of one aarch64 file from one anchor.
    fn reach(&self, index: usize, meaning: &Meaning) -> u32 {
        const FARTHEST: usize = 64;
        let may_anchor =
            self.names.is_paged && meaning.memory.is_none() && self.names.compares_tables();
        let (mut reach, mut holders) = (0, if may_anchor { meaning.writes } else { 0 });
        for later in self.body.items[index + 1..].iter().take(FARTHEST).map(|it| it.meaning()) {
            if holders == 0 || later.flow == FlowKind::Return {
                break;
            }
            let holds = |register: Register| holders & 1 << register != 0;
            reach = reach.max(match (later.action, later.memory) {
                (Action::AddConstant { from, amount, .. }, _) if holds(from) => {
                    amount.saturating_add(1)
                }
                (_, Some(it)) if it.index.is_none() && it.base.is_some_and(holds) => {
                    it.offset.saturating_add(it.size.into())
                }
                _ => 0,
            });
            // An index may be added before the table's distance from the anchor is.
            let is_indexed = matches!(later.action, Action::Add { left, .. } if holds(left));
            holders = if is_indexed { holders | later.writes } else { holders & !later.writes };
        }
        reach.try_into().unwrap_or(0)
    }

    /// If an instruction takes or indexes a table, how much of it can be read.
    fn table(&self, index: usize, meaning: &Meaning, is_words: bool) -> Option<Purpose> {
        match self.checked_table(index, meaning, is_words) {
            checked @ (None | Some(Purpose::Table { bytes: 0, .. })) => {
                let masked = self.masked_bytes(index, meaning);
                masked.map(|bytes| Purpose::Table { bytes, is_words }).or(checked)
            }
            checked => checked,
        }
    }

    /// How many bytes an index reaches that was just masked, as in `table[hash & 15]`.
    fn masked_bytes(&self, index: usize, meaning: &Meaning) -> Option<u32> {
        let items = self.names.compares_unwinding().then_some(&self.body.items)?;
        let (user, address) = match meaning.memory {
            Some(_) => (index, 0),
            None => {
                let mut later = self.soon_after(index);
                let uses_it = |it: &Meaning| (it.reads | it.writes) & meaning.writes != 0;
                (index + 1 + later.position(uses_it)?, meaning.writes)
            }
        };
        let access = items[user].meaning().memory.filter(|_| items[user].flow == FlowKind::Next)?;
        let mut registers = [access.index, access.base].into_iter().flatten();
        let register = registers.find(|&it| address >> it & 1 == 0)?;
        let run = items[..=user].windows(2).rev().take(FARTHEST_CHECK);
        let mut before = run.take_while(|pair| !pair[1].is_labelled).map(|pair| &pair[0]);
        let setter = before.find(|it| it.meaning().writes >> register & 1 == 1)?.lift()?;
        let mask = setter.effects.iter().find_map(|effect| match *effect {
            Effect::Assign {
                value: Expr::Binary(BinaryOp::And, _, ir::Operand::Const(mask)),
                ..
            } => u16::try_from(mask).ok(),
            _ => None,
        })?;
        let count = u32::from(mask) + 1;
        count.is_power_of_two().then(|| count * u32::from(access.size)).filter(|&it| it > 0)
    }

    /// The same for a table behind a bounds check.
    fn checked_table(&self, index: usize, meaning: &Meaning, is_words: bool) -> Option<Purpose> {
        if !self.names.compares_tables() {
            return None;
        }
        let uses_it = |later: &&Meaning| (later.reads | later.writes) & meaning.writes != 0;
        let user = if meaning.memory.is_some() {
            meaning
        } else {
            self.soon_after(index).find(uses_it)?
        };
        let access = user.memory.filter(|it| {
            (it.index.is_some() || meaning.memory.is_some()) && user.flow != FlowKind::Jump
        })?;
        // Entries that are added to the table's address are distances, which change with each link.
        let is_base = |it: Register| meaning.writes & 1 << it != 0;
        let is_relative = |later: &Meaning| matches!(later.action, Action::Add { left, right, .. } if is_base(left) || is_base(right));
        let is_relative = meaning.memory.is_none() && self.soon_after(index).any(is_relative);
        let block = self.body.items[..=index].windows(2).rev().take(FARTHEST_CHECK);
        let mut before =
            block.take_while(|pair| !pair[1].is_labelled).map(|pair| pair[0].meaning());
        let Action::Bound(more) = before.find(|it| it.flow != FlowKind::Next)?.action else {
            return None;
        };
        let limit = before.find_map(|it| match it.action {
            Action::Compare(limit) => u32::try_from(limit).ok(),
            _ => None,
        })?;
        let bytes =
            (limit + u32::from(more)).checked_mul(access.size.into()).filter(|&it| it > 0)?;
        if is_relative {
            return Some(Purpose::Distances(bytes));
        }
        // What was checked may be shifted or masked before it is an index.
        let is_plain = |it: &Meaning| {
            matches!(
                it.action,
                Action::Copy { .. } | Action::Address(_) | Action::Page(_) | Action::Constant(..)
            )
        };
        let earlier = self.body.items[..index].iter().rev().map(|it| it.meaning());
        let later =
            self.soon_after(index).take_while(|it| meaning.memory.is_none() && !uses_it(it));
        let mut between = earlier.take_while(|it| it.flow == FlowKind::Next).chain(later);
        let is_checked =
            between.all(|it| is_plain(it) || it.writes & user.reads & !meaning.writes == 0);
        Some(Purpose::Table { bytes: if is_checked { bytes } else { 0 }, is_words })
    }

    /// What the next few instructions do, in the same run of code.
    fn soon_after(&self, index: usize) -> impl Iterator<Item = &Meaning> {
        let is_straight = |item: &&Item| item.flow == FlowKind::Next && !item.is_labelled;
        let later = self.body.items[index + 1..].iter().take(NEARBY).take_while(is_straight);
        later.map(|item| item.meaning())
    }

    /// Whether the register that an instruction sets is next used as the base of 32-bit words.
    fn indexes_words(&self, index: usize, meaning: &Meaning) -> bool {
        let mut uses = self.soon_after(index);
        let next_use = uses.find(|later| (later.reads | later.writes) & meaning.writes != 0);
        self.names.edition >= Edition::AllStrings
            && next_use.and_then(|later| later.memory).is_some_and(|memory| {
                let is_base = memory.base.is_some_and(|base| meaning.writes & 1 << base != 0);
                is_base && memory.index.is_some() && memory.size == 4
            })
    }

    /// The first small constant that is set soon after an instruction.
    fn length_near(&self, index: usize) -> Option<u16> {
        self.soon_after(index).find_map(|meaning| match meaning.action {
            Action::Constant(_, length @ 1..) => length.try_into().ok(),
            _ => None,
        })
    }
}
