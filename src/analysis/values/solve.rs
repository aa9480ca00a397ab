//! Finds the values of a whole graph.
//!
//! A pass visits the nodes in order and hopes that every loop leaves every cell as it found it.
//! Each back edge then shows which cells do vary, and the next pass gives those a join at the
//! loop's header. A pass that learns nothing new is the answer. What comes before the first loop
//! is the same in each, so a later pass starts there.

use rustc_hash::FxHashMap;

use super::abandoned::Abandoned;
use super::doubt::{Doubt, Doubts};
use super::layout::{Escaped, Layout};
use super::predicate::Predicate;
use super::properties::Roots;
use super::sketch::Detail;
use super::state::State;
use super::term::{Cell, Term, Terms, Value};
use super::trace::Trace;
use super::transfer::Transfer;
use super::{Inputs, Join, Setting, Values};
use crate::analysis::cfg::Graph;
use crate::flow::NodeId;
use crate::machine::ir::{RegSet, mask};

/// Real code settles in three or four passes. After this many, loops are taken to change all they can.
const HOPEFUL_PASSES: usize = 12;
const MAX_PASSES: usize = 40;

/// What the back edges to one header have brought.
#[derive(Debug, Default)]
struct Carried {
    cells: FxHashMap<Cell, Variation>,
    escaped: Escaped,
    /// Of the registers that seem not to change.
    doubts: Doubts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Variation {
    roots: Roots,
    reach: Escaped,
    has_garbage: bool,
}

impl Variation {
    fn with(mut self, terms: &Terms, value: Value) -> Variation {
        self.reach.add(terms, value);
        let has_garbage = self.has_garbage || value == Value::GARBAGE;
        Variation { roots: self.roots | terms.roots(value), has_garbage, ..self }
    }
}

type Arrivals = Vec<(NodeId, State)>;

struct Solver<'a> {
    setting: &'a Setting<'a>,
    graph: &'a Graph,
    terms: Terms,
    layout: Layout,
    carried: FxHashMap<NodeId, Carried>,
    joins: FxHashMap<NodeId, Vec<Join>>,
    abandoned: Abandoned,
    /// For each node, what its earlier predecessors have left for it.
    arriving: Vec<Arrivals>,
    first_header: Option<NodeId>,
    /// What the nodes before `first_header` leave for the others.
    past_prelude: Vec<(NodeId, Arrivals)>,
    /// These are done with. They are kept for their memory, as a pass needs thousands.
    spare_arrivals: Vec<Arrivals>,
    spare_states: Vec<State>,
    is_hopeful: bool,
    has_learned: bool,
}

/// `None` if the values do not settle.
pub(super) fn solve(setting: &Setting<'_>, graph: &Graph) -> Option<Values> {
    let mut solver = Solver {
        setting,
        graph,
        terms: Terms::new(setting.abi, 64 + 3 * graph.nodes.len()),
        layout: Layout::default(),
        carried: FxHashMap::default(),
        joins: FxHashMap::default(),
        abandoned: Abandoned::default(),
        arriving: graph.ids().map(|_| Vec::new()).collect(),
        first_header: graph.ids().find(|&id| is_header(graph, id)),
        past_prelude: Vec::new(),
        spare_arrivals: Vec::new(),
        spare_states: Vec::new(),
        is_hopeful: true,
        has_learned: false,
    };
    solver.layout.add_frame(solver.terms.entry(setting.abi.stack_pointer));
    let mut traces = Vec::from_iter(graph.ids().map(|_| Trace::new()));
    let at_entry = State::at_entry(&solver.terms, setting.abi);
    let is_latch = |&id: &NodeId| graph.nodes[id].successors.iter().any(|&next| next <= id);
    let last_latch = graph.ids().rfind(is_latch);
    for pass in 0..MAX_PASSES {
        solver.is_hopeful = pass < HOPEFUL_PASSES;
        // The layout is learnt from all the code, and a sketch can do without it.
        let may_end_at = last_latch.filter(|_| pass > 0 || setting.detail.is_sketch());
        let start = solver.start_pass(&at_entry);
        solver.pass(start, &mut traces, may_end_at);
        if pass == 0 {
            solver.forget_first_impressions();
        }
        // A fuller layout only makes buffers smaller, which a sketch can do without.
        let layout_matters = !setting.detail.is_sketch()
            && traces.iter().any(|t| t.call.as_ref().is_some_and(|c| c.buffer.is_some()));
        let has_grown = std::mem::take(&mut solver.layout.has_grown) && layout_matters;
        if !std::mem::take(&mut solver.has_learned)
            && !has_grown
            && !solver.abandoned.find_rereads(graph, &solver.terms, &solver.layout, &traces)
        {
            let Solver { terms, layout, joins, .. } = solver;
            return Some(Values::new(terms, layout, traces, joins));
        }
    }
    None
}

fn is_header(graph: &Graph, id: NodeId) -> bool {
    graph.predecessors[id].last().is_some_and(|&from| from >= id)
}

impl Solver<'_> {
    /// Gives the node to start from.
    fn start_pass(&mut self, at_entry: &State) -> NodeId {
        self.abandoned.start_pass();
        let can_resume = !self.past_prelude.is_empty() && self.layout.has_been_steady();
        let Some(start) = self.first_header.filter(|_| can_resume) else {
            self.joins.clear();
            self.arriving[Graph::ENTRY].push((Values::CALLER, at_entry.clone()));
            return Graph::ENTRY;
        };
        self.joins.retain(|&node, _| node < start);
        for (node, arriving) in &self.past_prelude {
            self.arriving[*node].clone_from(arriving);
        }
        start
    }

    /// It stops after `may_end_at` if it has learnt something by then, as it will be made again.
    fn pass(&mut self, start: NodeId, traces: &mut [Trace], may_end_at: Option<NodeId>) {
        let graph = self.graph;
        let mut at_headers = FxHashMap::default();
        // Most nodes only pass their state on to the next.
        let (mut state, mut is_passed_on) = (State::default(), false);
        for (id, node) in graph.nodes.iter().enumerate().skip(start) {
            let is_header = is_header(graph, id);
            if is_header && self.first_header == Some(id) && self.past_prelude.is_empty() {
                let waiting = self.arriving.iter().enumerate().filter(|it| !it.1.is_empty());
                self.past_prelude = waiting.map(|(node, states)| (node, states.clone())).collect();
            }
            if !is_passed_on {
                let mut arriving = std::mem::take(&mut self.arriving[id]);
                let merged = self.merge(id, &mut arriving, is_header);
                self.spare_states.extend(arriving.drain(..).map(|(_, state)| state));
                self.spare_arrivals.push(arriving);
                self.retire(std::mem::replace(&mut state, merged));
            }
            if is_header {
                at_headers.insert(id, self.copy_of(&state));
            }
            let (setting, terms, layout) = (self.setting, &self.terms, &mut self.layout);
            let trace = &mut traces[id];
            Transfer {
                setting,
                terms,
                layout,
                state: &mut state,
                graph,
                id,
                node,
                trace,
                effect: 0,
                doubt: Doubt::None,
            }
            .run();
            is_passed_on = false;
            for (side, &next) in node.successors.iter().enumerate() {
                let is_last = side + 1 == node.successors.len();
                if is_last && trace.branch.is_none() && next == id + 1 {
                    is_passed_on = graph.predecessors[next].len() == 1;
                    if is_passed_on {
                        break;
                    }
                }
                let mut state =
                    if is_last { std::mem::take(&mut state) } else { self.copy_of(&state) };
                if let Some(taken) = trace.branch {
                    self.pin_stack_pointer(&mut state, taken.when(side == 1));
                }
                match at_headers.get(&next) {
                    Some(header) => {
                        self.close_loop(id, &mut state, next, header);
                        self.retire(state);
                    }
                    None => self.leave_for(next, id, state),
                }
            }
            if may_end_at == Some(id) && self.has_learned {
                return self.arriving[id..].iter_mut().for_each(Vec::clear);
            }
        }
    }

    fn leave_for(&mut self, node: NodeId, from: NodeId, state: State) {
        let arriving = &mut self.arriving[node];
        if arriving.is_empty() {
            *arriving = self.spare_arrivals.pop().unwrap_or_default();
        }
        arriving.push((from, state));
    }

    fn copy_of(&mut self, state: &State) -> State {
        let mut copy = self.spare_states.pop().unwrap_or_default();
        copy.clone_from(state);
        copy
    }

    fn retire(&mut self, state: State) {
        if state.slots.capacity() > 0 {
            self.spare_states.push(state);
        }
    }

    /// The first pass takes what is left in the argument registers for arguments, and so sees
    /// addresses escape that do not. It also takes a frame that is probed to end after one page.
    /// What it learned of memory is learned again.
    fn forget_first_impressions(&mut self) {
        let stack_pointer = Cell::Reg(self.setting.abi.stack_pointer);
        let has_moved = self.carried.values().any(|it| it.cells.contains_key(&stack_pointer));
        let is_doubted = |it: &&mut Carried| {
            has_moved || (it.escaped != Escaped::NOTHING && !self.setting.detail.is_sketch())
        };
        for carried in self.carried.values_mut().filter(is_doubted) {
            carried.escaped = Escaped::NOTHING;
            carried.cells.retain(|cell, _| matches!(cell, Cell::Reg(_)));
        }
    }

    /// A loop that probes a large frame ends when the stack pointer equals a known address.
    fn pin_stack_pointer(&self, state: &mut State, holds: Predicate) {
        let Predicate::Within { value, size: 8, low, span: 0 } = holds else { return };
        let (terms, reg) = (&self.terms, self.setting.abi.stack_pointer);
        let base = terms.locate(state.get(reg)).base;
        if matches!(*terms.peek(base), Term::Join { .. })
            && let Some(&(_, sign @ (1 | u64::MAX))) =
                terms.linear(value).1.iter().find(|part| part.0 == base)
        {
            let addends = [(state.get(reg), 1), (value, sign.wrapping_neg())];
            state.set(reg, terms.sum(low.wrapping_mul(sign), &addends));
        }
    }

    fn merge(&mut self, node: NodeId, arriving: &mut Arrivals, is_header: bool) -> State {
        if arriving.len() == 1 && !is_header {
            return arriving.swap_remove(0).1;
        }
        if is_header && self.setting.detail == Detail::Stack {
            arriving.iter_mut().for_each(|(_, state)| state.keep_only_stack(&self.terms));
        }
        let mut merged = self.copy_of(&arriving[0].1);
        let carried = self.carried.get(&node).map_or(Escaped::NOTHING, |carried| carried.escaped);
        share_slots(&self.terms, &mut merged, arriving, is_header.then_some(carried));
        // Only a header can have a join of inputs that agree.
        let mut joined = if is_header { merged.known() } else { RegSet::default() };
        for (_, state) in &arriving[1..] {
            merged.add_differences(state, &mut joined);
            merged.doubts.add_all(&state.doubts);
        }
        let mut inputs: Inputs = arriving.iter().map(|it| (it.0, Value::GARBAGE)).collect();
        for reg in joined.iter().filter(|reg| !reg.is_temp()) {
            for (input, (_, state)) in inputs.iter_mut().zip(&*arriving) {
                input.1 = state.get(reg);
            }
            merged.set(reg, self.join(node, Cell::Reg(reg), 8, &inputs, is_header));
        }
        for (index, slot) in merged.slots.iter_mut().enumerate() {
            slot.doubt =
                arriving.iter().fold(slot.doubt, |all, it| all.max(it.1.slots[index].doubt));
            if is_header || arriving.iter().any(|it| it.1.slots[index].value != slot.value) {
                for (input, (_, state)) in inputs.iter_mut().zip(&*arriving) {
                    input.1 = state.slots[index].value;
                }
                let (cell, size) = (Cell::Memory(slot.span.at), slot.span.size);
                slot.value = self.join(node, cell, size, &inputs, is_header);
            }
        }
        if is_header {
            merged.age_slots();
            self.carried.get(&node).inspect(|carried| merged.doubts.add_all(&carried.doubts));
        }
        merged
    }

    fn join(
        &mut self,
        node: NodeId,
        cell: Cell,
        size: u64,
        inputs: &[(NodeId, Value)],
        is_header: bool,
    ) -> Value {
        let (terms, first) = (&self.terms, inputs[0].1);
        let is_given_up = is_header && !self.is_hopeful && cell != Cell::Reg(terms.stack_pointer);
        let carried =
            is_header.then(|| self.carried.get(&node)?.cells.get(&cell).copied()).flatten();
        let is_steady = first == Value::GARBAGE || (carried.is_none() && !is_given_up);
        if is_steady && inputs.iter().all(|it| it.1 == first) {
            return first;
        }
        let all = inputs.iter().fold(carried.unwrap_or_default(), |all, i| all.with(terms, i.1));
        if all.has_garbage && !all.roots.has(Roots::STACK) && matches!(cell, Cell::Reg(_)) {
            return Value::GARBAGE;
        }
        let shared = inputs.iter().fold(u64::MAX, |zeros, i| zeros & terms.properties(i.1).zeros);
        let zeros = if carried.is_some() || is_given_up { !mask(size as u8) } else { shared };
        // A large result is built on the stack on every path to its call, or on none.
        let abi = self.setting.abi;
        let is_scratch = cell == Cell::Reg(abi.indirect_result)
            && !abi.arguments.contains(&abi.indirect_result)
            && inputs.iter().any(|it| !terms.roots(it.1).has(Roots::STACK));
        let is_dead = matches!(cell, Cell::Reg(_))
            && (carried.is_some_and(|it| it.has_garbage)
                || is_scratch
                || inputs.iter().all(|it| terms.is_left_over(it.1)));
        // What comes round a loop that was given up on is not waited for.
        let reach = if is_given_up { Escaped::EVERYTHING } else { all.reach };
        let value = terms.name(Term::Join { node, cell, roots: all.roots, zeros, reach, is_dead });
        self.joins.entry(node).or_default().push(Join {
            value,
            cell,
            size,
            inputs: Inputs::from_slice(inputs),
        });
        value
    }

    /// Compares what comes round a back edge with what the header was taken to hold.
    fn close_loop(&mut self, from: NodeId, state: &mut State, node: NodeId, header: &State) {
        let terms = &self.terms;
        let carried = self.carried.entry(node).or_default();
        let registers = header.known().iter().map(|reg| (Cell::Reg(reg), 8, header.get(reg)));
        let slots = header.slots.iter().map(|s| (Cell::Memory(s.span.at), s.span.size, s.value));
        for (cell, size, assumed) in registers.chain(slots) {
            let value = state.held_in(cell, size).unwrap_or(Value::GARBAGE);
            if value == assumed || assumed == Value::GARBAGE {
                if let Cell::Reg(reg) = cell
                    && assumed != Value::GARBAGE
                    && state.doubts.get(reg) > header.doubts.get(reg)
                {
                    carried.doubts.set(reg, state.doubts.get(reg));
                    self.has_learned = true;
                }
                continue;
            }
            let before = carried.cells.get(&cell).copied();
            let after = before.unwrap_or_default().with(terms, assumed).with(terms, value);
            self.has_learned |= before != Some(after);
            carried.cells.insert(cell, after);
        }
        for join in self.joins.get_mut(&node).into_iter().flatten() {
            join.inputs.push((from, state.held_in(join.cell, join.size).unwrap_or(Value::GARBAGE)));
        }
        if self.is_hopeful && !self.setting.detail.is_sketch() {
            self.abandoned.take_from(terms, state, header);
        }
        state.keep_shared(terms, header);
        if state.escaped < header.escaped {
            carried.escaped = carried.escaped.min(state.escaped);
            self.has_learned = true;
        }
    }
}

/// Leaves every state with the same slots. A stack address that any of them loses has escaped.
/// At a loop's header, `carried` is what escapes on the way round.
fn share_slots(
    terms: &Terms,
    merged: &mut State,
    arriving: &mut [(NodeId, State)],
    carried: Option<Escaped>,
) {
    for (_, state) in &arriving[1..] {
        merged.keep_shared(terms, state);
        merged.escaped = merged.escaped.min(state.escaped);
    }
    loop {
        if let Some(carried) = carried {
            merged.escaped = merged.escaped.min(carried);
            merged.forget_exposed(terms, &[]);
        }
        let before = merged.escaped;
        for (_, state) in &mut *arriving {
            if state.slots.len() > merged.slots.len() {
                state.keep_shared(terms, merged);
                merged.escaped = merged.escaped.min(state.escaped);
            }
        }
        if merged.escaped == before {
            return;
        }
    }
}
