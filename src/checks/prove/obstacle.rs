//! Says what stood in the way of a proof, and what to do about it.

use crate::analysis::Analysis;
use crate::analysis::cfg::Graph;
use crate::analysis::cfg::Obstacle;
use crate::base::verdict::{Check, Proof, Verdict};
use crate::flow::Unreadable;

/// The `unproven` that the analysis's first obstacle makes of a check.
pub(super) fn first(analysis: &Analysis, key: &'static str) -> Option<Check> {
    analysis.first_obstacle().map(|found| at(key, &found))
}

pub(super) fn at(key: &'static str, (address, obstacle): &(u64, Obstacle)) -> Check {
    explain(key, obstacle).note(*address, "here")
}

/// For `scope = "loop"`, of a function that has none.
pub(super) fn no_loop(analysis: &Analysis, key: &'static str) -> Option<Check> {
    let refuted = || {
        Check::new(key, Verdict::Fail, "it has no loop for `scope = \"loop\"` to mean")
            .note(
                analysis.graph.nodes[Graph::ENTRY].address(),
                "no path from here runs an instruction twice",
            )
            .help("the loop may have been deleted, unrolled whole or moved into a callee")
    };
    analysis.loops.all.is_empty().then(|| first(analysis, key).unwrap_or_else(refuted))
}

pub(super) fn too_large(keys: &[&'static str]) -> Proof {
    let checks = keys.iter().map(|key| explain(key, &Obstacle::TooLarge)).collect();
    Proof { checks, assumptions: Vec::new() }
}

pub(super) fn explain(key: &'static str, obstacle: &Obstacle) -> Check {
    let relocation;
    let (message, help) = match obstacle {
        Obstacle::Unreadable(Unreadable::Undecodable) => (
            "some reachable bytes are no instruction that the decoder knows",
            "move that instruction into a function of its own, or build for an older processor",
        ),
        Obstacle::Unreadable(Unreadable::NoCode) => (
            "control runs on to an address that holds no code",
            "check the linked program, or end the function with a return or a trap",
        ),
        Obstacle::Unreadable(Unreadable::Relocation(name)) => {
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
