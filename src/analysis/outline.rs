//! What one sweep over a callee's code tells, without working out its control flow.

use std::rc::Rc;

use super::Program;
use crate::image::{Function, cold_part_owner};
use crate::machine::ir::{Effect, Flow, Instruction, Operand, Reg, RegSet};

#[derive(Clone, Debug)]
pub(super) struct Outline {
    pub function: Function,
    pub may_return: bool,
    /// Whether it is a piece split from another function, which it continues.
    pub is_fragment: bool,
    /// Whether the sweep met something that is not understood.
    pub is_obscure: bool,
    /// The registers that it writes, if it leads nowhere else.
    pub written: Option<RegSet>,
}

impl Outline {
    /// The size, in bytes, of a small function.
    pub const SMALL: u64 = 768;

    pub fn size(&self) -> u64 {
        self.function.range.end - self.function.range.start
    }
}

impl Program<'_> {
    /// The outline of the function that starts at `address`.
    pub(super) fn outline(&self, address: u64) -> Option<Rc<Outline>> {
        if let Some(known) = self.outlines.borrow().get(&address) {
            return known.clone();
        }
        let function = self.image.function_containing(address).filter(|f| f.range.start == address);
        let outline = function.map(|function| Rc::new(self.sweep_outline(function)));
        self.outlines.borrow_mut().insert(address, outline.clone());
        outline
    }

    fn sweep_outline(&self, function: Function) -> Outline {
        const LARGEST_SWEPT: usize = 16_384;
        let range = function.range.clone();
        let mut outline = Outline {
            is_fragment: function.names.iter().any(|name| cold_part_owner(name).is_some()),
            function,
            may_return: false,
            is_obscure: false,
            written: Some(RegSet::default()),
        };
        let mut runs_off_the_end = true;
        for (count, decoded) in self.sweep(range, &[]).enumerate() {
            // A large function that calls others has nothing more to tell.
            let is_spent = count > LARGEST_SWEPT
                || (outline.written.is_none() && outline.size() > Outline::SMALL);
            match decoded {
                Ok(instruction) if !is_spent && !instruction.is_unknown() => {
                    self.note(&mut outline, &instruction);
                    if !instruction.is_padding {
                        runs_off_the_end =
                            matches!(instruction.flow, Flow::Next | Flow::Branch { .. });
                    }
                }
                _ => {
                    return Outline {
                        may_return: true,
                        is_obscure: !is_spent,
                        written: None,
                        ..outline
                    };
                }
            }
        }
        if runs_off_the_end {
            return Outline { may_return: true, written: None, ..outline };
        }
        outline
    }

    fn note(&self, outline: &mut Outline, instruction: &Instruction) {
        if let Some(written) = &mut outline.written {
            instruction
                .effects
                .iter()
                .filter_map(Effect::output)
                .for_each(|reg| written.insert(reg));
            if instruction.flow == Flow::SystemCall {
                let clobbers = self.abi.trap_clobbers.iter().copied();
                written.add_all(&clobbers.chain([self.abi.results[0], Reg::FLAGS]).collect());
            }
        }
        match instruction.flow {
            Flow::Return => outline.may_return = true,
            Flow::Call(_) => outline.written = None,
            Flow::Jump(Operand::Const(target)) | Flow::Branch { target, .. } => {
                if !outline.function.range.contains(&target) {
                    outline.may_return = true;
                    outline.written = None;
                    outline.is_fragment |=
                        outline.function.names.is_empty() && self.rejoins(outline, target);
                }
            }
            Flow::Jump(_) => (outline.may_return, outline.written) = (true, None),
            Flow::Next | Flow::SystemCall | Flow::Stop | Flow::Unknown => {}
        }
    }

    /// Whether `target` is in the middle of a later function. Linkers put cold parts first, and
    /// in a stripped file only this tells one from a function.
    fn rejoins(&self, outline: &Outline, target: u64) -> bool {
        let home = self.image.function_containing(target).map(|function| function.range.start);
        home.is_some_and(|start| start != target && start > outline.function.range.start)
    }
}
