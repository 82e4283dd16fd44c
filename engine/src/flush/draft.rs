//! A frame's bytes on their way to the kernel. Long records are written from where they were
//! encoded, and all else is copied together.

use bytes::{Bytes, BytesMut};

/// Below this, a piece of its own saves nothing.
const LENT_FROM: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Draft {
    copied: BytesMut,
    /// Each goes after that many of `copied`.
    lent: Vec<(usize, Bytes)>,
    lent_len: usize,
}

impl Draft {
    pub fn len(&self) -> usize {
        self.copied.len() + self.lent_len
    }

    /// Adds a record, once `finish` has seen it where it will be written from.
    #[inline]
    pub fn push<T>(&mut self, mut record: BytesMut, finish: impl FnOnce(&mut [u8]) -> T) -> T {
        let at = self.copied.len();
        if record.len() < LENT_FROM {
            self.copied.extend_from_slice(&record);
            return finish(&mut self.copied[at..]);
        }
        let finished = finish(&mut record);
        self.lent_len += record.len();
        self.lent.push((at, record.freeze()));
        finished
    }

    pub fn add_zeros(&mut self, count: usize) {
        self.copied.resize(self.copied.len() + count, 0);
    }

    /// All but the long records. What is added to it goes at the frame's end.
    pub fn copied(&mut self) -> &mut BytesMut {
        &mut self.copied
    }

    /// Has `write` write the frame, and empties the draft. A buffer above `kept_len` is let go.
    pub async fn write<T>(
        &mut self,
        kept_len: usize,
        write: impl AsyncFnOnce(Vec<Bytes>) -> T,
    ) -> T {
        let copied = std::mem::take(&mut self.copied).freeze();
        let (mut pieces, mut from) = (Vec::with_capacity(2 * self.lent.len() + 1), 0);
        for (at, record) in self.lent.drain(..) {
            pieces.extend((at > from).then(|| copied.slice(from..at)));
            pieces.push(record);
            from = at;
        }
        pieces.push(copied.slice(from..));
        self.lent_len = 0;
        let written = write(pieces).await;
        if copied.len() <= kept_len {
            self.copied = copied.try_into_mut().unwrap_or_default();
            self.copied.clear();
        }
        written
    }
}

#[cfg(test)]
mod tests {
    use ringmq_io::block_on;
    use ringmq_io::sim::Sim;

    use super::*;

    #[test]
    fn the_pieces_are_what_was_added_whether_lent_or_copied() {
        let (mut random, mut draft) = (fastrand::Rng::with_seed(1), Draft::default());
        let (mut io, mut most_pieces) = (Sim::new(1).driver(), 0);
        for _ in 0..100 {
            let mut expected = Vec::new();
            for _ in 0..random.usize(1..30) {
                let (len, byte) = (random.usize(1..2 * LENT_FROM), random.u8(..));
                draft.push(BytesMut::zeroed(len), |record| record.fill(byte));
                expected.resize(expected.len() + len, byte);
            }
            assert_eq!(draft.len(), expected.len());
            let pieces = block_on(&mut io, async |_| {
                draft.write(1 << 20, async |pieces| pieces).await
            });
            assert!(pieces.concat() == expected);
            most_pieces = most_pieces.max(pieces.len());
        }
        assert!(most_pieces > 10);
    }
}
