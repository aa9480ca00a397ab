//! The parts of the GNU runtime for aarch64 that values cannot follow, or that a stripped file
//! does not name.

use super::leads::Leads;
use super::routine::Routine;
use super::state::Slot;
use super::survey::{Node, NodeId, Site, Survey, Touch};
use crate::image::{FileKind, Image};
use crate::machine::{Action, FlowKind};

/// DWARF's number for the register that holds SVE's vector length.
const VECTOR_GRANULES: i32 = 46;

/// glibc's allocator tags memory if a tunable says so, which start-up clears without the feature.
const TAGGING: [&str; 8] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "memalign",
    "_int_realloc",
    "_mid_memalign",
    "malloc_usable_size",
];

/// The most instructions of `getauxval`, and of a helper for outline atomics.
const LEAF: usize = 48;

/// Whether the byte at `address` is read only by the helpers for outline atomics. Then it is the
/// runtime's own variable, and no part of the program's before it.
pub(super) fn is_flag_of_atomics(survey: &Survey, address: u64) -> bool {
    let mut reads = survey.touches_in(address..address + 1).filter(|it| !it.may_write).peekable();
    reads.peek().is_some()
        && reads.all(|touch| touch.size == 1 && is_helper_of_atomics(&survey.nodes[touch.node]))
}

/// Whether that flag is the only one in `slot`, and `node` can have no pointer to it. A copy whose
/// length is not known then only seems to reach it.
pub(super) fn misses_flag_of_atomics(
    survey: &Survey,
    leads: &Leads,
    node: NodeId,
    slot: Slot,
) -> bool {
    let mut flags = (slot.offset as u64..slot.end() as u64).filter(|&it| leads.is_cached_byte(it));
    flags.all(|at| {
        is_flag_of_atomics(survey, at) && survey.touches_in(at..at + 1).all(|it| it.size != 0)
    }) && survey.touches_in(slot.offset as u64..slot.end() as u64).all(|it| it.node != node)
}

/// Such a helper does the same on both ways of its test, so what it stores tells of no feature.
pub(super) fn is_helper_of_atomics(node: &Node) -> bool {
    let is_atomic = matches!(&node.sites[..], [it] if it.feature.as_deref() == Some("lse"));
    is_atomic && node.links.is_empty() && node.instructions <= LEAF
}

/// Whether it is glibc's `getauxval` in a static program: a leaf that answers `AT_HWCAP` and
/// `AT_HWCAP2` before it searches, and can set `errno`.
pub(super) fn is_auxiliary_lookup(image: &Image<'_>, routine: &Routine) -> bool {
    let items = &routine.body.items;
    let actions = || items.iter().map(|it| it.meaning().action);
    let compared = actions().filter_map(|it| match it {
        Action::Compare(key) => Some(key),
        _ => None,
    });
    items.len() <= LEAF
        && image.kind() == FileKind::Executable
        && items.iter().all(|it| it.flow != FlowKind::Call)
        && compared.take(2).eq([16, 26])
        && actions().any(|it| matches!(it, Action::ThreadPointer(_)))
        && image.imports().next().is_none()
}

/// The nameless functions of a static glibc's allocator that tag memory. Several of them read one
/// byte, which is glibc's own, and the others are called only by those.
pub(super) fn nameless_taggers(image: &Image<'_>, survey: &Survey) -> Vec<NodeId> {
    const SEVERAL: usize = 4;
    let nodes = &survey.nodes;
    if !nodes.iter().any(|it| it.looks_up_capabilities) {
        return Vec::new();
    }
    let tags = |&id: &NodeId| {
        nodes[id].sites.iter().any(|it| it.feature.as_deref() == Some("memtag"))
            && image.names_at(nodes[id].address).is_empty()
    };
    let readers = |touches: &[Touch]| {
        Vec::from_iter(touches.iter().filter(|it| it.size == 1 && !it.may_write).map(|it| it.node))
    };
    let count = |readers: &Vec<NodeId>| readers.iter().copied().filter(tags).count();
    let variables = survey.touches.chunk_by(|a, b| a.address == b.address).map(readers);
    let readers = variables.max_by_key(count).filter(|it| count(it) >= SEVERAL).unwrap_or_default();
    let is_guarded = |&id: &NodeId| {
        let mut referrers = survey.referrers[id].iter().map(|it| it.0 as NodeId);
        readers.contains(&id) || referrers.len() > 0 && referrers.all(|it| readers.contains(&it))
    };
    (0..nodes.len()).filter(tags).filter(is_guarded).collect()
}

/// Whether the runtime guards `site` by something other than a test. It is the first for its feature in `routine`, at `entry`.
pub(super) fn is_guarded_by_runtime(
    image: &Image<'_>,
    routine: &Routine,
    entry: u64,
    site: &Site,
) -> bool {
    let items = &routine.body.items;
    match site.feature.as_deref() {
        // libgcc's unwinder reads the vector length only for a frame that has SVE's registers.
        Some("sve") => {
            let mut scalable = items.iter().filter(|it| {
                it.features().is_none_or(|needs| !needs.is_empty() && needs[0] != "lse")
            });
            let is_unwinder = |name: &String| {
                ["_Unwind_", "uw_", "execute_stack_op"].iter().any(|it| name.starts_with(it))
            };
            let names = image.names_at(entry);
            (names.is_empty() || names.iter().any(is_unwinder))
                && scalable.all(|it| {
                    it.traits().length_multiple.is_some_and(|it| it.least == 2 && !it.is_added)
                })
                && items.iter().any(|it| it.meaning().action == Action::Compare(VECTOR_GRANULES))
        }
        Some("memtag") => {
            let is_allocator = |name: &String| {
                let name = name.trim_start_matches("__libc_");
                name.starts_with("mtag_tag_")
                    || name.split('.').next().is_some_and(|it| TAGGING.contains(&it))
            };
            let names = image.names_at(entry);
            // In the shared C library, all code is its own.
            let is_own = names.is_empty() && image.kind() == FileKind::Shared;
            image.holds_c_library() && (is_own || names.iter().any(is_allocator))
        }
        _ => false,
    }
}
