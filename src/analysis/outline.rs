//! What a caller's graph needs to know of a callee, from one sweep over its code.

use std::ops::Range;
use std::sync::Arc;

use super::Program;
use super::cfg::Callee;
use crate::flow::known;
use crate::image::Format;
use crate::machine::ir::{Effect, Flow, Operand, Reg, RegSet};
use crate::machine::{Action, Classes, FlowKind, Register, ReturnAddress};

/// The size, in bytes, of a callee that is worth splicing in.
pub(super) const SMALL: u64 = 768;

/// Past this many instructions, it is not known which registers a callee writes.
const LARGEST_SWEPT: usize = 16_384;

#[derive(Clone, Debug)]
pub(super) struct Outline {
    pub range: Range<u64>,
    /// Whether the sweep met something that is not understood.
    pub is_obscure: bool,
    /// The registers that it writes, if it leads nowhere else.
    written: Option<RegSet>,
}

impl Outline {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl Program<'_> {
    /// What a call to `called` reaches.
    pub fn callee(&self, called: u64) -> Arc<Callee> {
        self.callees.get_or(called, || {
            let address = self.code.past_stubs(called);
            let names = self.image.names_at(address);
            let is_local = self.image.code_at(address).is_some();
            // A stub on the way may use the scratch registers.
            let range = is_local.then(|| self.image.range_from(address)).flatten();
            let borrows_frame = range.clone().is_some_and(|range| self.borrows_frame(range));
            let mut written = range.and_then(|range| self.sweep_outline(range, 0).written);
            if let Some(written) = written.as_mut().filter(|_| address != called) {
                written.add_all(&self.abi.stub_scratch.iter().copied().collect());
            }
            if names.iter().any(|name| known::is_stack_probe(name)) {
                written = Some(self.abi.stub_scratch.iter().copied().chain([Reg::FLAGS]).collect());
            }
            let model = names.iter().find_map(|name| known::lookup(name));
            // A project's own `send` is not the C library's.
            let is_standard = || {
                let is_builtin = names.iter().any(|name| known::is_builtin(name));
                !is_local || self.image.holds_c_library() || is_builtin
            };
            let model = model.filter(|_| is_standard() && !self.image.is_private(address));
            // Names that start so are reserved. A project's own `div` is judged by its code.
            let is_helper = |&(at, classes): &(usize, Classes)| {
                let is_library = || !is_local || self.image.holds_c_library();
                !classes.is_empty() && (names[at].starts_with('_') || is_library())
            };
            let helper =
                names.iter().map(|it| known::helper_classes(it)).enumerate().find(is_helper);
            Arc::new(Callee {
                address: Some(address),
                helper,
                is_local,
                model,
                written,
                borrows_frame,
                names,
                ..Callee::default()
            })
        })
    }

    /// Whether it takes the address of something above its own frame, or stores there, before it calls.
    fn borrows_frame(&self, range: Range<u64>) -> bool {
        const LARGEST_FRAGMENT: u64 = 128;
        let is_outlined_here = self.abi.return_address != ReturnAddress::OnStack;
        if !is_outlined_here || range.end - range.start > LARGEST_FRAGMENT {
            return false;
        }
        let [stack, frame] =
            [self.abi.stack_pointer, self.abi.frame_pointer].map(|it| it.index() as Register);
        let (mut depth, mut has_own_frame) = (0, false);
        let mut straight = self
            .code
            .sweep(range, &[])
            .flatten()
            .map(|it| *it.meaning())
            .take_while(|it| it.flow == FlowKind::Next);
        straight.any(|meaning| {
            depth += i64::from(meaning.stack_growth);
            has_own_frame |= meaning.writes >> frame & 1 == 1;
            let (base, offset) = match (meaning.action, meaning.memory) {
                (Action::Copy { to, from }, _) if to != stack => (Some(from), 0),
                (Action::AddConstant { to, from, amount }, _) if to != stack => {
                    (Some(from), amount)
                }
                (Action::Store(..), Some(memory)) => (memory.base, memory.offset),
                _ => return false,
            };
            base == Some(stack) && i64::from(offset) >= depth
                || base == Some(frame) && !has_own_frame
        })
    }

    /// What a descriptor calls to find a thread-local variable. By ELF's and Mach-O's conventions
    /// it keeps all registers but its result and those of the linker's stubs.
    pub(super) fn thread_lookup(&self, slot: u64) -> Callee {
        let scratch = self.abi.stub_scratch.iter().filter(|_| {
            self.image.format() == Format::MachO && self.code.target.builds_addresses_by_page
        });
        Callee {
            address: Some(slot),
            names: vec!["__tls_get_addr".to_owned()],
            model: known::lookup("__errno_location"),
            written: Some(scratch.copied().chain([self.abi.results[0], Reg::FLAGS]).collect()),
            ..Callee::default()
        }
    }

    /// The outline of the function that starts at `address`.
    pub(super) fn outline(&self, address: u64) -> Option<Arc<Outline>> {
        let sweep = || Some(Arc::new(self.sweep_outline(self.image.range_from(address)?, SMALL)));
        self.outlines.get_or(address, sweep)
    }

    /// One that calls others is read to its end only if it has at most `thorough_size` bytes.
    fn sweep_outline(&self, range: Range<u64>, thorough_size: u64) -> Outline {
        let mut outline = Outline { range: range.clone(), is_obscure: false, written: None };
        let mut written = RegSet::default();
        let (mut leaves, mut runs_off_the_end) = (false, true);
        for (count, decoded) in self.code.sweep(range.clone(), &[]).enumerate() {
            if count > LARGEST_SWEPT || (leaves && outline.size() > thorough_size) {
                return outline;
            }
            let lifted = decoded.ok().and_then(|instruction| instruction.lift());
            let Some(instruction) = lifted.filter(|lifted| !lifted.is_unknown()) else {
                return Outline { is_obscure: true, ..outline };
            };
            instruction
                .effects
                .iter()
                .filter_map(Effect::output)
                .for_each(|reg| written.insert(reg));
            match instruction.flow {
                Flow::SystemCall => {
                    let clobbers = self.abi.trap_clobbers.iter().copied();
                    written.add_all(&clobbers.chain([self.abi.results[0], Reg::FLAGS]).collect());
                }
                Flow::Jump(Operand::Const(target)) | Flow::Branch { target, .. } => {
                    leaves |= !range.contains(&target);
                }
                Flow::Call(_) | Flow::Jump(_) => leaves = true,
                Flow::Next | Flow::Return | Flow::Stop | Flow::Unknown => {}
            }
            if !instruction.is_padding() {
                runs_off_the_end = matches!(instruction.flow, Flow::Next | Flow::Branch { .. });
            }
        }
        outline.written = (!leaves && !runs_off_the_end).then_some(written);
        outline
    }
}
