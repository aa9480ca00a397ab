//! `forbid` and `forbid_calls`. They look through every callee whose code is in the file, in any
//! member of an archive, but not into the required ones or the standard libraries' own.

mod matching;

pub(crate) use matching::Ban;
use matching::Finding;
use rustc_hash::FxHashMap;

use super::obstacle;
use crate::analysis::cfg::{Callee, Obstacle};
use crate::analysis::values::SystemCall;
use crate::analysis::{
    Analysis, Budget, CallGraph, CallSite, FunctionId, Reach, Summary, Until, Visit,
};
use crate::base::memo::Memo;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Scope;
use crate::flow::known::{self, Focus};
use crate::image::{Function, Image, demangle};

/// How many bytes of callees are searched, for each function that is asked about.
const BUDGET: u64 = 1 << 20;

/// One ban, searched for from all the functions of a contract at once.
pub(super) struct BanSearch {
    ban: Ban,
    own: FxHashMap<FunctionId, Own>,
    reach: Reach<Seen>,
}

/// What a function that is asked about shows by itself.
#[derive(Default)]
struct Own {
    /// A `fail`, or else an `unproven`.
    check: Option<Check>,
    /// Its callees that are searched, and the address of the call to each.
    callees: Vec<FunctionId>,
    calls: Vec<u64>,
}

/// What a callee does, or why that is not known.
struct Seen {
    text: String,
    address: Option<u64>,
}

impl BanSearch {
    pub fn new(
        graph: &CallGraph<'_>,
        focus: &Focus,
        ban: Ban,
        scope: Scope,
        functions: &[(usize, &Function)],
    ) -> BanSearch {
        let (mnemonics, callees) = Default::default();
        let examiner = Examiner { graph, focus, ban: &ban, mnemonics, callees };
        let progress = Progress::start("reading functions", functions.len());
        let own = parallel::map(functions, |&(member, function)| {
            progress.step((id(member, function), examiner.own(member, function, scope)))
        });
        drop(progress);
        let starts = own.iter().flat_map(|(_, own)| own.callees.iter().copied());
        let mut budget = Budget::new(BUDGET.saturating_mul(functions.len() as u64));
        let until = if functions.len() == 1 { Until::FirstHit } else { Until::Exhausted };
        let reach =
            graph.search(starts, &mut budget, until, &|id, summary| examiner.visit(id, summary));
        drop(examiner);
        BanSearch { ban, own: own.into_iter().collect(), reach }
    }

    pub fn check(&self, graph: &CallGraph<'_>, member: usize, function: &Function) -> Check {
        let (key, own) = (self.ban.key(), &self.own[&id(member, function)]);
        // Another member's addresses mean nothing in this one.
        let place =
            |holder: FunctionId, seen: &Seen| seen.address.filter(|_| holder.member == member);
        if let Some((call, holder, seen)) = self.reach.hit(&own.callees) {
            let symbol =
                graph.function(holder).and_then(|function| function.names.into_iter().next());
            let name = symbol.map_or("a callee".into(), |symbol| demangle(&symbol));
            return Check::new(
                key,
                Verdict::Fail,
                format!("it leads to {name}, which {}", seen.text),
            )
            .note(own.calls[call], "from here")
            .notes(place(holder, seen), "forbidden");
        }
        let deeper = self.reach.doubt(&own.callees).map(|(call, holder, seen)| {
            unknown(key, &seen.text, place(holder, seen).unwrap_or(own.calls[call]))
        });
        let found = deeper.or_else(|| own.check.clone());
        found.unwrap_or_else(|| Check::new(key, Verdict::Pass, self.ban.pass_message()))
    }
}

fn id(member: usize, function: &Function) -> FunctionId {
    FunctionId { member, address: function.range.start }
}

fn unknown(key: &'static str, why: &str, address: u64) -> Check {
    Check::new(key, Verdict::Unproven, why)
        .note(address, "here")
        .help("narrow the contract with `scope = \"loop\"`, or require that call, which exempts it")
}

/// Matching a name is slow, and the same few come up in every function.
struct Examiner<'a> {
    graph: &'a CallGraph<'a>,
    focus: &'a Focus,
    ban: &'a Ban,
    mnemonics: Memo<Box<str>, bool>,
    callees: Memo<(FunctionId, Option<SystemCall>, bool), Examined>,
}

/// What a call is to the ban, and the callee if that is to be searched too.
type Examined = (Option<Finding>, Option<FunctionId>);

impl Examiner<'_> {
    fn own(&self, member: usize, function: &Function, scope: Scope) -> Own {
        let (program, key) = (&self.graph.members[member], self.ban.key());
        if scope == Scope::Function {
            let summary = program.summary(function);
            // A summary has only the first place of each mnemonic, and a failure shows them all.
            if self.first_forbidden(&summary).is_none() {
                return self.own_calls(member, &summary);
            }
        }
        let decided = |check| Own { check: Some(check), ..Own::default() };
        let Some(analysis) = program.analyse_alone(function) else {
            return decided(obstacle::explain(key, &Obstacle::TooLarge));
        };
        let in_scope = match (scope, obstacle::no_loop(&analysis, key)) {
            (Scope::Function, _) => vec![true; analysis.graph.nodes.len()],
            (Scope::Loop, Some(check)) => return decided(check),
            (Scope::Loop, None) => analysis.in_loops(true),
        };
        match self.own_instructions(&analysis, &in_scope) {
            Some(fault) => decided(fault),
            None => self.own_calls(member, &Summary::of(program, &analysis, |id| in_scope[id])),
        }
    }

    fn own_instructions(&self, analysis: &Analysis, in_scope: &[bool]) -> Option<Check> {
        let nodes = analysis.graph.nodes.iter().zip(in_scope).filter(|(_, is_in)| **is_in);
        let instructions = nodes.map(|(node, _)| &node.instruction);
        let mut forbidden = instructions.filter(|it| self.forbids(it.mnemonic())).peekable();
        let message = format!("it executes {}", forbidden.peek()?.mnemonic());
        let check = Check::new(self.ban.key(), Verdict::Fail, message);
        Some(forbidden.fold(check, |check, it| check.note(it.address, "forbidden")))
    }

    fn own_calls(&self, member: usize, summary: &Summary) -> Own {
        let key = self.ban.key();
        let mut own =
            Own { check: summary.gap.as_ref().map(|gap| obstacle::at(key, gap)), ..Own::default() };
        let mut fault = None;
        for site in &summary.calls {
            let (finding, callee) = self.examine(member, site, true);
            match finding {
                Some(Finding::Banned(does)) => {
                    let first = || Check::new(key, Verdict::Fail, format!("it {does}"));
                    fault = Some(fault.unwrap_or_else(first).note(site.address, "forbidden"));
                }
                Some(Finding::Unknown(why)) => {
                    own.check.get_or_insert_with(|| unknown(key, why, site.address));
                }
                None => {}
            }
            own.callees.extend(callee);
            own.calls.extend(callee.map(|_| site.address));
        }
        if fault.is_some() { Own { check: fault, ..Own::default() } } else { own }
    }

    fn visit(&self, id: FunctionId, summary: Option<&Summary>) -> Visit<Seen> {
        let seen = |text: &str, address| Some(Seen { text: text.to_owned(), address });
        let mut visit = Visit { hit: None, doubt: None, callees: Vec::new() };
        let Some(summary) = summary.filter(|it| !matches!(it.gap, Some((_, Obstacle::TooLarge))))
        else {
            return Visit {
                doubt: seen("a callee leads to code that cannot all be searched", None),
                ..visit
            };
        };
        if summary.gap.is_some() {
            visit.doubt = seen("the code of a callee cannot all be followed", None);
        }
        if self.image(id.member).ifunc_resolver(id.address).is_some() {
            let picks = summary.results.iter().flatten();
            visit.callees.extend(picks.map(|&address| FunctionId { address, ..id }));
            if summary.results.is_none() {
                visit.doubt = visit.doubt.or(seen("it is not known what an IFUNC can pick", None));
            }
            return visit;
        }
        if let Some((mnemonic, address)) = self.first_forbidden(summary) {
            return Visit { hit: seen(&format!("executes {mnemonic}"), Some(*address)), ..visit };
        }
        for site in &summary.calls {
            let (finding, callee) = self.examine(id.member, site, false);
            match finding {
                Some(Finding::Banned(does)) => {
                    return Visit { hit: seen(&does, Some(site.address)), ..visit };
                }
                Some(Finding::Unknown(why)) if visit.doubt.is_none() => {
                    visit.doubt = seen(why, Some(site.address))
                }
                _ => {}
            }
            visit.callees.extend(callee);
        }
        visit
    }

    fn image(&self, member: usize) -> &Image<'_> {
        self.graph.members[member].image
    }

    fn forbids(&self, mnemonic: &str) -> bool {
        self.mnemonics.get(mnemonic).unwrap_or_else(|| {
            self.mnemonics.get_or(mnemonic.into(), || self.ban.forbids(mnemonic))
        })
    }

    fn first_forbidden<'s>(&self, summary: &'s Summary) -> Option<&'s (Box<str>, u64)> {
        summary.executes.iter().find(|(mnemonic, _)| self.forbids(mnemonic))
    }

    /// `argument:N` speaks of the arguments of the function that is asked about, its `own`, and
    /// not of those of its callees.
    fn examine(&self, member: usize, site: &CallSite, is_own: bool) -> Examined {
        let callee = site.callee.as_deref();
        let examine = || {
            let is_measured = callee.is_some_and(|it| {
                self.focus.names_function(&it.names)
                    || is_own && self.focus.names_argument(it.argument)
            });
            let image = self.image(member);
            let searched =
                callee.filter(|it| !is_measured && it.model.is_none() && !is_fatal(image, it));
            let finding = self.ban.examine(site, is_measured, self.focus, image.arch());
            (finding, searched.and_then(|callee| self.graph.locate(member, callee)))
        };
        match callee.and_then(|callee| callee.address) {
            Some(address) => {
                let key = (FunctionId { member, address }, site.system_call, site.comes_back);
                self.callees.get_or(key, examine)
            }
            None => examine(),
        }
    }
}

/// Whether it is a standard library's way to abort, panic or throw.
fn is_fatal(image: &Image<'_>, callee: &Callee) -> bool {
    let is_c_static = || {
        callee.address.is_some_and(|address| image.is_private(address))
            && callee.names.iter().all(|name| demangle(name) == *name)
    };
    callee.names.iter().any(|name| known::never_returns(name)) && !is_c_static()
}
