//! Where one byte comes from: a walk backwards through the copies, calls and stores that move it.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::contexts::OBJECT_BYTES;
use super::foreign::library_function;
use super::forgeries::TELLING;
use super::owners::Owners;
use super::pointers::{Call, Distance, Source, Sources, Trace, difference, sum};
use super::routine::Routine;
use super::sightings::{Cases, Sightings};
use super::survey::NodeId;
use crate::base::order::distinct;
use crate::machine::ir::{BinaryOp, Effect, Expr, Flow, Operand, Reg};
use crate::machine::{FlowKind, Lifted};

/// How many callees deep a byte is followed.
const DEEPEST: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Cell {
    Register(Reg, u8),
    /// All of a frame counts from its entry.
    Memory(Source, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Byte {
    pub cell: Cell,
    /// Whether it is seen to be the one that is asked about. Of any other, only constants count.
    pub is_sure: bool,
}

/// A routine, ready to be walked backwards.
pub(super) struct Reversed {
    pub node: NodeId,
    pub routine: Routine,
    pub trace: Rc<Trace>,
    pub lifted: Vec<Option<Lifted>>,
    predecessors: Vec<Vec<usize>>,
}

/// What a byte is found to be.
#[derive(Default)]
pub(super) struct Slice {
    pub cases: Cases,
    /// Whether it may also be something that is worked out, or not read.
    pub is_unknown: bool,
    /// The narrowest load that starts at it.
    pub size: Option<u8>,
    /// Where its object is lost sight of: each a function, and how far past the pointer it is.
    pub loose_ends: FxHashSet<(NodeId, i64)>,
    /// By function, where it is kept on the way.
    pub cells: FxHashSet<(NodeId, Cell)>,
    /// The stores whose values are seen.
    pub stores: FxHashSet<u64>,
    started: FxHashSet<(NodeId, usize, Byte)>,
    summaries: FxHashMap<(NodeId, Byte), Vec<Byte>>,
}

impl Slice {
    /// Each a function, a source and a distance.
    pub fn in_memory(&self) -> Vec<(NodeId, Source, i64)> {
        distinct(self.cells.iter().filter_map(|&(node, cell)| match cell {
            Cell::Memory(source, at) => Some((node, source, at)),
            Cell::Register(..) => None,
        }))
    }

    /// How far it is past the pointers to it, outside frames.
    pub fn offsets(&self) -> Vec<i64> {
        let outside = self.in_memory().into_iter().filter(|it| !matches!(it.1, Source::Frame(..)));
        distinct(outside.map(|it| it.2))
    }
}

pub(super) struct Slicer<'a> {
    pub owners: Owners<'a>,
    pub sightings: Sightings,
    pub slice: Slice,
    routines: FxHashMap<NodeId, Option<Rc<Reversed>>>,
    depth: usize,
}

/// Where a pointer leads, with a frame as one object.
pub(super) fn spots(pointer: &Sources) -> impl Iterator<Item = (Source, Distance)> {
    pointer.iter().map(|(&source, &own)| match source {
        Source::Frame(node, start) => (Source::Frame(node, 0), sum(own, Some(start))),
        _ => (source, own),
    })
}

/// How far past `pointer` the `byte` may be.
fn distances(pointer: &Sources, byte: Byte) -> impl Iterator<Item = Distance> {
    spots(pointer).filter_map(move |(source, own)| match byte.cell {
        Cell::Memory(home, at) if home == source => Some(difference(Some(at), own)),
        _ => None,
    })
}

/// Whether a write through `pointer` is surely to the one object that its source stands for.
fn is_certain(pointer: &Sources) -> bool {
    pointer.len() == 1
        && pointer.keys().all(|it| matches!(it, Source::Frame(..) | Source::Argument(..)))
}

impl<'a> Slicer<'a> {
    pub fn new(owners: Owners<'a>) -> Slicer<'a> {
        let (sightings, slice, routines, depth) = Default::default();
        Slicer { owners, sightings, slice, routines, depth }
    }

    pub fn reversed(&mut self, node: NodeId) -> Option<Rc<Reversed>> {
        let Slicer { owners, routines, .. } = self;
        let read = || {
            let (code, survey) = (owners.code, owners.survey);
            let routine = Routine::read(code, &survey.nameless, survey.nodes[node].address, true)?;
            let mut predecessors = vec![Vec::new(); routine.blocks.len()];
            for (number, block) in routine.blocks.iter().enumerate() {
                block
                    .next
                    .iter()
                    .chain(&block.others)
                    .for_each(|&it| predecessors[it].push(number));
            }
            let lifted = routine.body.items.iter().map(|it| it.lift()).collect();
            Some(Rc::new(Reversed {
                node,
                routine,
                trace: owners.trace(node),
                lifted,
                predecessors,
            }))
        };
        routines.entry(node).or_insert_with(read).clone()
    }

    /// Each call of `callee` that can run: its function, and its item's index.
    pub fn calls_of(&mut self, callee: NodeId) -> Vec<(Rc<Reversed>, usize)> {
        let (survey, mut found) = (self.owners.survey, Vec::new());
        for caller in survey.referrers[callee].iter().map(|it| it.0 as NodeId) {
            let can_run = !survey.nodes[caller].is_data && self.sightings.can_run(caller);
            let Some(caller) = can_run.then(|| self.reversed(caller)).flatten() else { continue };
            let own = caller.trace.calls.iter().filter(|it| it.1.callee == Some(callee));
            let indices = own.filter_map(|it| caller.routine.body.index_of(*it.0));
            found.extend(indices.map(|it| (caller.clone(), it as usize)));
        }
        found
    }

    /// Adds what `bytes` may be before the item `index`, whoever calls their function.
    pub fn follow(&mut self, function: &Rc<Reversed>, index: usize, bytes: Vec<Byte>) {
        let mut pending = Vec::from_iter(bytes.into_iter().map(|it| (function.clone(), index, it)));
        while let Some((function, index, byte)) = pending.pop() {
            let node = function.node;
            if !self.slice.started.insert((node, index, byte)) {
                continue;
            }
            for given in self.walk(&function, vec![(index, byte)]) {
                if self.owners.has_unseen_callers(node) {
                    match given.cell {
                        Cell::Memory(Source::Argument(..), at) => self.lose(node, given, Some(at)),
                        _ => self.lose(node, given, None),
                    }
                }
                for (caller, index) in self.calls_of(node) {
                    let at = caller.routine.body.items[index].address;
                    let seen = self.argument_number(given.cell);
                    match self.sightings.of_call(caller.node, at, seen) {
                        Some(cases) => self.slice.cases |= cases,
                        None => {
                            let own = self.in_caller(caller.node, &caller.trace.calls[&at], given);
                            pending.extend(own.into_iter().map(|it| (caller.clone(), index, it)));
                        }
                    }
                }
            }
        }
    }

    fn argument_number(&self, cell: Cell) -> Option<u8> {
        let mut numbered = self.owners.code.target.abi.arguments.iter().zip(0..);
        numbered.find(|it| cell == Cell::Register(*it.0, 0)).map(|it| it.1)
    }

    /// Notes that `byte` comes from out of sight: from `distance` past some pointer, if that is known.
    fn lose(&mut self, node: NodeId, byte: Byte, distance: Distance) {
        match distance {
            _ if !byte.is_sure => {}
            Some(distance) => _ = self.slice.loose_ends.insert((node, distance)),
            // A tag is worked out in the first byte of a register, wherever it is then moved to.
            None => self.slice.is_unknown |= !matches!(byte.cell, Cell::Register(_, 1..)),
        }
    }

    /// Gives what `starts` may be on entry, of what a caller gives. Each is before some item.
    pub fn walk(&mut self, function: &Reversed, starts: Vec<(usize, Byte)>) -> Vec<Byte> {
        let blocks = &function.routine.blocks;
        let block_of =
            |index| blocks.partition_point(|it| !it.items.is_empty() && it.items.end <= index);
        let starts = starts.into_iter().map(|(index, byte)| (block_of(index), index, byte));
        let mut pending = Vec::from_iter(starts);
        let (mut seen, mut given) = (FxHashSet::default(), Vec::new());
        while let Some((block, end, byte)) = pending.pop().filter(|_| self.owners.fuel > 0) {
            let mut bytes = vec![byte];
            for index in (blocks[block].items.start..end).rev() {
                if self.depth == 0 {
                    let sure = bytes.iter().filter(|it| it.is_sure);
                    self.slice.cells.extend(sure.map(|it| (function.node, it.cell)));
                }
                bytes = self.before_item(function, index, bytes);
                if bytes.is_empty() {
                    break;
                }
            }
            self.owners.spend(1 + (end - blocks[block].items.start) / 16);
            for byte in bytes.into_iter().filter(|&it| seen.insert((block, it))) {
                let earlier = function.predecessors[block].iter();
                pending.extend(earlier.map(|&it| (it, blocks[it].items.end, byte)));
                given.extend(
                    (block == function.routine.entry && self.is_given(byte)).then_some(byte),
                );
            }
        }
        given
    }

    fn is_given(&self, byte: Byte) -> bool {
        match byte.cell {
            Cell::Register(register, _) => {
                self.owners.code.target.abi.arguments.contains(&register)
            }
            Cell::Memory(Source::Frame(..), at) => at >= 0,
            Cell::Memory(source, _) => matches!(source, Source::Argument(..)),
        }
    }

    /// What `byte`, as the callee sees it on entry, is to the caller.
    fn in_caller(&mut self, caller: NodeId, call: &Call, byte: Byte) -> Vec<Byte> {
        match (byte.cell, call.top) {
            (Cell::Register(..), _) => vec![byte],
            (Cell::Memory(Source::Argument(_, number), at), _) => {
                self.behind(caller, &call.arguments[usize::from(number)], at, 0, byte)
            }
            (Cell::Memory(_, at), Some(top)) => {
                vec![Byte { cell: Cell::Memory(Source::Frame(caller, 0), top + at), ..byte }]
            }
            (_, None) => {
                self.lose(caller, byte, None);
                Vec::new()
            }
        }
    }

    /// What `byte` was, if it is copied from `distance` past `pointer`. Where that varies, it is
    /// taken to be as far into its object as the instruction has `named`.
    fn behind(
        &mut self,
        node: NodeId,
        pointer: &Sources,
        distance: i64,
        named: i64,
        byte: Byte,
    ) -> Vec<Byte> {
        if pointer.is_empty() {
            self.lose(node, byte, Some(named + distance));
        }
        let mut found = Vec::new();
        for (source, own) in spots(pointer) {
            let at = sum(own, Some(distance));
            let cell = at.map(|at| Cell::Memory(source, at));
            match (source, at) {
                (Source::Frame(..) | Source::Argument(..), Some(_)) => {}
                // A constant's bytes are not read.
                (Source::Static(_), _) => self.lose(node, byte, None),
                _ if !byte.is_sure => continue,
                _ => self.lose(node, byte, at.or(Some(named + distance))),
            }
            // Another object may be kept at the same offset.
            let is_sure =
                byte.is_sure && (!matches!(source, Source::Field(_)) || at >= Some(TELLING));
            found.extend(cell.map(|cell| Byte { cell, is_sure }));
        }
        found
    }

    fn before_item(
        &mut self,
        function: &Reversed,
        index: usize,
        mut bytes: Vec<Byte>,
    ) -> Vec<Byte> {
        let Some(lifted) = &function.lifted[index] else {
            bytes.into_iter().for_each(|it| self.lose(function.node, it, None));
            return Vec::new();
        };
        if matches!(lifted.flow, Flow::Call(_) | Flow::Jump(_))
            && function.trace.calls.contains_key(&lifted.address)
        {
            let earlier =
                bytes.iter().flat_map(|&it| self.before_call(function, lifted.address, it));
            bytes = earlier.collect();
        }
        for number in (0..lifted.effects.len()).rev() {
            let mut earlier = Vec::new();
            for &byte in &bytes {
                self.before_effect(function, lifted, number, byte, &mut earlier);
            }
            bytes = earlier;
        }
        bytes.sort_unstable();
        bytes.dedup();
        bytes
    }

    pub fn before_call(&mut self, function: &Reversed, at: u64, byte: Byte) -> Vec<Byte> {
        let (code, node, call) = (self.owners.code, function.node, &function.trace.calls[&at]);
        let abi = code.target.abi;
        if let Cell::Register(register, _) = byte.cell {
            return match call.callee {
                _ if abi.preserved.contains(&register) => vec![byte],
                Some(callee) => self.before_callee(node, call, callee, byte, byte.cell),
                None => {
                    self.lose(node, byte, None);
                    Vec::new()
                }
            };
        }
        let (mut earlier, mut is_kept) = (Vec::new(), true);
        for (pointer, number) in call.arguments.iter().zip(0..) {
            let within = distances(pointer, byte).flatten();
            for distance in within.filter(|it| (0..OBJECT_BYTES).contains(it)) {
                let library = call.target.and_then(|it| library_function(code.image, it));
                let before = match (library, call.callee) {
                    (Some((name, model)), _) => {
                        let length = function.trace.writes.get(&at).and_then(|it| it[0].length);
                        let is_written =
                            model.writes.is_some_and(|it| it.argument == usize::from(number))
                                && length.is_some_and(|it| (distance as u64) < it);
                        match model.reads {
                            _ if !is_written => continue,
                            Some(from) => {
                                self.behind(node, &call.arguments[from], distance, 0, byte)
                            }
                            None if name == "memset" => {
                                vec![Byte { cell: Cell::Register(abi.arguments[1], 0), ..byte }]
                            }
                            None => {
                                self.lose(node, byte, None);
                                continue;
                            }
                        }
                    }
                    (None, Some(callee)) => {
                        let cell = Cell::Memory(Source::Argument(callee, number), distance);
                        self.before_callee(node, call, callee, byte, cell)
                    }
                    // It may make the object that it is given first, as a result is made.
                    (None, None) if call.target.is_none() && number == 0 => {
                        if self.is_nearest(function, byte, distance) {
                            self.lose(node, byte, Some(distance));
                        }
                        continue;
                    }
                    (None, None) => continue,
                };
                is_kept &= before.contains(&byte) || !is_certain(pointer);
                earlier.extend(before.into_iter().filter(|&it| it != byte));
            }
        }
        earlier.extend(is_kept.then_some(byte));
        earlier
    }

    /// Whether no other object of the frame starts between `byte` and a pointer `distance` before it.
    fn is_nearest(&self, function: &Reversed, byte: Byte, distance: i64) -> bool {
        let Cell::Memory(Source::Frame(..), at) = byte.cell else { return true };
        !function.trace.objects(function.node).iter().any(|&it| at - distance < it && it <= at)
    }

    /// What the caller's `own` byte was before the `call`. The `callee` has it in `cell`.
    fn before_callee(
        &mut self,
        node: NodeId,
        call: &Call,
        callee: NodeId,
        own: Byte,
        cell: Cell,
    ) -> Vec<Byte> {
        let byte = Byte { cell, ..own };
        let mut given = self.slice.summaries.get(&(callee, byte)).cloned();
        if given.is_none() && self.depth < DEEPEST {
            // Recursion is taken to leave it as it is.
            self.slice.summaries.insert((callee, byte), vec![byte]);
            self.depth += 1;
            given = self.reversed(callee).map(|it| self.before_return(&it, byte));
            self.depth -= 1;
            self.slice.summaries.extend(given.clone().map(|it| ((callee, byte), it)));
        }
        if given.is_none() {
            self.lose(node, byte, None);
        }
        let earlier = |it| if it == byte { vec![own] } else { self.in_caller(node, call, it) };
        given.into_iter().flatten().flat_map(earlier).collect()
    }

    fn before_return(&mut self, function: &Reversed, byte: Byte) -> Vec<Byte> {
        let mut starts = Vec::new();
        for (index, item) in function.routine.body.items.iter().enumerate() {
            if item.flow == FlowKind::Return {
                starts.push((index, byte));
            } else if item.flow != FlowKind::Call
                && function.trace.calls.contains_key(&item.address)
            {
                let earlier = self.before_call(function, item.address, byte);
                starts.extend(earlier.into_iter().map(|it| (index, it)));
            }
        }
        self.walk(function, starts)
    }

    /// What the byte was that the effect `number` stores at `offset`.
    fn stored(
        &mut self,
        function: &Reversed,
        lifted: &Lifted,
        number: usize,
        offset: u8,
        is_sure: bool,
    ) -> Vec<Byte> {
        let Effect::Store { value, .. } = lifted.effects[number] else { return Vec::new() };
        let is_first =
            !lifted.effects[..number].iter().any(|it| matches!(it, Effect::Store { .. }));
        match self.sightings.of_store(function.node, lifted.address, is_first && offset == 0) {
            Some(cases) => {
                self.slice.stores.extend(is_sure.then_some(lifted.address));
                self.slice.cases |= cases;
                Vec::new()
            }
            None => Vec::from_iter(self.operand(value, offset, is_sure)),
        }
    }

    /// Adds what the effect `number` of the item `index` stores at `offset`, whoever calls its function.
    pub fn follow_store(
        &mut self,
        function: &Rc<Reversed>,
        index: usize,
        number: usize,
        offset: u8,
        is_sure: bool,
    ) {
        let Some(lifted) = &function.lifted[index] else { return };
        let mut bytes = self.stored(function, lifted, number, offset, is_sure);
        for number in (0..number).rev() {
            let mut earlier = Vec::new();
            bytes
                .iter()
                .for_each(|&it| self.before_effect(function, lifted, number, it, &mut earlier));
            bytes = earlier;
        }
        self.follow(function, index, bytes);
    }

    fn operand(&mut self, operand: Operand, offset: u8, is_sure: bool) -> Option<Byte> {
        let number = match operand {
            Operand::Place(place) if offset < place.size => {
                return Some(Byte {
                    cell: Cell::Register(place.reg, place.offset + offset),
                    is_sure,
                });
            }
            Operand::Place(_) => 0,
            Operand::Const(number) => (number >> (8 * offset)) as u8,
        };
        self.slice.cases |= Cases::checked_shl(1, number.into()).unwrap_or(0);
        None
    }

    fn before_effect(
        &mut self,
        function: &Reversed,
        lifted: &Lifted,
        number: usize,
        byte: Byte,
        earlier: &mut Vec<Byte>,
    ) {
        static UNKNOWN: Sources = Sources::new();
        let (node, at) = (function.node, lifted.address);
        let pointer = || function.trace.words.get(&(at, number)).unwrap_or(&UNKNOWN);
        match (&lifted.effects[number], byte.cell) {
            (
                Effect::Assign { to, .. } | Effect::Load { to, .. },
                Cell::Register(register, place),
            ) if to.place.reg == register => {
                let offset = place.checked_sub(to.place.offset).filter(|&it| it < to.place.size);
                match (offset, &lifted.effects[number]) {
                    (None, _) if to.clears_rest => self.slice.cases |= 1,
                    (None, _) => earlier.push(byte),
                    (Some(offset), Effect::Assign { value, .. }) => {
                        match inputs(value, offset, to.place.size) {
                            Some(all) => earlier.extend(
                                all.into_iter()
                                    .filter_map(|it| self.operand(it.0, it.1, byte.is_sure)),
                            ),
                            None => self.lose(node, byte, None),
                        }
                    }
                    (Some(offset), _) => {
                        if offset == 0 && byte.is_sure {
                            let size = self.slice.size.get_or_insert(8);
                            *size = to.place.size.min(*size);
                        }
                        let named = lifted.meaning().memory.map_or(0, |it| it.offset.into());
                        earlier.extend(self.behind(node, pointer(), offset.into(), named, byte));
                    }
                }
            }
            (&Effect::LoadOpaque { to, .. }, Cell::Register(register, _)) if to == register => {
                self.lose(node, byte, None)
            }
            (Effect::Unknown, Cell::Register(..)) => self.lose(node, byte, None),
            (&Effect::Store { size, .. }, Cell::Memory(..)) => {
                let mut is_kept = true;
                for distance in distances(pointer(), byte) {
                    match distance {
                        Some(offset) if (0..size.into()).contains(&offset) => {
                            earlier.extend(self.stored(
                                function,
                                lifted,
                                number,
                                offset as u8,
                                byte.is_sure,
                            ));
                            is_kept &= !is_certain(pointer());
                        }
                        None if Some(size) == self.slice.size => {
                            earlier.extend(self.stored(function, lifted, number, 0, false));
                        }
                        _ => {}
                    }
                }
                earlier.extend(is_kept.then_some(byte));
            }
            (Effect::StoreOpaque { .. }, Cell::Memory(..)) => {
                for write in function.trace.writes.get(&at).into_iter().flatten() {
                    let mut offsets = distances(&write.address, byte).flatten();
                    if offsets.any(|it| write.length.is_some_and(|length| (it as u64) < length)) {
                        self.lose(node, byte, None);
                    }
                }
                earlier.push(byte);
            }
            _ => earlier.push(byte),
        }
    }
}

/// The bytes of operands that the byte at `offset` of a result of this `size` is a copy of.
fn inputs(value: &Expr, offset: u8, size: u8) -> Option<Vec<(Operand, u8)>> {
    let zero = (Operand::Const(0), 0);
    Some(match *value {
        Expr::Copy(input) => vec![(input, offset)],
        Expr::SignExtend(place) if offset < place.size => vec![(Operand::Place(place), offset)],
        Expr::Select { then, otherwise, .. } => vec![(then, offset), (otherwise, offset)],
        Expr::Binary(BinaryOp::ShiftRight, input, Operand::Const(bits @ 0..64))
            if bits % 8 == 0 =>
        {
            let from = offset + bits as u8 / 8;
            vec![if from < size { (input, from) } else { zero }]
        }
        Expr::Binary(BinaryOp::And, input, Operand::Const(mask))
            if (mask >> (8 * offset)) as u8 == 0xff =>
        {
            vec![(input, offset)]
        }
        Expr::Binary(BinaryOp::ShiftLeft, input, Operand::Const(bits @ 0..64)) if bits % 8 == 0 => {
            vec![offset.checked_sub(bits as u8 / 8).map_or(zero, |from| (input, from))]
        }
        // Small fields are packed into a word in this way.
        Expr::Binary(BinaryOp::Or, left, right) if offset > 0 => {
            vec![(left, offset), (right, offset)]
        }
        _ => return None,
    })
}
