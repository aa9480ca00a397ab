//! The assertions of a contract, apart from which file and function they are about.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rules {
    /// Callees of every trip: a name, `syscall:NAME`, or `argument:N` for the function pointer
    /// that is the function's Nth argument.
    pub calls: Vec<String>,
    /// Callees of every path that returns, in the same forms.
    pub always_calls: Vec<String>,
    /// Every trip loads through this pointer argument, counted from 1. With `fold`, the loaded
    /// value is the result.
    pub loads: Option<usize>,
    /// Every trip stores through this pointer argument, counted from 1.
    pub stores: Option<usize>,
    pub nesting: Nesting,
    pub fold: Vec<Fold>,
    /// The argument, counted from 1, that a callee writes through.
    pub buffer: Option<usize>,
    /// The least width of a vector, in bits.
    pub vectorized: Option<usize>,
    /// These three hold mnemonic globs and classes.
    pub executes: Vec<String>,
    pub contains: Vec<String>,
    pub forbid: Vec<String>,
    /// Callee globs and classes.
    pub forbid_calls: Vec<String>,
    pub max_instructions: Option<usize>,
    /// In bytes.
    pub max_stack: Option<usize>,
    /// The name of a level.
    pub baseline: Option<String>,
    pub scope: Scope,
}

/// Which loops "every trip" speaks of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nesting {
    /// The loop that holds the call, and every loop around it.
    #[default]
    All,
    /// Only the innermost loop that holds the call.
    Inner,
}

/// Which outcome of a call is followed, and to where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Fold {
    /// What it returns reaches the function's return value.
    Result,
    /// Bytes that it wrote are loaded before the next call, and reach the return value.
    Memory,
    /// What it returns reaches the return value, a store or `black_box`.
    Observed,
}

/// The code that a limit covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The whole function.
    #[default]
    Function,
    /// Only its loops.
    Loop,
}

/// A value that is written as one of a few words.
pub(crate) trait Keyword: Copy + 'static {
    const ALL: &'static [Self];

    fn word(self) -> &'static str;

    fn words() -> Vec<&'static str> {
        Self::ALL.iter().map(|known| known.word()).collect()
    }
}

impl Keyword for Nesting {
    const ALL: &'static [Self] = &[Nesting::All, Nesting::Inner];

    fn word(self) -> &'static str {
        match self {
            Nesting::All => "all",
            Nesting::Inner => "inner",
        }
    }
}

impl Keyword for Fold {
    const ALL: &'static [Self] = &[Fold::Result, Fold::Memory, Fold::Observed];

    fn word(self) -> &'static str {
        match self {
            Fold::Result => "result",
            Fold::Memory => "memory",
            Fold::Observed => "observed",
        }
    }
}

impl Keyword for Scope {
    const ALL: &'static [Self] = &[Scope::Function, Scope::Loop];

    fn word(self) -> &'static str {
        match self {
            Scope::Function => "function",
            Scope::Loop => "loop",
        }
    }
}

impl Keyword for crate::base::arch::Arch {
    const ALL: &'static [Self] = &Self::ALL;

    fn word(self) -> &'static str {
        self.name()
    }
}

impl Rules {
    pub(crate) fn level(&self) -> Option<crate::machine::Level> {
        crate::machine::Level::parse(self.baseline.as_ref()?).ok()
    }

    /// Whether they can be about a whole file, with no function named.
    pub(crate) fn suit_whole_files(&self) -> bool {
        self.baseline.is_some()
            && *self == Rules { baseline: self.baseline.clone(), ..Rules::default() }
    }

    /// Whether they only forbid things, anywhere in the function.
    pub(crate) fn only_ban(&self) -> bool {
        let (forbid, forbid_calls) = (self.forbid.clone(), self.forbid_calls.clone());
        *self != Rules::default() && *self == Rules { forbid, forbid_calls, ..Rules::default() }
    }

    /// Whether they speak of the function's own arguments, by number.
    pub(crate) fn numbers_arguments(&self) -> bool {
        let mut callees = self.calls.iter().chain(&self.always_calls).chain(&self.forbid_calls);
        self.loads.or(self.stores).is_some() || callees.any(|it| it.starts_with("argument:"))
    }

    /// Rules that require as many of `callees` as `hold` together.
    pub(crate) fn most_calls(callees: &[String], hold: impl Fn(&Rules) -> bool) -> Rules {
        let mut best = Rules::default();
        for &nesting in Nesting::ALL {
            let mut rules = Rules { nesting, ..Rules::default() };
            for name in callees.iter().filter(|_| best.calls.len() < callees.len()) {
                // One callee that is no longer looked into can change what holds of the others.
                rules.calls.push(name.clone());
                if !hold(&rules) {
                    rules.calls.pop();
                }
            }
            if rules.calls.len() > best.calls.len() {
                rules.calls.dedup();
                best = rules;
            }
        }
        best
    }
}
