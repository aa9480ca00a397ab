//! The calls to `sscanf` whose formats show that they take no memory.

use super::memory::{Memory, Watched};
use crate::analysis::cfg::Callee;
use crate::analysis::{CallGraph, CallSite, FunctionId};
use crate::flow::known;

/// Takes those out of `sites`, which are calls of the function `id`.
pub(super) fn drop_harmless(graph: &CallGraph<'_>, id: FunctionId, sites: &mut Vec<&CallSite>) {
    let is_scanner = |callee: &Callee| {
        callee.names.iter().any(|name| known::scans_string(name))
            && graph.locate(id.member, callee).is_none()
    };
    let scans = |site: &CallSite| site.callee.as_deref().is_some_and(is_scanner);
    if !sites.iter().any(|site| scans(site)) {
        return;
    }
    let program = &graph.members[id.member];
    let Some(analysis) = &graph.function(id).and_then(|it| program.analyse_alone(&it)) else {
        return;
    };
    let (memory, values) = (Memory { program, analysis, watched: Watched::OLD }, &analysis.values);
    let is_plain = |format| {
        let bytes = program.image.read_only_at(values.terms.as_constant(format)?)?;
        Some(!allocates(bytes.split(|&byte| byte == 0).next()?))
    };
    let is_harmless = |address| {
        let mut nodes =
            analysis.graph.ids().filter(|&it| analysis.graph.nodes[it].address() == address);
        let (_, call) = nodes.find_map(|node| memory.call(node))?;
        let formats = values.sources(*call.arguments.get(1)?, |it| it)?;
        Some(formats.into_iter().all(|it| is_plain(it) == Some(true)))
    };
    sites.retain(|site| !scans(site) || is_harmless(site.address) != Some(true));
}

/// Whether `format` may have POSIX's `%ms`, or GNU's older `%as`.
fn allocates(format: &[u8]) -> bool {
    format.split(|&byte| byte == b'%').skip(1).any(|conversion| {
        let is_modifier = |byte: &&u8| byte.is_ascii_digit() || b"$*'I".contains(byte);
        let start = conversion.iter().take_while(is_modifier).count();
        matches!(conversion[start..], [b'm', ..] | [b'a', b's' | b'S' | b'[', ..])
    })
}
