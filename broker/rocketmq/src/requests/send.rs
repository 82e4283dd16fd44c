//! Sends, single and in batches: requests 10, 310 and 320.

use std::io::Write;
use std::net::SocketAddr;

use bytes::BytesMut;
use ringmq_broker::{Catalog, Queue, Request, Topic};
use ringmq_engine::{Placement, Record};
use ringmq_remoting::code::response;
use ringmq_remoting::flags::{perm, sys};
use ringmq_remoting::message::{Batch, BatchEntry, LimitError, NewRecord, OffsetId, properties};
use ringmq_remoting::name::RETRY_PREFIX;
use ringmq_remoting::{Command, Head, SendHeader};
use smallvec::{SmallVec, smallvec};

use super::plan::{Ask, Plan, Sent, Then, no_such_queue, queue_in};
use crate::failure::Failure;
use crate::mail::Need;
use crate::options::Options;
use crate::record;

const REGION: &str = "DefaultRegion";
/// Records are cut from buffers of this size, so that a send costs no allocation of its own.
const ARENA_LEN: usize = 64 << 10;
/// The response lists an id for each, and must fit a frame.
const MAX_BATCH_MESSAGES: usize = 1 << 16;
/// Each message of a batch gains a header and the batch's properties.
const MAX_BATCH_RECORD_BYTES: usize = 32 << 20;

pub(super) fn plan(
    command: &Command,
    client: SocketAddr,
    catalog: &Catalog,
    options: &Options,
    encoder: &mut Encoder,
) -> Result<Plan, Failure> {
    let header = SendHeader::decode(command)?;
    let (size, limit) = (command.body.len(), options.max_message_size);
    if size > limit {
        let remark = format_args!("the body has {size} bytes, above maxMessageSize of {limit}");
        return Err(Failure::illegal(remark));
    }
    LimitError::check("properties", header.properties.len(), properties::MAX_LEN)?;
    let found = catalog.with_topic(header.topic, |topic| {
        choose_queue(topic, header.queue_id, &mut encoder.turn)
    });
    let found = found.transpose()?;
    let template = NewRecord {
        queue_id: found.map_or(0, |(_, index)| index),
        flag: header.flag,
        sys_flag: header.sys_flag,
        born_time_ms: header.born_time_ms,
        born_host: client,
        store_host: options.address,
        reconsume_times: header.reconsume_times,
        prepared_offset: 0,
        body: command.body,
        topic: header.topic,
        properties: &[],
    };
    // Before the topic is asked for, so that a bad message creates none.
    let meaning = Meaning::of(header.properties, header.sys_flag)?;
    let records = if header.batch {
        encoder.encode_batch(&template, header.properties, &meaning)?
    } else {
        smallvec![encoder.encode(&template, &[], header.properties, &meaning)?]
    };
    let Some((queue, queue_index)) = found else {
        return Ok(Plan::Provide(Need::Topic {
            name: header.topic.into(),
            template: header.default_topic.into(),
            queues: header.default_topic_queue_nums,
        }));
    };
    let unique_key = SmallVec::from_slice(meaning.unique_key.unwrap_or_default());
    Ok(Plan::Ask(Ask {
        queue,
        bytes: records.iter().map(|record| record.bytes.len()).sum(),
        request: Request::Append {
            queue: queue.id,
            kind: record::KIND,
            records,
        },
        then: Then::Acknowledge(Sent {
            queue_index,
            unique_key,
        }),
    }))
}

fn choose_queue(topic: &Topic, asked: i32, turn: &mut u32) -> Result<(Queue, u32), Failure> {
    let settings = &topic.settings;
    if settings.permission & perm::WRITE == 0 || settings.write_queues == 0 {
        let remark = format_args!("the topic {} is closed to producers", topic.name);
        return Err(Failure::new(response::NO_PERMISSION, remark));
    }
    // A producer whose route is stale may still write where consumers read.
    let open = settings.write_queues.max(settings.read_queues);
    let index = match u32::try_from(asked) {
        Ok(index) if index < open => index,
        Ok(_) => return Err(no_such_queue(topic, asked, open)),
        Err(_) => {
            *turn = turn.wrapping_add(1);
            *turn % settings.write_queues
        }
    };
    Ok((queue_in(topic, index as i32)?, index))
}

/// What the broker acts on among a message's properties.
#[derive(Default)]
struct Meaning<'a> {
    tag: Option<&'a [u8]>,
    unique_key: Option<&'a [u8]>,
}

impl<'a> Meaning<'a> {
    /// Refuses what would otherwise be delivered too early.
    fn of(properties: &'a [u8], sys_flag: i32) -> Result<Self, Failure> {
        let mut meaning = Self::default();
        let mut is_delayed = false;
        let mut is_half = sys_flag & sys::TRANSACTION_MASK == sys::TRANSACTION_PREPARED;
        for (key, value) in properties::iter(properties) {
            match key {
                b"TAGS" => meaning.tag = Some(value),
                b"UNIQ_KEY" => meaning.unique_key = Some(value),
                b"DELAY" => is_delayed |= value != b"0" && !value.starts_with(b"-"),
                b"TIMER_DELAY_SEC" | b"TIMER_DELAY_MS" | b"TIMER_DELIVER_MS" => is_delayed = true,
                b"TRAN_MSG" => is_half |= value.eq_ignore_ascii_case(b"true"),
                _ => {}
            }
        }
        match (is_delayed, is_half) {
            (true, _) => Err(Failure::illegal("RingMQ does not support delayed messages")),
            (_, true) => Err(Failure::illegal(
                "RingMQ does not support transactional messages",
            )),
            _ => Ok(meaning),
        }
    }
}

/// Turns messages into records.
pub(super) struct Encoder {
    arena: BytesMut,
    /// What the broker adds to every message.
    added: Vec<u8>,
    /// Makes the keys that this core gives to messages without one unique.
    key_prefix: u64,
    counter: u64,
    /// Spreads the messages whose sender leaves the choice of queue to the broker.
    turn: u32,
}

impl Encoder {
    pub fn new(options: &Options, random: u64) -> Self {
        let mut added = Vec::new();
        properties::push(&mut added, properties::CLUSTER, &options.cluster_name);
        properties::push(&mut added, properties::MSG_REGION, REGION);
        properties::push(&mut added, properties::TRACE_ON, "true");
        Self {
            arena: BytesMut::new(),
            added,
            key_prefix: random,
            counter: 0,
            turn: 0,
        }
    }

    fn encode(
        &mut self,
        message: &NewRecord,
        inherited: &[u8],
        own: &[u8],
        meaning: &Meaning,
    ) -> Result<Record, Failure> {
        let mut key = Vec::new();
        if meaning.unique_key.is_none() {
            self.counter += 1;
            let (number, prefix) = (self.counter, self.key_prefix);
            // Writing to a vector cannot fail.
            let _ = write!(
                key,
                "{}\u{1}{prefix:016X}{number:016X}",
                properties::UNIQ_KEY
            );
        }
        let record = NewRecord {
            properties: &[inherited, own, &self.added, &key],
            ..*message
        };
        let len = record.encoded_len()?;
        if !self.arena.try_reclaim(len) {
            self.arena = BytesMut::with_capacity(len.max(ARENA_LEN));
        }
        record.encode(&mut self.arena)?;
        let (tag, bytes) = (
            record::tag_hash(meaning.tag.unwrap_or_default()),
            self.arena.split(),
        );
        if len > ARENA_LEN {
            // A large buffer should go when its one record does.
            self.arena = BytesMut::new();
        }
        Ok(Record {
            tag,
            bytes: bytes.freeze(),
        })
    }

    fn encode_batch(
        &mut self,
        batch: &NewRecord,
        batch_properties: &[u8],
        shared: &Meaning,
    ) -> Result<SmallVec<[Record; 1]>, Failure> {
        if batch.topic.starts_with(RETRY_PREFIX) {
            return Err(Failure::illegal("a retry topic takes no batches"));
        }
        // The batch's own key would make its messages look like copies of one.
        let mut inherited = Vec::new();
        for (key, value) in properties::iter(batch_properties).filter(|(key, _)| key != b"UNIQ_KEY")
        {
            [key, b"\x01", value, b"\x02"]
                .iter()
                .for_each(|part| inherited.extend_from_slice(part));
        }
        let (mut records, mut bytes) = (SmallVec::<[Record; 1]>::new(), 0);
        for entry in Batch::new(batch.body) {
            let BatchEntry {
                flag,
                body,
                properties,
            } = entry?;
            let mut meaning = Meaning::of(properties, 0)?;
            meaning.tag = meaning.tag.or(shared.tag);
            let message = NewRecord {
                flag,
                body,
                ..*batch
            };
            let record = self.encode(&message, &inherited, properties, &meaning)?;
            bytes += record.bytes.len();
            records.push(record);
            if records.len() > MAX_BATCH_MESSAGES || bytes > MAX_BATCH_RECORD_BYTES {
                return Err(Failure::illegal(format_args!(
                    "a batch may hold at most {MAX_BATCH_MESSAGES} messages, and take at most \
                     {MAX_BATCH_RECORD_BYTES} bytes when stored"
                )));
            }
        }
        if records.is_empty() {
            return Err(Failure::illegal("the batch holds no message"));
        }
        Ok(records)
    }
}

pub(super) fn respond(
    request: Head,
    sent: &Sent,
    placements: &[Placement],
    options: &Options,
    out: &mut Vec<u8>,
) {
    let write_ids = |out: &mut Vec<u8>| {
        for (index, placement) in placements.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            let id = OffsetId {
                store_host: options.address,
                physical_offset: record::physical_offset(placement),
            };
            id.write_hex(out);
        }
    };
    let unique_key = Some(&sent.unique_key[..]).filter(|key| !key.is_empty());
    (request.response(response::SUCCESS).write(out))
        .field_with("msgId", write_ids)
        .field("queueId", sent.queue_index)
        .field("queueOffset", placements[0].offset.0)
        .optional_field("transactionId", unique_key)
        .field(properties::MSG_REGION, REGION)
        .field(properties::TRACE_ON, true)
        .finish();
}
