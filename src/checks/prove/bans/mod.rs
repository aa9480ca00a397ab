//! `forbid` and `forbid_calls`. They look through every callee whose code is in the file, in any
//! member of an archive, but not into the required ones or the standard libraries' own.
//! `contains` is the same search, with the other verdict.

mod arguments;
mod conduct;
mod examiner;
mod formatters;
mod growth;
mod lasting;
mod matching;
mod memory;
mod pointers;

use std::sync::Arc;

use examiner::{Examined, Examiner};
use growth::Growths;
pub(crate) use matching::Ban;
use rustc_hash::FxHashMap;

use super::InstructionPattern;
use super::inlined::Region;
use crate::analysis::{CallGraph, FunctionId, Reach};
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Scope;
use crate::flow::known::{self, Focus};
use crate::image::Function;

/// How many bytes of callees are searched, for each function that is asked about.
pub(super) const BUDGET: u64 = 1 << 20;

/// How many functions of a contract may be read again to follow pointers, which costs far more.
const MOST_RETRIED: usize = 32;

/// The remark on what a ban finds.
const FORBIDDEN: &str = "forbidden";

const MISSING_CRATE: &str = "a callee's code is in another crate, whose rlib was not given";

const AMBIGUOUS: &str = "several of the files define a callee";

/// What of a function is searched: its scope, within an inlined copy if there is one.
type Part<'a> = (Scope, Option<Region<'a>>);

/// One ban, searched for from all the functions of a contract at once.
pub(super) struct BanSearch {
    ban: Arc<Ban>,
    own: FxHashMap<FunctionId, Own>,
    reach: Reach<Seen>,
    /// The search again, from the functions that it left in doubt of where a pointer leads.
    closer: Option<Box<BanSearch>>,
}

/// What a function that is asked about shows by itself.
#[derive(Default)]
struct Own {
    /// A `fail`, or else an `unproven`.
    check: Option<Check>,
    /// Its callees that are searched, and the address of the call to each.
    callees: Vec<FunctionId>,
    calls: Vec<u64>,
    /// The same for the functions whose addresses it hands out.
    handed_out: Vec<FunctionId>,
    taken_at: Vec<u64>,
    /// What it does that the ban just misses, as in "it does ...".
    near_miss: Option<String>,
}

/// What a callee does, or why that is not known.
struct Seen {
    text: String,
    address: Option<u64>,
    is_banned: bool,
}

impl BanSearch {
    pub fn new(
        graph: &CallGraph<'_>,
        focus: &Focus,
        ban: Ban,
        part: Part<'_>,
        functions: &[(usize, &Function)],
    ) -> BanSearch {
        let (ban, (mnemonics, callees, formatters)) = (Arc::new(ban), Default::default());
        let enters_libc = functions.iter().any(|(_, it)| known::has_reserved_twin(&it.names));
        let growths = Growths::new(graph);
        let examiner = Examiner {
            graph,
            focus,
            ban: &ban,
            enters_libc,
            mnemonics,
            callees,
            formatters,
            growths,
        };
        let progress = Progress::start("reading functions", functions.len());
        let own = parallel::map(functions, |&(member, function)| {
            progress.step((FunctionId::of(member, function), examiner.own(member, function, part)))
        });
        drop(progress);
        let first = examiner.search(own, functions.len());
        let is_in_doubt = |&&(member, function): &&(usize, &Function)| {
            part.1.is_none() && pointers::is_doubted(&first.check(graph, member, function))
        };
        let doubted = Vec::from_iter(functions.iter().filter(is_in_doubt).take(MOST_RETRIED + 1));
        if !(1..=MOST_RETRIED).contains(&doubted.len()) {
            return first;
        }
        let own = parallel::map(&doubted, |&&(member, function)| {
            Some((
                FunctionId::of(member, function),
                examiner.own_spliced(member, function, part.0)?,
            ))
        });
        let closer = examiner.search(own.into_iter().flatten().collect(), doubted.len());
        BanSearch { closer: Some(Box::new(closer)), ..first }
    }

    /// For `contains`, which covers the whole function and every callee.
    pub fn of_wanted(
        graph: &CallGraph<'_>,
        pattern: InstructionPattern,
        region: Option<Region<'_>>,
        functions: &[(usize, &Function)],
    ) -> BanSearch {
        let ban = Ban::Instructions(vec![pattern]);
        BanSearch::new(graph, &Focus::default(), ban, (Scope::Function, region), functions)
    }

    pub fn check(&self, graph: &CallGraph<'_>, member: usize, function: &Function) -> Check {
        let id = FunctionId::of(member, function);
        let closer = self.closer.as_ref().filter(|closer| closer.own.contains_key(&id));
        let closer = closer.map(|closer| closer.check(graph, member, function));
        if let Some(pass) = closer.filter(|check| check.verdict == Verdict::Pass) {
            return pass;
        }
        let (key, own) = (self.ban.key(), &self.own[&id]);
        // Another member's addresses mean nothing in this one.
        let place =
            |holder: FunctionId, seen: &Seen| seen.address.filter(|_| holder.member == member);
        let name = |holder| graph.name(holder);
        if let Some((call, holder, seen)) = self.reach.hit(&own.callees) {
            let message = format!("it leads to {}, which {}", name(holder), seen.text);
            let route = Vec::from_iter(self.reach.chain_to_hit(own.callees[call]).map(name));
            let details = Vec::from_iter(
                (route.len() > 1).then(|| format!("the route is {}", route.join(" -> "))),
            );
            let check = Check { details, ..Check::new(key, Verdict::Fail, message) };
            return check
                .note(own.calls[call], "from here")
                .notes(place(holder, seen), FORBIDDEN)
                .blame(own.calls[call]);
        }
        let doubt = |starts: &[FunctionId], places: &[u64]| {
            let (start, holder, seen) = self.reach.doubt(starts)?;
            if !seen.is_banned {
                return Some(unknown(
                    key,
                    &seen.text,
                    place(holder, seen).unwrap_or(places[start]),
                ));
            }
            let message = format!("a callback may lead to {}, which {}", name(holder), seen.text);
            let check =
                Check::new(key, Verdict::Unproven, message).note(places[start], "from here");
            Some(check.notes(place(holder, seen), FORBIDDEN).help(CALLBACK_HELP))
        };
        let found = doubt(&own.callees, &own.calls)
            .or_else(|| own.check.clone())
            .or_else(|| doubt(&own.handed_out, &own.taken_at));
        found.unwrap_or_else(|| {
            let aside = own.near_miss.as_ref().map(|it| format!(", but it does {it}"));
            Check::new(key, Verdict::Pass, self.ban.pass_message() + &aside.unwrap_or_default())
        })
    }

    /// The verdict of `contains`, which wants what this would forbid.
    pub fn check_presence(
        &self,
        graph: &CallGraph<'_>,
        member: usize,
        function: &Function,
    ) -> Check {
        let mut check =
            Check { key: "contains", culprit: None, ..self.check(graph, member, function) };
        for note in check.notes.iter_mut().filter(|note| note.text == FORBIDDEN) {
            note.text = "wanted".into();
        }
        match check.verdict {
            Verdict::Fail => Check { verdict: Verdict::Pass, details: Vec::new(), ..check },
            Verdict::Pass => Check { verdict: Verdict::Fail, message: format!("it {}", check.message), ..check }
                .help("the compiler chose other instructions: look at the target's features, and at `asmgate disasm --describe`"),
            Verdict::Unproven => Check { message: format!("it was not found, but {}", check.message), ..check }
                .help("give the contract to the function that holds the instruction"),
        }
    }
}

const CALLBACK_HELP: &str =
    "its address is handed to a callee that may call it: mend the callback too";

fn unknown(key: &'static str, why: &str, address: u64) -> Check {
    Check::new(key, Verdict::Unproven, why).note(address, "here").help(match why {
        MISSING_CRATE => "give that crate's rlib as a further file, or check the linked program",
        AMBIGUOUS => "give each build a contract or a folder of its own",
        _ if why.contains(matching::STANDS_FOR) => {
            "a header or the compiler may have put it there: ban both, or require that call, which exempts it"
        }
        _ if why.ends_with(conduct::NOT_IN_FILE) => {
            "check a program that the library is linked into, or require that call, which exempts it"
        }
        _ => "narrow the contract with `scope = \"loop\"`, or require that call, which exempts it",
    })
}
