//! What one instruction does to the known values, and what they tell of it.

use super::state::{Constant, State, Storage};
use super::{Care, Referent, is_page_in_disguise};
use crate::flow::tables::{Dispatch, Recipe};
use crate::flow::{Body, Item};
use crate::image::Image;
use crate::machine::{Access, Action, FlowKind, Kind, Meaning, Register, Target};

/// Which kinds of value a function has any use for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Needs {
    offsets: bool,
    addresses: bool,
    tables: bool,
    numbers: bool,
}

impl Needs {
    #[inline]
    pub fn add(&mut self, image: &Image<'_>, item: &Item, meaning: &Meaning) {
        self.tables |= item.flow == FlowKind::Jump && item.target.is_none();
        self.addresses |= self.tables || matches!(meaning.action, Action::Through(_));
        self.numbers |= item.flow == FlowKind::SystemCall;
        self.offsets |= matches!(meaning.action, Action::Page(_) | Action::ThreadPointer(_))
            || is_page_in_disguise(image.arch(), item)
            || meaning.memory.is_some_and(|memory| memory.is_thread_local && memory.offset == 0)
            || thread_block(image, item, meaning).is_some();
    }
}

pub(super) enum Seen {
    Referent(u32, Referent),
    /// An address was made from the page or offset that the item at `origin` took.
    PageUse {
        origin: u32,
        address: u64,
    },
    Dispatch(Dispatch),
}

pub(super) struct Stepper<'a> {
    pub body: &'a Body,
    pub image: &'a Image<'a>,
    pub needs: Needs,
    pub care: Care,
    pub seen: Vec<Seen>,
    pub pages_at_calls: State,
    /// `None` until a jump is met that goes who knows where, with the frame still set up.
    pub pages_at_gotos: Option<State>,
}

impl Stepper<'_> {
    #[inline]
    pub fn step(&mut self, index: usize, state: &mut State) {
        let item = &self.body.items[index];
        if item.kind == Kind::Data {
            return;
        }
        let meaning = item.meaning();
        let makes_value = match meaning.action {
            Action::Address(_) | Action::Page(_) | Action::ThreadPointer(_) => true,
            Action::Constant(_, number) => self.needs.numbers || (number < 0 && self.needs.offsets),
            Action::LowHalf(..) => self.needs.offsets,
            Action::Sum { .. } => self.care == Care::Thorough,
            Action::Compare(_) => self.needs.tables,
            Action::Load(..) => meaning.memory.is_some_and(|memory| memory.base.is_none()),
            _ => false,
        };
        let may_leave =
            item.flow != FlowKind::Next && (self.needs.tables || item.local_target.is_none());
        if makes_value || may_leave || state.knows_any(meaning.reads) {
            self.step_fully(index as u32, meaning, state);
        } else {
            state.forget_registers(meaning.writes);
        }
    }

    fn step_fully(&mut self, index: u32, meaning: &Meaning, state: &mut State) {
        // An access that moves its base register is never one to a page.
        if let Some(Access { base: Some(base), .. }) = meaning.memory
            && matches!(meaning.action, Action::Store(..))
            && meaning.writes & 1 << base != 0
            && matches!(state.register(base), Some(Constant::Page { .. }))
        {
            state.forget_registers(1 << base);
        }
        if self.care == Care::Thorough {
            self.translate_bound(meaning, state);
        }
        let loaded = meaning.memory.and_then(|memory| self.access(index, memory, state));
        if meaning.flow != FlowKind::Next {
            self.note_transfer(index, meaning, loaded, state);
            let block = state.get(Storage::Block).filter(|_| meaning.flow == FlowKind::Call);
            // gcc keeps a page in a register that it has seen the callee leave alone.
            let spared = self.target().keeps_pages_in;
            state.forget_all_but_pages(meaning.writes & spared);
            state.forget_registers(meaning.writes & !spared);
            if let Some(block) = block {
                state.forget(Storage::Block);
                state.set(Storage::Register(0), block);
            }
            if self.needs.tables {
                state.pass_branch(meaning.action, meaning.flow);
            }
            if meaning.flow == FlowKind::Call && self.target().builds_addresses_by_page {
                self.pages_at_calls.adopt_pages(state);
            }
            if self.is_computed_goto(index, meaning) {
                self.pages_at_gotos.get_or_insert_default().adopt_pages(state);
            }
            return;
        }
        self.note_thread_offsets(meaning, state);
        let result = self.result(index, meaning, loaded, state);
        state.forget_registers(meaning.writes);
        if let Some((place, value)) = result {
            state.set(place, value);
        }
        spill_or_reload(meaning, state);
    }

    /// Where one table gives the index into another, the bounds check was for the first.
    fn translate_bound(&self, meaning: &Meaning, state: &mut State) {
        let index = meaning.memory.and_then(|memory| state.register(memory.index?));
        if let (Some(Constant::Entry(first @ Recipe { unit: 1, base: 0, .. })), Some(bound)) =
            (index, state.bound())
            && let Some(greatest) = first.targets(self.image).take(bound as usize).max()
        {
            state.set(Storage::Bound, Constant::Number(greatest as i64 + 1));
        }
    }

    /// Compilers make aarch64's indirect tail calls through x16 and x17.
    fn is_computed_goto(&self, index: u32, meaning: &Meaning) -> bool {
        meaning.flow == FlowKind::Jump
            && self.target().builds_addresses_by_page
            && matches!(meaning.action, Action::Through(..16 | 18..))
            && self.body.table_at(index).is_none()
    }

    #[inline]
    fn target(&self) -> &'static Target {
        Target::of(self.image.arch())
    }

    fn note(&mut self, index: u32, referent: Referent) {
        self.seen.push(Seen::Referent(index, referent));
    }

    /// A constant proves to be a thread-local variable's offset when it meets the thread pointer.
    fn note_thread_offsets(&mut self, meaning: &Meaning, state: &State) {
        let is_thread_pointer = |value| matches!(value, Constant::Thread(_));
        if meaning.memory.is_some_and(|memory| memory.is_thread_local)
            || state.in_registers(meaning.reads).any(is_thread_pointer)
        {
            self.seen.extend(state.in_registers(meaning.reads).filter_map(|value| match value {
                Constant::Offset { variable, origin } => {
                    Some(Seen::PageUse { origin, address: variable })
                }
                _ => None,
            }));
        }
    }

    /// `value + offset`, noting what that names.
    fn offset(&mut self, index: u32, value: Constant, offset: i32) -> Option<Constant> {
        match value {
            // The low bits of an address are never negative.
            Constant::Page { .. } if offset < 0 => None,
            Constant::Page { page, origin } => {
                let address = page.wrapping_add_signed(offset.into());
                self.note(index, Referent::LowBitsOf(address));
                self.seen.push(Seen::PageUse { origin, address });
                Some(Constant::Address(address))
            }
            Constant::Address(address) => {
                Some(Constant::Address(address.wrapping_add_signed(offset.into())))
            }
            // aarch64 adds the high bits first, which leaves the offset unfinished.
            Constant::Thread(high) if offset % 4096 == 0 => {
                Some(Constant::Thread(high + i64::from(offset)))
            }
            Constant::Thread(high) => {
                self.note(index, Referent::ThreadLocal(high + i64::from(offset)));
                None
            }
            _ => None,
        }
    }

    /// What a load from `memory` would give.
    fn access(&mut self, index: u32, memory: Access, state: &State) -> Option<Constant> {
        let held = |register: Option<Register>| state.register(register?);
        let address = match (memory.base, memory.index) {
            (None, None) => return self.body.items[index as usize].target.map(Constant::Stored),
            (Some(_), None) => match self.offset(index, held(memory.base)?, memory.offset)? {
                Constant::Address(address) => return Some(Constant::Stored(address)),
                _ => return None,
            },
            (None, Some(_)) => 0,
            (Some(_), Some(_)) => match (held(memory.base), held(memory.index)) {
                (Some(Constant::Address(address)), _) | (_, Some(Constant::Address(address))) => {
                    address
                }
                (Some(base @ (Constant::Page { .. } | Constant::Thread(_))), _)
                    if !self.target().builds_addresses_by_page =>
                {
                    return self.offset(index, base, memory.offset).and(None);
                }
                _ => return None,
            },
        };
        let table = address.wrapping_add_signed(memory.offset.into());
        let unit = Some(memory.size).filter(|size| matches!(size, 1 | 2 | 4 | 8))?;
        Some(Constant::Entry(Recipe { table, base: 0, unit, shift: 0, signed: unit == 4 }))
    }

    fn result(
        &mut self,
        index: u32,
        meaning: &Meaning,
        loaded: Option<Constant>,
        state: &State,
    ) -> Option<(Storage, Constant)> {
        let item = &self.body.items[index as usize];
        let page = || Some(Constant::Page { page: item.target?, origin: index });
        if let Some(page) = thread_block(self.image, item, meaning) {
            return Some((Storage::Block, Constant::Page { page, origin: index }));
        }
        let (to, value) = match meaning.action {
            Action::Page(to) => (to, page()?),
            Action::Address(to) if is_page_in_disguise(self.image.arch(), item) => (to, page()?),
            Action::Address(to) => (to, Constant::Address(item.target?)),
            Action::ThreadPointer(to) => (to, Constant::Thread(0)),
            Action::Constant(to, offset @ ..0) | Action::LowHalf(to, offset) => {
                let variable = self.image.thread_local_at(offset.into())?;
                (to, Constant::Offset { variable, origin: index })
            }
            Action::Constant(to, number) if self.needs.numbers => {
                (to, Constant::Number(number.into()))
            }
            Action::Copy { to, from } => (to, state.register(from)?),
            Action::AddConstant { to, from, amount } => {
                (to, self.offset(index, state.register(from)?, amount)?)
            }
            Action::Add { to, left, right, shift, signed } => {
                (to, add_base(state.register(left)?, state.register(right)?, shift, signed)?)
            }
            Action::Sum { to, left, right } if self.care == Care::Thorough => {
                (to, add_base(state.register(left)?, state.register(right)?, 0, true)?)
            }
            Action::LoadByte(to) if self.care == Care::Thorough => (to, loaded?),
            Action::Load(to, None) => (to, loaded?),
            Action::Compare(number) if self.needs.tables => {
                return Some((Storage::Compared, Constant::Number(number.into())));
            }
            _ => return None,
        };
        let is_address =
            matches!(value, Constant::Address(_) | Constant::Stored(_) | Constant::Entry(_));
        (self.needs.addresses || !is_address).then_some((Storage::Register(to), value))
    }

    fn note_transfer(
        &mut self,
        index: u32,
        meaning: &Meaning,
        loaded: Option<Constant>,
        state: &State,
    ) {
        let value = match meaning.action {
            Action::Through(register) => state.register(register),
            _ if meaning.flow == FlowKind::SystemCall => {
                let abi = crate::machine::Abi::under(self.image.kernel(), self.image.arch());
                state.register(abi.trap_number.index() as Register)
            }
            _ => loaded.filter(|_| self.body.items[index as usize].target.is_none()),
        };
        match (meaning.flow, value) {
            (FlowKind::SystemCall, Some(Constant::Number(number))) => {
                self.note(index, Referent::TrapNumber(number as u64));
            }
            (FlowKind::SystemCall, _) => {}
            (FlowKind::Jump, Some(Constant::Entry(recipe))) => {
                let bound = state.bound();
                self.seen.push(Seen::Dispatch(Dispatch { jump: index, recipe, bound }));
            }
            (_, Some(Constant::Address(callee))) => self.note(index, Referent::Callee(callee)),
            (_, Some(Constant::Stored(slot))) => self.note(index, Referent::CalleeIn(slot)),
            _ => {}
        }
    }
}

/// The sum of a table's entry and the address that it is relative to.
fn add_base(left: Constant, right: Constant, shift: u8, signed: bool) -> Option<Constant> {
    let ((Constant::Address(base), Constant::Entry(entry))
    | (Constant::Entry(entry), Constant::Address(base))) = (left, right)
    else {
        return None;
    };
    Some(Constant::Entry(Recipe { base, shift, signed: signed || entry.signed, ..entry }))
}

/// An x86_64 library finds its private thread-local variables at offsets from one block, which it
/// asks for with `lea rdi, [rip + slot]` and a call. The same for one variable has a prefix.
#[inline]
fn thread_block(image: &Image<'_>, item: &Item, meaning: &Meaning) -> Option<u64> {
    const RDI: Register = 7;
    let slot =
        item.target.filter(|_| meaning.action == Action::Address(RDI) && item.size() == 7)?;
    image.section_at(slot).filter(|(name, _)| name.starts_with(".got"))?;
    image.thread_local_of_slot(slot)
}

/// On aarch64, compilers spill pages to the stack.
fn spill_or_reload(meaning: &Meaning, state: &mut State) {
    const FRAME_POINTER: Register = 29;
    const STACK_POINTER: Register = 31;
    let (
        Some(Access {
            base: Some(base @ (FRAME_POINTER | STACK_POINTER)), offset, size: 8, ..
        }),
        Action::Load(first, second) | Action::Store(first, second),
    ) = (meaning.memory, meaning.action)
    else {
        return;
    };
    for (register, offset) in [first].into_iter().chain(second).zip([offset, offset + 8]) {
        let (register, slot) = (Storage::Register(register), Storage::Slot(base, offset));
        let is_load = matches!(meaning.action, Action::Load(..));
        let (from, to) = if is_load { (slot, register) } else { (register, slot) };
        match state.get(from) {
            Some(
                value @ (Constant::Page { .. } | Constant::Offset { .. } | Constant::Thread(_)),
            ) => state.set(to, value),
            _ => state.forget(to),
        }
    }
}
