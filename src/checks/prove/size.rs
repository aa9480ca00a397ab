//! `max_instructions`.

use std::collections::BTreeSet;

use super::obstacle;
use crate::analysis::cfg::{Node, Obstacle};
use crate::analysis::{Analysis, Handlers, Program, Splicing};
use crate::base::text;
use crate::base::verdict::{Check, Verdict};
use crate::checks::contract::Scope;
use crate::flow::Body;
use crate::flow::known::Focus;
use crate::image::{Function, NamePattern, demangle, is_part_of};

const KEY: &str = "max_instructions";

pub(super) fn check(
    program: &Program<'_>,
    function: &Function,
    focus: &Focus,
    scope: Scope,
    most: usize,
) -> Check {
    let splicing = if scope == Scope::Loop { Splicing::Parts } else { Splicing::None };
    let Some(analysis) = program.analyse(function, focus, &splicing) else {
        return obstacle::explain(KEY, &Obstacle::TooLarge);
    };
    if let Some(check) = obstacle::no_loop(&analysis, KEY).filter(|_| scope == Scope::Loop) {
        return check;
    }
    let is_counted = |(node, around): &(&Node, &Option<usize>)| {
        !node.instruction.is_padding()
            && !node.is_implied
            && (scope == Scope::Function || around.is_some())
    };
    let nodes = analysis.graph.nodes.iter().zip(&analysis.loops.innermost);
    let mut counted: BTreeSet<u64> =
        nodes.filter(is_counted).map(|(node, _)| node.address()).collect();
    let handlers = program.handlers(&analysis);
    let is_repeated = handlers.rejoins.iter().any(|&id| analysis.loops.innermost[id].is_some());
    let repeated = handlers.code.iter().filter(|it| is_repeated && !it.0.is_padding());
    counted.extend(repeated.map(|it| it.0.address));
    let mut doubt = obstacle::first(&analysis, KEY)
        .or_else(|| Some(obstacle::at(KEY, &(handlers.unread?, Obstacle::UnresolvedJump))));
    let whole = if scope == Scope::Function {
        parts(program, function, &analysis, &handlers)
    } else {
        Vec::new()
    };
    let mut data = analysis.data(program);
    for part in whole {
        data.extend_from_slice(program.image.data_in_code(part.range.clone()));
        for decoded in program.code.sweep(part.range, &data) {
            match decoded {
                Ok(instruction) => {
                    counted.extend((!instruction.is_padding()).then_some(instruction.address))
                }
                Err((address, cause)) => {
                    doubt = Some(obstacle::at(KEY, &(address, Obstacle::Unreadable(cause))))
                }
            }
        }
    }
    let subject = if scope == Scope::Loop { "its loops have" } else { "it has" };
    let count = text::count(counted.len(), "instruction");
    match counted.iter().nth(most) {
        Some(&excess) => {
            Check::new(KEY, Verdict::Fail, format!("{subject} {count}, more than {most}"))
                .note(excess, "the first one too many")
        }
        None => doubt.unwrap_or_else(|| {
            let aside = twin(program, function).map(|it| format!(", but it only jumps to {it}"));
            let aside = aside.unwrap_or_default();
            Check::new(KEY, Verdict::Pass, format!("{subject} {count}, of at most {most}{aside}"))
        }),
    }
}

/// The other function of the file that `function` is only a jump to. gcc leaves that of one whose
/// code is the same as another's.
fn twin(program: &Program<'_>, function: &Function) -> Option<String> {
    let body = Body::read(program.image, std::slice::from_ref(&function.range));
    let target = program.code.past_stubs(body.destination(program.image, body.lone_jump()?)?);
    let name = program.image.function_containing(target)?.names.into_iter().next()?;
    (!is_part_of(&name, &function.names)).then(|| demangle(&name))
}

/// The function with its cold and split-off parts, those that only an exception leads to included.
fn parts(
    program: &Program<'_>,
    function: &Function,
    analysis: &Analysis,
    handlers: &Handlers,
) -> Vec<Function> {
    let cold = |name: &String| program.image.find(&NamePattern::new(&format!("{name}.cold")));
    let mut parts = analysis.cold_parts(program, function);
    parts.extend(function.names.iter().flat_map(cold).map(|found| found.function));
    parts.extend(analysis.split_off_parts(program, function));
    parts.push(function.clone());
    for (instruction, _) in handlers.code.iter().chain(&handlers.cleanups) {
        if !parts.iter().any(|part| part.range.contains(&instruction.address)) {
            parts.extend(program.image.function_containing(instruction.address));
        }
    }
    parts
}
