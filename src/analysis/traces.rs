//! Holds graphs and summaries to what real programs do, as qemu logs it.
//!
//! Every instruction that runs in a function must be a successor of the one before it, a call must
//! go where its graph says and come back only if that allows it, and the stack must stay within the
//! summary's. `ASMGATE_TRACE` names another program, with its arguments, to check instead.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cfg::Step;
use super::{Analysis, Program};
use crate::base::arch::Arch;
use crate::flow::NodeId;
use crate::image::Input;

const MOST_STEPS: usize = 1_500_000;

struct Known {
    analysis: Analysis,
    stack: Option<u64>,
}

struct Frame {
    function: Rc<Known>,
    entry_stack: u64,
    node: NodeId,
    /// While it is in a call: the stack pointer that it had.
    calling: Option<u64>,
    /// Where that call should arrive, until it has.
    expected: Option<u64>,
}

#[derive(Debug, Default)]
struct Tally {
    steps: usize,
    /// Those of them that a graph had to allow. The rest are in stubs, handlers, other files, and
    /// past obstacles.
    checked: usize,
    contradictions: Vec<String>,
}

struct Follower<'a> {
    program: &'a Program<'a>,
    functions: FxHashMap<u64, Option<Rc<Known>>>,
    frames: Vec<Frame>,
    last_stack: u64,
    tally: Tally,
}

impl Follower<'_> {
    fn step(&mut self, address: u64, stack: u64) {
        self.tally.steps += 1;
        if self.go_on(address) || self.come_back(address, stack) || self.enter(address, stack) {
            self.tally.checked += 1;
            let frame = self.frames.last().unwrap();
            let depth = frame.entry_stack.saturating_sub(stack);
            if frame.function.stack.is_some_and(|most| depth > most) {
                self.contradict(address, "the stack is deeper than its summary says");
            }
        }
        self.last_stack = stack;
    }

    fn contradict(&mut self, address: u64, what: &str) {
        let message = format!("{address:#x}: {what}");
        if !self.tally.contradictions.contains(&message) {
            self.tally.contradictions.push(message);
        }
    }

    /// Moves along an edge of the running function, or else leaves that function.
    fn go_on(&mut self, address: u64) -> bool {
        let Some(frame) = self.frames.last_mut().filter(|frame| frame.calling.is_none()) else {
            return false;
        };
        let function = frame.function.clone();
        let (nodes, node) =
            (&function.analysis.graph.nodes, &function.analysis.graph.nodes[frame.node]);
        let mut next = node.successors.iter().copied();
        if let Step::Call(callee) = &node.step {
            (frame.calling, frame.expected) =
                (Some(self.last_stack), callee.address.filter(|_| callee.is_local));
            return false;
        } else if let Some(next) =
            next.clone().find(|&it| nodes[it].address() == address && !nodes[it].is_implied)
        {
            frame.node = next;
            return true;
        } else if node.address() == address {
            // Each round of a `rep` is logged.
            return true;
        }
        let leaves = matches!(node.step, Step::Exit | Step::Obstacle(_))
            || next.any(|it| nodes[it].is_implied);
        self.frames.pop();
        if !leaves {
            self.contradict(node.address(), &format!("no edge leads to {address:#x}"));
        }
        false
    }

    fn come_back(&mut self, address: u64, stack: u64) -> bool {
        // An exception or a `longjmp` leaves frames behind.
        while self.frames.pop_if(|frame| frame.calling.is_some_and(|own| own < stack)).is_some() {}
        let Some(frame) = self.frames.last_mut().filter(|frame| frame.calling == Some(stack))
        else {
            return false;
        };
        let call = &frame.function.analysis.graph.nodes[frame.node];
        match call.successors.first() {
            _ if call.instruction.end() != address => return false,
            Some(&next) => (frame.node, frame.calling) = (next, None),
            // It may be the next function that is being called.
            None if self.program.image.range_from(address).is_some() => return false,
            None => {
                self.frames.pop();
                self.contradict(address, "a call came back that never does");
                return false;
            }
        }
        true
    }

    fn enter(&mut self, address: u64, stack: u64) -> bool {
        let program = self.program;
        // It may be within a function, as assembly has several entries.
        if let Some(frame) = self.frames.last_mut() {
            frame.expected.take_if(|expected| *expected == address);
        }
        let analyse = || {
            let function = program.image.function_from(address);
            let function = function.filter(|it| !program.code.is_fragment(it.range.clone()))?;
            let stack = program.summary_with_exact_stack(&function).stack;
            Some(Rc::new(Known { analysis: program.analyse_alone(&function)?, stack }))
        };
        let Some(function) = self.functions.entry(address).or_insert_with(analyse).clone() else {
            return false;
        };
        let expected = self.frames.last_mut().and_then(|frame| frame.expected.take());
        if expected.is_some_and(|it| it != program.code.past_stubs(address)) {
            self.contradict(address, "a call was to go elsewhere");
        }
        self.frames.push(Frame {
            function,
            entry_stack: stack,
            node: 0,
            calling: None,
            expected: None,
        });
        true
    }
}

/// The hexadecimal number after `label` in `line`.
fn field(line: &str, label: &str) -> Option<u64> {
    let digits = line[line.find(label)? + label.len()..].split_whitespace().next()?;
    u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok()
}

fn follow(executable: &Path, arguments: &[&str]) -> Tally {
    let input = Input::open(executable).unwrap();
    let images = input.images().unwrap();
    let (program, arch) = (Program::new(&images[0]), images[0].arch());
    let mut qemu = Command::new(format!("qemu-{arch}"))
        .args(["-L", &format!("/usr/{arch}-linux-gnu"), "-d", "cpu,nochain,page"])
        // The name of this setting changed in qemu 8.1.
        .envs([("QEMU_SINGLESTEP", "1"), ("QEMU_ONE_INSN_PER_TB", "1")])
        .arg(executable)
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .expect("ci/setup installs qemu");
    let (functions, frames, tally) = Default::default();
    let mut follower = Follower { program: &program, functions, frames, last_stack: 0, tally };
    let labels = if arch == Arch::X86_64 { ["RIP=", "RSP="] } else { ["PC=", "SP="] };
    let (mut base, mut registers) = (0, [None; 2]);
    for line in BufReader::new(qemu.stderr.take().unwrap()).lines().map_while(Result::ok) {
        if line.starts_with("start_code") && !images[0].is_position_dependent() {
            // qemu loads at a round address.
            base = field(&line, "start_code").unwrap() & !0xfff_ffff;
        }
        registers = [0, 1].map(|at| registers[at].or_else(|| field(&line, labels[at])));
        if let [Some(address), Some(stack)] = registers {
            follower.step(address.wrapping_sub(base), stack);
            registers = [None; 2];
        }
        if follower.tally.steps == MOST_STEPS {
            break;
        }
    }
    qemu.kill().and_then(|()| qemu.wait()).unwrap();
    follower.tally
}

#[test]
fn what_runs_is_what_the_graphs_allow() {
    if let Ok(command) = std::env::var("ASMGATE_TRACE") {
        let words = Vec::from_iter(command.split_whitespace());
        let tally = follow(Path::new(words[0]), &words[1..]);
        println!("{tally:#?}");
        return assert!(tally.checked > 0 && tally.contradictions.is_empty());
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/proofs/traced.c");
    for (arch, flags) in Arch::ALL.into_iter().zip(["-O2", "-s"]) {
        let folder = tempfile::tempdir().unwrap();
        let executable = folder.path().join("traced");
        let mut compiler = Command::new(format!("{arch}-linux-gnu-gcc"));
        compiler.args(["-Os", "-static", flags, "-o"]).args([&executable, &source]);
        assert!(compiler.status().unwrap().success());
        let tally = follow(&executable, &[]);
        assert!(
            tally.contradictions.is_empty() && 4 * tally.checked > 3 * tally.steps,
            "{arch}: {tally:#?}"
        );
    }
}
