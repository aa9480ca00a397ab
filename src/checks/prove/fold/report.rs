//! What a search found, and the verdict that follows.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::holder::{Cause, Doubt};
use super::search::{Part, Search};
use crate::analysis::cfg::{Obstacle, Step};
use crate::analysis::values::{Cell, Term, Value};
use crate::base::order::Order;
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Fold;
use crate::checks::prove::case::Case;
use crate::checks::prove::obstacle;
use crate::checks::prove::work::Work;
use crate::flow::NodeId;
use crate::machine::register_name;

pub(super) const KEY: &str = "fold";

/// A path that returns without the outcome.
#[derive(Debug)]
pub(super) struct Loss {
    pub path: Vec<NodeId>,
    /// The last node that destroyed a copy of it.
    pub at: Option<NodeId>,
}

#[derive(Debug, Default)]
pub(super) struct Findings {
    pub certain_loss: Option<Loss>,
    pub doubtful_loss: Option<(Loss, Doubt)>,
    /// The first path that returns only what may be the outcome.
    doubtful_delivery: Option<Doubt>,
    /// For `observed`: a store of what may be the outcome.
    doubtful_store: Option<Doubt>,
    /// The returns, and for `observed` the stores, that get the outcome.
    deliveries: BTreeSet<NodeId>,
    /// The branches and selects that test for a failed call.
    pub excused: BTreeSet<NodeId>,
    pub buffer_loads: BTreeSet<NodeId>,
    /// Where the outcome meets an accumulator, and where that is kept.
    folds: BTreeMap<NodeId, Cell>,
    /// The values that loops carry from trip to trip, other than counters.
    accumulators: FxHashSet<Value>,
    /// The first word of a returned pair whose second holds the outcome, if it is a constant.
    pub tag: Option<u64>,
    pub is_cut_short: bool,
}

impl Findings {
    pub fn new(case: &Case<'_>) -> Findings {
        let headers = case.analysis.loops.all.iter().flat_map(|found| &found.headers);
        let carried =
            headers.flat_map(|&header| case.values.joins_at(header)).map(|(join, _)| join);
        let accumulators =
            carried.filter(|&join| case.values.induction_variable(join).is_none()).collect();
        Findings { accumulators, ..Findings::default() }
    }

    pub fn has_doubt(&self) -> bool {
        self.doubtful_loss.is_some() || self.doubtful_delivery.is_some()
    }

    pub fn deliver(&mut self, node: NodeId) {
        self.deliveries.insert(node);
    }

    pub fn doubtful_delivery(&mut self, doubt: Doubt) {
        self.doubtful_delivery.get_or_insert(doubt);
    }

    pub fn doubtful_store(&mut self, doubt: Doubt) {
        self.doubtful_store.get_or_insert(doubt);
    }
}

impl Search<'_> {
    /// Notes that `node` combines the outcome with `other`, if that is an accumulator's value.
    pub fn note_fold(&self, node: NodeId, other: Value) {
        let (terms, mut findings) = (self.case.terms, self.findings.borrow_mut());
        if findings.folds.contains_key(&node) || self.case.analysis.loops.innermost[node].is_none()
        {
            return;
        }
        let mut pending = vec![other];
        while let Some(value) = pending.pop() {
            match terms.term(value) {
                Term::Join { cell, .. } if findings.accumulators.contains(&value) => {
                    findings.folds.insert(node, cell);
                    return;
                }
                Term::Loaded { .. } | Term::Opaque { .. } | Term::Sealed(_) => {}
                term => pending.extend(term.inputs()),
            }
        }
    }

    /// The outcome, as the subject of a sentence, and "s" if that is singular.
    fn outcome(&self) -> (String, &'static str) {
        match (self.work, self.kind) {
            (Work::Call(name), Fold::Memory) => (format!("the bytes that {name} wrote"), ""),
            (Work::Call(name), _) => (format!("the result of {name}"), "es"),
            _ if self.part == Part::Words => {
                ("one of several values that an instruction loads".into(), "es")
            }
            _ => ("the value loaded".into(), "es"),
        }
    }

    fn goal(&self) -> &'static str {
        if self.kind == Fold::Observed { "the return value or a store" } else { "the return value" }
    }

    pub fn report(&self) -> Check {
        let findings = self.findings.borrow();
        let may_arrive = findings.doubtful_delivery.or(findings.doubtful_store);
        let never_arrives =
            findings.deliveries.is_empty() && may_arrive.is_none() && !findings.is_cut_short;
        if !self.sites.contains(&true) {
            let message = format!("nothing {}, so there is no outcome to fold", self.work.does());
            return Check::new(KEY, Verdict::Unproven, message);
        }
        match (&findings.certain_loss, &findings.doubtful_loss, findings.doubtful_delivery) {
            (Some(loss), ..) => match findings.doubtful_store {
                Some(doubt) => self.unproven(doubt),
                None => self.lost(loss),
            },
            (None, Some((loss, doubt)), _) if never_arrives && doubt.cause.is_steering() => {
                self.case.unless_blocked(self.lost(loss))
            }
            (None, Some((loss, doubt)), _) => {
                self.unproven(*doubt).path(self.case.addresses(&loss.path))
            }
            (None, None, Some(doubt)) => self.unproven(doubt),
            _ if findings.is_cut_short => obstacle::explain(KEY, &Obstacle::TooLarge),
            _ if never_arrives => self.case.unless_blocked(
                Check::new(KEY, Verdict::Unproven, "no path returns after a call that succeeds")
                    .help("for a function that never returns, use `fold = \"observed\"`"),
            ),
            _ => self.pass(&findings),
        }
    }

    fn pass(&self, findings: &Findings) -> Check {
        let case = self.case;
        let (outcome, ending) = self.outcome();
        let mut message = format!("{outcome} reach{ending} {}", self.goal());
        if !findings.excused.is_empty() {
            message.push_str(" unless a call fails");
        }
        let addresses = |nodes: &BTreeSet<NodeId>| {
            nodes.iter().map(|&node| case.address(node)).collect::<Vec<_>>()
        };
        let (returns, stores) = findings
            .deliveries
            .iter()
            .partition(|&&node| matches!(case.graph.nodes[node].step, Step::Exit));
        let short = if self.kind == Fold::Memory { "the bytes" } else { "the result" };
        let mut check = Check::new(KEY, Verdict::Pass, message)
            .notes(addresses(&findings.buffer_loads), &format!("loads {outcome}"))
            .notes(addresses(&findings.excused), "excused: only a failed call takes one side")
            .notes(
                addresses(&returns),
                if findings.folds.is_empty() { "returns it" } else { "returns the accumulator" },
            )
            .notes(addresses(&stores), &format!("stores {short}"));
        check.notes.extend(findings.folds.iter().map(|(&node, &cell)| {
            let place = match cell {
                Cell::Reg(reg) => register_name(case.program.image.arch(), reg),
                Cell::Memory(_) => "in memory".into(),
            };
            crate::base::verdict::Note {
                address: case.address(node),
                text: format!("folds {short} into the accumulator ({place})"),
            }
        }));
        check.notes.order();
        check.notes.dedup();
        check
    }

    fn lost(&self, loss: &Loss) -> Check {
        let (case, findings) = (self.case, self.findings.borrow());
        let (site, exit) = (loss.path[0], loss.path[loss.path.len() - 1]);
        let was_loaded = loss.path.iter().any(|node| findings.buffer_loads.contains(node));
        let goes_round = loss.path[1..].iter().any(|&node| self.sites[node]);
        let help = match self.kind {
            Fold::Memory if !was_loaded => {
                "load from the buffer after the call, behind a compiler barrier"
            }
            Fold::Observed => "pass the result to `black_box`, store it, or return it",
            _ if goes_round => {
                "combine each outcome with the accumulator on every trip, and return that"
            }
            _ => "add each outcome to an accumulator, on every path, and return that",
        };
        let message = format!("{} can be lost before reaching {}", self.outcome().0, self.goal());
        let mut check =
            Check::new(KEY, Verdict::Fail, message).path(case.addresses(&loss.path)).help(help);
        check = check.note(case.address(site), "followed from here");
        if let Some(at) = loss.at.filter(|&at| at != exit) {
            let is_repeat = self.sites[at] && matches!(self.work, Work::Call(_));
            check = check.note(
                case.address(at),
                if is_repeat {
                    if self.kind == Fold::Memory && !was_loaded {
                        "the next call comes before any load"
                    } else {
                        "the next call destroys the last copy"
                    }
                } else {
                    "destroys a copy, and no other is returned"
                },
            );
        }
        let returns = matches!(case.graph.nodes[exit].step, Step::Exit);
        check.note(
            case.address(exit),
            if returns { "returns without it" } else { "gone, and never stored" },
        )
    }

    fn unproven(&self, doubt: Doubt) -> Check {
        let (why, remark, help) = doubt.cause.explain();
        let message = format!("{} may not reach {}: {why}", self.outcome().0, self.goal());
        Check::new(KEY, Verdict::Unproven, message)
            .note(self.case.address(doubt.node), remark)
            .help(help)
    }
}

impl Cause {
    /// Whether it doubts only that a path is meant, and not what the path computes.
    fn is_steering(self) -> bool {
        matches!(self, Cause::SteeredByOutcome | Cause::SteeredByOtherCall | Cause::SteeredBySize)
    }

    /// The reason, the remark on the instruction, and the remedy.
    fn explain(self) -> (&'static str, &'static str, &'static str) {
        const PLAIN_FOLD: &str = "fold with +, ^ or a multiplication by an odd constant";
        const LOCAL_SUM: &str =
            "keep the accumulator in a local variable whose address is not taken, and optimise";
        match self {
            Cause::RunTimeOperand => {
                ("a value known only at run time can mask it", "can mask it", PLAIN_FOLD)
            }
            Cause::OpaqueInstruction => {
                ("an instruction's arithmetic is not modelled", "not modelled", PLAIN_FOLD)
            }
            Cause::MayAlias => {
                ("it is in memory that another access may overlap", "may overlap it", LOCAL_SUM)
            }
            Cause::Callee | Cause::LeftOver => (
                "a callee that cannot be seen into is given it, or can overwrite it",
                "this callee",
                "fold it into a local accumulator before this call",
            ),
            Cause::CallerSaved => (
                "it is in a register that a callee may overwrite",
                "may overwrite it",
                "build with -fno-ipa-ra",
            ),
            Cause::SecondResult => (
                "only the second result register is used",
                "may return two words",
                "fold the first word of the result as well",
            ),
            Cause::ResultInMemory => (
                "the callee may return it in memory",
                "is given a place on the stack",
                "return a word from the callee, or on x86_64 use `fold = \"memory\"` with `buffer = 1`",
            ),
            Cause::UsedAsAddress => {
                ("it only chooses which memory is loaded", "uses it as an address", PLAIN_FOLD)
            }
            Cause::UnplacedLoad => (
                "a load is not known to lie within the buffer",
                "may miss the buffer",
                "load the first or last byte, through the same local pointer that the call was given",
            ),
            Cause::ReturnRegister => (
                "the register that holds it may not be the one that is returned, or may be the payload of a `None`",
                "returns here",
                "return the accumulator as an integer",
            ),
            Cause::ReturnedPointer => (
                "it is stored through the first argument, and only that pointer may be returned",
                "returns here",
                "return the accumulator as an integer, or use `fold = \"observed\"`",
            ),
            Cause::BesideTag => (
                "the result's memory holds it, but it may be the payload of a `None`",
                "returns here",
                "return the accumulator as an integer",
            ),
            Cause::SteeredByOutcome => (
                "it is dropped for some of its own values",
                "tests it",
                "fold every outcome, whatever its value",
            ),
            Cause::SteeredByOtherCall => (
                "it is dropped when another call fails",
                "tests the other call",
                "list that callee under `calls` too, or abort when it fails",
            ),
            Cause::SteeredBySize => (
                "it is dropped for some sizes or counts",
                "tests one",
                "fold the first byte whatever the size",
            ),
            Cause::Pinned => (
                "after this test the compiler may use the value that it was compared with",
                "compares it",
                "fold it before the test, behind a compiler barrier",
            ),
            Cause::ManyTrips => {
                ("later trips shift it out or cancel it", "after many more of these", PLAIN_FOLD)
            }
            Cause::Fragile => (
                "it survives only by a carry, or cancels when an accumulator is 0 or -1",
                "may be without it",
                PLAIN_FOLD,
            ),
            Cause::RoundedAway => (
                "as a float it is scaled so often, or so far, that it can round away",
                "may be without it",
                "add each outcome to the sum as it is, and scale the sum once",
            ),
            Cause::MaySpill => (
                "its only store may just keep it safe during a call",
                "is loaded again after a call",
                "store each outcome to a global `volatile`, or return the sum",
            ),
            Cause::MayBeVariable => (
                "its only store may just set a variable, as unoptimised code does whether or not it is used",
                "stores it in the frame",
                "optimise, store each outcome to a global `volatile`, or return the sum",
            ),
            Cause::Contradiction => (
                "it is not known whether a path that drops it can happen",
                "on that path",
                "fold the outcome straight after the call",
            ),
        }
    }
}
