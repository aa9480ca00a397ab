//! The callbacks that an image's code stores in its variables, or in what those point to: by itself,
//! through setters, getters and constructors. The order of the stores is ignored, so it may find
//! too many.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::references::is_slot_table;
use super::values::{Location, Roots, Term, Value};
use super::{Analysis, Program};
use crate::base::order::distinct;
use crate::flow::{Body, Mention, NodeId};
use crate::machine::Class;

/// The most code that is searched. That takes a reading of all of it.
const MOST_SEARCHED_BYTES: usize = 256 << 10;
/// How many stores, calls and places are looked through for one image. What is found by then stands.
const MOST_STEPS: usize = 4_000_000;
/// How many places one holder leads to in one function. More come only of a walk through its data.
const MOST_PLACES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Deposit {
    pub slot: u64,
    /// Whether it may as well be any later word of the variable.
    pub is_indexed: bool,
    /// A function, or data that leads to one.
    pub callback: u64,
}

/// An address in one function. It also stands for all that is reached from there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Pointer {
    base: Base,
    offset: i64,
    is_indexed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Base {
    Zero,
    Argument(usize),
    Frame,
    ResultOf(NodeId),
    /// As a place: the function's own result.
    Returned,
}

impl Pointer {
    fn to(base: Base) -> Pointer {
        Pointer { base, offset: 0, is_indexed: false }
    }

    /// As far from `self` as `place` is from its base.
    fn moved(self, place: Pointer) -> Pointer {
        let is_indexed = self.is_indexed || place.is_indexed;
        Pointer { offset: self.offset.wrapping_add(place.offset), is_indexed, ..self }
    }

    /// Whether whoever has it can get at what lies at `place`.
    fn reaches(self, place: Pointer) -> bool {
        self.base == place.base
            && match self.base {
                Base::Zero => self.offset == place.offset,
                Base::Frame => self.offset <= place.offset,
                _ => true,
            }
    }
}

/// What one function does with pointers.
#[derive(Default)]
struct Moves {
    /// The places, and what is put in them.
    stores: Vec<[Vec<Pointer>; 2]>,
    /// Those of functions in the image.
    calls: Vec<Call>,
}

struct Call {
    node: NodeId,
    callee: u64,
    arguments: Vec<Vec<Pointer>>,
}

impl Call {
    /// A `place` of the callee's, as the caller knows it.
    fn outside(&self, place: Pointer) -> Vec<Pointer> {
        match place.base {
            Base::Argument(index) => {
                self.arguments.get(index).into_iter().flatten().map(|it| it.moved(place)).collect()
            }
            Base::Returned => vec![Pointer::to(Base::ResultOf(self.node))],
            Base::Zero => vec![place],
            Base::Frame | Base::ResultOf(_) => Vec::new(),
        }
    }
}

struct Search<'a> {
    program: &'a Program<'a>,
    moves: FxHashMap<u64, Rc<Moves>>,
    places: FxHashMap<(u64, Pointer), Vec<Pointer>>,
    steps: usize,
}

impl Program<'_> {
    pub fn is_searched_for_deposits(&self) -> bool {
        self.image.code_sections().map(|it| it.1.len()).sum::<usize>() <= MOST_SEARCHED_BYTES
    }

    /// An import slot only leads to a thread-local, such as the one that every `call_once` sets afresh.
    fn keeps_callbacks(&self, address: u64) -> bool {
        let is_slot = self.image.section_at(address).is_some_and(|it| is_slot_table(it.0));
        self.image.is_variable(address) && !is_slot
    }

    /// In order.
    pub(super) fn find_deposits(&self) -> Vec<Deposit> {
        let functions = if self.is_searched_for_deposits() { self.image.functions() } else { &[] };
        let (moves, places) = Default::default();
        let mut search = Search { program: self, moves, places, steps: 0 };
        let (mut calls, mut pending) = (Vec::new(), Vec::new());
        for range in functions.iter().map(|it| &it.range) {
            let body = Body::read(self.image, std::slice::from_ref(range));
            let mut takes_one = false;
            for (index, item) in body.items.iter().enumerate() {
                match self.code.mention(&body, index) {
                    Some(Mention::Transfer(callee)) => calls.push((callee, range.start)),
                    Some(Mention::Address(address)) => takes_one |= self.leads_to_code(address),
                    None => {}
                }
                takes_one |= self.absolute_operand(item).is_some_and(|it| self.leads_to_code(it));
            }
            let taken = if takes_one { search.callbacks(range.start) } else { Vec::new() };
            pending.extend(taken.into_iter().map(|it| (range.start, it, it.offset as u64)));
        }
        // Each of these is a place in a function that holds the callback, or is it.
        let (calls, mut found, mut seen) = (distinct(calls), Vec::new(), FxHashSet::default());
        // A program's own code comes before its libraries', and so is searched first.
        pending.reverse();
        while let Some((function, holder, callback)) = pending.pop()
            && search.steps < MOST_STEPS
        {
            for place in search.places(function, holder, 0) {
                let Pointer { offset, is_indexed, .. } = place;
                if place.base == Base::Zero {
                    let is_stored =
                        self.keeps_callbacks(offset as u64) && offset as u64 != callback;
                    found.extend(is_stored.then_some(Deposit {
                        slot: offset as u64,
                        is_indexed,
                        callback,
                    }));
                } else if seen.insert((function, place, callback)) {
                    let later = &calls[calls.partition_point(|it| it.0 < function)..];
                    for &(_, caller) in later.iter().take_while(|it| it.0 == function) {
                        search.steps += search.moves(caller).calls.len();
                        for call in
                            search.moves(caller).calls.iter().filter(|it| it.callee == function)
                        {
                            pending.extend(
                                call.outside(place).into_iter().map(|it| (caller, it, callback)),
                            );
                        }
                    }
                }
            }
        }
        distinct(found)
    }
}

impl Search<'_> {
    fn moves(&mut self, start: u64) -> Rc<Moves> {
        let program = self.program;
        let read = || {
            let analysis = program.analyse_alone(&program.image.function_from(start)?)?;
            Some(Reader { program, analysis: &analysis }.moves())
        };
        self.moves.entry(start).or_insert_with(|| Rc::new(read().unwrap_or_default())).clone()
    }

    /// The ways to functions that it stores, returns or passes on.
    fn callbacks(&mut self, function: u64) -> Vec<Pointer> {
        let moves = self.moves(function);
        let passed = moves.calls.iter().flat_map(|it| &it.arguments);
        let all = moves.stores.iter().map(|it| &it[1]).chain(passed).flatten().copied();
        distinct(
            all.filter(|it| it.base == Base::Zero && self.program.leads_to_code(it.offset as u64)),
        )
    }

    /// The places outside its frame from which `function` lets `holder` be reached, that one among them.
    fn places(&mut self, function: u64, holder: Pointer, depth: usize) -> Vec<Pointer> {
        const DEEPEST: usize = 16;
        match self.places.get(&(function, holder)) {
            Some(known) => return known.clone(),
            None if depth == DEEPEST => return Vec::new(),
            None => self.places.insert((function, holder), Vec::new()),
        };
        let (moves, mut pending, mut places) = (self.moves(function), vec![holder], Vec::new());
        while let Some(mut place) = pending.pop()
            && places.len() < MOST_PLACES
            && self.steps < MOST_STEPS
        {
            self.steps += 1 + places.len();
            // A walk along a list can move it without end, so a base has few exact places.
            let same = places.iter().filter(|it: &&Pointer| it.base == place.base).count();
            let is_far = same > DEEPEST || place.offset.unsigned_abs() > 1 << 12;
            if is_far && !matches!(place.base, Base::Zero | Base::Frame) {
                (place.offset, place.is_indexed) = (0, true);
            }
            let is_constant = place.base == Base::Zero
                && place != holder
                && !self.program.keeps_callbacks(place.offset as u64);
            if is_constant || places.contains(&place) {
                continue;
            }
            places.push(place);
            self.steps += moves.stores.len() + moves.calls.len();
            let reaches = |all: &[Pointer]| all.iter().any(|it| it.reaches(place));
            pending.extend(moves.stores.iter().filter(|it| reaches(&it[1])).flat_map(|it| &it[0]));
            for call in &moves.calls {
                for index in (0..call.arguments.len()).filter(|&it| reaches(&call.arguments[it])) {
                    let given = Pointer::to(Base::Argument(index));
                    let inside = self.places(call.callee, given, depth + 1).into_iter();
                    pending.extend(
                        inside.filter(|it| it.base != given.base).flat_map(|it| call.outside(it)),
                    );
                }
                // A getter's result is a place that the caller knows by another name.
                if place.base == Base::ResultOf(call.node) {
                    let inside = self.moves(call.callee);
                    let returns = inside.stores.iter().filter(|it| it[0][0].base == Base::Returned);
                    let results = returns.flat_map(|it| &it[1]).flat_map(|&it| call.outside(it));
                    pending.extend(results.map(|it| it.moved(place)));
                }
            }
        }
        places.retain(|it| !matches!(it.base, Base::Frame | Base::ResultOf(_)));
        self.places.insert((function, holder), places.clone());
        places
    }
}

struct Reader<'a> {
    program: &'a Program<'a>,
    analysis: &'a Analysis,
}

impl Reader<'_> {
    fn moves(&self) -> Moves {
        let (Analysis { graph, values, .. }, mut moves) = (self.analysis, Moves::default());
        let mut store = |places: Vec<Pointer>, value| {
            let stored = if places.is_empty() { Vec::new() } else { self.pointers(value) };
            moves.stores.extend((!stored.is_empty()).then_some([places, stored]));
        };
        for node in graph.ids() {
            let words = self.analysis.stores(node).filter(|it| it.size == 8);
            words.for_each(|it| store(self.pointers(it.address), it.value));
            let call = values.traces[node].call.as_ref();
            let Some((callee, call)) = graph.nodes[node].step.callee().zip(call) else { continue };
            match (callee.address, &call.arguments[..]) {
                (Some(address), arguments) if callee.is_local && callee.model.is_none() => {
                    let arguments = arguments.iter().map(|&it| self.pointers(it)).collect();
                    moves.calls.push(Call { node, callee: address, arguments });
                }
                // An atomic helper takes its place just before or just after what it stores.
                (_, arguments) if callee.helper.is_some_and(|it| it.1.contains(Class::Atomic)) => {
                    for (&place, &value) in arguments.iter().zip(arguments.iter().skip(1)) {
                        store(self.pointers(place), value);
                        store(self.pointers(value), place);
                    }
                }
                // What is out of sight may keep them in its object, as `add_handler(&loop, f)` does.
                (_, [object, rest @ ..]) => {
                    let copied = callee.model.map(|it| it.reads);
                    let is_kept = |it: &(usize, &Value)| copied.is_none_or(|at| at == Some(it.0));
                    (1..)
                        .zip(rest)
                        .filter(is_kept)
                        .for_each(|it| store(self.pointers(*object), *it.1));
                }
                (_, []) => {}
            }
        }
        for returned in graph.exits().filter_map(|exit| values.traces[exit].returned) {
            store(vec![Pointer::to(Base::Returned)], returned);
        }
        moves
    }

    /// What `value` is reached from.
    fn pointers(&self, value: Value) -> Vec<Pointer> {
        let (Program { image, abi, .. }, values) = (self.program, &self.analysis.values);
        let (terms, mut found, mut seen) = (&values.terms, Vec::new(), FxHashSet::default());
        let mut pending = vec![(value, 0, false)];
        while let Some((value, added, is_indexed)) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            let Location { base, offset } = terms.locate(value);
            let offset = offset.wrapping_add(added);
            let on = |base| Pointer { base, offset, is_indexed };
            let address = offset as u64;
            if image.section_at(address).is_some() || image.is_import(address) {
                // With an index, it is the table's address.
                let is_indexed = is_indexed || base != Value::ZERO;
                found.push(Pointer { is_indexed, ..on(Base::Zero) });
            }
            let mut from = |sources: Vec<Value>, moves: bool| {
                pending.extend(sources.into_iter().map(|it| (it, offset, is_indexed || moves)));
            };
            match terms.term(base) {
                _ if terms.roots(base).has(Roots::STACK) && values.layout.is_frame(base) => {
                    found.push(on(Base::Frame));
                }
                Term::Result { node, .. } => found.push(on(Base::ResultOf(node))),
                Term::Entry(reg) => {
                    let index = abi.arguments.iter().position(|&it| it == reg);
                    found.extend(index.map(|it| on(Base::Argument(it))));
                }
                Term::Loaded { address, size: 8, .. } => {
                    let variable = self.analysis.reloaded(base).filter(|it| !it.is_empty());
                    match variable {
                        Some(stored) => from(stored, false),
                        None => pending.push((address, 0, false)),
                    }
                }
                Term::Sum { parts, .. } => {
                    from(parts.iter().filter(|it| it.1 == 1).map(|it| it.0).collect(), true);
                }
                Term::Join { .. } | Term::Select(..) => {
                    let walks = values.induction_variable(base).is_some();
                    from(values.sources(base, |it| it).unwrap_or_default(), walks);
                }
                _ => {}
            }
        }
        distinct(found)
    }
}
