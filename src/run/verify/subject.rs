//! One function that a contract matched, and its proof as the code that the name stands for.

use super::matches::{AsyncBody, Candidate};
use super::{future, unseen};
use crate::analysis::{FunctionId, Program};
use crate::base::verdict::{Check, Proof, Verdict};
use crate::checks::contract::{Contract, Rules};
use crate::checks::prove::Prover;
use crate::checks::report::{Evidence, Outcome, SourceLine};
use crate::image::{self, Function, NamePattern};
use crate::run::builtin::Unit;
use crate::view::listing::Surroundings;

pub(crate) struct Subject<'a> {
    pub program: &'a Program<'a>,
    pub function: &'a Function,
    /// The one of its symbols that matched.
    pub name: &'a str,
    pub contract: &'a Contract,
    /// What a built-in loop was built from.
    pub unit: Option<&'static Unit>,
    /// The rest of its file.
    pub around: &'a Surroundings<'a>,
    pub(super) prover: &'a Prover<'a>,
    /// The index of its image among the plan's.
    pub(super) member: usize,
    pub(super) candidate: &'a Candidate,
}

impl Subject<'_> {
    pub fn outcome(&self, proof: Proof, evidence: Evidence) -> Outcome {
        let Subject { program, function, name, contract, unit, .. } = *self;
        let lang = unit.map(|unit| unit.lang);
        let mut outcome =
            Outcome { lang, ..Outcome::new(program, function, name, proof, evidence) };
        if self.is_copy() {
            let start = program.image.display_address(self.start());
            let host = self.prover.graph.name(FunctionId::of(self.member, function));
            outcome = Outcome {
                address: start,
                merged_with: Vec::new(),
                inlined_in: Some(host),
                ..outcome
            };
        }
        if lang.is_some() {
            return outcome;
        }
        for finding in outcome.checks.iter_mut().filter(|f| f.verdict != Verdict::Pass) {
            finding.place = contract.origin.key(finding.check).map(|location| SourceLine {
                file: location.source.name.clone(),
                line: location.line(),
            });
        }
        outcome
    }

    /// Whether it is one copy of a function that exists only inlined.
    pub fn is_copy(&self) -> bool {
        self.candidate.copy.is_some()
    }

    pub fn prove(&self) -> Proof {
        self.prove_by(self.prover, &self.contract.rules)
    }

    /// What its contract would come to with other rules.
    pub fn prove_other(&self, rules: &Rules) -> Proof {
        self.prove_by(
            &Prover::new(self.prover.graph, rules, &[(self.member, self.function)]),
            rules,
        )
    }

    fn prove_by(&self, prover: &Prover<'_>, rules: &Rules) -> Proof {
        let mut proof = self.prove_code(prover, rules);
        if let Some(reason) = self.doubt(rules) {
            return in_doubt(&proof, self.start(), reason);
        }
        let may_lack_body = self.candidate.body == AsyncBody::Unknown
            && !proof.checks.is_empty()
            && proof.checks.iter().all(|it| it.verdict == Verdict::Pass)
            && future::may_only_make_one(self.program, self.function);
        // A glob takes in every constructor, and one that is no more than this is seldom named.
        if may_lack_body && !NamePattern::new(&self.contract.function).is_glob() {
            return in_doubt(&proof, self.start(), PACKER);
        }
        proof.assumptions.extend(may_lack_body.then_some(NOT_ASYNC));
        proof
    }

    fn start(&self) -> u64 {
        self.candidate.copy.as_ref().map_or(self.function.range.start, |it| it.ranges[0].start)
    }

    fn prove_code(&self, prover: &Prover<'_>, rules: &Rules) -> Proof {
        if let Some(copy) = &self.candidate.copy {
            return prover.prove_copy(self.member, self.function, copy, rules);
        }
        if self.contract.function.is_empty()
            && let Some(proof) = prover.prove_file(self.member, &self.contract.except)
        {
            return proof;
        }
        let mut proof = prover.prove(self.member, self.function);
        let pattern = NamePattern::new(&self.contract.function);
        if self.candidate.covers_copies {
            prover.add_inlined_copies(self.member, &pattern, rules, &mut proof);
        }
        proof.assumptions.extend(unseen::merging(self.name, &pattern, rules));
        proof
    }

    /// Why what holds of this code may not hold of the function that the contract means.
    fn doubt(&self, rules: &Rules) -> Option<Reason> {
        let (image, start, name) = (self.program.image, self.start(), &self.contract.function);
        let is_named = name == self.name;
        // Debug information gives a stripped clone the name of its original.
        let may_be_clone = (image::is_clone(self.name) && !is_named)
            || (self.function.names.is_empty() && !self.name.starts_with("0x"));
        let needs_whole =
            rules.numbers_arguments() || !rules.always_calls.is_empty() || !rules.fold.is_empty();
        if self.candidate.body == AsyncBody::Absent {
            Some(BODILESS)
        } else if self.is_copy() || name.is_empty() {
            None
        } else if image::is_part(self.name)
            && needs_whole
            && !is_named
            && !NamePattern::new(name).is_glob()
        {
            Some(PART)
        } else if rules.numbers_arguments() && may_be_clone {
            Some(CLONE)
        } else if rules.numbers_arguments()
            && image.debug_info().is_some_and(|it| it.has_own_convention(start))
        {
            Some(REARRANGED)
        } else {
            (image.is_ifunc(self.name, start) && !rules.suit_whole_files()).then_some(IFUNC)
        }
    }
}

const NOT_ASYNC: &str = "a function that only packs its arguments is no `async fn`";

/// Why no key can be judged, a remark on the function's first instruction, and the remedy.
type Reason = [&'static str; 3];

const IFUNC: Reason = [
    "it is an IFUNC: its code is picked at load time",
    "this is only the resolver that picks it",
    "name the versions that it picks from, which `asmgate disasm` shows in the resolver",
];
const CLONE: Reason = [
    "it is a specialised copy, whose arguments may have other numbers",
    "the compiler made this copy",
    "give this symbol a contract of its own, or mark the function `noipa`",
];
const BODILESS: Reason = [
    "it is an `async fn`, and its body is compiled only where its future is polled",
    "this only makes the future",
    "check a program that polls it",
];
const PACKER: Reason = [
    "it only packs its arguments, and may be an `async fn` whose body is elsewhere",
    "this may only make a future",
    "build with full debug information, which tells",
];
const PART: Reason = [
    "it is only the rest of the function, whose start was inlined in its callers",
    "the compiler split this off",
    "mark the function `noinline`, or build with `-fno-partial-inlining`",
];
const REARRANGED: Reason = [
    "the compiler dropped an argument or its result, so its arguments may have other numbers",
    "this does not take what its declaration says",
    "remove what is unused, or make the function public",
];

fn in_doubt(proof: &Proof, start: u64, [message, remark, help]: Reason) -> Proof {
    let unproven =
        |it: &Check| Check::new(it.key, Verdict::Unproven, message).note(start, remark).help(help);
    Proof { checks: proof.checks.iter().map(unproven).collect(), assumptions: Vec::new() }
}
