//! Which bytes of each register hold data that changes from trip to trip, and so how many lanes of
//! each instruction do work.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cells::{Address, Cell, Origin, Registers, State, Word, bytes, slot};
use super::{LoopBody, Member, computes};
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, Dest, Effect, Expr, Operand, Reg, RegSet};
use crate::machine::{Abi, Class, Lanes};

/// How often each member is applied, on average, before what is known so far is taken. Data only
/// ever spreads, so to stop early can only make a loop look narrower.
const MOST_PASSES: usize = 12;

/// What one instruction comes to. A width is in bits, and 0 for none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Found {
    /// The lanes with data that it computes on.
    pub computes: u16,
    /// The vector that it loads or stores, at a place that changes.
    pub moves: u16,
    /// Whether it loads from a place that changes.
    pub loads: bool,
    /// If all that it computes on came in one word: the size of its lanes. That is vector work only
    /// if several are stored, and is otherwise a way to work out one number.
    lone_lane: Option<u8>,
    /// Whether it is such a way, or computes on too little data for a vector.
    pub is_narrow: bool,
    /// How many bytes it stores from vector registers.
    stores: u8,
    /// Whether it computes on no data at all.
    is_idle: bool,
    /// Whether it is a scalar instruction with a result in a vector register.
    is_scalar: bool,
    /// Whether all the data that it is given is one number.
    takes_one_number: bool,
}

pub(super) fn follow(body: &LoopBody, effects: &[Rc<[Effect]>]) -> Vec<Found> {
    let (written, registers) = mentioned(effects);
    let first = first_state(body, &written, &registers);
    let mut found = solve(body, effects, first.clone(), &[], &mut |_, _| false);
    let reads_written = |at: NodeId| {
        let mut inputs = effects[at].iter().flat_map(Effect::inputs).filter_map(Operand::reg);
        inputs.any(|reg| reg.as_vector().is_some() && written.contains(reg))
    };
    // A vector of counters or of a generator's states changes, though no data comes into it.
    let makes_data = |(at, member): (NodeId, &Member)| {
        let has_lanes = member.instruction.lanes().is_some_and(|lanes| {
            lanes.lane_bits.is_some()
                && (lanes.vector_bits > 64 || found.iter().any(|it| it.stores >= 8))
        });
        found[at].is_idle && has_lanes && reads_written(at) && !is_constant(&effects[at])
    };
    let mut makers = Vec::from_iter(body.members.iter().enumerate().map(makes_data));
    if makers.contains(&true) {
        // So does a number that is carried round, and a packed instruction may convert only that.
        let is_carried = |(at, it): (NodeId, &Found)| it.is_scalar && reads_written(at);
        let numbers = Vec::from_iter(found.iter().enumerate().map(is_carried));
        if numbers.contains(&true) {
            let probe = solve(body, effects, first.clone(), &numbers, &mut |_, _| false);
            for (at, is_maker) in makers.iter_mut().enumerate() {
                *is_maker = if probe[at].takes_one_number { numbers[at] } else { *is_maker };
            }
        }
        found = solve(body, effects, first, &makers, &mut |_, _| false);
    }
    let stored = found.iter().map(|it| it.stores).max().unwrap_or(0);
    for it in found.iter_mut().filter(|it| it.lone_lane.is_some_and(|lane| stored < 2 * lane)) {
        (it.computes, it.is_narrow) = (0, it.is_narrow || it.computes > 0);
    }
    found
}

/// Whether every trip soon shows work on `bits` of data. Data only spreads, so [`follow`] then
/// finds it no narrower.
pub(super) fn soon_fills(body: &LoopBody, effects: &[Rc<[Effect]>], bits: u16) -> bool {
    let (written, registers) = mentioned(effects);
    let (mut is_site, mut sites, mut is_filled) = (vec![false; effects.len()], 0usize, false);
    let mut is_enough = |at: NodeId, found: Found| {
        if found.computes >= bits && found.lone_lane.is_none() && !is_site[at] {
            (is_site[at], sites) = (true, sites + 1);
            // Asking at every site would cost the square of a long loop's size.
            is_filled = sites.is_power_of_two() && body.every_trip_passes(&|at| is_site[at]);
        }
        is_filled
    };
    solve(body, effects, first_state(body, &written, &registers), &[], &mut is_enough);
    is_filled || body.every_trip_passes(&|at| is_site[at])
}

/// The registers that are written, and all that are read or written.
fn mentioned(effects: &[Rc<[Effect]>]) -> (RegSet, Registers) {
    let (mut written, mut all) = (RegSet::default(), RegSet::default());
    for effect in effects.iter().flat_map(|it| it.iter()) {
        effect.output().inspect(|&reg| written.insert(reg));
        effect.inputs().iter().filter_map(|it| it.reg()).for_each(|reg| all.insert(reg));
    }
    all.add_all(&written);
    (written, Registers::new(&all))
}

fn first_state<'r>(body: &LoopBody, written: &RegSet, registers: &'r Registers) -> State<'r> {
    State::new(registers, |reg| match reg.as_vector() {
        None if written.contains(reg) && reg != body.abi.stack_pointer => Word::NUMBER,
        _ => Word { address: reg.is_general().then_some((Some(reg), 0)), ..Word::default() },
    })
}

/// Whether it only compares a register with itself, which is how x86_64 makes all ones.
fn is_constant(effects: &[Effect]) -> bool {
    let is_reflexive =
        |effect: &Effect| matches!(effect.inputs()[..], [left, right] if left == right);
    let is_opaque =
        |effect: &&Effect| matches!(effect, Effect::Assign { value: Expr::Opaque(_), .. });
    effects.iter().find(is_opaque).is_some_and(is_reflexive)
}

/// Whether it makes a lane of each bit of a mask, as `vpmovm2q` does.
fn spreads_mask(effects: &[Effect]) -> bool {
    let inputs = || effects.iter().flat_map(Effect::inputs).filter_map(Operand::reg);
    inputs().any(Reg::is_special) && inputs().all(|reg| reg.is_special() || reg.is_temp())
}

fn solve(
    body: &LoopBody,
    effects: &[Rc<[Effect]>],
    first: State<'_>,
    makers: &[bool],
    is_enough: &mut dyn FnMut(NodeId, Found) -> bool,
) -> Vec<Found> {
    let mut states = FxHashMap::from_iter([(0, first)]);
    let mut found = vec![Found::default(); effects.len()];
    let (mut pending, mut fuel) = (BTreeSet::from([0]), MOST_PASSES * effects.len());
    let mut at = 0;
    // A trip is finished before the next is begun.
    while let Some(&start) = pending.range(at..).next().or(pending.first()).filter(|_| fuel > 0) {
        pending.remove(&start);
        at = start;
        let mut state = states[&at].clone();
        loop {
            let (step, is_maker) =
                (Transfer::new(body, at, &mut state), makers.get(at) == Some(&true));
            (found[at], fuel) = (step.apply(&effects[at], is_maker), fuel.saturating_sub(1));
            if is_enough(at, found[at]) {
                return found;
            }
            match body.members[at].successors[..] {
                [next] if next != 0 && body.predecessors[next].len() == 1 => at = next,
                _ => break,
            }
        }
        state.clear(Reg::is_temp);
        let successors = &body.members[at].successors;
        for (&next, mut arriving) in
            successors.iter().zip(std::iter::repeat_n(state, successors.len()))
        {
            if next == 0 {
                arriving.go_round();
            }
            if states.get_mut(&next).is_none_or(|known| known.absorb(&arriving)) {
                states.entry(next).or_insert(arriving);
                pending.insert(next);
            }
        }
        at += 1;
    }
    found
}

/// One member, applied to a state.
struct Transfer<'a, 'r> {
    abi: &'static Abi,
    state: &'a mut State<'r>,
    at: NodeId,
    member: &'a Member,
    found: Found,
}

/// The bytes of a vector that hold data, a bit for each, and where that is from.
#[derive(Clone, Copy, Default)]
struct Filling {
    data: u64,
    origin: Origin,
}

impl Filling {
    fn add(&mut self, offset: u32, word: Word) {
        self.data |= u64::from(word.data).unbounded_shl(offset);
        self.origin = self.origin.with(word.origin);
    }
}

impl<'a, 'r> Transfer<'a, 'r> {
    fn new(body: &'a LoopBody, at: NodeId, state: &'a mut State<'r>) -> Self {
        Transfer { abi: body.abi, state, at, member: &body.members[at], found: Found::default() }
    }

    fn apply(mut self, effects: &[Effect], is_maker: bool) -> Found {
        let instruction = &self.member.instruction;
        let lanes = instruction.lanes();
        let mut inputs = self.register_inputs(effects);
        let mut loaded = 0;
        for (index, effect) in effects.iter().enumerate() {
            if let Some((word, size)) = self.effect(index, effect, lanes) {
                inputs.add(loaded, word);
                loaded += u32::from(size);
            }
        }
        let outputs = || {
            effects.iter().filter_map(Effect::output).filter_map(|it| Some((it, it.as_vector()?.1)))
        };
        let mut results = Filling::default();
        outputs().for_each(|(reg, word)| {
            results.add(8 * u32::from(word), self.state.get(Cell::Reg(reg)))
        });
        let lane = lanes.and_then(|it| it.lane_bits).map_or(8, |bits| bits / 8);
        let is_opaque =
            |effect: &Effect| matches!(effect, Effect::Assign { value: Expr::Opaque(_), .. });
        let gives_one_number = match lanes {
            _ if outputs().next().is_none() => false,
            // A move under a mask picks one of two numbers.
            None if instruction.is(Class::Masked) => true,
            None => !instruction.is(Class::Move) && !instruction.is(Class::Shuffle),
            Some(_) if instruction.is(Class::Popcount) => inputs.data <= 0xff,
            Some(_) if spreads_mask(effects) => false,
            // Such effects tell words apart, but not lanes.
            Some(_) => {
                computes(instruction) && inputs.data >> lane == 0 && effects.iter().any(is_opaque)
            }
        };
        self.found.is_scalar = gives_one_number && lanes.is_none();
        self.found.takes_one_number = inputs.data != 0 && inputs.data >> lane == 0;
        if let Some(lanes) = lanes.filter(|_| is_maker) {
            let filled = outputs().filter(|&(_, word)| word < lanes.vector_bits / 64);
            filled.for_each(|(reg, _)| self.state.set(reg, Word::LANES));
            self.found.computes = lanes.vector_bits;
        } else if gives_one_number {
            self.found.is_idle = lanes.is_some() && results.data == 0;
            for (number, _) in outputs().filter_map(|(reg, _)| reg.as_vector()) {
                self.keep_one_number(number, results.data != 0 || is_maker);
            }
        } else if let Some(lanes) = lanes.filter(|_| computes(instruction)) {
            let data = inputs.data | results.data;
            self.found.is_idle = data == 0;
            self.found.computes = width(data, lane).min(lanes.vector_bits);
            self.found.is_narrow = data != 0 && self.found.computes == 0;
            self.found.lone_lane =
                (inputs.origin.with(results.origin) != Origin::Many).then_some(lane);
        }
        if let Some(variant) = self.member.call {
            self.call(variant);
        }
        self.found
    }

    /// What its vector registers hold before it. What it only keeps of its result is no input.
    fn register_inputs(&self, effects: &[Effect]) -> Filling {
        let mut inputs = Filling::default();
        for operand in effects.iter().flat_map(Effect::inputs) {
            if let Operand::Place(place) = operand
                && let Some((_, word)) = place.reg.as_vector()
            {
                inputs.add(8 * u32::from(word) + u32::from(place.offset), self.state.read(operand));
            }
        }
        inputs
    }

    /// A scalar result is marked by its first byte alone, which no size of lane takes for two.
    fn keep_one_number(&mut self, register: u16, is_data: bool) {
        for word in 0..Reg::VECTOR_WORDS {
            self.state.set(Reg::vector(register, word), Word::default());
        }
        let number = Word { data: 1, origin: Origin::One(self.at as u32, 0), address: None };
        if is_data {
            self.state.set(Reg::vector(register, 0), number);
        }
    }

    fn call(&mut self, variant: Option<u16>) {
        let abi = self.abi;
        let is_kept = |reg: &Reg| abi.preserved.contains(reg) || variant.is_some();
        self.state.clear(|reg| reg.as_vector().is_some() && !is_kept(&reg));
        abi.results.into_iter().for_each(|reg| self.state.set(reg, Word::NUMBER));
        (0..abi.float_results).for_each(|register| self.keep_one_number(register, true));
        if let Some(bits) = variant {
            (0..bits / 64).for_each(|word| self.state.set(Reg::vector(0, word), Word::LANES));
            self.found.computes = bits;
        }
    }

    /// Returns what it loads, and how many bytes.
    fn effect(
        &mut self,
        index: usize,
        effect: &Effect,
        lanes: Option<Lanes>,
    ) -> Option<(Word, u8)> {
        let own = Origin::One(self.at as u32, index as u16);
        let whole = lanes.map_or(0, |lanes| lanes.vector_bits);
        match *effect {
            Effect::Assign { to, ref value } => self.write(to, self.evaluate(value), own),
            Effect::Load { to, address } => {
                let (address, size) = (self.state.read(address), to.place.size);
                let word = match address.address.map(slot) {
                    _ if address.data != 0 => {
                        (self.found.loads, self.found.moves) = (true, whole);
                        Word { data: bytes(size), origin: own, address: None }
                    }
                    Some((cell, offset)) => self.state.part(cell, offset, size),
                    None => Word::default(),
                };
                self.write(to, word, own);
                return Some((word, size));
            }
            Effect::Store { address, value, size } => {
                let is_vector = whole > 0 || value.reg().is_some_and(|it| it.as_vector().is_some());
                // A counter that is kept in memory changes, though nothing here shows why.
                let value = if is_vector { self.state.read(value) } else { Word::NUMBER };
                let address = self.state.read(address);
                if address.data != 0 {
                    self.found.moves = whole;
                    self.found.stores =
                        self.found.stores.saturating_add(if is_vector { size } else { 0 });
                } else if let Some((cell, offset)) = address.address.map(slot) {
                    self.state.set_part(cell, (offset, size), true, value);
                }
            }
            Effect::LoadOpaque { to, address, .. } if self.state.read(address).data != 0 => {
                (self.found.loads, self.found.moves) = (true, whole);
                self.state.set(to, Word::LANES);
                return Some((Word::LANES, 8));
            }
            Effect::StoreOpaque { address, .. } if self.state.read(address).data != 0 => {
                (self.found.moves, self.found.stores) = (whole, (whole / 8) as u8);
            }
            Effect::SetFlags { .. } => self.state.set(Reg::FLAGS, Word::NUMBER),
            // A gather or a scatter, or another instruction whose registers are not known.
            Effect::Unknown if whole > 0 => {
                let words = (0..32)
                    .flat_map(|number| (0..whole / 64).map(move |it| Reg::vector(number, it)));
                words.for_each(|reg| self.state.set(reg, Word::LANES));
                self.found.moves = whole;
                return Some((Word::LANES, 8));
            }
            _ => {}
        }
        None
    }

    fn evaluate(&self, expr: &Expr) -> Word {
        let inputs = expr.inputs();
        let words = || inputs.iter().map(|&input| self.state.read(input));
        let all = Word { address: None, ..words().fold(Word::default(), Word::with) };
        match *expr {
            Expr::Copy(input) => self.state.read(input),
            Expr::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, ..) => all,
            Expr::Binary(BinaryOp::Add, base, Operand::Const(by)) if all.data == 0 => {
                let moved = |(base, offset): Address| (base, offset.wrapping_add(by as i64));
                Word { address: self.state.read(base).address.map(moved), ..all }
            }
            Expr::Lanewise { lane, .. } => {
                let lanes = (0..8).step_by(lane.max(1).into()).map(|at| bytes(lane) << at);
                Word { data: lanes.filter(|it| it & all.data != 0).fold(0, |a, b| a | b), ..all }
            }
            _ => Word { data: if all.data == 0 { 0 } else { u8::MAX }, ..all },
        }
    }

    fn write(&mut self, Dest { place, clears_rest }: Dest, mut value: Word, own: Origin) {
        if place.reg.is_general() && value.data != 0 {
            self.state.set(place.reg, Word::NUMBER);
            return;
        }
        if value.data != 0 && value.origin == Origin::None && place.reg.as_vector().is_some() {
            value.origin = own;
        }
        self.state.set_part(Cell::Reg(place.reg), (place.offset, place.size), !clears_rest, value);
    }
}

/// The width of the vector that `data` reaches across, if that is in several lanes of `lane` bytes.
fn width(data: u64, lane: u8) -> u16 {
    let Some(last) = data.checked_ilog2() else { return 0 };
    let bits = (last as u16 + 1).next_power_of_two() * 8;
    let is_several = last / u32::from(lane) > data.trailing_zeros() / u32::from(lane);
    if is_several && bits >= 64 { bits } else { 0 }
}
