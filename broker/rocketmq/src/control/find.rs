//! Finds messages by key (12) and by the offset in their id (33).

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ringmq_broker::{Query, Reply, Request};
use ringmq_engine::{HeldKey, LookUp, QueueOffset, ReadLimit};
use ringmq_io::{FileRange, UnixMillis};
use ringmq_remoting::code::response;
use ringmq_remoting::message::{self, Record};
use ringmq_remoting::{Command, Excerpt, MAX_FRAME_LEN};

use super::state::State;
use crate::failure::Failure;
use crate::record;
use crate::reply::{Answer, MAX_BODY_LEN};

const MAX_MATCHES: usize = 64;
/// Most records are no longer, and need no second look.
const FIRST_LOOK: usize = 8 << 10;

pub(super) async fn by_key(state: &State, command: &Command<'_>) -> Result<Answer, Failure> {
    let fields = command.fields;
    let (name, key): (&str, &[u8]) = (fields.required("topic")?, fields.required("key")?);
    if !state.options.indexes_keys {
        let remark = "keys are not indexed, since messageIndexEnable is false";
        return Err(Failure::new(response::SYSTEM_ERROR, remark));
    }
    if fields.optional("indexType")? == Some("T") {
        return Err(Failure::invalid(
            "messages can be found by key, but not by tag",
        ));
    }
    let time = |name| Ok::<_, Failure>(UnixMillis(fields.required::<i64>(name)?.max(0) as u64));
    let times = time("beginTimestamp")?..=time("endTimestamp")?;
    let Ok(count @ 1..) = usize::try_from(fields.required::<i32>("maxNum")?) else {
        return Err(Failure::invalid("maxNum must be at least 1"));
    };
    let mut room = ReadLimit {
        records: count.min(MAX_MATCHES),
        bytes: MAX_BODY_LEN,
    };
    let mut matches = Vec::new();
    if let Some(topic) = state.catalog.topic(name) {
        let hash = record::key_hash(topic.id, key);
        let ask = |&shard| (state.link).look_up(shard, LookUp::Key(hash, times.clone(), room));
        for found in Vec::from_iter(BTreeSet::from_iter(&topic.shards).into_iter().map(ask)) {
            matches.extend(found.await?.records.into_iter().filter_map(|range| {
                let order = decoded(&range, |record| {
                    (record.topic == name).then_some((record.store_time_ms, record.physical_offset))
                });
                Some((Reverse(order??), range))
            }));
        }
    }
    matches.sort_by_key(|&(order, _)| order);
    matches.truncate(room.records);
    let fits = |range: &FileRange| {
        (room.bytes.checked_sub(range.len()))
            .map(|n| room.bytes = n)
            .is_some()
    };
    let records = Vec::from_iter(matches.into_iter().map(|(_, range)| range).take_while(fits));
    if records.is_empty() {
        let remark = format_args!("no message of that time has the key {}", Excerpt::new(key));
        return Err(Failure::new(response::QUERY_NOT_FOUND, remark));
    }
    Ok(Answer::of_records(records)
        .field("indexLastUpdateTimestamp", UnixMillis::now().0)
        .field("indexLastUpdatePhyoffset", 0))
}

pub(super) async fn by_offset(state: &State, command: &Command<'_>) -> Result<Answer, Failure> {
    let record = at(
        state,
        command.fields.required("offset")?,
        Kinds::QueuedOrHeld,
    )
    .await?;
    Ok(Answer::of_records(vec![record]))
}

#[derive(PartialEq, Eq)]
pub(super) enum Kinds {
    Queued,
    QueuedOrHeld,
}

/// The record at a physical offset that a client has handed back.
///
/// Any bytes may be there, even a record inside another's body. So they only say where to look,
/// and what an index has there must have this offset.
pub(super) async fn at(state: &State, offset: i64, kinds: Kinds) -> Result<FileRange, Failure> {
    let is_it = |range: &FileRange| decoded(range, |r| r.physical_offset) == Some(offset as u64);
    let found = candidate(state, offset, kinds).await?.filter(is_it);
    found.ok_or_else(|| {
        let remark = format_args!("there is no such message at the offset {offset}");
        Failure::new(response::SYSTEM_ERROR, remark)
    })
}

async fn candidate(state: &State, offset: i64, kinds: Kinds) -> Result<Option<FileRange>, Failure> {
    let Some((shard, position)) = record::place_of(offset) else {
        return Ok(None);
    };
    let peek = async |len| {
        Ok::<_, Failure>(
            state
                .link
                .look_up(shard, LookUp::Peek(position, len))
                .await?
                .records
                .pop(),
        )
    };
    let mut bytes = peek(FIRST_LOOK).await?;
    let claim = bytes
        .as_ref()
        .and_then(|bytes| bytes.read(message::claimed_len_and_offset));
    match claim {
        Some((len, claimed)) if claimed == offset as u64 && len <= MAX_FRAME_LEN => {
            if len > FIRST_LOOK {
                bytes = peek(len).await?;
            }
        }
        _ => return Ok(None),
    }
    let place = |record: &Record| {
        let queue = state
            .catalog
            .with_topic(record.topic, |topic| topic.queue(record.queue_id));
        Some((queue??, record.queue_offset))
    };
    let Some((queue, number)) = bytes.and_then(|bytes| decoded(&bytes, place)?) else {
        return Ok(None);
    };
    let request = Request::Query(queue.id, Query::Record(QueueOffset(number)));
    match state.link.ask(queue.shard, request).await? {
        Reply::Record(None) if kinds == Kinds::QueuedOrHeld => {
            let (due, id) = (UnixMillis(number), position);
            let keys = HeldKey { due, id }..=HeldKey { due, id };
            let one = ReadLimit {
                records: 1,
                bytes: 0,
            };
            Ok(state
                .link
                .look_up(shard, LookUp::Held(keys, one))
                .await?
                .records
                .pop())
        }
        Reply::Record(record) => Ok(record),
        other => unreachable!("{other:?} answers a query for a record"),
    }
}

pub(super) fn decoded<T>(range: &FileRange, read: impl FnOnce(&Record) -> T) -> Option<T> {
    range.read(|bytes| Record::decode(bytes).ok().map(|(record, _)| read(&record)))
}
