//! Writes a contracts file that pins what each real loop calls today.

use super::Audit;
use crate::analysis::Program;
use crate::base::text::escape;
use crate::base::verdict::Verdict;
use crate::checks::contract::{Keyword, Nesting, Rules};
use crate::checks::prove::prove;
use crate::flow::known::CalleeName;
use crate::image::Function;

/// Callees that `verify` proves to be called on every trip.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pins {
    calls: Vec<String>,
    nesting: Nesting,
}

/// Those of `symbols` that a contract on `function` could require, and still hold.
pub(super) fn provable(program: &Program<'_>, function: &Function, symbols: &[String]) -> Pins {
    let names = Vec::from_iter(symbols.iter().map(|symbol| CalleeName::spelling(symbol)));
    let holds = |rules: &Rules| prove(program, function, rules).verdict() == Verdict::Pass;
    let Rules { calls, nesting, .. } = Rules::most_calls(&names, holds);
    Pins { calls, nesting }
}

impl Audit {
    /// A contracts file, whose paths are as the files were given. `None` if it would be empty.
    pub fn contracts(&self) -> Option<String> {
        let quote = |text: &str| toml::Value::from(text).to_string();
        let mut contracts: Vec<String> = Vec::new();
        let mut text = "version = 1\n".to_owned();
        for result in self.results.iter().filter(|r| r.outcome.verdict == Verdict::Pass) {
            let (outcome, Pins { calls, nesting }) = (&result.outcome, &result.pins);
            text += &format!("\n# {}", escape(&result.benchmark));
            let mut contract = format!(
                "[[contract]]\nfile = {}\nfunction = {}\ncalls = {}\n",
                quote(&glob::Pattern::escape(&result.path)),
                quote(result.function_pattern()),
                toml::Value::from(calls.clone()),
            );
            if *nesting != Nesting::default() {
                contract += &format!("nesting = {}\n", quote(nesting.word()));
            }
            if outcome.file != result.path {
                contract += &format!("arch = {}\n", quote(outcome.arch.name()));
            }
            text += &match () {
                _ if calls.is_empty() => {
                    ": no call is proved to be made on every trip\n".to_owned()
                }
                _ if contracts.contains(&contract) => ": the same code as one above\n".to_owned(),
                _ => format!("\n{contract}"),
            };
            contracts.extend((!calls.is_empty()).then_some(contract));
        }
        (!contracts.is_empty()).then_some(text)
    }
}
