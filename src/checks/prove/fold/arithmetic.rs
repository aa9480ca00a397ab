//! What a computation makes of holders.

use super::holder::{Cause, Holder};
use super::samples::Samples;
use crate::analysis::values::{Properties, scramble};
use crate::flow::NodeId;
use crate::machine::ir::{BinaryOp, UnaryOp, mask};

/// An operand: what it holds of the outcome, and what is known of its value otherwise.
#[derive(Clone, Debug)]
pub(super) struct Input {
    pub holder: Option<Holder>,
    pub value: Properties,
}

impl Input {
    fn samples(&self) -> Option<&Samples> {
        self.holder.as_ref()?.samples()
    }

    fn constant(&self) -> Option<u64> {
        (self.value.zeros | self.value.ones == u64::MAX).then_some(self.value.ones)
    }
}

/// A result, and whether it leaves out some of what the real one depends on.
pub(super) struct Computed {
    pub holder: Option<Holder>,
    pub is_understated: bool,
}

impl From<Option<Holder>> for Computed {
    fn from(holder: Option<Holder>) -> Computed {
        Computed { holder, is_understated: false }
    }
}

/// The holder that a result is when sure inputs give none: the most doubtful input.
fn doubtful(inputs: &[&Input], node: NodeId, is_murky: bool) -> Option<Holder> {
    let holders = inputs.iter().filter_map(|input| input.holder.as_ref());
    let mut doubtful = holders.filter(|holder| holder.doubt().is_some());
    let found = doubtful.find(|holder| matches!(holder, Holder::Unknown { .. }) == is_murky);
    found.map(|holder| holder.doubted(node, Cause::OpaqueInstruction))
}

/// Applies `sure` to the inputs unless one is unknown.
fn combine(inputs: &[&Input], node: NodeId, sure: impl FnOnce() -> Computed) -> Computed {
    if let Some(unknown) = doubtful(inputs, node, true) {
        return Some(unknown).into();
    }
    let has_sure = inputs.iter().any(|input| input.samples().is_some());
    let computed = if has_sure { sure() } else { None.into() };
    // A callee that is given a few bits gives back what cancels them as often as not.
    let mut holders = inputs.iter().filter_map(|input| input.holder.as_ref()?.doubt());
    if let Some(echo) = holders.find(|doubt| doubt.cause == Cause::Callee)
        && computed.holder.as_ref().and_then(Holder::samples).is_some_and(|it| !it.is_wide())
    {
        return Some(Holder::unknown(echo.node, echo.cause)).into();
    }
    Computed { holder: computed.holder.or_else(|| doubtful(inputs, node, false)), ..computed }
}

pub(super) fn opaque(inputs: &[Input], node: NodeId) -> Computed {
    let inputs: Vec<&Input> = inputs.iter().collect();
    combine(&inputs, node, || Some(Holder::unknown(node, Cause::OpaqueInstruction)).into())
}

pub(super) fn scrambled(inputs: &[Input], node: NodeId) -> Computed {
    let inputs: Vec<&Input> = inputs.iter().collect();
    // What is linear inside `crc32` could cancel, if the outcome came in twice.
    if inputs.iter().filter(|input| input.samples().is_some()).count() > 1 {
        return Some(Holder::unknown(node, Cause::OpaqueInstruction)).into();
    }
    combine(&inputs, node, || {
        inputs
            .iter()
            .find_map(|input| input.samples())
            .and_then(|only| Holder::of(only.map(scramble)))
            .into()
    })
}

pub(super) fn unary(op: UnaryOp, size: u8, input: &Input, node: NodeId) -> Computed {
    // A number keeps its worth in another format, even in a narrower one.
    let convert = |x: u64| if size < 8 { x.wrapping_add(x >> 32) } else { x };
    let apply = |x| op.apply(size, x).unwrap_or_else(|| convert(x));
    let counts = matches!(op, UnaryOp::LeadingZeros | UnaryOp::TrailingZeros);
    combine(&[input], node, || Computed {
        holder: input.samples().and_then(|samples| Holder::of(samples.map(apply))),
        is_understated: counts,
    })
}

/// A square root shrinks a difference, so one on every trip fades it as a factor would.
pub(super) fn root(size: u8, input: &Input, node: NodeId) -> Computed {
    let scale = |samples: &Samples| Holder::of(samples.clone().after_scaling(None));
    let holder = input.samples().map_or_else(|| input.holder.clone(), scale);
    unary(UnaryOp::Convert, size, &Input { holder, ..*input }, node)
}

/// `op` on each lane of `lane` bytes in `size` bytes. A scalar is one lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operation {
    pub op: BinaryOp,
    pub lane: u8,
    pub size: u8,
}

impl Operation {
    pub fn on(self, left: &Input, right: &Input, node: NodeId) -> Computed {
        combine(&[left, right], node, || match (left.samples(), right.samples()) {
            (Some(a), Some(b)) => {
                let apply = |a, b| self.apply(a, b, false);
                let holder =
                    Holder::of(self.with_fewest_carries(a.meet(b, (self.op, self.size), apply)));
                // Conversions were taken to be exact, and floats may differ by just the rounding.
                Computed { is_understated: holder.is_none() && self.is_float(), holder }
            }
            (Some(samples), None) => self.with_other(samples, right, true, node),
            (None, Some(samples)) => self.with_other(samples, left, false, node),
            (None, None) => None.into(),
        })
    }

    /// Whether some value of one operand hides the other.
    pub fn can_mask(self) -> bool {
        !matches!(
            self.op,
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor | BinaryOp::FloatAdd | BinaryOp::FloatSub
        )
    }

    fn with_fewest_carries(self, result: Samples) -> Samples {
        let is_sum = matches!(self.op, BinaryOp::Add | BinaryOp::Sub) && self.lane == self.size;
        if is_sum { result.after_adding(self.size) } else { result }
    }

    fn is_float(self) -> bool {
        self.op.apply(self.lane, 0, 0).is_none()
    }

    fn with_other(self, samples: &Samples, other: &Input, is_left: bool, node: NodeId) -> Computed {
        let is_factor = is_left || self.op == BinaryOp::FloatMul;
        let apply = |own, other| {
            if is_factor { self.apply(own, other, true) } else { self.apply(other, own, false) }
        };
        let with = |value: u64| Holder::of(samples.map(|own| apply(own, value)));
        let mut typical = samples.zip(&Samples::of_other(&other.value), apply);
        if matches!(self.op, BinaryOp::FloatMul | BinaryOp::FloatDiv) {
            let number = other.constant().and_then(|bits| self.as_float(bits));
            let factor = if self.op == BinaryOp::FloatMul {
                number
            } else {
                number.filter(|_| is_left).map(f64::recip)
            };
            typical = typical.after_scaling(number).after_shrinking(samples, factor);
        }
        typical = typical.after_other(self.op, &other.value, mask(self.size));
        let typical = Holder::of(self.with_fewest_carries(typical));
        // The value of the other operand that lets least through.
        let worst = match self.op {
            _ if !self.can_mask() || other.constant().is_some() => return typical.into(),
            BinaryOp::RotateRight | BinaryOp::FloatDiv if is_left => return typical.into(),
            BinaryOp::Mul if other.value.ones & 1 == 1 && self.lane == self.size => {
                return typical.into();
            }
            BinaryOp::And => with(other.value.ones),
            BinaryOp::Or => with(other.value.max()),
            _ => None,
        };
        let widest = match self.op {
            BinaryOp::And => with(other.value.max()),
            BinaryOp::Or => with(other.value.ones),
            _ => return Some(Holder::unknown(node, Cause::RunTimeOperand)).into(),
        };
        match (worst, widest) {
            (_, None) => None.into(),
            (None, Some(_)) => Some(Holder::unknown(node, Cause::RunTimeOperand)).into(),
            (Some(worst), Some(widest)) if worst.bits() == widest.bits() => typical.into(),
            (worst, _) => Computed { holder: worst, is_understated: true },
        }
    }

    fn apply(self, left: u64, right: u64, is_factor: bool) -> u64 {
        if self.lane == self.size {
            return self.apply_to_lane(left, right, is_factor);
        }
        let lane_of = |word: u64, at: u8| word >> (at * 8) & mask(self.lane);
        (0..self.size).step_by(self.lane.into()).fold(0, |word, at| {
            word | self.apply_to_lane(lane_of(left, at), lane_of(right, at), is_factor) << (at * 8)
        })
    }

    /// Floats are followed as integers, which keeps linear cancellation and leaves out rounding.
    /// `is_factor` says that `right` is a real float, and not such a stand-in.
    fn apply_to_lane(self, left: u64, right: u64, is_factor: bool) -> u64 {
        let result = match self.op {
            BinaryOp::FloatAdd => left.wrapping_add(right),
            BinaryOp::FloatSub => left.wrapping_sub(right),
            BinaryOp::FloatMul if is_factor => left.wrapping_mul(self.stand_in(right)),
            BinaryOp::FloatDiv if is_factor => left.wrapping_mul(scramble(right) | 1),
            BinaryOp::FloatDiv if left == right || left == 0 => 0,
            op => {
                op.apply(self.lane, left, right).unwrap_or_else(|| scramble(scramble(left) ^ right))
            }
        };
        result & mask(self.lane)
    }

    /// The lowest lane of `bits`, unless it is a half.
    pub fn as_float(self, bits: u64) -> Option<f64> {
        match self.lane {
            8 => Some(f64::from_bits(bits)),
            4 => Some(f32::from_bits(bits as u32).into()),
            _ => None,
        }
    }

    /// The integer that a float factor counts as: itself if it is small and whole, or else odd.
    fn stand_in(self, bits: u64) -> u64 {
        let Some(factor) = self.as_float(bits) else {
            return if bits & (mask(self.lane) >> 1) == 0 { 0 } else { scramble(bits) | 1 };
        };
        match factor {
            _ if !factor.is_finite() => 0,
            _ if factor.fract() == 0.0 && factor.abs() <= 16.0 => factor as i64 as u64,
            _ => scramble(bits) | 1,
        }
    }
}
