//! Compares stable listings, which hold no address, instruction by instruction.

mod align;
mod builds;
mod change;
mod constants;
mod highlights;
mod lockstep;
mod renaming;
mod render;
mod rows;

pub(crate) use builds::between_builds;
pub(crate) use change::{Change, Changes, Status, Version};
pub(crate) use render::Layout;

use crate::base::style;
use rows::Row;

/// Whether a renaming of registers is a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Registers {
    Compare,
    Ignore,
}

/// How much to keep of each change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    Counts,
    Instructions,
    /// With their source lines.
    Source,
}

/// Indexes of instructions on the left and on the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pair {
    Same(usize, usize),
    Changed(usize, usize),
    Removed(usize),
    Added(usize),
}

impl Pair {
    fn is_same(self) -> bool {
        matches!(self, Pair::Same(..))
    }

    fn left(self) -> Option<usize> {
        match self {
            Pair::Same(left, _) | Pair::Changed(left, _) | Pair::Removed(left) => Some(left),
            Pair::Added(_) => None,
        }
    }

    fn right(self) -> Option<usize> {
        match self {
            Pair::Same(_, right) | Pair::Changed(_, right) | Pair::Added(right) => Some(right),
            Pair::Removed(_) => None,
        }
    }
}

/// Two listings, lined up. Their margins and notes are shown but not compared.
#[derive(Debug)]
pub(crate) struct Comparison {
    left: Vec<Row>,
    right: Vec<Row>,
    pairs: Vec<Pair>,
}

impl Comparison {
    pub fn new(old: &str, new: &str, registers: Registers) -> Comparison {
        let (mut left, right) = (rows::parse(old), rows::parse(new));
        let pairs = align::align(&mut left, &right, registers);
        let comparison = Comparison { left, right, pairs };
        let may_hide_change = registers == Registers::Ignore && comparison.is_same();
        if may_hide_change && !lockstep::agree(&comparison.left, &comparison.right) {
            return Comparison::new(old, new, Registers::Compare);
        }
        comparison
    }

    pub fn is_same(&self) -> bool {
        self.pairs.iter().all(|pair| pair.is_same())
    }
}

/// A plain unified diff of two stable listings, or `None` if their code is the same.
pub(crate) fn between_texts(old: &str, new: &str) -> Option<String> {
    let comparison = Comparison::new(old, new, Registers::Compare);
    (!comparison.is_same()).then(|| style::strip(&comparison.render(Layout::default())))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The changed lines, for listings written with `;` between lines.
    fn changes(old: &str, new: &str, registers: Registers) -> String {
        let comparison =
            Comparison::new(&old.replace(';', "\n"), &new.replace(';', "\n"), registers);
        let text = style::strip(&comparison.render(Layout { context: 0, side_by_side: false }));
        let lines = text.lines().filter(|line| !line.starts_with("@@"));
        lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_new_label_does_not_disturb_later_branches() {
        let old = "je .L1; inc eax; dec ecx; .L1:; jne .L1; jg .L2; .L2:; ret";
        let new = "je .L1; inc eax; .L1:; dec ecx; .L2:; jne .L2; jg .L3; .L3:; ret";
        assert_eq!(changes(old, new, Registers::Compare), "- je .L2 + je .L1");
    }

    #[test]
    fn a_label_that_moves_changes_its_branch() {
        let (old, new) = (".L1:; call f; inc eax; jne .L1", "call f; .L1:; inc eax; jne .L1");
        for registers in [Registers::Compare, Registers::Ignore] {
            assert_eq!(changes(old, new, registers), "- jne .L2 + jne .L1");
        }
    }

    #[test]
    fn a_change_at_a_label_leaves_its_branches_alone() {
        let old = "push rbx; .L1:; call f; jne .L1";
        for (new, expected) in [
            ("push rbx; .L1:; inc eax; call f; jne .L1", "+ .L1: inc eax"),
            ("push rbx; inc eax; .L1:; call f; jne .L1", "+ inc eax"),
            ("push rbx; .L1:; call g; jne .L1", "- .L1: call f + .L1: call g"),
        ] {
            assert_eq!(changes(old, new, Registers::Compare), expected);
        }
    }

    #[test]
    fn each_side_of_a_hunk_defines_a_label_once() {
        let comparison =
            Comparison::new("jne .L1\n.L1:\nnop\nret", "jne .L1\n.L1:\nret", Registers::Compare);
        let text = style::strip(&comparison.render(Layout::default()));
        for other_side in ['+', '-'] {
            let side = text.lines().filter(|line| !line.starts_with(other_side));
            assert_eq!(side.filter(|line| line.contains(".L1:")).count(), 1, "{text}");
        }
    }

    #[test]
    fn only_a_renaming_is_ignored() {
        let old = "mov rbx, rdi; mov rcx, rsi; sub rbx, rcx; mov rax, rbx";
        let ignoring = |new| changes(old, new, Registers::Ignore);
        assert_eq!(ignoring("mov r12, rdi; mov rbx, rsi; sub r12, rbx; mov rax, r12"), "");
        let swapped = ignoring("mov rbx, rdi; mov rcx, rsi; sub rcx, rbx; mov rax, rbx");
        assert_eq!(swapped, "- sub rbx, rcx + sub rcx, rbx");
        let narrowed = ignoring("mov rbx, rdi; mov rcx, rsi; sub rbx, rcx; mov eax, ebx");
        assert_eq!(narrowed, "- mov rax, rbx + mov eax, ebx");
    }

    #[test]
    fn values_that_trade_places_are_no_renaming() {
        for (old, new) in [
            (
                "mov x19, x1; mov x20, x0; bl f; sub x0, x20, x19; ret",
                "mov x20, x1; mov x19, x0; bl f; sub x0, x20, x19; ret",
            ),
            ("mov esi, 7; call f; ret", "mov edx, 7; call f; ret"),
            ("ldr d0, [x0]; ldr d1, [x0, #8]; ret", "ldr d1, [x0]; ldr d0, [x0, #8]; ret"),
        ] {
            assert_eq!(changes(old, new, Registers::Ignore), changes(old, new, Registers::Compare));
        }
    }

    #[test]
    fn the_changed_operand_alone_stands_out() {
        let comparison = Comparison::new("add x0, x1, #1", "add x0, x1, #2", Registers::Compare);
        let text = comparison.render(Layout::default());
        let marked: Vec<_> =
            text.split("\x1b[7m").skip(1).map(|rest| rest.split("\x1b[0m").next()).collect();
        assert_eq!(marked, [Some("\x1b[31m#1"), Some("\x1b[32m#2")]);
    }

    /// Whatever is done to one instruction, the listings differ, and nowhere else.
    #[test]
    fn random_edits_are_never_hidden() {
        let mut random = fastrand::Rng::with_seed(3);
        let write = |targets: &[usize]| {
            let mut labelled = targets.to_vec();
            labelled.sort_unstable();
            labelled.dedup();
            let label = |row: &usize| labelled.binary_search(row).map(|at| format!(".L{}", at + 1));
            let row = |(row, target)| {
                let own = label(&row).map(|own| own + ":\n").unwrap_or_default();
                format!("{own}jne {}\n", label(target).unwrap())
            };
            targets.iter().enumerate().map(row).collect::<String>()
        };
        for _ in 0..500 {
            let old: Vec<usize> = (0..12).map(|_| random.usize(..12)).collect();
            let mut new = old.clone();
            new[random.usize(..12)] = random.usize(..12);
            let comparison = Comparison::new(&write(&old), &write(&new), Registers::Compare);
            assert_eq!(comparison.edits().len(), if old == new { 0 } else { 2 }, "{old:?} {new:?}");
        }
    }
}
