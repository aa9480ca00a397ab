//! Sorts a large table by address, in place. For one function of a large library, a comparison
//! sort of the symbols takes a fifth of all the time, and the radix sorts' second buffer as long.

/// Deals `items` into buckets of neighbouring keys, and sorts each of those.
pub(super) fn by_key<T: Copy>(items: &mut [T], key: impl Fn(&T) -> u64) {
    // The outliers of a sample, such as made-up addresses, share the first and the last bucket.
    const SAMPLES: usize = 256;
    const OUTLIERS: usize = 8;
    if items.len() < 8 * SAMPLES {
        return items.sort_unstable_by_key(key);
    }
    let mut sample: Vec<u64> = items.iter().step_by(items.len() / SAMPLES).map(&key).collect();
    sample.sort_unstable();
    let (low, high) = (sample[OUTLIERS], sample[sample.len() - 1 - OUTLIERS]);
    let shift = ((high - low) / (items.len() as u64 / 2)).checked_ilog2().map_or(0, |log| log + 1);
    let last = (high - low) >> shift;
    let bucket_of = |item: &T| (key(item).saturating_sub(low) >> shift).min(last) as usize;

    let mut ends = vec![0; last as usize + 1];
    items.iter().for_each(|item| ends[bucket_of(item)] += 1);
    (1..ends.len()).for_each(|bucket| ends[bucket] += ends[bucket - 1]);
    // Each bucket fills from its end. All before `start` is in place.
    let mut start = 0;
    while let Some(&(mut item)) = items.get(start) {
        let mut bucket = bucket_of(&item);
        while ends[bucket] > start + 1 {
            ends[bucket] -= 1;
            item = std::mem::replace(&mut items[ends[bucket]], item);
            bucket = bucket_of(&item);
        }
        items[start] = item;
        let size = items[start..].iter().take_while(|item| bucket_of(item) == bucket).count();
        items[start..start + size].sort_unstable_by_key(&key);
        start += size;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_a_comparison_sort_however_the_keys_are_spread() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, bits) in [(0, 8), (2048, 0), (2048, 3), (5000, 20), (5000, 64), (9999, 30)] {
            let mut key = || match random.u8(..100) {
                0 => u64::MAX,
                1..30 => random.u64(..4),
                _ => random.u64(..).unbounded_shr(64 - bits),
            };
            let mut items: Vec<(u64, u32)> = (0..count).map(|index| (key(), index)).collect();
            let mut expected = items.clone();
            super::by_key(&mut items, |item| item.0);
            assert!(items.is_sorted_by_key(|item| item.0), "{count} keys of {bits} bits");
            items.sort_unstable();
            expected.sort_unstable();
            assert_eq!(items, expected);
        }
    }
}
