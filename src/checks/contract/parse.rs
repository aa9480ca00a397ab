//! The contracts file, read into contracts. Every mistake is shown where it was made.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::rules::Keyword;
use super::{Contract, validate};
use crate::base::arch::Arch;
use crate::base::error::{Error, Location, Result, SourceText};
use crate::base::order::Order;
use crate::base::text;
use crate::checks::keys::{Field, KEYS};

const VERSION: usize = 1;

const TOP_KEYS: [&str; 2] = ["version", "contract"];

/// The keys that say which code a contract is about.
const SUBJECT_KEYS: [&str; 7] =
    ["file", "target", "package", "function", "except", "arch", "golden"];

fn contract_keys() -> Vec<&'static str> {
    SUBJECT_KEYS.into_iter().chain(KEYS.map(|key| key.name)).collect()
}

type TomlKey<'a> = Spanned<DeString<'a>>;
type TomlValue<'a> = Spanned<DeValue<'a>>;

/// Reads and validates the text of a contracts file, which errors call `name`.
/// There is at least one contract in the result.
pub(crate) fn parse(name: &str, text: &str) -> Result<Vec<Contract>> {
    Reader { source: Arc::new(SourceText { name: name.into(), text: text.into() }) }.file(text)
}

struct Reader {
    source: Arc<SourceText>,
}

impl Reader {
    fn file(&self, text: &str) -> Result<Vec<Contract>> {
        let document = DeTable::parse(text).map_err(|error| self.syntax_error(&error))?;
        let document = document.get_ref();
        // The version comes first: a newer file's new keys are not mistakes.
        let version = document.get("version");
        version.map(|version| self.version(version)).transpose()?;
        for (key, _) in in_order(document) {
            self.top_key(key)?;
        }
        if version.is_none() {
            let error = self.error(0..0, "the contracts file has no `version`");
            return Err(error.help(format!("start it with `version = {VERSION}`")));
        }
        let tables = document.get("contract").map(|value| self.tables(value)).transpose()?;
        match tables.unwrap_or_default() {
            [] => Err(Error::new(format!("{} holds no contract", self.source.name))
                .help("add a `[[contract]]` with `file`, `function` and what must hold")),
            tables => tables.iter().map(|table| self.contract(table)).collect(),
        }
    }

    fn syntax_error(&self, cause: &toml::de::Error) -> Error {
        let span = cause.span().unwrap_or(0..0);
        let culprit = self.source.text.get(span.start..).and_then(|rest| rest.chars().next());
        let error = self.error(span, format!("invalid TOML: {}", cause.message()));
        // Text pasted from a web page or a word processor looks right, and is not.
        match culprit.filter(|character| !character.is_ascii()) {
            Some('“' | '”' | '‘' | '’') => error.help("use straight quotes"),
            Some(space) if space.is_whitespace() => {
                error.help(format!("replace U+{:04X} with an ordinary space", u32::from(space)))
            }
            _ => error,
        }
    }

    fn version(&self, value: &TomlValue<'_>) -> Result<()> {
        match self.number("version", value)? {
            VERSION => Ok(()),
            other => {
                let message = format!("this asmgate reads version {VERSION}, not version {other}");
                let help = if other > VERSION { "upgrade asmgate" } else { "write `version = 1`" };
                Err(self.error(value.span(), message).help(help))
            }
        }
    }

    fn top_key(&self, key: &TomlKey<'_>) -> Result<()> {
        if contract_keys().contains(&key.get_ref().as_ref()) {
            let error = self.error(key.span(), format!("`{key}` is outside any contract"));
            return Err(error.help("put a `[[contract]]` line above it"));
        }
        self.known(key, &TOP_KEYS).map(drop)
    }

    fn tables<'v, 'a>(&self, value: &'v TomlValue<'a>) -> Result<&'v [TomlValue<'a>]> {
        match value.get_ref() {
            DeValue::Array(tables) => Ok(tables),
            _ => Err(self.not_a_contract(value)),
        }
    }

    fn not_a_contract(&self, value: &TomlValue<'_>) -> Error {
        self.error(value.span(), "`contract` must be a list of tables")
            .help("start each contract with `[[contract]]`, in double brackets")
    }

    fn contract(&self, value: &TomlValue<'_>) -> Result<Contract> {
        let table = value.get_ref().as_table().ok_or_else(|| self.not_a_contract(value))?;
        let mut contract = Contract::default();
        contract.origin.header = Some(self.locate(value.span()));
        for (key, value) in in_order(table) {
            let key = self.known(key, &contract_keys())?;
            self.set(&mut contract, key, value)?;
            let locations = items(value).iter().map(|item| (key, self.locate(item.span())));
            contract.origin.values.extend(locations);
        }
        for (key, example) in [("file", "build/loops.o"), ("function", "loop_pread")] {
            let is_optional = if key == "file" {
                contract.is_of_package()
            } else {
                contract.rules.suit_whole_files()
            };
            if !(table.contains_key(key) || is_optional) {
                let error = self.error(value.span(), format!("the contract has no `{key}`"));
                return Err(error.help(format!("add a line such as `{key} = \"{example}\"`")));
            }
        }
        if table.contains_key("file") && contract.is_of_package() {
            let error =
                Error::new("a contract names a `file` or a target of cargo's, and not both");
            return Err(error.at(contract.origin.key("file")));
        }
        validate(&contract)?;
        Ok(contract.limited_by_level())
    }

    fn set(&self, contract: &mut Contract, key: &str, value: &TomlValue<'_>) -> Result<()> {
        let rules = &mut contract.rules;
        match (key, KEYS.iter().find(|known| known.name == key).map(|known| &known.field)) {
            (_, Some(Field::Strings(field))) => {
                for item in self.list(key, value)? {
                    field(rules).push(self.string(key, item)?);
                }
            }
            (_, Some(Field::Text(field))) => *field(rules) = Some(self.string(key, value)?),
            (_, Some(Field::Number(field))) => *field(rules) = Some(self.number(key, value)?),
            (_, Some(&Field::Switch { field, when_true })) => {
                *field(rules) = Some(self.switch(key, value)?.unwrap_or(when_true));
            }
            (_, Some(&Field::Words { words, is_list, add })) => {
                for item in
                    if is_list { self.list(key, value)? } else { std::slice::from_ref(value) }
                {
                    add(rules, self.word(key, item, &words())?);
                }
            }
            ("file", None) => contract.file = self.string(key, value)?,
            ("target", None) => contract.target = Some(self.target(value)?),
            ("package", None) => contract.package = Some(self.string(key, value)?),
            ("golden", None) => {
                let is_on = value.get_ref().as_bool();
                contract.is_for_golden =
                    is_on.ok_or_else(|| self.wrong_type(key, value, "`true`"))?;
            }
            ("function", None) => contract.function = self.string(key, value)?,
            ("except", None) => {
                for item in self.list(key, value)? {
                    contract.except.push(self.string(key, item)?);
                }
            }
            (_, None) => contract.arch = Some(Arch::ALL[self.word(key, value, &Arch::words())?]),
        }
        Ok(())
    }

    fn target(&self, value: &TomlValue<'_>) -> Result<String> {
        let target = self.string("target", value)?;
        match target.split_once(':') {
            None if target == "lib" => Ok(target),
            Some(("bin" | "bench" | "example" | "test", name)) if !name.is_empty() => Ok(target),
            _ => Err(self
                .error(value.span(), format!("`target` cannot be `{}`", text::escape(&target)))
                .help("write `lib`, `bin:NAME`, `bench:NAME`, `example:NAME` or `test:NAME`")),
        }
    }

    fn known(&self, key: &TomlKey<'_>, keys: &[&'static str]) -> Result<&'static str> {
        let name: &str = key.get_ref();
        keys.iter().copied().find(|known| *known == name).ok_or_else(|| {
            let message = format!("unknown key `{}`", text::escape(name));
            self.error(key.span(), message).help(suggest(name, keys))
        })
    }

    /// One item, or a list of them.
    fn list<'v, 'a>(&self, key: &str, value: &'v TomlValue<'a>) -> Result<&'v [TomlValue<'a>]> {
        match items(value) {
            [] => Err(self
                .error(value.span(), format!("`{key}` is an empty list, which asserts nothing"))
                .help("name something, or remove the key")),
            items => Ok(items),
        }
    }

    fn string(&self, key: &str, value: &TomlValue<'_>) -> Result<String> {
        match value.get_ref().as_str() {
            Some("") => Err(self.error(value.span(), format!("`{key}` is empty"))),
            Some(text) => Ok(text.to_owned()),
            None => Err(self.wrong_type(key, value, "a string")),
        }
    }

    /// The index of the value among `words`.
    fn word(&self, key: &str, value: &TomlValue<'_>, words: &[&str]) -> Result<usize> {
        let word = self.string(key, value)?;
        words.iter().position(|known| *known == word).ok_or_else(|| {
            let message = format!("`{key}` cannot be `{}`", text::escape(&word));
            self.error(value.span(), message).help(suggest(&word, words))
        })
    }

    fn number(&self, key: &str, value: &TomlValue<'_>) -> Result<usize> {
        let integer = value.get_ref().as_integer();
        let integer = integer.ok_or_else(|| self.wrong_type(key, value, "a whole number"))?;
        usize::from_str_radix(integer.as_str(), integer.radix()).map_err(|_| {
            let fault = if integer.as_str().starts_with('-') { "negative" } else { "too large" };
            self.error(value.span(), format!("`{key}` is {fault}"))
        })
    }

    /// A number, or `None` for `true`.
    fn switch(&self, key: &str, value: &TomlValue<'_>) -> Result<Option<usize>> {
        match value.get_ref() {
            DeValue::Boolean(true) => Ok(None),
            DeValue::Boolean(false) => Err(self
                .error(value.span(), format!("`{key} = false` asserts nothing"))
                .help("remove the key")),
            DeValue::Integer(_) => self.number(key, value).map(Some),
            _ => Err(self.wrong_type(key, value, "`true` or a whole number")),
        }
    }

    fn wrong_type(&self, key: &str, value: &TomlValue<'_>, wanted: &str) -> Error {
        let found = value.get_ref().type_str();
        let article = if found.starts_with(['a', 'i']) { "an" } else { "a" };
        self.error(value.span(), format!("`{key}` takes {wanted}, not {article} {found}"))
    }

    fn locate(&self, span: Range<usize>) -> Location {
        Location { source: Arc::clone(&self.source), span }
    }

    fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        Error::new(message).at(self.locate(span))
    }
}

/// A table's entries as they were written, so that the first mistake is the one reported.
fn in_order<'t, 'a>(table: &'t DeTable<'a>) -> Vec<(&'t TomlKey<'a>, &'t TomlValue<'a>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.order_by_key(|(key, _)| key.span().start);
    entries
}

fn items<'v, 'a>(value: &'v TomlValue<'a>) -> &'v [TomlValue<'a>] {
    match value.get_ref() {
        DeValue::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

fn suggest(word: &str, known: &[&str]) -> String {
    match text::nearest(word, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}
