//! Where the pointers of one function come from, and where it puts them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::oracles::{library_function, written_arguments};
use super::routine::{Reference, Routine};
use super::survey::{NodeId, Survey};
use crate::flow::Code;
use crate::flow::known::BufferSize;
use crate::machine::THREAD_POINTER;
use crate::machine::ir::{BinaryOp, Dest, Effect, Expr, Flow, Operand, Reg};

/// What a pointer was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Source {
    Argument(NodeId, u8),
    /// An object in this function's frame, by its offset.
    Frame(NodeId, i64),
    /// What this function's call at this address returns.
    Result(NodeId, u64),
    /// The object at this address.
    Static(u64),
    /// What the variable at this address holds.
    Variable(u64),
    /// What some object holds at this offset.
    Field(i32),
    Thread,
}

/// How far past its source a pointer is. `None` if that varies.
pub(super) type Distance = Option<i64>;
pub(super) type Sources = BTreeMap<Source, Distance>;

pub(super) fn sum(a: Distance, b: Distance) -> Distance {
    a?.checked_add(b?)
}

pub(super) fn difference(a: Distance, b: Distance) -> Distance {
    a?.checked_sub(b?)
}

fn just(source: Source) -> Sources {
    Sources::from([(source, Some(0))])
}

#[derive(Clone, Default, PartialEq)]
struct Pointer {
    sources: Sources,
    place: Option<Place>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Frame(i64),
    Number(u64),
}

#[derive(Clone, Default, PartialEq)]
struct State {
    registers: BTreeMap<Reg, Pointer>,
    frame: BTreeMap<i64, Pointer>,
}

pub(super) struct Call {
    pub callee: Option<NodeId>,
    pub arguments: Vec<Sources>,
}

#[derive(Default)]
pub(super) struct Access {
    pub address: Sources,
    /// The offset that it writes at, if it is a store.
    pub writes_at: Option<i32>,
}

/// Bytes that an instruction, or the C library's function that it calls, may write.
pub(super) struct Write {
    pub address: Sources,
    pub length: Option<u64>,
}

/// The maps are by instruction.
#[derive(Default)]
pub(super) struct Trace {
    pub accesses: FxHashMap<u64, Access>,
    pub writes: FxHashMap<u64, Vec<Write>>,
    pub calls: FxHashMap<u64, Call>,
    /// Each variable or field, with the pointer that is stored in it.
    pub kept: FxHashMap<u64, Vec<(Source, Sources)>>,
    /// The pointers that it stores in its frame, as a closure's captures are.
    pub captured: Sources,
    pub results: Sources,
    /// The pointers that it calls or jumps through.
    pub called: Sources,
}

struct Tracer<'a> {
    code: &'a Code<'a>,
    survey: &'a Survey,
    node: NodeId,
    trace: Trace,
}

fn unite(all: &mut Sources, more: &Sources) {
    for (&source, &distance) in more {
        let known = all.entry(source).or_insert(distance);
        *known = distance.filter(|_| *known == distance);
    }
}

impl Pointer {
    fn of(source: Source) -> Pointer {
        Pointer { sources: just(source), place: None }
    }

    fn moved(mut self, by: Distance) -> Pointer {
        self.sources.values_mut().for_each(|it| *it = sum(*it, by));
        Pointer { place: None, ..self }
    }

    fn number(&self) -> Option<u64> {
        if let Some(Place::Number(number)) = self.place { Some(number) } else { None }
    }

    fn at(place: Place) -> Pointer {
        Pointer { sources: Sources::new(), place: Some(place) }
    }
}

impl Trace {
    /// `None` if its code cannot be read, or takes more `fuel` than is left.
    pub fn of(code: &Code<'_>, survey: &Survey, node: NodeId, fuel: &mut usize) -> Option<Trace> {
        let routine = Routine::read(code, &survey.nameless, survey.nodes[node].address, true)?;
        let (abi, mut first) = (code.target.abi, State::default());
        first.registers.insert(abi.stack_pointer, Pointer::at(Place::Frame(0)));
        first.registers.insert(THREAD_POINTER, Pointer::of(Source::Thread));
        for (&register, number) in abi.arguments.iter().zip(0..) {
            first.registers.insert(register, Pointer::of(Source::Argument(node, number)));
        }
        let mut tracer = Tracer { code, survey, node, trace: Trace::default() };
        let mut entries = vec![None; routine.blocks.len()];
        entries[routine.entry] = Some(first);
        let mut pending = std::collections::BTreeSet::from([routine.entry]);
        while let Some(number) = pending.pop_first() {
            let (block, mut state) = (&routine.blocks[number], entries[number].clone()?);
            *fuel = fuel
                .checked_sub(4 * (block.items.len() + state.registers.len() + state.frame.len()))?;
            block.items.clone().for_each(|index| tracer.step(&routine, index, &mut state));
            state.registers.retain(|register, _| !register.is_temp());
            for &next in block.next.iter().chain(&block.others) {
                let joined = match &entries[next] {
                    Some(known) => State {
                        registers: tracer.join(&known.registers, &state.registers),
                        frame: tracer.join(&known.frame, &state.frame),
                    },
                    None => state.clone(),
                };
                if entries[next].as_ref() != Some(&joined) {
                    entries[next] = Some(joined);
                    pending.insert(next);
                }
            }
        }
        Some(tracer.trace)
    }

    /// The arguments of its callees that may have a pointer from `source`.
    pub fn passed_on(&self, source: Source) -> impl Iterator<Item = (Source, Distance)> {
        self.calls.values().flat_map(move |call| {
            let numbered = call.arguments.iter().zip(0..);
            numbered.filter_map(move |(given, number)| {
                Some((Source::Argument(call.callee?, number), *given.get(&source)?))
            })
        })
    }

    /// The variables and fields that it stores such a pointer in.
    pub fn holders(&self, source: Source) -> impl Iterator<Item = (Source, Distance)> {
        self.kept
            .values()
            .flatten()
            .filter_map(move |(holder, held)| Some((*holder, *held.get(&source)?)))
    }
}

impl Tracer<'_> {
    fn sources(&self, pointer: &Pointer) -> Sources {
        match pointer.place {
            Some(Place::Frame(offset)) => just(Source::Frame(self.node, offset)),
            Some(Place::Number(address)) if self.code.image.section_at(address).is_some() => {
                just(Source::Static(address))
            }
            _ => pointer.sources.clone(),
        }
    }

    fn either(&self, a: &Pointer, b: &Pointer) -> Pointer {
        let mut sources = self.sources(a);
        unite(&mut sources, &self.sources(b));
        if a == b { a.clone() } else { Pointer { sources, place: None } }
    }

    fn join<K: Ord + Copy>(
        &self,
        a: &BTreeMap<K, Pointer>,
        b: &BTreeMap<K, Pointer>,
    ) -> BTreeMap<K, Pointer> {
        let mut all = a.clone();
        for (key, new) in b {
            all.insert(*key, a.get(key).map_or_else(|| new.clone(), |old| self.either(old, new)));
        }
        all
    }

    fn read(&self, state: &State, operand: Operand) -> Pointer {
        match operand {
            Operand::Const(number) => Pointer::at(Place::Number(number)),
            Operand::Place(place) => state.registers.get(&place.reg).cloned().unwrap_or_default(),
        }
    }

    fn evaluate(&self, state: &State, expr: &Expr) -> Pointer {
        use {BinaryOp::*, Place::*};
        match *expr {
            Expr::Copy(input) => self.read(state, input),
            Expr::Select { then, otherwise, .. } => {
                self.either(&self.read(state, then), &self.read(state, otherwise))
            }
            Expr::Binary(op @ (Add | Sub | And | Or), left, right) => {
                let (a, b) = (self.read(state, left), self.read(state, right));
                let moved = |from: u64, by| op.apply(8, from, by).unwrap_or(from);
                match (a.place, b.place) {
                    (Some(Frame(from)), Some(Number(by))) => {
                        Pointer::at(Frame(moved(from as u64, by) as i64))
                    }
                    (Some(Number(from)), Some(Number(by))) => Pointer::at(Number(moved(from, by))),
                    (None, Some(Number(by)))
                        if !a.sources.is_empty() && matches!(op, Add | Sub) =>
                    {
                        a.moved(Some(moved(0, by) as i64))
                    }
                    // gcc rounds the start of a long copy to a word, and writes the first word apart.
                    (None, Some(Number(by))) if op == And && by == !7 => a,
                    _ => self.either(&a, &b).moved(None),
                }
            }
            _ => Pointer::default(),
        }
    }

    /// What stands for the contents of the memory at `address`, which is outside the frame.
    fn holder(address: &Pointer, offset: i32) -> Source {
        match address.place {
            Some(Place::Number(address)) => Source::Variable(address),
            _ => Source::Field(offset),
        }
    }

    fn load(&self, state: &State, address: &Pointer, offset: i32) -> Pointer {
        let held = match address.place {
            // A callee may have filled it through a pointer.
            Some(Place::Frame(at)) => {
                state.frame.get(&at).cloned().or(Some(Pointer::of(Source::Field(0))))
            }
            Some(Place::Number(at)) => {
                self.code.image.fixed_pointer(at).map(|it| Pointer::at(Place::Number(it)))
            }
            None => (address.sources == just(Source::Thread)).then(|| address.clone()),
        };
        held.unwrap_or_else(|| Pointer::of(Self::holder(address, offset)))
    }

    /// The words of a pair or a vector make one access, at no single distance.
    fn note_access(&mut self, at: u64, address: &Pointer, writes_at: Option<i32>) {
        let sources = self.sources(address);
        let access = self.trace.accesses.entry(at).or_default();
        unite(&mut access.address, &sources);
        access.writes_at = access.writes_at.or(writes_at);
    }

    fn write(&self, address: &Pointer, length: Option<u64>) -> Write {
        Write { address: self.sources(address), length }
    }

    /// What a callee that is not traced may write.
    fn writes_of_call(&self, state: &State, callee: u64) -> Vec<Write> {
        let (image, registers) = (self.code.image, self.code.target.abi.arguments);
        let argument =
            |number: usize| state.registers.get(&registers[number]).cloned().unwrap_or_default();
        if let Some((_, model)) = library_function(image, callee) {
            let written = model.writes.map(|it| {
                let length = match it.size {
                    BufferSize::Argument(number) => argument(number).number(),
                    BufferSize::Fixed(length) => Some(length),
                    BufferSize::Unstated => None,
                };
                self.write(&argument(it.argument), length)
            });
            return Vec::from_iter(written);
        } else if image.code_at(callee).is_some() {
            return Vec::new();
        }
        (0..written_arguments(image, Some(callee), registers.len()))
            .map(|it| self.write(&argument(it), Some(1)))
            .collect()
    }

    fn step(&mut self, routine: &Routine, index: usize, state: &mut State) {
        let (code, item) = (self.code, &routine.body.items[index]);
        let (abi, at) = (code.target.abi, item.address);
        let Some(lifted) = item.lift() else { return };
        let first_offset = item.meaning().memory.map_or(0, |it| it.offset);
        let (mut offset, mut kept, mut writes) = (first_offset, Vec::new(), Vec::new());
        let set =
            |state: &mut State, to: Dest, value| _ = state.registers.insert(to.place.reg, value);
        for effect in lifted.effects.iter() {
            match *effect {
                Effect::Assign { to, ref value } => set(state, to, self.evaluate(state, value)),
                Effect::Load { to, address } => {
                    let address = self.read(state, address);
                    let is_whole = to.place.size == 8;
                    set(
                        state,
                        to,
                        if is_whole {
                            self.load(state, &address, offset)
                        } else {
                            Pointer::default()
                        },
                    );
                    self.note_access(at, &address, None);
                    offset = offset.wrapping_add(to.place.size.into());
                }
                Effect::Store { address, value, size } => {
                    let (address, value) = (self.read(state, address), self.read(state, value));
                    writes.push(self.write(&address, Some(size.into())));
                    match address.place {
                        Some(Place::Frame(slot)) => {
                            let held = self.sources(&value);
                            unite(&mut self.trace.captured, &held);
                            state.frame.insert(slot, value);
                        }
                        _ if size == 8 => {
                            kept.push((Self::holder(&address, offset), self.sources(&value)))
                        }
                        _ => {}
                    }
                    self.note_access(at, &address, Some(first_offset));
                    offset = offset.wrapping_add(size.into());
                }
                Effect::StoreOpaque { address, size, .. } => {
                    writes.push(
                        self.write(&self.read(state, address), self.read(state, size).number()),
                    );
                }
                _ => {}
            }
        }
        if !kept.is_empty() {
            self.trace.kept.insert(at, kept);
        }
        let in_register =
            |register| state.registers.get(register).map(|it| self.sources(it)).unwrap_or_default();
        let callee = routine.references(code, index).into_iter().find_map(|it| match it {
            Reference::Transfer(to) => Some(to),
            _ => None,
        });
        let (is_call, result) =
            (matches!(lifted.flow, Flow::Call(_)), Source::Result(self.node, at));
        let returned = match lifted.flow {
            Flow::Return => in_register(&abi.results[0]),
            _ if is_call || callee.is_some() => {
                let arguments = abi.arguments.iter().map(in_register).collect();
                writes.extend(callee.map(|it| self.writes_of_call(state, it)).unwrap_or_default());
                let callee = callee.and_then(|it| self.survey.node_at(code, it, true));
                self.trace.calls.insert(at, Call { callee, arguments });
                if is_call { Sources::new() } else { just(result) }
            }
            _ => Sources::new(),
        };
        writes.retain(|it| !it.address.is_empty());
        if !writes.is_empty() {
            self.trace.writes.insert(at, writes);
        }
        unite(&mut self.trace.results, &returned);
        if let Flow::Call(target) | Flow::Jump(target) = lifted.flow {
            let sources = self.read(state, target).sources;
            unite(&mut self.trace.called, &sources);
        }
        if is_call {
            state.registers.insert(abi.results[0], Pointer::of(result));
        }
    }
}
