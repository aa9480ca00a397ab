//! Cuts a function's bytes into instructions and data.

use std::ops::Range;

use super::{Body, Item, Table};
use crate::base::order::Order;
use crate::image::Image;
use crate::machine::{Action, Decoder, FlowKind, Instruction, Kind, datum};

/// Bytes among the code that are not instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Data {
    range: Range<u64>,
    /// The size of its elements.
    unit: u8,
}

impl Data {
    pub fn plain(range: Range<u64>) -> Data {
        Data { range, unit: 4 }
    }
}

pub(super) fn sweep(image: &Image<'_>, parts: &[Range<u64>], data: &mut [Data]) -> Body {
    data.order_by_key(|data| data.range.start);
    let mut body = Body::default();
    for part in parts {
        let code = image.code_at(part.start).unwrap_or_default();
        let code = &code[..code.len().min(part.end.saturating_sub(part.start) as usize)];
        let first = body.items.len();
        body.items.reserve(code.len() / 3 + 1);
        Decoder::with(image.arch(), |decoder| {
            sweep_part(image, decoder, code, part.start, data, &mut body.items);
        });
        if let Some(last) = body.items.last_mut() {
            last.continues = false;
        }
        body.parts.push((part.start..part.start + code.len() as u64, first..body.items.len()));
    }
    link(&mut body);
    body
}

fn sweep_part(
    image: &Image<'_>,
    decoder: &mut Decoder,
    code: &[u8],
    start: u64,
    data: &[Data],
    items: &mut Vec<Item>,
) {
    let end = start + code.len() as u64;
    let rest = Data::plain(end..end);
    let mut address = start;
    for data in data.iter().filter(|data| data.range.start < end).chain([&rest]) {
        if address < data.range.start {
            let bytes = &code[(address - start) as usize..(data.range.start - start) as usize];
            decoder.decode_all(bytes, address, |instruction| items.push(Item::new(instruction)));
            address = data.range.start;
        }
        let data_end = data.range.end.min(end);
        while address < data_end {
            let unit = if image.pointer_at(address).is_some() { 8 } else { data.unit };
            let size = if data_end - address >= u64::from(unit) { unit } else { 1 };
            items.push(Item::new(datum(image.arch(), address, size)));
            address += u64::from(size);
        }
    }
}

impl Item {
    #[inline]
    fn new(instruction: Instruction) -> Item {
        let (kind, flow) = (instruction.meaning().kind, instruction.meaning().flow);
        let continues = flow.falls_through();
        Item { instruction, kind, flow, continues, is_labelled: false, local_target: None }
    }
}

/// Labels the targets that the function holds.
fn link(body: &mut Body) {
    let Some((main, items)) = body.parts.first().cloned() else { return };
    // Searching for every target would take a tenth of all the time.
    let mut starts = vec![0u32; (main.end - main.start) as usize];
    for (item, index) in body.items[items].iter().zip(1..) {
        starts[(item.address - main.start) as usize] = index;
    }
    for index in 0..body.items.len() {
        let (Some(target), flow) = (body.items[index].target, body.items[index].flow) else {
            if body.items[index].flow == FlowKind::Jump {
                body.indirect_jumps.push(index as u32);
            }
            continue;
        };
        // Recursion, and the function's own address, go by its name. An `adrp` names only a page.
        let is_page = || matches!(body.items[index].meaning().action, Action::Page(_));
        if !matches!(flow, FlowKind::Jump | FlowKind::Branch) && (target == main.start || is_page())
        {
            continue;
        }
        let start = starts.get(target.wrapping_sub(main.start) as usize);
        let start = start.and_then(|index| index.checked_sub(1));
        if let Some(local) = start.or_else(|| body.index_of(target)) {
            body.may_hide_data |= start.is_none()
                || (flow != FlowKind::Branch && body.items[index].meaning().memory.is_some());
            body.items[index].local_target = Some(local);
            body.items[local as usize].is_labelled = true;
            body.has_back_jump |= local as usize <= index;
        } else if matches!(flow, FlowKind::Jump | FlowKind::Branch)
            && body.items[index].meaning().memory.is_none()
        {
            body.leaving.push(index as u32);
        }
    }
}

/// Adds what the code itself shows to be data, and says whether any of it is new.
pub(super) fn find_data(body: &Body, data: &mut Vec<Data>) -> bool {
    let table = |table: &Table| Data { range: table.range.clone(), unit: table.unit };
    let mut found: Vec<Data> = body.tables.iter().map(table).collect();
    let mut skipped = Vec::new();
    let suspects = if body.may_hide_data { &body.items[..] } else { &[] };
    for item in suspects.iter().filter(|item| item.local_target.is_some()) {
        found.extend(loaded_constant(item));
        skipped.extend(jumped_over(body, item));
    }
    found.retain(|data| {
        let first = body.index_of(data.range.start);
        first.is_some_and(|first| body.items[first as usize].kind != Kind::Data)
    });
    // Data that is known for what it is may be what put the instructions out of step.
    if found.is_empty() {
        found = skipped;
    }
    found.retain(|new| !data.contains(new));
    data.extend_from_slice(&found);
    !found.is_empty()
}

fn loaded_constant(item: &Item) -> Option<Data> {
    // A branch never reads its target, and looking at its meaning would miss the cache.
    let size = Some(item).filter(|item| item.flow != FlowKind::Branch)?.meaning().memory?.size;
    let start = item.target?;
    Some(Data { range: start..start + u64::from(size), unit: size.clamp(1, 8) })
}

/// When a branch lands inside an instruction that nothing runs into, the bytes before it are data.
fn jumped_over(body: &Body, branch: &Item) -> Option<Data> {
    /// No run of garbage stays out of step for long without seeming to end.
    const MAX_ITEMS: usize = 256;
    let (target, index) = (branch.target?, branch.local_target? as usize);
    if !branch.flow.has_destination() || body.items[index].address == target {
        return None;
    }
    let before = &body.items[index.saturating_sub(MAX_ITEMS)..index];
    let last = before.iter().rev().find(|item| !item.continues || item.is_labelled)?;
    (!last.continues).then(|| Data { range: last.end()..target, unit: 1 })
}
