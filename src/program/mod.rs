//! An image's code, decoded on demand, with what is known of each callee.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::image::{Function, Image};

/// Holds a decoder and caches, so make one for each thread.
pub(crate) struct Program<'a> {
    pub image: &'a Image<'a>,
}

/// What a call, jump or trap goes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    /// Code or an import, past any linker stub or thunk.
    Address(u64),
    /// The function pointer that is this argument, from 1.
    Argument(usize),
    /// A jump table's targets.
    Table(Vec<u64>),
    /// A trap's number.
    SystemCall(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoopOutline {
    pub header: u64,
    /// Its instructions, inner loops included, by address.
    pub instructions: Vec<u64>,
    /// 0 for an outermost loop.
    pub depth: usize,
}

/// What control and data flow tell of one function, for its listing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Survey {
    /// By the address of each reachable call, tail call, indirect jump and trap that is resolved.
    pub destinations: BTreeMap<u64, Destination>,
    pub loops: Vec<LoopOutline>,
    /// Jump tables and other constants that the function reads.
    pub data: Vec<Range<u64>>,
    /// Its cold parts.
    pub cold_parts: Vec<Function>,
}

impl<'a> Program<'a> {
    pub fn new(image: &'a Image<'a>) -> Program<'a> {
        Program { image }
    }

    /// Where a call to `address` ends up, past linker stubs. Cached, and needs no survey.
    pub fn past_stubs(&self, _address: u64) -> u64 {
        todo!()
    }

    /// Lifts the whole function, which costs several times as much as decoding it.
    pub fn survey(&self, _function: &Function) -> Survey {
        todo!()
    }
}
