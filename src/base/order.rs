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

    /// For large tables.
    fn order_by_number(&mut self, key: impl Fn(&T) -> u64);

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

    fn order_by_number(&mut self, key: impl Fn(&T) -> u64) {
        // A word that holds both key and index sorts several times as fast as the item would.
        let bits = usize::BITS - self.len().leading_zeros();
        let packed = |(item, at): (&T, u64)| key(item).min(u64::MAX >> bits) << bits | at;
        let mut words = Vec::from_iter(self.iter().zip(0..).map(packed));
        words.sort_unstable();
        words.iter_mut().for_each(|word| *word &= (1 << bits) - 1);
        permute(&mut words, |left, right| self.swap(left, right));
        let fitting = self.partition_point(|item| key(item) < u64::MAX >> bits);
        self[fitting..].order_by_key(key);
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
    let mut sources = Vec::from_iter(0..count as u64);
    sources.sort_by(|&left, &right| compare(left as usize, right as usize));
    let mut swaps = Vec::with_capacity(count);
    permute(&mut sources, |left, right| swaps.push((left, right)));
    swaps
}

/// Makes the swaps that bring each item from the index in `sources`, which it uses up.
fn permute(sources: &mut [u64], mut swap: impl FnMut(usize, usize)) {
    for first in 0..sources.len() {
        let mut at = first;
        while sources[at] != first as u64 {
            let source = std::mem::replace(&mut sources[at], at as u64) as usize;
            swap(at, source);
            at = source;
        }
        sources[at] = at as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(7);
        for length in 0..200 {
            let mut ours: Vec<(u8, usize)> = (0..length).map(|at| (random.u8(..20), at)).collect();
            let (mut theirs, mut by_number) = (ours.clone(), ours.clone());
            by_number.order_by_number(|item| u64::from(item.0) << (length % 60));
            ours.order_by_key(|item| item.0);
            theirs.sort_by_key(|item| item.0);
            assert_eq!((&ours, &by_number), (&theirs, &theirs));
        }
    }
}
