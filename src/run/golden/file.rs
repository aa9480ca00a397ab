//! The format of a golden file: a header of `# key: value` lines, then a stable listing.

use crate::base::arch::Arch;
use crate::base::lang::Lang;
use crate::view::listing::Edition;

const FIRST_LINE: &str = "# asmgate golden, format ";
const UNKNOWN: &str = "unknown";

/// A format's number is that of its listing's edition, from 1.
fn number(edition: Edition) -> String {
    (edition as u8 + 1).to_string()
}

/// All its text is escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub edition: Edition,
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
        let version = number(self.edition);
        format!("{FIRST_LINE}{version}\n{}\n", lines.collect::<String>())
    }

    /// The error says what is wrong with `text`.
    pub fn read(text: &str) -> Result<Header, String> {
        let version = text.lines().next().and_then(|line| line.strip_prefix(FIRST_LINE));
        let version =
            version.ok_or_else(|| format!("it does not start with `{FIRST_LINE}N`"))?.trim();
        let edition =
            Edition::ALL.into_iter().find(|&it| number(it) == version).ok_or_else(|| {
                let latest = number(Edition::LATEST);
                format!("it has format {version}, and this asmgate reads formats 1 to {latest}")
            })?;
        let field = |key: &str| {
            let mut fields = text.lines().map_while(|line| line.strip_prefix("# "));
            fields.find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
        };
        let required = |key| field(key).ok_or_else(|| format!("its header has no `{key}` line"));
        let arch = required("arch")?;
        Ok(Header {
            edition,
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
            edition: Edition::LATEST,
            function: "a::b(int)".to_owned(),
            arch: Arch::Aarch64,
            lang: Some(Lang::Rust),
            compiler: None,
            flags: Some("-O".to_owned()),
        };
        for text in [header.write(), header.write().replace('\n', "\r\n")] {
            assert_eq!(Header::read(&text).as_ref(), Ok(&header));
        }
        let newer = header.write().replace("format 7", "format 8");
        assert!(Header::read(&newer).unwrap_err().contains("it has format 8"));
    }
}
