//! divan, and CodSpeed's fork of it.

use super::{Harness, Profile};
use crate::analysis::TimedRegion;
use crate::analysis::values::Value;
use crate::checks::audit::hollow::Cause;
use crate::checks::audit::inventory::Inventory;
use crate::checks::audit::judge::Judge;
use crate::checks::audit::markers::Marker;
use crate::checks::audit::naming::LARGEST_OBJECT;
use crate::checks::audit::naming::{Name, Namer, Registration, outline_holds};
use crate::checks::audit::timeline::Timeline;
use crate::checks::audit::trip::{Batches, Bookkeeping};
use crate::flow::{Digraph, NodeId};
use crate::image::{Function, Location};
use crate::machine::Action;
use crate::machine::ir::sign_extend;

pub(super) struct Divan;

impl Harness for Divan {
    fn profile(&self) -> Profile {
        Profile { is_generic: true, may_hide_its_loop: true, ..Profile::named("divan", "divan") }
    }

    fn sign(&self) -> Option<(&'static str, &'static str)> {
        Some(("5divan", "DIVAN_SAMPLE_COUNT"))
    }

    fn registrations(&self, namer: &Namer<'_, '_>) -> Vec<Registration> {
        // A benchmark's function comes straight after its description and a tag. A group has none.
        let registration = |(slot, function): (u64, u64)| {
            let name = namer.description_at(slot.checked_sub(DESCRIPTION + 8)?)?;
            Some(Registration { name, entries: vec![function] })
        };
        namer.inventory.pointers_to_functions(|_| true).filter_map(registration).collect()
    }

    fn candidates(&self, inventory: &Inventory<'_>) -> Vec<Function> {
        let references = &inventory.references;
        let mut timers = inventory.functions_at(references.timer_reads.clone());
        timers.retain(|function| references.timer_reads_in(&function.range) > 1);
        timers
    }

    fn regions(&self, timeline: &Timeline<'_>) -> Vec<TimedRegion> {
        let regions = timeline.between_synchronisations(false);
        if regions.is_empty() { timeline.between_synchronisations(true) } else { regions }
    }

    fn bookkeeping(&self, _: &Judge<'_>, _: &Timeline<'_>, _: &TimedRegion) -> Bookkeeping {
        Bookkeeping { batches: Some(Batches::Deferred), ..Bookkeeping::default() }
    }

    fn advice(&self, _: Cause, _: bool) -> &'static str {
        "hide the input inside the timed code, and return the result with no semicolon: \
                 `bencher.bench(|| f(divan::black_box(x)))`"
    }

    fn names(&self, namer: &Namer<'_, '_>, function: &Function) -> Vec<Name> {
        namer.divan_names(function)
    }
}

impl Timeline<'_> {
    /// divan calls one function with `true` just before it starts the clock, and with `false` just
    /// after it stops it. Its calibration loops do not. With `has_stamps`, other calls may come in
    /// between, as where CodSpeed's fork takes a time of its own.
    fn between_synchronisations(&self, has_stamps: bool) -> Vec<TimedRegion> {
        let (graph, values) = (self.graph(), &self.analysis.values);
        let clocks = self.marked(Marker::Clock);
        let is_call = |id: NodeId| self.markers[id].is_none() && self.callee(id).is_some();
        let passes_no_call =
            |from: NodeId, to: NodeId| has_stamps || !is_call(from) && !is_call(to);
        let leads = graph.reaching(clocks.iter().copied(), passes_no_call);
        let follows = graph.reached_from(clocks.iter().copied(), passes_no_call);
        let passes = |id: NodeId, flag: u64| {
            let arguments = values.traces[id].call.iter().flat_map(|call| &call.arguments);
            let is_flag = |&value: &Value| values.terms.as_constant(value) == Some(flag);
            arguments.take(2).any(is_flag)
        };
        let calls = || graph.ids().filter(|&id| is_call(id));
        let starts = calls()
            .filter(|&id| passes(id, 1) && graph.nodes[id].successors.iter().any(|&n| leads[n]));
        let stops: Vec<NodeId> = calls()
            .filter(|&id| passes(id, 0) && graph.predecessors[id].iter().any(|&p| follows[p]))
            .collect();
        let region = |start: NodeId| {
            let mut stops = stops.clone();
            stops.retain(|&stop| stop != start && self.callee(stop) == self.callee(start));
            let mut region = self.region(start, &[start], &stops)?;
            let reads: Vec<NodeId> =
                region.outside_loops().filter(|id| clocks.contains(id)).collect();
            reads.iter().for_each(|&read| region.is_timed[read] = false);
            (reads.len() > 1).then_some(())?;
            if has_stamps { self.between_timer_reads(region, reads) } else { Some(region) }
        };
        starts.filter_map(region).collect()
    }

    /// Leaves out what leads to the first of a region's reads of the processor's timer, and what
    /// follows the last.
    fn between_timer_reads(
        &self,
        mut region: TimedRegion,
        mut reads: Vec<NodeId>,
    ) -> Option<TimedRegion> {
        let graph = self.graph();
        reads.retain(|&id| graph.nodes[id].instruction.meaning().action == Action::ReadTimer);
        let [first, .., last] = reads[..] else { return None };
        let is_inside = |id: NodeId| region.nodes.binary_search(&id).is_ok();
        let before = graph.reaching([first], |from, _| is_inside(from));
        let after = graph.reached_from([last], |_, to| is_inside(to));
        region.nodes.iter().for_each(|&id| region.is_timed[id] &= !before[id] && !after[id]);
        region.loops.retain(|nodes| !before[nodes[0]] && !after[nodes[0]]);
        Some(region)
    }
}

/// The size of the four strings and of the line and column.
const DESCRIPTION: u64 = 0x48;
/// Where its file is.
const FILE: u64 = 0x30;
/// How far an entry's function is from its description, or from its pointer to a group.
const NEAR: u64 = 0x28;
/// How far past an instance's function its type is described, and its constant.
const TYPE: u64 = 0x10;
const CONSTANT: u64 = 0x20;

impl Namer<'_, '_> {
    /// A static entry holds four strings (the name shown, the function's name, its
    /// module and its file), then a line, and then a pointer that leads to the timed loop.
    fn divan_names(&self, function: &Function) -> Vec<Name> {
        let image = self.program.image;
        self.climb(function, |site, _| {
            if image.code_at(site).is_some() {
                return Vec::new();
            }
            let before = || (0..=NEAR).step_by(8).filter_map(|distance| site.checked_sub(distance));
            let parameters = [self.type_name(site + TYPE), self.constant(site + CONSTANT)];
            let parameters =
                String::from_iter(parameters.iter().flatten().flat_map(|it| ["::", it]));
            // An instance of a generic benchmark points to the entry of its group.
            let of_group = || {
                let groups = before().chain([site + 8]).filter_map(|at| image.pointer_at(at));
                let mut fields =
                    groups.flat_map(|at| (at..at.saturating_add(LARGEST_OBJECT)).step_by(8));
                let name = fields.find_map(|at| self.description_at(at))?;
                Some(Name { site, text: name.text + &parameters, ..name })
            };
            let own = self.description_before(site).filter(|_| parameters.is_empty());
            Vec::from_iter(own.or_else(of_group))
        })
    }

    fn description_before(&self, slot: u64) -> Option<Name> {
        let mut starts =
            (0..=NEAR).step_by(8).filter_map(|gap| slot.checked_sub(gap + DESCRIPTION));
        starts.find_map(|start| self.description_at(start))
    }

    /// What the function that `slot` points to returns, if it is a copy of `type_name`.
    fn type_name(&self, slot: u64) -> Option<String> {
        const LARGEST: u64 = 32;
        let image = self.program.image;
        let function = image.function_containing(image.pointer_at(slot)?);
        let function = function.filter(|f| f.range.end - f.range.start <= LARGEST)?;
        let analysis = self.program.analyse_alone(&function)?;
        let values = &analysis.values;
        let last_written = |reg| {
            let mut steps = analysis.graph.nodes.iter().zip(&values.traces).rev();
            let value = steps.find_map(|(node, trace)| {
                trace.written(node.effects().iter().rposition(|e| e.output() == Some(reg))?)
            });
            values.terms.as_constant(value?)
        };
        let [address, length] = self.program.abi.results.map(last_written);
        self.text_at(address?, length?).map(|path| without_modules(&path))
    }

    /// At `slot` are a function that compares such constants, one that prints one, and a pointer to
    /// it. Only an integer is read, and not one whose sign would matter.
    fn constant(&self, slot: u64) -> Option<String> {
        let image = self.program.image;
        let function = |at| image.function_range(image.pointer_at(at)?);
        let mut used = self.inventory.references.within(function(slot + 8)?);
        let prints_integer = |symbol: &String| outline_holds(symbol, "_fmt");
        used.find(|&callee| image.names_at(callee).iter().any(prints_integer))?;
        let mut comparison = self.program.code.sweep(function(slot)?, &[]).flatten();
        let size = comparison.find_map(|it| it.meaning().memory)?.size;
        let value = image.constant_at(image.pointer_at(slot + 16)?, size)?;
        (sign_extend(value, size) >= 0).then(|| value.to_string())
    }

    fn description_at(&self, address: u64) -> Option<Name> {
        let Description { shown, module, location, .. } = self.description(address)?;
        // A group may be shown by another name than its module's. It is in the same file.
        let file = self.program.image.pointer_at(address + FILE)?;
        let neighbours = self.inventory.references.to(file).filter(|_| module.contains("::"));
        let groups =
            Vec::from_iter(neighbours.filter_map(|at| self.description(at.checked_sub(FILE)?)));
        let modules = Vec::from_iter(module.split("::"));
        let mut path = Vec::from_iter((1..modules.len()).map(|depth| {
            let (parent, own) = (modules[..depth].join("::"), modules[depth]);
            let group = groups.iter().find(|it| it.module == parent && it.own == own);
            group.map_or(own, |group| &group.shown)
        }));
        path.push(&shown);
        Some(Name { location: Some(location), ..Name::new(path.join("::"), address) })
    }

    fn description(&self, address: u64) -> Option<Description> {
        let string = |index: u64| self.string_at(address.checked_add(16 * index)?);
        let (shown, own, module, file) = (string(0)?, string(1)?, string(2)?, string(3)?);
        let is_path =
            |text: &str| text.chars().all(|it| it.is_alphanumeric() || "_:#".contains(it));
        (is_path(&own) && is_path(&module) && file.ends_with(".rs")).then_some(())?;
        let line = self.program.image.initial_pointer_at(address + FILE + 16)? as u32;
        Some(Description { shown, own, module, location: Location { file, line } })
    }
}

/// Of a benchmark or a group.
struct Description {
    shown: String,
    own: String,
    module: String,
    location: Location,
}

/// `Vec<i32>` for `alloc::vec::Vec<i32>`, as divan shows it.
fn without_modules(path: &str) -> String {
    let outer = &path[..path.find('<').unwrap_or(path.len())];
    path[outer.rfind("::").map_or(0, |at| at + 2)..].to_owned()
}
