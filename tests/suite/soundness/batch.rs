//! One translation unit of random loops: compiled one way, run for labels, and verified.

use fastrand::Rng;

use super::grammar::{Grammar, Loop};
use crate::suite::support::{ARCHES, Arch, Sandbox, clang, fixture, gnu};

pub const LOOPS_PER_BATCH: usize = 50;

const LEVELS: [&str; 8] = ["-O2", "-O0", "-O3", "-Os", "-O1", "-O2", "-O3 -funroll-loops", "-Oz"];

const OPTIONS: [&str; 6] =
    ["", "", "-fno-plt", "-ffunction-sections", "-fstack-protector-all", "-fno-omit-frame-pointer"];

/// One loop, with what running it showed and what asmgate said.
pub struct Trial {
    pub case: Loop,
    pub compiler: String,
    pub label: String,
    pub verdict: String,
    pub messages: Vec<String>,
}

/// Holds the labeller, compiled for each architecture.
pub struct Bench {
    grammar: Grammar,
    labellers: Sandbox,
}

impl Bench {
    pub fn new() -> Bench {
        let labellers = with_header();
        for arch in ARCHES {
            let flags = "-O2 -Wall -Wextra -Werror -fno-builtin -fzero-call-used-regs=all -c";
            let source = std::fs::read_to_string(fixture("soundness/label.c")).unwrap();
            labellers.compile(&format!("{} {flags}", gnu(arch, "gcc")), "c", arch.name(), &source);
        }
        Bench { grammar: Grammar::load(), labellers }
    }

    /// Batches take the architectures, compilers and levels in turn.
    pub fn run(&self, seed: u64, batch: usize) -> Vec<Trial> {
        let mut rng = Rng::with_seed(seed << 32 | batch as u64);
        let arch = ARCHES[batch % 2];
        let program = if batch % 4 < 2 { gnu(arch, "gcc") } else { clang(arch) };
        let level = LEVELS[(batch / 4 + batch % 4 * 2) % LEVELS.len()];
        let option = OPTIONS[rng.usize(..OPTIONS.len())];
        let compiler = format!("{program} {level} {option} -fPIC -fwrapv -U_FORTIFY_SOURCE -w -c");
        let loops: Vec<Loop> = (0..LOOPS_PER_BATCH)
            .map(|index| self.grammar.draw(format!("loop_{seed}_{batch}_{index}"), &mut rng))
            .collect();

        let sandbox = with_header();
        sandbox.compile(&compiler, "c", "loops.o", &translation_unit(&loops));
        let labels = self.label(&sandbox, arch);
        let results = verify(&sandbox, arch, &loops, rng.bool());
        assert_eq!((labels.len(), results.len()), (loops.len(), loops.len()));
        let trial = |((case, label), (verdict, messages))| Trial {
            case,
            compiler: compiler.clone(),
            label,
            verdict,
            messages,
        };
        loops.into_iter().zip(labels).zip(results).map(trial).collect()
    }

    fn label(&self, sandbox: &Sandbox, arch: Arch) -> Vec<String> {
        std::fs::copy(self.labellers.path(arch.name()), sandbox.path("label.o")).unwrap();
        let wraps = "-Wl,--wrap=getppid,--wrap=pread,--wrap=memcpy,--wrap=clock_gettime";
        sandbox.tool(&format!("{} -static {wraps} loops.o label.o -o label", gnu(arch, "gcc")));
        let is_native = arch.name() == std::env::consts::ARCH;
        let emulator = if is_native { "env".to_owned() } else { format!("qemu-{arch}") };
        sandbox.tool(&format!("{emulator} ./label")).lines().map(str::to_owned).collect()
    }
}

fn with_header() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::copy(fixture("soundness/loops.h"), sandbox.path("loops.h")).unwrap();
    sandbox
}

fn translation_unit(loops: &[Loop]) -> String {
    let mut text = "#include \"loops.h\"\n".to_owned();
    text.extend(loops.iter().map(|case| case.source.as_str()));
    text += "const struct subject subjects[] = {\n";
    for Loop { name, callee, fold, source } in loops {
        let (folds_memory, tests_sign) = (*fold == "memory", source.contains("r < 0"));
        text += &format!("    {{{name}, \"{callee}\", {folds_memory}, {tests_sign}}},\n");
    }
    text + &format!("}};\nconst size_t subject_count = {};\n", loops.len())
}

/// Each loop's verdict, with the messages of its checks.
fn verify(sandbox: &Sandbox, arch: Arch, loops: &[Loop], link: bool) -> Vec<(String, Vec<String>)> {
    if link {
        sandbox.tool(&format!("{} -shared loops.o -o loops.so", gnu(arch, "gcc")));
    }
    let file = if link { "loops.so" } else { "loops.o" };
    let mut contracts = "version = 1\n".to_owned();
    for Loop { name, callee, fold, .. } in loops {
        contracts += &format!(
            "[[contract]]\nfile = '{file}'\nfunction = '{name}'\ncalls = '{callee}'\nfold = '{fold}'\n"
        );
    }
    sandbox.write("asmgate.toml", contracts);
    let report = sandbox.run("verify --format json").json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let summary = |result: &serde_json::Value| {
        let checks = result["checks"].as_array().unwrap();
        (text(&result["verdict"]), checks.iter().map(|check| text(&check["message"])).collect())
    };
    report["results"].as_array().unwrap().iter().map(summary).collect()
}
