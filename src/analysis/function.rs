//! One function's graph, loops and values, each consistent with the others.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Program;
use super::explore::Explorer;
use super::resolve::Resolution;
use crate::analysis::cfg::{Graph, Obstacle, ROOT_CONTEXT, Step};
use crate::analysis::values::{Detail, Location, Setting, SystemCall, Trace, Value, Values};
use crate::base::order::Order;
use crate::flow::known::Focus;
use crate::flow::{Body, Digraph, Loops, NodeId, Unreadable};
use crate::image::{Format, Function, Image};

/// How many nodes all the rounds of one analysis may build together.
const MAX_WORK: usize = 2_000_000;
const MAX_ROUNDS: usize = 64;

/// Which callees' code is made part of the graph.
#[derive(Clone, Debug)]
pub(crate) enum Splicing {
    None,
    /// Only the pieces that the compiler split off the function, such as `f.part.0`.
    Parts,
    /// Those, the small ones within a budget, and the `required` ones whatever the budget.
    Small {
        required: FxHashSet<u64>,
        /// Whether a call that may throw also leads to where its exception lands.
        follows_handlers: bool,
    },
}

impl Splicing {
    /// With no callee required.
    pub fn small(follows_handlers: bool) -> Splicing {
        Splicing::Small { required: FxHashSet::default(), follows_handlers }
    }
}

/// What spares an analysis work, from a caller that has had a look at the code.
#[derive(Clone, Copy)]
pub(crate) struct Guide<'a> {
    /// Where the indirect call at an address probably goes. It is checked like any other answer.
    pub likely_callee: &'a dyn Fn(u64) -> Option<u64>,
    /// The graph ends at each call of one of these, so it holds only what runs until then.
    pub last_callees: &'a [u64],
    /// The calls and jumps at which nothing is spliced in.
    pub unopened: &'a [u64],
    /// How many copies of the code that is read would share the budget for small callees.
    pub copies: u64,
}

impl Guide<'_> {
    pub const NONE: Guide<'static> =
        Guide { likely_callee: &|_| None, last_callees: &[], unopened: &[], copies: 1 };
}

#[derive(Debug)]
pub(crate) struct Analysis {
    pub graph: Graph,
    pub loops: Loops,
    pub values: Values,
    /// The nodes past which the code is not known. With any, nothing about all paths is proved.
    pub obstacles: Vec<(NodeId, Obstacle)>,
    /// The jump tables, and the addresses of the jumps whose tables have no bounds check.
    pub tables: Vec<Range<u64>>,
    pub guessed_jumps: Vec<u64>,
    pub(super) detail: Detail,
    pub(super) stored_words: OnceCell<Vec<(Location, Value)>>,
    /// The quick reading that the graph was built from.
    body: Body,
}

impl Program<'_> {
    /// With no callee spliced in and none measured. `None` if it is too large to analyse.
    pub fn analyse_alone(&self, function: &Function) -> Option<Analysis> {
        self.analyse(function, &Focus::default(), &Splicing::None)
    }

    /// `None` if the function is too large to analyse.
    pub fn analyse(
        &self,
        function: &Function,
        focus: &Focus,
        splicing: &Splicing,
    ) -> Option<Analysis> {
        self.settle(function, focus, splicing, Guide::NONE, false)
    }

    pub fn analyse_guided(
        &self,
        function: &Function,
        splicing: &Splicing,
        guide: Guide<'_>,
    ) -> Option<Analysis> {
        self.settle(function, &Focus::default(), splicing, guide, false)
    }

    /// As [`Program::analyse_alone`], with the same graph but only those values that a summary
    /// needs, where those are enough. That takes about half the time.
    pub(super) fn sketch(&self, function: &Function) -> Option<Analysis> {
        // A resolver's results, and a call to find one of Mach-O's thread-locals, take all the values.
        let may_do = self.image.format() == Format::Elf
            && !self.image.is_ifunc_resolver(function.range.start);
        let sketch = may_do
            .then(|| self.settle(function, &Focus::default(), &Splicing::None, Guide::NONE, true));
        sketch.flatten().or_else(|| self.analyse_alone(function))
    }

    fn settle(
        &self,
        function: &Function,
        focus: &Focus,
        splicing: &Splicing,
        guide: Guide<'_>,
        mut may_sketch: bool,
    ) -> Option<Analysis> {
        let mut explorer = Explorer::new(self, function, focus, splicing, guide);
        let mut work = 0;
        for _ in 0..MAX_ROUNDS {
            let graph = explorer.graph()?;
            work += graph.nodes.len();
            // Only the values can read a table.
            let is_blocked =
                || graph.nodes.iter().any(|node| matches!(node.step, Step::Obstacle(_)));
            may_sketch = may_sketch && !explorer.has_tables() && !is_blocked();
            let detail = if may_sketch { Detail::of_sketch(&graph) } else { Detail::Full };
            let setting = Setting { image: self.image, abi: self.abi, focus, detail };
            let values = Values::of(&setting, &graph).filter(|_| work <= MAX_WORK)?;
            if !explorer.learn(&graph, &values) {
                let analysis = Analysis::finish(explorer, graph, values, detail);
                return (!may_sketch || analysis.is_whole()).then_some(analysis);
            }
        }
        None
    }
}

impl Analysis {
    fn finish(explorer: Explorer<'_>, graph: Graph, values: Values, detail: Detail) -> Analysis {
        let loops = Loops::of(&graph);
        let mut obstacles = explorer.obstacles(&graph, &values);
        obstacles.extend(loops.is_cut_short.then_some((Graph::ENTRY, Obstacle::TooLarge)));
        let (mut tables, mut guessed_jumps) = (Vec::new(), Vec::new());
        for (&(_, address), resolution) in &explorer.resolutions {
            if let Resolution::Targets { found, is_guessed } = resolution {
                tables.extend(found.tables.iter().cloned());
                guessed_jumps.extend(is_guessed.then_some(address));
            }
        }
        tables.order_by_key(|table| (table.start, table.end));
        tables.dedup();
        Analysis {
            graph,
            loops,
            values,
            obstacles,
            tables,
            guessed_jumps,
            detail,
            stored_words: OnceCell::new(),
            body: explorer.body,
        }
    }

    /// Whether more values could tell no more of where control goes.
    fn is_whole(&self) -> bool {
        let is_unknown = |trace: &Trace| trace.system_call() == Some(SystemCall::Unknown);
        self.obstacles.is_empty() && !self.values.traces.iter().any(is_unknown)
    }

    /// The quick reading of `parts`, which is at hand if they are only the function.
    pub(super) fn body_of(&self, image: &Image<'_>, parts: &[Range<u64>]) -> Cow<'_, Body> {
        match self.body.parts.iter().map(|part| &part.0).eq(parts) {
            true => Cow::Borrowed(&self.body),
            false => Cow::Owned(Body::read(image, parts)),
        }
    }

    /// Its first obstacle, and the instruction that shows it.
    pub fn first_obstacle(&self) -> Option<(u64, Obstacle)> {
        let (node, obstacle) = self.obstacles.first()?;
        // Where there is no code to show, show the way there.
        let has_no_code = *obstacle == Obstacle::Unreadable(Unreadable::NoCode);
        let before = self.graph.predecessors[*node].first().filter(|_| has_no_code);
        Some((self.graph.nodes[*before.unwrap_or(node)].address(), obstacle.clone()))
    }

    /// Where the call at `node` goes. For a tail call, the jump before it says.
    pub fn call_target(&self, node: NodeId) -> Option<Value> {
        let jump =
            self.graph.predecessors[node].first().filter(|_| self.graph.nodes[node].is_implied);
        self.values.traces[*jump.unwrap_or(&node)].target
    }

    /// The nodes on a cycle. `with_aborts` adds where a loop goes to panic or abort.
    pub fn in_loops(&self, with_aborts: bool) -> Vec<bool> {
        let graph = &self.graph;
        let can_return = graph.reaching(graph.exits(), |_, _| true);
        let on_cycles = graph.ids().filter(|&node| self.loops.innermost[node].is_some());
        graph.reached_from(on_cycles, |_, to| with_aborts && !can_return[to])
    }

    /// The nodes from which the function may yet return or go round.
    pub fn goes_on(&self) -> Vec<bool> {
        let on_cycles = self.graph.ids().filter(|&id| self.loops.innermost[id].is_some());
        let unknown = self.obstacles.iter().map(|&(id, _)| id);
        self.graph.reaching(self.graph.exits().chain(on_cycles).chain(unknown), |_, _| true)
    }

    /// The pieces that were split off `function`, and that it calls.
    pub fn split_off_parts(&self, program: &Program<'_>, function: &Function) -> Vec<Function> {
        let callees = self.graph.nodes.iter().filter_map(|node| node.step.callee());
        let parts = callees.filter(|callee| callee.is_part_of(function));
        parts.filter_map(|part| program.image.function_containing(part.address?)).collect()
    }

    /// The pieces outside `function` that an analysis with no splicing ran into.
    pub fn cold_parts(&self, program: &Program<'_>, function: &Function) -> Vec<Function> {
        let mut parts: Vec<Function> = Vec::new();
        for node in self.graph.nodes.iter().filter(|node| node.context == ROOT_CONTEXT) {
            let holds = |part: &Function| part.range.contains(&node.address());
            if !holds(function) && !parts.iter().any(holds) {
                parts.extend(program.image.function_containing(node.address()));
            }
        }
        parts.order_by_key(|part| part.range.start);
        parts
    }
}
