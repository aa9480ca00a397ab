//! Where the nameless constants of a linked file start. Nothing records their sizes, but each ends
//! where the next starts, and something refers to that.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::base::order::distinct;
use crate::base::parallel;
use crate::flow::{Body, Referent};
use crate::image::{Image, merged};
use crate::machine::{Action, Target};

/// How many functions a thread reads at a time.
const BATCH: usize = 64;

#[derive(Default)]
pub(crate) struct Pieces {
    /// In ascending order.
    starts: Vec<u64>,
    /// The tables of 32-bit distances from their own starts, which change with each link.
    distances: FxHashSet<u64>,
}

/// What some functions do with the addresses of data.
#[derive(Default)]
struct Uses {
    starts: Vec<u64>,
    distances: Vec<u64>,
}

impl Pieces {
    pub fn of(image: &Image<'_>) -> Pieces {
        let functions = image.function_ranges();
        let batches = Vec::from_iter(functions.chunks(BATCH));
        let read = |batch: &&[Range<u64>]| {
            let mut uses = Uses::default();
            batch
                .iter()
                .for_each(|it| uses.add(image, &Body::read(image, std::slice::from_ref(it))));
            uses
        };
        // Others may be waiting for the answer, and a thread of their pool could take up their work.
        let uses = std::thread::scope(|scope| scope.spawn(|| parallel::map(&batches, read)).join());
        let uses = uses.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let pointed = image.pointers().map(|it| it.1).chain(image.data_symbols().map(|it| it.1));
        let starts = distinct(uses.iter().flat_map(|it| it.starts.iter().copied()).chain(pointed));
        let distances = uses.iter().flat_map(|it| it.distances.iter().copied()).collect();
        let mut pieces = Pieces { starts, distances };
        let entries = pieces.distances.iter().flat_map(|&table| pieces.targets(image, table));
        pieces.starts = distinct(entries.chain(pieces.starts.iter().copied()));
        pieces
    }

    /// The first start after `address`, or else the end of its section. `None` in the tables that
    /// the linker makes, which describe the whole file.
    pub fn end_of(&self, image: &Image<'_>, address: u64) -> Option<u64> {
        const LINKERS: [&str; 6] = ["eh_frame", ".dyn", ".rela", ".note", "_array", "gopclntab"];
        let (_, section) = image
            .section_at(address)
            .filter(|it| !LINKERS.iter().any(|part| it.0.contains(part)))?;
        let next = self.starts.get(self.starts.partition_point(|&it| it <= address));
        Some(next.map_or(section.end, |&next| next.min(section.end)))
    }

    /// Where its entries lead, if a table of distances is at `address`.
    pub fn targets(&self, image: &Image<'_>, address: u64) -> Vec<u64> {
        let end = self.distances.contains(&address).then(|| self.end_of(image, address)).flatten();
        let table = address..end.unwrap_or(address);
        let entries = entries(image, address).take((table.end - address) as usize / 4);
        // The first cases may be unused, and zero.
        let entries = entries.skip_while(|&to| to == address);
        entries.take_while(|to| !table.contains(to) && image.section_at(*to).is_some()).collect()
    }
}

/// Where each word from `table` on leads, if it is a distance from there.
fn entries(image: &Image<'_>, table: u64) -> impl Iterator<Item = u64> {
    let words = image.read_only_at(table).unwrap_or_default().as_chunks().0.iter();
    words.map(move |word| table.wrapping_add_signed(i32::from_le_bytes(*word).into()))
}

impl Uses {
    fn add(&mut self, image: &Image<'_>, body: &Body) {
        let is_absolute =
            image.is_position_dependent() && !Target::of(image.arch()).builds_addresses_by_page;
        let is_data =
            |&address: &u64| image.bytes_at(address).is_some() && image.code_at(address).is_none();
        // In the order of the code, the last address in each register, and those that a word was last loaded by.
        let (mut held, mut indexed, mut loads) = ([None; 32], [None; 2], Vec::new());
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
            let address = address.filter(is_data);
            let holds = |register: u8| held[usize::from(register)];
            match (meaning.memory, meaning.action, address) {
                (Some(memory), _, Some(at)) if memory.index.is_none() => {
                    loads.push(at..at + u64::from(memory.size.max(1)))
                }
                (_, _, Some(address)) => {
                    self.starts.push(address);
                    // A jump table may be taken far from its use, but it leads back here.
                    let is_case = |to: u64| body.index_of(to).is_some();
                    self.distances
                        .extend(entries(image, address).take(4).any(is_case).then_some(address));
                }
                (Some(memory), ..) if memory.index.is_some() && memory.size == 4 => {
                    indexed = [memory.base, memory.index].map(|it| it.and_then(holds));
                }
                (_, Action::Add { left, right, .. } | Action::Sum { left, right, .. }, _) => {
                    self.distances.extend(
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
        self.starts.extend(merged(loads).iter().map(|run| run.start));
    }
}
