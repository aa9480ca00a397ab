//! Searches what functions lead to, over their summaries.
//!
//! A search goes outwards from all its starts at once, a level of calls at a time, and visits each
//! function once. Distances are then worked out backwards, from what was found. So the answers for
//! every function of a file together cost one pass over its call graph.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::Callee;
use super::linking::{Definition, Definitions};
use super::{Program, Summary};
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::flow::known;
use crate::image::{FileKind, Function, demangle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FunctionId {
    /// The index of its image among the file's.
    pub member: usize,
    pub address: u64,
}

impl FunctionId {
    pub fn of(member: usize, function: &Function) -> FunctionId {
        FunctionId { member, address: function.range.start }
    }
}

/// The functions of some files. Calls go from object to object: within one archive if they can.
pub(crate) struct CallGraph<'a> {
    pub members: &'a [Program<'a>],
    /// The members whose definitions others may use.
    linked: Vec<usize>,
    definitions: OnceLock<Definitions>,
}

/// How many bytes of code searches may still read. A function is paid for once.
pub(crate) struct Budget {
    left: u64,
    paid: FxHashSet<FunctionId>,
}

impl Budget {
    pub fn new(bytes: u64) -> Budget {
        Budget { left: bytes, paid: FxHashSet::default() }
    }

    fn affords(&mut self, id: FunctionId, bytes: u64) -> bool {
        if bytes <= self.left && self.paid.insert(id) {
            self.left -= bytes;
        }
        self.paid.contains(&id)
    }
}

/// What a search makes of one function.
pub(crate) struct Visit<T> {
    /// What it was looking for. It goes no further from such a function.
    pub hit: Option<T>,
    /// Why the function may hold that all the same.
    pub doubt: Option<T>,
    pub callees: Vec<FunctionId>,
    /// What it may have others call. A hit by way of these is only a doubt.
    pub handed_out: Vec<FunctionId>,
}

/// It is given no summary where no function starts, or where the budget has run out.
pub(crate) type Visitor<'v, T> = &'v (dyn Fn(FunctionId, Option<&Summary>) -> Visit<T> + Sync);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    /// For one question about all the starts together.
    FirstHit,
    Exhausted,
}

/// The answers of a search, for each function that it met.
pub(crate) struct Reach<T> {
    indexes: FxHashMap<FunctionId, usize>,
    visits: Vec<(FunctionId, Visit<T>)>,
    hits: Vec<Option<Route>>,
    doubts: Vec<Option<Route>>,
}

/// The way from a function to the nearest that has something. Earlier calls win ties.
#[derive(Clone, Copy)]
struct Route {
    calls: usize,
    next: usize,
    end: usize,
}

impl<'a> CallGraph<'a> {
    pub fn new(members: &'a [Program<'a>]) -> CallGraph<'a> {
        CallGraph::among(members, (0..members.len()).collect())
    }

    pub fn among(members: &'a [Program<'a>], linked: Vec<usize>) -> CallGraph<'a> {
        CallGraph { members, linked, definitions: OnceLock::new() }
    }

    /// Where the code is of a callee of `member`, if the files have it. For an ambiguous one it is
    /// the import, which has no summary.
    pub fn locate(&self, member: usize, callee: &Callee) -> Option<FunctionId> {
        match self.definition(member, callee)? {
            Definition::At(id) => Some(id),
            Definition::Ambiguous => Some(FunctionId { member, address: callee.address? }),
        }
    }

    /// Whether several files define it, and nothing says which is linked in.
    pub fn is_ambiguous(&self, member: usize, callee: &Callee) -> bool {
        self.definition(member, callee) == Some(Definition::Ambiguous)
    }

    fn definition(&self, member: usize, callee: &Callee) -> Option<Definition> {
        let (image, address) = (self.members[member].image, callee.address?);
        let is_here = callee.is_local || image.ifunc_resolver(address).is_some();
        let here = is_here.then_some(Definition::At(FunctionId { member, address }));
        if is_here && (image.kind() != FileKind::Object || !image.is_placeholder(address)) {
            return here;
        }
        let definitions =
            self.definitions.get_or_init(|| Definitions::of(self.members, &self.linked));
        let defined = |name: &String| definitions.find(self.members, image, name, is_here);
        let is_other =
            |it: &Definition| !is_here || !matches!(it, Definition::At(id) if id.member == member);
        callee.names.iter().filter_map(defined).find(is_other).or(here)
    }

    /// For what an IFUNC picks, it is the resolver.
    pub fn function(&self, id: FunctionId) -> Option<Function> {
        let image = self.members[id.member].image;
        image.function_from(image.ifunc_resolver(id.address).unwrap_or(id.address))
    }

    /// If `id` stands for an IFUNC: what it can pick, if that is known. `summary` is its resolver's.
    pub fn picks(&self, id: FunctionId, summary: &Summary) -> Option<Option<Vec<FunctionId>>> {
        self.members[id.member].image.ifunc_resolver(id.address)?;
        let located =
            |picks: &Vec<u64>| picks.iter().map(|&address| FunctionId { address, ..id }).collect();
        Some(summary.results.as_ref().map(located))
    }

    /// What `member` hands out by taking `address`, each with its member. An import may turn out to
    /// be another member's data, which stands for the functions that it leads to.
    pub fn handed_out(&self, member: usize, address: u64) -> Vec<(usize, Arc<Callee>)> {
        let callee = self.members[member].callee(address);
        let Some(FunctionId { member: holder, address }) =
            self.locate(member, &callee).filter(|it| it.member != member)
        else {
            return vec![(member, callee)];
        };
        let program = &self.members[holder];
        match program.image.code_at(address) {
            Some(_) => vec![(member, callee)],
            None => program
                .functions_at(address)
                .iter()
                .map(|&it| (holder, program.callee(it)))
                .collect(),
        }
    }

    /// For messages.
    pub fn name(&self, id: FunctionId) -> String {
        let image = self.members[id.member].image;
        let symbol = self.function(id).and_then(|it| it.names.into_iter().next());
        let unnamed = || format!("sub_{:x}", image.display_address(id.address));
        symbol.map_or_else(unnamed, |symbol| demangle(&symbol))
    }

    /// Whether `code`, which is `callee`'s, is the C library's own. In a static program that is
    /// any function that looks so if `is_any`, and otherwise only one that is modelled.
    pub fn is_c_library(&self, code: FunctionId, callee: &Callee, is_any: bool) -> bool {
        let image = self.members[code.member].image;
        let is_linked_in =
            || is_any && image.kind() == FileKind::Executable && image.holds_c_library();
        (callee.model.is_some() || is_linked_in())
            && (known::has_reserved_twin(&image.names_at(code.address))
                || (image.holds_c_library() && image.ifunc_resolver(code.address).is_some()))
    }

    /// Visits what `starts` lead to.
    pub fn search<T: Send>(
        &self,
        starts: impl IntoIterator<Item = FunctionId>,
        budget: &mut Budget,
        until: Until,
        visit: Visitor<'_, T>,
    ) -> Reach<T> {
        let (indexes, visits, hits, doubts) = Default::default();
        let mut reach = Reach { indexes, visits, hits, doubts };
        let mut pending = VecDeque::new();
        reach.meet(starts, &mut pending);
        let progress = Progress::start("reading callees", pending.len());
        // A hit by way of a hand-out settles nothing.
        let mut has_hand_outs = false;
        while !pending.is_empty() {
            let count = if until == Until::FirstHit { 1 } else { pending.len() };
            let afford = |id: FunctionId| {
                let is_paid = |it: &Function| budget.affords(id, it.range.end - it.range.start);
                (id, self.function(id).filter(is_paid))
            };
            let level: Vec<_> = pending.drain(..count).map(afford).collect();
            let visited = parallel::map(&level, |(id, function)| {
                let summary = function.as_ref().map(|it| self.members[id.member].summary(it));
                progress.step((*id, visit(*id, summary.as_deref())))
            });
            let has_hit = visited.iter().any(|(_, visit)| visit.hit.is_some());
            let waiting = pending.len();
            for (id, visit) in visited {
                if visit.hit.is_none() {
                    reach
                        .meet(visit.callees.iter().chain(&visit.handed_out).copied(), &mut pending);
                }
                reach.visits.push((id, visit));
            }
            progress.add_steps(pending.len() - waiting);
            has_hand_outs |= reach.visits.last().is_some_and(|it| !it.1.handed_out.is_empty());
            if has_hit && until == Until::FirstHit && !has_hand_outs {
                break;
            }
        }
        reach.hits = reach.routes(false);
        reach.doubts = reach.routes(true);
        reach
    }
}

impl<T> Reach<T> {
    fn meet(
        &mut self,
        functions: impl IntoIterator<Item = FunctionId>,
        pending: &mut VecDeque<FunctionId>,
    ) {
        for id in functions {
            let index = self.indexes.len();
            if let Entry::Vacant(unmet) = self.indexes.entry(id) {
                unmet.insert(index);
                pending.push_back(id);
            }
        }
    }

    fn index(&self, id: &FunctionId) -> Option<usize> {
        self.indexes.get(id).copied().filter(|&index| index < self.visits.len())
    }

    fn callees(&self, index: usize, with_hand_outs: bool) -> impl Iterator<Item = usize> {
        let Visit { callees, handed_out, .. } = &self.visits[index].1;
        let handed_out = if with_hand_outs { &handed_out[..] } else { &[] };
        callees.iter().chain(handed_out).filter_map(|callee| self.index(callee))
    }

    /// Breadth first, from each function with a hit, or else with any finding, to its callers.
    fn routes(&self, is_doubt: bool) -> Vec<Option<Route>> {
        let all = 0..self.visits.len();
        let mut callers = vec![Vec::new(); all.len()];
        for caller in all.clone() {
            self.callees(caller, is_doubt).for_each(|it| callers[it].push(caller));
        }
        let is_end = |visit: &Visit<T>| visit.hit.is_some() || (is_doubt && visit.doubt.is_some());
        let at_end =
            |at: usize| is_end(&self.visits[at].1).then_some(Route { calls: 0, next: at, end: at });
        let mut routes: Vec<Option<Route>> = all.clone().map(at_end).collect();
        let mut pending: VecDeque<usize> = all.filter(|&at| routes[at].is_some()).collect();
        while let Some(callee) = pending.pop_front() {
            for &caller in &callers[callee] {
                if routes[caller].is_none() {
                    let onward = self
                        .callees(caller, is_doubt)
                        .filter_map(|next| Some((next, routes[next]?)));
                    let nearest = onward.min_by_key(|(_, route)| route.calls);
                    routes[caller] =
                        nearest.map(|(next, it)| Route { calls: it.calls + 1, next, ..it });
                    pending.push_back(caller);
                }
            }
        }
        routes
    }

    fn nearest(
        &self,
        routes: &[Option<Route>],
        starts: &[FunctionId],
    ) -> Option<(usize, &(FunctionId, Visit<T>))> {
        let found =
            starts.iter().enumerate().filter_map(|(at, id)| Some((at, routes[self.index(id)?]?)));
        found.min_by_key(|(_, route)| route.calls).map(|(at, route)| (at, &self.visits[route.end]))
    }

    /// The nearest hit that any of `starts` leads to: the index of that start, and where the hit is.
    pub fn hit(&self, starts: &[FunctionId]) -> Option<(usize, FunctionId, &T)> {
        let (start, (id, visit)) = self.nearest(&self.hits, starts)?;
        Some((start, *id, visit.hit.as_ref()?))
    }

    /// As [`Reach::hit`], for a doubt or any hit. With neither, all that they lead to was searched.
    pub fn doubt(&self, starts: &[FunctionId]) -> Option<(usize, FunctionId, &T)> {
        let (start, (id, visit)) = self.nearest(&self.doubts, starts)?;
        Some((start, *id, visit.hit.as_ref().or(visit.doubt.as_ref())?))
    }

    /// The functions from `start` to its nearest hit, both included. Empty if it leads to none.
    pub fn chain_to_hit(&self, start: FunctionId) -> impl Iterator<Item = FunctionId> {
        let first = self.index(&start).filter(|&at| self.hits[at].is_some());
        let next =
            |&at: &usize| self.hits[at].filter(|route| route.calls > 0).map(|route| route.next);
        std::iter::successors(first, next).map(|at| self.visits[at].0)
    }
}
