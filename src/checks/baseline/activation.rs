//! Works out the course of one call: runs a routine's blocks on values until they settle.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::course::{Context, Course, Passage, Store};
use super::gates::{OPEN, Opening};
use super::guards::{Choice, Exposure, Junction, RETURN};
use super::interpreter::Interpreter;
use super::routine::{Block, Reference, Routine};
use super::sightings::Sighting;
use super::state::{Slot, State};
use super::survey::{NodeId, Site, sites_at};
use super::tags::FEWEST_CASES;
use super::unwritten::Unwritten;
use super::value::{Base, Origin, SOME_ADDRESS, Value};
use super::walks::Runs;
use super::world::Query;
use crate::base::arch::Arch;
use crate::flow::{Code, reverse_postorder};
use crate::machine::ir::{Flow, Operand};
use crate::machine::{FeatureWord, Lifted, THREAD_POINTER};

/// How many addresses one run of a function follows. One that takes more is run again for the rest.
pub(super) const WINDOW: usize = SOME_ADDRESS.trailing_zeros() as usize;

/// A routine, ready to be run many times.
pub(super) struct Prepared {
    pub routine: Routine,
    pub steps: Vec<Step>,
    /// The blocks in reverse postorder, and each block's place in that.
    order: Vec<usize>,
    ranks: Vec<usize>,
}

pub(super) struct Step {
    pub address: u64,
    /// `None` if it cannot be decoded.
    pub lifted: Option<Lifted>,
    pub callee: Option<u64>,
    pub takes: Vec<u64>,
    pub sites: Vec<Site>,
}

/// What the latest run of a block did.
#[derive(Default)]
pub(super) struct Events {
    pub junction: Junction,
    pub passages: Vec<Passage>,
    pub stores: Vec<Store>,
    /// The variables whose addresses it passes to a call.
    pub lent: Vec<u64>,
    pub sightings: Vec<Sighting>,
    /// The last instruction that may write more than `stores` shows, or zero.
    pub last_unseen_write: u64,
    pub switch: Option<(u64, usize)>,
    pub decided: Vec<u64>,
    /// The last flag that it has merged into an unknown number.
    pub merged: Option<Value>,
    /// What its last call is known to leave in memory only if it returns.
    pub left: Vec<Slot>,
    /// The call in the midst of it that does not come back.
    pub end: Option<u64>,
    /// The state in which it returns.
    pub exit: Option<State>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Taken {
    pub address: u64,
    /// The instruction that takes it.
    pub at: u64,
}

/// One call that is being worked out.
pub(super) struct Activation<'i, 'a> {
    pub interpreter: &'i mut Interpreter<'a>,
    pub node: NodeId,
    /// From `window` on, what each bit of [`Value::addresses`] stands for.
    pub addresses: Vec<Taken>,
    pub window: usize,
    /// Those that something has been compared with.
    pub compared: FxHashSet<Taken>,
    pub inputs: FxHashMap<Query, Value>,
    pub tests: bool,
    /// Whether it has called a function that tests the processor.
    pub calls_test: bool,
    pub is_given_constants: bool,
    pub parses: bool,
    /// Whether it is run once for each record of its tables, and those that it has read.
    pub is_walker: bool,
    pub walked: FxHashSet<NodeId>,
    pub unwritten: Unwritten,
    /// These four are about the block and the instruction at hand.
    pub events: Events,
    pub at: u64,
    pub taken: u64,
    /// The least offset in the frame that its index reaches.
    pub array_start: i64,
}

impl Prepared {
    pub fn of(code: &Code<'_>, routine: Routine) -> Prepared {
        let step = |index: usize| {
            let item = &routine.body.items[index];
            let sites = sites_at(&routine, index).collect();
            let mut step = Step {
                address: item.address,
                lifted: item.lift(),
                callee: None,
                takes: Vec::new(),
                sites,
            };
            for reference in routine.references(code, index) {
                match reference {
                    Reference::Transfer(to) => step.callee = Some(to),
                    Reference::Address(to) => step.takes.push(to),
                    Reference::Access { .. } => {}
                }
            }
            step
        };
        let steps = (0..routine.body.items.len()).map(step).collect();
        // Node zero stands before all the ways in.
        let starts = routine.loose_handlers.iter().chain([&routine.entry]);
        let mut successors = vec![Vec::from_iter(starts.map(|it| it + 1))];
        successors.extend(
            routine
                .blocks
                .iter()
                .map(|it| it.others.iter().chain(&it.next).map(|it| it + 1).collect()),
        );
        let order = reverse_postorder(successors.len(), |block| &successors[block][..]);
        let order = Vec::from_iter(order[1..].iter().map(|it| it - 1));
        let mut ranks = vec![0; routine.blocks.len()];
        order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        Prepared { routine, steps, order, ranks }
    }
}

impl<'i, 'a> Activation<'i, 'a> {
    pub fn new(interpreter: &'i mut Interpreter<'a>, node: NodeId) -> Activation<'i, 'a> {
        let (addresses, window, compared, inputs, tests, events, taken) = Default::default();
        let at = interpreter.survey.nodes[node].address;
        Activation {
            is_walker: interpreter.leads.walkers.contains(&node),
            walked: FxHashSet::default(),
            calls_test: false,
            parses: false,
            is_given_constants: false,
            unwritten: Unwritten::default(),
            array_start: i64::MIN,
            interpreter,
            node,
            addresses,
            window,
            compared,
            inputs,
            tests,
            events,
            at,
            taken,
        }
    }

    pub fn ask(&mut self, query: Query) -> Value {
        self.inputs.entry(query).or_insert_with(|| self.interpreter.answer(query)).clone()
    }

    /// Notes a test at the instruction at hand, and gives how it chooses if it has no answer.
    pub fn note_test(&mut self, source: &Value, answer: Option<bool>) -> Choice {
        let is_read = source.origin == Origin::Features && !source.is_guess;
        self.events.decided.extend((is_read && answer.is_some()).then_some(self.at));
        let leads = &mut self.interpreter.leads;
        if is_read && leads.exact_tests.contains(&self.at) {
            Choice::Mistaken
        } else if source.origin == Origin::Overridden && leads.sources.contains(&self.node) {
            // As it would be if it had gone through a variable.
            leads.is_outdated |= leads.overriders.insert(self.node);
            Choice::Unread
        } else {
            Choice::by(source.origin)
        }
    }

    pub fn run_windows(&mut self, prepared: &Prepared, context: &Context) -> Course {
        self.window = 0;
        let mut course = self.run_window(prepared, context);
        while self.window + WINDOW < self.addresses.len() {
            self.window += WINDOW;
            let later = self.run_window(prepared, context).passages.into_iter();
            course.passages.extend(later.filter(|it| !it.is_call));
        }
        course
    }

    fn run_window(&mut self, prepared: &Prepared, context: &Context) -> Course {
        let Prepared { routine, order, ranks, .. } = prepared;
        let mut entries: Vec<Option<(State, u32)>> = vec![None; routine.blocks.len()];
        let mut events = Vec::from_iter(routine.blocks.iter().map(|_| None));
        let starts = Vec::from_iter(routine.loose_handlers.iter().copied().chain([routine.entry]));
        starts.iter().for_each(|&start| entries[start] = Some((State::new(), 0)));
        entries[routine.entry] = Some((self.first_state(context), 0));
        let mut runs = Runs::new(routine.blocks.len());
        let mut pending = BTreeSet::from_iter(starts.iter().map(|&start| (0, ranks[start], start)));
        while let Some((_, rank, run)) = pending.pop_first() {
            let block = order[rank];
            let Some((state, _)) = entries[run].clone() else { continue };
            let cost =
                4 * routine.blocks[block].items.len() + state.registers.len() + state.memory.len();
            self.interpreter.fuel = self.interpreter.fuel.saturating_sub(1 + cost / 2);
            if self.interpreter.fuel == 0 {
                break;
            }
            let successors = self.run_block(prepared, block, state);
            for (next, state) in successors {
                let later = runs.of(next, self.records(&state));
                entries.resize(runs.all.len(), None);
                self.events.junction.lead_to(next, later);
                match &mut entries[later] {
                    Some((known, changes)) => {
                        let at = prepared
                            .steps
                            .get(routine.blocks[next].items.start)
                            .map_or(0, |it| it.address);
                        let overrides = &mut self.interpreter.leads.overrides;
                        if !known.merge(&state, *changes, ranks[next] <= rank, overrides, at) {
                            continue;
                        }
                        *changes += 1;
                    }
                    unseen => *unseen = Some((state, 0)),
                }
                pending.insert((runs.all[later].1, ranks[next], later));
            }
            events.resize_with(runs.all.len(), || None);
            events[run] = Some(std::mem::take(&mut self.events));
        }
        self.conclude(prepared, &starts, &runs, events)
    }

    fn first_state(&mut self, context: &Context) -> State {
        let (abi, mut state) = (self.interpreter.code.target.abi, State::new());
        state.set(abi.stack_pointer, Value::at(Base::Stack));
        if self.interpreter.survey.nodes[self.node].uses_thread {
            state.set(THREAD_POINTER, Value::at(Base::Thread));
        }
        for (&register, number) in abi.arguments.iter().zip(0..) {
            state.set(register, Value::at(Base::Argument(number)));
        }
        let given = || context.arguments.iter().map(|it| &it.1);
        self.calls_test |= self.looks_closer() && given().any(|it| it.origin == Origin::Object);
        self.is_given_constants = given().any(|it| it.number().is_some());
        for (number, value) in &context.arguments {
            let mut value = value.clone().named(u64::from(*number) + 1);
            // The caller leaves it to this call to hand on a table that it is lent.
            if let Some(address) = self.table_of(&value).and(value.number()) {
                self.at = self.interpreter.survey.nodes[self.node].address;
                value.addresses |= self.take(address);
            }
            match usize::from(*number).checked_sub(abi.arguments.len()) {
                None => state.set(abi.arguments[usize::from(*number)], value),
                Some(index) => {
                    let offset = (abi.call_bytes() + 8 * index as u64) as i64;
                    state.store(Slot { base: Base::Stack, offset, size: 8 }, value);
                }
            }
        }
        for (slot, value) in self.unwritten.first_values.iter().chain(&context.memory) {
            state.store(*slot, value.clone());
        }
        if self.is_resolver() && self.interpreter.code.image.arch() == Arch::Aarch64 {
            state.set(abi.arguments[0], self.ask(Query::Word(FeatureWord::Hwcap)));
            state.set(abi.arguments[1], Value::at(Base::Capabilities));
        }
        state
    }

    pub fn is_resolver(&self) -> bool {
        self.interpreter.resolvers.contains(&self.node)
    }

    /// Gives the blocks that can run next, each with its state.
    fn run_block(
        &mut self,
        prepared: &Prepared,
        number: usize,
        mut state: State,
    ) -> Vec<(usize, State)> {
        let block = &prepared.routine.blocks[number];
        let (mut falls, mut jumps) = (true, true);
        let (mut on_jump, mut chosen) = (None, None);
        let steps = &prepared.steps[block.items.clone()];
        for (index, step) in steps.iter().enumerate() {
            let is_last = index + 1 == steps.len();
            let is_open = block.others.is_empty() || step.callee.is_some();
            match self.execute(step, &mut state) {
                Flow::Call(target) => {
                    let target = self.read(&state, target);
                    let opening = self.call(&mut state, step.callee, &target, false);
                    if is_last {
                        falls = opening.is_some();
                        self.pass_gate(opening);
                        on_jump = block.others.first().map(|_| self.as_thrown(state.clone()));
                    } else if opening.is_none() {
                        self.unwritten.ends_route = false;
                        self.events.end = Some(step.address);
                        return Vec::new();
                    }
                }
                Flow::Jump(Operand::Const(_)) if step.callee.is_none() => {}
                Flow::Jump(target) => {
                    let target = self.read(&state, target);
                    let is_table =
                        prepared.routine.body.table_at(block.items.end as u32 - 1).is_some();
                    chosen = target
                        .offsets()
                        .filter(|_| is_table && target.base == Base::Zero && !target.is_guess);
                    self.events.junction.choice = match Choice::by(target.origin) {
                        Choice::Free => Choice::Free,
                        _ if target.number().is_some() && chosen.is_some() => Choice::Free,
                        choice => choice,
                    };
                    if is_table && chosen.is_none() {
                        self.switch(prepared, block, &target);
                    }
                    if is_open || !is_table {
                        let opening = self.leave(state.clone(), step.callee, &target);
                        self.pass_gate(opening);
                    }
                }
                Flow::Branch { condition, .. } => {
                    let mut taken = state.clone();
                    let ways = [block.next, block.others.first().copied()];
                    [falls, jumps] = self.branch(number, condition, ways, [&mut state, &mut taken]);
                    if jumps && step.callee.is_some() {
                        self.leave_by_branch(taken.clone(), step.callee, ways);
                    }
                    on_jump = Some(taken);
                }
                Flow::Return => self.give_back(state.clone()),
                Flow::SystemCall => self.trap(&mut state),
                // What cannot be read may come back.
                _ if is_last && step.lifted.is_none() && block.next.is_none() => {
                    self.give_back(state.clone());
                }
                Flow::Unknown if is_last && block.next.is_none() => self.give_back(state.clone()),
                Flow::Next | Flow::Stop | Flow::Unknown => {}
            }
            if std::mem::take(&mut self.unwritten.ends_route) {
                return Vec::new();
            }
        }
        for &target in &block.leaves_to {
            self.leave(state.clone(), Some(target), &Value::any());
        }
        let on_jump = on_jump.as_ref().unwrap_or(&state);
        let is_chosen = |&&next: &&usize| {
            let first = prepared.steps[prepared.routine.blocks[next].items.clone()].first();
            chosen
                .as_ref()
                .zip(first)
                .is_none_or(|(targets, first)| targets.contains(&first.address))
        };
        let others = block
            .others
            .iter()
            .filter(|_| jumps)
            .filter(is_chosen)
            .map(|&next| (next, on_jump.clone()));
        let mut successors = Vec::from_iter(others);
        successors.extend(block.next.filter(|_| falls).map(|next| (next, state)));
        successors
    }

    /// Notes that `block` ends with a jump by a table, which may be on a tag that was not followed here.
    fn switch(&mut self, prepared: &Prepared, block: &Block, target: &Value) {
        let Routine { body, blocks, .. } = &prepared.routine;
        let table = body.table_at(block.items.end as u32 - 1);
        let Some(targets) = table.map(|it| &it.targets).filter(|it| it.len() >= FEWEST_CASES)
        else {
            return;
        };
        // What is traced of a field stands.
        if target.is_guess {
            return;
        }
        self.events.switch = Some((self.at, targets.len()));
        let ruled_out = self.ask(Query::RuledOut(self.at)).number().unwrap_or(0);
        if ruled_out != 0 {
            let is_ruled_out = |&&next: &&usize| {
                let first = body.items[blocks[next].items.clone()].first().map(|it| it.address);
                let mut cases =
                    (0..targets.len()).filter(|&it| Some(targets[it]) == first).peekable();
                cases.peek().is_some() && cases.all(|it| ruled_out >> it & 1 == 1)
            };
            self.events.junction.choice = Choice::Tag;
            self.events.junction.ruled_out =
                block.others.iter().filter(is_ruled_out).copied().collect();
        }
    }

    /// Whether a branch can fall through, and whether it can be taken. Each way has its state.
    fn branch(
        &mut self,
        block: usize,
        condition: crate::machine::ir::Condition,
        ways: [Option<usize>; 2],
        states: [&mut State; 2],
    ) -> [bool; 2] {
        let (flags, test) = self.comparison(states[0], condition);
        let (answer, source) = (flags.answer(test), flags.source());
        self.tests |= source.is_from_processor();
        let open_choice = self.note_test(&source, answer);
        self.events.junction.choice = match answer {
            Some(is_taken) if source.is_guess => Choice::Guessed(ways[usize::from(is_taken)]),
            Some(_) => Choice::Free,
            None => open_choice,
        };
        let answer = answer.filter(|_| !source.is_guess);
        for (state, is_taken) in states.into_iter().zip([false, true]) {
            state.narrow(&flags, test, is_taken);
            if answer.is_none() && source.is_from_processor() {
                state.decisions.retain(|decision| decision.0 != block);
                state.decisions.push((block, is_taken, source.origin));
            }
        }
        [answer != Some(true), answer != Some(false)]
    }

    /// A conditional tail call has no block of its own to be graded.
    fn leave_by_branch(&mut self, state: State, callee: Option<u64>, ways: [Option<usize>; 2]) {
        let first = self.events.passages.len();
        self.leave(state, callee, &Value::any());
        let exposure = match self.events.junction.choice {
            Choice::Guessed(way) if way == ways[1] => Exposure::Doubtful,
            choice => choice.exposure(),
        };
        self.events.passages[first..]
            .iter_mut()
            .for_each(|it| it.exposure = it.exposure.min(exposure));
    }

    /// Has what follows a block's last call lie behind the callee's test, if that has no answer.
    fn pass_gate(&mut self, opening: Opening) {
        if opening.is_some() && opening != OPEN {
            self.events.junction.choice = Choice::Read;
            self.events.junction.successors.push(None);
        }
    }

    /// A tail call.
    fn leave(&mut self, mut state: State, callee: Option<u64>, target: &Value) -> Opening {
        let opening = self.call(&mut state, callee, target, true);
        let may_return = |it| self.interpreter.code.may_return(it);
        let is_ended = std::mem::take(&mut self.unwritten.ends_route);
        if opening.is_some() && !is_ended && callee.is_none_or(may_return) {
            self.give_back(state);
            opening
        } else {
            self.events.junction.successors.push(None);
            None
        }
    }

    fn give_back(&mut self, state: State) {
        let results = self.interpreter.code.target.abi.results;
        let [first, second] = results.map(|it| state.get(it));
        if self.is_resolver() || self.is_walker {
            self.hand_on(&first, Exposure::Open);
        } else {
            let is_used = first.addresses & !SOME_ADDRESS != 0
                && self.interpreter.owners.is_result_used(self.node);
            if is_used {
                self.hand_on(
                    &first,
                    if first.is_spare { Exposure::Doubtful } else { Exposure::Open },
                )
            } else {
                self.leave_in_register(&first)
            }
        }
        if !self.is_resolver() {
            self.leave_in_register(&second);
        }
        self.events.junction.successors.push(Some(RETURN));
        match &mut self.events.exit {
            Some(exit) => {
                _ = exit.merge(&state, 0, false, &mut self.interpreter.leads.overrides, self.at)
            }
            none => *none = Some(state),
        }
    }
}
