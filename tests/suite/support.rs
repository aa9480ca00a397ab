//! A temporary folder in which a test compiles code and runs asmgate. A missing tool fails the
//! test and names the script that installs it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use asmgate::Arch;
use tempfile::TempDir;

pub const ARCHES: [Arch; 2] = [Arch::X86_64, Arch::Aarch64];

pub const ASMGATE: &str = env!("CARGO_BIN_EXE_asmgate");

/// The path of something in `tests/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A GNU tool for `arch`: `gcc`, `g++`, `ar`, `strip`, `objdump`.
pub fn gnu(arch: Arch, tool: &str) -> String {
    format!("{arch}-linux-gnu-{tool}")
}

/// clang for Linux on `arch`, as words for [`Sandbox::tool`].
pub fn clang(arch: Arch) -> String {
    format!("clang-19 --target={arch}-linux-gnu")
}

/// The compiler with both targets: the pinned one if it is set up, or else the one on the path.
pub fn rustc() -> PathBuf {
    let pinned = Path::new(env!("CARGO_MANIFEST_DIR")).join(".toolchain/bin/rustc");
    if pinned.exists() { pinned } else { "rustc".into() }
}

/// Where the packages that tests build share their dependencies.
pub fn packages_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("audit")
}

/// Has cargo build there, with none of the flags that this test run was built with.
pub fn for_other_packages(command: &mut Command) -> &mut Command {
    for variable in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CLICOLOR_FORCE"] {
        command.env_remove(variable);
    }
    command.env("CARGO_TARGET_DIR", packages_target())
}

pub struct Sandbox {
    folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox { folder: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, and the folders that it is in.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A command that runs in this folder, unaffected by the caller's choice of colour.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        for variable in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE"] {
            command.env_remove(variable);
        }
        command
    }

    /// Runs asmgate with these arguments, split at spaces.
    pub fn run(&self, arguments: &str) -> Run {
        Run::of(self.command(ASMGATE).args(arguments.split_whitespace()))
    }

    /// Runs a command line, split at spaces, that must succeed. Returns its standard output.
    #[track_caller]
    pub fn tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        Run::of(self.command(words.next().unwrap()).args(words)).exits(0).stdout
    }

    /// Compiles C with `gcc -O2` into the object `name`.
    #[track_caller]
    pub fn c(&self, arch: Arch, name: &str, source: &str) -> PathBuf {
        self.compile(&format!("{} -O2 -c", gnu(arch, "gcc")), "c", name, source)
    }

    /// Assembles into the object `name`. x86_64 is in Intel syntax.
    #[track_caller]
    pub fn asm(&self, arch: Arch, name: &str, source: &str) -> PathBuf {
        let syntax = if arch == Arch::X86_64 { ".intel_syntax noprefix\n" } else { "" };
        self.compile(&format!("{} -c", gnu(arch, "gcc")), "s", name, &format!("{syntax}{source}\n"))
    }

    /// Compiles a Rust library, optimised, into the object `name`.
    #[track_caller]
    pub fn rust(&self, arch: Arch, name: &str, source: &str) -> PathBuf {
        self.write("source.rs", source);
        let flags = "source.rs --edition=2024 -O -Cpanic=abort --crate-type=lib --emit=obj";
        let target = format!("--target={arch}-unknown-linux-gnu");
        Run::of(self.command(rustc()).args(flags.split(' ')).args([&target, "-o", name])).exits(0);
        self.path(name)
    }

    /// Saves `source` as `NAME.EXTENSION`, and runs `COMPILER NAME.EXTENSION -o NAME`.
    #[track_caller]
    pub fn compile(&self, compiler: &str, extension: &str, name: &str, source: &str) -> PathBuf {
        self.write(&format!("{name}.{extension}"), source);
        self.tool(&format!("{compiler} {name}.{extension} -o {name}"));
        self.path(name)
    }
}

/// A finished process. The assertions chain, and show the whole output when they fail.
pub struct Run {
    command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn of(command: &mut Command) -> Run {
        let output = match command.output() {
            Ok(output) => output,
            Err(error) => panic!("cannot run {command:?}: {error}; ci/setup installs the tools"),
        };
        Run {
            command: format!("{command:?}"),
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        let holds = self.code == Some(code);
        self.expect(holds, &format!("exit code {code}"))
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Run {
        let holds = self.stdout.contains(text);
        self.expect(holds, &format!("{text:?} on standard output"))
    }

    #[track_caller]
    pub fn stdout_lacks(self, text: &str) -> Run {
        let holds = !self.stdout.contains(text);
        self.expect(holds, &format!("no {text:?} on standard output"))
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Run {
        let holds = self.stderr.contains(text);
        self.expect(holds, &format!("{text:?} on standard error"))
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        let document = serde_json::from_str(&self.stdout);
        self.expect(document.is_ok(), "one JSON document");
        document.unwrap()
    }

    #[track_caller]
    fn expect(self, holds: bool, what: &str) -> Run {
        let Run { command, code, stdout, stderr } = &self;
        assert!(holds, "expected {what} from {command}\nexit: {code:?}\n{stdout}\n{stderr}");
        self
    }
}
