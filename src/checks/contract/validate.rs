//! Refuses a contract that asserts nothing, could never hold, or has a key that does nothing.
//! Each key has its own test. These are the ones that keys share.

use super::{Contract, Rules};
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::checks::keys::KEYS;
use crate::checks::prove::{CLASS_PREFIX, InstructionPattern, MnemonicPattern};
use crate::flow::known::Conduct;
use crate::image::Glob;
use crate::machine::{self, Abi, Class};

/// Checks a contract from any source: a file, flags or Rust.
pub(crate) fn validate(contract: &Contract) -> Result<()> {
    let checker = Checker { contract, rules: &contract.rules };
    if !(contract.function.is_empty() && contract.rules.suit_whole_files()) {
        checker.strings("function", std::slice::from_ref(&contract.function), &|_| Ok(()))?;
    }
    checker.strings("except", &contract.except, &|_| Ok(()))?;
    KEYS.iter().try_for_each(|key| (key.validate)(&checker))?;
    if contract.asserts_nothing() && !contract.is_for_golden {
        let help = "give at least one of `calls`, `always_calls`, `loads`, `stores`, `vectorized`, \
                    `executes`, `contains`, `forbid`, `forbid_calls`, `max_instructions`, \
                    `max_stack` and `baseline`";
        return Err(Error::new("the contract asserts nothing")
            .at(contract.origin.header.clone())
            .help(help));
    }
    Ok(())
}

/// What follows `class:`. A C++ or Rust path that starts with `class::` is no class.
pub(crate) fn class_name(text: &str) -> Option<&str> {
    text.strip_prefix(CLASS_PREFIX).filter(|name| !name.starts_with(':'))
}

pub(crate) struct Checker<'a> {
    pub contract: &'a Contract,
    pub rules: &'a Rules,
}

impl Checker<'_> {
    /// Has `check` look at each of a key's `items`.
    pub fn strings(
        &self,
        key: &str,
        items: &[String],
        check: &dyn Fn(&str) -> Result<()>,
    ) -> Result<()> {
        for (index, item) in items.iter().enumerate() {
            let result = match item.trim() {
                "" => Err(Error::new(format!("`{key}` is empty"))),
                trimmed if trimmed != item => {
                    Err(Error::new(format!("`{key}` starts or ends with a space")))
                }
                _ => check(item),
            };
            result.map_err(|error| error.at(self.contract.origin.item(key, index)))?;
        }
        Ok(())
    }

    /// For a name that should be one of the `known` classes.
    pub fn class(&self, name: &str, known: &[&str]) -> Result<()> {
        if known.contains(&name) {
            return Ok(());
        }
        let written = format!("`{CLASS_PREFIX}{}`", text::escape(name));
        if Conduct::ALL.map(Conduct::name).contains(&name) {
            return Err(Error::new(format!("{written} is a class of callees"))
                .help("only `forbid_calls` takes it"));
        } else if InstructionPattern::CLASSES.map(Class::name).contains(&name) {
            return Err(Error::new(format!("{written} is a class of instructions"))
                .help("`executes`, `contains` and `forbid` take it"));
        }
        Err(Error::new(format!("there is no class {written}")).help(
            match text::nearest(name, known.iter().copied()) {
                Some(nearest) => format!("did you mean `{CLASS_PREFIX}{nearest}`?"),
                None if known.is_empty() => "name the callee".to_owned(),
                None => format!(
                    "use one of `{CLASS_PREFIX}{}`",
                    known.join(&format!("`, `{CLASS_PREFIX}"))
                ),
            },
        ))
    }

    pub fn callee(&self, callee: &str) -> Result<()> {
        if let Some(name) = class_name(callee) {
            return self.class(name, &[]);
        }
        if let Some(name) = callee.strip_prefix("syscall:") {
            return self.system_call(name);
        }
        match callee.strip_prefix("argument:") {
            Some(number) => self.argument("argument:N", number.parse().unwrap_or(0)),
            None => Ok(()),
        }
    }

    fn system_call(&self, name: &str) -> Result<()> {
        let linux = machine::Kernel::Linux;
        if linux.is_foreign_call(name) || self.arches().any(|arch| linux.has_call(arch, name)) {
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

    /// For a key whose value is the number of an argument.
    pub fn argument_key(&self, key: &str, number: Option<usize>) -> Result<()> {
        let result = number.map_or(Ok(()), |number| self.argument(key, number));
        result.map_err(|error| error.at(self.contract.origin.key(key)))
    }

    fn argument(&self, key: &str, number: usize) -> Result<()> {
        let most = self.arches().map(|arch| Abi::of(arch).arguments.len()).max().unwrap_or(0);
        if (1..=most).contains(&number) {
            return Ok(());
        }
        Err(Error::new(format!("`{key}` takes an argument's number, from 1 to {most}"))
            .help("count from 1, and only the integers and pointers passed in registers"))
    }

    /// For a class, or a glob on mnemonics.
    pub fn instruction(&self, glob: &str) -> Result<()> {
        let classes = InstructionPattern::CLASSES.map(Class::name);
        if let Some(name) = class_name(glob) {
            return self.class(name, &classes);
        }
        if glob.contains(',') && !glob.contains('{') {
            return Err(Error::new(format!("no mnemonic can match `{}`", text::escape(glob)))
                .help("operands are not matched; for several mnemonics, give a list"));
        }
        self.glob(glob)?;
        if MnemonicPattern::new(glob).is_possible() {
            return Ok(());
        }
        let mut known = Vec::new();
        for arch in Arch::ALL {
            machine::any_mnemonic(arch, &mut |name| {
                known.push(name.to_owned());
                false
            });
        }
        let first = glob.split(' ').next().unwrap_or(glob).replace('*', "");
        let error = Error::new(format!("no mnemonic can match `{}`", text::escape(glob)));
        Err(match text::nearest(&first, known.iter().map(String::as_str)) {
            _ if classes.contains(&&*first) => {
                error.help(format!("did you mean `{CLASS_PREFIX}{first}`?"))
            }
            Some(nearest) => {
                error.help(format!("did you mean `{nearest}`? Operands are not matched"))
            }
            None => error
                .help("give a mnemonic as `asmgate disasm` prints it; operands are not matched"),
        })
    }

    pub fn glob(&self, glob: &str) -> Result<()> {
        Glob::new(glob).map(drop).map_err(|error| {
            Error::new(format!("`{}` is not a valid glob: {}", text::escape(glob), error))
        })
    }

    fn arches(&self) -> impl Iterator<Item = Arch> {
        Arch::ALL.into_iter().filter(|&arch| self.contract.arch.is_none_or(|only| only == arch))
    }

    pub fn error(&self, key: &str, message: &str) -> Error {
        Error::new(message).at(self.contract.origin.key(key))
    }
}
