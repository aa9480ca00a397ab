//! What each register and slot holds of a loop's data.

use rustc_hash::FxHashMap;

use crate::machine::ir::{Operand, Reg, RegSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    None,
    /// One load or transfer of at most a word, by its member and effect.
    One(u32, u16),
    Many,
}

impl Origin {
    #[inline]
    pub fn with(self, other: Origin) -> Origin {
        match (self, other) {
            (Origin::None, only) | (only, Origin::None) => only,
            _ if self == other => self,
            _ => Origin::Many,
        }
    }
}

/// A register as it was before the loop, or with none zero, plus a constant.
pub(super) type Address = (Option<Reg>, i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Word {
    /// A bit for each byte that holds data.
    pub data: u8,
    pub origin: Origin,
    pub address: Option<Address>,
}

impl Word {
    pub const NUMBER: Word = Word { data: u8::MAX, origin: Origin::None, address: None };
    pub const LANES: Word = Word { origin: Origin::Many, ..Word::NUMBER };

    #[inline]
    pub fn with(self, other: Word) -> Word {
        let address = self.address.filter(|_| self.address == other.address);
        Word { data: self.data | other.data, origin: self.origin.with(other.origin), address }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cell {
    Reg(Reg),
    /// A word at a place that does not change, such as a spill slot.
    Slot(Address),
}

/// The registers that a loop mentions. No other is ever read, so no other is kept.
pub(super) struct Registers {
    all: Vec<Reg>,
    /// For each register, its place in `all`, or a place past the end.
    places: [u16; Reg::COUNT],
}

impl Registers {
    pub fn new(mentioned: &RegSet) -> Registers {
        let (all, mut places) = (Vec::from_iter(mentioned.iter()), [u16::MAX; Reg::COUNT]);
        all.iter().zip(0..).for_each(|(reg, place)| places[reg.index()] = place);
        Registers { all, places }
    }

    #[inline]
    fn place(&self, reg: Reg) -> usize {
        self.places[reg.index()].into()
    }
}

#[derive(Clone)]
pub(super) struct State<'a> {
    registers: &'a Registers,
    words: Vec<Word>,
    slots: FxHashMap<Address, Word>,
}

impl<'a> State<'a> {
    pub fn new(registers: &'a Registers, first: impl Fn(Reg) -> Word) -> State<'a> {
        let words = registers.all.iter().map(|&reg| first(reg)).collect();
        State { registers, words, slots: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, cell: Cell) -> Word {
        let word = match cell {
            Cell::Reg(reg) => self.words.get(self.registers.place(reg)),
            Cell::Slot(address) => self.slots.get(&address),
        };
        word.copied().unwrap_or_default()
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, value: Word) {
        if let Some(word) = self.words.get_mut(self.registers.place(reg)) {
            *word = value;
        }
    }

    pub fn clear(&mut self, is_cleared: impl Fn(Reg) -> bool) {
        let words = self.registers.all.iter().zip(&mut self.words);
        words.filter(|it| is_cleared(*it.0)).for_each(|(_, word)| *word = Word::default());
    }

    /// What comes round holds the data of several trips.
    pub fn go_round(&mut self) {
        let words = self.words.iter_mut().chain(self.slots.values_mut());
        words.filter(|it| it.origin != Origin::None).for_each(|it| it.origin = Origin::Many);
    }

    #[inline]
    pub fn read(&self, operand: Operand) -> Word {
        match operand {
            Operand::Const(number) => {
                Word { address: Some((None, number as i64)), ..Word::default() }
            }
            Operand::Place(place) => self.part(Cell::Reg(place.reg), place.offset, place.size),
        }
    }

    #[inline]
    pub fn part(&self, cell: Cell, offset: u8, size: u8) -> Word {
        let word = self.get(cell);
        let data = word.data >> offset & bytes(size);
        let origin = if data == 0 { Origin::None } else { word.origin };
        Word { data, origin, address: word.address.filter(|_| size == 8) }
    }

    #[inline]
    pub fn set_part(
        &mut self,
        cell: Cell,
        (offset, size): (u8, u8),
        keeps_rest: bool,
        value: Word,
    ) {
        let old = if keeps_rest { self.get(cell) } else { Word::default() };
        let kept = old.data & !(bytes(size) << offset);
        let origin = if kept == 0 { value.origin } else { old.origin.with(value.origin) };
        let data = kept | (value.data & bytes(size)) << offset;
        let word = Word { data, origin, address: value.address.filter(|_| size == 8) };
        match cell {
            Cell::Reg(reg) => self.set(reg, word),
            Cell::Slot(address) => _ = self.slots.insert(address, word),
        }
    }

    /// Returns whether that added anything.
    pub fn absorb(&mut self, other: &State<'_>) -> bool {
        other.slots.keys().for_each(|&address| _ = self.slots.entry(address).or_default());
        let mut has_changed = false;
        let mut add = |word: &mut Word, more: Word| {
            has_changed |= std::mem::replace(word, word.with(more)) != *word;
        };
        self.words.iter_mut().zip(&other.words).for_each(|(word, &more)| add(word, more));
        self.slots.iter_mut().for_each(|(&at, word)| add(word, other.get(Cell::Slot(at))));
        has_changed
    }
}

#[inline]
pub(super) fn bytes(size: u8) -> u8 {
    u8::MAX >> (8 - size.clamp(1, 8))
}

/// The word that holds the byte at `address`, and the byte's place in it.
pub(super) fn slot((base, offset): Address) -> (Cell, u8) {
    (Cell::Slot((base, offset & !7)), (offset & 7) as u8)
}
