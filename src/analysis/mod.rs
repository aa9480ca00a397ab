//! An image's code, decoded on demand, with what is known of each callee.

pub(crate) mod cfg;
mod explore;
mod function;
mod outline;
mod resolve;
mod stubs;
mod survey;
pub(crate) mod values;

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

pub(crate) use function::{Analysis, Splicing};
use outline::Outline;
use rustc_hash::FxHashMap;
use stubs::Stub;
pub(crate) use survey::{Destination, Survey};

use crate::analysis::cfg::Obstacle;
use crate::image::Image;
use crate::machine::ir::Instruction;
use crate::machine::{Abi, Lifter};

/// Holds a decoder and caches, so make one for each thread.
pub(crate) struct Program<'a> {
    pub image: &'a Image<'a>,
    /// The images of the same file, this one among them: an archive's members.
    pub members: &'a [Image<'a>],
    pub abi: &'static Abi,
    lifter: Lifter,
    stubs: RefCell<FxHashMap<u64, Option<Stub>>>,
    outlines: RefCell<FxHashMap<u64, Option<Rc<Outline>>>>,
}

impl<'a> Program<'a> {
    pub fn new(image: &'a Image<'a>) -> Program<'a> {
        Program {
            image,
            members: &[],
            abi: Abi::of(image.arch()),
            lifter: Lifter::new(image.arch()),
            stubs: RefCell::default(),
            outlines: RefCell::default(),
        }
    }

    pub fn instruction_at(&self, address: u64) -> Result<Instruction, Obstacle> {
        let code = self.image.code_at(address).ok_or(Obstacle::NoCode)?;
        let instruction = self.lifter.lift(code, address).ok_or(Obstacle::Undecodable)?;
        match self.image.unapplied_relocation(address..instruction.end()) {
            Some(relocation) => Err(Obstacle::Relocation(relocation)),
            None => Ok(instruction),
        }
    }

    /// Decodes `range` from its start, passing over `data`. It ends after the first obstacle.
    pub fn sweep(
        &self,
        range: Range<u64>,
        data: &[Range<u64>],
    ) -> impl Iterator<Item = Result<Instruction, (u64, Obstacle)>> {
        let mut address = range.start;
        std::iter::from_fn(move || {
            while let Some(skipped) = data.iter().find(|data| data.contains(&address)) {
                address = skipped.end;
            }
            let at = Some(address).filter(|at| range.contains(at))?;
            let decoded = self.instruction_at(at).map_err(|obstacle| (at, obstacle));
            address = decoded.as_ref().map_or(range.end, Instruction::end);
            Some(decoded)
        })
    }
}
