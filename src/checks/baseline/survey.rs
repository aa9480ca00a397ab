//! One pass over a whole image: what each function and each piece of data leads to, whatever the
//! processor.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::nameless::Nameless;
use super::oracles::is_kernels_report;
use super::routine::{Reference, Routine};
use super::runtimes::is_guarded_by_runtime;
use crate::base::order::Order;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::flow::Code;
use crate::image::{EntryKind, Image};
use crate::machine::{Action, Feature, FlowKind, Kind, Probe};

pub(super) type NodeId = usize;

/// How many functions a thread reads at a time.
const BATCH: usize = 64;
/// A function this small may only wrap `xgetbv`, and leave the test to its callers.
const WRAPPER: usize = 24;

/// Where the stack protector's word is, from the thread pointer.
const CANARY: i32 = 0x28;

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
    /// Whether it only stands for a jump that is not read.
    pub is_guess: bool,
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
    /// For each node, those with a link to it, and whether that is a call.
    pub referrers: Vec<Vec<(u32, bool)>>,
    /// Whether each node has a route to some site.
    pub leads_to_site: Vec<bool>,
    /// The same, but for the sites that are only part of asking the processor.
    pub may_guard: Vec<bool>,
    /// Whether there is any other site than those.
    pub has_guarded_work: bool,
    pub nameless: Nameless,
    code_at: FxHashMap<u64, NodeId>,
    /// The nodes that are data. They are in the order of their addresses.
    pieces: Range<NodeId>,
    piece_ends: Vec<u64>,
}

/// A node whose links are still addresses: each a target, and whether it is called.
#[derive(Default)]
struct Draft {
    node: Node,
    targets: Vec<(u64, bool)>,
    touches: Vec<Touch>,
    /// These are kept only for nameless code: what can run of it, its jumps that are not read, and
    /// where else it surely runs on.
    covered: Vec<Range<u64>>,
    open_jumps: Vec<u64>,
    runs_into: Vec<u64>,
}

/// Reads functions in waves, each of which has what the one before leads to.
#[derive(Default)]
struct Reader {
    survey: Survey,
    /// By node.
    targets: Vec<Vec<(u64, bool)>>,
    wanted: Vec<(u64, bool)>,
    tried: FxHashSet<u64>,
    /// The nodes that do not decode. What they seem to lead to is read only once they are called.
    garbage: FxHashMap<u64, NodeId>,
    called: FxHashSet<u64>,
    /// The addresses of data that are taken.
    taken: Vec<u64>,
    covered: Vec<Range<u64>>,
    open_jumps: BTreeMap<u64, NodeId>,
    runs_into: Vec<(NodeId, u64)>,
}

impl Reader {
    fn read(&mut self, code: &Code<'_>, wave: &[u64]) {
        let survey = &mut self.survey;
        self.tried.extend(wave);
        for draft in read_all(code, &survey.nameless, wave) {
            let (id, address) = (survey.nodes.len(), draft.node.address);
            survey.code_at.insert(address, id);
            survey.touches.extend(draft.touches.into_iter().map(|it| Touch { node: id, ..it }));
            survey.nodes.push(draft.node);
            if survey.nodes[id].is_garbage && !self.called.contains(&address) {
                self.garbage.insert(address, id);
            } else {
                self.wanted.extend(&draft.targets);
                self.open_jumps.extend(draft.open_jumps.iter().map(|&it| (it, id)));
                self.runs_into.extend(draft.runs_into.iter().map(|&it| (id, it)));
            }
            self.covered.extend(draft.covered);
            self.targets.push(draft.targets);
        }
    }

    fn read_wanted(&mut self, code: &Code<'_>) {
        let image = code.image;
        while !self.wanted.is_empty() {
            let mut wave = Vec::new();
            for (to, is_call) in std::mem::take(&mut self.wanted) {
                let to = destination(code, to);
                if image.code_at(to).is_none() {
                    self.taken.push(to);
                    continue;
                } else if !self.tried.contains(&to)
                    && (is_call || self.survey.home_of_label(image, to).is_none())
                    && image.data_in_code(to..to + 1).is_empty()
                {
                    self.tried.insert(to);
                    wave.push(to);
                }
                if is_call
                    && self.called.insert(to)
                    && let Some(id) = self.garbage.remove(&to)
                {
                    self.wanted.extend(&self.targets[id]);
                }
            }
            self.read(code, &wave);
        }
    }

    /// Reads the nameless code that nothing known leads to. Gives each start with the node that may.
    fn read_hidden(&mut self, code: &Code<'_>) -> Vec<(NodeId, u64)> {
        self.covered.order_by_number(|it| it.start);
        self.covered.dedup_by(|next, last| {
            let is_joined = next.start <= last.end;
            last.end = if is_joined { last.end.max(next.end) } else { last.end };
            is_joined
        });
        let jumps = Vec::from_iter(self.open_jumps.keys().copied());
        let hidden = self.survey.nameless.hidden(code, &jumps, &self.covered).into_iter();
        let hidden = Vec::from_iter(hidden.map(|(jump, start)| (self.open_jumps[&jump], start)));
        self.wanted.extend(hidden.iter().map(|it| (it.1, false)));
        self.read_wanted(code);
        hidden
    }

    /// What runs straight into garbage is garbage too.
    fn spread_garbage(&mut self) {
        let Survey { nodes, code_at, .. } = &mut self.survey;
        for (id, next) in self.runs_into.iter().rev() {
            nodes[*id].is_garbage |= code_at.get(next).is_some_and(|&it| nodes[it].is_garbage);
        }
    }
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
        let Reader { mut survey, targets: mut all_targets, mut taken, .. } = reader;
        taken.sort_unstable();
        taken.dedup();
        survey.add_data(code, &taken, &pointers, &mut all_targets);
        for (id, targets) in all_targets.into_iter().enumerate() {
            let link = |(to, is_call)| {
                Some(Link { to: survey.node_at(code, to, is_call)?, is_call, is_guess: false })
            };
            survey.nodes[id].links = targets.into_iter().filter_map(link).collect();
        }
        for (jumper, start) in hidden {
            let link = survey.node_at(code, start, false).map(|to| Link {
                to,
                is_call: true,
                is_guess: true,
            });
            survey.nodes[jumper].links.extend(link);
        }
        let entry = |(kind, address)| Some((kind, survey.node_at(code, address, true)?));
        survey.entries = entries.into_iter().filter_map(entry).collect();
        survey.touches.sort_unstable();
        survey.look_backwards();
        survey.add_writes_of_callees();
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
            let symbol = || image.symbol_containing(address).map(|(_, offset)| address - offset);
            array.map(|(_, range)| range.start).or_else(symbol)
        };
        let mut cuts =
            Vec::from_iter(taken.iter().copied().filter(|&it| image.may_hold_pointers(it)));
        let owners = pointers.iter().map(|it| it.0).chain(cuts.iter().copied());
        cuts.extend(Vec::from_iter(owners.filter_map(variable_at)));
        cuts.sort_unstable();
        cuts.dedup();
        let first = self.nodes.len();
        for (index, &start) in cuts.iter().enumerate() {
            let limit = image.section_at(start).map_or(start, |(_, range)| range.end);
            let end = cuts.get(index + 1).map_or(limit, |&next| next.min(limit));
            let inside = &pointers[pointers.partition_point(|it| it.0 < start)..];
            let inside = inside.iter().take_while(|it| it.0 < end);
            let mut targets = Vec::from_iter(inside.map(|&(_, to)| (to, false)));
            let variable = variable_at(start);
            targets.extend(variable.filter(|&it| it != start).map(|it| (it, false)));
            // Compilers reach the variables after an anchor by offsets from it.
            let is_anchored =
                code.target.builds_addresses_by_page && taken.binary_search(&end).is_err();
            if end < limit && (is_anchored || variable.is_some() && variable == variable_at(end)) {
                targets.push((end, false));
            }
            self.nodes.push(Node { address: start, is_data: true, ..Node::default() });
            self.piece_ends.push(end);
            all_targets.push(targets);
        }
        self.pieces = first..self.nodes.len();
    }

    fn look_backwards(&mut self) {
        self.referrers = vec![Vec::new(); self.nodes.len()];
        for (node, id) in self.nodes.iter().zip(0..) {
            node.links.iter().for_each(|link| self.referrers[link.to].push((id, link.is_call)));
        }
        self.leads_to_site = self.leading_to(|node| !node.sites.is_empty());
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
        let mut leads = vec![false; self.nodes.len()];
        let mut pending = Vec::from_iter((0..leads.len()).filter(|&id| is_wanted(&self.nodes[id])));
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut leads[id], true) {
                pending.extend(self.referrers[id].iter().map(|it| it.0 as NodeId));
            }
        }
        leads
    }

    pub fn callers(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.referrers[id].iter().filter(|it| it.1).map(|it| it.0 as NodeId)
    }

    pub fn touches_in(&self, range: Range<u64>) -> impl Iterator<Item = &Touch> {
        let later = &self.touches[self.touches.partition_point(|it| it.address < range.start)..];
        later.iter().take_while(move |touch| touch.address < range.end)
    }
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
    words.filter_map(|from| Some((from, image.pointer_at(from)?))).collect()
}

fn read_all(
    code: &Code<'_>,
    nameless: &Nameless,
    entries: &[u64],
) -> impl Iterator<Item = Draft> + use<> {
    let batches = Vec::from_iter(entries.chunks(BATCH));
    let progress = Progress::start("reading functions", batches.len());
    let read_batch = |batch: &&[u64]| {
        progress.step(Vec::from_iter(batch.iter().map(|&it| read(code, nameless, it))))
    };
    parallel::map(&batches, read_batch).into_iter().flatten()
}

/// The sites of one instruction.
pub(super) fn sites_at(routine: &Routine, index: usize) -> impl Iterator<Item = Site> {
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

fn read(code: &Code<'_>, nameless: &Nameless, address: u64) -> Draft {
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
            let is_indirect =
                last.flow == FlowKind::Jump && matches!(last.meaning().action, Action::Through(_));
            open_jumps.extend((is_indirect && routine.has_open_jump).then_some(last.address));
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
                    || image.may_hold_pointers(address)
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
