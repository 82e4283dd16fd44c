//! Finds messages by key (12) and by the offset in their id (33).

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ringmq_broker::{Query, Reply, Request};
use ringmq_engine::{HeldKey, LogPosition, LookUp, QueueOffset, ReadLimit, ShardId};
use ringmq_io::{FileRange, UnixMillis};
use ringmq_remoting::code::response;
use ringmq_remoting::message::{self, Record, properties};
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
    let (topic, key): (&str, &[u8]) = (fields.required("topic")?, fields.required("key")?);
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
    let records = newest_with_key(state, topic, key, times, count.min(MAX_MATCHES)).await?;
    if records.is_empty() {
        let remark = format_args!("no message of that time has the key {}", Excerpt::new(key));
        return Err(Failure::new(response::QUERY_NOT_FOUND, remark));
    }
    Ok(Answer::of_records(records)
        .field("indexLastUpdateTimestamp", UnixMillis::now().0)
        .field("indexLastUpdatePhyoffset", 0))
}

/// Up to `records` of them, as far as they fit one response.
async fn newest_with_key(
    state: &State,
    name: &str,
    key: &[u8],
    times: RangeInclusive<UnixMillis>,
    records: usize,
) -> Result<Vec<FileRange>, Failure> {
    let Some(topic) = state.catalog.topic(name) else {
        return Ok(Vec::new());
    };
    let (hash, mut bytes, mut matches) =
        (record::key_hash(topic.id, key), MAX_BODY_LEN, Vec::new());
    let asked = || LookUp::Key(hash, times.clone(), ReadLimit { records, bytes });
    let shards = BTreeSet::from_iter(&topic.shards).into_iter();
    for found in Vec::from_iter(shards.map(|&shard| state.link.look_up(shard, asked()))) {
        matches.extend(found.await?.records.into_iter().filter_map(|range| {
            let order = decoded(&range, |record| {
                (record.topic == name).then_some((record.store_time_ms, record.physical_offset))
            });
            Some((Reverse(order??), range))
        }));
    }
    matches.sort_by_key(|&(order, _)| order);
    let fits = |range: &FileRange| {
        bytes
            .checked_sub(range.len())
            .map(|left| bytes = left)
            .is_some()
    };
    let newest = matches.into_iter().map(|(_, range)| range).take(records);
    Ok(newest.take_while(fits).collect())
}

pub(super) async fn by_offset(state: &State, command: &Command<'_>) -> Result<Answer, Failure> {
    let record = at(state, command.fields.required("offset")?, Kinds::Any).await?;
    Ok(Answer::of_records(vec![record]))
}

#[derive(PartialEq, Eq)]
pub(super) enum Kinds {
    Queued,
    /// Also one that is held. If it has been released, its copy in its queue stands in.
    Any,
}

/// The record at a physical offset that a client has handed back.
///
/// Any bytes may be there, even a record inside another's body. So they only say where to look,
/// and the answer is what an index has.
pub(super) async fn at(state: &State, offset: i64, kinds: Kinds) -> Result<FileRange, Failure> {
    let found = match record::place_of(offset) {
        Some((shard, position)) => match claim_at(state, shard, position, offset as u64).await? {
            Some(claim) => confirm(state, &claim, position, kinds).await?,
            None => None,
        },
        None => None,
    };
    found.ok_or_else(|| {
        let remark = format_args!("there is no such message at the offset {offset}");
        Failure::new(response::SYSTEM_ERROR, remark)
    })
}

/// The bytes at a place, if they claim to be a record with this offset.
async fn claim_at(
    state: &State,
    shard: ShardId,
    position: LogPosition,
    offset: u64,
) -> Result<Option<Vec<u8>>, Failure> {
    let mut len = FIRST_LOOK;
    loop {
        let found = state
            .link
            .look_up(shard, LookUp::Peek(position, len))
            .await?;
        let Some(range) = found.records.first() else {
            return Ok(None);
        };
        match range.read(message::claimed_len_and_offset) {
            Some((claimed_len, claimed)) if claimed == offset && claimed_len <= MAX_FRAME_LEN => {
                if claimed_len <= len {
                    return Ok(range.read(|bytes| Some(bytes.get(..claimed_len)?.to_vec())));
                }
                len = claimed_len;
            }
            _ => return Ok(None),
        }
    }
}

async fn confirm(
    state: &State,
    claim: &[u8],
    id: LogPosition,
    kinds: Kinds,
) -> Result<Option<FileRange>, Failure> {
    let Ok((claimed, _)) = Record::decode(claim) else {
        return Ok(None);
    };
    let queue = state
        .catalog
        .with_topic(claimed.topic, |topic| topic.queue(claimed.queue_id));
    let Some(queue) = queue.flatten() else {
        return Ok(None);
    };
    let is_here = |range: &FileRange| {
        decoded(range, |found| found.physical_offset) == Some(claimed.physical_offset)
    };
    let request = Request::Query(queue.id, Query::Record(QueueOffset(claimed.queue_offset)));
    match state.link.ask(queue.shard, request).await? {
        Reply::Record(None) if kinds == Kinds::Any => {}
        Reply::Record(record) => return Ok(record.filter(is_here)),
        other => unreachable!("{other:?} answers a query for a record"),
    }
    // A held record has its time for a queue offset.
    let key = HeldKey {
        due: UnixMillis(claimed.queue_offset),
        id,
    };
    let held = state
        .link
        .look_up(queue.shard, LookUp::Held(key..=key, ReadLimit::ONE));
    if let Some(held) = held.await?.records.pop() {
        return Ok(Some(held).filter(is_here));
    }
    let unique_key = claimed.property(properties::UNIQ_KEY).unwrap_or_default();
    let since = UnixMillis(claimed.store_time_ms)..=HeldKey::NEVER;
    let released = newest_with_key(state, claimed.topic, unique_key, since, MAX_MATCHES).await?;
    let is_copy = |found: &Record| {
        claimed.property(properties::REAL_TOPIC).is_some()
            && (found.properties, found.body) == (claimed.properties, claimed.body)
    };
    Ok(released
        .into_iter()
        .rfind(|range| decoded(range, is_copy) == Some(true)))
}

pub(super) fn decoded<T>(range: &FileRange, read: impl FnOnce(&Record) -> T) -> Option<T> {
    range.read(|bytes| Record::decode(bytes).ok().map(|(record, _)| read(&record)))
}
