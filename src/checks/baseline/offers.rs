//! The addresses that an exported function lists for its caller, each with a flag for whether it
//! can be used.

use super::activation::Events;
use super::course::Store;
use super::guards::Exposure;
use super::routine::Block;
use super::state::Slot;
use super::value::{Base, Origin};

/// Takes those to be unused whose flag is clear, or is a test that cannot be read. Says whether
/// there are any.
pub(super) fn withdraw_offers(blocks: &[Block], events: &mut [Option<Events>]) -> bool {
    let mut withdrawn = Vec::new();
    for (block, own) in events.iter().enumerate() {
        for (index, passage) in own.iter().flat_map(|it| &it.passages).enumerate() {
            let slot = passage.filed.filter(|it| matches!(it.base, Base::Argument(_)));
            if slot.is_some_and(|it| is_marked_unusable(blocks, events, block, it)) {
                withdrawn.push((block, index));
            }
        }
    }
    for &(block, index) in &withdrawn {
        events[block].iter_mut().for_each(|it| it.passages[index].exposure = Exposure::Assumed);
    }
    !withdrawn.is_empty()
}

fn is_marked_unusable(
    blocks: &[Block],
    events: &[Option<Events>],
    block: usize,
    address: Slot,
) -> bool {
    let stores = |block: usize| events[block].iter().flat_map(|it| &it.stores);
    let follows = |it: &&Store| it.slot.base == address.base && it.slot.offset == address.end();
    let Some(flag) = stores(block).rfind(follows) else { return false };
    let is_clear = flag.value.number() == Some(0) || flag.value.origin == Origin::Unread;
    if !is_clear || !flag.value.is_flag() {
        return false;
    }
    // Were flags to come before their addresses, this one would be the next record's.
    let all = || (0..blocks.len()).flat_map(stores).filter(|it| it.slot.base == address.base);
    let flags = || all().filter(|it| it.slot.size < 8 || it.value.is_flag()).map(|it| it.slot);
    let first = flags().map(|it| it.offset).min();
    let before = Slot { offset: address.offset - 8, ..address };
    if !all().any(|it| Some(it.slot.end()) == first && it.value.addresses != 0)
        || flags().any(|it| it.overlaps(before))
    {
        return false;
    }
    let may_overwrite = |it: &Store| it.slot.overlaps(flag.slot) || it.slot.base == Base::Other;
    let (mut pending, mut seen) = (vec![block], vec![false; blocks.len()]);
    let mut is_kept = !stores(block).any(|it| it.at > flag.at && may_overwrite(it));
    while let Some(number) = pending.pop() {
        // A callee may write the list too.
        let since = if number == block { flag.at } else { 0 };
        is_kept &= events[number].as_ref().is_none_or(|it| it.last_unseen_write <= since);
        for &next in blocks[number].next.iter().chain(&blocks[number].others) {
            if !std::mem::replace(&mut seen[next], true) {
                is_kept &= !stores(next).any(may_overwrite);
                pending.push(next);
            }
        }
    }
    is_kept
}
