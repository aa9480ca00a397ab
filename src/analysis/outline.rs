//! What a caller's graph needs to know of a callee, from one sweep over its code.

use std::ops::Range;
use std::sync::Arc;

use super::Program;
use super::cfg::Callee;
use crate::flow::known;
use crate::image::Format;
use crate::machine::Classes;
use crate::machine::ir::{Effect, Flow, Operand, Reg, RegSet};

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
                names,
                ..Callee::default()
            })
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
