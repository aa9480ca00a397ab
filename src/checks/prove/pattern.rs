//! What `executes`, `contains` and `forbid` name: a glob on mnemonics, or a class.

use super::MnemonicPattern;
use crate::analysis::Operation;
use crate::machine::{Class, Classes};

/// What the name of a class starts with.
pub(crate) const CLASS_PREFIX: &str = "class:";

#[derive(Clone, Debug)]
pub(crate) enum InstructionPattern {
    Mnemonic(MnemonicPattern),
    Class(Class),
}

impl InstructionPattern {
    /// Those that a contract may name.
    pub const CLASSES: [Class; 10] = [
        Class::Divide,
        Class::Sqrt,
        Class::Fma,
        Class::Popcount,
        Class::Float,
        Class::Vector,
        Class::Atomic,
        Class::Fence,
        Class::Branch,
        Class::Indirect,
    ];

    pub fn new(text: &str) -> InstructionPattern {
        let named = |name| Self::CLASSES.into_iter().find(|class| class.name() == name);
        match text.strip_prefix(CLASS_PREFIX).and_then(named) {
            Some(class) => InstructionPattern::Class(class),
            None => InstructionPattern::Mnemonic(MnemonicPattern::new(text)),
        }
    }

    pub fn matches(&self, mnemonic: &str, classes: Classes) -> bool {
        match self {
            InstructionPattern::Mnemonic(pattern) => pattern.matches(mnemonic),
            InstructionPattern::Class(class) => classes.contains(*class),
        }
    }

    /// For an operation that it matches, as in "it ...".
    pub fn describe(&self, operation: &Operation) -> String {
        match (self, &operation.helper) {
            (InstructionPattern::Mnemonic(_), _) => format!("executes {}", operation.mnemonic),
            (_, Some(helper)) => format!("calls {helper} ({self})"),
            (_, None) => format!("executes {} ({self})", operation.mnemonic),
        }
    }
}

impl std::fmt::Display for InstructionPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            InstructionPattern::Mnemonic(pattern) => f.write_str(pattern.as_str()),
            InstructionPattern::Class(class) => write!(f, "{CLASS_PREFIX}{}", class.name()),
        }
    }
}
