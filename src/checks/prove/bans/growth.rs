//! Whether a callee leaves fresh memory in something that it is given, or in a variable.

use super::memory::{Memory, Origin, Watched, first, repute};
use crate::analysis::cfg::Callee;
use crate::analysis::values::CallTrace;
use crate::analysis::{Access, CallGraph, FunctionId};
use crate::base::memo::Memo;
use crate::flow::known::{self, Repute};

/// How many calls down that is looked for. Unoptimised C++ has many layers.
const DEEPEST: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Growth {
    Never,
    Perhaps,
    Surely,
}

pub(super) struct Growths<'a> {
    pub graph: &'a CallGraph<'a>,
    known: Memo<(FunctionId, Watched, usize), Growth>,
    allocations: Memo<(FunctionId, usize), Growth>,
}

impl<'a> Growths<'a> {
    pub fn new(graph: &'a CallGraph<'a>) -> Self {
        Growths { graph, known: Memo::default(), allocations: Memo::default() }
    }

    /// Whether `code`, which is `callee`'s, is the project's and no library's.
    pub fn is_own(&self, code: FunctionId, callee: &Callee) -> bool {
        let is_librarys = |it: &String| known::is_standard_library(it) || it.starts_with("__cxa_");
        !callee.names.iter().any(is_librarys) && !self.graph.is_c_library(code, callee, true)
    }

    /// Any write there is a [`Growth::Perhaps`].
    pub fn of(&self, code: FunctionId, callee: &Callee, watched: Watched) -> Growth {
        self.of_callee(code, callee, watched, DEEPEST)
    }

    fn of_callee(&self, code: FunctionId, callee: &Callee, asked: Watched, depth: usize) -> Growth {
        // What a library sets up for itself is not its caller's doing.
        let is_callers = || self.is_own(code, callee) || grows_its_object(&callee.names);
        let watched = Watched { variables: asked.variables && is_callers(), ..asked };
        if watched.arguments == 0 && !watched.variables {
            return Growth::Never;
        }
        let read = || self.read(code, watched, depth.checked_sub(1)?);
        self.known.get_or((code, watched, depth), || read().unwrap_or(Growth::Perhaps))
    }

    fn read(&self, id: FunctionId, watched: Watched, depth: usize) -> Option<Growth> {
        let program = &self.graph.members[id.member];
        let function = self.graph.function(id)?;
        let analysis = &program.analyse_alone(&function)?;
        let (memory, goes_on) = (Memory { program, analysis, watched }, analysis.goes_on());
        let nodes = Vec::from_iter(analysis.graph.ids().filter(|&node| goes_on[node]));
        let kept = memory.kept(&nodes);
        // A compiler may have built the address of its one object into it.
        if !kept.is_empty() && grows_its_object(&function.names) {
            return Some(Growth::Surely);
        }
        // A library puts what it is given in a watched thing to keep it there, as `unique_ptr` does.
        let is_adopted = |store: Access| {
            memory.may_store_pointer(&store)
                && memory.origin(store.address).is_watched
                && memory.origin(store.value) == Origin::LOCAL
        };
        if function.names.iter().any(|name| known::is_standard_library(name))
            && nodes.iter().flat_map(|&node| analysis.stores(node)).any(is_adopted)
        {
            return Some(Growth::Surely);
        }
        let (kept, used) = (memory.calls_behind(kept), memory.calls_used_by(&nodes));
        let may_write = nodes.iter().flat_map(|&node| analysis.stores(node)).any(|store| {
            let origin = memory.origin(store.address);
            origin.is_watched || (memory.may_store_pointer(&store) && !origin.is_local)
        });
        let is_whole = analysis.obstacles.is_empty() && program.handlers(analysis).code.is_empty();
        let mut growth = if may_write || !is_whole { Growth::Perhaps } else { Growth::Never };
        for node in nodes {
            let Some((callee, call)) = memory.call(node) else { continue };
            growth = growth.max(match repute(callee) {
                _ if kept.contains(&node)
                    && self.allocation(id.member, callee) == Growth::Surely =>
                {
                    return Some(Growth::Surely);
                }
                // One that returns no pointer, as `asprintf`, stores it through its first argument.
                Repute::Certain if used.contains(&node) => Growth::Never,
                _ => self.of_call(&memory, id.member, (callee, call), depth),
            });
        }
        Some(growth)
    }

    fn of_call(
        &self,
        memory: &Memory<'_>,
        member: usize,
        (callee, call): (&Callee, &CallTrace),
        depth: usize,
    ) -> Growth {
        let arguments = memory.arguments(call, |it| it.is_watched);
        let written = call.buffer.map_or(first(call), |it| it.address);
        let (is_watched, grows) =
            (memory.origin(written).is_watched, grows_its_object(&callee.names));
        let inside =
            |code| self.of_callee(code, callee, Watched { arguments, ..memory.watched }, depth);
        match (repute(callee), self.graph.locate(member, callee)) {
            _ if callee.address.is_none() => Growth::Perhaps,
            _ if is_watched && grows => Growth::Surely,
            _ if memory.links_node(callee, call) => Growth::Surely,
            _ if is_watched && self.fills_container(member, callee) => Growth::Surely,
            (Repute::None | Repute::Suspect, Some(code)) => inside(code),
            (Repute::Likely, Some(code)) if grows => inside(code),
            (Repute::Clear, _) if call.buffer.is_none() => Growth::Never,
            _ if is_watched || arguments & Watched::RESULT_AREA != 0 => Growth::Perhaps,
            _ => Growth::Never,
        }
    }

    /// Whether `callee` of `member` is a container's method that takes memory for it.
    fn fills_container(&self, member: usize, callee: &Callee) -> bool {
        callee.names.iter().any(|name| known::changes_container(name))
            && self.allocation(member, callee) == Growth::Surely
    }

    /// Whether `callee` of `member` allocates at all. What a library may take for itself, as when
    /// it prints, is left out.
    pub fn allocation(&self, member: usize, callee: &Callee) -> Growth {
        self.allocation_within(member, callee, DEEPEST)
    }

    fn allocation_within(&self, member: usize, callee: &Callee, depth: usize) -> Growth {
        let code = match (repute(callee), self.graph.locate(member, callee)) {
            (Repute::Certain | Repute::Likely, _) => return Growth::Surely,
            (Repute::None | Repute::Suspect, Some(code)) => code,
            _ if callee.address.is_none() => return Growth::Perhaps,
            _ => return Growth::Never,
        };
        let read = || {
            let function = self.graph.function(code).filter(|_| depth > 0)?;
            let summary = self.graph.members[code.member].summary(&function);
            let callees = summary.calls.iter().filter(|it| !it.is_doomed).flat_map(|it| &it.callee);
            let each = callees.map(|it| self.allocation_within(code.member, it, depth - 1));
            let image = self.graph.members[code.member].image;
            let has_callback = summary.hands_out.iter().any(|it| image.code_at(it.0).is_some());
            let unseen = summary.gap.is_some() || has_callback;
            Some(each.chain(unseen.then_some(Growth::Perhaps)).max().unwrap_or(Growth::Never))
        };
        match self.allocations.get_or((code, depth), || read().unwrap_or(Growth::Perhaps)) {
            Growth::Perhaps if !self.is_own(code, callee) => Growth::Never,
            growth => growth,
        }
    }
}

fn grows_its_object(names: &[String]) -> bool {
    names.iter().any(|name| known::grows_its_object(name))
}
