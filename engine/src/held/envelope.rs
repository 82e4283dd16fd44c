//! What follows a held record's bytes in the log: all that releasing it into its queue takes.
//!
//! ```text
//! record | keys, u64 each | queue u64 | tag u32 | renewals u32 | number of keys u16 | kind u8
//! ```

use bytes::{Buf, BufMut};

use crate::ids::{KeyHash, Keys, QueueId, RecordKind, TagHash};

const FIXED_LEN: usize = 19;

pub(crate) struct Envelope {
    pub queue: QueueId,
    pub kind: RecordKind,
    pub tag: TagHash,
    pub keys: Keys,
    pub renewals: u32,
}

impl Envelope {
    pub fn encoded_len(&self) -> usize {
        FIXED_LEN + size_of_val(&self.keys[..])
    }

    pub fn encode(&self, out: &mut impl BufMut) {
        self.keys.iter().for_each(|key| out.put_u64_le(key.0));
        out.put_u64_le(self.queue.0);
        out.put_u32_le(self.tag.0);
        out.put_u32_le(self.renewals);
        out.put_u16_le(self.keys.len() as u16);
        out.put_u8(self.kind.0);
    }

    /// Splits what the log holds into the record and its envelope.
    pub fn open(stored: &[u8]) -> Option<(&[u8], Self)> {
        let (rest, mut fixed) = stored.split_at(stored.len().checked_sub(FIXED_LEN)?);
        let (queue, tag) = (QueueId(fixed.get_u64_le()), TagHash(fixed.get_u32_le()));
        let renewals = fixed.get_u32_le();
        let keys_len = usize::from(fixed.get_u16_le()) * size_of::<KeyHash>();
        let (record, keys) = rest.split_at(rest.len().checked_sub(keys_len)?);
        let envelope = Self {
            queue,
            kind: RecordKind(fixed.get_u8()),
            tag,
            keys: KeyHash::all_in(keys).collect(),
            renewals,
        };
        Some((record, envelope))
    }
}
