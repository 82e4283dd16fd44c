//! Turns messages into what a shard is asked to store.

use std::io::Write;

use bytes::BytesMut;
use ringmq_broker::{Queue, Request, TopicId};
use ringmq_engine::{Keys, Record};
use ringmq_remoting::flags::sys;
use ringmq_remoting::message::{NewRecord, properties};
use smallvec::SmallVec;

use crate::failure::Failure;
use crate::meaning::{Hold, Meaning};
use crate::options::Options;
use crate::record;

pub(crate) const REGION: &str = "DefaultRegion";
/// Records are cut from buffers of this size, so that a send costs no allocation of its own.
const ARENA_LEN: usize = 64 << 10;

pub(crate) struct Encoder {
    arena: BytesMut,
    /// What the broker adds to every message.
    added: Vec<u8>,
    indexes_keys: bool,
    /// Makes the keys that this thread gives to messages without one unique.
    key_prefix: u64,
    counter: u64,
}

/// A message on its way into a queue.
pub(crate) struct Draft<'a> {
    /// Its properties are ignored.
    pub fields: NewRecord<'a>,
    pub topic: TopicId,
    /// Those of its batch, which its own override.
    pub inherited: &'a [u8],
    pub properties: &'a [u8],
    /// For a copy: what it gets if the broker's additions leave its properties too long.
    pub original_properties: Option<&'a [u8]>,
    pub meaning: Meaning<'a>,
    pub hold: Option<Hold>,
}

impl Encoder {
    /// `random` must differ between threads and between starts.
    pub fn new(options: &Options, random: u64) -> Self {
        let mut added = Vec::new();
        properties::push(&mut added, properties::CLUSTER, &options.cluster_name);
        properties::push(&mut added, properties::MSG_REGION, REGION);
        properties::push(
            &mut added,
            properties::TRACE_ON,
            options.allows_traces.to_string(),
        );
        Self {
            arena: BytesMut::new(),
            added,
            indexes_keys: options.indexes_keys,
            key_prefix: random,
            counter: 0,
        }
    }

    /// A held record is encoded as it will be delivered.
    pub fn encode(&mut self, draft: &Draft) -> Result<Record, Failure> {
        let Draft {
            fields, meaning, ..
        } = draft;
        let (mut extra, mut new_key, mut sys_flag) = (Vec::new(), Vec::new(), fields.sys_flag);
        if meaning.unique_key.is_none() {
            self.counter += 1;
            // Writing to a vector cannot fail.
            let _ = write!(new_key, "{:016X}{:016X}", self.key_prefix, self.counter);
            properties::push(&mut extra, properties::UNIQ_KEY, &new_key);
        }
        if let Some(hold) = draft.hold {
            properties::push(&mut extra, properties::REAL_TOPIC, fields.topic);
            properties::push(
                &mut extra,
                properties::REAL_QID,
                fields.queue_id.to_string(),
            );
            match hold {
                Hold::Level(level, _) => {
                    properties::push(&mut extra, properties::DELAY, level.to_string())
                }
                Hold::Timer(due) => {
                    properties::push(&mut extra, properties::TIMER_OUT_MS, due.0.to_string());
                }
                Hold::Half => {
                    sys_flag = sys_flag & !sys::TRANSACTION_MASK | sys::TRANSACTION_COMMIT;
                }
            }
        }
        let cleared = (meaning.has_receipt)
            .then(|| properties::filtered(draft.properties, |key| key != b"POP_CK"));
        let own = cleared.as_deref().unwrap_or(draft.properties);
        let mut record = NewRecord {
            sys_flag,
            properties: &[draft.inherited, own, &self.added, &extra],
            ..*fields
        };
        if let Some(original) = &draft.original_properties
            && record.encoded_len().is_err()
        {
            record.properties = std::slice::from_ref(original);
        }
        let len = record.encoded_len()?;
        if !self.arena.try_reclaim(len) {
            self.arena = BytesMut::with_capacity(len.max(ARENA_LEN));
        }
        record.encode(&mut self.arena)?;
        let bytes = self.arena.split();
        if len > ARENA_LEN {
            // A large buffer should go when its one record does.
            self.arena = BytesMut::new();
        }
        let unique_key = meaning.unique_key.unwrap_or(&new_key);
        let keys = match self.indexes_keys {
            true => record::key_hashes(draft.topic, unique_key, meaning.keys.unwrap_or_default()),
            false => Keys::new(),
        };
        let tag = record::tag_hash(meaning.tag.unwrap_or_default());
        Ok(Record { tag, keys, bytes })
    }
}

/// The request that stores records. One that is held comes alone.
pub(crate) fn store(
    queue: Queue,
    mut records: SmallVec<[Record; 1]>,
    hold: Option<Hold>,
) -> Request {
    let (queue, kind) = (queue.id, record::KIND);
    match hold {
        Some(hold) => Request::Hold {
            queue,
            kind,
            record: records.remove(0),
            due: hold.due(),
        },
        None => Request::Append {
            queue,
            kind,
            records,
        },
    }
}
