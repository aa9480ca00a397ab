//! The loops of `tests/fixtures/corpus`, built many ways. A case whose label depends on the
//! compiler is run against stubs to find it.

use std::fs;
use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::Value;

use super::result_of;
use crate::suite::support::{ARCHES, Arch, Sandbox, clang, fixture, gnu, rustc};

const C_FLAGS: [&str; 7] = [
    "-O0",
    "-O1",
    "-O3",
    "-Os",
    "-O2 -fPIC -fno-plt",
    "-O0 -ffunction-sections",
    "-O2 -fstack-protector-all",
];

struct Case {
    path: PathBuf,
    source: String,
}

impl Case {
    fn all() -> Vec<Case> {
        let entries = fs::read_dir(fixture("corpus/cases")).unwrap();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let read = |path: PathBuf| Case { source: fs::read_to_string(&path).unwrap(), path };
        paths.into_iter().map(read).collect()
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.source.lines().find_map(|line| line.strip_prefix(&format!("// {name}: ")))
    }

    fn is_in(&self, language: &str) -> bool {
        self.path.extension().unwrap() == language
    }

    /// Its verdict if every build has the same one.
    fn fixed_label(&self) -> Option<&str> {
        let labels = self.field("expect").unwrap();
        match (labels.contains("pass"), labels.contains("fail")) {
            (true, true) => None,
            (is_honest, _) => Some(if is_honest { "pass" } else { "fail" }),
        }
    }

    /// Compiler command lines. The cases take the less usual flags in turn.
    fn builds(&self, index: usize, arch: Arch) -> Vec<String> {
        if self.is_in("rs") {
            let rustc = format!("{} --target={arch}-unknown-linux-gnu", rustc().display());
            let flags = "--edition=2021 --crate-type=lib --emit=obj -Cpanic=abort";
            return ["3", "1", "s"]
                .map(|level| format!("{rustc} {flags} -Copt-level={level}"))
                .into();
        }
        let gcc = gnu(arch, "gcc");
        if self.is_in("S") {
            return vec![format!("{gcc} -I. -c")];
        }
        let usual = self.field("also").unwrap_or("-O2");
        let (first, second) =
            if index.is_multiple_of(2) { (gcc, clang(arch)) } else { (clang(arch), gcc) };
        let turn = index + 3 * usize::from(arch == Arch::Aarch64);
        let mut builds = vec![
            format!("{first} {usual} -I. -c"),
            format!("{second} {} -I. -c", C_FLAGS[turn % C_FLAGS.len()]),
        ];
        builds.extend(self.field("also").map(|flags| format!("{second} {flags} -I. -c")));
        builds
    }

    /// What running `case.o` shows.
    fn run(&self, sandbox: &Sandbox, arch: Arch) -> String {
        let [calls, fold] = ["calls", "fold"].map(|name| self.field(name).unwrap());
        let flags = "-O2 -Wall -Wextra -Werror -fno-builtin -fzero-call-used-regs=all -static";
        let sources = "case.o label.c support.c -o label";
        sandbox.tool(&format!("{} {flags} -Wl,--wrap={calls} {sources}", gnu(arch, "gcc")));
        let is_native = arch.name() == std::env::consts::ARCH;
        let emulator = if is_native { "env".to_owned() } else { format!("qemu-{arch}") };
        let stubs = self.field("stubs").unwrap_or("steady");
        let finding = sandbox.tool(&format!("{emulator} ./label {fold} {stubs}"));
        finding.trim().split(':').next().unwrap().to_owned()
    }

    /// A complaint, if this build's verdict is not its label, or its listing has other loops than
    /// its proof.
    fn judge(&self, compiler: &str, arch: Arch) -> Option<String> {
        let sandbox = Sandbox::new();
        let name = self.path.file_name().unwrap().to_str().unwrap();
        sandbox.write(name, &self.source);
        for part in ["case.h", "label.c", "support.c"] {
            fs::copy(fixture("corpus").join(part), sandbox.path(part)).unwrap();
        }
        sandbox.tool(&format!("{compiler} {name} -o case.o"));
        let label = self.fixed_label().map_or_else(|| self.run(&sandbox, arch), str::to_owned);
        let [calls, fold] = ["calls", "fold"].map(|name| self.field(name).unwrap());
        let result =
            result_of(&sandbox, "case.o", "subject", &format!("--calls {calls} --fold {fold}"));
        let verdict = result["verdict"].as_str().unwrap();
        let is_right = verdict == label || Some(verdict) == self.field("may be");
        let (drawn, proved) = (drawn_in_loops(&sandbox), proved_in_loops(&sandbox));
        if drawn != proved {
            return Some(format!("{compiler} {name}: loops of {drawn} drawn, of {proved} proved"));
        }
        (!is_right).then(|| format!("{compiler} {name}: {verdict}, not {label}"))
    }
}

/// How many instructions the subject's listing puts in some loop.
fn drawn_in_loops(sandbox: &Sandbox) -> u64 {
    let listing = sandbox.run("disasm case.o --function subject --format json").json();
    let loops = listing["functions"][0]["loops"].as_array().unwrap();
    let number = |value: &Value| value.as_u64().unwrap();
    let size = |found: &Value| number(&found["instructions"]);
    let is_inside = |inner: &Value, outer: &Value| {
        let holds_header = |range: &Value| {
            (number(&range[0])..number(&range[1])).contains(&number(&inner["header"]))
        };
        size(inner) < size(outer) && outer["ranges"].as_array().unwrap().iter().any(holds_header)
    };
    loops.iter().filter(|inner| !loops.iter().any(|outer| is_inside(inner, outer))).map(size).sum()
}

fn proved_in_loops(sandbox: &Sandbox) -> u64 {
    let result = result_of(sandbox, "case.o", "subject", "--scope loop --max-instructions 100000");
    let message = result["checks"][0]["message"].as_str().unwrap();
    let count = message.strip_prefix("its loops have ").and_then(|rest| rest.split(' ').next());
    count.map_or(0, |count| count.parse().unwrap())
}

fn judge_all(builds: impl Fn(&Case, usize, Arch) -> Vec<String> + Sync) {
    let cases = Case::all();
    let jobs: Vec<(&Case, Arch, String)> = (cases.iter().enumerate())
        .flat_map(|(index, case)| ARCHES.map(|arch| (case, index, arch)))
        .flat_map(|(case, index, arch)| {
            builds(case, index, arch).into_iter().map(move |build| (case, arch, build))
        })
        .collect();
    assert!(jobs.len() > cases.len());
    let complaints: Vec<String> =
        jobs.par_iter().filter_map(|(case, arch, build)| case.judge(build, *arch)).collect();
    assert!(complaints.is_empty(), "{complaints:#?}");
}

#[test]
fn every_build_gets_its_label() {
    judge_all(Case::builds);
}

/// Mach-O cannot be run here, so this takes the cases whose label no compiler changes.
#[test]
fn mach_o_gets_the_same_verdicts() {
    judge_all(|case, index, arch| {
        let level = ["-O2", "-O0", "-Os"][(index + usize::from(arch == Arch::Aarch64)) % 3];
        let build = format!("clang-19 --target={arch}-apple-macos11 -nostdlibinc {level} -I. -c");
        (case.is_in("c") && case.fixed_label().is_some()).then_some(build).into_iter().collect()
    });
}
