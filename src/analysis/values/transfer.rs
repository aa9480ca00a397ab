//! One node's effects, applied to a state.

use super::Setting;
use super::doubt::Doubt;
use super::layout::{Bond, Escaped, Layout, Span};
use super::predicate::Predicate;
use super::properties::Roots;
use super::state::{Slot, State};
use super::term::{FlagKind, Term, Terms, Value};
use super::trace::Trace;
use crate::analysis::cfg::{Graph, Node, ROOT_CONTEXT};
use crate::flow::NodeId;
use crate::machine::ReturnAddress;
use crate::machine::ir::{
    BinaryOp, Condition, Dest, Effect, Expr, FlagSource, Operand, Place, Reg, UnaryOp,
};

pub(super) struct Transfer<'a> {
    pub setting: &'a Setting<'a>,
    pub terms: &'a Terms,
    pub layout: &'a mut Layout,
    pub state: &'a mut State,
    pub graph: &'a Graph,
    pub id: NodeId,
    pub node: &'a Node,
    pub trace: &'a mut Trace,
    /// The index of the effect being applied.
    pub effect: usize,
    /// The worst of those of what the effect has read.
    pub doubt: Doubt,
}

impl Transfer<'_> {
    pub fn run(mut self) {
        self.trace.clear();
        let (stack_pointer, mut has_temps) = (self.setting.abi.stack_pointer, false);
        for effect in self.node.effects() {
            if !(self.setting.detail.is_sketch() && self.passes_over(effect)) {
                self.apply(effect);
            }
            let doubt = std::mem::take(&mut self.doubt);
            effect.output().inspect(|&reg| self.state.doubts.set(reg, doubt));
            has_temps |= effect.output().is_some_and(Reg::is_temp);
            if effect.output() == Some(stack_pointer) {
                self.layout.add_frame(self.terms.locate(self.state.get(stack_pointer)).base);
            }
            self.effect += 1;
        }
        self.trace.stack_pointer = self.state.get(stack_pointer);
        self.step();
        if has_temps {
            let outputs = self.node.effects().iter().filter_map(Effect::output);
            outputs.filter(|it| it.is_temp()).for_each(|it| self.state.set(it, Value::GARBAGE));
        }
        self.trace.escaped = self.state.escaped;
    }

    fn apply(&mut self, effect: &Effect) {
        match *effect {
            Effect::Assign { to, ref value } => {
                let value = self.evaluate(value, to.place.size);
                self.write(to, value);
            }
            Effect::Load { to, address } => {
                let address = self.read_address(address);
                let value = self.load(address, to.place.size);
                self.write(to, value);
            }
            Effect::Store { address, value: source, size } => {
                let (address, value) = (self.read_address(address), self.read(source));
                let is_saved = size == 8 && self.is_save(source, value);
                let value = self.terms.truncate(value, size);
                let is_constant = self.terms.as_constant(value).is_some();
                let is_later = self.node.effects()[..self.effect]
                    .iter()
                    .any(|it| matches!(it, Effect::Store { .. }));
                let bond = match source.reg().and_then(Reg::as_vector) {
                    Some((_, 1..)) if is_later => Bond::Vector,
                    _ if is_later && is_constant => Bond::Pair,
                    _ => Bond::None,
                };
                self.layout.add_store(self.terms.locate(address), size, is_constant, bond);
                self.store(address, value, size, is_saved);
            }
            Effect::SetFlags { ref source, size } => {
                let flags = self.flags(source, size);
                self.state.set(Reg::FLAGS, flags);
            }
            Effect::LoadOpaque { to, .. } => {
                let value = self.opaque(&effect.inputs());
                self.state.set(to, value);
            }
            Effect::StoreOpaque { address, size, source, .. } => {
                self.opaque(&effect.inputs());
                let (address, size) = (self.read(address), self.read(size));
                source.map(|it| self.read(it)).inspect(|&from| self.copy_unseen(from, Some(size)));
                self.layout.add_passed(self.terms.locate(address), true);
                self.overwrite(&self.layout.buffer_span(self.terms, address, Some(size)), &[]);
            }
            Effect::Unknown => {
                let stack_pointer = self.setting.abi.stack_pointer;
                self.clobber(|reg| reg != stack_pointer);
                self.state.escaped = Escaped::EVERYTHING;
                self.state.forget_exposed(self.terms, &[]);
            }
        }
    }

    pub fn clobber(&mut self, is_clobbered: impl Fn(Reg) -> bool) {
        let clobbered = self.state.known().iter().filter(|&reg| is_clobbered(reg));
        for reg in clobbered {
            self.state.set(reg, Value::GARBAGE);
            self.state.doubts.set(reg, Doubt::None);
        }
    }

    /// A whole register, named afresh if it held garbage.
    pub fn word(&mut self, reg: Reg) -> Value {
        if self.state.get(reg) == Value::GARBAGE {
            let tag = (self.effect + 1) * Reg::COUNT + reg.index();
            self.state
                .set(reg, self.terms.name(Term::Opaque { node: self.id, tag, inputs: vec![] }));
        }
        self.state.get(reg)
    }

    pub fn read(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Const(constant) => self.constant(constant),
            Operand::Place(place) => {
                let value = self.terms.extract(self.word(place.reg), place.offset, place.size);
                self.trace.reads.push((self.effect, place, value));
                self.doubt = self.doubt.max(self.state.doubts.get(place.reg));
                value
            }
        }
    }

    fn constant(&mut self, number: u64) -> Value {
        if !self.setting.detail.is_sketch() && self.setting.image.unplaced_start(number).is_some() {
            self.doubt = self.doubt.max(Doubt::Unplaced);
        }
        self.terms.constant(number)
    }

    /// Wherever the linker puts them, an address is not null, and two in one thing stay as far apart.
    fn relate(&mut self, left: Value, right: Value) {
        let start = |it| self.setting.image.unplaced_start(self.terms.as_constant(it)?);
        let is_null_test = || {
            [(left, right), (right, left)]
                .iter()
                .any(|it| it.0 == Value::ZERO && start(it.1).is_some())
        };
        if self.doubt == Doubt::Unplaced
            && (is_null_test() || start(left).is_some_and(|it| start(right) == Some(it)))
        {
            self.doubt = Doubt::None;
        }
    }

    /// An effect's first operand, which says where its value is and is no part of that.
    fn read_address(&mut self, operand: Operand) -> Value {
        let address = self.read(operand);
        self.doubt = Doubt::None;
        address
    }

    fn write(&mut self, to: Dest, value: Value) {
        let Place { reg, offset, size } = to.place;
        let value = self.terms.truncate(value, size);
        self.trace.writes.push((self.effect, value));
        let abi = self.setting.abi;
        self.layout.is_lent |= self.terms.roots(value).has(Roots::STACK)
            && reg.is_general()
            && ![abi.stack_pointer, abi.frame_pointer].contains(&reg);
        let word = match (size, to.clears_rest) {
            (8, _) => value,
            (_, true) => self.terms.insert(Value::ZERO, offset, size, value),
            (_, false) => self.terms.insert(self.word(reg), offset, size, value),
        };
        self.state.set(reg, word);
    }

    fn opaque(&mut self, inputs: &[Operand]) -> Value {
        let inputs = inputs.iter().map(|&input| self.read(input)).collect();
        self.terms.name(Term::Opaque { node: self.id, tag: self.effect, inputs })
    }

    fn evaluate(&mut self, expr: &Expr, size: u8) -> Value {
        let terms = self.terms;
        match *expr {
            Expr::Copy(input) => self.read(input),
            Expr::SignExtend(from) => terms.sign_extend(self.read(Operand::Place(from)), from.size),
            // This stands for several different functions.
            Expr::Unary(UnaryOp::Convert, input) => self.opaque(&[input]),
            Expr::Unary(op, input) => terms.unary(op, size, self.read(input)),
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.read(left), self.read(right));
                if op == BinaryOp::Sub && right != Value::ZERO {
                    self.relate(left, right);
                }
                terms.binary(op, size, left, right)
            }
            Expr::Select { condition, then, otherwise } => {
                let predicate = self.condition(condition);
                self.trace.selects.push((self.effect, predicate));
                terms.select(predicate, self.read(then), self.read(otherwise))
            }
            Expr::Lanewise { op: BinaryOp::Add | BinaryOp::Sub, left, right, .. }
                if self.read(right) == Value::ZERO =>
            {
                self.read(left)
            }
            Expr::Lanewise { .. } | Expr::Scramble(_) | Expr::Opaque(_) => {
                self.opaque(&expr.inputs())
            }
        }
    }

    fn flags(&mut self, source: &FlagSource, size: u8) -> Value {
        let (kind, left, right) = match *source {
            FlagSource::Subtract(left, right) => (FlagKind::Subtract, left, right),
            FlagSource::Logic(result) => (FlagKind::Logic, result, Operand::Const(0)),
            FlagSource::Result(result) => (FlagKind::Result, result, Operand::Const(0)),
            FlagSource::SubtractIf { test, left, right, otherwise } => {
                let condition = self.condition(Condition::Flags(test));
                let compared = self.flags(&FlagSource::Subtract(left, right), size);
                let fixed = self.terms.constant(otherwise.into());
                return self.terms.select(condition, compared, fixed);
            }
            FlagSource::Opaque(ref inputs) => return self.opaque(inputs),
        };
        let (left, right) = (self.compared(left), self.compared(right));
        self.relate(left, right);
        self.terms.name(Term::Flags { kind, size, left, right })
    }

    /// A weak import has an address here, but may be null at run time.
    fn compared(&mut self, operand: Operand) -> Value {
        let value = self.read(operand);
        let is_weak = |address| self.setting.image.is_weak_import(address);
        if self.terms.as_constant(value).is_some_and(is_weak) {
            self.opaque(&[operand])
        } else {
            value
        }
    }

    pub fn condition(&mut self, condition: Condition) -> Predicate {
        let subject = self.compared(Operand::Place(condition.subject()));
        self.relate(subject, Value::ZERO);
        let test = match condition {
            Condition::Flags(test) => self.terms.test_flags(subject, test, self.id),
            Condition::Zero(place) => self.terms.is_zero(subject, place.size),
            Condition::NonZero(place) => self.terms.is_zero(subject, place.size).negated(),
        };
        self.trace.is_unsettled |= self.doubt.unsettles(test);
        test
    }

    pub fn load(&mut self, address: Value, size: u8) -> Value {
        let (terms, image) = (self.terms, self.setting.image);
        if let Some(at) = terms.as_constant(address)
            && let Some(constant) = image.constant_at(at, size)
            && !image.is_in_placeholder(at)
        {
            // Code may load only the low byte of an address, to test its alignment.
            let whole = (size < 8).then(|| image.fixed_pointer(at & !7)).flatten();
            whole.inspect(|&address| _ = self.constant(address));
            return self.constant(constant);
        }
        let span = Span::new(terms, address, size.into());
        if let Some(slot) = self.state.covering(&span) {
            self.doubt = match slot.doubt {
                _ if !span.is_on_stack() && span.roots != Roots::THREAD_LOCAL => Doubt::Shared,
                _ if self.state.escaped.exposes(terms, &span) && !slot.is_saved => {
                    slot.doubt.max(Doubt::Lent)
                }
                Doubt::Lent if !self.layout.is_lent => Doubt::None,
                own => own,
            };
            self.trace.is_stale |= self.doubt >= Doubt::Lent;
            return terms.extract(slot.value, (span.at.offset - slot.span.at.offset) as u8, size);
        }
        let value = terms.name(Term::Loaded { node: self.id, effect: self.effect, address, size });
        let mut is_alone = true;
        let reach = self.layout.array_at(terms, address).unwrap_or(span);
        for slot in &self.state.slots {
            let shares_base = slot.span.at.base == span.at.base;
            is_alone &= !(shares_base && span.meets(&slot.span, 0));
            let within = if shares_base { &span } else { &reach };
            if !slot.is_saved
                && terms.roots(slot.value).has(Roots::STACK)
                && self.layout.may_overlap(terms, within, &slot.span, Escaped::NOTHING)
            {
                self.state.escaped.add(terms, slot.value);
            }
        }
        if is_alone && !self.setting.detail.is_sketch() {
            self.state.remember(terms, Slot { span, value, is_saved: false, doubt: Doubt::None });
        }
        value
    }

    /// Whether storing `value` from `source` saves a register for the sake of a caller.
    fn is_save(&self, source: Operand, value: Value) -> bool {
        let (abi, terms) = (self.setting.abi, self.terms);
        let Some(reg) = source.reg() else { return false };
        let at = terms.locate(value);
        let is_link = abi.return_address == ReturnAddress::InRegister(reg)
            || (reg == abi.frame_pointer && terms.roots(value).has(Roots::STACK));
        let entry = terms.entry(abi.stack_pointer);
        match *terms.peek(value) {
            Term::ReturnAddress => true,
            Term::Entry(original) if abi.preserved.contains(&original) => true,
            // A realigned frame keeps the way back to the caller's.
            _ if at.base == entry && at.offset >= 0 => true,
            _ => is_link && self.node.context != ROOT_CONTEXT,
        }
    }

    pub fn store(&mut self, address: Value, value: Value, size: u8, is_saved: bool) {
        let span = Span::new(self.terms, address, size.into());
        if !span.is_on_stack() {
            self.state.escaped.add(self.terms, value);
        }
        self.state.slots.retain(|slot| !span.covers(&slot.span));
        self.overwrite(&span, &[]);
        let is_shadow = |reg| span.at.base == self.terms.entry(reg);
        let is_saved = is_saved
            && (span.is_on_stack() || self.setting.abi.shadow_stack.is_some_and(is_shadow));
        self.layout.is_lent |= !is_saved && self.terms.roots(value).has(Roots::STACK);
        if is_saved || self.is_worth_keeping(&span, value) {
            let slot = Slot { span, value, is_saved, doubt: self.doubt };
            self.state.remember(self.terms, slot);
        }
    }

    /// The stack addresses that are among `size` bytes at `from` go where they are lost track of.
    pub fn copy_unseen(&mut self, from: Value, size: Option<Value>) {
        let (terms, State { slots, escaped, .. }) = (self.terms, &mut *self.state);
        let size = size.and_then(|it| terms.as_constant(it)).unwrap_or(u64::MAX);
        let span = Span::new(terms, from, size.min(Span::UNBOUNDED));
        for slot in
            slots.iter().filter(|it| !it.is_saved && terms.roots(it.value).has(Roots::STACK))
        {
            if self.layout.may_overlap(terms, &span, &slot.span, Escaped::NOTHING) {
                escaped.add(terms, slot.value);
            }
        }
    }

    /// Forgets what a write to `span` may change. The `spared` values are taken to lie elsewhere.
    pub fn overwrite(&mut self, span: &Span, spared: &[Value]) {
        let (terms, layout, escaped) = (self.terms, &*self.layout, self.state.escaped);
        self.state.forget(terms, |slot| {
            let is_exact = slot.span.at.base == span.at.base && span.size < Span::UNBOUNDED;
            (is_exact || !(slot.is_saved || spared.contains(&slot.value)))
                && layout.may_overlap(terms, span, &slot.span, escaped)
        });
    }
}
