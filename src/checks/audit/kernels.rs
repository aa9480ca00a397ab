//! Follows a pointer that a home-made harness calls back to the functions that it is given.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::inventory::Inventory;
use crate::analysis::Analysis;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Roots, Term, Value};
use crate::flow::NodeId;
use crate::image::Function;

/// How many callers a pointer is followed through.
const DEEPEST: usize = 4;
/// A closure holds a reference to an object, which leads to its table of methods.
const MOST_LOADS: usize = 4;
/// Spills and joins can multiply the ways that a pointer came.
const MOST_LEADS: usize = 1024;
const LARGEST_TABLE: u64 = 1 << 16;

/// A function that is timed from outside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Kernel {
    pub function: Function,
    /// Whether the timed loop is the caller's, so that it needs none of its own.
    pub is_repeated: bool,
}

/// The loads that lead from a value to the pointer, each by its offset, the first one last.
type Fields = SmallVec<[i64; MOST_LOADS]>;

/// A value at one node of one function.
#[derive(Clone, Copy)]
struct Lead<'a> {
    function: &'a Function,
    analysis: &'a Analysis,
    node: NodeId,
    value: Value,
    fields: &'a [i64],
    depth: usize,
}

struct Search<'a> {
    inventory: &'a Inventory<'a>,
    found: Vec<u64>,
    leads: usize,
    /// The arguments that have been followed to their callers.
    followed: FxHashSet<(u64, usize, Fields)>,
}

/// The target of a call that is known only at run time, and comes from an argument or a table.
pub(super) fn given_target(analysis: &Analysis, node: NodeId) -> Option<Value> {
    let (Step::Call(callee), values) = (&analysis.graph.nodes[node].step, &analysis.values) else {
        return None;
    };
    let is_from_call = |it: &Value| matches!(values.terms.term(*it), Term::Result { .. });
    let target = analysis.call_target(node).filter(|_| callee.address.is_none())?;
    (!values.ancestry([target], |_| true).iter().any(is_from_call)).then_some(target)
}

/// The functions that the call at `node` may enter, as far as they can be found.
pub(super) fn called_at(
    inventory: &Inventory<'_>,
    function: &Function,
    analysis: &Analysis,
    node: NodeId,
) -> Vec<Function> {
    let mut search =
        Search { inventory, found: Vec::new(), leads: 0, followed: FxHashSet::default() };
    if let Some(value) = given_target(analysis, node) {
        search.follow(Lead { function, analysis, node, value, fields: &[], depth: 0 });
    }
    let at = |&start: &u64| inventory.image.function_from(start);
    search.found.iter().filter_map(at).collect()
}

impl Search<'_> {
    fn follow(&mut self, lead: Lead<'_>) {
        self.leads += 1;
        if self.leads > MOST_LEADS {
            return;
        }
        let (image, values) = (self.inventory.image, &lead.analysis.values);
        let terms = &values.terms;
        for value in values.sources(lead.value, |it| it).unwrap_or_default() {
            match (terms.term(value), lead.fields) {
                (Term::Const(object), fields) => {
                    let load = |at: u64, &field| image.pointer_at(at.wrapping_add_signed(field));
                    self.found.extend(fields.iter().rev().try_fold(object, load));
                }
                (_, [fields @ .., first]) if terms.roots(value) == Roots::STACK => {
                    if let Some((node, value)) = last_stored(lead, terms.plus(value, *first)) {
                        self.follow(Lead { node, value, fields, ..lead });
                    }
                }
                (Term::Entry(reg), _) => {
                    let index =
                        self.inventory.program.abi.arguments.iter().position(|&it| it == reg);
                    index.into_iter().for_each(|index| self.follow_callers(lead, index));
                }
                (Term::Loaded { address, .. }, later) if later.len() < MOST_LOADS => {
                    let at = terms.locate(address);
                    let known = self.found.len();
                    let fields = &[later, &[at.offset]].concat();
                    self.follow(Lead { value: at.base, fields, ..lead });
                    // An address that moves walks through a table, from the start that was found.
                    let is_fixed = match terms.term(at.base) {
                        Term::Loaded { .. } => self.found.len() > known,
                        base => matches!(base, Term::Const(_) | Term::Entry(_)),
                    };
                    if later.is_empty() && !is_fixed {
                        self.found.truncate(known);
                        let parts = values.ancestry([address], |_| true).into_iter();
                        parts.for_each(|part| self.take_table(terms.linear(part).0));
                    }
                }
                _ => {}
            }
        }
    }

    fn follow_callers(&mut self, lead: Lead<'_>, index: usize) {
        let (inventory, start) = (self.inventory, lead.function.range.start);
        if lead.depth == DEEPEST || !self.followed.insert((start, index, lead.fields.into())) {
            return;
        }
        for function in &inventory.functions_at(inventory.references.to(start).collect()) {
            let Some(analysis) = &inventory.program.analyse_alone(function) else { continue };
            for (node, trace) in analysis.values.traces.iter().enumerate() {
                let is_ours = matches!(&analysis.graph.nodes[node].step, Step::Call(it) if it.address == Some(start));
                if let Some(&value) =
                    trace.call.as_ref().filter(|_| is_ours).and_then(|it| it.arguments.get(index))
                {
                    self.follow(Lead {
                        function,
                        analysis,
                        node,
                        value,
                        depth: lead.depth + 1,
                        ..lead
                    });
                }
            }
        }
    }

    fn take_table(&mut self, start: u64) {
        let (image, references) = (self.inventory.image, &self.inventory.references);
        let holder = references
            .object_holding(start)
            .filter(|_| image.code_at(start).is_none() && image.bytes_at(start).is_some());
        let words = (start..start.saturating_add(LARGEST_TABLE)).step_by(8);
        let own =
            words.take_while(|&at| holder.is_some() && references.object_holding(at) == holder);
        self.found.extend(own.filter_map(|at| image.pointer_at(at)));
    }
}

/// The last store to `address` before the lead's node, and what it put there.
fn last_stored(lead: Lead<'_>, address: Value) -> Option<(NodeId, Value)> {
    let mut stores = (0..lead.node).rev().flat_map(|id| lead.analysis.stores(id));
    stores.find(|it| it.size == 8 && it.address == address).map(|it| (it.node, it.value))
}
