//! `baseline`.

use super::{Field, Key};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::checks::contract::Checker;
use crate::checks::prove::Question;
use crate::machine::Level;

pub(super) const BASELINE: Key = Key {
    name: "baseline",
    value_name: "LEVEL",
    help: "No instruction beyond this level runs, but behind a test of the CPU",
    field: Field::Text(|rules| &mut rules.baseline),
    validate,
    asks: |rules| Vec::from_iter(rules.level().map(Question::RunsOn)),
};

fn validate(checker: &Checker<'_>) -> Result<()> {
    let Some(name) = &checker.rules.baseline else { return Ok(()) };
    let level =
        parse_level(name).map_err(|error| error.at(checker.contract.origin.key("baseline")))?;
    match checker.contract.arch.filter(|&arch| arch != level.arch) {
        Some(arch) => Err(checker.error("baseline", &format!("`{name}` is no level of {arch}"))),
        None => Ok(()),
    }
}

fn parse_level(name: &str) -> Result<Level> {
    Level::parse(name).map_err(|unknown| {
        let error =
            Error::new(format!("there is no {} `{}`", unknown.kind, text::escape(unknown.name)));
        error.help(match text::nearest(unknown.name, unknown.known.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => {
                "write it as gcc's `-march` does: `x86-64-v2`, `x86-64-v3+aes`, `armv8.2-a+dotprod`"
                    .to_owned()
            }
        })
    })
}
