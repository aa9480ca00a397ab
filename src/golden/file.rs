//! The format of a golden file: a header of `# key: value` lines, then a stable listing.

use crate::arch::Arch;
use crate::lang::Lang;

const FIRST_LINE: &str = "# asmgate golden, format ";
const VERSION: &str = "1";
const UNKNOWN: &str = "unknown";

/// All its text is escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub function: String,
    pub arch: Arch,
    /// Only a built-in loop has one.
    pub lang: Option<Lang>,
    pub compiler: Option<String>,
    pub flags: Option<String>,
}

impl Header {
    pub fn compiler(&self) -> &str {
        self.compiler.as_deref().unwrap_or(UNKNOWN)
    }

    pub fn write(&self) -> String {
        let fields = [
            ("function", Some(&*self.function)),
            ("arch", Some(self.arch.name())),
            ("language", self.lang.map(Lang::name)),
            ("compiler", Some(self.compiler())),
            ("flags", self.flags.as_deref()),
        ];
        let lines =
            fields.into_iter().filter_map(|(key, value)| Some(format!("# {key}: {}\n", value?)));
        format!("{FIRST_LINE}{VERSION}\n{}\n", lines.collect::<String>())
    }

    /// The error says what is wrong with `text`.
    pub fn read(text: &str) -> Result<Header, String> {
        match text.lines().next().and_then(|line| line.strip_prefix(FIRST_LINE)).map(str::trim) {
            Some(VERSION) => {}
            Some(other) => {
                return Err(format!(
                    "it has format {other}, and this asmgate reads format {VERSION}"
                ));
            }
            None => return Err(format!("it does not start with `{FIRST_LINE}{VERSION}`")),
        }
        let field = |key: &str| {
            let mut fields = text.lines().map_while(|line| line.strip_prefix("# "));
            fields.find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
        };
        let required = |key| field(key).ok_or_else(|| format!("its header has no `{key}` line"));
        let arch = required("arch")?;
        Ok(Header {
            function: required("function")?.to_owned(),
            arch: (Arch::ALL.into_iter().find(|known| known.name() == arch))
                .ok_or_else(|| format!("`{arch}` is no architecture"))?,
            lang: Lang::ALL.into_iter().find(|known| Some(known.name()) == field("language")),
            compiler: Some(required("compiler")?)
                .filter(|&name| name != UNKNOWN)
                .map(str::to_owned),
            flags: field("flags").map(str::to_owned),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_reads_back_whatever_its_line_endings() {
        let header = Header {
            function: "a::b(int)".to_owned(),
            arch: Arch::Aarch64,
            lang: Some(Lang::Rust),
            compiler: None,
            flags: Some("-O".to_owned()),
        };
        for text in [header.write(), header.write().replace('\n', "\r\n")] {
            assert_eq!(Header::read(&text).as_ref(), Ok(&header));
        }
        let newer = header.write().replace("format 1", "format 2");
        assert!(Header::read(&newer).unwrap_err().contains("it has format 2"));
    }
}
