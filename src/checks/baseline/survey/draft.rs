//! Reads one function into a node.

use std::ops::Range;

use super::super::nameless::Nameless;
use super::super::oracles::is_kernels_report;
use super::super::routine::{Reference, Routine};
use super::super::runtimes::{is_auxiliary_lookup, is_guarded_by_runtime};
use super::{Node, Site, Touch, may_be_table};
use crate::flow::Code;
use crate::image::Image;
use crate::machine::{Action, FlowKind, Kind, Probe};

/// Where the stack protector's word is, from the thread pointer.
const CANARY: i32 = 0x28;

/// A node whose links are still addresses: each a target, and whether it is called.
#[derive(Default)]
pub(super) struct Draft {
    pub node: Node,
    pub targets: Vec<(u64, bool)>,
    pub touches: Vec<Touch>,
    /// These are kept only for nameless code: what can run of it, its jumps and calls that are not read, and
    /// where else it surely runs on.
    pub covered: Vec<Range<u64>>,
    pub open_jumps: Vec<u64>,
    pub runs_into: Vec<u64>,
}

/// The sites of one instruction.
pub(in super::super) fn sites_at(routine: &Routine, index: usize) -> impl Iterator<Item = Site> {
    let item = &routine.body.items[index];
    let features = if item.kind == Kind::Data { Some(&[][..]) } else { item.features() };
    // A prefetch is a hint that processors without the feature ignore.
    let needed = features.into_iter().flatten().filter(|it| *it != "prfchw");
    let needed = needed
        .filter(move |it| *it != "lzcnt" || !routine.tries_out_lzcnt(index))
        .cloned()
        .map(Some);
    needed
        .chain(features.is_none().then_some(None))
        .map(|feature| Site { address: item.address, feature })
}

pub(super) fn read(code: &Code<'_>, nameless: &Nameless, address: u64) -> Draft {
    let image = code.image;
    let mut draft = Draft { node: Node { address, ..Node::default() }, ..Draft::default() };
    let Draft { node, targets, touches, covered, open_jumps, runs_into } = &mut draft;
    let is_declared = image.declared_range(address).is_some_and(|it| it.start == address);
    let Some(routine) = Routine::read(code, nameless, address, false) else {
        node.sites.push(Site { address, feature: None });
        node.is_garbage = !is_declared;
        return draft;
    };
    node.has_open_jump = routine.has_open_jump || !routine.body.tables.is_empty();
    node.looks_up_capabilities = is_auxiliary_lookup(image, &routine);
    // The address that each register was last given, in the order of the code.
    let mut anchors = [None; 32];
    for block in (!is_declared).then(|| routine.sure_blocks()).into_iter().flatten() {
        let items = &routine.body.items[block.items.clone()];
        node.is_garbage |= items.iter().any(|it| it.kind != Kind::Data && it.features().is_none());
        let jump = items.last().filter(|it| it.flow != FlowKind::Call && it.local_target.is_none());
        runs_into.extend(
            block
                .leaves_to
                .iter()
                .copied()
                .chain(jump.filter(|it| it.flow.has_destination()).and_then(|it| it.target)),
        );
    }
    let may_be_nameless = routine.is_nameless || routine.body.parts.len() > 1;
    for block in routine.reachable_blocks() {
        let items = &routine.body.items[block.items.clone()];
        if let (true, Some(first), Some(last)) = (may_be_nameless, items.first(), items.last())
            && image.sized_range(first.address).is_none()
        {
            covered.push(first.address..last.end());
            let is_unread = |&index: &usize| {
                let item = &routine.body.items[index];
                matches!(item.meaning().action, Action::Through(_))
                    && (item.flow == FlowKind::Call || routine.has_open_jump)
                    && routine.body.destination(image, index).is_none()
            };
            open_jumps.extend(
                block.items.clone().filter(is_unread).map(|it| routine.body.items[it].address),
            );
        }
        for index in block.items.clone() {
            let item = &routine.body.items[index];
            let meaning = item.meaning();
            node.instructions += 1;
            node.probes |= item.probe().is_some_and(Probe::asks);
            node.uses_thread |= matches!(meaning.action, Action::ThreadPointer(_))
                || meaning.memory.is_some_and(|it| it.is_thread_local && it.offset != CANARY);
            let is_direct = item.target.is_some() && meaning.memory.is_none();
            let is_known = is_direct
                || matches!(item.flow, FlowKind::Next | FlowKind::Return | FlowKind::Stop);
            node.writes |= if is_known { meaning.writes } else { u32::MAX };
            for site in sites_at(&routine, index) {
                if !node.sites.iter().any(|known| known.feature == site.feature) {
                    if is_guarded_by_runtime(image, &routine, address, &site) {
                        node.vouched.extend(site.feature.clone());
                    }
                    node.sites.push(site);
                }
            }
            let mut references = routine.references(code, index);
            if code.target.builds_addresses_by_page {
                follow_anchors(image, &mut anchors, meaning, &mut references);
            }
            for reference in references {
                let (address, size, may_write) = match reference {
                    Reference::Transfer(to) => (to, 0, false),
                    Reference::Address(to) => (to, 0, true),
                    Reference::Access { address, size, may_write } => (address, size, may_write),
                };
                let leaves_file =
                    matches!(reference, Reference::Transfer(_)) && image.code_at(address).is_none();
                if leaves_file {
                    node.writes = u32::MAX;
                }
                let is_variable = image.is_variable(address);
                if !is_variable && size == 0 && may_write && is_kernels_report(image, address) {
                    (node.probes, node.reads_report) = (true, true);
                }
                node.stores |= is_variable && may_write && size > 0;
                if is_variable || image.section_at(address).is_none() {
                    touches.push(Touch { address, size, may_write, node: 0 });
                }
                let may_lead_on = image.code_at(address).is_some()
                    || size == 0 && may_be_table(image, address)
                    || image.ifunc_resolver(address).is_some();
                if size == 0 && may_lead_on {
                    targets.push((address, !may_write));
                }
            }
        }
        targets.extend(block.leaves_to.iter().map(|&to| (to, true)));
    }
    targets.sort_unstable();
    targets.dedup();
    targets.shrink_to_fit();
    touches.sort_unstable();
    touches.dedup();
    draft
}

/// Adds what an instruction reaches by an offset from an address that a register was given.
fn follow_anchors(
    image: &Image<'_>,
    anchors: &mut [Option<u64>; 32],
    meaning: &crate::machine::Meaning,
    references: &mut smallvec::SmallVec<[Reference; 3]>,
) {
    let from = |register: u8, offset: i32| {
        anchors[usize::from(register)]?.checked_add_signed(offset.into())
    };
    match (meaning.memory, meaning.action) {
        _ if !references.is_empty() => {}
        (Some(memory), action) => {
            if let Some(address) = memory.base.and_then(|base| from(base, memory.offset)) {
                let may_write = !matches!(action, Action::Load(..) | Action::LoadByte(_));
                references.push(Reference::Access { address, size: memory.size.max(1), may_write });
                let words = (0..u64::from(memory.size) / 8).filter(|_| !may_write);
                let pointers =
                    words.filter_map(|at| image.pointer_at(address.wrapping_add(8 * at)));
                references.extend(pointers.map(Reference::Address));
            }
        }
        (None, Action::AddConstant { from: base, amount, .. }) => {
            references.extend(from(base, amount).map(Reference::Address));
        }
        _ => {}
    }
    let given = references.iter().find_map(|reference| match *reference {
        Reference::Address(to) if image.is_variable(to) => Some(to),
        _ => None,
    });
    let mut written = meaning.writes;
    while written != 0 {
        anchors[written.trailing_zeros() as usize] = given;
        written &= written - 1;
    }
}
