//! Messages whose every byte follows from their number, so that any change shows.

use std::cell::RefCell;
use std::collections::BTreeMap;

use ringmq_engine::{KeyHash, Placement, QueueOffset, Record, RecordKind, TagHash};
use ringmq_io::FileRange;

/// The offset that the store stamps in, the number and the length.
const HEADER_LEN: usize = 24;
pub const TAGS: u32 = 3;
/// Every message has this key, and one of its own.
pub const SHARED_KEY: KeyHash = KeyHash(0);

thread_local! {
    /// Where the store has meant to put each message that it had held, whether that committed or not.
    static RELEASES: RefCell<BTreeMap<MessageId, Vec<Placement>>> = RefCell::default();
}

pub fn releases(id: MessageId) -> Vec<Placement> {
    RELEASES.with_borrow(|releases| releases.get(&id).cloned().unwrap_or_default())
}

pub fn forget_releases() {
    RELEASES.take();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageId(pub usize);

impl MessageId {
    pub fn tag(self) -> TagHash {
        TagHash(self.0 as u32 % TAGS)
    }

    pub fn key(self) -> KeyHash {
        KeyHash(fastrand::Rng::with_seed(self.0 as u64).u64(..))
    }

    fn bytes(self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        fastrand::Rng::with_seed(self.0 as u64).fill(&mut bytes[HEADER_LEN..]);
        bytes[8..16].copy_from_slice(&self.0.to_le_bytes());
        bytes[16..HEADER_LEN].copy_from_slice(&len.to_le_bytes());
        bytes
    }

    pub fn record(self, body_len: usize) -> Record {
        let bytes = self.bytes(HEADER_LEN + body_len)[..].into();
        Record {
            tag: self.tag(),
            keys: [self.key(), SHARED_KEY].into(),
            bytes,
        }
    }
}

pub fn stamp(_: RecordKind, record: &mut [u8], placement: &Placement) {
    // Holding it has stamped a time there.
    if let [(QueueOffset(1..), id)] = parse(record)[..] {
        RELEASES.with_borrow_mut(|releases| releases.entry(id).or_default().push(*placement));
    }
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

/// `None` if they are not in memory.
pub fn parse_runs(runs: &[FileRange]) -> Option<Vec<(QueueOffset, MessageId)>> {
    let read = |run: &FileRange| run.is_resident().then(|| run.read(<[u8]>::to_vec));
    Some(parse(
        &runs.iter().map(read).collect::<Option<Vec<_>>>()?.concat(),
    ))
}
