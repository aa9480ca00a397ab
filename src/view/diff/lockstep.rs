//! Runs two listings that differ only in their registers side by side, to see that each instruction,
//! callee and caller gets the same values from both.

use rustc_hash::{FxHashMap, FxHashSet};

use super::renaming::{Register, keeps_first, outputs, registers};
use super::rows::{Row, label_number, tokens};
use crate::base::arch::Arch;
use crate::machine::ir::Reg;
use crate::machine::{Abi, Target};

#[derive(Clone, Default, PartialEq)]
struct State {
    /// The pairs of an old and a new register that hold one value.
    alike: FxHashSet<(Register, Register)>,
    /// Those of each side that were written and not read since, and so may be for a callee or caller.
    unread: [FxHashSet<Register>; 2],
}

struct Convention {
    arguments: Vec<Register>,
    results: Vec<Register>,
    preserved: Vec<Register>,
    all: Vec<Register>,
}

/// `left` and `right` have the same instructions and labels.
pub(super) fn agree(left: &[Row], right: &[Row]) -> bool {
    if left.iter().zip(right).all(|(old, new)| old.code == new.code) {
        return true;
    }
    let convention = Convention::of(left, right);
    let labelled =
        FxHashMap::from_iter(right.iter().zip(0..).filter_map(|(row, at)| Some((row.label?, at))));
    let mut states = FxHashMap::from_iter([(0, convention.at_entry())]);
    let mut pending = vec![0];
    while let Some(start) = pending.pop() {
        let mut state = states[&start].clone();
        for at in start..right.len() {
            let (old, new) = (&left[at].code, &right[at].code);
            let (goes_on, jumps) = flow(new);
            let mut next = Vec::from_iter(
                tokens(new).filter_map(|it| labelled.get(&label_number(it)?).copied()),
            );
            if !state.step(&convention, [old, new], next.is_empty()) {
                return false;
            }
            // A table's cases are among the labels.
            if jumps && next.is_empty() && registers(new).next().is_some() {
                next.extend(labelled.values());
            }
            let is_last = !goes_on || right.get(at + 1).is_some_and(|row| row.label.is_some());
            next.extend((goes_on && is_last).then_some(at + 1));
            for to in next {
                if states.get_mut(&to).is_none_or(|known| known.absorb(&state)) {
                    states.entry(to).or_insert_with(|| state.clone());
                    pending.push(to);
                }
            }
            if is_last {
                break;
            }
        }
    }
    true
}

fn mnemonic(code: &str) -> &str {
    code.trim_start_matches("notrack ").split(' ').next().unwrap_or_default()
}

/// Whether the next row can follow, and whether it always jumps.
fn flow(code: &str) -> (bool, bool) {
    let jumps = matches!(mnemonic(code), "jmp" | "b" | "br");
    (!jumps && !matches!(mnemonic(code), "ret" | "retaa" | "ud2" | "brk"), jumps)
}

impl Convention {
    fn of(left: &[Row], right: &[Row]) -> Convention {
        let words = || left.iter().chain(right).flat_map(|row| tokens(&row.code));
        let is_own = |arch: &Arch| {
            words().filter(|it| (Target::of(*arch).allocatable)(it).is_some()).count()
        };
        let abi = Abi::of(Arch::ALL.into_iter().max_by_key(is_own).unwrap_or(Arch::X86_64));
        let named = |reg: &Reg| match reg.as_vector() {
            Some((number, _)) => ('v', number as u8),
            None => ('g', reg.index() as u8),
        };
        let floats = |count: u16| (0..count as u8).map(|number| ('v', number));
        let arguments = abi.arguments.iter().chain([&abi.indirect_result]).map(named);
        let used = left.iter().chain(right).flat_map(|row| registers(&row.code));
        Convention {
            arguments: arguments.chain(floats(Abi::FLOAT_ARGUMENTS)).collect(),
            results: abi.results.iter().map(named).chain(floats(abi.float_results)).collect(),
            preserved: abi.preserved.iter().map(named).collect(),
            all: FxHashSet::from_iter(used).into_iter().collect(),
        }
    }

    /// What holds no argument is only saved, or is garbage, so any such register will do for another.
    fn at_entry(&self) -> State {
        let free = || self.all.iter().copied().filter(|it| !self.arguments.contains(it));
        let pairs = free().flat_map(|old| free().map(move |new| (old, new)));
        State {
            alike: pairs.chain(self.all.iter().map(|&it| (it, it))).collect(),
            ..State::default()
        }
    }
}

impl State {
    /// Whether the instruction gets the same values on both sides. `leaves` says that it names no label.
    fn step(&mut self, convention: &Convention, codes: [&str; 2], leaves: bool) -> bool {
        let (name, pairs) =
            (mnemonic(codes[1]), Vec::from_iter(registers(codes[0]).zip(registers(codes[1]))));
        let fresh = outputs(codes[0]).min(outputs(codes[1])).min(pairs.len());
        // As in `xor eax, eax`, which reads nothing.
        let is_constant = matches!(&pairs[..], [first, rest @ ..] if !rest.is_empty() && rest.iter().all(|it| it == first))
            && ["xor", "sbb", "cmpeq"].iter().any(|it| name.contains(it))
            && !codes[1].contains('[');
        let read = if is_constant { &[] } else { &pairs[fresh..] };
        if !read.iter().all(|pair| self.alike.contains(pair)) {
            return false;
        }
        for (old, new) in read {
            self.unread[0].remove(old);
            self.unread[1].remove(new);
        }
        let is_call = matches!(name, "call" | "bl" | "blr" | "syscall" | "svc");
        let is_implicit = matches!(name, "div" | "idiv" | "cqo" | "cdq" | "cdqe" | "rdtsc" | "rep")
            || matches!(name, "mul" | "imul") && !codes[1].contains(',');
        let handed = match name {
            "ret" | "retaa" => &convention.results[..],
            _ if is_implicit => &convention.results[..2],
            _ if is_call || leaves && flow(codes[1]).1 => &convention.arguments,
            _ => &[],
        };
        let is_meant = |it: &&Register| self.unread.iter().any(|side| side.contains(it));
        if !handed.iter().filter(is_meant).all(|&it| self.alike.contains(&(it, it))) {
            return false;
        }
        if is_call {
            // gcc keeps values in those that it knows a callee to leave alone.
            convention.results.iter().for_each(|&it| _ = self.alike.insert((it, it)));
            self.unread
                .iter_mut()
                .for_each(|side| side.retain(|it| convention.preserved.contains(it)));
        } else if is_implicit {
            handed.iter().for_each(|&it| _ = self.alike.insert((it, it)));
        } else {
            let changes_first = !keeps_first(codes[1]) && !flow(codes[1]).1;
            let changed = if is_constant || changes_first { fresh.max(1) } else { fresh };
            pairs.iter().take(changed).for_each(|&pair| self.write(pair));
        }
        true
    }

    fn write(&mut self, (old, new): (Register, Register)) {
        self.alike.retain(|pair| pair.0 != old && pair.1 != new);
        self.alike.insert((old, new));
        self.unread[0].insert(old);
        self.unread[1].insert(new);
    }

    /// Keeps what holds on the way of `other` too, and says whether that is a change.
    fn absorb(&mut self, other: &State) -> bool {
        let before = self.clone();
        self.alike.retain(|pair| other.alike.contains(pair));
        for (own, other) in self.unread.iter_mut().zip(&other.unread) {
            own.retain(|it| other.contains(it));
        }
        *self != before
    }
}
