//! Compiles the built-in loops in `csrc/` for both architectures, and links in the host's.
//!
//! They are for macOS in a build for macOS, and otherwise for Linux. `ASMGATE_LOOPS=macos` gives
//! any build the former, with no `bench`, so that their goldens can be made without a Mac.
//!
//! The flags are fixed here: no profile, `CFLAGS` or `RUSTFLAGS` reaches the loops. A missing cross
//! compiler skips its part of the table that `src/builtin` includes, and is watched for.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

const ARCHES: [Arch; 2] = [
    Arch {
        name: "x86_64",
        variant: "X86_64",
        elf_machine: 62,
        mach_cpu: 0x100_0007,
        debian: ("x86-64", "amd64"),
    },
    Arch {
        name: "aarch64",
        variant: "Aarch64",
        elf_machine: 183,
        mach_cpu: 0x100_000c,
        debian: ("aarch64", "arm64"),
    },
];
const C_SUITES: [&str; 8] =
    ["syscall", "trap", "fault", "switch", "stat", "ipc", "batch", "indirect"];
const RUST_SUITES: [&str; 1] = ["syscall"];

// Distributions differ in the hardening that they turn on, so it is turned off by name.
const C_FLAGS: &str = "-O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE";
// Darwin alone gives a frame even to a function that only returns.
const MACOS_C_FLAGS: &str =
    "-O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer";
const RUST_FLAGS: &str = "-C opt-level=2 -C panic=abort";
// These leave the instructions alone. Unwind tables let a stripped executable prove its loops.
const C_PLUMBING: &str = "-c -std=gnu11 -Wall -Wextra -fasynchronous-unwind-tables";
const RUST_PLUMBING: &str =
    "--edition 2021 --crate-type lib --emit obj -C codegen-units=1 -C force-unwind-tables=yes";

/// The first release with `preadv`, and the first for arm64.
const OLDEST_MACOS: &str = "11";

/// Named as in `target_os`, and as their folders in `csrc/`.
const LINUX: &str = "linux";
const MACOS: &str = "macos";

/// The operating system that the loops are for.
fn system() -> &'static str {
    let chosen = env::var("ASMGATE_LOOPS").unwrap_or_default();
    if chosen == MACOS || var("CARGO_CFG_TARGET_OS") == MACOS { MACOS } else { LINUX }
}

#[derive(Clone, Copy)]
struct Arch {
    name: &'static str,
    variant: &'static str,
    elf_machine: u16,
    mach_cpu: u32,
    /// How Debian spells it in the names of its cross compiler and its cross libc.
    debian: (&'static str, &'static str),
}

impl Arch {
    /// Whether the program being built can run this architecture's loops.
    fn is_host(self) -> bool {
        var("CARGO_CFG_TARGET_OS") == system()
            && var("CARGO_CFG_TARGET_ARCH") == self.name
            && var("CARGO_CFG_TARGET_POINTER_WIDTH") == "64"
    }

    fn triple(self) -> String {
        match system() {
            _ if self.is_host() => var("TARGET"),
            MACOS => format!("{}-apple-darwin", self.name),
            _ => format!("{}-unknown-linux-gnu", self.name),
        }
    }

    /// Apple's clang has its own name for aarch64, and takes the release from the triple.
    fn clang_triple(self) -> String {
        match system() {
            MACOS => format!("{}-apple-macos{OLDEST_MACOS}", self.name.replace("aarch64", "arm64")),
            _ => self.triple(),
        }
    }

    /// Whether an object is in the system's format, and for this architecture.
    fn owns(self, object: &[u8]) -> bool {
        let has =
            |at: usize, bytes: &[u8]| object.get(at..).is_some_and(|it| it.starts_with(bytes));
        match system() {
            MACOS => has(0, b"\xcf\xfa\xed\xfe") && has(4, &self.mach_cpu.to_le_bytes()),
            _ => has(0, b"\x7fELF") && has(18, &self.elf_machine.to_le_bytes()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lang {
    C,
    Rust,
}

impl Lang {
    fn suites(self) -> &'static [&'static str] {
        match self {
            Lang::C => &C_SUITES,
            Lang::Rust => &RUST_SUITES,
        }
    }

    fn source(self, stem: &str) -> String {
        format!("csrc/{stem}.{}", if self == Lang::C { "c" } else { "rs" })
    }

    fn flags(self) -> &'static str {
        match self {
            Lang::C if system() == MACOS => MACOS_C_FLAGS,
            Lang::C => C_FLAGS,
            Lang::Rust => RUST_FLAGS,
        }
    }
}

struct Compiler {
    arch: Arch,
    lang: Lang,
    program: Program,
    version: String,
}

/// A program with the arguments that belong to its name, as in `CC="ccache gcc"`.
#[derive(PartialEq)]
struct Program {
    path: PathBuf,
    arguments: Vec<String>,
}

impl Program {
    fn alone(path: PathBuf) -> Program {
        Program { path, arguments: Vec::new() }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments);
        command
    }
}

impl Compiler {
    fn new(arch: Arch, lang: Lang, program: Program) -> Option<Compiler> {
        let banner = run(program.command().arg("--version")).ok()?;
        let banner = banner.lines().next()?;
        // gcc opens with the name it was run by, which is `cc` here and a triple there.
        let version = match banner.split_once(" (") {
            Some((_, rest)) if lang == Lang::C && !banner.contains("clang") => {
                format!("gcc {}", rest.split_once(") ")?.1)
            }
            _ => banner.to_owned(),
        };
        Some(Compiler { arch, lang, program, version })
    }

    /// Compiles one source. A `linked` object's symbols end in `_c` or `_rust`.
    fn compile(&self, stem: &str, linked: bool) -> Result<PathBuf, String> {
        let copy = if linked { "linked" } else { self.arch.name };
        let name = format!("{stem}-{:?}-{copy}.o", self.lang).to_lowercase().replace('/', "-");
        let object = out_dir().join(name);
        let (plumbing, if_linked) = match self.lang {
            Lang::C => (C_PLUMBING, "-DLINKED"),
            Lang::Rust => (RUST_PLUMBING, "--cfg=linked"),
        };
        let mut command = self.program.command();
        command.args(self.lang.flags().split(' ')).args(plumbing.split(' '));
        if self.lang == Lang::Rust {
            command.arg(format!("--target={}", self.arch.triple()));
        } else if self.version.contains("clang") {
            command.arg(format!("--target={}", self.arch.clang_triple()));
        }
        command.args(linked.then_some(if_linked));
        run(command.arg(self.lang.source(stem)).arg("-o").arg(&object))?;

        let bytes = fs::read(&object).map_err(|error| error.to_string())?;
        if self.arch.owns(&bytes) {
            Ok(object)
        } else {
            let format = if system() == MACOS { "Mach-O" } else { "ELF" };
            Err(format!("it makes no {} {format} objects", self.arch.name))
        }
    }

    fn compile_suites(&self, linked: bool) -> Result<Vec<PathBuf>, String> {
        self.lang.suites().iter().map(|suite| self.compile(suite, linked)).collect()
    }
}

/// Tells cargo which paths call for a new build, those that do not exist yet among them.
///
/// Cargo takes a missing path as changed, which would make every build dirty. But it passes over a
/// dangling link in a watched folder, until the link's target appears.
struct Watcher {
    links: PathBuf,
    count: usize,
}

impl Watcher {
    fn new() -> Watcher {
        let links = out_dir().join("awaited");
        fs::remove_dir_all(&links).ok();
        fs::create_dir(&links).expect("OUT_DIR is writable");
        Watcher { links, count: 0 }
    }

    fn watch(&mut self, path: &Path) {
        if path.exists() {
            println!("cargo::rerun-if-changed={}", path.display());
        } else if let Ok(path) = std::path::absolute(path) {
            self.count += 1;
            #[cfg(unix)]
            std::os::unix::fs::symlink(path, self.links.join(self.count.to_string())).ok();
        }
    }

    /// Watches a program where the search path has it, or else wherever it could turn up.
    fn watch_program(&mut self, program: &Path) {
        if program.components().count() > 1 {
            return self.watch(program);
        }
        let search = env::var_os("PATH").unwrap_or_default();
        let places: Vec<_> = env::split_paths(&search).map(|dir| dir.join(program)).collect();
        if let Some(found) = places.iter().find(|place| place.exists()) {
            self.watch(found);
        } else {
            println!("cargo::rerun-if-env-changed=PATH");
            places.iter().for_each(|place| self.watch(place));
        }
    }

    fn finish(self) {
        // Filling the folder was no change to it.
        let backdated = fs::File::open(&self.links)
            .and_then(|folder| folder.set_modified(SystemTime::UNIX_EPOCH));
        if backdated.is_ok() {
            println!("cargo::rerun-if-changed={}", self.links.display());
        }
    }
}

fn main() {
    println!("cargo::rerun-if-changed=csrc");
    println!("cargo::rustc-check-cfg=cfg(timed_loops)");
    println!("cargo::rerun-if-env-changed=ASMGATE_LOOPS");
    println!("cargo::rustc-env=ASMGATE_SYSTEM={}", system());
    println!("cargo::rustc-env=ASMGATE_GOLDEN_FOLDER={}", golden_folder());
    write_list("contracts.rs", &contracts());
    // A library alone has no use for the loops.
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        write_list("units.rs", "");
        return write_list("goldens.rs", "");
    }
    let mut watcher = Watcher::new();
    let mut units = String::new();
    let mut linked = Vec::new();
    for arch in ARCHES {
        for lang in [Lang::C, Lang::Rust] {
            let built = build(arch, lang, &mut watcher);
            units += &describe(arch, lang, &built);
            if arch.is_host() && env::var_os("CARGO_FEATURE_BENCH").is_some() {
                linked.extend(host_objects(built).unwrap_or_else(|error| panic!("{error}")));
            }
        }
    }
    if !linked.is_empty() {
        cc::Build::new().objects(linked).compile("asmgate_loops");
        println!("cargo::rustc-cfg=timed_loops");
    }
    write_list("units.rs", &units);
    write_list("goldens.rs", &goldens(&mut watcher));
    watcher.finish();
}

/// A compiler with an object for each suite, or why there is none.
type Built = Result<(Compiler, Vec<PathBuf>), String>;

/// Builds with the first candidate that works.
fn build(arch: Arch, lang: Lang, watcher: &mut Watcher) -> Built {
    let candidates = if lang == Lang::C { c_compilers(arch) } else { rust_compilers(arch) };
    let mut reason = format!("no {lang:?} compiler for {} was found", arch.name);
    for program in candidates {
        watcher.watch_program(&program.path);
        let Some(compiler) = Compiler::new(arch, lang, program) else { continue };
        let library = target_library(&compiler);
        match compiler.compile_suites(false) {
            Ok(objects) => return Ok((compiler, objects)),
            Err(_) if !arch.is_host() && !library.exists() => {
                watcher.watch(&library);
                reason = format!("{} has no standard library for {}", compiler.version, arch.name);
            }
            Err(error) => reason = format!("{} failed: {error}", compiler.version),
        }
    }
    Err(reason)
}

fn c_compilers(arch: Arch) -> Vec<Program> {
    let triple = arch.triple();
    let chosen = cc::Build::new().target(&triple).cargo_warnings(false).try_get_compiler();
    // The arguments that `cc` gives hold the profile's and the user's flags too, so those of the
    // variable that named the program are read again. These are `cc`'s variables, in its order.
    let side = if triple == var("HOST") { "HOST_CC" } else { "TARGET_CC" };
    let names = [
        format!("CC_{triple}"),
        format!("CC_{}", triple.replace('-', "_")),
        side.into(),
        "CC".into(),
    ];
    let named = names.iter().find_map(|name| env::var(name).ok()).unwrap_or_default();
    let mut words = named.split_whitespace().map(str::to_owned);
    let program = |tool: cc::Tool| match words.next().filter(|_| !Path::new(&named).exists()) {
        Some(first) => Program { path: first.into(), arguments: words.collect() },
        None => Program::alone(tool.path().to_owned()),
    };
    let mut programs = Vec::from_iter(chosen.ok().map(program));
    let usual =
        if system() == MACOS { "clang".into() } else { format!("{}-linux-gnu-gcc", arch.name) };
    programs.push(Program::alone(usual.into()));
    programs.dedup();
    programs
}

fn rust_compilers(arch: Arch) -> Vec<Program> {
    let variable = format!("ASMGATE_RUSTC_{}", arch.name.to_uppercase());
    println!("cargo::rerun-if-env-changed={variable}");
    let named = env::var_os(variable).filter(|name| !name.is_empty()).map(PathBuf::from);
    let pinned = Path::new(&var("CARGO_MANIFEST_DIR")).join(".toolchain/bin/rustc");
    named.into_iter().chain([pinned, var("RUSTC").into()]).map(Program::alone).collect()
}

/// Where a cross compiler's standard library appears once it is installed.
fn target_library(compiler: &Compiler) -> PathBuf {
    match compiler.lang {
        Lang::C if system() == MACOS => {
            let sdk = env::var("SDKROOT");
            let sdk =
                sdk.as_deref().unwrap_or("/Library/Developer/CommandLineTools/SDKs/MacOSX.sdk");
            Path::new(sdk).join("usr/include/unistd.h")
        }
        Lang::C => format!("/usr/{}-linux-gnu/include/unistd.h", compiler.arch.name).into(),
        Lang::Rust => {
            let sysroot = run(compiler.program.command().args(["--print", "sysroot"]));
            let rustlib = Path::new(sysroot.unwrap_or_default().trim()).join("lib/rustlib");
            rustlib.join(compiler.arch.triple())
        }
    }
}

fn remedy(arch: Arch, lang: Lang) -> String {
    let (gcc, libc) = arch.debian;
    match lang {
        Lang::C if system() == MACOS => "xcode-select --install".to_owned(),
        Lang::C if var("HOST").contains("linux") => {
            format!("apt-get install gcc-{gcc}-linux-gnu libc6-dev-{libc}-cross")
        }
        Lang::C => format!("export CC_{}_unknown_linux_gnu=<a C compiler for Linux>", arch.name),
        Lang::Rust => format!("rustup target add {}", arch.triple()),
    }
}

fn host_objects(built: Built) -> Result<Vec<PathBuf>, String> {
    let (compiler, _) = built?;
    let mut objects = compiler.compile_suites(true)?;
    if compiler.lang == Lang::C {
        objects.push(compiler.compile("timing", true)?);
        if system() == MACOS {
            objects.push(compiler.compile("macos/ports", true)?);
        }
    }
    Ok(objects)
}

/// The `Unit`s of one architecture and language, as Rust source.
fn describe(arch: Arch, lang: Lang, built: &Built) -> String {
    if let Err(reason) = built {
        let (name, remedy) = (arch.name, remedy(arch, lang));
        println!("cargo::warning=skipping the {name} {lang:?} loops: {reason}; run `{remedy}`");
    }
    let mut text = String::new();
    for (index, suite) in lang.suites().iter().enumerate() {
        let object = match built {
            Ok((compiler, objects)) => format!(
                "Ok(Object {{ bytes: include_bytes!({:?}), \
                 build: Build {{ compiler: {:?}, flags: {:?} }} }})",
                objects[index],
                compiler.version,
                lang.flags()
            ),
            Err(reason) => {
                format!("Err(Skip {{ reason: {reason:?}, remedy: {:?} }})", remedy(arch, lang))
            }
        };
        writeln!(
            text,
            "Unit {{ suite: {suite:?}, arch: Arch::{}, lang: Lang::{lang:?}, source: {:?}, \
             object: {object} }},",
            arch.variant,
            lang.source(suite),
        )
        .expect("a string takes any text");
    }
    text
}

/// Each system's files of contracts, as Rust source: a suite's shared one, then the system's own.
fn contracts() -> String {
    let mut text = String::new();
    for system in [LINUX, MACOS] {
        for suite in C_SUITES {
            for name in [format!("csrc/{suite}.toml"), format!("csrc/{system}/{suite}.toml")] {
                let path = Path::new(&var("CARGO_MANIFEST_DIR")).join(&name);
                if path.exists() {
                    text += &format!(
                        "ContractFile {{ system: {system:?}, suite: {suite:?}, name: {name:?}, \
                         text: include_str!({path:?}) }},\n"
                    );
                }
            }
        }
    }
    text
}

fn golden_folder() -> &'static str {
    if system() == MACOS { "expected-asm/macos" } else { "expected-asm" }
}

/// Each file in the system's folder of goldens with its name, as Rust source.
fn goldens(watcher: &mut Watcher) -> String {
    let folder = Path::new(&var("CARGO_MANIFEST_DIR")).join(golden_folder());
    watcher.watch(&folder);
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if path.is_file() && !name.to_string_lossy().starts_with('.') {
            entries.push(format!("({name:?}, include_str!({path:?})),\n"));
        }
    }
    entries.sort();
    entries.concat()
}

/// Runs a command for its output. It fails with the first error that the command printed.
fn run(command: &mut Command) -> Result<String, String> {
    let output = command.env("LC_ALL", "C").output().map_err(|error| error.to_string())?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        let first = complaints.lines().find(|line| line.contains("error"));
        return Err(first.map_or_else(|| output.status.to_string(), str::to_owned));
    }
    complaints.lines().for_each(|line| println!("cargo::warning={line}"));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn write_list(name: &str, items: &str) {
    fs::write(out_dir().join(name), format!("&[\n{items}]\n")).expect("OUT_DIR is writable");
}

fn out_dir() -> PathBuf {
    var("OUT_DIR").into()
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
