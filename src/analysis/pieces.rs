//! Where the nameless constants of a linked file start. Nothing records their sizes, but each ends
//! where the next starts, and something refers to that.
//!
//! A quick look at the bytes of all the code says who may refer to what. Only the functions that may
//! end a constant that is asked about are then decoded.

use std::ops::Range;
use std::sync::Arc;

use crate::base::memo::Memo;
use crate::base::order::{Order, distinct};
use crate::flow::{Body, Item, Referent};
use crate::image::{Image, merged};
use crate::machine::ir::{BinaryOp, Effect, Expr, Reg};
use crate::machine::{Action, FlowKind, Register, Target};

const PAGE: u64 = 4096;
const FEW_USERS: usize = 8;

#[derive(Default)]
pub(crate) struct Pieces {
    /// What data points to, or a symbol names. All three lists are in ascending order.
    pointed: Vec<u64>,
    /// Addresses of constants, each with a place in the code that may name it.
    named: Vec<(u64, u64)>,
    /// The same, each with what may be a table of distances that leads to it.
    listed: Vec<(u64, u64)>,
    /// The bits of an address that `named` is sure to have: where addresses are built in two steps,
    /// those of its page.
    block_bits: u64,
    by_function: Memo<u64, Arc<Uses>>,
    by_block: Memo<u64, Arc<Uses>>,
}

/// What some code does with the addresses of data.
#[derive(Default)]
struct Uses {
    starts: Vec<u64>,
    /// The tables of 32-bit distances from their own starts, which change with each link.
    distances: Vec<u64>,
    /// The starts that are given an index, each with the size of what is then loaded: 0 if that is
    /// not seen, as when a pointer walks from there.
    indexed: Vec<(u64, u8)>,
    /// The starts that are loaded as they are. A compiler would know an entry of a table.
    loaded: Vec<u64>,
}

impl Pieces {
    pub fn of(image: &Image<'_>) -> Pieces {
        let target = Target::of(image.arch());
        let mut constants = Vec::new();
        for (_, start, bytes) in image.data_sections() {
            if image.read_only_at(start).is_some() || image.may_hold_pointers(start) {
                constants.push(start & !(PAGE - 1)..start + bytes.len() as u64);
            }
        }
        let (constants, mut named) = (merged(constants), Vec::new());
        let is_constant =
            |address| constants.iter().any(|it| it.start <= address && address < it.end);
        let mut offer = |to: u64, from: u64| {
            if is_constant(to) {
                named.push((to, from));
            }
        };
        for (start, code) in image.code_sections() {
            (target.each_named)(code, start, &mut offer);
            if image.is_position_dependent() && !target.builds_addresses_by_page {
                for (word, place) in code.windows(4).zip(start..) {
                    offer(u32::from_le_bytes([word[0], word[1], word[2], word[3]]).into(), place);
                }
            }
        }
        named.order_by_number(|it| it.0);
        let mut listed = Vec::new();
        for (at, &(table, _)) in named.iter().enumerate().filter(|it| it.1.0 % 4 == 0) {
            // A page that is named may lie within a table.
            let mut later = named[at + 1..].iter().map(|it| it.0);
            let end = later.find(|&it| it == table || it % PAGE != 0).unwrap_or(u64::MAX);
            let strings = targets(image, table..end).take_while(|&it| is_data(image, it));
            listed.extend(strings.map(|to| (to, table)));
        }
        listed.order_by_number(|it| it.0);
        let mut pointed = image.pointees();
        pointed.extend(image.data_symbols().map(|it| it.1));
        pointed.retain(|&it| is_constant(it));
        let block_bits = if target.builds_addresses_by_page { !(PAGE - 1) } else { u64::MAX };
        Pieces { pointed: distinct(pointed), named, listed, block_bits, ..Pieces::default() }
    }

    /// The first start after `address`, or else the end of its section. `None` in the tables that
    /// the linker makes, which describe the whole file.
    pub fn end_of(&self, image: &Image<'_>, address: u64) -> Option<u64> {
        let end = self.next_named(image, address)?;
        let later = &self.listed[self.listed.partition_point(|it| it.0 <= address)..];
        let mut within = later.iter().take_while(|it| it.0 < end);
        Some(within.find(|it| self.is_distances(image, it.1)).map_or(end, |it| it.0))
    }

    /// The last start before `address`, or else the start of the section that lies before it.
    pub fn start_before(&self, image: &Image<'_>, address: u64) -> Option<u64> {
        let (_, section) = image.section_at(address.checked_sub(1)?)?;
        let pointed = self.pointed[..self.pointed.partition_point(|&it| it < address)].last();
        let floor = pointed.map_or(section.start, |&last| last.max(section.start));
        let earlier = self.named[..self.named.partition_point(|it| it.0 < address)].iter().rev();
        let mut near = earlier.take_while(|it| it.0 >= floor & self.block_bits);
        let named = near.find_map(|it| {
            self.block(image, it.0).starts.iter().copied().rfind(|&start| start < address)
        });
        Some(named.map_or(floor, |start| start.max(floor)))
    }

    /// As [`Pieces::end_of`], but a table that is indexed goes on past each start that may be one of its
    /// elements, as `&table[8]` is. That may take in a neighbour. With `is_any`, so does one that is
    /// only handed on, unless it is text.
    pub fn end_of_table(&self, image: &Image<'_>, table: u64, is_any: bool) -> Option<u64> {
        const MOST_PASSED: usize = 64;
        let unit = |at: u64| {
            let uses = self.block(image, at);
            uses.indexed.iter().filter(|it| it.0 == at).map(|it| u64::from(it.1)).max()
        };
        let (mut end, bytes) = (self.end_of(image, table)?, image.read_only_at(table));
        let is_handed_on = |it: &[u8]| {
            // A string of a letter or none is too short to look like text.
            is_any
                && end - table > 2
                && !is_text(it)
                && !self.block(image, table).loaded.contains(&table)
        };
        let size = unit(table).or(bytes.filter(|it| is_handed_on(it)).map(|_| 0));
        let Some((bytes, size)) = bytes.zip(size) else { return Some(end) };
        let may_be_element = |at: u64| {
            let (before, rest) = bytes.split_at_checked((at - table) as usize)?;
            let is_string =
                is_text(rest) && (size != 1 || !is_text(before) || before.ends_with(&[0]));
            let is_own = rest.is_empty()
                || is_string
                || image.symbol_containing(at).is_some()
                || unit(at).is_some()
                || self.is_distances(image, at)
                || self.block(image, at).loaded.contains(&at);
            (!is_own && (at - table).is_multiple_of(size.max(1))).then(|| self.end_of(image, at))?
        };
        for _ in 0..MOST_PASSED {
            let Some(later) = may_be_element(end) else { break };
            end = later;
        }
        Some(end)
    }

    /// Where its entries lead, if a table of distances is at `address`.
    pub fn targets(&self, image: &Image<'_>, address: u64) -> Vec<u64> {
        let is_table = may_be_distances(image, address) && self.is_distances(image, address);
        let end = is_table.then(|| self.end_of(image, address)).flatten();
        targets(image, address..end.unwrap_or(address)).collect()
    }

    /// As [`Pieces::end_of`], without what only a table of distances leads to.
    fn next_named(&self, image: &Image<'_>, address: u64) -> Option<u64> {
        const LINKERS: [&str; 6] = ["eh_frame", ".dyn", ".rela", ".note", "_array", "gopclntab"];
        let (_, section) = image
            .section_at(address)
            .filter(|it| !LINKERS.iter().any(|part| it.0.contains(part)))?;
        let pointed = self.pointed.get(self.pointed.partition_point(|&it| it <= address));
        let end = pointed.map_or(section.end, |&next| next.min(section.end));
        let mut from = (address + 1) & self.block_bits;
        while let Some(&(next, _)) = self.named.get(self.named.partition_point(|it| it.0 < from))
            && next & self.block_bits < end
        {
            let starts = &self.block(image, next).starts;
            if let Some(&start) = starts.get(starts.partition_point(|&it| it <= address)) {
                return Some(start.min(end));
            }
            from = (next | !self.block_bits) + 1;
        }
        Some(end)
    }

    fn is_distances(&self, image: &Image<'_>, address: u64) -> bool {
        self.block(image, address).distances.contains(&address)
    }

    /// What all the code does with the block that `address` is in.
    fn block(&self, image: &Image<'_>, address: u64) -> Arc<Uses> {
        let block = address & self.block_bits;
        self.by_block.get_or(block, || {
            let is_inside = |it: &&u64| **it & self.block_bits == block;
            let later = &self.named[self.named.partition_point(|it| it.0 < block)..];
            let mut all = Uses::default();
            for ((_, place), count) in later.iter().take_while(|it| is_inside(&&it.0)).zip(1..) {
                let Some(range) = image.function_range(*place) else { continue };
                let own = self.by_function.get_or(range.start, || {
                    Arc::new(Uses::of(image, &Body::read(image, &[range])))
                });
                all.starts.extend(own.starts.iter().filter(is_inside));
                all.distances.extend(own.distances.iter().filter(is_inside));
                all.indexed.extend(own.indexed.iter().filter(|it| is_inside(&&it.0)));
                all.loaded.extend(own.loaded.iter().filter(is_inside));
                // A string or a mask may have thousands of users, and a few settle it.
                if self.block_bits == u64::MAX
                    && count >= FEW_USERS
                    && !all.starts.is_empty()
                    && !may_be_distances(image, block)
                {
                    break;
                }
            }
            Arc::new(Uses {
                starts: distinct(all.starts),
                distances: distinct(all.distances),
                ..all
            })
        })
    }
}

/// Whether it starts as text does. Rust's has no terminator, and its templates have lengths in them.
fn is_text(bytes: &[u8]) -> bool {
    let start = bytes.iter().take(8).take_while(|&&byte| byte != 0);
    let printable = start.clone().filter(|it| it.is_ascii_graphic() || it.is_ascii_whitespace());
    let (printable, all) = (printable.count(), start.count());
    printable >= 2 && printable + all / 4 >= all
}

fn is_data(image: &Image<'_>, address: u64) -> bool {
    image.bytes_at(address).is_some() && image.code_at(address).is_none()
}

/// Whether the first word that is not zero leads into the file. The first cases may be unused.
fn may_be_distances(image: &Image<'_>, table: u64) -> bool {
    distances(image, table).find(|&to| to != table).is_some_and(|to| image.section_at(to).is_some())
}

/// Where the entries of `table` lead, for as long as they can be distances from its start.
fn targets(image: &Image<'_>, table: Range<u64>) -> impl Iterator<Item = u64> {
    let (start, count) = (table.start, (table.end - table.start) / 4);
    let entries = distances(image, start).take(count as usize).skip_while(move |&to| to == start);
    entries.take_while(move |to| !table.contains(to) && image.section_at(*to).is_some())
}

/// Where each word from `table` on leads, if it is a distance from there.
pub(crate) fn distances(image: &Image<'_>, table: u64) -> impl Iterator<Item = u64> {
    let words = image.read_only_at(table).unwrap_or_default().as_chunks().0.iter();
    words.map(move |word| table.wrapping_add_signed(i32::from_le_bytes(*word).into()))
}

/// Whether it adds something to what `register` holds.
fn adds_to(item: &Item, register: Register) -> bool {
    let is_sum = |effect: &Effect| {
        matches!(effect, Effect::Assign { value: Expr::Binary(BinaryOp::Add, ..), .. })
            && effect.reads(Reg::general(register.into()))
    };
    item.lift().is_some_and(|it| it.effects.iter().any(is_sum))
}

impl Uses {
    fn of(image: &Image<'_>, body: &Body) -> Uses {
        let mut uses = Uses::default();
        let is_absolute =
            image.is_position_dependent() && !Target::of(image.arch()).builds_addresses_by_page;
        // In the order of the code, the last address in each register, and those that a word was last loaded by.
        let (mut held, mut indexed, mut loads) = ([None; 32], [None; 2], Vec::new());
        // The registers that have not been written since they got such an address.
        let mut is_intact = 0u32;
        for (index, item) in body.items.iter().enumerate() {
            let meaning = item.meaning();
            let address = match (body.referent_at(index), meaning.action) {
                (Some(Referent::LowBitsOf(address)), _) => Some(address),
                (Some(Referent::PageOf(_)), _) | (_, Action::Page(_)) => None,
                _ if item.target.is_some() || !is_absolute => item.target,
                (
                    _,
                    Action::Constant(_, number)
                    | Action::StoreConstant(number)
                    | Action::AddConstant { amount: number, .. },
                ) => Some(number as u64),
                _ => meaning.memory.map(|memory| memory.offset as u64),
            };
            let address = address.filter(|&it| is_data(image, it));
            let holds = |register: u8| held[usize::from(register)];
            if let Some(memory) = meaning.memory {
                // With an absolute address, a base is an index of bytes.
                let tables = match memory.index.or(memory.base.filter(|_| is_absolute)) {
                    Some(_) if address.is_some() && item.target.is_none() => [address, None],
                    _ => [memory.base, memory.index].map(|it| memory.index.and(it).and_then(holds)),
                };
                uses.indexed
                    .extend(tables.into_iter().flatten().map(|it| (it, memory.size.max(1))));
            }
            let walked = match (meaning.action, meaning.memory) {
                (_, Some(memory)) => memory.base.filter(|it| meaning.writes >> it & 1 == 1),
                (Action::AddConstant { to, from, .. }, _) => (to == from).then_some(from),
                _ => None,
            };
            let is_computed = |register: &u8| {
                let adds = meaning.memory.is_none()
                    && item.flow == FlowKind::Next
                    && matches!(
                        meaning.action,
                        Action::Add { .. } | Action::Sum { .. } | Action::Other
                    );
                is_intact >> register & 1 == 1
                    && (walked == Some(*register) || adds && adds_to(item, *register))
            };
            uses.indexed.extend((0..32).filter(is_computed).filter_map(holds).map(|it| (it, 0)));
            match (meaning.memory, meaning.action, address) {
                (Some(memory), _, Some(at)) if memory.index.is_none() => {
                    loads.push(at..at + u64::from(memory.size.max(1)))
                }
                (_, _, Some(address)) => {
                    uses.starts.push(address);
                    // A jump table may be taken far from its use, but it leads back here.
                    let is_case = |to: u64| body.index_of(to).is_some();
                    uses.distances
                        .extend(distances(image, address).take(4).any(is_case).then_some(address));
                }
                (Some(memory), ..) if memory.index.is_some() && memory.size == 4 => {
                    indexed = [memory.base, memory.index].map(|it| it.and_then(holds));
                }
                (_, Action::Add { left, right, .. } | Action::Sum { left, right, .. }, _) => {
                    uses.distances.extend(
                        indexed
                            .into_iter()
                            .flatten()
                            .filter(|&it| [left, right].map(holds).contains(&Some(it))),
                    );
                }
                _ => {}
            }
            let value = match meaning.action {
                Action::Copy { from, .. } => holds(from),
                _ => address.filter(|_| meaning.memory.is_none()),
            };
            is_intact = if value.is_some() {
                is_intact | meaning.writes
            } else {
                is_intact & !meaning.writes
            };
            // An early return restores the registers that the code after it still counts on.
            let is_restored = matches!(meaning.action, Action::Load(..) | Action::Other)
                && meaning.memory.is_none_or(|it| it.index.is_none());
            for register in
                (0..32).filter(|register| meaning.writes >> register & 1 == 1 && !is_restored)
            {
                held[register] = value;
            }
        }
        // A constant that is copied is loaded a part at a time, and the later parts start nothing.
        uses.loaded.extend(merged(loads).iter().map(|run| run.start));
        uses.starts.extend(&uses.loaded);
        uses
    }
}
