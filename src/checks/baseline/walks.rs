//! Runs a function that walks a constant table once for each record, so that a test or a word of
//! features in a record guards only the addresses beside it.

use rustc_hash::FxHashMap;

use super::activation::Activation;
use super::contexts::HELPER;
use super::course::Context;
use super::owners::Owners;
use super::pointers::Source;
use super::state::State;
use super::survey::NodeId;
use super::value::{Base, Value};
use crate::image::Image;
use crate::machine::Lifted;
use crate::machine::ir::Reg;

/// With more runs of its blocks than these, a function's further records are merged.
const MOST_RUNS: usize = 1 << 15;

/// Through how many of its arguments another file's function is taken to read a table.
pub(super) const UNSEEN_ARGUMENTS: u8 = 4;

/// The runs of a routine's blocks that are kept apart. The first are its blocks, at no record.
pub(super) struct Runs {
    /// For each: its block, and the number of its records in the order in which they were met.
    pub all: Vec<(usize, usize)>,
    records: FxHashMap<Vec<u64>, usize>,
    numbers: FxHashMap<(usize, usize), usize>,
}

impl Runs {
    pub fn new(blocks: usize) -> Runs {
        let (records, numbers) = Default::default();
        Runs { all: (0..blocks).map(|it| (it, 0)).collect(), records, numbers }
    }

    /// The run of `block` at these `records`.
    pub fn of(&mut self, block: usize, records: Vec<u64>) -> usize {
        if records.is_empty() || self.all.len() >= MOST_RUNS {
            return block;
        }
        let next = self.records.len() + 1;
        let key = (block, *self.records.entry(records).or_insert(next));
        *self.numbers.entry(key).or_insert_with(|| {
            self.all.push(key);
            self.all.len() - 1
        })
    }
}

/// Whether the data at `address` never changes. Only a C library writes RELRO as it starts.
pub(super) fn is_constant(image: &Image<'_>, address: u64) -> bool {
    let is_library_apart = || image.imports().next().is_some() && !image.holds_c_library();
    !image.is_variable(address) || image.may_hold_fixed_pointers(address) && is_library_apart()
}

impl<'a> Activation<'_, 'a> {
    /// A walker is run late, when the others may have no fuel left.
    pub fn owners(&mut self) -> &mut Owners<'a> {
        if self.is_walker {
            &mut self.interpreter.late_owners
        } else {
            &mut self.interpreter.owners
        }
    }

    /// The constant table that `value` surely points into, if this function is run record by record.
    pub fn table_of(&self, value: &Value) -> Option<NodeId> {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let address = value.number().filter(|_| self.is_walker && value.addresses != 0)?;
        let node = survey.node_at(code, address, false)?;
        (survey.nodes[node].is_data && is_constant(code.image, address)).then_some(node)
    }

    /// Where in tables the pointers of `state` are, and which was read last.
    pub fn records(&self, state: &State) -> Vec<u64> {
        if !self.is_walker {
            return Vec::new();
        }
        let held = state.registers.iter().filter(|it| it.0.is_general()).map(|it| &it.1);
        let all = held.chain(state.memory.iter().map(|it| &it.1));
        let pointers = all.filter(|it| self.table_of(it).is_some()).filter_map(Value::number);
        // That tells the trips of an outer loop apart, once the inner one has dropped its pointer.
        pointers.chain(state.table.map(|it| it as u64)).collect()
    }

    /// Adds the tables that `callee` reads to its `context`, so that it walks them itself. Gives the
    /// numbers of those arguments.
    pub fn lend_tables(
        &mut self,
        callee: NodeId,
        arguments: &[Value],
        context: &mut Context,
    ) -> Vec<u8> {
        let registers = self.interpreter.code.target.abi.arguments.len();
        let mut lent = Vec::new();
        // This call hands on any other.
        context.arguments.retain(|it| self.table_of(&it.1).is_none());
        context.memory.retain(|it| self.table_of(&it.1).is_none());
        for (value, number) in arguments[..registers].iter().zip(0..) {
            if self.table_of(value).is_some()
                && self.interpreter.survey.nodes[callee].instructions <= HELPER
                && self.owners().trace(callee).goes_through(Source::Argument(callee, number))
            {
                context.arguments.push((number, value.portable()));
                lent.push(number);
            }
        }
        if !lent.is_empty() && self.interpreter.leads.walkers.insert(callee) {
            self.interpreter.courses.remove(&callee);
        }
        lent
    }

    /// Whether `callee` is seen to use an argument. Of a walker's table, a read is a use too.
    pub fn uses_argument(&mut self, callee: NodeId, number: u8) -> bool {
        let source = Source::Argument(callee, number);
        if !self.is_walker {
            return self.owners().is_used(source);
        }
        self.owners().is_used_or(source, |trace, source| {
            let uses = trace.uses(source);
            trace.goes_through(source)
                || trace.results.contains_key(&source)
                || !uses.captures.is_empty()
                || uses
                    .escapes
                    .iter()
                    .any(|it| it.1 < UNSEEN_ARGUMENTS && !trace.calls[&it.0].never_returns)
        })
    }

    /// How many bytes past its argument `number` a callee uses, if it is seen to keep no copy of that.
    pub fn reach_of(&mut self, callee: Option<NodeId>, number: u8) -> Option<i64> {
        let callee = callee.filter(|_| self.is_walker)?;
        let reach = self.owners().trace(callee).reach(Source::Argument(callee, number));
        reach.filter(|_| self.owners().fuel > 0)
    }

    /// Where the array of the frame starts that an instruction indexes, if that is trusted.
    pub fn array_start(&self, lifted: &Lifted, state: &State) -> Option<i64> {
        let memory = lifted.meaning().memory.filter(|it| self.is_walker && it.index.is_some())?;
        let base = Reg::general(memory.base?.into());
        let top = state.get(base);
        let is_top =
            base == self.interpreter.code.target.abi.stack_pointer && top.base == Base::Stack;
        (top.offset().filter(|_| is_top)? as i64).checked_add(memory.offset.into())
    }
}
