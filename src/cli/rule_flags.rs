//! One contract given as flags, which mirror the keys of the contracts file.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};

use crate::base::arch::Arch;
use crate::base::error::Result;
use crate::checks::contract::{self, Contract, Rules};
use crate::checks::keys::{Field, KEYS, Key};

const FUNCTION: &str = "function";
const EXCEPT: &str = "except";

#[derive(Debug)]
pub(super) struct RuleFlags {
    pub function: Vec<String>,
    except: Vec<String>,
    rules: Rules,
}

impl RuleFlags {
    pub fn are_given(&self) -> bool {
        !self.function.is_empty() || !self.except.is_empty() || self.rules != Rules::default()
    }

    pub fn has_subject(&self) -> bool {
        !self.function.is_empty() || self.rules.suit_whole_files()
    }

    /// A contract for each `--function`, or else one on whole files.
    pub fn contracts(&self, arch: Option<Arch>) -> Result<Vec<Contract>> {
        let contract = |function: &String| {
            let (function, rules) = (function.clone(), self.rules.clone());
            let except = self.except.clone();
            let contract = Contract { function, except, arch, rules, ..Contract::default() };
            contract::validate(&contract).map(|()| contract.limited_by_level())
        };
        let whole_files = self.function.is_empty().then(String::new);
        self.function.iter().chain(&whole_files).map(contract).collect()
    }
}

fn flag(key: &Key) -> Arg {
    let flag = Arg::new(key.name)
        .long(key.name.replace('_', "-"))
        .value_name(key.value_name)
        .help(key.help);
    match key.field {
        Field::Strings(_) => flag.action(ArgAction::Append),
        Field::Text(_) => flag,
        Field::Number(_) => flag.value_parser(value_parser!(usize)),
        Field::Switch { when_true, .. } => {
            flag.num_args(0..=1).require_equals(true).default_missing_value("true").value_parser(
                move |text: &str| if text == "true" { Ok(when_true) } else { text.parse() },
            )
        }
        Field::Words { words, is_list, .. } => {
            let flag = flag.value_parser(PossibleValuesParser::new(words()));
            if is_list { flag.action(ArgAction::Append).value_delimiter(',') } else { flag }
        }
    }
}

impl clap::Args for RuleFlags {
    fn augment_args(command: Command) -> Command {
        let function = Arg::new(FUNCTION)
            .long(FUNCTION)
            .short('f')
            .value_name("NAME")
            .action(ArgAction::Append)
            .help("The functions to check: a symbol, a demangled name or a glob");
        let except = Arg::new(EXCEPT)
            .long(EXCEPT)
            .value_name("NAME")
            .action(ArgAction::Append)
            .help("Leave these out of what --function matches: a name or a glob");
        let all = ArgGroup::new("rules").args([FUNCTION, EXCEPT]).args(KEYS.map(|key| key.name));
        command
            .next_help_heading("A contract as flags (repeat a flag for a list)")
            .args([function, except])
            .args(KEYS.map(flag))
            .group(all.multiple(true).conflicts_with_all([
                "contracts",
                "root",
                "builtin",
                "lang",
                "suite",
            ]))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for RuleFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let strings = |name| matches.get_many::<String>(name).into_iter().flatten();
        let mut rules = Rules::default();
        for key in KEYS {
            match key.field {
                Field::Strings(field) => field(&mut rules).extend(strings(key.name).cloned()),
                Field::Text(field) => *field(&mut rules) = matches.get_one(key.name).cloned(),
                Field::Number(field) | Field::Switch { field, .. } => {
                    *field(&mut rules) = matches.get_one(key.name).copied()
                }
                Field::Words { words, add, .. } => {
                    let index = |word: &String| words().iter().position(|known| known == word);
                    strings(key.name).filter_map(index).for_each(|word| add(&mut rules, word));
                }
            }
        }
        let [function, except] = [FUNCTION, EXCEPT].map(|name| strings(name).cloned().collect());
        Ok(RuleFlags { function, except, rules })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
