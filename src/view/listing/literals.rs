//! The constants that a compiler keeps among the variables or the code, and not with the others.

use std::ops::Range;

use super::contents;
use super::names::{Names, Purpose};
use crate::image::merged;

impl Names<'_, '_> {
    /// A hash of such a constant at `address`, or within reach of it.
    pub(super) fn literal_hash(&mut self, address: u64, purpose: Purpose) -> Option<String> {
        if let Some(known) = self.literals.get(&(address, purpose)) {
            return known.clone();
        }
        let runs = self.literals_at(address, purpose)?;
        self.depth += 1;
        let hashes = Vec::from_iter(runs.into_iter().filter_map(|it| self.contents_hash(it)));
        self.depth -= 1;
        let hash = (!hashes.is_empty()).then(|| contents::data(hashes.concat().as_bytes()));
        self.literals.insert((address, purpose), hash.clone());
        hash
    }

    fn literals_at(&self, address: u64, purpose: Purpose) -> Option<Vec<Range<u64>>> {
        let image = self.image();
        let bytes =
            image.bytes_at(address).filter(|it| self.compares_literals() && !it.is_empty())?;
        let reach = |size: u32| address..address + bytes.len().min(size as usize) as u64;
        let is_writable = image.is_variable(address) && !image.may_hold_fixed_pointers(address);
        match purpose {
            Purpose::Destination | Purpose::Limit | Purpose::Place => None,
            // A pool of them may follow a function. Nothing loads from a function's own address.
            Purpose::Anchor(size) if image.code_at(address).is_some() => {
                image.declared_range(address).is_none().then(|| vec![reach(size)])
            }
            // Without RELRO, nothing but its name says that this section is constant.
            _ if is_writable && image.section_at(address)?.0 == ".data.rel.ro" => {
                let whole = match image.symbol_containing(address) {
                    Some((_, at)) => {
                        address - at..address + self.rest_of_symbol(address, at, bytes.len() as u64)
                    }
                    None => address..self.pieces()?.end_of(image, address)?,
                };
                Some(vec![whole])
            }
            // Only gcc does so. Go has nameless variables, as a stripped Rust program has.
            _ if !is_writable || self.is_go() || image.is_stripped() && self.is_rust() => None,
            // Without symbols, what is loaded by its own address is far likelier a variable.
            Purpose::Access(size) => {
                let is_nameless = !image.is_stripped() && self.symbol(address).is_none();
                is_nameless.then(|| vec![reach(size.into())])
            }
            Purpose::Anchor(size) => self.initialisers(reach(size)),
            _ => self.initialisers(reach(1)),
        }
    }

    /// What local variables start as, from within `reach`. gcc leaves it writable and nameless if
    /// there is a pointer in it.
    fn initialisers(&self, reach: Range<u64>) -> Option<Vec<Range<u64>>> {
        let (image, last) = (self.image(), reach.end - 1);
        let end = match self.symbol(last) {
            Some(_) => reach.end,
            None => image.next_referenced(last).or_else(|| self.pieces()?.end_of(image, last))?,
        };
        let words = (reach.start.next_multiple_of(8)..end.saturating_sub(7)).step_by(8);
        let nameless = words.filter(|&at| self.symbol(at).is_none()).map(|at| at..at + 8);
        let mut runs = merged(nameless.collect());
        runs.retain(|run| self.has_pointers(run));
        Some(runs)
    }
}
