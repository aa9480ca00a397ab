//! One pass over a whole image: what each function and each piece of data leads to, whatever the
//! processor.

mod draft;
mod reader;
mod tables;

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::guards::Exposure;
use super::nameless::Nameless;
use super::runtimes::nameless_taggers;
use crate::base::order::distinct;
use crate::flow::Code;
use crate::image::{EntryKind, Image};
use crate::machine::Feature;
pub(super) use draft::sites_at;
use reader::Reader;
pub(super) use tables::relative_targets;

pub(super) type NodeId = usize;

/// A function this small may only wrap `xgetbv`, and leave the test to its callers.
const WRAPPER: usize = 24;

/// An instruction beyond the first level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Site {
    pub address: u64,
    /// `None` if it cannot be decoded.
    pub feature: Option<Feature>,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub to: NodeId,
    pub is_call: bool,
    /// Less than open if it only stands for a jump that is not read.
    pub exposure: Exposure,
}

/// Code from one entry, or a piece of data.
#[derive(Default)]
pub(super) struct Node {
    pub address: u64,
    pub is_data: bool,
    pub links: Vec<Link>,
    /// The first for each feature.
    pub sites: Vec<Site>,
    /// The features that it is known to guard in a way that values cannot follow.
    pub vouched: Vec<Feature>,
    pub instructions: usize,
    /// Whether an instruction of its own asks the processor.
    pub probes: bool,
    /// Whether it uses the thread pointer, but for the stack protector.
    pub uses_thread: bool,
    /// Whether it names a file in which the kernel describes the processor.
    pub reads_report: bool,
    /// Whether it does what `getauxval` does.
    pub looks_up_capabilities: bool,
    /// The general registers that it and its callees may write, as bits.
    pub writes: u32,
    /// Whether it may write a variable.
    pub stores: bool,
    has_open_jump: bool,
    /// Whether it is data, unless something calls it. Hand-written code keeps its tables among its
    /// functions.
    is_garbage: bool,
}

/// A node's reference to a variable or an import.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Touch {
    pub address: u64,
    /// Zero if it takes the address.
    pub size: u8,
    pub may_write: bool,
    pub node: NodeId,
}

#[derive(Default)]
pub(super) struct Survey {
    pub nodes: Vec<Node>,
    pub entries: Vec<(EntryKind, NodeId)>,
    /// By address.
    pub touches: Vec<Touch>,
    /// Each place in the data that starts out pointing to a variable, with that address.
    pub variable_pointers: Vec<(u64, u64)>,
    /// For each node, those with a link to it, and whether that is a call.
    pub referrers: Vec<Vec<(u32, bool)>>,
    /// Whether each node has a route to some site.
    pub leads_to_site: Vec<bool>,
    /// The same, but for the sites that are only part of asking the processor.
    pub may_guard: Vec<bool>,
    /// Whether there is any other site than those.
    pub has_guarded_work: bool,
    pub nameless: Nameless,
    /// The node that stands for all hidden code.
    hidden: Option<NodeId>,
    code_at: FxHashMap<u64, NodeId>,
    /// The nodes that are data. They are in the order of their addresses.
    pieces: Range<NodeId>,
    piece_ends: Vec<u64>,
}

impl Survey {
    /// `starts` are further addresses that must have nodes.
    pub fn of(code: &Code<'_>, starts: &[u64]) -> Survey {
        let image = code.image;
        let (entries, pointers) = (image.entries(), pointers_in_data(image));
        let (mut reader, (nameless, declared)) = (Reader::default(), Nameless::of(image));
        reader.survey.nameless = nameless;
        reader.wanted.extend(pointers.iter().map(|&(_, to)| (to, false)));
        let starts = entries.iter().map(|it| it.1).chain(starts.iter().copied());
        reader.wanted.extend(starts.map(|it| (it, true)));
        reader.read(code, &declared);
        let unread = reader.wanted.iter().map(|it| it.0).filter(|it| !reader.tried.contains(it));
        reader.survey.nameless.cut(image, unread.map(|it| destination(code, it)).collect());
        reader.read_wanted(code);
        let hidden = reader.read_hidden(code);
        reader.spread_garbage();
        let jumpers = distinct(reader.open_jumps.iter().map(|it| it.1));
        let Reader { mut survey, targets: mut all_targets, mut taken, .. } = reader;
        taken = distinct(taken);
        taken.extend(Vec::from_iter(taken.iter().flat_map(|&it| relative_targets(image, it))));
        taken = distinct(taken);
        survey.add_data(code, &taken, &pointers, &mut all_targets);
        for (id, targets) in all_targets.into_iter().enumerate() {
            let link = |(to, is_call)| {
                Some(Link {
                    to: survey.node_at(code, to, is_call)?,
                    is_call,
                    exposure: Exposure::Open,
                })
            };
            survey.nodes[id].links = targets.into_iter().filter_map(link).collect();
        }
        survey.link_hidden(code, &hidden, &jumpers);
        let entry = |(kind, address)| Some((kind, survey.node_at(code, address, true)?));
        survey.entries = entries.into_iter().filter_map(entry).collect();
        survey.variable_pointers =
            pointers.into_iter().filter(|it| image.is_variable(it.1)).collect();
        survey.touches.sort_unstable();
        survey.look_backwards();
        survey.add_writes_of_callees();
        if survey.link_tables(code) {
            survey.look_backwards();
        }
        survey.find_guards(image);
        survey
    }

    /// What a call of `address`, or a pointer to it, leads to.
    pub fn node_at(&self, code: &Code<'_>, address: u64, is_call: bool) -> Option<NodeId> {
        let (image, address) = (code.image, destination(code, address));
        if image.code_at(address).is_none() {
            let pieces = &self.nodes[self.pieces.clone()];
            let at = pieces.partition_point(|piece| piece.address <= address).checked_sub(1)?;
            return (address < self.piece_ends[at]).then_some(self.pieces.start + at);
        }
        let Some(&id) = self.code_at.get(&address) else {
            return self.home_of_label(image, address);
        };
        (is_call || !self.nodes[id].is_garbage).then_some(id)
    }

    /// The function that `address` is within, if its own jumps lead to every label that it has.
    fn home_of_label(&self, image: &Image<'_>, address: u64) -> Option<NodeId> {
        let home = *self.code_at.get(&image.sized_range(address)?.start)?;
        self.nodes[home].has_open_jump.then_some(home)
    }

    /// Cuts the data at each address that is `taken`. A piece leads to what it points to, and to
    /// the rest of its variable.
    fn add_data(
        &mut self,
        code: &Code<'_>,
        taken: &[u64],
        pointers: &[(u64, u64)],
        all_targets: &mut Vec<Vec<(u64, bool)>>,
    ) {
        let image = code.image;
        let variable_at = |address: u64| {
            // The linker gathers a section that is named like an identifier into one array.
            let array = image.section_at(address).filter(|(name, _)| {
                !name.contains(['.', ',']) && !matches!(*name, "LOAD" | "__data" | "__const")
            });
            let symbol = || image.symbol_start(address);
            array.map(|(_, range)| range.start).or_else(symbol)
        };
        let mut cuts = Vec::from_iter(taken.iter().copied().filter(|&it| may_be_table(image, it)));
        let owners = pointers.iter().map(|it| it.0).chain(cuts.iter().copied());
        cuts.extend(Vec::from_iter(owners.filter_map(variable_at)));
        // Every pointer is in some piece.
        cuts.extend(pointers.iter().filter_map(|it| Some(image.section_at(it.0)?.1.start)));
        cuts.sort_unstable();
        cuts.dedup();
        let first = self.nodes.len();
        for (index, &start) in cuts.iter().enumerate() {
            let limit = image.section_at(start).map_or(start, |(_, range)| range.end);
            let end = cuts.get(index + 1).map_or(limit, |&next| next.min(limit));
            let offsets = relative_targets(image, start).take((end - start) as usize / 4);
            let mut targets = Vec::from_iter(offsets.map(|to| (to, false)));
            let end =
                if image.may_hold_pointers(start) { end } else { start + 4 * targets.len() as u64 };
            let inside = &pointers[pointers.partition_point(|it| it.0 < start)..];
            let inside = inside.iter().take_while(|it| it.0 < end);
            targets.extend(inside.map(|&(_, to)| (to, false)));
            let variable = variable_at(start);
            targets.extend(variable.filter(|&it| it != start).map(|it| (it, false)));
            // Compilers reach the variables after an anchor by offsets from it.
            let is_anchored = code.target.builds_addresses_by_page
                && image.may_hold_pointers(start)
                && taken.binary_search(&end).is_err();
            if end < limit && (is_anchored || variable.is_some() && variable == variable_at(end)) {
                targets.push((end, false));
            }
            self.nodes.push(Node { address: start, is_data: true, ..Node::default() });
            self.piece_ends.push(end);
            all_targets.push(targets);
        }
        self.pieces = first..self.nodes.len();
    }

    /// Each start of `hidden` code comes with those of the `jumpers` that may well lead
    /// there. That the others do not is an assumption.
    fn link_hidden(&mut self, code: &Code<'_>, hidden: &[(NodeId, u64)], jumpers: &[NodeId]) {
        let link = |to, exposure| Link { to, is_call: false, exposure };
        let mut all = Node { is_data: true, ..Node::default() };
        for &(jumper, start) in hidden {
            let Some(to) = self.node_at(code, start, false) else { continue };
            self.nodes[jumper].links.push(Link { is_call: true, ..link(to, Exposure::Doubtful) });
            all.links.push(link(to, Exposure::Assumed));
        }
        if !all.links.is_empty() && jumpers.len() > 1 {
            let id = *self.hidden.insert(self.nodes.len());
            self.nodes.push(all);
            jumpers.iter().for_each(|&it| self.nodes[it].links.push(link(id, Exposure::Assumed)));
        }
    }

    fn look_backwards(&mut self) {
        self.referrers = vec![Vec::new(); self.nodes.len()];
        for (node, id) in self.nodes.iter().zip(0..) {
            node.links.iter().for_each(|link| self.referrers[link.to].push((id, link.is_call)));
        }
        self.leads_to_site = self.leading_to(|node| !node.sites.is_empty());
    }

    fn find_guards(&mut self, image: &Image<'_>) {
        for id in nameless_taggers(image, self) {
            self.nodes[id].vouched.push(Feature::from("memtag"));
        }
        let is_question =
            |site: &Site| matches!(site.feature.as_deref(), None | Some("xsave" | "shstk"));
        self.may_guard = self.leading_to(|node| {
            node.sites.iter().filter(|it| !is_question(it)).count() > node.vouched.len()
        });
        self.has_guarded_work = self.may_guard.contains(&true);
        for id in (0..self.nodes.len()).filter(|&id| !self.nodes[id].sites.is_empty()) {
            self.may_guard[id] = true;
            if self.nodes[id].instructions <= WRAPPER {
                self.referrers[id].iter().for_each(|it| self.may_guard[it.0 as NodeId] = true);
            }
        }
    }

    fn add_writes_of_callees(&mut self) {
        let mut pending = Vec::from_iter(0..self.nodes.len());
        while let Some(callee) = pending.pop() {
            let writes = self.nodes[callee].writes;
            for caller in self.referrers[callee].iter().filter(|it| it.1).map(|it| it.0 as NodeId) {
                if writes & !self.nodes[caller].writes != 0 {
                    self.nodes[caller].writes |= writes;
                    pending.push(caller);
                }
            }
        }
    }

    fn leading_to(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<bool> {
        let starts = (0..self.nodes.len()).filter(|&id| is_wanted(&self.nodes[id])).collect();
        self.flood(starts, |id| self.referrers[id].iter().map(|it| it.0 as NodeId))
    }

    /// Whether each node is among the `pending`, or is `next` after one that is reached.
    fn flood<I: Iterator<Item = NodeId>>(
        &self,
        mut pending: Vec<NodeId>,
        next: impl Fn(NodeId) -> I,
    ) -> Vec<bool> {
        let mut is_reached = vec![false; self.nodes.len()];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_reached[id], true) {
                pending.extend(next(id));
            }
        }
        is_reached
    }

    /// Whether code that only a jump which is not read can lead to needs some feature.
    pub fn has_hidden_work(&self) -> bool {
        self.hidden.is_some_and(|it| self.may_guard[it])
    }

    /// The entry point in the file's header.
    pub fn start(&self) -> Option<NodeId> {
        self.entries.last().filter(|it| it.0 == EntryKind::Start).map(|it| it.1)
    }

    pub fn callers(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.referrers[id].iter().filter(|it| it.1).map(|it| it.0 as NodeId)
    }

    /// Those of the function or the import at `address`.
    pub fn callers_at(&self, code: &Code<'_>, address: u64) -> impl Iterator<Item = NodeId> {
        let own = self.node_at(code, address, true).into_iter().flat_map(|it| self.callers(it));
        own.chain(self.touches_in(address..address + 1).map(|it| it.node))
    }

    pub fn touches_in(&self, range: Range<u64>) -> impl Iterator<Item = &Touch> {
        let later = &self.touches[self.touches.partition_point(|it| it.address < range.start)..];
        later.iter().take_while(move |touch| touch.address < range.end)
    }
}

fn may_be_table(image: &Image<'_>, address: u64) -> bool {
    image.may_hold_pointers(address) || relative_targets(image, address).next().is_some()
}

/// Past stubs. An IFUNC leads to its resolver, and so to whatever that picks.
fn destination(code: &Code<'_>, address: u64) -> u64 {
    let address = if code.image.is_stub(address) { code.past_stubs(address) } else { address };
    code.image.ifunc_resolver(address).unwrap_or(address)
}

/// Each place, in order, with what it points to when the program starts.
fn pointers_in_data(image: &Image<'_>) -> Vec<(u64, u64)> {
    const FOR_THE_LOADER: [&str; 7] =
        [".got", "__got", "symbol_ptr", ".dyn", ".rela", "eh_frame", ".debug"];
    let sections = image.data_sections().filter(|&(name, start, _)| {
        image.may_hold_pointers(start) && !FOR_THE_LOADER.iter().any(|it| name.contains(it))
    });
    let words = sections.flat_map(|(_, start, bytes)| {
        (start.next_multiple_of(8)..start + bytes.len() as u64).step_by(8)
    });
    let held = |word| {
        image.pointer_at(word).map(|to| (0, to)).or_else(|| image.packed_pointer(word, true))
    };
    words.filter_map(|word| held(word).map(|(offset, to)| (word + offset, to))).collect()
}
