//! A histogram that costs a few instructions to add to.

/// Counts values in buckets whose upper bounds are the powers of two.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// Bucket `i` counts the values above `2^(i-1)` up to `2^i`; the last has no upper bound.
    buckets: [u64; 32],
    sum: u64,
}

impl Histogram {
    pub fn record(&mut self, value: u64) {
        let bucket = (u64::BITS - value.saturating_sub(1).leading_zeros()) as usize;
        self.buckets[bucket.min(self.buckets.len() - 1)] += 1;
        self.sum = self.sum.wrapping_add(value);
    }

    pub fn merge(&mut self, other: &Self) {
        for (own, other) in self.buckets.iter_mut().zip(other.buckets) {
            *own += other;
        }
        self.sum = self.sum.wrapping_add(other.sum);
    }

    /// How many values were at most `2^exponent`.
    pub fn count_up_to(&self, exponent: u32) -> u64 {
        self.buckets.iter().take(exponent as usize + 1).sum()
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn sum(&self) -> u64 {
        self.sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_inclusive() {
        let mut histogram = Histogram::default();
        for value in [0, 1, 2, 3, 4, 5, 1 << 40] {
            histogram.record(value);
        }
        assert_eq!([0, 1, 2, 3].map(|i| histogram.count_up_to(i)), [2, 3, 5, 6]);
        assert_eq!((histogram.count(), histogram.sum()), (7, 15 + (1 << 40)));
    }
}
