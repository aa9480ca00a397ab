//! Contracts into verdicts with evidence. Knows no instruction set and does no I/O.

mod always;
mod assumption;
mod bans;
mod case;
mod counters;
mod failure;
mod fold;
mod handoff;
mod hidden;
mod limits;
mod obstacle;
mod once;
mod paths;
mod rivals;
mod timing;
mod trips;
mod work;

use case::Case;
pub(crate) use timing::prove_timing;
use work::Work;

use crate::analysis::Program;
use crate::base::verdict::{Check, Proof};
use crate::checks::contract::Rules;
use crate::flow::known::{CalleeName, Focus};
use crate::image::Function;

pub(crate) fn prove(program: &Program<'_>, function: &Function, rules: &Rules) -> Proof {
    let callees = rules.calls.iter().chain(&rules.always_calls);
    let focus = Focus {
        callees: callees.map(|name| CalleeName::parse(name)).collect(),
        buffer: rules.buffer.and_then(|number| number.checked_sub(1)),
    };
    let mut proof = prove_work(program, function, &focus, rules);
    let limits = limits::check(program, function, &focus, rules);
    proof.checks.extend(limits.checks);
    proof.assumptions.extend(limits.assumptions);
    assumption::tidy(&mut proof);
    proof
}

/// The keys that say what the function does, as against what it must not do.
fn prove_work(program: &Program<'_>, function: &Function, focus: &Focus, rules: &Rules) -> Proof {
    let mut each_trip: Vec<Work> = focus.callees.iter().cloned().map(Work::Call).collect();
    let each_return = each_trip.split_off(rules.calls.len());
    each_trip.extend(rules.loads.map(Work::Load));
    each_trip.extend(rules.stores.map(Work::Store));
    each_trip.extend(rules.executes.iter().map(|glob| Work::execute(glob)));
    let mut keys: Vec<&'static str> = each_trip.iter().map(Work::key).collect();
    keys.extend(each_return.iter().map(|_| "always_calls"));
    keys.extend(rules.fold.iter().map(|_| "fold"));
    if keys.is_empty() {
        return Proof::default();
    }
    let judge = |case: &Case<'_>| {
        let mut checks: Vec<Check> = each_trip
            .iter()
            .map(|work| trips::check(case, work, &each_trip, rules.nesting))
            .collect();
        checks.extend(each_return.iter().map(|work| always::check(case, work)));
        let all: Vec<&Work> = each_trip.iter().chain(&each_return).collect();
        checks.extend(rules.fold.iter().flat_map(|&kind| fold::check_all(case, &all, kind)));
        checks
    };
    Case::judge(program, function, focus, judge).unwrap_or_else(|| obstacle::too_large(&keys))
}
