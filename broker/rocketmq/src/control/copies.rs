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

/// Sends a message on its way at once, with `added` among its properties. The future ends when it
/// has committed.
pub(super) fn store(
    state: &State,
    topic: &Topic,
    fields: NewRecord,
    original_properties: &[u8],
    added: &[(&str, &str)],
    hold: Option<Hold>,
) -> Result<impl Future<Output = Result<Reply, Refusal>> + use<>, Failure> {
    let index = fields.queue_id.checked_rem(topic.settings.write_queues);
    let Some((index, queue)) = index.and_then(|index| Some((index, topic.queue(index)?))) else {
        let remark = format_args!("the topic {} has no queue to write to", topic.name);
        return Err(Failure::new(response::NO_PERMISSION, remark));
    };
    let is_kept = |key: &[u8]| REPLACED.iter().all(|name| name.as_bytes() != key);
    let mut own = properties::filtered(original_properties, is_kept);
    (added.iter()).for_each(|(key, value)| properties::push(&mut own, key, value));
    let record = state.encoder().encode(&Draft {
        fields: NewRecord {
            topic: &topic.name,
            queue_id: index,
            store_host: state.options.address,
            ..fields
        },
        topic: topic.id,
        inherited: &[],
        properties: &own,
        original_properties: Some(original_properties),
        meaning: Meaning::of(&own),
        hold,
    })?;
    Ok((state.link).ask(queue.shard, encoder::store(queue, [record].into(), hold)))
}

/// The same for a retry or, with the reason, a dead letter. Consumers show it as the original.
pub(super) fn store_next_try(
    state: &State,
    topic: &Topic,
    original: &Record,
    reason: Option<&str>,
    hold: Option<Hold>,
) -> Result<impl Future<Output = Result<Reply, Refusal>> + use<>, Failure> {
    let id = original.offset_id().to_string();
    let mut added = vec![
        (properties::RETRY_TOPIC, original.topic),
        (properties::ORIGIN_MESSAGE_ID, &id),
    ];
    // A copy of a copy has both already.
    added.retain(|(key, _)| original.property(key).is_none());
    added.extend(reason.map(|reason| (properties::DLQ_REASON, reason)));
    let fields = NewRecord {
        reconsume_times: original.reconsume_times.saturating_add(1),
        ..original.into()
    };
    store(state, topic, fields, original.properties, &added, hold)
}

/// Copies records to a group's dead-letter queue.
pub(super) async fn bury(
    state: &State,
    group: &str,
    records: &[Record<'_>],
    reason: &str,
) -> Result<(), Failure> {
    let topic = create::dead_letter_topic(state, group).await?;
    let copy = |original| store_next_try(state, &topic, original, Some(reason), None);
    for stored in records.iter().map(copy).collect::<Vec<_>>() {
        stored?.await?;
    }
    Ok(())
}
