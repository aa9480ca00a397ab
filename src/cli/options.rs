//! Options that several subcommands share.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::base::arch::Arch;
use crate::base::lang::Lang;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

/// The formats of commands that give verdicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum VerdictFormat {
    #[default]
    Text,
    Json,
    Github,
}

/// `--arch` and `--lang`.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(super) struct Targets<const ON_USE: bool = true> {
    /// Only code for this architecture
    #[arg(long, value_name = "ARCH")]
    pub arch: Option<ArchName>,

    /// Only the built-in loops written in this language
    #[arg(long, value_name = "LANG")]
    pub lang: Option<Lang>,
}

impl Targets {
    pub fn arch(&self) -> Option<Arch> {
        self.arch.map(|name| name.0)
    }

    pub fn includes(&self, arch: Arch, lang: Lang) -> bool {
        self.arch().is_none_or(|only| only == arch) && self.lang.is_none_or(|only| only == lang)
    }
}

/// Keeps clap out of the public [`Arch`].
#[derive(Clone, Copy, Debug)]
pub(super) struct ArchName(pub Arch);

impl ValueEnum for ArchName {
    fn value_variants<'a>() -> &'a [Self] {
        &[ArchName(Arch::X86_64), ArchName(Arch::Aarch64)]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let aliases: &[&str] = match self.0 {
            Arch::X86_64 => &["x86-64", "amd64"],
            Arch::Aarch64 => &["arm64"],
        };
        Some(PossibleValue::new(self.0.name()).aliases(aliases))
    }
}

impl ValueEnum for Lang {
    fn value_variants<'a>() -> &'a [Self] {
        &Lang::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

/// `--strict`.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(super) struct Strictness<const ON_USE: bool = true> {
    /// Exit with 1 if anything was skipped
    #[arg(long)]
    pub strict: bool,
}
