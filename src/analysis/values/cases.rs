//! Conditions that are made of others. `a && b` becomes a conditional comparison on aarch64, and
//! an `and` of two flags on x86_64.

use super::predicate::Predicate;
use super::term::{Term, Terms, Value};
use crate::machine::ir::BinaryOp;

/// A predicate is `then` where `condition` holds, and `otherwise` where it does not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cases {
    condition: Predicate,
    then: Predicate,
    otherwise: Predicate,
}

impl Cases {
    /// Each case's condition, with what the predicate is under it.
    pub fn both(self) -> [(Predicate, Predicate); 2] {
        [(self.condition, self.then), (self.condition.negated(), self.otherwise)]
    }
}

impl Terms {
    /// `None` if `predicate` is simple.
    pub fn cases(&self, predicate: Predicate) -> Option<Cases> {
        let (condition, [then, otherwise]) = match predicate {
            Predicate::Within { value, size, low, span } => {
                let (condition, arms) = self.arms(value)?;
                (condition, arms.map(|arm| self.within(arm, size, low, span)))
            }
            Predicate::Unknown { flags, node, test, holds } => {
                let Term::Select(condition, compared, fixed) = *self.peek(flags) else {
                    return None;
                };
                let fixed = test.holds_for(self.as_constant(fixed)? as u8)?;
                let arms = [self.test_flags(compared, test, node), Predicate::Always(fixed)];
                (condition, arms.map(|arm| arm.when(holds)))
            }
            _ => return None,
        };
        Some(Cases { condition, then, otherwise })
    }

    /// The first condition that `value` is made of by logic alone, and `value` on each side of it.
    fn arms(&self, value: Value) -> Option<(Predicate, [Value; 2])> {
        use BinaryOp::{And, Or, Xor};
        let of_part = |part: Value| {
            let flag = || {
                let (condition, then, otherwise) = self.as_choice(part).or_else(|| {
                    self.as_sign(part).map(|(is_negative, then)| (is_negative, then, 0))
                })?;
                Some((condition, [then, otherwise].map(|arm| self.constant(arm))))
            };
            flag().or_else(|| self.arms(part))
        };
        let term = match *self.peek(value) {
            ref term @ (Term::Select(..)
            | Term::Binary(And | Or | Xor, ..)
            | Term::Truncate(..)
            | Term::Insert { offset: 0, .. }) => term.clone(),
            _ => return None,
        };
        let rebuilt = |part, build: &dyn Fn(Value) -> Value| {
            of_part(part).map(|(condition, arms)| (condition, arms.map(build)))
        };
        match term {
            Term::Select(condition, then, otherwise) => Some((condition, [then, otherwise])),
            Term::Binary(op, size, left, right) => {
                rebuilt(left, &|arm| self.binary(op, size, arm, right))
                    .or_else(|| rebuilt(right, &|arm| self.binary(op, size, left, arm)))
            }
            Term::Truncate(inner, size) => rebuilt(inner, &|arm| self.truncate(arm, size)),
            Term::Insert { word, size, part, .. } => {
                rebuilt(part, &|arm| self.insert(word, 0, size, arm))
            }
            _ => None,
        }
    }
}
