//! Messages whose every byte follows from their number, so that any change shows.

use ringmq_engine::{Placement, QueueOffset, Record, RecordKind, TagHash};

/// The offset that the store stamps in, the number and the length.
const HEADER_LEN: usize = 24;
pub const TAGS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageId(pub usize);

impl MessageId {
    pub fn tag(self) -> TagHash {
        TagHash(self.0 as u32 % TAGS)
    }

    fn bytes(self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        fastrand::Rng::with_seed(self.0 as u64).fill(&mut bytes[HEADER_LEN..]);
        bytes[8..16].copy_from_slice(&self.0.to_le_bytes());
        bytes[16..HEADER_LEN].copy_from_slice(&len.to_le_bytes());
        bytes
    }

    pub fn record(self, body_len: usize) -> Record {
        let bytes = self.bytes(HEADER_LEN + body_len).into();
        Record {
            tag: self.tag(),
            bytes,
        }
    }
}

pub fn stamp(_: RecordKind, record: &mut [u8], placement: &Placement) {
    record[..8].copy_from_slice(&placement.offset.0.to_le_bytes());
}

/// The messages in a pull's bytes, each of which must be exactly as it was sent.
pub fn parse(mut bytes: &[u8]) -> Vec<(QueueOffset, MessageId)> {
    let mut messages = Vec::new();
    while !bytes.is_empty() {
        let field = |at: usize| usize::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
        let (offset, id, len) = (field(0), MessageId(field(8)), field(16));
        let record = bytes
            .split_off(..len)
            .expect("a pull served a damaged length");
        assert!(
            record[8..] == id.bytes(len)[8..],
            "a pull served damaged bytes"
        );
        messages.push((QueueOffset(offset as u64), id));
    }
    messages
}
