//! What branches, calls, traps and returns do to a state.

use super::layout::{Bond, Escaped, Span};
use super::properties::Roots;
use super::term::{Location, Term, Value};
use super::trace::{CallTrace, SystemCall, WrittenBuffer};
use super::transfer::Transfer;
use crate::analysis::cfg::{Callee, Step};
use crate::flow::NodeId;
use crate::flow::known::{self, Buffer, BufferSize, Model, Returns};
use crate::machine::ir::{Flow, Operand, Reg};
use crate::machine::{Kernel, ReturnAddress};

/// How many instructions round a call are looked at for how it is made.
const NEAR: usize = 24;

impl Transfer<'_> {
    pub fn step(&mut self) {
        match self.node.instruction.flow {
            _ if self.node.is_implied => {}
            Flow::Branch { condition, .. }
                if self.setting.detail.is_sketch()
                    && self.is_garbage(Operand::Place(condition.subject())) => {}
            Flow::Branch { condition, .. } => self.trace.branch = Some(self.condition(condition)),
            Flow::Jump(target) | Flow::Call(target) => self.trace.target = Some(self.read(target)),
            _ => {}
        }
        match &self.node.step {
            Step::Call(callee) => self.call(callee),
            Step::Trap => self.trap(),
            Step::Enter(_) => self.enter(),
            Step::Leave => self.leave(),
            Step::Exit => {
                self.trace.returned = Some(self.word(self.setting.abi.results[0]));
                self.leave();
            }
            Step::Plain | Step::Branch | Step::Stop | Step::Obstacle(_) => {}
        }
    }

    fn move_stack_pointer(&mut self, by: i64) -> Value {
        let reg = self.setting.abi.stack_pointer;
        let moved = self.terms.plus(self.word(reg), by);
        self.state.set(reg, moved);
        moved
    }

    fn enter(&mut self) {
        let return_address = self.terms.constant(self.node.instruction.end());
        match self.setting.abi.return_address {
            ReturnAddress::InRegister(reg) => self.state.set(reg, return_address),
            ReturnAddress::OnStack => {
                let top = self.move_stack_pointer(-8);
                self.layout.add_store(self.terms.locate(top), 8, true, Bond::None);
                self.store(top, return_address, 8, true);
            }
        }
    }

    fn leave(&mut self) {
        self.trace.target = Some(match self.setting.abi.return_address {
            ReturnAddress::InRegister(reg) => self.word(reg),
            ReturnAddress::OnStack => {
                let top = self.move_stack_pointer(8);
                self.load(self.terms.plus(top, -8), 8)
            }
        });
        self.drop_dead_stack();
    }

    fn drop_dead_stack(&mut self) {
        let top = self.terms.locate(self.state.get(self.setting.abi.stack_pointer));
        self.state.slots.retain(|s| s.span.at.base != top.base || s.span.at.offset >= top.offset);
    }

    fn call(&mut self, callee: &Callee) {
        let abi = self.setting.abi;
        // Arguments fill the registers in order. Only a callee whose code the compiler saw can be
        // left without one that it ignores.
        let has_gaps = self.setting.detail.is_sketch()
            || (callee.is_local && !callee.is_measured)
            || callee.model.is_some()
            || callee.names.iter().any(|name| known::takes_selector(name));
        let is_set = |reg: &&Reg| has_gaps || !self.terms.is_left_over(self.state.get(**reg));
        let used = &abi.arguments[..abi.arguments.iter().take_while(is_set).count().max(1)];
        let mut arguments: Vec<Value> = used.iter().map(|&reg| self.word(reg)).collect();
        let system_call = callee.is_system_call_wrapper().then(|| {
            match (self.setting.image.kernel(), arguments.remove(0)) {
                (Kernel::Linux, number) => self.system_call(number),
                // Darwin's wrapper numbers its calls and takes their arguments in other ways.
                (Kernel::Darwin, _) => SystemCall::Unknown,
            }
        });
        let result_area = self.result_area(callee).unwrap_or(Value::GARBAGE);
        let is_apart = !abi.arguments.contains(&abi.indirect_result);
        let apart = is_apart.then(|| self.state.get(abi.indirect_result));
        if callee.borrows_frame {
            self.state.escaped = Escaped::EVERYTHING;
        }
        if callee.model.is_none() {
            if is_apart {
                self.give_away(result_area);
            }
            if used.len() == abi.arguments.len() {
                self.expose_stack_arguments();
            }
        }
        self.drop_dead_stack();
        let stacked = self.pointers_in_frame();
        let mut changed = callee.changed(abi);
        // A program that has a shadow stack keeps its pointer throughout.
        let has_shadow =
            |_: &Reg| self.state.slots.iter().any(|it| it.is_saved && !it.span.is_on_stack());
        abi.shadow_stack.filter(has_shadow).inspect(|&shadow| changed.remove(shadow));
        // A tail call leaves the link to the caller for the callee to return by.
        match abi.return_address {
            ReturnAddress::InRegister(link) if self.node.is_implied => changed.remove(link),
            ReturnAddress::InRegister(link) => changed.insert(link),
            ReturnAddress::OnStack => {}
        }
        self.clobber(|reg| changed.contains(reg));
        let results = [abi.results[0], abi.results[1], abi.float_result];
        results.into_iter().filter(|&it| changed.contains(it)).for_each(|it| self.set_result(it));
        self.finish_call(arguments, system_call, callee.model, callee.is_measured);
        if let Some(call) = self.trace.call.as_mut().filter(|call| call.model.is_none()) {
            call.stacked = stacked;
            call.result_area = apart;
            call.may_return_in_memory = self.terms.roots(result_area).has(Roots::STACK);
        }
    }

    fn trap(&mut self) {
        let abi = self.setting.abi;
        let system_call = self.system_call(self.state.get(abi.trap_number));
        let arguments = abi.trap_arguments.iter().map(|&reg| self.word(reg)).collect();
        self.clobber(|reg| reg == Reg::FLAGS || abi.trap_clobbers.contains(&reg));
        self.set_result(abi.results[0]);
        self.finish_call(arguments, Some(system_call), None, false);
    }

    fn system_call(&self, number: Value) -> SystemCall {
        let (kernel, arch) = (self.setting.image.kernel(), self.setting.image.arch());
        // On Darwin, a number with no name may stand for any call.
        let is_known = |&it: &u64| kernel == Kernel::Linux || kernel.call_name(arch, it).is_some();
        let number = self.terms.as_constant(number).filter(is_known);
        number.map_or(SystemCall::Unknown, |number| SystemCall::Number(kernel, number))
    }

    fn set_result(&mut self, reg: Reg) {
        let roots = Roots::foreign(self.id);
        self.state.set(reg, self.terms.name(Term::Result { node: self.id, reg, roots }));
    }

    fn give_away(&mut self, value: Value) {
        match self.layout.is_allocated(self.terms, value) {
            true => self.state.escaped = self.state.escaped.min(Escaped::ALLOCATIONS),
            false => self.state.escaped.add(self.terms, value),
        }
    }

    /// Where the callee may be told to put a large result. A register that is for nothing else is
    /// also the first that compilers take for scratch.
    fn result_area(&self, callee: &Callee) -> Option<Value> {
        let abi = self.setting.abi;
        let area = self.state.get(abi.indirect_result);
        // A callee that returns in memory leaves nothing in the result register.
        let has_result = || callee.may_change(abi, abi.results[0]) && self.reads_result();
        let is_scratch = || self.is_old_stack_pointer(abi.indirect_result) || has_result();
        let is_possible = abi.arguments.contains(&abi.indirect_result)
            || (self.terms.roots(area).has(Roots::STACK) && !is_scratch());
        (is_possible && !self.terms.is_left_over(area)).then_some(area)
    }

    /// Whether `reg` was computed from the stack pointer, which has moved since, as for `alloca`.
    fn is_old_stack_pointer(&self, reg: Reg) -> bool {
        let (graph, stack_pointer) = (self.graph, self.setting.abi.stack_pointer);
        let only_before = |&id: &NodeId| match graph.predecessors[id][..] {
            [before] if before < id => Some(before),
            _ => None,
        };
        let before = std::iter::successors(only_before(&self.id), only_before).take(NEAR);
        let effects = before.flat_map(|id| graph.nodes[id].effects().iter().rev());
        let mut writes =
            effects.filter(|it| [Some(reg), Some(stack_pointer)].contains(&it.output()));
        self.layout.is_allocated(self.terms, self.state.get(stack_pointer))
            && writes.next().is_some_and(|last| last.output() == Some(stack_pointer))
            && writes.find(|it| it.output() == Some(reg)).is_some_and(|it| it.reads(stack_pointer))
    }

    /// Whether the code soon reads the call's integer result, so that there is one.
    fn reads_result(&self) -> bool {
        let reg = self.setting.abi.results[0];
        let mut pending = Vec::from_iter(self.node.successors.first().copied());
        for at in 0..NEAR {
            let Some(node) = pending.get(at).map(|&id| &self.graph.nodes[id]) else { break };
            match node.effects().iter().find(|it| it.reads(reg) || it.output() == Some(reg)) {
                Some(first) if first.reads(reg) => return true,
                None if matches!(node.step, Step::Plain | Step::Branch | Step::Leave) => {
                    pending.extend(&node.successors);
                }
                _ => {}
            }
        }
        false
    }

    /// Only a proof about a callee's outcome has a use for them.
    fn pointers_in_frame(&self) -> Vec<(Location, Value)> {
        let slots = self.state.slots.iter().filter(|_| !self.setting.focus.callees.is_empty());
        // They lie below what the calling frame has saved, but a tail call's lie above.
        let top = self.terms.locate(self.state.get(self.setting.abi.stack_pointer));
        let mut saved = self.state.slots.iter().filter(|it| {
            it.is_saved && !self.node.is_implied && !self.terms.roots(it.value).has(Roots::STACK)
        });
        let end = saved.find(|it| it.span.at.base == top.base).map(|it| it.span.at);
        let is_near =
            |at: Location| end.is_none_or(|end| at.base == end.base && at.offset < end.offset);
        let own =
            slots.filter(|slot| slot.span.is_on_stack() && !slot.is_saved && is_near(slot.span.at));
        let pointers = own.filter(|slot| self.terms.roots(slot.value) != Roots::NONE);
        pointers.map(|slot| (slot.span.at, slot.value)).collect()
    }

    /// Arguments past the registers lie in a run from the top of the stack.
    fn expose_stack_arguments(&mut self) {
        let mut at = self.terms.locate(self.state.get(self.setting.abi.stack_pointer));
        while let Some(&slot) = self.state.slot_at(at).filter(|slot| !slot.is_saved) {
            self.state.escaped.add(self.terms, slot.value);
            at.offset = at.offset.wrapping_add(8);
        }
    }

    fn finish_call(
        &mut self,
        arguments: Vec<Value>,
        system_call: Option<SystemCall>,
        model: Option<Model>,
        is_measured: bool,
    ) {
        let (terms, setting) = (self.terms, self.setting);
        let trap_name = system_call.and_then(|call| call.name(setting.image.arch()));
        // On Darwin a failed trap gives a positive number, so models fit only those that never fail.
        let fits =
            |it: &Model| setting.image.kernel() == Kernel::Linux || it.returns == Returns::Id;
        let model = model.or_else(|| known::lookup(trap_name?).filter(fits));
        let is_measured = is_measured || trap_name.is_some_and(|n| setting.focus.names_trap(n));
        let declared = setting.focus.buffer.filter(|_| is_measured && model.is_none());
        let declared = declared.map(|argument| Buffer { argument, size: BufferSize::Unstated });
        let written = model.and_then(|model| model.writes).or(declared);
        for (index, &argument) in arguments.iter().enumerate() {
            let is_buffer = written.is_some_and(|buffer| buffer.argument == index);
            if is_buffer || model.is_none_or(|model| model.reads == Some(index)) {
                self.layout.add_passed(terms.locate(argument), is_buffer || model.is_none());
            }
            if model.is_none() && !is_buffer {
                self.give_away(argument);
            }
        }
        let buffer = written.and_then(|buffer| self.written_buffer(buffer, &arguments));
        if let Some(buffer) = buffer.filter(|it| is_measured && it.span.is_on_stack()) {
            self.layout.add_array(buffer.address, buffer.size);
        }
        // Where a buffer and its size are kept is not part of the buffer.
        let spared: Vec<Value> = buffer
            .iter()
            .flat_map(|buffer| [Some(buffer.span.at.base), buffer.size].into_iter().flatten())
            .filter(|&value| terms.as_constant(value).is_none())
            .collect();
        if let Some((copy, &from)) = buffer.zip(model.and_then(|it| arguments.get(it.reads?))) {
            self.copy_unseen(from, copy.size);
        }
        buffer.inspect(|buffer| self.overwrite(&buffer.span, &spared));
        self.state.forget_exposed(terms, &spared);
        self.state.age_slots();
        self.model_result(model, &arguments);
        self.trace.returned = Some(self.state.get(setting.abi.results[0]));
        self.trace.call = Some(Box::new(CallTrace {
            arguments,
            system_call,
            model,
            buffer,
            stacked: Vec::new(),
            may_return_in_memory: false,
            result_area: None,
        }));
    }

    fn written_buffer(&self, buffer: Buffer, arguments: &[Value]) -> Option<WrittenBuffer> {
        let address = *arguments.get(buffer.argument)?;
        let size = match buffer.size {
            BufferSize::Argument(index) => arguments.get(index).copied(),
            BufferSize::Fixed(size) => Some(self.terms.constant(size)),
            BufferSize::Unstated => None,
        };
        let span = self.layout.buffer_span(self.terms, address, size);
        let is_fixed = size.is_some_and(|size| self.terms.as_constant(size).is_some());
        let sure = match span.size {
            Span::UNBOUNDED => 0,
            size if is_fixed => size,
            size => self.layout.first_element(span.at).min(size),
        };
        Some(WrittenBuffer { address, size, span, is_fixed, sure })
    }

    fn model_result(&mut self, model: Option<Model>, arguments: &[Value]) {
        let (node, reg) = (self.id, self.setting.abi.results[0]);
        let result = |roots| self.terms.name(Term::Result { node, reg, roots });
        let value = match model.map(|model| model.returns) {
            None => return,
            Some(Returns::FirstArgument) => arguments.first().copied().unwrap_or(Value::GARBAGE),
            Some(Returns::ThreadLocal) => result(Roots::THREAD_LOCAL),
            Some(_) => result(Roots::NONE),
        };
        self.state.set(reg, value);
    }
}
