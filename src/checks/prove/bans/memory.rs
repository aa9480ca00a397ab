//! Whose memory the pointers of one function lead to, and where the results of its calls go.

use rustc_hash::FxHashSet;

use crate::analysis::cfg::{Callee, Step};
use crate::analysis::values::{CallTrace, Roots, Term, Value};
use crate::analysis::{Access, Analysis, Program};
use crate::flow::NodeId;
use crate::flow::known::{self, Conduct, Repute};

/// The memory that a question is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Watched {
    /// A bit for each argument that leads to it, and [`Watched::RESULT_AREA`].
    pub arguments: u16,
    pub variables: bool,
}

impl Watched {
    /// The bit for the place of a large result, where a register of its own points to that.
    pub const RESULT_AREA: u16 = 1 << 8;
    /// All that was there before the function was called.
    pub const OLD: Watched = Watched { arguments: u16::MAX, variables: true };
}

/// Where a pointer may lead. With neither, that is not known.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Origin {
    pub is_watched: bool,
    /// To the frame, to fresh memory, or to what any other argument holds.
    pub is_local: bool,
}

impl Origin {
    pub const LOCAL: Origin = Origin { is_watched: false, is_local: true };

    fn watched(is_watched: bool) -> Origin {
        Origin { is_watched, is_local: false }
    }

    fn or(self, other: Origin) -> Origin {
        Origin {
            is_watched: self.is_watched || other.is_watched,
            is_local: self.is_local || other.is_local,
        }
    }
}

pub(super) struct Memory<'a> {
    pub program: &'a Program<'a>,
    pub analysis: &'a Analysis,
    pub watched: Watched,
}

impl Memory<'_> {
    pub fn call(&self, node: NodeId) -> Option<(&Callee, &CallTrace)> {
        let Step::Call(callee) = &self.analysis.graph.nodes[node].step else { return None };
        Some((callee, self.analysis.values.traces[node].call.as_ref()?))
    }

    pub fn origin(&self, pointer: Value) -> Origin {
        self.origin_past(pointer, &mut Vec::new())
    }

    fn origin_past(&self, pointer: Value, seen: &mut Vec<Value>) -> Origin {
        const MOST_VALUES: usize = 64;
        if seen.len() == MOST_VALUES || seen.contains(&pointer) {
            return Origin::default();
        }
        seen.push(pointer);
        let sources = self.analysis.values.sources(pointer, |it| it).unwrap_or_default();
        sources.into_iter().map(|it| self.origin_of(it, seen)).fold(Origin::default(), Origin::or)
    }

    fn origin_of(&self, source: Value, seen: &mut Vec<Value>) -> Origin {
        let (terms, Program { image, abi, .. }) = (&self.analysis.values.terms, self.program);
        let at = |address| {
            let is_variable = image.is_variable(address) || image.is_import(address);
            Origin::watched(is_variable && self.watched.variables)
        };
        match terms.term(source) {
            _ if terms.roots(source).has(Roots::STACK) => Origin::LOCAL,
            _ if terms.roots(source) == Roots::THREAD_LOCAL => {
                Origin::watched(self.watched.variables)
            }
            Term::Const(address) => at(address),
            Term::Entry(reg) => {
                let bit = abi.arguments.iter().position(|&it| it == reg).map(|index| 1 << index);
                match bit.or((reg == abi.indirect_result).then_some(Watched::RESULT_AREA)) {
                    Some(bit) if self.watched.arguments & bit == 0 => Origin::LOCAL,
                    bit => Origin::watched(bit.is_some()),
                }
            }
            Term::Loaded { address, size: 8, .. } => {
                let holder = self.origin_past(address, seen);
                let own = holder.or(Origin::watched(!holder.is_local && self.watched.variables));
                let stored = self.analysis.reloaded(source).into_iter().flatten();
                stored.map(|it| self.origin_past(it, seen)).fold(own, Origin::or)
            }
            // A method may return its object, or a part of it.
            Term::Result { node, reg, .. } if reg == abi.results[0] => match self.call(node) {
                Some((callee, _)) if is_allocator(callee) => Origin::LOCAL,
                // A getter with no object returns a variable.
                Some((callee, call)) => {
                    let given = self.origin_past(first(call), seen);
                    let is_getter = !given.is_local && is_projects(callee);
                    given.or(Origin::watched(is_getter && self.watched.variables))
                }
                None => Origin::default(),
            },
            // What is added to a local pointer is a length, wherever it is from.
            Term::Sum { constant, parts } => {
                let bases = parts.iter().filter(|it| it.1 == 1);
                let all =
                    bases.map(|it| self.origin_past(it.0, seen)).fold(at(constant), Origin::or);
                if all.is_local && parts.len() > 1 { Origin::LOCAL } else { all }
            }
            _ => Origin::default(),
        }
    }

    /// The bits of [`Watched::arguments`] for those of `call` whose origins it `accepts`.
    pub fn arguments(&self, call: &CallTrace, accepts: impl Fn(Origin) -> bool) -> u16 {
        let plain = call.arguments.iter().zip(0..8).map(|(&it, index)| (it, 1 << index));
        let all = plain.chain(call.result_area.map(|it| (it, Watched::RESULT_AREA)));
        all.filter(|it| accepts(self.origin(it.0))).map(|it| it.1).sum()
    }

    /// Whether it is a call that links a node into a watched list or tree.
    pub fn links_node(&self, callee: &Callee, call: &CallTrace) -> bool {
        let container = callee.names.iter().find_map(|name| known::linked_container(name));
        container
            .and_then(|it| call.arguments.get(it))
            .is_some_and(|&it| self.origin(it).is_watched)
    }

    /// Whether it stores a word that is made at run time.
    pub fn may_store_pointer(&self, store: &Access) -> bool {
        store.size == 8 && self.analysis.values.terms.as_constant(store.value).is_none()
    }

    /// What `nodes` store in watched memory.
    pub fn kept(&self, nodes: &[NodeId]) -> Vec<Value> {
        let stores = nodes.iter().flat_map(|&node| self.analysis.stores(node));
        stores.filter(|it| self.origin(it.address).is_watched).map(|it| it.value).collect()
    }

    /// The calls whose results `values` are worked out from, by way of no load but of a variable.
    pub fn calls_behind(&self, values: Vec<Value>) -> FxHashSet<NodeId> {
        self.calls_among(self.behind(values))
    }

    /// All that they are worked out from, in the same way.
    pub fn behind(&self, mut values: Vec<Value>) -> FxHashSet<Value> {
        let (terms, mut seen) = (&self.analysis.values.terms, FxHashSet::default());
        while let Some(value) = values.pop() {
            match terms.term(value) {
                _ if !seen.insert(value) => {}
                Term::Loaded { .. } => {
                    values.extend(self.analysis.reloaded(value).unwrap_or_default())
                }
                term => {
                    let joined = self.analysis.values.join_inputs(value).into_iter().flatten();
                    values.extend(joined.map(|it| it.1).chain(term.inputs()));
                }
            }
        }
        seen
    }

    /// The calls whose results `nodes` store or pass on as pointers, or pass on what those lead to.
    pub fn calls_used_by(&self, nodes: &[NodeId]) -> FxHashSet<NodeId> {
        let stored = nodes.iter().flat_map(|&node| self.analysis.stores(node));
        let passed =
            nodes.iter().filter_map(|&node| self.call(node)).flat_map(|it| &it.1.arguments);
        let values = stored
            .filter(|it| self.may_store_pointer(it))
            .map(|it| it.value)
            .chain(passed.copied());
        let passes = |value| match self.analysis.values.terms.term(value) {
            Term::Result { reg, .. } => reg == self.program.abi.results[0],
            term => !matches!(term, Term::Truncate(..) | Term::SignExtend(..)),
        };
        self.calls_among(self.analysis.values.ancestry(values, passes))
    }

    fn calls_among(&self, values: FxHashSet<Value>) -> FxHashSet<NodeId> {
        let call = |value| match self.analysis.values.terms.term(value) {
            Term::Result { node, .. } => Some(node),
            _ => None,
        };
        values.into_iter().filter_map(call).collect()
    }
}

pub(super) fn repute(callee: &Callee) -> Repute {
    let reputes = callee.names.iter().map(|name| Conduct::Allocate.repute(name, true));
    reputes.max().unwrap_or(Repute::None)
}

/// Whether its names are no library's.
pub(super) fn is_projects(callee: &Callee) -> bool {
    let is_librarys = |name: &String| {
        known::is_standard_library(name) || known::is_builtin(name) || name.starts_with("__")
    };
    callee.model.is_none()
        && repute(callee) == Repute::None
        && !callee.names.iter().any(is_librarys)
}

fn is_allocator(callee: &Callee) -> bool {
    repute(callee) == Repute::Certain || makes_exception(callee)
}

pub(super) fn makes_exception(callee: &Callee) -> bool {
    callee.names.iter().any(|name| name == known::ALLOCATE_EXCEPTION)
}

pub(super) fn first(call: &CallTrace) -> Value {
    call.arguments.first().copied().unwrap_or(Value::GARBAGE)
}
