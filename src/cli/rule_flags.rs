//! One contract given as flags, which mirror the keys of the contracts file.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::base::arch::Arch;
use crate::base::error::Result;
use crate::checks::contract::{self, Contract, Fold, Keyword, Nesting, Rules, Scope};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "A contract as flags (repeat a flag for a list)")]
#[group(id = "rules", requires = "inputs")]
pub(super) struct RuleFlags {
    /// The functions to check: a symbol, a demangled name or a glob
    #[arg(long, short, value_name = "NAME")]
    pub function: Vec<String>,

    /// Every trip of the loop calls this: a name, syscall:NAME or argument:N
    #[arg(long, value_name = "SYM")]
    calls: Vec<String>,

    /// Every path that returns has called this
    #[arg(long, value_name = "SYM")]
    always_calls: Vec<String>,

    /// Every trip loads through this pointer argument, counted from 1
    #[arg(long, value_name = "N")]
    loads: Option<usize>,

    /// Every trip stores through this pointer argument, counted from 1
    #[arg(long, value_name = "N")]
    stores: Option<usize>,

    /// Whether "every trip" includes the loops around the innermost one [default: all]
    #[arg(long, value_name = "LOOPS", value_parser = keyword::<Nesting>())]
    nesting: Option<Nesting>,

    /// This outcome of each call reaches the return value
    #[arg(long, value_name = "KIND", value_parser = keyword::<Fold>(), value_delimiter = ',')]
    fold: Vec<Fold>,

    /// For `--fold memory`: the argument, counted from 1, that the callee writes through
    #[arg(long, value_name = "N")]
    buffer: Option<usize>,

    /// Every trip of some loop runs an instruction whose mnemonic matches
    #[arg(long, value_name = "GLOB")]
    executes: Vec<String>,

    /// No reachable instruction's mnemonic matches
    #[arg(long, value_name = "GLOB")]
    forbid: Vec<String>,

    /// No reachable callee matches, other than those that the contract requires
    #[arg(long, value_name = "GLOB")]
    forbid_calls: Vec<String>,

    /// There are no more instructions than this, padding aside
    #[arg(long, value_name = "N")]
    max_instructions: Option<usize>,

    /// What --forbid, --forbid-calls and --max-instructions cover [default: function]
    #[arg(long, value_name = "SCOPE", value_parser = keyword::<Scope>())]
    scope: Option<Scope>,
}

impl RuleFlags {
    /// A contract for each `--function`.
    pub fn contracts(&self, arch: Option<Arch>) -> Result<Vec<Contract>> {
        let contract = |function: &String| {
            let (function, rules) = (function.clone(), self.rules());
            let contract = Contract { function, arch, rules, ..Contract::default() };
            contract::validate(&contract).map(|()| contract)
        };
        self.function.iter().map(contract).collect()
    }

    fn rules(&self) -> Rules {
        Rules {
            calls: self.calls.clone(),
            always_calls: self.always_calls.clone(),
            loads: self.loads,
            stores: self.stores,
            nesting: self.nesting.unwrap_or_default(),
            fold: self.fold.clone(),
            buffer: self.buffer,
            executes: self.executes.clone(),
            forbid: self.forbid.clone(),
            forbid_calls: self.forbid_calls.clone(),
            max_instructions: self.max_instructions,
            scope: self.scope.unwrap_or_default(),
        }
    }
}

fn keyword<K: Keyword + Send + Sync>() -> impl TypedValueParser<Value = K> {
    PossibleValuesParser::new(K::ALL.iter().map(|known| known.word()))
        .try_map(|word| K::from_word(&word).ok_or("not a known word"))
}
