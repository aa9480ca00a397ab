//! The memory that a large result is returned in, and why what lies there may not be returned.

use rustc_hash::{FxHashMap, FxHashSet};

use super::holder::Cause;
use super::tags::may_be_tag;
use crate::analysis::Access;
use crate::analysis::cfg::Graph;
use crate::analysis::values::{Term, Value};
use crate::checks::prove::case::Case;
use crate::flow::{Digraph, NodeId};

/// `sites` are those whose outcomes are followed.
pub(super) fn doubt(case: &Case<'_>, sites: &[bool]) -> Option<Cause> {
    let abi = case.program.abi;
    let (start, nodes) = (case.terms.entry(abi.indirect_result), Vec::from_iter(case.graph.ids()));
    let mut area = Area { case, start, stores: Vec::new() };
    area.stores = case.stores(&nodes).into_iter().filter(|it| area.holds(it.address)).collect();
    if abi.arguments.contains(&abi.indirect_result) && area.is_own_pointer(&nodes) {
        return Some(Cause::ReturnedPointer);
    }
    area.has_doubtful_tag(sites).then_some(Cause::BesideTag)
}

struct Area<'a> {
    case: &'a Case<'a>,
    start: Value,
    stores: Vec<Access>,
}

impl Area<'_> {
    fn holds(&self, address: Value) -> bool {
        self.case.terms.roots(address).is_related(self.case.terms.roots(self.start))
    }

    /// System V passes and returns the place of a result as it would a pointer of the source's. But
    /// that place is never read before it is written, and holds more than registers would.
    fn is_own_pointer(&self, nodes: &[NodeId]) -> bool {
        let (case, terms) = (self.case, self.case.terms);
        let is_given = |&node: &NodeId| {
            let call = case.values.traces[node].call.as_ref();
            call.is_some_and(|call| call.arguments.iter().any(|&it| self.holds(it)))
        };
        let mut writers = FxHashSet::from_iter(nodes.iter().copied().filter(is_given));
        let is_handed_on = !writers.is_empty();
        writers.extend(self.stores.iter().map(|it| it.node));
        let is_unwritten =
            case.graph.reached_from([Graph::ENTRY], |from, _| !writers.contains(&from));
        if case.loads(nodes).iter().any(|it| is_unwritten[it.node] && self.holds(it.address)) {
            return true;
        }
        // C++ returns some small classes in memory too, such as a `std::tuple`.
        let names = case.program.image.names_at(case.address(Graph::ENTRY));
        let in_registers = if names.iter().any(|it| it.starts_with("_Z")) { 8 } else { 16 };
        let is_small = |store: &Access| {
            let at = terms.locate(store.address);
            at.base == self.start && at.offset < in_registers
        };
        // Beside a tag, the payload may be small for this variant alone.
        let is_constant = |it: &Access| terms.as_constant(it.value).is_some();
        let is_tag = |tag: &Access| {
            self.stores.iter().filter(|it| it.address == tag.address).all(is_constant)
        };
        let is_declared = || {
            let info = case.program.image.debug_info();
            info.is_some_and(|it| it.returns_class_and_takes_integer(case.address(Graph::ENTRY)))
        };
        !is_handed_on
            && self.stores.iter().all(is_small)
            && !self.stores.iter().any(is_tag)
            && !is_declared()
    }

    /// Whether a field that may say if the sum is there varies on the paths that store the sum,
    /// or is left as the flag of an empty `optional` is: a byte of zero, above the sum.
    fn has_doubtful_tag(&self, sites: &[bool]) -> bool {
        let (Case { graph, terms, .. }, mut constants) = (self.case, FxHashMap::default());
        let (sums, others): (Vec<&Access>, Vec<_>) =
            self.stores.iter().partition(|it| self.is_sum(it.value, sites));
        let nodes = || sums.iter().map(|it| it.node);
        let after = graph.reached_from(nodes(), |_, _| true);
        let before = graph.reaching(nodes(), |_, _| true);
        let is_byte = |store: &Access| terms.properties(store.value).max() <= 0xff;
        let beside =
            Vec::from_iter(others.into_iter().filter(|it| after[it.node] || before[it.node]));
        let is_empty_flag = |flag: &Access| {
            let at = terms.locate(flag.address);
            // An empty string ends in such a byte too, and points to it.
            let leaves_it = |it: &&Access| {
                it.value != flag.address && (it.address != flag.address || it.value == Value::ZERO)
            };
            flag.size == 1
                && sums.iter().any(|sum| terms.locate(sum.address) < at)
                && beside.iter().all(leaves_it)
        };
        beside.iter().any(|store| match terms.as_constant(store.value) {
            Some(0) if is_empty_flag(store) => true,
            // What is set only before the sum is stored is its first value.
            Some(tag) => {
                let (first, is_late) =
                    *constants.entry(store.address).or_insert((tag, after[store.node]));
                first != tag && (is_late || after[store.node])
            }
            None => is_byte(store) && may_be_tag(self.case, store.value),
        })
    }

    /// Whether `value` is worked out from something that gathers the outcomes of `sites`.
    fn is_sum(&self, value: Value, sites: &[bool]) -> bool {
        let (values, terms) = (self.case.values, self.case.terms);
        let is_join = |&it: &Value| matches!(terms.term(it), Term::Join { .. });
        let joins = values.ancestry([value], |_| true).into_iter().filter(is_join);
        values.ancestry(joins, |_| true).into_iter().any(|it| {
            matches!(terms.term(it), Term::Result { node, .. } | Term::Loaded { node, .. } if sites[node])
        })
    }
}
