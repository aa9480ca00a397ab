//! Decides where functions start and end, from symbols first and from unwind tables second.
//!
//! - A symbol with a size is a function of that size, even inside another.
//! - A typed or global symbol with no size runs to the end of the function around it; or else to
//!   the end of its unwind entry, the next such symbol or the end of its section.
//! - A local label starts a function only where there is none yet, or where the code before it
//!   has no size and has ended.
//! - An unwind entry whose start no symbol covers is a function with no name.
//! - What code is left is read for functions: see `undeclared`.

use std::ops::Range;
use std::sync::OnceLock;

use super::symbols::{Scope, Symbol, SymbolKind};
use super::undeclared::Doubt;
use super::{Format, Image};
use crate::base::order::Order;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Function {
    /// Its addresses. The end comes from the symbol, the unwind table or the next symbol.
    pub range: Range<u64>,
    /// Every symbol at its start, best first, still mangled, with no version and no Mach-O
    /// underscore. Empty for a function known only from the unwind table.
    pub names: Vec<String>,
}

#[derive(Default)]
pub(super) struct Index {
    named: OnceLock<Vec<Run>>,
    undeclared: OnceLock<Vec<Range<u64>>>,
    all: OnceLock<Vec<Function>>,
}

/// Neighbouring symbols that no earlier function reaches into. So their functions can be worked
/// out alone, and a question about one function of a large library does not pay for them all.
struct Run {
    start: u64,
    symbols: Range<usize>,
    spans: OnceLock<Vec<Span>>,
}

impl Run {
    /// Divides `symbols`, which are by address, into runs of at least `least`.
    fn divide(symbols: &[Symbol], least: usize) -> Vec<Run> {
        let mut starts = Vec::new();
        let (mut reach, mut earliest) = (0, 0);
        for (index, symbol) in symbols.iter().enumerate() {
            // A function with no size runs on through local labels, and no further.
            if index == 0
                || (index >= earliest && symbol.address >= reach && !is_local_label(symbol))
            {
                starts.push(index);
                earliest = index + least;
            }
            reach = reach.max(symbol.address.saturating_add(symbol.size.max(1).into()));
        }
        let ends = starts.iter().skip(1).copied().chain([symbols.len()]);
        let run = |(&first, end): (&usize, usize)| Run {
            start: symbols[first].address,
            symbols: first..end,
            spans: OnceLock::new(),
        };
        starts.iter().zip(ends).map(run).collect()
    }
}

/// The extent of a function that has a symbol.
struct Span {
    range: Range<u64>,
    /// Of this span and those before it in its run, the one that ends last.
    furthest: usize,
}

fn is_local_label(symbol: &Symbol) -> bool {
    symbol.kind == SymbolKind::Label && symbol.scope == Scope::Local && symbol.size == 0
}

impl Image<'_> {
    /// Every function, by address. Cold parts are functions of their own here; linker stubs are not.
    pub fn functions(&self) -> &[Function] {
        self.functions.all.get_or_init(|| {
            self.function_ranges().into_iter().map(|range| self.function_over(range)).collect()
        })
    }

    /// The ranges of [`Image::functions`], without the memory that their names take.
    pub fn function_ranges(&self) -> Vec<Range<u64>> {
        let mut ranges = self.declared_ranges();
        let undeclared = &self.functions.undeclared;
        ranges.extend_from_slice(
            undeclared.get_or_init(|| self.undeclared_functions(ranges.clone())),
        );
        ranges.order_by_number(|range| range.start);
        ranges
    }

    fn declared_ranges(&self) -> Vec<Range<u64>> {
        let spans = self.runs().iter().flat_map(|run| self.spans(run));
        let mut ranges: Vec<_> = spans.map(|span| span.range.clone()).collect();
        let is_unnamed = |at| self.sections.code_at(at).is_some() && self.named_range(at).is_none();
        if self.unwind.may_start(&self.sections, &is_unnamed) {
            let extents = self.unwind.extents(&self.sections).iter();
            ranges.extend(extents.filter_map(|extent| self.unnamed_range(extent.clone())));
        }
        ranges.order_by_number(|range| range.start);
        ranges.dedup_by_key(|range| range.start);
        ranges
    }

    /// The function whose range holds `address`.
    pub fn function_containing(&self, address: u64) -> Option<Function> {
        self.function_range(address).map(|range| self.function_over(range))
    }

    /// The function that starts at `start`.
    pub fn function_from(&self, start: u64) -> Option<Function> {
        self.range_from(start).map(|range| self.function_over(range))
    }

    /// The range of [`Image::function_from`], with no allocation.
    pub fn range_from(&self, start: u64) -> Option<Range<u64>> {
        self.function_range(start).filter(|range| range.start == start)
    }

    /// The range of [`Image::function_containing`], with no allocation.
    pub fn function_range(&self, address: u64) -> Option<Range<u64>> {
        self.declared_range(address).or_else(|| {
            self.sections.code_at(address)?;
            let find = || self.undeclared_functions(self.declared_ranges());
            let found = self.functions.undeclared.get_or_init(find);
            let last = found[..found.partition_point(|it| it.start <= address)].last();
            last.filter(|range| range.contains(&address)).cloned()
        })
    }

    /// The same, but only if a symbol or an unwind entry gives it.
    pub fn declared_range(&self, address: u64) -> Option<Range<u64>> {
        self.sections.code_at(address)?;
        self.named_range(address).or_else(|| {
            let range = self.unnamed_range(self.unwind.containing(address, &self.sections)?)?;
            range.contains(&address).then_some(range)
        })
    }

    /// The same, but not if it only runs on from an ELF symbol with no size.
    pub fn sized_range(&self, address: u64) -> Option<Range<u64>> {
        self.declared_range(address).filter(|range| {
            self.format != Format::Elf
                || self.symbols.at(range.start).iter().any(|symbol| symbol.size > 0)
                || self.unwind.containing(range.start, &self.sections).is_some()
        })
    }

    pub(super) fn function_over(&self, range: Range<u64>) -> Function {
        Function { names: self.symbols.names_at(range.start), range }
    }

    pub(super) fn named_start(&self, address: u64) -> Option<u64> {
        self.named_range(address).map(|range| range.start)
    }

    fn named_range(&self, address: u64) -> Option<Range<u64>> {
        let spans = self.spans(self.runs_from(address).first()?);
        let last =
            &spans[spans.partition_point(|span| span.range.start <= address).checked_sub(1)?];
        [last, &spans[last.furthest]]
            .into_iter()
            .map(|s| s.range.clone())
            .find(|r| r.contains(&address))
    }

    /// What is left of an unwind entry as a function of its own.
    fn unnamed_range(&self, extent: Range<u64>) -> Option<Range<u64>> {
        let section = self.sections.code_at(extent.start)?;
        if self.named_range(extent.start).is_some() {
            return None;
        }
        let end = extent.end.min(section.range.end);
        let mut runs = self.runs_from(extent.start).iter().take_while(|run| run.start < end);
        let next = runs.find_map(|run| {
            let spans = self.spans(run);
            spans.get(spans.partition_point(|span| span.range.start <= extent.start))
        });
        Some(
            self.without_zero_padding(
                extent.start..next.map_or(end, |span| span.range.start.min(end)),
            ),
        )
    }

    fn runs(&self) -> &[Run] {
        // Short in tests, so that their small files have many.
        const LEAST: usize = if cfg!(test) { 1 } else { 64 };
        self.functions.named.get_or_init(|| Run::divide(self.symbols.all(), LEAST))
    }

    /// The run that `address` is in, if any, and the later ones.
    fn runs_from(&self, address: u64) -> &[Run] {
        let runs = self.runs();
        &runs[runs.partition_point(|run| run.start <= address).saturating_sub(1)..]
    }

    fn spans<'a>(&self, run: &'a Run) -> &'a [Span] {
        run.spans.get_or_init(|| {
            let mut spans: Vec<Span> = Vec::with_capacity(run.symbols.len());
            let mut later = &self.symbols.all()[run.symbols.start..];
            for aliases in later[..run.symbols.len()].chunk_by(|a, b| a.address == b.address) {
                later = &later[aliases.len()..];
                let furthest = spans.last().map(|last| last.furthest);
                let covered_to = furthest.map_or(0, |index| spans[index].range.end);
                if let Some(range) = self.range_of(aliases, later, covered_to) {
                    let furthest =
                        furthest.filter(|_| covered_to > range.end).unwrap_or(spans.len());
                    spans.push(Span { range, furthest });
                }
            }
            spans
        })
    }

    /// The function that starts at these aliases, if one does.
    fn range_of(
        &self,
        aliases: &[Symbol],
        later: &[Symbol],
        covered_to: u64,
    ) -> Option<Range<u64>> {
        let start = aliases[0].address;
        let limit = self.sections.code_at(start)?.range.end;
        let has_type = |kind| aliases.iter().any(|symbol| symbol.kind == kind);
        if has_type(SymbolKind::Data) && !has_type(SymbolKind::Function) {
            return None;
        }
        let code = aliases.iter().filter(|symbol| symbol.kind != SymbolKind::Data);
        let end = match code.map(|symbol| symbol.size).max()? {
            0 if start < covered_to && aliases.iter().all(is_local_label) => return None,
            0 if start < covered_to => covered_to,
            0 => self.unsized_end(start, later, limit),
            size => start.saturating_add(size.into()),
        };
        Some(start..end.min(limit))
    }

    fn unsized_end(&self, start: u64, later: &[Symbol], limit: u64) -> u64 {
        let unwound = self.unwind.containing(start, &self.sections);
        let limit = unwound.as_ref().map_or(limit, |extent| extent.end.min(limit));
        let inside = || later.iter().take_while(|symbol| symbol.address < limit);
        let end = inside().find(|symbol| !is_local_label(symbol)).map_or(limit, |it| it.address);
        let is_label =
            |address, doubt| doubt == Doubt::None && !self.symbols.at(address).is_empty();
        if unwound.is_none() && inside().any(|label| label.address < end) {
            let own = self.end_of_function(start..end, &|_| false, &is_label);
            let next = inside().find(|label| (own..end).contains(&label.address));
            return next.map_or(end, |label| label.address);
        }
        self.without_zero_padding(start..end).end
    }
}
