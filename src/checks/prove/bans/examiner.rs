//! What one function, and each function that it leads to, is to a ban.

use std::sync::Arc;

use super::growth::Growths;
use super::matching::{Ban, Finding};
use super::{
    AMBIGUOUS, BUDGET, BanSearch, CALLBACK_HELP, FORBIDDEN, MISSING_CRATE, Own, Part, Seen,
    arguments, conduct, unknown,
};

use crate::analysis::cfg::{Callee, Obstacle};
use crate::analysis::values::SystemCall;
use crate::analysis::{
    Analysis, Budget, CallGraph, CallSite, FunctionId, Operation, Splicing, Summary, Until, Visit,
};
use crate::base::memo::Memo;
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Scope;
use crate::checks::prove::obstacle;
use crate::flow::known::{self, Conduct, Focus};
use crate::image::{Function, Image, demangle};
use crate::machine::Classes;

/// Matching a name is slow, and the same few come up in every function.
pub(super) struct Examiner<'a> {
    pub graph: &'a CallGraph<'a>,
    pub focus: &'a Focus,
    pub ban: &'a Arc<Ban>,
    /// Whether a static program's C library is searched, as it must be when it is what is asked about.
    pub enters_libc: bool,
    /// Whether each is forbidden, and whether it nearly is.
    pub mnemonics: Memo<Box<str>, (bool, bool)>,
    pub callees: Memo<(FunctionId, Option<SystemCall>, bool), Examined>,
    /// What each formatter is seen to do that is banned.
    pub formatters: Memo<FunctionId, Option<String>>,
    pub growths: Growths<'a>,
}

/// What a call is to the ban, and the callee if that is to be searched too.
pub(super) type Examined = (Option<Finding>, Option<FunctionId>);

impl Examiner<'_> {
    /// Outwards from what `count` functions show by themselves.
    pub fn search(&self, own: Vec<(FunctionId, Own)>, count: usize) -> BanSearch {
        let starts =
            own.iter().flat_map(|(_, own)| own.callees.iter().chain(&own.handed_out).copied());
        let mut budget = Budget::new(BUDGET.saturating_mul(count as u64));
        let is_one_question = matches!(&own[..], [(_, only)] if only.handed_out.is_empty());
        let until = if is_one_question { Until::FirstHit } else { Until::Exhausted };
        let reach =
            self.graph.search(starts, &mut budget, until, &|id, summary| self.visit(id, summary));
        BanSearch { ban: self.ban.clone(), own: own.into_iter().collect(), reach, closer: None }
    }

    pub fn own(&self, member: usize, function: &Function, (scope, region): Part<'_>) -> Own {
        let (program, key) = (&self.graph.members[member], self.ban.key());
        if scope == Scope::Function && region.is_none() {
            let summary = program.summary(function);
            // A summary has only the first place of each mnemonic, and a failure shows them all.
            if self.first_forbidden(&summary).is_none() {
                return self.own_calls(member, &summary, &summary, &summary.hands_out);
            }
        }
        let decided = |check| Own { check: Some(check), ..Own::default() };
        let splicing = if scope == Scope::Loop { Splicing::Parts } else { Splicing::None };
        let Some(analysis) = program.analyse(function, &Focus::default(), &splicing) else {
            return decided(obstacle::explain(key, &Obstacle::TooLarge));
        };
        let mut in_scope = match (scope, obstacle::no_loop(&analysis, key)) {
            (Scope::Function, _) => vec![true; analysis.graph.nodes.len()],
            (Scope::Loop, Some(check)) if region.is_none() => return decided(check),
            (Scope::Loop, _) => program.loop_scope(function, &analysis),
        };
        let is_inside = |address| region.is_none_or(|region| region.contains(address));
        for (is_in, is_own) in
            in_scope.iter_mut().zip(region.into_iter().flat_map(|it| it.nodes(&analysis)))
        {
            *is_in &= is_own;
        }
        let whole = program.summary(function);
        let hands_out = program.hand_outs_within(function, &analysis, &in_scope, &is_inside);
        match self.own_instructions(&analysis, &in_scope) {
            Some(fault) => decided(fault),
            None => {
                let owns = |address| scope == Scope::Function && is_inside(address);
                let mut summary = Summary::of(program, &analysis, &|id| in_scope[id], &owns);
                let is_taken = |&&(_, place): &&(u64, u64)| {
                    analysis
                        .graph
                        .nodes
                        .iter()
                        .zip(&in_scope)
                        .any(|it| *it.1 && it.0.address() == place)
                };
                summary.formatters = whole.formatters.iter().filter(is_taken).copied().collect();
                if let Some(fault) = self.own_in_handlers(&summary) {
                    return decided(fault);
                }
                let mut own = self.own_calls(member, &summary, &whole, &hands_out);
                if scope == Scope::Loop && region.is_none() && own.near_miss.is_none() {
                    own.near_miss = self.loop_out_of_scope(member, function, &summary, &whole);
                }
                own
            }
        }
    }

    /// A callee with a loop that is called from none. Had it been inlined, that would be in scope.
    fn loop_out_of_scope(
        &self,
        member: usize,
        function: &Function,
        in_scope: &Summary,
        whole: &Summary,
    ) -> Option<String> {
        for site in whole.calls.iter().filter(|site| !site.is_doomed) {
            if let Some(callee) = site.callee.as_deref()
                && !callee.is_part_of(function)
                && !in_scope
                    .calls
                    .iter()
                    .flat_map(|it| &it.callee)
                    .any(|it| it.address == callee.address)
                && conduct::may_run_on(self.graph, member, callee, 1)
            {
                let name = self.graph.name(self.graph.locate(member, callee)?);
                return Some(format!("call {name}, whose loops are not searched"));
            }
        }
        None
    }

    fn own_instructions(&self, analysis: &Analysis, in_scope: &[bool]) -> Option<Check> {
        let graph = &analysis.graph;
        let is_forbidden = |&id: &usize| {
            in_scope[id] && self.forbids(graph.nodes[id].instruction.mnemonic(), graph.classes(id))
        };
        let mut forbidden = graph.ids().filter(is_forbidden).peekable();
        let first = graph.operation(*forbidden.peek()?);
        let message = format!("it {}", self.ban.describe(&first));
        let check = Check::new(self.ban.key(), Verdict::Fail, message).blame(first.address);
        Some(forbidden.fold(check, |check, id| check.note(graph.nodes[id].address(), FORBIDDEN)))
    }

    fn own_in_handlers(&self, summary: &Summary) -> Option<Check> {
        let operation = self.first_forbidden(summary)?;
        let message = format!("it {} when it catches an exception", self.ban.describe(operation));
        Some(Check::new(self.ban.key(), Verdict::Fail, message).note(operation.address, FORBIDDEN))
    }

    /// The calls of `summary` that count. `whole` is that of all its function.
    pub fn sites<'s>(
        &self,
        member: usize,
        summary: &'s Summary,
        whole: &Summary,
    ) -> Vec<&'s CallSite> {
        let mut sites = match **self.ban {
            Ban::Conduct(Conduct::Allocate) => {
                conduct::not_of_panics(&self.growths, member, summary, whole)
            }
            _ => summary.calls.iter().collect(),
        };
        let id = FunctionId { member, address: whole.start };
        arguments::drop_harmless(self.graph, self.ban, id, &mut sites);
        sites
    }

    pub fn own_calls(
        &self,
        member: usize,
        summary: &Summary,
        whole: &Summary,
        hands_out: &[(u64, u64)],
    ) -> Own {
        let key = self.ban.key();
        let mut own =
            Own { check: summary.gap.as_ref().map(|gap| obstacle::at(key, gap)), ..Own::default() };
        let mut fault = None;
        for site in self.sites(member, summary, whole) {
            let (finding, callee) = self.examine(member, site, true);
            match finding {
                Some(Finding::Banned(does)) => {
                    let first =
                        || Check::new(key, Verdict::Fail, format!("it {does}")).blame(site.address);
                    fault = Some(fault.unwrap_or_else(first).note(site.address, FORBIDDEN));
                }
                Some(Finding::Unknown(why)) => {
                    own.check.get_or_insert_with(|| unknown(key, &why, site.address));
                }
                None => {}
            }
            own.callees.extend(callee);
            own.calls.extend(callee.map(|_| site.address));
        }
        if fault.is_some() {
            return Own { check: fault, ..Own::default() };
        }
        let may_call_back =
            |site: &CallSite| site.callee.as_ref().is_some_and(|it| it.model.is_none());
        let hands_out = if summary.calls.iter().any(may_call_back) { hands_out } else { &[] };
        for (place, banned, callback) in self.callbacks(member, hands_out) {
            let handed = |does| {
                Check::new(key, Verdict::Unproven, format!("a callback that it hands out {does}"))
            };
            let doubt = banned.map(|does| handed(does).note(place, "here").help(CALLBACK_HELP));
            own.check = own.check.or(doubt);
            own.handed_out.extend(callback);
            own.taken_at.extend(callback.map(|_| place));
        }
        let formats = |(place, does)| {
            let message = format!("the message of a panic may be made by {does}");
            Check::new(key, Verdict::Unproven, message).note(place, "here").help(CALLBACK_HELP)
        };
        own.check = own.check.or_else(|| self.banned_formatter(member, summary).map(formats));
        let mut mnemonics = summary.executes.iter().map(|it| &it.mnemonic);
        let executed = mnemonics.find(|it| self.judge(it).1).map(|it| format!("execute {it}"));
        let mut callees = summary.calls.iter().filter_map(|site| site.callee.as_deref());
        let called = || callees.find_map(|it| self.ban.nearly_forbids_call(it));
        Own { near_miss: executed.or_else(called), ..own }
    }

    /// For each hand-out: where it is taken, what it does if to call
    /// it is itself banned, and its code.
    fn callbacks(
        &self,
        member: usize,
        hands_out: &[(u64, u64)],
    ) -> Vec<(u64, Option<String>, Option<FunctionId>)> {
        let examine = |(address, (member, callee)): (u64, (usize, Arc<Callee>))| {
            // A variable that is imported looks like a function, so `*` says nothing of it.
            let is_plain_import = !callee.is_local && self.ban.forbids_every_call();
            match self.examine(member, &CallSite::of_callback(address, callee), false) {
                (Some(Finding::Banned(does)), code) if !is_plain_import => {
                    (address, Some(does), code)
                }
                (_, code) => (address, None, code),
            }
        };
        let taken = |&(callback, address): &(u64, u64)| {
            std::iter::repeat(address).zip(self.graph.handed_out(member, callback))
        };
        hands_out.iter().flat_map(taken).map(examine).collect()
    }

    fn visit(&self, id: FunctionId, summary: Option<&Summary>) -> Visit<Seen> {
        let seen =
            |text: &str, address| Some(Seen { text: text.into(), address, is_banned: false });
        let banned = |text, address| Some(Seen { text, address: Some(address), is_banned: true });
        let mut visit =
            Visit { hit: None, doubt: None, callees: Vec::new(), handed_out: Vec::new() };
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
        if let Some(picks) = self.graph.picks(id, summary) {
            if picks.is_none() {
                visit.doubt = visit.doubt.or(seen("it is not known what an IFUNC can pick", None));
            }
            return Visit { callees: picks.unwrap_or_default(), ..visit };
        }
        if let Some(operation) = self.first_forbidden(summary) {
            return Visit { hit: banned(self.ban.describe(operation), operation.address), ..visit };
        }
        for site in self.sites(id.member, summary, summary) {
            let (finding, callee) = self.examine(id.member, site, false);
            match finding {
                Some(Finding::Banned(does)) => {
                    return Visit { hit: banned(does, site.address), ..visit };
                }
                Some(Finding::Unknown(why)) if visit.doubt.is_none() => {
                    visit.doubt = seen(&why, Some(site.address))
                }
                _ => {}
            }
            visit.callees.extend(callee);
        }
        for (place, does, callback) in self.callbacks(id.member, &summary.hands_out) {
            visit.doubt = visit.doubt.or(does.and_then(|does| banned(does, place)));
            visit.handed_out.extend(callback);
        }
        visit.doubt = visit.doubt.or_else(|| {
            let (place, does) = self.banned_formatter(id.member, summary)?;
            banned(format!("hands a panic {does}"), place)
        });
        visit
    }

    fn image(&self, member: usize) -> &Image<'_> {
        self.graph.members[member].image
    }

    fn forbids(&self, mnemonic: &str, classes: Classes) -> bool {
        self.ban.forbids_class(classes) || self.judge(mnemonic).0
    }

    fn judge(&self, mnemonic: &str) -> (bool, bool) {
        let judge = || (self.ban.forbids_mnemonic(mnemonic), self.ban.nearly_forbids(mnemonic));
        self.mnemonics
            .get(mnemonic)
            .unwrap_or_else(|| self.mnemonics.get_or(mnemonic.into(), judge))
    }

    pub fn first_forbidden<'s>(&self, summary: &'s Summary) -> Option<&'s Operation> {
        summary.executes.iter().find(|it| self.forbids(&it.mnemonic, it.classes))
    }

    /// `argument:N` speaks of the arguments of the function that is asked about, its `own`, and
    /// not of those of its callees.
    pub fn examine(&self, member: usize, site: &CallSite, is_own: bool) -> Examined {
        let callee = site.callee.as_deref();
        let examine = || {
            let is_measured = callee.is_some_and(|it| {
                self.focus.names_function(&it.names)
                    || is_own && self.focus.names_argument(it.argument)
            });
            if !is_measured && callee.is_some_and(|it| self.graph.is_ambiguous(member, it)) {
                let banned = self.ban.examine(site, false, self.focus, self.image(member));
                return (banned.or(Some(Finding::unknown(AMBIGUOUS))), None);
            }
            if let (&Ban::Conduct(conduct), false) = (&**self.ban, is_measured) {
                return conduct::examine(self.graph, member, conduct, site);
            }
            let image = self.image(member);
            let searched = callee.filter(|it| !is_measured && !is_fatal(image, it));
            let code = searched.and_then(|callee| self.graph.locate(member, callee));
            let is_missing = |callee: &&Callee| {
                code.is_none() && callee.names.iter().any(|name| known::is_rust_dependency(name))
            };
            let missing = searched.filter(is_missing).map(|_| Finding::unknown(MISSING_CRATE));
            let finding = self.ban.examine(site, is_measured, self.focus, image).or(missing);
            // The insides of the C library are not the caller's doing.
            let is_own = |code, callee| !self.graph.is_c_library(code, callee, !self.enters_libc);
            (finding, code.filter(|&code| searched.is_some_and(|it| is_own(code, it))))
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
