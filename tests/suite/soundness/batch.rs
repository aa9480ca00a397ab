//! One translation unit of random loops: compiled one way, run for labels, and verified.

use fastrand::Rng;

use super::grammar::{Grammar, Loop};
use super::language::{HEADERS, Language};
use crate::suite::support::{ARCHES, Arch, Sandbox, fixture, gnu};

pub const LOOPS_PER_BATCH: usize = 50;

/// An odd number, so that each language meets every compiler and level.
const LANGUAGES: [Language; 7] = {
    use Language::{C, Cpp, Rust};
    [C, Cpp, C, Rust, C, C, C]
};

/// One loop, with what running it showed and what asmgate said.
pub struct Trial {
    pub case: Loop,
    pub language: Language,
    pub compiler: String,
    pub label: String,
    pub verdict: String,
    pub messages: Vec<String>,
}

/// Holds the labeller, compiled for each architecture.
pub struct Bench {
    labellers: Sandbox,
}

impl Bench {
    pub fn new() -> Bench {
        let labellers = with_headers();
        for arch in ARCHES {
            let flags = "-O2 -Wall -Wextra -Werror -fno-builtin -fzero-call-used-regs=all -c";
            let source = std::fs::read_to_string(fixture("soundness/label.c")).unwrap();
            labellers.compile(&format!("{} {flags}", gnu(arch, "gcc")), "c", arch.name(), &source);
        }
        Bench { labellers }
    }

    /// Batches take the architectures, languages, compilers and levels in turn.
    pub fn run(&self, seed: u64, batch: usize) -> Vec<Trial> {
        let mut rng = Rng::with_seed(seed << 32 | batch as u64);
        let (arch, language) = (ARCHES[batch % 2], LANGUAGES[batch % LANGUAGES.len()]);
        let compiler = language.compiler(arch, batch / 2, &mut rng);
        let grammar = Grammar::load(language);
        let loops: Vec<Loop> = (0..LOOPS_PER_BATCH)
            .map(|index| grammar.draw(format!("loop_{seed}_{batch}_{index}"), &mut rng))
            .collect();

        let sandbox = with_headers();
        let mut source = language.preamble().to_owned();
        source.extend(loops.iter().map(|case| case.source.as_str()));
        sandbox.compile(&compiler, language.extension(), "loops.o", &source);
        let labels = self.label(&sandbox, arch, language, &loops);
        let results = verify(&sandbox, arch, &loops, rng.bool());
        assert_eq!(labels.len(), loops.len());
        let trial = |((case, label), (verdict, messages))| Trial {
            case,
            language,
            compiler: compiler.clone(),
            label,
            verdict,
            messages,
        };
        loops.into_iter().zip(labels).zip(results).map(trial).collect()
    }

    fn label(
        &self,
        sandbox: &Sandbox,
        arch: Arch,
        language: Language,
        loops: &[Loop],
    ) -> Vec<String> {
        std::fs::copy(self.labellers.path(arch.name()), sandbox.path("label.o")).unwrap();
        sandbox.write("subjects.c", subject_table(loops));
        let wraps = "-Wl,--wrap=getppid,--wrap=pread,--wrap=memcpy,--wrap=clock_gettime";
        let runtime = match language {
            Language::C => "",
            Language::Cpp => "-lstdc++",
            // Only `core`'s panics are missing, and no loop reaches one.
            Language::Rust => "-Wl,--unresolved-symbols=ignore-all",
        };
        let linker = gnu(arch, "gcc");
        sandbox.tool(&format!(
            "{linker} -static {wraps} loops.o subjects.c label.o {runtime} -o label"
        ));
        let is_native = arch.name() == std::env::consts::ARCH;
        let emulator = if is_native { "env".to_owned() } else { format!("qemu-{arch}") };
        sandbox.tool(&format!("{emulator} ./label")).lines().map(str::to_owned).collect()
    }
}

fn with_headers() -> Sandbox {
    let sandbox = Sandbox::new();
    for header in HEADERS {
        std::fs::copy(fixture("soundness").join(header), sandbox.path(header)).unwrap();
    }
    sandbox
}

fn subject_table(loops: &[Loop]) -> String {
    let (mut declarations, mut rows) = (String::new(), String::new());
    for Loop { name, callee, claim, is_specialised, source } in loops {
        let entry = if *is_specialised { format!("{name}_entry") } else { "NULL".to_owned() };
        let tests_sign = source.contains("r < 0") || source.contains("i64) < 0");
        declarations += &format!("u64 {name}(ARGS), {name}_entry(ARGS);\n");
        rows += &format!("{{{name}, {entry}, \"{callee}\", {}, {tests_sign}}},\n", *claim as u8);
    }
    format!(
        "#include \"subject.h\"\n{declarations}const struct subject subjects[] = {{\n{rows}}};\n\
         const size_t subject_count = {};\n",
        loops.len()
    )
}

/// Each loop's worst verdict, its clones' among them, with the messages of that result's checks.
fn verify(sandbox: &Sandbox, arch: Arch, loops: &[Loop], link: bool) -> Vec<(String, Vec<String>)> {
    if link {
        sandbox.tool(&format!("{} -shared loops.o -o loops.so", gnu(arch, "gcc")));
    }
    let file = if link { "loops.so" } else { "loops.o" };
    let mut contracts = "version = 1\n".to_owned();
    for case in loops {
        contracts += &format!("[[contract]]\nfile = '{file}'\nfunction = '{}'\n", case.name);
        contracts.extend(case.keys().iter().map(|(key, value)| format!("{key} = '{value}'\n")));
    }
    sandbox.write("asmgate.toml", contracts);
    let report = sandbox.run("verify --format json").json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let summary = |case: &Loop| {
        let results = report["results"].as_array().unwrap().iter();
        let own = results.filter(|it| text(&it["function"]).split('.').next() == Some(&case.name));
        let worst = own.min_by_key(|it| (it["verdict"] != "fail", it["verdict"] == "pass"));
        let worst = worst.unwrap_or_else(|| panic!("no result for {}", case.name));
        let checks = worst["checks"].as_array().unwrap();
        (text(&worst["verdict"]), checks.iter().map(|check| text(&check["message"])).collect())
    };
    loops.iter().map(summary).collect()
}
