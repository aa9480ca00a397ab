//! Tests of loading, on files that the real compilers and linkers make.

mod bad_input;
mod containers;
mod debug_info;
mod extents;
mod linked;
mod missing;
mod names;
mod objects;
mod trace;

use std::path::PathBuf;
use std::process::Command;

use super::{Image, Input, NamePattern};
use crate::base::arch::Arch;

/// A temporary folder that starts with the fixtures in it.
struct Workshop(tempfile::TempDir);

impl Workshop {
    fn new() -> Workshop {
        let shop = Workshop(tempfile::tempdir().unwrap());
        shop.write("references.c", include_str!("../../../tests/fixtures/image/references.c"));
        shop.write("inlined.c", include_str!("../../../tests/fixtures/image/inlined.c"));
        shop.write("names.cpp", include_str!("../../../tests/fixtures/image/names.cpp"));
        shop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Runs a command line, split at spaces, that must succeed. Returns its output.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let words: Vec<&str> = line.split_whitespace().collect();
        let output = Command::new(words[0]).args(&words[1..]).current_dir(self.0.path()).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn open(&self, name: &str) -> Input {
        Input::open(&self.path(name)).unwrap()
    }

    /// Runs a compiler or linker with `-o out`, and opens the result.
    #[track_caller]
    fn build(&self, line: &str) -> Input {
        println!("{line}");
        self.run(&format!("{line} -o out"));
        self.open("out")
    }

    #[track_caller]
    fn assemble(&self, compiler: &str, source: &str) -> Input {
        self.write("source.s", format!("{source}\n"));
        self.build(&format!("{compiler} -c source.s"))
    }

    /// Why the file cannot be loaded.
    #[track_caller]
    fn refusal(&self, name: &str) -> String {
        let loaded = Input::open(&self.path(name)).and_then(|input| input.images().map(drop));
        loaded.expect_err(name).to_string()
    }
}

fn gcc(arch: Arch) -> String {
    format!("{arch}-linux-gnu-gcc")
}

fn clang(arch: Arch) -> String {
    format!("clang-19 --target={arch}-linux-gnu")
}

fn apple_name(arch: Arch) -> &'static str {
    if arch == Arch::Aarch64 { "arm64" } else { "x86_64" }
}

fn apple_clang(arch: Arch) -> String {
    format!("clang-19 --target={}-apple-macos12 -fomit-frame-pointer", apple_name(arch))
}

fn apple_linker(arch: Arch) -> String {
    let arch = apple_name(arch);
    format!("ld64.lld-19 -arch {arch} -platform_version macos 12 12 -undefined dynamic_lookup")
}

#[track_caller]
fn only_image(input: &Input) -> Image<'_> {
    let mut images = input.images().unwrap();
    assert_eq!(images.len(), 1);
    images.remove(0)
}

/// The address of the code or data with this symbol.
#[track_caller]
fn address(image: &Image<'_>, name: &str) -> u64 {
    let symbol = image.symbols.all().iter().find(|symbol| image.symbols.name(symbol) == name);
    symbol.unwrap_or_else(|| panic!("no symbol {name}")).address
}

/// The demangled names that the pattern finds, sorted.
fn found(image: &Image<'_>, pattern: &str) -> Vec<String> {
    let matches = image.find(&NamePattern::new(pattern));
    let mut names: Vec<_> = matches.iter().map(|found| super::demangle(&found.name)).collect();
    names.sort();
    names
}

/// `name` or `name+offset`.
fn describe(image: &Image<'_>, address: u64) -> String {
    match image.symbol_containing(address) {
        Some((name, 0)) => name.into_owned(),
        Some((name, offset)) => format!("{name}+{offset}"),
        None => format!("{address:#x}"),
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

#[test]
fn images_can_be_shared_among_threads() {
    let shop = Workshop::new();
    let input = shop.build("gcc -O2 -c references.c");
    let image = only_image(&input);
    let count = std::thread::scope(|scope| scope.spawn(|| image.functions().len()).join().unwrap());
    assert_eq!(count, 12);
}
