//! Sends, single and in batches: requests 10, 310 and 320.

use std::net::SocketAddr;

use ringmq_broker::{Catalog, Queue, Topic, TopicId};
use ringmq_engine::{Placement, Record};
use ringmq_io::UnixMillis;
use ringmq_remoting::code::response;
use ringmq_remoting::flags::perm;
use ringmq_remoting::message::{Batch, LimitError, NewRecord, OffsetId, properties};
use ringmq_remoting::name::{DLQ_PREFIX, RETRY_PREFIX};
use ringmq_remoting::{Command, Head, SendHeader};
use smallvec::{SmallVec, smallvec};

use super::held::recall_handle;
use super::plan::{Ask, Plan, Sent, Then, no_such_queue, queue_in};
use crate::encoder::{self, Draft, Encoder, REGION};
use crate::failure::Failure;
use crate::mail::Need;
use crate::meaning::{Hold, Meaning};
use crate::options::Options;
use crate::record;
use crate::topics::{OUT_OF_TRIES, max_retries};

/// The response lists an id for each, and must fit a frame.
const MAX_BATCH_MESSAGES: usize = 1 << 16;
/// Each message of a batch gains a header, its keys and the batch's properties.
const MAX_BATCH_RECORD_BYTES: usize = 32 << 20;
const USUAL_BATCH: usize = 32;
const VERSION_5_0_0: i32 = 413;

/// What one core keeps for its sends.
pub(super) struct Sends {
    pub encoder: Encoder,
    /// Spreads the messages whose sender leaves the choice of queue to the broker.
    pub turn: u32,
}

pub(super) fn plan(
    command: &Command,
    client: SocketAddr,
    catalog: &Catalog,
    options: &Options,
    sends: &mut Sends,
    now: UnixMillis,
) -> Result<Plan, Failure> {
    let mut header = SendHeader::decode(command)?;
    check_sizes(&header, command.body, options)?;
    let meaning = Meaning::of(header.properties);
    let mut hold = meaning.hold(header.sys_flag, header.reconsume_times > 0, options, now)?;
    let mut inherited = Vec::new();
    let dead_letter_topic;
    let exhausted_in = group_out_of_tries(&header, command.head, catalog);
    if let Some(group) = exhausted_in {
        dead_letter_topic = format!("{DLQ_PREFIX}{group}");
        (header.topic, header.queue_id, hold) = (&dead_letter_topic, -1, None);
        properties::push(&mut inherited, properties::DLQ_REASON, OUT_OF_TRIES);
    } else if hold == Some(Hold::Half)
        && properties::get(header.properties, properties::PGROUP).is_none()
    {
        properties::push(&mut inherited, properties::PGROUP, header.producer_group);
    }
    let found = catalog.with_topic(header.topic, |topic| {
        choose_queue(topic, header.queue_id, &mut sends.turn)
    });
    let found = found.transpose()?;
    let draft = Draft {
        fields: NewRecord {
            queue_id: found.map_or(0, |(_, index)| index),
            ..fields_of(&header, command.body, client, options)
        },
        topic: found.map_or(TopicId(0), |(queue, _)| TopicId::of(queue.id).0),
        inherited: &inherited,
        properties: header.properties,
        original_properties: None,
        meaning,
        hold,
    };
    // Before the topic is asked for, so that a bad message creates none.
    let records = match header.batch {
        true => encode_batch(&draft, &mut sends.encoder, options, now)?,
        false => smallvec![sends.encoder.encode(&draft)?],
    };
    let Some((queue, queue_index)) = found else {
        return Ok(Plan::Provide(match exhausted_in {
            Some(group) => Need::DeadLetterTopic(group.into()),
            None => Need::Topic {
                name: header.topic.into(),
                template: header.default_topic.into(),
                queues: header.default_topic_queue_nums,
            },
        }));
    };
    let is_recallable = matches!(hold, Some(Hold::Timer(_)));
    Ok(Plan::Ask(Ask {
        shard: queue.shard,
        bytes: records.iter().map(|record| record.bytes.len()).sum(),
        request: encoder::store(queue, records, hold),
        then: Then::Acknowledge(Sent {
            queue_index,
            unique_key: SmallVec::from_slice(meaning.unique_key.unwrap_or_default()),
            is_held: hold.is_some(),
            recallable_in: is_recallable.then(|| header.topic.into()),
        }),
    }))
}

pub(crate) fn check_sizes(
    header: &SendHeader,
    body: &[u8],
    options: &Options,
) -> Result<(), Failure> {
    let (size, limit) = (body.len(), options.max_message_size);
    if size > limit {
        let remark = format_args!("the body has {size} bytes, above maxMessageSize of {limit}");
        return Err(Failure::illegal(remark));
    }
    Ok(LimitError::check(
        "properties",
        header.properties.len(),
        properties::MAX_LEN,
    )?)
}

pub(crate) fn fields_of<'a>(
    header: &SendHeader<'a>,
    body: &'a [u8],
    client: SocketAddr,
    options: &Options,
) -> NewRecord<'a> {
    NewRecord {
        queue_id: header.queue_id.try_into().unwrap_or(0),
        flag: header.flag,
        sys_flag: header.sys_flag,
        born_time_ms: header.born_time_ms,
        born_host: client,
        store_host: options.address,
        reconsume_times: header.reconsume_times,
        prepared_offset: 0,
        body,
        topic: header.topic,
        properties: &[],
    }
}

/// Orderly consumers, and those whose send-back failed, send to their retry topic themselves.
/// Gives the group if such a message has had all its tries.
fn group_out_of_tries<'a>(
    header: &SendHeader<'a>,
    head: Head,
    catalog: &Catalog,
) -> Option<&'a str> {
    let group = header
        .topic
        .strip_prefix(RETRY_PREFIX)
        .filter(|_| !header.batch)?;
    let max = i64::from(max_retries(
        header.max_reconsume_times,
        catalog.group(group).as_deref(),
    ));
    // Older clients were written for brokers that allow one try less.
    let tries = i64::from(header.reconsume_times) + i64::from(head.version < VERSION_5_0_0);
    (tries > max).then_some(group)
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

fn encode_batch(
    batch: &Draft,
    encoder: &mut Encoder,
    options: &Options,
    now: UnixMillis,
) -> Result<SmallVec<[Record; 1]>, Failure> {
    let not_at_once =
        || Failure::illegal("a batch cannot be delayed, nor be part of a transaction");
    if batch.fields.topic.starts_with(RETRY_PREFIX) {
        return Err(Failure::illegal("a retry topic takes no batches"));
    } else if batch.hold.is_some() {
        return Err(not_at_once());
    }
    // The batch's own key would make its messages look like copies of one.
    let inherited = properties::filtered(batch.properties, |key| {
        key != b"UNIQ_KEY" && key != b"POP_CK"
    });
    let (mut records, mut bytes) = (SmallVec::<[Record; 1]>::with_capacity(USUAL_BATCH), 0);
    for entry in Batch::new(batch.fields.body) {
        let entry = entry?;
        let mut meaning = Meaning::of(entry.properties);
        if meaning.hold(0, false, options, now)?.is_some() {
            return Err(not_at_once());
        }
        meaning.tag = meaning.tag.or(batch.meaning.tag);
        meaning.keys = meaning.keys.or(batch.meaning.keys);
        let record = encoder.encode(&Draft {
            fields: NewRecord {
                flag: entry.flag,
                body: entry.body,
                ..batch.fields
            },
            inherited: &inherited,
            properties: entry.properties,
            meaning,
            ..*batch
        })?;
        bytes += record.bytes.len() + size_of_val(&record.keys[..]);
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

pub(super) fn respond(
    response: Head,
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
    let handle = (sent.recallable_in.as_ref())
        .map(|topic| recall_handle(topic, &placements[0], &sent.unique_key, options));
    // A held message has no place in its queue yet.
    let offset = if sent.is_held {
        0
    } else {
        placements[0].offset.0
    };
    (response.write(out))
        .field_with("msgId", write_ids)
        .field("queueId", sent.queue_index)
        .field("queueOffset", offset)
        .optional_field("transactionId", unique_key)
        .optional_field("recallHandle", handle.as_deref())
        .field(properties::MSG_REGION, REGION)
        .field(properties::TRACE_ON, options.allows_traces)
        .finish();
}
