//! Carries a state through one node's effects. A select forks it.

use super::arithmetic::{self, Computed, Input, Operation};
use super::holder::{Cause, Doubt, Holder};
use super::returns::is_used_whole;
use super::samples::Samples;
use super::search::{Part, Search};
use super::state::State;
use crate::analysis::values::{Roots, Span, Term, Trace, Value};
use crate::checks::contract::Fold;
use crate::checks::prove::assumption;
use crate::checks::prove::work::Work;
use crate::flow::NodeId;
use crate::machine::Class;
use crate::machine::ir::{
    BinaryOp, Condition, Dest, Effect, Expr, Operand, Place, Reg, UnaryOp, sign_extend,
};

/// One effect of one node.
#[derive(Clone, Copy, Debug)]
pub(super) struct At {
    pub node: NodeId,
    pub effect: usize,
}

impl Search<'_> {
    fn trace(&self, at: At) -> &Trace {
        &self.case.values.traces[at.node]
    }

    pub fn value(&self, at: At, operand: Operand) -> Value {
        self.trace(at).operand(self.case.terms, at.effect, operand)
    }

    /// The states after `node`'s effects. At the `origin` of a followed load, that load gives the
    /// outcome: the bits that the origin gives for its effect.
    pub fn run_effects(
        &self,
        state: State,
        node: NodeId,
        origin: Option<&dyn Fn(usize) -> u64>,
    ) -> Vec<State> {
        let mut states = vec![state];
        for (index, effect) in self.case.graph.nodes[node].effects().iter().enumerate() {
            let at = At { node, effect: index };
            let mut after = Vec::with_capacity(states.len());
            for mut state in states {
                state.is_worked_on |= self.part == Part::Words && works_on(&state, effect);
                match *effect {
                    Effect::Load { to, .. }
                        if origin.is_some() && self.work.is_done_by(self.case, node, index) =>
                    {
                        let bits = origin.map_or(0, |bits| bits(index));
                        let outcome = Samples::of_outcome(index as u64).map(|it| it & bits);
                        state.write(to, Holder::of(outcome), node);
                        after.push(state);
                    }
                    _ => self.apply(state, at, effect, &mut after),
                }
            }
            states = after;
            let second = self.case.program.abi.results[1];
            if effect.output() == Some(second) {
                for state in &mut states {
                    state.second_is_moved = is_move(effect) && state.register(second).is_some();
                    state.second_is_cleared = self.returns.clearings.contains(&node);
                }
            }
        }
        states
    }

    fn apply(&self, mut state: State, at: At, effect: &Effect, after: &mut Vec<State>) {
        let (case, node) = (self.case, at.node);
        match *effect {
            Effect::Assign { to, ref value } => return self.assign(state, at, to, value, after),
            Effect::Load { to, address } => {
                for (mut state, span) in self.places(state, at, address, to.place.size, false) {
                    let is_open =
                        state.buffer.as_ref().is_some_and(|it| it.may_be_hit(case, &span, node));
                    if is_open {
                        state.suspect(node, Cause::MayAlias);
                        let mut hit = state.clone();
                        let loaded = self.load(&mut hit, at, address, span, Some(true));
                        self.write(&mut hit, node, to, loaded);
                        after.push(hit);
                    }
                    let loaded = self.load(&mut state, at, address, span, is_open.then_some(false));
                    self.write(&mut state, node, to, loaded);
                    after.push(state);
                }
                return;
            }
            Effect::Store { address, value, size } => {
                let holder =
                    self.input(&mut state, at, value).holder.and_then(|h| h.bytes(0, size));
                let span = Span::new(case.terms, self.value(at, address), size.into());
                if self.kind == Fold::Observed
                    && !self.is_saving(node, value, &span)
                    && let Some(holder) = &holder
                {
                    let spill = self.is_spill(node, &span).then_some(Cause::MaySpill);
                    let variable = || self.is_variable(&span).then_some(Cause::MayBeVariable);
                    let spill = spill.or_else(variable).map(|cause| Doubt { node, cause });
                    match spill.or(holder.handed_over(node).doubt()) {
                        Some(doubt) => self.findings.borrow_mut().doubtful_store(doubt),
                        None => return self.findings.borrow_mut().deliver(node),
                    }
                }
                let is_sure = holder.as_ref().is_some_and(|it| it.doubt().is_none());
                for (mut state, span) in self.places(state, at, address, size, is_sure) {
                    self.store(&mut state, &span, span.size, holder.clone(), node);
                    after.push(state);
                }
                return;
            }
            Effect::SetFlags { .. } => {
                let holds = |input: &Operand| matches!(*input, Operand::Place(place) if state.peek(place).is_some());
                state.flags_depend = effect.inputs().iter().any(holds)
                    || (state.flags_depend && effect.reads(Reg::FLAGS));
            }
            Effect::LoadOpaque { to, address, size } => {
                let span = self.span(at, address, size);
                let holds =
                    self.any_holds(&mut state, at, effect) || state.may_hold(case, &span, node);
                state.set(to, holds.then(|| Holder::unknown(node, Cause::OpaqueInstruction)), node);
            }
            Effect::StoreOpaque { address, size, source, .. } => {
                let copies = source
                    .is_some_and(|source| state.may_hold(case, &self.span(at, source, size), node));
                let holds = self.any_holds(&mut state, at, effect) || copies;
                let holder = holds.then(|| Holder::unknown(node, Cause::OpaqueInstruction));
                self.store(&mut state, &self.span(at, address, size), 0, holder, node);
            }
            Effect::Unknown if state.holders().next().is_some() || state.buffer.is_some() => {
                let doubt = Doubt { node, cause: Cause::OpaqueInstruction };
                return self.findings.borrow_mut().doubtful_delivery(doubt);
            }
            Effect::Unknown => {}
        }
        after.push(state);
    }

    fn span(&self, at: At, address: Operand, size: Operand) -> Span {
        let (address, size) = (self.value(at, address), self.value(at, size));
        self.case.values.layout.buffer_span(self.case.terms, address, Some(size))
    }

    /// An index that depends on the outcome is not held fixed, so it picks no one element.
    fn places(
        &self,
        state: State,
        at: At,
        address: Operand,
        size: u8,
        is_kept: bool,
    ) -> Vec<(State, Span)> {
        let span = Span::new(self.case.terms, self.value(at, address), size.into());
        match address.reg().and_then(|reg| state.register(reg)) {
            Some(_) => vec![(state, span)],
            None => self.by_element(state, span, is_kept, at.node),
        }
    }

    fn any_holds(&self, state: &mut State, at: At, effect: &Effect) -> bool {
        effect.inputs().into_iter().any(|input| self.input(state, at, input).holder.is_some())
    }

    fn input(&self, state: &mut State, at: At, operand: Operand) -> Input {
        let holder = match operand {
            Operand::Place(place) => state.peek(place).inspect(|_| state.mark_used(place.reg)),
            Operand::Const(_) => None,
        };
        let value = state.facts.resolve(self.case.terms, self.value(at, operand));
        Input { holder, value: self.case.terms.properties(value) }
    }

    fn load(
        &self,
        state: &mut State,
        at: At,
        address: Operand,
        span: Span,
        is_hit: Option<bool>,
    ) -> Option<Holder> {
        let (case, node, size) = (self.case, at.node, span.size as u8);
        let index = self.input(state, at, address).holder;
        if let Some(entry) =
            index.as_ref().and_then(|it| it.samples()?.look_up(case.program.image, size))
        {
            return Holder::of(entry).or(Some(Holder::possible(node, Cause::UsedAsAddress)));
        }
        let is_indexed = index.is_some();
        let address = self.value(at, address);
        let from_buffer = state
            .buffer
            .as_ref()
            .and_then(|b| b.load(case, &state.facts, (address, size), is_hit, node));
        let span =
            self.array_at(address).or_else(|| self.walked_to(state, span, node)).unwrap_or(span);
        let from_slots = if from_buffer.as_ref().is_some_and(|holder| holder.doubt().is_none()) {
            self.findings.borrow_mut().buffer_loads.insert(node);
            // Whatever was stored into the buffer has been allowed for.
            state.load(case, &span, node).filter(|holder| holder.doubt().is_none())
        } else {
            state.load(case, &span, node)
        };
        Holder::beside(from_buffer, from_slots)
            .or_else(|| is_indexed.then(|| Holder::possible(node, Cause::UsedAsAddress)))
    }

    /// The buffer on the stack that `address` is an index into, or has walked along.
    fn array_at(&self, address: Value) -> Option<Span> {
        let (terms, values) = (self.case.terms, self.case.values);
        let walked = || {
            let at = terms.locate(address);
            let pointer = values.induction_variable(at.base).filter(|it| it.step > 0)?;
            values.layout.array_from(terms, terms.plus(pointer.start, at.offset))
        };
        values.layout.array_at(terms, address).or_else(walked)
    }

    /// A write to the first `sure` bytes of `span`, and perhaps to any of the rest.
    pub fn store(
        &self,
        state: &mut State,
        span: &Span,
        sure: u64,
        holder: Option<Holder>,
        node: NodeId,
    ) {
        state.overwrite(self.case, span, sure, node);
        if let Some(buffer) = &mut state.buffer {
            buffer.overwrite(self.case, span, sure == span.size, node);
        }
        if let Some(holder) = holder {
            state.put(*span, holder);
        }
    }

    fn assign(&self, mut state: State, at: At, to: Dest, expr: &Expr, after: &mut Vec<State>) {
        let holds = |input: &Operand| matches!(*input, Operand::Place(place) if state.register(place.reg).is_some());
        let is_steered =
            matches!(*expr, Expr::Select { condition, .. } if depends(&state, condition));
        if !is_steered && !expr.inputs().iter().any(holds) {
            self.write(&mut state, at.node, to, None);
            return after.push(state);
        }
        let (node, size) = (at.node, to.place.size);
        let mut input = |operand| self.input(&mut state, at, operand);
        let computed: Computed = match *expr {
            Expr::Copy(from) => input(from).holder.into(),
            Expr::SignExtend(from) => {
                let extend = |word| sign_extend(word, from.size) as u64;
                input(Operand::Place(from))
                    .holder
                    .and_then(|holder| holder.rearranged(extend))
                    .into()
            }
            Expr::Unary(_, from) if self.case.graph.nodes[node].instruction.is(Class::Sqrt) => {
                arithmetic::root(size, &input(from), node)
            }
            Expr::Unary(op, from) => {
                let rounds = op == UnaryOp::Convert
                    && (to.place.reg.is_general()
                        || matches!(from, Operand::Place(it) if it.size == size));
                let from = input(from);
                match from.holder.as_ref().and_then(Holder::samples) {
                    Some(samples) if rounds && samples.is_fraction() => {
                        Some(Holder::unknown(node, Cause::RoundedAway)).into()
                    }
                    _ => arithmetic::unary(op, size, &from, node),
                }
            }
            Expr::Binary(op, left, right) => {
                return self.binary(
                    state,
                    at,
                    to,
                    Operation { op, lane: size, size },
                    [left, right],
                    after,
                );
            }
            Expr::Lanewise { op, lane, left, right } => {
                return self.binary(
                    state,
                    at,
                    to,
                    Operation { op, lane, size },
                    [left, right],
                    after,
                );
            }
            Expr::Select { then, otherwise, .. } => {
                let Some(predicate) = self.trace(at).select(at.effect) else { return };
                for (holds, mut state) in self.sides(state, node, predicate, is_steered) {
                    let chosen = self.input(&mut state, at, if holds { then } else { otherwise });
                    // Of two values, a test of them may leave each side only one.
                    let is_settled = |it: &Holder| {
                        is_steered && it.samples().is_some_and(Samples::is_two_valued)
                    };
                    let doubted = |it: Holder| {
                        if is_settled(&it) {
                            Holder::unknown(node, Cause::SteeredByOutcome)
                        } else {
                            it
                        }
                    };
                    after.push(self.finish(state, at, to, chosen.holder.map(doubted).into()));
                }
                return;
            }
            Expr::Scramble(ref from) => {
                arithmetic::scrambled(&from.iter().copied().map(input).collect::<Vec<_>>(), node)
            }
            Expr::Opaque(ref from) => {
                arithmetic::opaque(&from.iter().copied().map(input).collect::<Vec<_>>(), node)
            }
        };
        after.push(self.finish(state, at, to, computed));
    }

    /// Whether a float may have been set to an infinity or a NaN, which no sum leaves.
    fn may_be_endless(&self, operation: Operation, value: Value) -> bool {
        let terms = self.case.terms;
        let sources = self.case.values.sources(value, |it| terms.low_part(it, operation.lane));
        let constants = sources.into_iter().flatten().filter_map(|it| terms.as_constant(it));
        constants.filter_map(|bits| operation.as_float(bits)).any(|it| !it.is_finite())
    }

    fn binary(
        &self,
        mut state: State,
        at: At,
        to: Dest,
        operation: Operation,
        operands: [Operand; 2],
        after: &mut Vec<State>,
    ) {
        let terms = self.case.terms;
        let mut inputs = operands.map(|operand| self.input(&mut state, at, operand));
        let values = operands.map(|operand| self.value(at, operand));
        let is_sure =
            |input: &Input| input.holder.as_ref().is_some_and(|holder| holder.doubt().is_none());
        // What is only possible is left out of the samples, so their cancelling is no witness.
        if inputs.iter().any(is_sure) {
            state.doubt = state.doubt.or(inputs.iter().find_map(|it| it.holder.as_ref()?.doubt()));
        }
        if state.is_latest {
            let others = [1, 0].into_iter().filter(|&side| is_sure(&inputs[1 - side]));
            others.for_each(|other| self.note_fold(at.node, values[other]));
        }
        // Floats are followed as stand-ins, which do not cancel in all the ways that two copies can.
        let adds_floats = matches!(operation.op, BinaryOp::FloatAdd | BinaryOp::FloatSub);
        if adds_floats && self.kind != Fold::Memory && inputs.iter().all(is_sure) {
            inputs[0].holder = Some(Holder::unknown(at.node, Cause::OpaqueInstruction));
        }
        for side in [0, 1].into_iter().filter(|_| adds_floats && state.is_latest) {
            if is_sure(&inputs[side]) && self.may_be_endless(operation, values[1 - side]) {
                inputs[side].holder = Some(Holder::unknown(at.node, Cause::RunTimeOperand));
            }
        }
        if let Some((side, factor)) =
            self.as_multiple(operation, values).filter(|_| inputs.iter().all(is_sure))
        {
            let factor = Input { holder: None, value: terms.properties(terms.constant(factor)) };
            let product =
                Operation { op: BinaryOp::Mul, ..operation }.on(&inputs[side], &factor, at.node);
            return after.push(self.finish(state, at, to, product));
        }
        if let Some(bits) = self.as_twins(operation, values).filter(|_| inputs.iter().all(is_sure))
        {
            let both = |own| operation.op.apply(operation.size, own, own ^ bits).unwrap_or(0);
            let holder = inputs[0].holder.as_ref().and_then(Holder::samples).map(|it| it.map(both));
            return after.push(self.finish(state, at, to, holder.and_then(Holder::of).into()));
        }
        let is_product = matches!(operation.op, BinaryOp::Mul | BinaryOp::FloatMul);
        let is_fresh = |input: &Input| {
            input.holder.as_ref().and_then(Holder::samples).is_some_and(Samples::is_fresh)
        };
        let is_weight = |&side: &usize| {
            is_fresh(&inputs[1 - side])
                && inputs[side].holder.is_none()
                && self.is_data(at.node, values[side])
        };
        if let Some(side) = (0..2).filter(|_| is_product).find(is_weight) {
            self.case.assume(assumption::DATA_FACTORS);
            let product =
                inputs[1 - side].holder.as_ref().and_then(Holder::samples).map(Samples::weighted);
            let product = product.and_then(Holder::of).and_then(|it| it.bytes(0, operation.size));
            return after.push(self.finish(state, at, to, product.into()));
        }
        // A mask that is one of two constants is a select in disguise.
        let choice = |side: usize| {
            Some((
                side,
                terms.as_two_valued(values[side]).filter(|_| inputs[side].holder.is_none())?,
            ))
        };
        let Some((side, (predicate, then, otherwise))) =
            choice(0).or(choice(1)).filter(|_| operation.can_mask())
        else {
            return after.push(self.finish(
                state,
                at,
                to,
                operation.on(&inputs[0], &inputs[1], at.node),
            ));
        };
        for (holds, state) in self.sides(state, at.node, predicate, false) {
            inputs[side].value =
                terms.properties(terms.constant(if holds { then } else { otherwise }));
            after.push(self.finish(state, at, to, operation.on(&inputs[0], &inputs[1], at.node)));
        }
    }

    /// `x + 2 * x` is how a compiler multiplies, and no meeting of two copies: the side that is `x`,
    /// and the factor.
    fn as_multiple(&self, operation: Operation, values: [Value; 2]) -> Option<(usize, u64)> {
        let (terms, size) = (self.case.terms, operation.size);
        let is_sum = operation.op == BinaryOp::Add && operation.lane == size;
        let scales = (0..2).filter(|_| is_sum).flat_map(|side| [1, 2, 4, 8].map(|it| (side, it)));
        let is_scaled = |&(side, scale): &(usize, u64)| {
            let rest = terms.sum(0, &[(values[side], scale), (values[1 - side], u64::MAX)]);
            values[side] != Value::GARBAGE && terms.low_part(rest, size) == Value::ZERO
        };
        scales.into_iter().find(is_scaled).map(|(side, scale)| (side, scale + 1))
    }

    /// Two sums that differ by the same bits on every trip are one copy too: those bits.
    fn as_twins(&self, operation: Operation, values: [Value; 2]) -> Option<u64> {
        let is_sum = operation.op == BinaryOp::Add && operation.lane == 8;
        is_sum.then(|| self.case.values.fixed_difference(values))?
    }

    /// Whether `value` is an element of an array that the function is given, and no fixed setting.
    fn is_data(&self, node: NodeId, mut value: Value) -> bool {
        let (terms, loops) = (self.case.terms, &self.case.analysis.loops);
        loop {
            value = match terms.term(value) {
                Term::Truncate(inner, _) | Term::SignExtend(inner, _) => inner,
                Term::Binary(BinaryOp::ShiftRight, 8, word, by)
                    if terms.as_constant(by) == Some(32) =>
                {
                    word
                }
                Term::Loaded { address, .. } => {
                    let moves =
                        |at: usize| terms.properties(address).is_renamed_at(loops.all[at].nodes[0]);
                    return matches!(self.work, Work::Load(_))
                        && !terms.roots(address).has(Roots::STACK)
                        && loops.innermost[node].is_none_or(moves);
                }
                _ => return false,
            };
        }
    }

    fn finish(&self, mut state: State, at: At, to: Dest, computed: Computed) -> State {
        if computed.is_understated {
            state.suspect(at.node, Cause::RunTimeOperand);
        }
        let is_constant = self
            .trace(at)
            .written(at.effect)
            .is_some_and(|v| self.case.terms.as_constant(v).is_some());
        // The values take a buffer to stop short of a load that may be in it.
        let is_unplaced =
            |it: &Holder| it.doubt().is_some_and(|it| it.cause == Cause::UnplacedLoad);
        self.write(
            &mut state,
            at.node,
            to,
            computed.holder.filter(|it| !is_constant || is_unplaced(it)),
        );
        state
    }

    /// `mov al, 1` sets a `bool`, and what is left above it is no part of that, unless the whole
    /// register is then worked on.
    fn write(&self, state: &mut State, node: NodeId, to: Dest, holder: Option<Holder>) {
        let Place { reg, offset, .. } = to.place;
        let is_narrow = holder.is_none() && offset == 0 && reg.is_general();
        state.write(to, holder, node);
        if let Some(held) = state.register(reg).filter(|_| is_narrow)
            && !is_used_whole(self.case, node, reg)
        {
            state.set(reg, Some(held.holder.left_over(node)), node);
        }
    }
}

fn is_move(effect: &Effect) -> bool {
    match *effect {
        Effect::Assign { value: Expr::Copy(from), .. } => from.reg().is_some_and(Reg::is_general),
        _ => matches!(effect, Effect::Load { .. }),
    }
}

fn works_on(state: &State, effect: &Effect) -> bool {
    let holds = |input: &Operand| matches!(*input, Operand::Place(it) if state.peek(it).is_some());
    !matches!(effect, Effect::Assign { value: Expr::Copy(_), .. })
        && effect.inputs().iter().any(holds)
}

/// Whether the outcome has a say in `condition`.
pub(super) fn depends(state: &State, condition: Condition) -> bool {
    match condition {
        Condition::Flags(_) => state.flags_depend,
        Condition::Zero(place) | Condition::NonZero(place) => state.peek(place).is_some(),
    }
}
