//! Lines up two functions' instructions.
//!
//! Labels are left out at first, because one new label renumbers all that follow. Once the
//! instructions are lined up, the old labels get the numbers of their new counterparts, and a
//! branch has changed exactly when its text still differs.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};
use rustc_hash::FxHashMap;

use super::renaming::Renaming;
use super::rows::{Row, label_number, tokens};
use super::{Pair, Registers};
use crate::machine::allocatable_register;

pub(super) fn align(left: &mut [Row], right: &[Row], registers: Registers) -> Vec<Pair> {
    let keys = |rows: &[Row]| rows.iter().map(|row| key(&row.code, registers)).collect::<Vec<_>>();
    let (old_keys, new_keys) = (keys(left), keys(right));
    let mut pairs = Vec::new();
    for Stretch { is_same, old, new } in
        stretches(old_keys.iter().map(String::as_str), new_keys.iter().map(String::as_str))
    {
        if is_same {
            pairs.extend(old.zip(new).map(|(l, r)| Pair::Same(l, r)));
        } else {
            pair_by_mnemonic((old.start, &left[old]), (new.start, &right[new]), &mut pairs);
        }
    }
    relabel(left, right, &pairs);
    let renaming = (registers == Registers::Ignore).then(|| Renaming::between(left, right, &pairs));
    for pair in &mut pairs {
        let Pair::Same(l, r) = *pair else { continue };
        let (old, new) = (&left[l].code, &right[r].code);
        if old != new && !renaming.as_ref().is_some_and(|renaming| renaming.explains(old, new)) {
            *pair = Pair::Changed(l, r);
        }
    }
    pairs
}

struct Stretch {
    is_same: bool,
    old: Range<usize>,
    new: Range<usize>,
}

/// Cuts both sides into stretches that are the same and stretches that differ, in turn.
fn stretches<'a>(
    old: impl Iterator<Item = &'a str>,
    new: impl Iterator<Item = &'a str>,
) -> Vec<Stretch> {
    let mut input = InternedInput::default();
    input.update_before(old);
    input.update_after(new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let (mut stretches, mut done) = (Vec::new(), (0, 0));
    for hunk in diff.hunks() {
        let [old, new] = [hunk.before, hunk.after].map(|it| it.start as usize..it.end as usize);
        stretches.push(Stretch { is_same: true, old: done.0..old.start, new: done.1..new.start });
        done = (old.end, new.end);
        stretches.push(Stretch { is_same: false, old, new });
    }
    stretches.push(Stretch {
        is_same: true,
        old: done.0..input.before.len(),
        new: done.1..input.after.len(),
    });
    stretches
}

fn key(code: &str, registers: Registers) -> String {
    let mut key = String::with_capacity(code.len());
    for token in tokens(code) {
        match allocatable_register(token).filter(|_| registers == Registers::Ignore) {
            Some(register) => key.extend(['\0', register.bank, char::from(register.size)]),
            None if label_number(token).is_some() => key.push('\0'),
            None => key.push_str(token),
        }
    }
    key
}

/// Pairs the instructions of a changed stretch, so that their operands can be compared.
fn pair_by_mnemonic(left: (usize, &[Row]), right: (usize, &[Row]), pairs: &mut Vec<Pair>) {
    fn mnemonics(rows: &[Row]) -> impl Iterator<Item = &str> {
        rows.iter().map(|row| row.code.split(' ').next().unwrap_or_default())
    }
    for stretch in stretches(mnemonics(left.1), mnemonics(right.1)) {
        let mut old = stretch.old.map(|index| left.0 + index);
        let mut new = stretch.new.map(|index| right.0 + index);
        pairs.extend(std::iter::from_fn(|| match (old.next(), new.next()) {
            (Some(l), Some(r)) => Some(Pair::Changed(l, r)),
            (Some(l), None) => Some(Pair::Removed(l)),
            (None, r) => r.map(Pair::Added),
        }));
    }
}

fn relabel(left: &mut [Row], right: &[Row], pairs: &[Pair]) {
    let mut numbers = counterparts(left, right, pairs);
    let used =
        right.iter().flat_map(|row| tokens(&row.code).filter_map(label_number).chain(row.label));
    let mut last = used.max().unwrap_or(0);
    let mut renumber = |old: u32| {
        *numbers.entry(old).or_insert_with(|| {
            last = last.wrapping_add(1);
            last
        })
    };
    for row in left {
        row.label = row.label.map(&mut renumber);
        if row.code.contains(".L") {
            let renumbered = tokens(&row.code).map(|token| match label_number(token) {
                Some(old) => format!(".L{}", renumber(old)),
                None => token.to_owned(),
            });
            row.code = renumbered.collect();
        }
    }
}

/// The new number of each old label that still marks the same place. A changed stretch and the
/// instruction after it count as one place, in which labels pair up in order.
fn counterparts(left: &[Row], right: &[Row], pairs: &[Pair]) -> FxHashMap<u32, u32> {
    let mut numbers = FxHashMap::default();
    for place in pairs.split_inclusive(|pair| pair.is_same()) {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for pair in place {
            match (
                pair.left().and_then(|l| left[l].label),
                pair.right().and_then(|r| right[r].label),
            ) {
                (Some(l), Some(r)) if pair.is_same() => drop(numbers.insert(l, r)),
                (l, r) => {
                    old.extend(l);
                    new.extend(r);
                }
            }
        }
        numbers.extend(old.into_iter().zip(new));
    }
    numbers
}
