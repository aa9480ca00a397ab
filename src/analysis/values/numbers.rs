//! Sets of unsigned numbers, as ranges.

use smallvec::{SmallVec, smallvec};

use crate::machine::ir::mask;

/// Disjoint inclusive ranges, in ascending order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Numbers(SmallVec<[(u64, u64); 2]>);

impl Numbers {
    pub fn between(low: u64, high: u64) -> Numbers {
        Numbers(smallvec![(low, high)])
    }

    /// `low` and the `span` numbers after it, wrapping round at `size` bytes.
    pub fn arc(size: u8, low: u64, span: u64) -> Numbers {
        let high = low.wrapping_add(span) & mask(size);
        if low <= high {
            Numbers::between(low, high)
        } else {
            Numbers(smallvec![(0, high), (low, mask(size))])
        }
    }

    pub fn intersect(&self, other: &Numbers) -> Numbers {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        Numbers(pairs.map(|(a, b)| (a.0.max(b.0), a.1.min(b.1))).filter(|(a, b)| a <= b).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, number: u64) -> bool {
        self.0.iter().any(|&(low, high)| (low..=high).contains(&number))
    }

    pub fn ranges(&self) -> &[(u64, u64)] {
        &self.0
    }

    /// Its members, unless there are more than `limit`.
    pub fn list(&self, limit: usize) -> Option<Vec<u64>> {
        let count: u128 = self.0.iter().map(|&(low, high)| u128::from(high - low) + 1).sum();
        (count <= limit as u128)
            .then(|| self.0.iter().flat_map(|&(low, high)| low..=high).collect())
    }
}
