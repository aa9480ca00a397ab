//! Which registers an effect reads and writes.

use smallvec::{SmallVec, smallvec};

use super::{Condition, Effect, Expr, FlagSource, Operand, Place, Reg};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegSet([u64; Reg::COUNT.div_ceil(64)]);

impl RegSet {
    pub const ALL: RegSet = RegSet([u64::MAX; Reg::COUNT.div_ceil(64)]);

    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        self.0[reg.index() / 64] |= 1 << (reg.index() % 64);
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.0[reg.index() / 64] &= !(1 << (reg.index() % 64));
    }

    /// In ascending order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        Members { left: self, word: 0 }
    }

    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        self.0[reg.index() / 64] >> (reg.index() % 64) & 1 == 1
    }

    #[inline]
    pub fn add_all(&mut self, other: &RegSet) {
        for (word, other) in self.0.iter_mut().zip(other.0) {
            *word |= other;
        }
    }
}

struct Members {
    left: RegSet,
    word: usize,
}

impl Iterator for Members {
    type Item = Reg;

    #[inline]
    fn next(&mut self) -> Option<Reg> {
        while *self.left.0.get(self.word)? == 0 {
            self.word += 1;
        }
        let bits = &mut self.left.0[self.word];
        let lowest = bits.trailing_zeros() as usize;
        *bits &= *bits - 1;
        Some(Reg((64 * self.word + lowest) as u16))
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> RegSet {
        let mut set = RegSet::default();
        regs.into_iter().for_each(|reg| set.insert(reg));
        set
    }
}

pub(crate) type Operands = SmallVec<[Operand; 4]>;

impl Operand {
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        match self {
            Operand::Place(place) => Some(place.reg),
            Operand::Const(_) => None,
        }
    }
}

impl Condition {
    /// What it looks at.
    pub fn subject(self) -> Place {
        match self {
            Condition::Flags(_) => Place::word(Reg::FLAGS),
            Condition::Zero(place) | Condition::NonZero(place) => place,
        }
    }
}

impl Expr {
    #[inline]
    pub fn inputs(&self) -> Operands {
        match *self {
            Expr::Copy(input) | Expr::Unary(_, input) => smallvec![input],
            Expr::SignExtend(place) => smallvec![Operand::Place(place)],
            Expr::Binary(_, left, right) | Expr::Lanewise { left, right, .. } => {
                smallvec![left, right]
            }
            Expr::Select { condition, then, otherwise } => {
                smallvec![Operand::Place(condition.subject()), then, otherwise]
            }
            Expr::Scramble(ref inputs) | Expr::Opaque(ref inputs) => inputs[..].into(),
        }
    }
}

impl Effect {
    /// Its operands. [`Effect::Unknown`] lists none.
    #[inline]
    pub fn inputs(&self) -> Operands {
        match *self {
            Effect::Assign { ref value, .. } => value.inputs(),
            Effect::Load { address, .. } => smallvec![address],
            Effect::Store { address, value, .. } => smallvec![address, value],
            Effect::SetFlags { ref source, .. } => match *source {
                FlagSource::Subtract(left, right) => smallvec![left, right],
                FlagSource::SubtractIf { left, right, .. } => {
                    smallvec![Operand::Place(Place::word(Reg::FLAGS)), left, right]
                }
                FlagSource::Logic(result) | FlagSource::Result(result) => smallvec![result],
                FlagSource::Opaque(ref inputs) => inputs[..].into(),
            },
            Effect::LoadOpaque { to, address, size } => {
                smallvec![address, size, Operand::Place(Place::word(to))]
            }
            Effect::StoreOpaque { address, size, ref inputs, source } => {
                [address, size].into_iter().chain(inputs.iter().copied()).chain(source).collect()
            }
            Effect::Unknown => SmallVec::new(),
        }
    }

    pub fn reads(&self, reg: Reg) -> bool {
        self.inputs().iter().any(|input| input.reg() == Some(reg))
    }

    /// The register that it writes. [`Effect::Unknown`] names none.
    #[inline]
    pub fn output(&self) -> Option<Reg> {
        match *self {
            Effect::Assign { to, .. } | Effect::Load { to, .. } => Some(to.place.reg),
            Effect::LoadOpaque { to, .. } => Some(to),
            Effect::SetFlags { .. } => Some(Reg::FLAGS),
            Effect::Store { .. } | Effect::StoreOpaque { .. } | Effect::Unknown => None,
        }
    }
}
