//! The calls to the C library whose arguments settle what its name leaves in doubt.

use super::matching::Ban;
use crate::analysis::cfg::Callee;
use crate::analysis::values::{Value, Values};
use crate::analysis::{CallGraph, CallSite, FunctionId};
use crate::flow::known::{self, Conduct, Telltale};
use crate::image::Image;

/// Takes those that `ban` allows out of `sites`, which are calls of the function `id`.
pub(super) fn drop_harmless(
    graph: &CallGraph<'_>,
    ban: &Ban,
    id: FunctionId,
    sites: &mut Vec<&CallSite>,
) {
    let program = &graph.members[id.member];
    let is_doubted = |callee: &Callee, telltale| match (ban, telltale) {
        (Ban::Conduct(Conduct::Allocate), Telltale::Format) => true,
        _ => ban.may_forbid_call(callee).is_some() && !ban.forbids_call(callee, program.image),
    };
    let telltale = |site: &CallSite| {
        let callee = site.callee.as_deref()?;
        let telltale = callee.names.iter().find_map(|name| known::telltale(name))?;
        (is_doubted(callee, telltale) && graph.locate(id.member, callee).is_none())
            .then_some(telltale)
    };
    if !sites.iter().any(|site| telltale(site).is_some()) {
        return;
    }
    let Some(analysis) = &graph.function(id).and_then(|it| program.analyse_alone(&it)) else {
        return;
    };
    let is_harmless = |site: &CallSite| {
        let traces = analysis.graph.nodes.iter().zip(&analysis.values.traces);
        let mut calls = traces.filter(|it| it.0.address() == site.address);
        let call = calls.find_map(|it| it.1.call.as_ref())?;
        clears(telltale(site)?, &call.arguments, &analysis.values, program.image)
    };
    sites.retain(|site| telltale(site).is_none() || is_harmless(site) != Some(true));
}

fn clears(
    telltale: Telltale,
    arguments: &[Value],
    values: &Values,
    image: &Image<'_>,
) -> Option<bool> {
    let constants = |index: usize| {
        let sources = values.sources(*arguments.get(index)?, |it| it)?;
        Some(sources.into_iter().map(|it| values.terms.as_constant(it)))
    };
    let text = |address: Option<u64>| image.read_only_at(address?)?.split(|&it| it == 0).next();
    Some(match telltale {
        Telltale::Format => constants(1)?.all(|it| text(it).is_some_and(|it| !allocates(it))),
        Telltale::Text => constants(0)?.all(|it| text(it).is_none()),
        Telltale::Constants(wanted) => wanted.iter().any(|&(index, number)| {
            constants(index).is_some_and(|mut all| all.all(|it| it != Some(number)))
        }),
    })
}

/// Whether `format` may have POSIX's `%ms`, or GNU's older `%as`.
fn allocates(format: &[u8]) -> bool {
    format.split(|&byte| byte == b'%').skip(1).any(|conversion| {
        let is_modifier = |byte: &&u8| byte.is_ascii_digit() || b"$*'I".contains(byte);
        let start = conversion.iter().take_while(is_modifier).count();
        matches!(conversion[start..], [b'm', ..] | [b'a', b's' | b'S' | b'[', ..])
    })
}
