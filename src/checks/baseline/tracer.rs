//! Makes the trace of one function: runs its blocks on pointers until they settle.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::calls::STACK_ARGUMENTS;
use super::contexts::NEAR_BYTES;
use super::foreign::{Extent, Relay, foreign_writes, library_function, relay};
use super::pointers::{ALLOCATED, Call, Distance, Source, Sources, Trace, Write, sum};
use super::routine::{Reference, Routine};
use super::survey::{NodeId, Survey};
use crate::flow::Code;
use crate::flow::known::BufferSize;
use crate::machine::THREAD_POINTER;
use crate::machine::ir::{
    BinaryOp, Condition, Dest, Effect, Expr, FlagSource, Flow, Operand, Reg, Test,
};

#[derive(Clone, Default, PartialEq)]
struct Pointer {
    /// Every block has a copy of the state, so they are shared. `None` if there are none.
    shared: Option<Rc<Sources>>,
    place: Option<Place>,
    /// The least that it is past its sources, if no index from elsewhere is negative.
    least: i64,
}

/// For a pointer that can move backwards.
const UNBOUNDED: i64 = i64::MIN;
/// For an index that is surely negative.
const NEGATIVE: i64 = -1 << 32;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Frame(i64),
    Number(u64),
}

#[derive(Clone, Default, PartialEq)]
struct State {
    registers: BTreeMap<Reg, Pointer>,
    frame: BTreeMap<i64, Pointer>,
    /// The words of the frame that were written since the last call, as arguments are.
    fresh: BTreeSet<i64>,
}

fn further(least: i64, by: i64) -> i64 {
    if least.min(by) == UNBOUNDED { UNBOUNDED } else { least.saturating_add(by) }
}

fn just(source: Source) -> Sources {
    Sources::from([(source, Some(0))])
}

struct Tracer<'a> {
    code: &'a Code<'a>,
    survey: &'a Survey,
    node: NodeId,
    keeps_words: bool,
    /// The pointer that the flags compare with zero, if they were set in this block.
    compared: Sources,
    /// How many sources it has gone through since it was last charged for that.
    work: Cell<usize>,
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
        Pointer::new(just(source), 0)
    }

    fn new(sources: Sources, least: i64) -> Pointer {
        Pointer { shared: (!sources.is_empty()).then(|| Rc::new(sources)), place: None, least }
    }

    /// But for its place.
    fn sources(&self) -> &Sources {
        static NONE: Sources = Sources::new();
        self.shared.as_deref().unwrap_or(&NONE)
    }

    fn moved(self, by: Distance) -> Pointer {
        let moved = self.sources().iter().map(|(&source, &own)| (source, sum(own, by)));
        Pointer::new(moved.collect(), further(self.least, by.unwrap_or(0)))
    }

    fn least(&self) -> i64 {
        self.number().map_or(self.least, |it| (it as i64).min(0))
    }

    fn number(&self) -> Option<u64> {
        if let Some(Place::Number(number)) = self.place { Some(number) } else { None }
    }

    fn at(place: Place) -> Pointer {
        Pointer { place: Some(place), ..Pointer::default() }
    }
}

impl Trace {
    /// `None` if its code cannot be read, or takes more `fuel` than is left.
    pub fn of(
        code: &Code<'_>,
        survey: &Survey,
        node: NodeId,
        keeps_words: bool,
        fuel: &mut usize,
    ) -> Option<Trace> {
        let routine = Routine::read(code, &survey.nameless, survey.nodes[node].address, true)?;
        let (abi, mut first) = (code.target.abi, State::default());
        first.registers.insert(abi.stack_pointer, Pointer::at(Place::Frame(0)));
        first.registers.insert(THREAD_POINTER, Pointer::of(Source::Thread));
        for (&register, number) in abi.arguments.iter().zip(0..) {
            first.registers.insert(register, Pointer::of(Source::Argument(node, number)));
        }
        for (word, number) in (0..STACK_ARGUMENTS as i64).zip(abi.arguments.len() as u8..) {
            let pointer = Pointer::of(Source::Argument(node, number));
            first.frame.insert(abi.call_bytes() as i64 + 8 * word, pointer);
        }
        let mut tracer = Tracer {
            code,
            survey,
            node,
            keeps_words,
            compared: Sources::new(),
            work: Cell::new(0),
            trace: Trace::default(),
        };
        let mut entries = vec![None; routine.blocks.len()];
        entries[routine.entry] = Some(first);
        let mut pending = BTreeSet::from([routine.entry]);
        let mut last = 0;
        // Whole sweeps settle in fewer visits than a return to each loop's header does.
        while let Some(&number) = pending.range(last..).next().or(pending.first()) {
            pending.remove(&number);
            last = number + 1;
            let (block, mut state) = (&routine.blocks[number], entries[number].clone()?);
            let copied = state.registers.len() + state.frame.len();
            *fuel = fuel.checked_sub(4 * block.items.len() + copied + tracer.work.take() / 4)?;
            tracer.compared.clear();
            block.items.clone().for_each(|index| tracer.step(&routine, index, &mut state));
            state
                .registers
                .retain(|it, held| it.is_general() || !it.is_temp() && *held != Pointer::default());
            for &next in block.next.iter().chain(&block.others) {
                let has_changed = match &mut entries[next] {
                    Some(known) => {
                        let fresh = known.fresh.len();
                        known.fresh.extend(&state.fresh);
                        tracer.join(&mut known.registers, &state.registers)
                            | tracer.join(&mut known.frame, &state.frame)
                            | (known.fresh.len() > fresh)
                    }
                    unseen => unseen.replace(state.clone()).is_none(),
                };
                pending.extend(has_changed.then_some(next));
            }
        }
        tracer.trace.index();
        Some(tracer.trace)
    }
}

impl Tracer<'_> {
    fn sources(&self, pointer: &Pointer) -> Sources {
        match pointer.place {
            Some(Place::Frame(offset)) => just(Source::Frame(self.node, offset)),
            Some(Place::Number(address)) if self.code.image.section_at(address).is_some() => {
                just(Source::Static(address))
            }
            _ => pointer.sources().clone(),
        }
    }

    fn either(&self, a: &Pointer, b: &Pointer) -> Pointer {
        let least = if b.least() < a.least() { UNBOUNDED } else { a.least() };
        let is_known = |(source, own): (&Source, &Distance)| {
            a.sources().get(source).is_some_and(|it| it.is_none() || it == own)
        };
        self.work.set(self.work.get() + b.sources().len());
        if a == b {
            return a.clone();
        } else if (a.place, b.place) == (None, None) && b.sources().iter().all(is_known) {
            return Pointer { least, ..a.clone() };
        }
        let mut sources = self.sources(a);
        unite(&mut sources, &self.sources(b));
        self.work.set(self.work.get() + sources.len());
        Pointer::new(sources, least)
    }

    /// Says whether that changed `all`.
    fn join<K: Ord + Copy>(
        &self,
        all: &mut BTreeMap<K, Pointer>,
        more: &BTreeMap<K, Pointer>,
    ) -> bool {
        let mut has_changed = false;
        for (key, new) in more {
            let old = all.get(key);
            if old != Some(new) {
                let joined = old.map_or_else(|| new.clone(), |old| self.either(old, new));
                has_changed |= old != Some(&joined);
                all.insert(*key, joined);
            }
        }
        has_changed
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
                        if a.shared.is_some()
                            && matches!(op, Add | Sub)
                            && !self.is_address(state, right) =>
                    {
                        a.moved(Some(moved(0, by) as i64))
                    }
                    // gcc rounds the start of a long copy to a word, and writes the first word apart.
                    (None, Some(Number(by))) if op == And && by == !7 => a,
                    _ => {
                        let least = match (op, b.number()) {
                            (Add, _) => further(a.least(), b.least()),
                            (Sub, Some(by)) => {
                                further(a.least(), (by as i64).saturating_neg().min(0))
                            }
                            (Sub, None) if a.number() == Some(0) => NEGATIVE,
                            (Sub, None) => UNBOUNDED,
                            _ => a.least().min(b.least()).min(0),
                        };
                        let other = if op == Sub { Pointer::default() } else { b };
                        Pointer { least, ..self.either(&a, &other).moved(None) }
                    }
                }
            }
            Expr::Binary(ShiftLeft | Mul, index, _) => self.scaled(state, index),
            Expr::SignExtend(index) => self.scaled(state, Operand::Place(index)),
            _ => Pointer::default(),
        }
    }

    /// Whether it is a variable's address, to which a word from memory may be added as an offset.
    fn is_address(&self, state: &State, operand: Operand) -> bool {
        let image = self.code.image;
        (image.is_position_dependent() || matches!(operand, Operand::Place(_)))
            && self.read(state, operand).number().is_some_and(|it| image.is_variable(it))
    }

    fn scaled(&self, state: &State, index: Operand) -> Pointer {
        let least = self.read(state, index).least();
        Pointer { least: if least < 0 { least.min(NEGATIVE) } else { 0 }, ..Pointer::default() }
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
            None => (*address.sources() == just(Source::Thread)).then(|| address.clone()),
        };
        let mut held = held.unwrap_or_else(|| Pointer::of(Self::holder(address, offset)));
        // An element of an array in the frame may be any pointer that was put there.
        for (source, &own) in address.sources() {
            let &Source::Frame(_, start) = source else { continue };
            let first = start.saturating_add(own.unwrap_or(address.least.max(-NEAR_BYTES)));
            let last = first.saturating_add(own.map_or(2 * NEAR_BYTES, |_| 0));
            for (_, element) in state.frame.range(first..=last.min(-1).max(first)) {
                held = Pointer { least: 0, ..self.either(&held, element) };
            }
        }
        held
    }

    /// The words of a pair or a vector make one access, at no single distance.
    fn note_access(&mut self, at: u64, address: &Pointer, writes_at: Option<i32>) {
        let sources = self.sources(address);
        let access = self.trace.accesses.entry(at).or_default();
        unite(&mut access.address, &sources);
        access.writes_at = access.writes_at.or(writes_at);
    }

    fn write(&self, address: &Pointer, length: Option<u64>) -> Write {
        let least = Some(address.least).filter(|&it| it != UNBOUNDED);
        Write {
            address: self.sources(address),
            length,
            least,
            starts_before: least.is_some_and(|it| it < 0),
        }
    }

    /// What a callee that is not traced may write.
    fn writes_of_call(&self, state: &State, callee: u64) -> Vec<Write> {
        let (image, registers) = (self.code.image, self.code.target.abi.arguments);
        let top = state.registers.get(&self.code.target.abi.stack_pointer).and_then(|it| it.place);
        let argument = |number: usize| {
            let held = match (number.checked_sub(registers.len()), top) {
                (None, _) => state.registers.get(&registers[number]),
                (Some(word), Some(Place::Frame(top))) => {
                    state.frame.get(&top.wrapping_add(8 * word as i64))
                }
                _ => None,
            };
            held.cloned().unwrap_or_default()
        };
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
        }
        let written =
            foreign_writes(image, Some(callee), registers.len(), &|it| argument(it).number());
        let write = |(number, extent)| match extent {
            Extent::Scalar => self.write(&argument(number), Some(1)),
            Extent::Block(length) => self.write(&argument(number), length),
        };
        written.into_iter().map(write).collect()
    }

    fn note_null_test(&mut self, state: &State, at: u64, condition: Condition) {
        let held = |place| self.read(state, Operand::Place(place)).sources().clone();
        let test = match condition {
            Condition::Zero(place) => (held(place), true),
            Condition::NonZero(place) => (held(place), false),
            Condition::Flags(test @ (Test::Equal | Test::NotEqual)) => {
                (self.compared.clone(), test == Test::Equal)
            }
            Condition::Flags(_) => return,
        };
        if !test.0.is_empty() {
            self.trace.null_tests.insert(at, test);
        }
    }

    fn step(&mut self, routine: &Routine, index: usize, state: &mut State) {
        let item = &routine.body.items[index];
        let (abi, at) = (self.code.target.abi, item.address);
        let Some(lifted) = item.lift() else { return };
        let first_offset = item.meaning().memory.map_or(0, |it| it.offset);
        let (mut offset, mut kept, mut writes) = (first_offset, Vec::new(), Vec::new());
        let set =
            |state: &mut State, to: Dest, value| _ = state.registers.insert(to.place.reg, value);
        for (number, effect) in lifted.effects.iter().enumerate() {
            if let Effect::Load { address, .. } | Effect::Store { address, .. } = *effect
                && self.keeps_words
            {
                self.trace.words.insert((at, number), self.sources(&self.read(state, address)));
            }
            match *effect {
                Effect::Assign { to, ref value } => {
                    let mut value = self.evaluate(state, value);
                    // Only a fixed address fits in less than a word.
                    if to.place.size < 8 && value.shared.is_some() {
                        let mut fixed = value.sources().clone();
                        fixed.retain(|it, _| matches!(it, Source::Static(_)));
                        value = Pointer::new(fixed, value.least);
                    }
                    let has_grown = to.place.reg == abi.stack_pointer && value.least == UNBOUNDED;
                    set(state, to, value.clone());
                    for copy in state.registers.values_mut().filter(|it| has_grown && **it == value)
                    {
                        *copy = Pointer::at(Place::Frame(2 * ALLOCATED));
                    }
                }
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
                    for (&source, &distance) in address.sources().iter().filter(|_| is_whole) {
                        self.trace.loaded.extend(distance.map(|it| (source, it, offset)));
                    }
                    self.note_access(at, &address, None);
                    offset = offset.wrapping_add(to.place.size.into());
                }
                Effect::Store { address, value, size } => {
                    let (address, value) = (self.read(state, address), self.read(state, value));
                    writes.push(self.write(&address, Some(size.into())));
                    match address.place {
                        Some(Place::Frame(slot)) => {
                            let held = self.sources(&value);
                            if !held.is_empty() {
                                unite(self.trace.captured.entry(slot).or_default(), &held);
                                state.fresh.insert(slot);
                            }
                            match size {
                                8 => state.frame.insert(slot, value),
                                _ => state.frame.remove(&slot),
                            };
                        }
                        _ if size == 8 => {
                            kept.push((Self::holder(&address, offset), self.sources(&value)))
                        }
                        _ => {}
                    }
                    self.note_access(at, &address, Some(first_offset));
                    offset = offset.wrapping_add(size.into());
                }
                Effect::StoreOpaque { address, size, ref inputs, .. } => {
                    // An atomic exchange publishes a pointer in this way.
                    let holder = Self::holder(&self.read(state, address), offset);
                    let is_word = self.read(state, size).number() == Some(8);
                    let stored = inputs.iter().filter(|_| is_word);
                    kept.extend(stored.map(|&it| (holder, self.sources(&self.read(state, it)))));
                    writes.push(
                        self.write(&self.read(state, address), self.read(state, size).number()),
                    );
                }
                Effect::SetFlags { ref source, size } => {
                    self.compared = match *source {
                        FlagSource::Logic(it) | FlagSource::Subtract(it, Operand::Const(0))
                            if size == 8 =>
                        {
                            self.read(state, it).sources().clone()
                        }
                        _ => Sources::new(),
                    };
                }
                _ => {}
            }
        }
        if let Flow::Branch { condition, .. } = lifted.flow {
            self.note_null_test(state, at, condition);
        }
        self.transfer(routine, index, lifted.flow, state, (&mut kept, &mut writes));
        if !kept.is_empty() {
            self.trace.kept.insert(at, kept);
        }
        writes.retain(|it| !it.address.is_empty());
        // Only the first trip of a loop shows where it starts.
        for (new, old) in writes.iter_mut().zip(self.trace.writes.get(&at).into_iter().flatten()) {
            new.starts_before |= old.starts_before;
        }
        if !writes.is_empty() {
            self.trace.writes.insert(at, writes);
        }
    }

    /// Notes a call, a jump out or a return, and adds what that keeps and writes.
    fn transfer(
        &mut self,
        routine: &Routine,
        index: usize,
        flow: Flow,
        state: &mut State,
        (kept, writes): (&mut Vec<(Source, Sources)>, &mut Vec<Write>),
    ) {
        let (code, item) = (self.code, &routine.body.items[index]);
        let (abi, at) = (code.target.abi, item.address);
        let callee = routine.references(code, index).into_iter().find_map(|it| match it {
            Reference::Transfer(to) => Some(to),
            _ => None,
        });
        let callee = callee.or_else(|| match flow {
            Flow::Call(target) => Some(code.past_stubs(self.read(state, target).number()?)),
            _ => None,
        });
        let node = callee.and_then(|it| self.survey.node_at(code, it, true));
        let (is_call, result) = (matches!(flow, Flow::Call(_)), Source::Result(self.node, at));
        let relay = callee.and_then(|it| relay(code.image, it));
        let given = |number: usize| {
            state.registers.get(&abi.arguments[number]).cloned().unwrap_or_default()
        };
        let relayed = match relay {
            Some(Relay::Returns(number)) => self.sources(&given(number)),
            Some(Relay::Searches(number)) => {
                self.sources(&given(number)).into_keys().map(|it| (it, None)).collect()
            }
            Some(Relay::Keeps(number)) => {
                kept.push((Source::Field(0), self.sources(&given(number))));
                Sources::new()
            }
            Some(Relay::Fetches) => just(Source::Field(0)),
            None => Sources::new(),
        };
        let result = if relayed.is_empty() { just(result) } else { relayed };
        let in_register =
            |register| state.registers.get(register).map(|it| self.sources(it)).unwrap_or_default();
        let is_open_jump = matches!(flow, Flow::Jump(Operand::Place(_)))
            && routine.body.table_at(index as u32).is_none();
        let returned = match flow {
            Flow::Return => {
                let (first, second) = (in_register(&abi.results[0]), in_register(&abi.results[1]));
                unite(&mut self.trace.second_results, &second);
                first
            }
            _ if is_call || callee.is_some() || is_open_jump => {
                let mut arguments = Vec::from_iter(abi.arguments.iter().map(in_register));
                writes.extend(callee.map(|it| self.writes_of_call(state, it)).unwrap_or_default());
                let top = match state.registers.get(&abi.stack_pointer).and_then(|it| it.place) {
                    Some(Place::Frame(top)) if is_call => {
                        top.checked_sub_unsigned(abi.call_bytes())
                    }
                    Some(Place::Frame(top)) => Some(top),
                    _ => None,
                };
                let stacked = |word: usize| {
                    let slot = top?.checked_add_unsigned(abi.call_bytes() + 8 * word as u64)?;
                    let is_given = !is_call || state.fresh.contains(&slot);
                    state.frame.get(&slot).filter(|_| is_given).map(|it| self.sources(it))
                };
                let words = 0..node.map_or(0, |_| STACK_ARGUMENTS);
                arguments.extend(words.map(|it| stacked(it).unwrap_or_default()));
                let never_returns = is_call && !item.continues;
                self.trace.calls.insert(
                    at,
                    Call { callee: node, target: callee, top, never_returns, arguments },
                );
                if is_call { Sources::new() } else { result.clone() }
            }
            _ => Sources::new(),
        };
        unite(&mut self.trace.results, &returned);
        if let Flow::Call(target) | Flow::Jump(target) = flow {
            let target = self.read(state, target);
            unite(&mut self.trace.called, target.sources());
        }
        if is_call {
            state.fresh.clear();
            // gcc keeps values in the registers that it has seen a callee leave alone. The second
            // result may be an argument that comes back.
            let written = node.map_or(u32::MAX, |it| self.survey.nodes[it].writes);
            for register in abi.arguments.iter().filter(|it| written >> it.index() & 1 == 1) {
                if node.is_none() || *register != abi.results[1] {
                    state.registers.insert(*register, Pointer::default());
                }
            }
            state.registers.insert(abi.results[0], Pointer::new(result, 0));
            if node.is_some() && written >> abi.results[1].index() & 1 == 1 {
                let second = Pointer::of(Source::second_result(self.node, at));
                let held = state.registers.entry(abi.results[1]).or_default();
                *held = self.either(held, &second);
            }
        }
    }
}
