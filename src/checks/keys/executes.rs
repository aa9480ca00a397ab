//! `executes`.

use super::{Field, Key};
use crate::checks::prove::{MnemonicPattern, Question, Work};

pub(super) const EXECUTES: Key = Key {
    name: "executes",
    value_name: "GLOB",
    help: "Every trip of some loop runs an instruction whose mnemonic matches",
    field: Field::Strings(|rules| &mut rules.executes),
    validate: |it| it.strings("executes", &it.rules.executes, &|glob| it.mnemonic(glob)),
    asks: |rules| {
        let patterns = rules.executes.iter().map(|glob| MnemonicPattern::new(glob));
        patterns.map(Work::Execute).map(Question::EachTrip).collect()
    },
};
