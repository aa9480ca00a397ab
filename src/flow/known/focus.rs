//! The callees that a contract is about, as it names them.

use std::fmt;

use super::{canonical, lookup};
use crate::image::{NamePattern, demangle, short_name};

#[derive(Clone, Debug)]
pub(crate) enum CalleeName {
    Function(NamePattern),
    /// `syscall:NAME`
    SystemCall(String),
    /// `argument:N`, from 1.
    Argument(usize),
}

impl CalleeName {
    /// How to write `symbol` in a contract: demangled if that finds it, since a hash goes stale.
    pub fn spelling(symbol: &str) -> String {
        let name = demangle(symbol);
        let is_usable = CalleeName::parse(&name).names_function(&[symbol.to_owned()]);
        if is_usable { name } else { symbol.to_owned() }
    }

    pub fn parse(text: &str) -> CalleeName {
        if let Some(name) = text.strip_prefix("syscall:").filter(|name| !name.starts_with(':')) {
            return CalleeName::SystemCall(name.to_owned());
        }
        match text.strip_prefix("argument:").and_then(|number| number.parse().ok()) {
            Some(number) => CalleeName::Argument(number),
            None => CalleeName::Function(NamePattern::new(text)),
        }
    }

    /// Whether it names a function that has these symbols.
    pub fn names_function(&self, symbols: &[String]) -> bool {
        let CalleeName::Function(pattern) = self else { return false };
        // Someone who asks for the fortified form means just that.
        let alias = Some(pattern.as_str()).filter(|text| !text.ends_with("_chk")).map(canonical);
        symbols.iter().any(|symbol| {
            let usual = canonical(symbol);
            pattern.matches(symbol)
                || alias == Some(usual)
                || (usual != symbol && pattern.matches(usual))
        })
    }

    /// For a ban, a name with no `::` also stands for the last part of a path.
    pub fn names_last_part(&self, symbols: &[String]) -> bool {
        let CalleeName::Function(pattern) = self else { return false };
        let matches = |symbol: &String| {
            short_name(symbol).rsplit_once("::").is_some_and(|(_, last)| pattern.matches(last))
        };
        !pattern.as_str().contains("::")
            && symbols.iter().filter(|symbol| pattern.may_match(symbol)).any(matches)
    }

    pub fn names_trap(&self, name: &str) -> bool {
        matches!(self, CalleeName::SystemCall(own) if own == name)
    }

    /// Whether the buffer that it writes is known without the `buffer` key.
    pub fn has_known_buffer(&self) -> bool {
        let name = match self {
            CalleeName::Function(pattern) => pattern.as_str(),
            CalleeName::SystemCall(name) => name,
            CalleeName::Argument(_) => return false,
        };
        lookup(name).is_some_and(|model| model.writes.is_some())
    }

    pub fn names_argument(&self, number: Option<usize>) -> bool {
        matches!(*self, CalleeName::Argument(own) if Some(own) == number)
    }
}

impl fmt::Display for CalleeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CalleeName::Function(pattern) => f.write_str(pattern.as_str()),
            CalleeName::SystemCall(name) => write!(f, "the {name} system call"),
            CalleeName::Argument(number) => write!(f, "the function in argument {number}"),
        }
    }
}

/// The measured callees. Their calls are never looked into.
#[derive(Clone, Debug, Default)]
pub(crate) struct Focus {
    pub callees: Vec<CalleeName>,
    /// The argument, from 0, that those with no model write through.
    pub buffer: Option<usize>,
}

impl Focus {
    pub fn names_function(&self, symbols: &[String]) -> bool {
        self.callees.iter().any(|callee| callee.names_function(symbols))
    }

    pub fn names_trap(&self, name: &str) -> bool {
        self.callees.iter().any(|callee| callee.names_trap(name))
    }

    pub fn names_argument(&self, number: Option<usize>) -> bool {
        self.callees.iter().any(|callee| callee.names_argument(number))
    }
}
