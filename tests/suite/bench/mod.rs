//! `asmgate bench`, run as a user would. No test here judges a time.

mod endings;
mod gate;
mod results;

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::support::*;

const QUICK: &str = "--quick --reps 1";

/// `asmgate bench ARGUMENTS`, with `tmp` in the sandbox for its temporary files.
fn bench(sandbox: &Sandbox, arguments: &str) -> Command {
    bench_by(sandbox, &[ASMGATE], arguments)
}

/// The same, where `launcher` is the words before `bench`.
fn bench_by(sandbox: &Sandbox, launcher: &[&str], arguments: &str) -> Command {
    fs::create_dir_all(sandbox.path("tmp")).unwrap();
    let mut command = sandbox.command(launcher[0]);
    command.args(&launcher[1..]).arg("bench").args(arguments.split_whitespace());
    command.env("TMPDIR", sandbox.path("tmp"));
    command
}

fn build(sandbox: &Sandbox, source: &str, flags: &str, name: &str) {
    let source = fs::read_to_string(fixture(source)).unwrap();
    sandbox.compile(&format!("gcc -O2 -Wall -Wextra -Werror {flags}"), "c", name, &source);
}

/// The names in a folder of the sandbox, sorted. A missing folder has none.
fn names_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The members of `document[list]` that have this name.
fn named<'a>(document: &'a Value, list: &str, name: &str) -> Vec<&'a Value> {
    document[list].as_array().unwrap().iter().filter(|item| item["name"] == name).collect()
}

/// A process that is killed when its test ends, even by a failed assertion.
struct Background(std::process::Child);

impl Background {
    fn start(command: &mut Command) -> Background {
        Background(command.spawn().unwrap())
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the process is this test's own child.
        assert_eq!(unsafe { libc::kill(self.0.id() as i32, signal) }, 0);
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
