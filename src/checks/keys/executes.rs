//! `executes` and `contains`.

use super::{Field, Key};
use crate::checks::prove::{InstructionPattern, Question, Work};

pub(super) const EXECUTES: Key = Key {
    name: "executes",
    value_name: "GLOB",
    help: "Every trip of some loop runs an instruction that matches: a mnemonic, or class:NAME",
    field: Field::Strings(|rules| &mut rules.executes),
    validate: |it| it.strings("executes", &it.rules.executes, &|glob| it.instruction(glob)),
    asks: |rules| {
        let patterns = rules.executes.iter().map(|glob| InstructionPattern::new(glob));
        patterns.map(Work::Execute).map(Question::EachTrip).collect()
    },
};

pub(super) const CONTAINS: Key = Key {
    name: "contains",
    value_name: "GLOB",
    help: "Some reachable instruction matches, with or without a loop",
    field: Field::Strings(|rules| &mut rules.contains),
    validate: |it| it.strings("contains", &it.rules.contains, &|glob| it.instruction(glob)),
    asks: |rules| {
        let patterns = rules.contains.iter().map(|glob| InstructionPattern::new(glob));
        patterns.map(Question::Somewhere).collect()
    },
};
