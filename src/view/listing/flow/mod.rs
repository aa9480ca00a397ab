//! A function's instructions in order, with its branches, jump tables and loops.
//!
//! This is the quick reading that whole files get. Unlike a proof it may guess, because a wrong
//! guess costs only a name or a line in the margin.

mod graph;
mod loops;
mod machine;
mod state;
mod sweep;
mod tables;
mod values;

use std::ops::Range;

pub(super) use loops::{Cycles, natural_loops};
pub(super) use tables::Table;
pub(super) use values::{Finding, is_page_in_disguise};

use super::decode::{Decoder, Flow, Kind, Meaning, ShapeId};
use crate::image::Image;
use sweep::Data;

/// Each round can uncover more code, and so more tables.
const MAX_ROUNDS: usize = 8;

/// An instruction, or a few bytes of data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub address: u64,
    /// The address that it names relative to itself.
    pub target: Option<u64>,
    /// `None` for data.
    pub shape: Option<ShapeId>,
    pub size: u8,
    pub kind: Kind,
    pub flow: Flow,
    /// Whether the next item can run after it.
    pub continues: bool,
    pub is_labelled: bool,
    /// The item that holds `target`.
    pub local_target: Option<u32>,
}

impl Item {
    pub fn end(&self) -> u64 {
        self.address + u64::from(self.size)
    }

    pub fn meaning<'d>(&self, decoder: &'d Decoder) -> Option<&'d Meaning> {
        self.shape.map(|id| &decoder.shape(id).meaning)
    }
}

#[derive(Debug, Default)]
pub(super) struct Body {
    pub items: Vec<Item>,
    /// The addresses and items of the function, and then of each cold part.
    pub parts: Vec<(Range<u64>, Range<usize>)>,
    /// By the index of their jumps.
    pub tables: Vec<Table>,
    /// By item.
    pub findings: Vec<(u32, Finding)>,
}

impl Body {
    pub fn read(image: &Image<'_>, decoder: &mut Decoder, parts: &[Range<u64>]) -> Body {
        let marked = parts.iter().flat_map(|part| image.data_in_code(part.clone())).cloned();
        let mut data: Vec<Data> = marked.map(Data::plain).collect();
        let mut body = sweep::sweep(image, decoder, parts, &mut data);
        for _ in 0..MAX_ROUNDS {
            let jumps;
            (body.findings, jumps) = values::follow(&body, decoder, image);
            let tables = tables::read(image, &body, &jumps);
            let has_news = tables.iter().any(|table| body.table_at(table.jump).is_none());
            body.adopt(tables);
            if sweep::find_data(&body, decoder, &mut data) {
                body = sweep::sweep(image, decoder, parts, &mut data);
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

    pub fn finding_at(&self, index: usize) -> Option<Finding> {
        let at = self.findings.binary_search_by_key(&index, |&(at, _)| at as usize).ok()?;
        Some(self.findings[at].1)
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
        self.tables.sort_by_key(|table| table.jump);
    }
}
