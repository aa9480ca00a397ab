//! The gate: proves the contracts on the very code that is about to run.
//!
//! An object file is never what gets timed, since the linker rewrites calls. So the gate reads this
//! executable, proves the function at each address that will be called, and checks that memory
//! holds the bytes it proved. A loop's entry point is private to this module, and only a
//! [`Verified`] can run it, so no path leads round the gate.

mod executable;
pub(super) mod layout;

use std::env::consts::OS;
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};

use self::executable::Executable;
use super::os::clock;
use crate::analysis::Program;
use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::lang::Lang;
use crate::base::text;
use crate::base::verdict::{Check, Proof, Verdict};
use crate::bench::record::{self, Proved};
use crate::checks::contract::Contract;
use crate::checks::prove;
use crate::checks::report::{Evidence, Outcome, Report};
use crate::image::{Function, Input};
use crate::run::builtin;
use crate::view::listing;

pub(super) const HOST: Arch =
    if cfg!(target_arch = "x86_64") { Arch::X86_64 } else { Arch::Aarch64 };

/// The number of trips, then the loop's own arguments.
pub(super) type Arguments = [usize; 6];

/// Every loop can be called as this, since both ABIs pass six words in registers.
pub(super) type Code = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> u64;

const TIMING_CALLER: &str = "asmgate_time_loop";

unsafe extern "C" {
    fn asmgate_time_loop(
        timed: Code,
        arguments: &Arguments,
        start: &mut libc::timespec,
        stop: &mut libc::timespec,
    ) -> u64;
}

/// The [`Loop`] that is linked in under this symbol.
macro_rules! linked {
    ($symbol:ident) => {{
        unsafe extern "C" {
            fn $symbol(trips: usize, a: usize, b: usize, c: usize, d: usize, e: usize) -> u64;
        }
        $crate::bench::runner::gate::TimedLoop::new(stringify!($symbol), $symbol)
    }};
}
pub(super) use linked;

/// A function from `csrc/` that is not proved yet, and so cannot be run.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimedLoop {
    pub symbol: &'static str,
    code: Code,
}

impl TimedLoop {
    pub const fn new(symbol: &'static str, code: Code) -> TimedLoop {
        TimedLoop { symbol, code }
    }

    /// The name that its contracts use, and its language.
    pub fn source_name(self) -> (&'static str, Lang) {
        source_name(self.symbol)
    }
}

fn source_name(symbol: &str) -> (&str, Lang) {
    match symbol.strip_suffix("_rust") {
        Some(name) => (name, Lang::Rust),
        None => (symbol.strip_suffix("_c").unwrap_or(symbol), Lang::C),
    }
}

/// A loop that has passed the gate, along with the caller that times it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Verified(TimedLoop);

impl Verified {
    pub fn symbol(self) -> &'static str {
        self.0.symbol
    }

    /// For a loop that calls it through a pointer.
    pub fn address(self) -> usize {
        self.0.code as usize
    }

    /// Runs the loop for its sum.
    ///
    /// # Safety
    /// The arguments are what the loop's source asks for.
    pub unsafe fn run(self, &[trips, a, b, c, d, e]: &Arguments) -> u64 {
        // SAFETY: the caller vouches for the arguments.
        unsafe { (self.0.code)(trips, a, b, c, d, e) }
    }

    /// Runs the loop between two reads of the clock. A time of zero means that they were no good.
    ///
    /// # Safety
    /// As for [`Verified::run`].
    pub unsafe fn time(self, arguments: &Arguments) -> (u64, Duration) {
        let [mut start, mut stop] = [libc::timespec { tv_sec: 0, tv_nsec: 0 }; 2];
        let before = clock::now(libc::CLOCK_MONOTONIC_RAW);
        // SAFETY: the caller vouches for the arguments.
        let sum = unsafe { asmgate_time_loop(self.0.code, arguments, &mut start, &mut stop) };
        let (start, stop) = (clock::duration(start), clock::duration(stop));
        // The proof says that a clock is read, but not which one or where the reading goes.
        let is_in_order = [before, start, stop, clock::now(libc::CLOCK_MONOTONIC_RAW)].is_sorted();
        (sum, if is_in_order { stop - start } else { Duration::ZERO })
    }
}

/// The loops that passed, and the record of their proofs.
pub(super) struct Passed {
    loops: Vec<Verified>,
    pub record: record::Gate,
}

impl Passed {
    pub fn verified(&self, wanted: TimedLoop) -> Verified {
        let mut loops = self.loops.iter().copied();
        loops.find(|known| known.symbol() == wanted.symbol).expect("a row lists each loop it runs")
    }
}

/// Proves `loops` and the timing caller. A refusal reports each one that did not pass.
pub(super) fn prove(loops: impl IntoIterator<Item = TimedLoop>) -> Result<Result<Passed, Report>> {
    let mut distinct: Vec<TimedLoop> = Vec::new();
    for candidate in loops {
        if distinct.iter().all(|known| known.symbol != candidate.symbol) {
            distinct.push(candidate);
        }
    }
    let (executable, input) = Executable::open()?;
    let timing = asmgate_time_loop as *const () as usize;
    let pointers = Vec::from_iter(distinct.iter().map(|it| (it.symbol, it.code as usize)));
    let judged = judge(executable, &input, OS, timing, &pointers)?;
    let loops = distinct.into_iter().map(Verified).collect();
    Ok(judged.map(|record| Passed { loops, record }))
}

/// Takes a build of asmgate for macOS through the gate without running it, so on any system.
///
/// The loops are found by their symbols: each that has a contract, and each that should have one.
pub(crate) fn prove_file(path: &Path) -> Result<Result<record::Gate, Report>> {
    const SYSTEM: &str = "macos";
    let (executable, input) = Executable::at_rest(path)?;
    let images = input.images()?;
    let contracts = contracts(SYSTEM)?;
    let defined = Vec::from_iter(images.iter().flat_map(|image| image.definitions()));
    let pointer = |symbol: &str| {
        let found = defined.iter().find(|(name, _)| name == symbol);
        let missing = || Error::new(format!("{} has no {symbol}", text::path(path)));
        found.map(|&(_, address)| executable.pointer(address)).ok_or_else(missing)
    };
    // The linker drops the functions that no row runs, and none of those is a loop.
    let is_loop = |name: &str| name.starts_with("loop_");
    for contract in contracts.iter().filter(|it| is_loop(&it.function)) {
        pointer(&format!("{}_c", contract.function))?;
    }
    let is_timed = |symbol: &&str| {
        let name = source_name(symbol).0;
        name != *symbol && (is_loop(name) || contracts.iter().any(|it| it.function == name))
    };
    let symbols = defined.iter().map(|(name, _)| &**name).filter(is_timed);
    let loops = symbols.map(|symbol| Ok((symbol, pointer(symbol)?))).collect::<Result<Vec<_>>>()?;
    let timing = pointer(TIMING_CALLER)?;
    judge(executable, &input, SYSTEM, timing, &loops)
}

/// Proves what a call to `timing`, and to each of the `loops` by its symbol and pointer, would run.
fn judge(
    executable: Executable,
    input: &Input,
    system: &str,
    timing: usize,
    loops: &[(&str, usize)],
) -> Result<Result<record::Gate, Report>> {
    let images = input.images()?;
    let image = images.first().ok_or_else(|| Error::new("this executable holds no code"))?;
    let mut gate = Gate {
        program: Program::new(image),
        executable,
        proved: Vec::new(),
        assumptions: Vec::new(),
        refusals: Vec::new(),
    };
    gate.examine(TIMING_CALLER, Lang::C, timing, |program, function| {
        prove::prove_timing(program, function, "clock_gettime", "argument:1")
    });
    let contracts = contracts(system)?;
    for &(symbol, pointer) in loops {
        let (name, lang) = source_name(symbol);
        let own = contracts.iter().filter(|contract| contract.function == name);
        gate.examine(symbol, lang, pointer, |program, function| {
            join(own.map(|contract| prove::prove(program, function, &contract.rules)))
        });
    }
    Ok(gate.finish())
}

fn contracts(system: &str) -> Result<Vec<Contract>> {
    let suites = builtin::SUITES.iter().map(|suite| builtin::contracts(system, suite));
    Ok(suites.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn join(proofs: impl Iterator<Item = Proof>) -> Proof {
    let mut joined = Proof::default();
    for proof in proofs {
        joined.checks.extend(proof.checks);
        joined.assumptions.extend(proof.assumptions);
    }
    joined
}

struct Gate<'a> {
    program: Program<'a>,
    executable: Executable,
    proved: Vec<Proved>,
    assumptions: Vec<String>,
    refusals: Vec<Outcome>,
}

impl Gate<'_> {
    /// Judges the function that a call to `pointer` would run.
    fn examine(
        &mut self,
        symbol: &str,
        lang: Lang,
        pointer: usize,
        prove: impl FnOnce(&Program<'_>, &Function) -> Proof,
    ) {
        let start = self.executable.file_address(pointer);
        let Some(function) = self.program.image.function_from(start) else {
            let message = "no symbol or unwind table says where its code ends";
            let proof = obstacle(Verdict::Unproven, message, "use a build that is not stripped");
            let unknown = Function { range: start..start, names: Vec::new() };
            return self.refuse(symbol, lang, &unknown, proof);
        };
        let proof = self.compare_with_memory(&function).unwrap_or_else(|| {
            let proof = prove(&self.program, &function);
            if proof.checks.is_empty() {
                return obstacle(Verdict::Unproven, "it has no contract", "add one in csrc/");
            }
            proof
        });
        if proof.verdict() == Verdict::Pass {
            self.admit(symbol, &function, proof);
        } else {
            self.refuse(symbol, lang, &function, proof);
        }
    }

    /// The refusal, if memory does not hold the code that would be proved.
    fn compare_with_memory(&self, function: &Function) -> Option<Proof> {
        let length = (function.range.end - function.range.start) as usize;
        let code = self.program.image.code_at(function.range.start);
        let code = code.and_then(|code| code.get(..length));
        let help = "run it with no debugger, probe or preloaded library that patches code";
        if !code.is_some_and(|code| self.executable.is_mapped(function.range.start, code)) {
            let message = "its code in memory is not its code in the executable's file";
            return Some(obstacle(Verdict::Fail, message, help));
        }
        // A proof also rests on the linker's stubs and thunks, wherever they are.
        let message = "code that it may reach is not in memory as it is in the executable's file";
        (!self.executable.is_all_mapped()).then(|| obstacle(Verdict::Unproven, message, help))
    }

    fn admit(&mut self, symbol: &str, function: &Function, proof: Proof) {
        let notes: Vec<_> = proof.checks.iter().flat_map(|check| check.notes.clone()).collect();
        self.proved.push(Proved {
            symbol: symbol.to_owned(),
            code_hash: hash(&listing::stable_text(&self.program, function, &[])),
            proved: proof.checks.into_iter().map(|check| check.message).collect(),
            listing: listing::stable_text(&self.program, function, &notes),
        });
        for assumption in proof.assumptions {
            if !self.assumptions.iter().any(|known| known == assumption) {
                self.assumptions.push(assumption.to_owned());
            }
        }
    }

    fn refuse(&mut self, symbol: &str, lang: Lang, function: &Function, proof: Proof) {
        let outcome = Outcome::new(&self.program, function, symbol, proof, Evidence::Failures);
        self.refusals.push(Outcome { lang: Some(lang), ..outcome });
    }

    fn finish(self) -> Result<record::Gate, Report> {
        if !self.refusals.is_empty() {
            return Err(Report { results: self.refusals, ..Report::default() });
        }
        let hashes: String = self.proved.iter().map(|proved| proved.code_hash.as_str()).collect();
        Ok(record::Gate {
            verdict: Verdict::Pass,
            code_hash: hash(&hashes),
            functions: self.proved,
            assumptions: self.assumptions,
        })
    }
}

fn obstacle(verdict: Verdict, message: &str, help: &str) -> Proof {
    let (message, help) = (message.to_owned(), Some(help.to_owned()));
    let check = Check { help, ..Check::new("gate", verdict, message) };
    Proof { checks: vec![check], assumptions: Vec::new() }
}

fn hash(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
