//! Faults into a few findings, each with its route and its likely cause.

use rustc_hash::FxHashSet;

use super::guards::Exposure;
use super::routes::{Fault, Hop};
use super::survey::{NodeId, Survey};
use crate::base::order::{Order, distinct};
use crate::base::text;
use crate::base::verdict::{Check, Proof, Verdict};
use crate::image::{EntryKind, Image, demangle};
use crate::machine::Level;

const KEY: &str = "baseline";
/// How many further functions a finding names.
const MOST_NAMED: usize = 12;
/// How many steps of a route are shown at each of its ends.
const ROUTE_END: usize = 4;
/// With faults in so many functions, a flag of the compiler is likelier than a missing test.
const MANY: usize = 4;

const IMPORTS: &str = "other files' code is fit for the level; it is not looked into";
pub(super) const FLAGS: &str =
    "a cached answer of the CPU changes only by the writes that are traced to it";
const POINTERS: &str =
    "code is entered only by the calls, tables and addresses that the file shows";
const UNREAD: &str =
    "each test of the CPU that could not be read is the right one for the code behind it";
pub(super) const SETTING: &str =
    "a value that replaces the CPU's word of features, as a setting does, has none that it lacks";
pub(super) const CALLERS: &str =
    "an object that a caller gives, and that is read where this file keeps a flag, has that flag";
pub(super) const ELEMENTS: &str =
    "an array of 2, 4 or 8-byte elements in an object on the heap holds no flag of another size";
pub(super) const TAGS: &str = "a jump table with just the cases that tests of the CPU choose among is on a copy of that choice, if no other store to its tag is found";
pub(super) const WALKS: &str = "a function that walks a table does not also pass it on in a register that no callee is seen to read, or reach it by a negative index";
pub(super) const OFFERS: &str =
    "an address that a caller is given with a flag after it is used only if that flag is set";
pub(super) const CONSTRUCTORS: &str =
    "no export is called before the constructor that tests the CPU has run";
pub(super) const HIDDEN: &str = "nameless code that nothing refers to is entered only by the jumps that are near it, or whose table leads there";

pub(super) struct Explainer<'a> {
    pub image: &'a Image<'a>,
    pub survey: &'a Survey,
    pub level: &'a Level,
    pub is_exhausted: bool,
    /// What an assumed pass of this file rests on, besides tests that are not read.
    pub assumptions: &'a [&'static str],
}

pub(super) fn unproven(message: impl Into<String>) -> Check {
    Check::new(KEY, Verdict::Unproven, message)
}

impl Explainer<'_> {
    /// `used` has the features beyond the level that some route leads to on a processor with them.
    pub fn proof(&self, mut faults: Vec<Fault>, used: &[&str]) -> Proof {
        faults.order_by(|a, b| {
            let key = |it: &Fault| (it.is_mistaken, it.route.len(), it.address);
            (b.exposure, key(a), &a.feature).cmp(&(a.exposure, key(b), &b.feature))
        });
        let mut seen = FxHashSet::default();
        faults.retain(|fault| seen.insert((fault.node(), fault.feature.clone())));
        let (known, undecoded): (Vec<_>, Vec<_>) =
            faults.iter().partition(|it| it.feature.is_some());
        let graded =
            |exposure| Vec::from_iter(known.iter().copied().filter(|it| it.exposure == exposure));
        let assumed = graded(Exposure::Assumed);
        let findings = [
            self.open(&graded(Exposure::Open)),
            self.doubtful(&graded(Exposure::Doubtful)),
            self.undecoded(&undecoded),
        ];
        let checks = Vec::from_iter(findings.into_iter().flatten());
        if !checks.is_empty() {
            return Proof { checks, assumptions: Vec::new() };
        }
        let mut message = format!("runs on {}", self.level.name);
        let mut assumptions = vec![IMPORTS, POINTERS];
        if !used.is_empty() {
            message += &format!(", with {} behind tests of the CPU", used.join(", "));
            assumptions.push(FLAGS);
        }
        if !assumed.is_empty() {
            message += &format!(" (assumed for {})", features(&assumed).join(", "));
            assumptions.push(UNREAD);
            assumptions.extend(self.assumptions);
        }
        Proof { checks: vec![Check::new(KEY, Verdict::Pass, message)], assumptions }
    }

    fn open(&self, faults: &[&Fault]) -> Option<Check> {
        let (first, needed) = (faults.first()?, features(faults).join(", "));
        let level = &self.level.name;
        let (guard, help) = match first.is_mistaken {
            true => (
                "behind a test of the CPU that does not imply it",
                format!("test for {needed} too"),
            ),
            false => ("with no test of the CPU", self.likely_cause(first, faults)),
        };
        let message = format!("{} {needed}, which {level} lacks, {guard}", self.subject(faults));
        Some(self.finding(Verdict::Fail, message, faults).help(help))
    }

    fn doubtful(&self, faults: &[&Fault]) -> Option<Check> {
        let (first, needed) = (faults.first()?, features(faults).join(", "));
        let is_by_table =
            first.route.windows(2).any(|pair| self.survey.nodes[pair[0].node].is_data);
        let doubt = if self.is_exhausted {
            "and the tests of the CPU are too many to follow"
        } else if is_by_table {
            "through a pointer that no test is seen to choose"
        } else {
            "behind a test that is not seen to imply it"
        };
        let message =
            format!("{} {needed}, which {} lacks, {doubt}", self.subject(faults), self.level.name);
        let help = "test for each feature that the code uses before the call, or before its address is stored; or vouch for the function with `except`";
        Some(self.finding(Verdict::Unproven, message, faults).help(help))
    }

    fn undecoded(&self, faults: &[&Fault]) -> Option<Check> {
        faults.first()?;
        let message = format!("{} an instruction that cannot be decoded", self.subject(faults));
        let help =
            "if it is behind the right test, or never runs, vouch for the function with `except`";
        Some(self.finding(Verdict::Unproven, message, faults).help(help))
    }

    fn subject(&self, faults: &[&Fault]) -> String {
        let name = self.name(faults[0].node());
        match functions(faults).len() - 1 {
            0 => format!("`{name}` uses"),
            others => format!("`{name}` and {} use", text::count(others, "other function")),
        }
    }

    fn finding(&self, verdict: Verdict, message: String, faults: &[&Fault]) -> Check {
        let first = faults[0];
        let remark = first
            .feature
            .as_ref()
            .map_or("cannot be decoded".to_owned(), |it| format!("needs {it}"));
        let mut check =
            Check::new(KEY, verdict, message).note(first.address, remark).blame(first.address);
        check.details.push(format!("route: {}", self.route(&first.route)));
        let others = &functions(faults)[1..];
        for &node in others.iter().take(MOST_NAMED) {
            let own = Vec::from_iter(faults.iter().copied().filter(|it| it.node() == node));
            let (address, needs) =
                (self.image.display_address(own[0].address), features(&own).join(", "));
            let needs = if needs.is_empty() { needs } else { format!(" ({needs})") };
            check
                .details
                .push(format!("also at {address:#x}{needs}: {}", self.route(&own[0].route)));
        }
        if others.len() > MOST_NAMED {
            check.details.push(format!("and {} more", others.len() - MOST_NAMED));
        }
        check
    }

    fn entry_kind(&self, node: NodeId) -> Option<EntryKind> {
        self.survey.entries.iter().find(|entry| entry.1 == node).map(|entry| entry.0)
    }

    fn likely_cause(&self, first: &Fault, faults: &[&Fault]) -> String {
        let needed = features(faults);
        let fits = |level: &Level| needed.iter().all(|it| level.has(it) || self.level.has(it));
        let lowest = Level::plain(self.level.arch).find(fits).map(|it| it.name);
        let wider = lowest.unwrap_or_else(|| format!("{}+{}", self.level.name, needed.join("+")));
        let names = self.image.names_at(self.survey.nodes[first.node()].address);
        let is_in_main =
            first.route.len() == 1 && self.entry_kind(first.node()) == Some(EntryKind::Main);
        match self.entry_kind(first.route[0].node) {
            Some(EntryKind::Constructor) => "a constructor runs before any test in `main`: move it out of the file that is built with wider flags".to_owned(),
            _ if functions(faults).len() >= MANY || is_in_main => {
                format!("it looks built for {wider}: look for `-march`, `-m` flags or `-C target-cpu`, or raise the level")
            }
            Some(EntryKind::Export) if first.route.len() == 1 => {
                "other files can call it with no test: hide it, or vouch for it with `except`".to_owned()
            }
            _ if names.iter().any(|name| name.starts_with("_Z") && !name.ends_with('E')) => {
                "if it is inline or a template, the linker may have kept the copy from a file built with wider flags: make that copy `static`; otherwise test the CPU first".to_owned()
            }
            _ => format!("test the CPU on this route, or raise the level to {wider}"),
        }
    }

    fn route(&self, route: &[Hop]) -> String {
        let mut steps = Vec::new();
        for (index, hop) in route.iter().enumerate() {
            let name = self.name(hop.node);
            let step = match (hop.way, self.entry_kind(hop.node).filter(|_| index == 0)) {
                (None, Some(EntryKind::Constructor)) => format!("{name} (a constructor)"),
                (None, Some(EntryKind::Destructor)) => format!("{name} (a destructor)"),
                (None, Some(EntryKind::Resolver)) => format!("{name} (an IFUNC resolver)"),
                (None, Some(EntryKind::Export)) => format!("{name} (exported)"),
                (Some(way), _) if !way.is_call && !self.survey.nodes[hop.node].is_data => {
                    format!("{name} (by address)")
                }
                _ => name,
            };
            steps.extend((steps.last() != Some(&step)).then_some(step));
        }
        if steps.len() > 2 * ROUTE_END + 1 {
            let left_out = format!("({} more)", steps.len() - 2 * ROUTE_END);
            steps.splice(ROUTE_END..steps.len() - ROUTE_END, [left_out]);
        }
        steps.join(" -> ")
    }

    fn name(&self, node: NodeId) -> String {
        let node = &self.survey.nodes[node];
        let shown = self.image.display_address(node.address);
        match self.image.symbol_containing(node.address) {
            Some((name, _)) => demangle(&name),
            None if node.is_data => format!("data at {shown:#x}"),
            None => format!("{shown:#x}"),
        }
    }
}

fn features<'f>(faults: &[&'f Fault]) -> Vec<&'f str> {
    distinct(faults.iter().filter_map(|fault| fault.feature.as_deref()))
}

/// In the order of their first faults.
fn functions(faults: &[&Fault]) -> Vec<NodeId> {
    let mut seen = FxHashSet::default();
    faults.iter().map(|fault| fault.node()).filter(|&node| seen.insert(node)).collect()
}
