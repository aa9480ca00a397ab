//! Where control goes: blocks, loops, stubs, jump tables, and which calls come back.
//!
//! | Part | Job |
//! | --- | --- |
//! | `graph`, `loops` | Algorithms on any directed graph, and the one finder of loops |
//! | `stubs`, `passage`, `returns`, `status` | What a call or a jump out of a function amounts to |
//! | `body`, `sweep`, `blocks` | A function's instructions in order, and its blocks |
//! | `constants`, `tables`, `mentions`, `derived` | The addresses that its code builds, and what they lead to |
//! | `known` | What is known of callees by name |

mod blocks;
mod body;
mod constants;
mod derived;
mod graph;
pub(crate) mod known;
mod loops;
mod mentions;
mod passage;
mod returns;
mod status;
mod stubs;
mod sweep;
mod tables;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use blocks::ItemLoop;
pub(crate) use body::{Body, Item, named_destination};
pub(crate) use constants::{Referent, is_page_in_disguise};
pub(crate) use derived::Derived;
pub(crate) use graph::{Digraph, NodeId, reverse_postorder};
pub(crate) use loops::{Loop, Loops};
pub(crate) use mentions::Mention;
pub(crate) use stubs::Stub;
pub(crate) use tables::{Recipe, Table};

use crate::base::memo::Memo;
use crate::image::Image;
use crate::machine::{self, Instruction, Kind, Target};

/// An image's code, with what has been found of it so far. Threads share it.
pub(crate) struct Code<'a> {
    pub image: &'a Image<'a>,
    pub target: &'static Target,
    stubs: Memo<u64, Option<Stub>>,
    fragments: Memo<u64, bool>,
    returns: Memo<u64, bool>,
    status_takers: Memo<u64, bool>,
    /// By function, the calls in it that exit by their status.
    final_calls: Memo<u64, Arc<[u64]>>,
}

/// Why there is no instruction at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    NoCode,
    Undecodable,
    /// Only the linker can apply this relocation.
    Relocation(String),
}

impl<'a> Code<'a> {
    pub fn new(image: &'a Image<'a>) -> Code<'a> {
        let (stubs, fragments, returns, status_takers, final_calls) = Default::default();
        Code {
            image,
            target: Target::of(image.arch()),
            stubs,
            fragments,
            returns,
            status_takers,
            final_calls,
        }
    }

    pub fn instruction_at(&self, address: u64) -> Result<Instruction, Unreadable> {
        let code = self.image.code_at(address).filter(|code| !code.is_empty());
        self.readable(machine::decode(self.image.arch(), code.ok_or(Unreadable::NoCode)?, address))
    }

    /// As [`Code::instruction_at`], but from `body` if it is there, which is quicker.
    pub fn instruction_in(&self, body: &Body, address: u64) -> Result<Instruction, Unreadable> {
        match body.index_of(address).map(|index| &body.items[index as usize]) {
            Some(item) if item.address == address && item.kind == Kind::Instruction => {
                self.readable(item.instruction.clone())
            }
            _ => self.instruction_at(address),
        }
    }

    #[inline]
    fn readable(&self, instruction: Instruction) -> Result<Instruction, Unreadable> {
        if instruction.meaning().kind == Kind::Undecodable {
            return Err(Unreadable::Undecodable);
        }
        match self.image.unapplied_relocation(instruction.address..instruction.end()) {
            Some(relocation) => Err(Unreadable::Relocation(relocation)),
            None => Ok(instruction),
        }
    }

    /// The first place from `address` where control may do other than fall through, or else `end`.
    fn next_turn(&self, address: u64, end: u64) -> u64 {
        let code = self.image.code_at(address).unwrap_or_default();
        let length = code.len().min(end.saturating_sub(address) as usize);
        address + (self.target.straight_run)(&code[..length]) as u64
    }

    /// Decodes `range` from its start, passing over `data`. It ends after the first bytes that it cannot read.
    pub fn sweep(
        &self,
        range: Range<u64>,
        data: &[Range<u64>],
    ) -> impl Iterator<Item = Result<Instruction, (u64, Unreadable)>> {
        let mut address = range.start;
        std::iter::from_fn(move || {
            while let Some(skipped) = data.iter().find(|data| data.contains(&address)) {
                address = skipped.end;
            }
            let at = Some(address).filter(|at| range.contains(at))?;
            let decoded = self.instruction_at(at).map_err(|cause| (at, cause));
            address = decoded.as_ref().map_or(range.end, Instruction::end);
            Some(decoded)
        })
    }
}
