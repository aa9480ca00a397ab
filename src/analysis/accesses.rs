//! A function's plain loads and stores, with their values.

use super::Analysis;
use super::values::{Location, Roots, Term, Value};
use crate::base::order::distinct;
use crate::flow::NodeId;
use crate::machine::ir::Effect;

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub node: NodeId,
    pub address: Value,
    /// What is loaded or stored.
    pub value: Value,
    pub size: u8,
}

impl Analysis {
    pub fn stores(&self, node: NodeId) -> impl Iterator<Item = Access> {
        let (terms, trace) = (&self.values.terms, &self.values.traces[node]);
        self.graph.nodes[node].effects().iter().enumerate().filter_map(move |(index, effect)| {
            let Effect::Store { address, value, size } = *effect else { return None };
            let [address, value] = [address, value].map(|it| trace.operand(terms, index, it));
            Some(Access { node, address, value, size })
        })
    }

    pub fn loads(&self, node: NodeId) -> impl Iterator<Item = Access> {
        let (terms, trace) = (&self.values.terms, &self.values.traces[node]);
        self.graph.nodes[node].effects().iter().enumerate().filter_map(move |(index, effect)| {
            let Effect::Load { to, address } = *effect else { return None };
            let address = trace.operand(terms, index, address);
            let value = trace.written(index).unwrap_or(Value::GARBAGE);
            Some(Access { node, address, value, size: to.place.size })
        })
    }

    /// The words that it ever stores at `start` or above it, by the same base, in ascending order.
    pub fn words_from(&self, start: Location) -> impl Iterator<Item = (Location, Value)> {
        let all = self.stored_words.get_or_init(|| {
            let words = self.graph.ids().flat_map(|id| self.stores(id)).filter(|it| it.size == 8);
            distinct(words.map(|it| (self.values.terms.locate(it.address), it.value)))
        });
        let later = all[all.partition_point(|it| it.0 < start)..].iter().copied();
        later.take_while(move |it| it.0.base == start.base)
    }

    /// If `value` is a word that is loaded from the frame: all that is ever stored there. The values
    /// forget a variable once an address below it gets out, as one soon does in unoptimised code.
    pub fn reloaded(&self, value: Value) -> Option<Vec<Value>> {
        let terms = &self.values.terms;
        let Term::Loaded { address, size: 8, .. } = terms.term(value) else { return None };
        let slot = terms.roots(address).has(Roots::STACK).then(|| terms.locate(address))?;
        Some(self.words_from(slot).take_while(|it| it.0 == slot).map(|it| it.1).collect())
    }
}
