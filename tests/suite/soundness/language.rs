//! How each language spells a function, and how its compilers are run.

use fastrand::Rng;

use crate::suite::support::{Arch, clang, gnu, rustc};

const LEVELS: [&str; 8] = ["-O2", "-O0", "-O3", "-Os", "-O1", "-O2", "-O3 -funroll-loops", "-Oz"];

const OPTIONS: [&str; 6] =
    ["", "", "-fno-plt", "-ffunction-sections", "-fstack-protector-all", "-fno-omit-frame-pointer"];

const RUST_LEVELS: [&str; 6] = ["3", "2", "3", "1", "s", "z"];

/// The files in `tests/fixtures/soundness` that generated sources include.
pub const HEADERS: [&str; 4] = ["subject.h", "loops.h", "loops.hpp", "loops.rs"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    C,
    Cpp,
    Rust,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Language::C => "c",
            Language::Cpp => "cc",
            Language::Rust => "rs",
        }
    }

    pub fn preamble(self) -> &'static str {
        match self {
            Language::C => "#include \"loops.h\"\n",
            Language::Cpp => "#include \"loops.hpp\"\n",
            Language::Rust => "#![no_std]\n#![allow(unused)]\ninclude!(\"loops.rs\");\n",
        }
    }

    /// With `is_specialised`, `NAME_entry` calls it with constants, so that gcc may clone it.
    pub fn function(self, name: &str, body: &str, is_specialised: bool) -> String {
        let linkage = if self == Language::Cpp { "extern \"C\" " } else { "" };
        match self {
            Language::Rust => format!(
                "#[unsafe(no_mangle)]\npub extern \"C\" fn {name}(n: i64, mode: i64, _: usize, _: usize, size: usize) -> u64 {{\n    {body}\n}}\n"
            ),
            _ if is_specialised => format!(
                "{linkage}__attribute__((noinline, visibility(\"hidden\"))) u64 {name}(ARGS)\n{{\n    {body}\n}}\n\
                 {linkage}u64 {name}_entry(ARGS) {{ return {name}(n, 1, dst, src, 48); }}\n"
            ),
            _ => format!("{linkage}u64 {name}(ARGS)\n{{\n    {body}\n}}\n"),
        }
    }

    /// A command that makes an object. The compilers and levels take their turns.
    pub fn compiler(self, arch: Arch, turn: usize, rng: &mut Rng) -> String {
        let program = match (self, turn % 2) {
            (Language::Rust, _) => {
                return format!(
                    "{} --edition=2024 --target={arch}-unknown-linux-gnu -Copt-level={} \
                     -Cpanic=abort -Ccodegen-units=1 -Clto=off --crate-type=lib --crate-name=loops --emit=obj",
                    rustc().display(),
                    RUST_LEVELS[turn % RUST_LEVELS.len()]
                );
            }
            (Language::C, 0) => gnu(arch, "gcc"),
            (Language::Cpp, 0) => gnu(arch, "g++"),
            _ => clang(arch),
        };
        let level = LEVELS[turn / 2 % LEVELS.len()];
        let option = OPTIONS[rng.usize(..OPTIONS.len())];
        format!("{program} {level} {option} -fPIC -fwrapv -U_FORTIFY_SOURCE -w -c")
    }
}
