//! Where the pointers of one function come from, and where it puts them.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::survey::NodeId;

/// What a pointer was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Source {
    Argument(NodeId, u8),
    /// An object in this function's frame, by its offset.
    Frame(NodeId, i64),
    /// What this function's call at this address returns.
    Result(NodeId, u64),
    /// The object at this address.
    Static(u64),
    /// What the variable at this address holds.
    Variable(u64),
    /// What some object holds at this offset.
    Field(i32),
    /// The same, but only as this function loads it.
    Capture(NodeId, i32),
    Thread,
}

impl Source {
    /// No call is at that address.
    pub fn second_result(node: NodeId, call: u64) -> Source {
        Source::Result(node, call + 1)
    }

    /// The one that has such pointers, if only one does.
    pub fn function(self) -> Option<NodeId> {
        let (Source::Argument(node, _)
        | Source::Frame(node, _)
        | Source::Result(node, _)
        | Source::Capture(node, _)) = self
        else {
            return None;
        };
        Some(node)
    }

    /// As a trace names it.
    pub fn as_traced(self) -> Source {
        if let Source::Capture(_, offset) = self { Source::Field(offset) } else { self }
    }
}

/// How far past its source a pointer is. `None` if that varies.
pub(super) type Distance = Option<i64>;
pub(super) type Sources = BTreeMap<Source, Distance>;

pub(super) fn sum(a: Distance, b: Distance) -> Distance {
    a?.checked_add(b?)
}

pub(super) fn difference(a: Distance, b: Distance) -> Distance {
    a?.checked_sub(b?)
}

/// Where the frame is taken to go on once it has grown by a length that varies.
pub(super) const ALLOCATED: i64 = -1 << 40;

pub(super) struct Call {
    pub callee: Option<NodeId>,
    /// `None` if it is through a pointer.
    pub target: Option<u64>,
    /// Where in the frame the callee's stack pointer starts.
    pub top: Option<i64>,
    pub never_returns: bool,
    /// Those in registers, and then for a callee in the file those on the stack.
    pub arguments: Vec<Sources>,
}

#[derive(Default)]
pub(super) struct Access {
    pub address: Sources,
    /// The offset that it writes at, if it is a store.
    pub writes_at: Option<i32>,
}

/// Bytes that an instruction, or the C library's function that it calls, may write.
pub(super) struct Write {
    pub address: Sources,
    pub length: Option<u64>,
    /// The least that a distance which varies can be.
    pub least: Distance,
    /// Whether it starts before its source, as it does from the end of an array.
    pub starts_before: bool,
}

/// The maps are by instruction.
#[derive(Default)]
pub(super) struct Trace {
    pub accesses: FxHashMap<u64, Access>,
    /// The address of each load and store, by the number of its effect too. Only some traces have these.
    pub words: FxHashMap<(u64, usize), Sources>,
    pub writes: FxHashMap<u64, Vec<Write>>,
    pub calls: FxHashMap<u64, Call>,
    /// Each variable or field, with the pointer that is stored in it.
    pub kept: FxHashMap<u64, Vec<(Source, Sources)>>,
    /// The pointers that it stores in its frame, as a closure's captures are, by slot.
    pub captured: BTreeMap<i64, Sources>,
    /// Each word that it loads at a fixed distance from a source, with its offset as a field.
    pub loaded: BTreeSet<(Source, i64, i32)>,
    pub results: Sources,
    /// What the second register for results holds, which is often only left there.
    pub second_results: Sources,
    /// The pointers that it calls or jumps through.
    pub called: Sources,
    /// The branches on whether a pointer is null, each with whether it is then taken.
    pub null_tests: FxHashMap<u64, (Sources, bool)>,
    /// All of that again, by source.
    uses: BTreeMap<Source, Uses>,
}

/// What one function does with the pointers from one source. Each entry ends with how far past the
/// source that pointer is.
#[derive(Default)]
pub(super) struct Uses {
    /// The callees' arguments that are given one, each with its call.
    pub passed: Vec<(u64, Source, Distance)>,
    /// The same where the callee is not known: each a call, and the argument's number.
    pub escapes: Vec<(u64, u8, Distance)>,
    /// The variables and fields that it stores one in.
    pub holders: Vec<(Source, Distance)>,
    /// The slots of its frame that it stores one in.
    pub captures: Vec<(i64, Distance)>,
    /// Each an instruction, and which of its writes.
    pub writes: Vec<(u64, usize, Distance)>,
}

impl Uses {
    pub fn passed_on(&self) -> impl Iterator<Item = (Source, Distance)> {
        self.passed.iter().map(|it| (it.1, it.2))
    }

    pub fn len(&self) -> usize {
        self.passed.len()
            + self.escapes.len()
            + self.holders.len()
            + self.captures.len()
            + self.writes.len()
    }
}

impl Trace {
    /// Fills in its uses, once the rest is known.
    pub fn index(&mut self) {
        let mut note = |pointer: &Sources, add: &dyn Fn(&mut Uses, Distance)| {
            for (&source, &own) in pointer {
                add(self.uses.entry(source).or_default(), own);
            }
        };
        for (&at, call) in &self.calls {
            for (given, number) in call.arguments.iter().zip(0..) {
                note(given, &|uses, own| match call.callee {
                    Some(callee) => uses.passed.push((at, Source::Argument(callee, number), own)),
                    None => uses.escapes.push((at, number, own)),
                });
            }
        }
        for (holder, held) in self.kept.values().flatten() {
            note(held, &|uses, own| uses.holders.push((*holder, own)));
        }
        for (&slot, held) in &self.captured {
            note(held, &|uses, own| uses.captures.push((slot, own)));
        }
        for (&at, writes) in &self.writes {
            for (index, write) in writes.iter().enumerate() {
                note(&write.address, &|uses, own| uses.writes.push((at, index, own)));
            }
        }
        note(&self.results, &|_, _| ());
        note(&self.called, &|_, _| ());
    }

    pub fn uses(&self, source: Source) -> &Uses {
        static NONE: Uses = Uses {
            passed: Vec::new(),
            escapes: Vec::new(),
            holders: Vec::new(),
            captures: Vec::new(),
            writes: Vec::new(),
        };
        self.uses.get(&source).unwrap_or(&NONE)
    }

    /// Where the call `at` of `caller` gets back an `argument`, and how far past that it then is.
    pub fn returned(
        &self,
        argument: Source,
        caller: NodeId,
        at: u64,
    ) -> impl Iterator<Item = (Source, Distance)> + use<> {
        let first = self.results.get(&argument).map(|&it| (Source::Result(caller, at), it));
        let second = self.second_results.get(&argument);
        first.into_iter().chain(second.map(|&it| (Source::second_result(caller, at), it)))
    }

    /// Whether it reads or writes through a pointer from `source`.
    pub fn goes_through(&self, source: Source) -> bool {
        self.accesses.values().any(|it| it.address.contains_key(&source))
    }

    /// Whether it uses a pointer from `source` at a distance that varies.
    pub fn indexes(&self, source: Source) -> bool {
        let accessed = self.accesses.values().map(|it| &it.address);
        let given = self.calls.values().flat_map(|it| &it.arguments);
        let kept = self.kept.values().flatten().map(|it| &it.1);
        let mut all = accessed.chain(given).chain(kept).chain([&self.results]);
        all.any(|it| it.get(&source) == Some(&None))
    }

    /// How many bytes from `source` it uses, if those are fixed and the pointer goes nowhere else.
    pub fn reach(&self, source: Source) -> Option<i64> {
        let uses = self.uses(source);
        // It may be left in a register when the stack protector gives up.
        let aborts = uses.escapes.iter().filter(|it| self.calls[&it.0].never_returns).count();
        if uses.len() > uses.writes.len() + aborts || self.results.contains_key(&source) {
            return None;
        }
        // Any access may be of half a word, and only those of whole ones are told apart.
        let accessed =
            self.accesses.values().filter_map(|it| Some((*it.address.get(&source)?, Some(4))));
        let loaded = self.loaded.iter().filter(|it| it.0 == source).map(|it| (Some(it.1), Some(8)));
        let written =
            uses.writes.iter().map(|&(at, index, own)| (own, self.writes[&at][index].length));
        accessed.chain(loaded).chain(written).try_fold(0, |reach: i64, (own, length)| {
            Some(reach.max(own.filter(|&it| it >= 0)?.checked_add_unsigned(length?)?))
        })
    }

    /// The sources that it uses, from `first` to `last`.
    pub fn sources(&self, first: Source, last: Source) -> Vec<Source> {
        self.uses.range(first..=last).map(|it| *it.0).collect()
    }

    /// The offsets in the frame of `node`, which is its own, to which it hands out a pointer.
    pub fn objects(&self, node: NodeId) -> Vec<i64> {
        let all = self.uses.range(Source::Frame(node, i64::MIN)..=Source::Frame(node, i64::MAX));
        let given = all.filter(|it| it.1.len() > it.1.writes.len());
        given
            .filter_map(|it| if let Source::Frame(_, at) = it.0 { Some(*at) } else { None })
            .collect()
    }
}
