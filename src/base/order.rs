//! Stable sorting that is compiled once.
//!
//! Each use of the standard sort with a new type or closure is some kilobytes of code, and together
//! they were a tenth of the build. So it is kept for plain numbers and for large tables.

use std::cmp::Ordering;

pub(crate) trait Order<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|left, right| key(left).cmp(&key(right)));
    }

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> Order<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        for (left, right) in swaps(self.len(), &|left, right| compare(&self[left], &self[right])) {
            self.swap(left, right);
        }
    }
}

/// The distinct items, in order. Collecting a `BTreeSet` would compile a tree and a sort for each type.
pub(crate) fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.order();
    items.dedup();
    items
}

/// The swaps that sort `count` items, given how the items at two indexes compare.
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    if (1..count).all(|at| compare(at - 1, at).is_le()) {
        return Vec::new();
    }
    let mut sources: Vec<usize> = (0..count).collect();
    sources.sort_by(|&left, &right| compare(left, right));
    let mut swaps = Vec::with_capacity(count);
    for first in 0..count {
        let mut at = first;
        while sources[at] != first {
            let source = std::mem::replace(&mut sources[at], at);
            swaps.push((at, source));
            at = source;
        }
        sources[at] = at;
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(7);
        for length in 0..200 {
            let mut ours: Vec<(u8, usize)> = (0..length).map(|at| (random.u8(..20), at)).collect();
            let mut theirs = ours.clone();
            ours.order_by_key(|item| item.0);
            theirs.sort_by_key(|item| item.0);
            assert_eq!(ours, theirs);
        }
    }
}
