//! A call through a pointer, in a harness's timed loop, that may lead to no work.

use super::callee::kind_of_call;
use super::judge::Judge;
use super::kernels;
use super::naming::Namer;
use super::timeline::Timeline;
use crate::analysis::TimedRegion;
use crate::analysis::values::Predicate;
use crate::flow::NodeId;

/// A trip of more instructions does more than call what it is given.
const LONGEST_FORWARDING: usize = 32;
/// Where Rust's table of a closure's methods has `Fn::call`.
const CALL_METHOD: u64 = 0x28;

pub(super) fn mark_doubtful(
    judge: &Judge<'_>,
    timeline: &mut Timeline<'_>,
    regions: &[TimedRegion],
) {
    let loops = regions.iter().flat_map(|region| &region.loops);
    for nodes in loops.filter(|nodes| nodes.len() <= LONGEST_FORWARDING) {
        let is_idle =
            |&target: &u64| kind_of_call(judge.inventory, &judge.program.callee(target)).is_idle();
        if let [call] = Vec::from_iter(timeline.working_calls(nodes.iter().copied()))[..]
            && timeline.callee(call).is_none()
            && (is_guessed(judge, timeline, nodes, call)
                || targets(judge, timeline, call).iter().any(is_idle))
        {
            timeline.maybe_idle.push(call);
        }
    }
}

/// gcc guesses a virtual method, inlines it, and makes the call only where the guess is wrong.
fn is_guessed(judge: &Judge<'_>, timeline: &Timeline<'_>, nodes: &[NodeId], call: NodeId) -> bool {
    let values = &timeline.analysis.values;
    let target = timeline.analysis.call_target(call);
    let targets = target.and_then(|it| values.sources(it, |it| it)).unwrap_or_default();
    let tests = nodes.iter().filter_map(|&id| values.traces[id].branch);
    tests.flat_map(|test| [test, test.negated()]).any(|test| match test {
        Predicate::Within { value, low, span: 0, .. } => {
            (targets.contains(&value) || target == Some(value)) && judge.inventory.is_function(low)
        }
        _ => false,
    })
}

fn targets(judge: &Judge<'_>, timeline: &Timeline<'_>, call: NodeId) -> Vec<u64> {
    let found = kernels::called_at(judge.inventory, judge.function, timeline.analysis, call);
    let is_lost = found.is_empty()
        && judge.harness.profile().is_generic
        && kernels::given_target(timeline.analysis, call).is_some();
    if is_lost { handed_down(judge) } else { found.iter().map(|it| it.range.start).collect() }
}

/// A pointer cannot be followed through a Rust harness's own tables. These are the functions and
/// closures that are passed to what leads to the timed loop.
fn handed_down(judge: &Judge<'_>) -> Vec<u64> {
    let Judge { inventory, program, function, .. } = *judge;
    let mut passed = Vec::new();
    Namer { inventory, program, sources: None }.ancestors(function, |site, _| {
        if let Some(caller) = program.image.function_containing(site) {
            let found = inventory.calls.get(program, &caller);
            let call = found.at(site);
            passed.extend(call.iter().flat_map(|call| call.constants.iter().flatten().copied()));
        }
        true
    });
    let function = |constant: u64| match inventory.is_function(constant) {
        true => Some(constant),
        false => program.image.pointer_at(constant.checked_add(CALL_METHOD)?),
    };
    passed.into_iter().filter_map(function).filter(|&it| inventory.is_function(it)).collect()
}
