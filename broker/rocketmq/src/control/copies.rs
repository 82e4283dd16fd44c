//! Messages that the broker stores of its own accord, mostly as copies of others.

use ringmq_broker::{Refusal, Reply, Topic};
use ringmq_remoting::code::response;
use ringmq_remoting::message::{NewRecord, Record, properties};

use super::create;
use super::state::State;
use crate::encoder::{self, Draft};
use crate::failure::Failure;
use crate::meaning::{Hold, Meaning};

/// The encoder adds these anew, where they apply.
const REPLACED: [&str; 7] = [
    properties::CLUSTER,
    properties::MSG_REGION,
    properties::TRACE_ON,
    properties::DELAY,
    properties::REAL_TOPIC,
    properties::REAL_QID,
    properties::DLQ_REASON,
];

/// Sends a message on its way at once. The future ends when it has committed.
pub(super) fn store(
    state: &State,
    topic: &Topic,
    fields: NewRecord,
    properties: &[u8],
    hold: Option<Hold>,
) -> Result<impl Future<Output = Result<Reply, Refusal>> + use<>, Failure> {
    let index = fields.queue_id.checked_rem(topic.settings.write_queues);
    let Some((index, queue)) = index.and_then(|index| Some((index, topic.queue(index)?))) else {
        let remark = format_args!("the topic {} has no queue to write to", topic.name);
        return Err(Failure::new(response::NO_PERMISSION, remark));
    };
    let record = state.encoder().encode(&Draft {
        fields: NewRecord {
            topic: &topic.name,
            queue_id: index,
            store_host: state.options.address,
            ..fields
        },
        topic: topic.id,
        inherited: &[],
        properties,
        meaning: Meaning::of(properties),
        hold,
    })?;
    Ok((state.link).ask(queue.shard, encoder::store(queue, record, hold)))
}

/// The properties of a copy that a consumer will show as the original, and then `added`.
pub(super) fn properties_of(original: &Record, added: &[(&str, &str)]) -> Vec<u8> {
    let mut copy = Vec::new();
    let id = original.offset_id().to_string();
    for (key, value) in [
        (properties::RETRY_TOPIC, original.topic),
        (properties::ORIGIN_MESSAGE_ID, &id),
    ] {
        // A copy of a copy has both already.
        if original.property(key).is_none() {
            properties::push(&mut copy, key, value);
        }
    }
    let is_kept = |key: &[u8]| REPLACED.iter().all(|name| name.as_bytes() != key);
    copy.extend(properties::filtered(original.properties, is_kept));
    (added.iter()).for_each(|(key, value)| properties::push(&mut copy, key, value));
    copy
}

/// Copies records to a group's dead-letter queue, each with the reason.
pub(super) async fn bury(
    state: &State,
    group: &str,
    records: &[Record<'_>],
    reason: &str,
) -> Result<(), Failure> {
    let topic = create::dead_letter_topic(state, group).await?;
    let copy = |original: &Record| {
        let fields = NewRecord {
            reconsume_times: original.reconsume_times.saturating_add(1),
            ..original.into()
        };
        let properties = properties_of(original, &[(properties::DLQ_REASON, reason)]);
        store(state, &topic, fields, &properties, None)
    };
    for stored in records.iter().map(copy).collect::<Vec<_>>() {
        stored?.await?;
    }
    Ok(())
}
