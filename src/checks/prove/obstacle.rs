//! Says what stood in the way of a proof, and what to do about it.

use crate::analysis::Analysis;
use crate::analysis::cfg::Obstacle;
use crate::base::verdict::{Check, Proof, Verdict};

/// The `unproven` that the analysis's first obstacle makes of a check.
pub(super) fn first(analysis: &Analysis, key: &'static str) -> Option<Check> {
    let (node, obstacle) = analysis.obstacles.first()?;
    // Where there is no code to show, show the way there.
    let before =
        analysis.graph.predecessors[*node].first().filter(|_| *obstacle == Obstacle::NoCode);
    Some(
        explain(key, obstacle)
            .note(analysis.graph.nodes[*before.unwrap_or(node)].address(), "here"),
    )
}

pub(super) fn too_large(keys: &[&'static str]) -> Proof {
    let checks = keys.iter().map(|key| explain(key, &Obstacle::TooLarge)).collect();
    Proof { checks, assumptions: Vec::new() }
}

pub(super) fn explain(key: &'static str, obstacle: &Obstacle) -> Check {
    let relocation;
    let (message, help) = match obstacle {
        Obstacle::Undecodable => (
            "some reachable bytes are no instruction that the decoder knows",
            "move that instruction into a function of its own, or build for an older processor",
        ),
        Obstacle::NoCode => (
            "control runs on to an address that holds no code",
            "check the linked program, or end the function with a return or a trap",
        ),
        Obstacle::Relocation(name) => {
            relocation = format!(
                "an instruction waits for a relocation ({name}) that only the linker can apply"
            );
            (&*relocation, "check the linked program instead of the object")
        }
        Obstacle::UnknownTransfer => (
            "an instruction passes control on in a way that is not modelled",
            "move that instruction into a function of its own",
        ),
        Obstacle::UnresolvedJump => (
            "the targets of an indirect jump are not known",
            "build with -fno-jump-tables, or keep the table of targets const",
        ),
        Obstacle::LostStack => (
            "the stack pointer or the return address is lost track of before this return",
            "move hand-written stack changes and unusual instructions into a function of their own",
        ),
        Obstacle::TooLarge => (
            "the function is too large or too tangled to analyse",
            "move the timed loop into a function of its own that is not inlined",
        ),
    };
    Check::new(key, Verdict::Unproven, message).help(help)
}
