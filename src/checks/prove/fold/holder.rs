//! A word that depends, or may depend, on the outcome being followed.

use std::rc::Rc;

use super::samples::Samples;
use crate::flow::NodeId;
use crate::machine::ir::mask;

/// Why the proof is not sure of a holder, or of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Doubt {
    pub node: NodeId,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    RunTimeOperand,
    OpaqueInstruction,
    MayAlias,
    Callee,
    /// It may come back from a callee, though it was most likely only left in an argument register.
    LeftOver,
    /// It is in a register that a callee in the same file may or may not keep.
    CallerSaved,
    SecondResult,
    ResultInMemory,
    UsedAsAddress,
    UnplacedLoad,
    ReturnRegister,
    ReturnedPointer,
    BesideTag,
    SteeredByOutcome,
    SteeredByOtherCall,
    SteeredBySize,
    Pinned,
    ManyTrips,
    Fragile,
    RoundedAway,
    MaySpill,
    MayBeVariable,
    Contradiction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Holder {
    /// The samples differ.
    Sure(Rc<Samples>),
    /// It may carry the outcome by a route of its own, and takes nothing from a sure holder that it
    /// is combined with. `bits` are those that may carry it.
    Possible { doubt: Doubt, bits: u64 },
    /// It may be anything, such as the very value that cancels a sure holder.
    Unknown { doubt: Doubt, bits: u64 },
}

impl Holder {
    /// A holder, if the samples differ.
    pub fn of(samples: Samples) -> Option<Holder> {
        (samples.bits() != 0).then(|| Holder::Sure(Rc::new(samples)))
    }

    pub fn possible(node: NodeId, cause: Cause) -> Holder {
        Holder::Possible { doubt: Doubt { node, cause }, bits: u64::MAX }
    }

    pub fn unknown(node: NodeId, cause: Cause) -> Holder {
        Holder::Unknown { doubt: Doubt { node, cause }, bits: u64::MAX }
    }

    pub fn samples(&self) -> Option<&Samples> {
        match self {
            Holder::Sure(samples) => Some(samples),
            _ => None,
        }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        match *self {
            Holder::Sure(_) => None,
            Holder::Possible { doubt, .. } | Holder::Unknown { doubt, .. } => Some(doubt),
        }
    }

    /// The bits that may depend on the outcome.
    pub fn bits(&self) -> u64 {
        match self {
            Holder::Sure(samples) => samples.bits(),
            Holder::Possible { bits, .. } | Holder::Unknown { bits, .. } => *bits,
        }
    }

    /// What is left after a change that may have happened. The first doubt stands.
    pub fn doubted(&self, node: NodeId, cause: Cause) -> Holder {
        match self {
            Holder::Sure(_) => Holder::unknown(node, cause),
            doubtful => doubtful.with_bits(u64::MAX),
        }
    }

    /// The same bits, no longer to be relied on.
    pub fn left_over(&self, node: NodeId) -> Holder {
        match self {
            Holder::Sure(_) => Holder::possible(node, Cause::ReturnRegister).with_bits(self.bits()),
            doubtful => doubtful.clone(),
        }
    }

    /// What it proves once it is returned or stored at `node`.
    pub fn handed_over(&self, node: NodeId) -> Holder {
        match self.samples() {
            Some(samples) if samples.is_fragile() => Holder::unknown(node, Cause::Fragile),
            Some(samples) if samples.may_be_rounded_away() => {
                Holder::unknown(node, Cause::RoundedAway)
            }
            _ => self.clone(),
        }
    }

    fn with_bits(&self, bits: u64) -> Holder {
        match *self {
            Holder::Sure(_) => self.clone(),
            Holder::Possible { doubt, .. } => Holder::Possible { doubt, bits },
            Holder::Unknown { doubt, .. } => Holder::Unknown { doubt, bits },
        }
    }

    /// After a `change` that only moves, copies and clears bits.
    pub fn rearranged(&self, change: impl Fn(u64) -> u64) -> Option<Holder> {
        match self {
            Holder::Sure(samples) => Holder::of(samples.map(change)),
            doubtful => Some(change(doubtful.bits()))
                .filter(|&bits| bits != 0)
                .map(|bits| self.with_bits(bits)),
        }
    }

    pub fn bytes(&self, offset: u8, size: u8) -> Option<Holder> {
        if size == 8 {
            return Some(self.clone());
        }
        self.rearranged(|word| word >> (offset * 8) & mask(size))
    }

    /// Two holders whose bytes do not overlap, as one word.
    pub fn beside(left: Option<Holder>, right: Option<Holder>) -> Option<Holder> {
        let (left, right) = match (left, right) {
            (Some(left), Some(right)) => (left, right),
            (only, None) | (None, only) => return only,
        };
        let bits = left.bits() | right.bits();
        match (&left, &right) {
            (Holder::Sure(a), Holder::Sure(b)) => Holder::of(a.zip(b, |a, b| a | b)),
            (unknown @ Holder::Unknown { .. }, _) | (_, unknown @ Holder::Unknown { .. }) => {
                Some(unknown.with_bits(bits))
            }
            (sure @ Holder::Sure(_), _) | (_, sure @ Holder::Sure(_)) => Some(sure.clone()),
            _ => Some(left.with_bits(bits)),
        }
    }
}
