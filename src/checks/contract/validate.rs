//! Refuses a contract that asserts nothing, could never hold, or has a key that does nothing.

use globset::Glob;

use super::{Contract, Fold, Nesting, Rules, Scope};
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::flow::known::CalleeName;
use crate::machine::{self, Abi};

/// Checks a contract from any source: a file, flags or Rust.
pub(crate) fn validate(contract: &Contract) -> Result<()> {
    let checker = Checker { contract, rules: &contract.rules };
    checker.strings()?;
    checker.arguments()?;
    checker.folds()?;
    checker.modifiers()?;
    checker.asserts_something()
}

struct Checker<'a> {
    contract: &'a Contract,
    rules: &'a Rules,
}

impl Checker<'_> {
    fn strings(&self) -> Result<()> {
        type Check = fn(&Checker<'_>, &str) -> Result<()>;
        let rules = self.rules;
        let lists: [(&str, &[String], Check); 6] = [
            ("function", std::slice::from_ref(&self.contract.function), |_, _| Ok(())),
            ("calls", &rules.calls, |checker, callee| checker.callee(callee)),
            ("always_calls", &rules.always_calls, |checker, callee| checker.callee(callee)),
            ("executes", &rules.executes, |_, glob| mnemonic(glob)),
            ("forbid", &rules.forbid, |_, glob| mnemonic(glob)),
            ("forbid_calls", &rules.forbid_calls, |checker, glob| checker.callee_glob(glob)),
        ];
        for (key, items, check) in lists {
            for (index, item) in items.iter().enumerate() {
                let result = match item.trim() {
                    "" => Err(Error::new(format!("`{key}` is empty"))),
                    trimmed if trimmed != item => {
                        Err(Error::new(format!("`{key}` starts or ends with a space")))
                    }
                    _ => check(self, item),
                };
                result.map_err(|error| error.at(self.contract.origin.item(key, index)))?;
            }
        }
        Ok(())
    }

    fn callee(&self, callee: &str) -> Result<()> {
        if let Some(name) = callee.strip_prefix("syscall:") {
            return self.system_call(name);
        }
        match callee.strip_prefix("argument:") {
            Some(number) => self.argument("argument:N", number.parse().unwrap_or(0)),
            None => Ok(()),
        }
    }

    /// A slip in a forbidden name would pass for ever, so refuse what can be told to be one.
    fn callee_glob(&self, glob: &str) -> Result<()> {
        if !glob.contains(['*', '?', '[', '{']) {
            self.callee(glob)
        } else if glob.contains(['(', '<']) || glob.contains("[]") {
            // Demangled names hold brackets of their own, and are matched exactly as well.
            Ok(())
        } else {
            valid_glob(glob)
        }
    }

    fn system_call(&self, name: &str) -> Result<()> {
        if self.arches().any(|arch| machine::system_call_number(arch, name).is_some()) {
            return Ok(());
        }
        let known = self.arches().flat_map(|arch| {
            (0..1024).filter_map(move |number| machine::system_call_name(arch, number))
        });
        let place = self.contract.arch.map(|arch| format!(" on {arch}")).unwrap_or_default();
        let error = Error::new(format!("Linux has no system call `{}`{place}", text::escape(name)));
        Err(match text::nearest(name, known) {
            Some(nearest) => error.help(format!("did you mean `syscall:{nearest}`?")),
            None => error.help("use the kernel's name for it, as in `man 2 syscalls`"),
        })
    }

    fn arguments(&self) -> Result<()> {
        let Rules { loads, stores, buffer, .. } = *self.rules;
        for (key, number) in [("loads", loads), ("stores", stores), ("buffer", buffer)] {
            let result = number.map_or(Ok(()), |number| self.argument(key, number));
            result.map_err(|error| error.at(self.contract.origin.key(key)))?;
        }
        Ok(())
    }

    fn argument(&self, key: &str, number: usize) -> Result<()> {
        let most = self.arches().map(|arch| Abi::of(arch).arguments.len()).max().unwrap_or(0);
        if (1..=most).contains(&number) {
            return Ok(());
        }
        Err(Error::new(format!("`{key}` takes an argument's number, from 1 to {most}"))
            .help("count from 1, and only the integers and pointers passed in registers"))
    }

    fn folds(&self) -> Result<()> {
        let rules = self.rules;
        let mut callees = rules.calls.iter().chain(&rules.always_calls).peekable();
        if !rules.fold.is_empty() && callees.peek().is_none() && rules.loads.is_none() {
            return Err(self
                .error("fold", "`fold` has no call whose outcome it could follow")
                .help("name the callee with `calls` or `always_calls`"));
        }
        let Some(index) = rules.fold.iter().position(|&fold| fold == Fold::Memory) else {
            return Ok(());
        };
        let error = if callees.peek().is_none() {
            Error::new("`memory` follows what a callee writes, and there is no callee")
                .help("with `loads`, the loaded value is the `result`")
        } else if let Some(callee) = callees
            .find(|callee| rules.buffer.is_none() && !CalleeName::parse(callee).has_known_buffer())
        {
            Error::new(format!("it is not known which buffer `{}` writes", text::escape(callee)))
                .help("give `buffer`: the argument, counted from 1, that it writes through")
        } else {
            return Ok(());
        };
        Err(error.at(self.contract.origin.item("fold", index)))
    }

    fn modifiers(&self) -> Result<()> {
        let rules = self.rules;
        if rules.buffer.is_some() && !rules.fold.contains(&Fold::Memory) {
            return Err(self
                .error("buffer", "`buffer` does nothing unless `fold` has `memory`")
                .help("add `memory` to `fold`, or remove `buffer`"));
        }
        if rules.scope == Scope::Loop && !limits_code(rules) {
            return Err(self
                .error("scope", "`scope` has nothing to narrow")
                .help("it applies to `forbid`, `forbid_calls` and `max_instructions`"));
        }
        if rules.nesting == Nesting::Inner && !speaks_of_trips(rules) {
            return Err(self
                .error("nesting", "`nesting` has nothing to narrow")
                .help("it applies to `calls`, `loads`, `stores` and `executes`"));
        }
        Ok(())
    }

    fn asserts_something(&self) -> Result<()> {
        let rules = self.rules;
        if speaks_of_trips(rules) || limits_code(rules) || !rules.always_calls.is_empty() {
            return Ok(());
        }
        Err(Error::new("the contract asserts nothing")
            .at(self.contract.origin.header.clone())
            .help(
                "give at least one of `calls`, `always_calls`, `loads`, `stores`, `executes`, \
             `forbid`, `forbid_calls` and `max_instructions`",
            ))
    }

    fn arches(&self) -> impl Iterator<Item = Arch> {
        Arch::ALL.into_iter().filter(|&arch| self.contract.arch.is_none_or(|only| only == arch))
    }

    fn error(&self, key: &str, message: &str) -> Error {
        Error::new(message).at(self.contract.origin.key(key))
    }
}

fn speaks_of_trips(rules: &Rules) -> bool {
    !rules.calls.is_empty()
        || !rules.executes.is_empty()
        || rules.loads.is_some()
        || rules.stores.is_some()
}

fn limits_code(rules: &Rules) -> bool {
    !rules.forbid.is_empty() || !rules.forbid_calls.is_empty() || rules.max_instructions.is_some()
}

fn mnemonic(glob: &str) -> Result<()> {
    if glob.contains(',') && !glob.contains('{') {
        return Err(Error::new(format!("no mnemonic can match `{}`", text::escape(glob)))
            .help("operands are not matched; for several mnemonics, give a list"));
    }
    valid_glob(glob)
}

fn valid_glob(glob: &str) -> Result<()> {
    Glob::new(glob).map(drop).map_err(|error| {
        Error::new(format!("`{}` is not a valid glob: {}", text::escape(glob), error.kind()))
    })
}
