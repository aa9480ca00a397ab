//! Where a pointer to a flag goes by ways that calls' contexts do not follow: in a closure's
//! captures, and to callbacks.

use super::aliases::Alias;
use super::contexts::{CAPTURED_BYTES, HELPER, NEAR_BYTES};
use super::foreign::library_function;
use super::learning::SETTER;
use super::owners::{Owners, Spots};
use super::pointers::{Distance, Source, Sources, Write, difference, sum};
use super::routine::Routine;
use super::state::Slot;
use super::survey::NodeId;
use crate::base::order::distinct;

/// The callers of a function that has more are not searched for what they pass.
const MOST_CALLERS: usize = 32;

impl Owners<'_> {
    /// Where other functions load the pointer that `user` keeps in a `slot` of its frame. Each
    /// comes with whether the way there is one that calls' contexts do not follow. If the trace
    /// loses its object, as in a loop over a list that a container is built from, a field is among them.
    pub fn loads_of_capture(&mut self, user: NodeId, slot: i64, depth: u8) -> Vec<(Source, bool)> {
        /// How many closures may wrap one another.
        const DEEPEST: u8 = 3;
        if let Some(known) = self.captures.get(&(user, slot, depth)) {
            return known.clone();
        }
        let (survey, mut pending) = (self.survey, Vec::new());
        for start in self.trace(user).objects(user) {
            if (0..NEAR_BYTES).contains(&slot.wrapping_sub(start)) {
                let is_lost = slot - start >= CAPTURED_BYTES;
                pending.push((Source::Frame(user, start), Some(slot - start), is_lost));
            }
        }
        let (mut seen, mut loads) = (<[Spots; 2]>::default(), Vec::new());
        let (image, is_searchable, mut is_astray) = (self.code.image, self.is_searchable, false);
        while self.fuel > 0 {
            let Some((source, distance, is_lost)) = pending.pop() else { break };
            is_astray |= distance.is_none() || matches!(source, Source::Field(_));
            let Some((_, distance @ Some(at @ 0..))) =
                seen[usize::from(is_lost)].insert((source, distance))
            else {
                continue;
            };
            let Some(node) = source.function() else { continue };
            let (source, trace) = (source.as_traced(), self.trace(node));
            let is_lost = is_lost || node != user && survey.nodes[node].instructions > HELPER;

            for load in trace.loaded.range((source, at, i32::MIN)..=(source, at, i32::MAX)) {
                loads.push((Source::Capture(node, load.2), is_lost));
            }
            let uses = trace.uses(source);
            self.spend(uses.len());
            is_astray |=
                !matches!(source, Source::Argument(..)) && trace.results.contains_key(&source);
            let is_copied = |&(call, number, _): &(u64, u8, Distance)| {
                let model = trace.calls[&call].target.and_then(|it| library_function(image, it));
                model.is_some_and(|it| it.1.reads == Some(number.into()))
            };
            let copies = uses.escapes.iter().filter(|it| is_searchable && is_copied(it));
            let offsets = copies.filter_map(|it| difference(distance, it.2)?.try_into().ok());
            loads.extend(offsets.map(|it| (Source::Field(it), true)));
            pending.extend(uses.passed_on().map(|it| (it.0, difference(distance, it.1), is_lost)));
            // Unoptimised code passes a reference through `std::forward`, which returns it.
            for &(at, copy, own) in &uses.passed {
                let Source::Argument(callee, _) = copy else { continue };
                if let Some(&moved) = self.trace(callee).results.get(&copy) {
                    pending.push((
                        Source::Result(node, at),
                        difference(distance, sum(own, moved)),
                        is_lost,
                    ));
                }
            }
            for (copy, own) in self.callbacks(node, source, Some(user)) {
                pending.push((copy, difference(distance, own), true));
            }
            for &(slot, own) in uses.captures.iter().filter(|_| depth < DEEPEST) {
                for (copy, is_far) in self.loads_of_capture(node, slot, depth + 1) {
                    pending.push((copy, difference(distance, own), is_lost || is_far));
                }
            }
        }
        if is_astray && is_searchable {
            loads.push((Source::Field(0), true));
        }
        loads = distinct(loads);
        self.captures.insert((user, slot, depth), loads.clone());
        loads
    }

    /// The arguments of the functions that may get the pointers which `user` gives to a callee that
    /// is not known, each with how far past `source` it is. A call through a pointer is to what the
    /// `lender` hands out, or with none, to what any code that may have set that pointer does.
    pub fn callbacks(
        &mut self,
        user: NodeId,
        source: Source,
        lender: Option<NodeId>,
    ) -> Vec<(Source, Distance)> {
        let (trace, mut found, mut indirect) = (self.trace(user), Vec::new(), Vec::new());
        for &(at, number, own) in &trace.uses(source).escapes {
            let call = &trace.calls[&at];
            if call.target.is_none() {
                indirect.push((number, own));
                continue;
            }
            // Another file's function passes it among the first arguments of one that it is given.
            for callback in self.functions_among(&call.arguments, 2) {
                found.extend([0, 1].map(|it| (Source::Argument(callback, it), own)));
            }
        }
        if !indirect.is_empty() {
            let mut lenders = vec![lender.unwrap_or(user)];
            if lender.is_none() {
                lenders.extend(self.survey.callers(user));
                for &held in trace.called.keys().filter(|it| !matches!(it, Source::Static(_))) {
                    lenders.extend(self.users_of(held).unwrap_or_default());
                }
            }
            let callbacks = self.handed_out(&distinct(lenders));
            for (number, own) in distinct(indirect) {
                found.extend(callbacks.iter().map(|&it| (Source::Argument(it, number), own)));
            }
        }
        self.spend(found.len());
        found
    }

    /// The same for the methods that it calls through a table, wherever their objects were made. Those
    /// are too many to trace, so each must be small, or have an access that fits a flag of this
    /// `size`, at this `distance` from `source`.
    pub fn methods(
        &mut self,
        user: NodeId,
        (source, distance): (Source, Distance),
        size: u8,
    ) -> Vec<(Source, Distance)> {
        /// A C++ object points this far into its table.
        const HEADER: u64 = 16;
        let (code, survey, trace) = (self.code, self.survey, self.trace(user));
        let escapes = trace.uses(source).escapes.iter();
        let given = escapes.filter(|it| trace.calls[&it.0].target.is_none()).map(|it| (it.1, it.2));
        let (given, mut found) = (distinct(given), Vec::new());
        for &slot in trace.called.keys().filter(|_| !given.is_empty()) {
            let Source::Field(offset @ 0..) = slot else { continue };
            let tables = survey.nodes.iter().filter(|it| it.is_data && !it.links.is_empty());
            let places =
                tables.flat_map(|it| [0, HEADER].map(|by| it.address + by + offset as u64));
            let held =
                places.filter_map(|it| survey.node_at(code, code.image.pointer_at(it)?, false));
            for method in distinct(held.filter(|&it| !survey.nodes[it].is_data)) {
                for &(number, own) in &given {
                    if survey.nodes[method].instructions <= SETTER
                        || self.has_access(method, difference(distance, own), size)
                    {
                        found.push((Source::Argument(method, number), own));
                    }
                }
            }
        }
        self.spend(found.len());
        found
    }

    /// The functions that `pointers` may be to, as far as so many `steps` of callers show.
    fn functions_among(&mut self, pointers: &[Sources], steps: u8) -> Vec<NodeId> {
        let (code, survey, mut found) = (self.code, self.survey, Vec::new());
        for (&source, _) in pointers.iter().flatten().filter(|it| *it.1 == Some(0)) {
            match source {
                Source::Static(address) if code.image.code_at(address).is_some() => {
                    found.extend(survey.node_at(code, address, false));
                }
                Source::Argument(user, number)
                    if steps > 0 && survey.referrers[user].len() <= MOST_CALLERS =>
                {
                    for (_, given) in self.calls_of(user) {
                        found.extend(
                            self.functions_among(&given[usize::from(number)..][..1], steps - 1),
                        );
                    }
                }
                _ => {}
            }
        }
        found
    }

    /// The functions whose addresses `nodes` take, or find in data, such as an object's vtable.
    fn handed_out(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        /// A pointer to an object, the object, and its table.
        const DEEPEST: usize = 3;
        let (all, mut found, mut holders) = (&self.survey.nodes, Vec::new(), nodes.to_vec());
        for _ in 0..=DEEPEST {
            let links = holders.iter().flat_map(|&it| &all[it].links).filter(|it| !it.is_call);
            let (data, functions): (Vec<_>, Vec<_>) =
                links.map(|it| it.to).partition(|&it| all[it].is_data);
            found.extend(functions);
            holders = distinct(data);
        }
        distinct(found)
    }

    /// The stores that fit `flag` in the code that may get what `user` has captured: what it or
    /// its callees hand out, and what is too long to follow.
    pub fn writes_of_closures(
        &mut self,
        user: NodeId,
        flag: Slot,
        distance: Distance,
    ) -> Vec<Alias> {
        /// Code that more than these refer to is no part of one closure's machinery.
        const FEW: usize = 4;
        const MOST_NODES: usize = 256;
        let (survey, mut aliases) = (self.survey, Vec::new());
        if distance.is_none() {
            return aliases;
        }
        // Each comes with whether its callers are out of sight, and whether only tables and shims
        // lie on the way to it.
        let (mut found, mut next) = (vec![(user, false, true)], 0);
        while let Some(&(id, is_handed_out, is_near)) =
            found.get(next).filter(|_| next < MOST_NODES)
        {
            next += 1;
            let node = &survey.nodes[id];
            let is_small = node.instructions <= SETTER;
            for link in &node.links {
                let entry =
                    (link.to, is_handed_out || !link.is_call, id == user || is_near && is_small);
                if (id == user || survey.referrers[link.to].len() <= FEW) && !found.contains(&entry)
                {
                    found.push(entry);
                }
            }
            // Any code at all may write at no offset.
            let is_telling = distance != Some(0) || is_small;
            if node.is_data
                || !is_handed_out && (id == user || node.instructions <= HELPER)
                || !is_telling && !is_near
                || !self.has_access(id, distance, flag.size)
            {
                continue;
            }
            let may_be_capture = |(source, &own): (&Source, &Distance)| match source {
                Source::Field(_) => own == distance,
                Source::Argument(..) => own == distance && is_handed_out && is_telling,
                _ => false,
            };
            let fits = |write: &Write| {
                write.length == Some(flag.size.into()) && write.address.iter().any(may_be_capture)
            };
            let trace = self.trace(id);
            let stores = trace.writes.iter().filter(|it| it.1.iter().any(fits));
            let alias = |at| Alias { node: id, at, flag, distance: Some(0), is_hidden: true };
            aliases.extend(stores.map(|it| alias(*it.0)));
        }
        aliases
    }

    /// Whether `node` has an access of this offset and size, which is quicker to see than its trace.
    fn has_access(&mut self, node: NodeId, offset: Distance, size: u8) -> bool {
        let Owners { code, survey, shapes, .. } = self;
        let read = || {
            let routine = Routine::read(code, &survey.nameless, survey.nodes[node].address, false);
            let items = routine.iter().flat_map(|it| &it.body.items);
            items
                .filter_map(|it| it.meaning().memory)
                .map(|it| (it.offset.into(), it.size))
                .collect()
        };
        offset.is_some_and(|it| shapes.entry(node).or_insert_with(read).contains(&(it, size)))
    }
}
