//! Makes the listing of a function.

use std::ops::Range;

use super::lines::LineWriter;
use super::names::{Edition, Names, Naming};
use super::{Listing, Surroundings};
use crate::analysis::{Destination, Destinations, LoopBody, Program};
use crate::flow::{Body, Table};
use crate::image::{Function, cold_part_owner, is_part_of};
use crate::machine::{Class, FlowKind, Syntax};

/// How hard to look at control and data flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// No loops, as for a hash of the code.
    Flat,
    /// Fit for whole files: the values are worked out only where a loop may depend on them.
    Quick,
    /// Asking the values about whatever the quick reading leaves in doubt.
    Exact,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub syntax: Syntax,
    pub naming: Naming,
    pub edition: Edition,
    pub depth: Depth,
    /// Whether a function's listing goes on into the cold parts that it jumps to.
    pub joins_cold_parts: bool,
    /// Whether to keep its frame and its exits, which its lines alone do not need.
    pub has_overview: bool,
    /// Whether to find what the summary of a diff needs.
    pub measures: bool,
}

impl Options {
    /// For reading one function.
    pub fn detailed(syntax: Syntax) -> Options {
        Options { syntax, naming: Naming::Located, ..Options::stable(Depth::Exact) }
    }

    /// For reading every function, cold parts among them.
    pub fn bulk(syntax: Syntax) -> Options {
        Options { depth: Depth::Quick, joins_cold_parts: false, ..Options::detailed(syntax) }
    }

    /// For comparing.
    pub fn stable(depth: Depth) -> Options {
        Options {
            syntax: Syntax::Intel,
            naming: Naming::Stable,
            edition: Edition::LATEST,
            depth,
            joins_cold_parts: true,
            has_overview: true,
            measures: false,
        }
    }

    /// For comparing, and summing up what changed.
    pub fn measured(depth: Depth) -> Options {
        Options { measures: true, ..Options::stable(depth) }
    }
}

/// Holds a cache of names, so keep one for many functions.
pub(crate) struct Lister<'p, 'a> {
    pub program: &'p Program<'a>,
    options: Options,
    pub(super) names: Names<'p, 'a>,
}

impl<'p, 'a> Lister<'p, 'a> {
    pub fn new(program: &'p Program<'a>, options: Options) -> Self {
        Lister::one_of(1, program, options)
    }

    /// One of `threads` listers, which share the memory for caches.
    pub(super) fn one_of(threads: usize, program: &'p Program<'a>, options: Options) -> Self {
        Lister { program, options, names: Names::new(program, options, threads) }
    }

    /// For a listing that is to be compared. Its image is among those `around`.
    pub fn within(mut self, around: &'p Surroundings<'p>) -> Self {
        let mut members = around.graph.members.iter();
        let member = members.position(|it| std::ptr::addr_eq(it.image, self.program.image));
        self.names.around = member.map(|member| (around, member));
        self
    }

    pub fn list(&mut self, function: &Function) -> Listing {
        let depth = self.options.depth;
        self.names.start_function(function);
        let mut body = self.read(function);
        self.names.is_only_a_jump = self.names.compares_tables() && body.lone_jump().is_some();
        let exact = (depth == Depth::Exact && has_doubts(&body))
            .then(|| self.program.destinations(function));
        exact.iter().for_each(|exact| adopt(&mut body, exact));
        let loops = match depth {
            Depth::Flat => Vec::new(),
            // The better tables go only into the loops, since the text of a table is compared.
            _ if body.has_doubtful_table() => {
                self.program.code.loops(&mut self.informed(function, &body, exact.as_ref()))
            }
            _ => self.program.code.loops(&mut body),
        };
        // A loop's note goes beside its label, but a stable listing's labels are compared.
        for found in loops.iter().filter(|_| self.options.naming == Naming::Located) {
            body.items[found.header].is_labelled = true;
        }
        if self.names.compares_unwinding() {
            self.label_landing_pads(&mut body);
        }
        let mut listing =
            LineWriter::new(&body, self.options, &mut self.names, exact.as_ref()).write();
        listing.name = self.names.of_function(function);
        if self.options.measures {
            listing.divisions = body.items.iter().filter(|item| item.is(Class::Divide)).count();
        }
        if self.options.naming == Naming::Located || self.options.measures {
            let bits = |found| LoopBody::bits_of_items(&self.program.code, &body, found);
            listing.vector_bits = loops.iter().map(bits).collect();
        }
        listing.loops = loops;
        listing
    }

    /// Whether what it has listed refers to data that an older edition may show only the start of.
    pub fn has_met_data(&self) -> bool {
        self.names.has_met_data
    }

    fn label_landing_pads(&mut self, body: &mut Body) {
        let image = self.program.image;
        let calls = body.items.iter().filter(|item| item.flow == FlowKind::Call);
        let pads = calls.filter_map(|call| self.names.handlers.of(image, call.address)?);
        for pad in Vec::from_iter(pads.filter_map(|pad| body.index_of(pad))) {
            body.items[pad as usize].is_labelled = true;
        }
    }

    pub(super) fn name_of(&mut self, function: &Function) -> String {
        self.names.of_function(function)
    }

    /// `body` with its doubtful tables settled: by the values, unless a cheaper reading will do.
    fn informed(&self, function: &Function, body: &Body, exact: Option<&Destinations>) -> Body {
        let is_quick = self.options.depth == Depth::Quick;
        is_quick.then(|| self.program.code.with_settled_tables(body)).flatten().unwrap_or_else(
            || {
                let asked = exact.cloned().unwrap_or_else(|| self.program.destinations(function));
                let mut informed = self.read(function);
                let Body { tables, items, .. } = &mut informed;
                tables
                    .retain(|table| !asked.known.contains_key(&items[table.jump as usize].address));
                adopt(&mut informed, &asked);
                informed
            },
        )
    }

    fn read(&self, function: &Function) -> Body {
        let image = self.program.image;
        let mut parts = vec![function.range.clone()];
        loop {
            let body = Body::read(image, &parts);
            let known = parts.len();
            if self.options.joins_cold_parts {
                self.add_cold_parts(function, &body, &mut parts);
            }
            if parts.len() == known {
                return body;
            }
        }
    }

    fn add_cold_parts(&self, function: &Function, body: &Body, parts: &mut Vec<Range<u64>>) {
        let is_ours = |name: &String| {
            cold_part_owner(name).is_some_and(|owner| function.names.iter().any(|own| own == owner))
                || (self.names.compares_tables() && is_part_of(name, &function.names))
        };
        for target in body.jumps_out() {
            if !parts.iter().any(|part| part.contains(&target)) {
                let part = self.program.image.function_containing(target);
                parts.extend(
                    part.filter(|part| part.names.iter().any(is_ours)).map(|part| part.range),
                );
            }
        }
    }
}

/// Whether the values could tell more of where control goes.
fn has_doubts(body: &Body) -> bool {
    /// Most calls through a pointer can go anywhere, so it pays to ask only where that is quick.
    const SHORT: usize = 200;
    body.items.iter().enumerate().any(|(index, item)| {
        let matters = match item.flow {
            FlowKind::Jump | FlowKind::SystemCall => true,
            FlowKind::Call => body.items.len() <= SHORT,
            _ => false,
        };
        matters
            && item.target.is_none()
            && body.referent_at(index).is_none()
            && body.table_at(index as u32).is_none()
    })
}

/// Adds the jump tables and the dead ends that the quick reading missed.
fn adopt(body: &mut Body, exact: &Destinations) {
    let tables = exact.known.iter().filter_map(|(&jump, destination)| match destination {
        Destination::Table(targets) => Some(Table::of(body.index_of(jump)?, targets.clone())),
        _ => None,
    });
    body.adopt(tables.collect());
    exact.dead_ends.iter().for_each(|&call| body.end_at(call));
}
