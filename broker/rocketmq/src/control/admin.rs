//! Look-ups for admin tools: requests 202, 208 and 351.

use std::collections::BTreeSet;
use std::sync::Arc;

use ringmq_broker::{Progress, Query, Reply, Request, Topic, TopicId};
use ringmq_remoting::Command;
use ringmq_remoting::body::{
    Body, ConsumeStats, MASTER_ID, MessageQueue, QueueProgress, QueueStats, TopicStats,
};
use ringmq_remoting::name::validate_group;

use super::state::State;
use ringmq_remoting::code::response;

use crate::failure::Failure;
use crate::reply::Answer;
use crate::topics;

/// Queues that are asked about together, so that no core is held up for long.
const QUEUES_AT_ONCE: usize = 256;

pub(super) fn topic_config(state: &State, command: &Command) -> Result<Vec<u8>, Failure> {
    let name = command.fields.required("topic")?;
    let config = topics::config(&state.catalog, &state.options, name);
    Ok(config.ok_or_else(|| Failure::no_topic(name))?.encode())
}

/// Tells a slave where this broker serves its log.
pub(super) fn ha_info(state: &State, command: &Command) -> Result<Answer, Failure> {
    if command.fields.get("masterHaAddress").is_some() {
        return Err(Failure::invalid(
            "a RingMQ broker cannot be told who its master is",
        ));
    }
    let standing = state.registration.local().standing.borrow();
    if standing.broker_id != MASTER_ID {
        return Err(Failure::new(
            response::SERVICE_NOT_AVAILABLE,
            "this broker is not a master",
        ));
    }
    Ok(Answer::default()
        .field("masterHaAddress", standing.ha_address)
        .field("masterAddress", state.options.address))
}

pub(super) async fn topic_stats(state: &State, command: &Command<'_>) -> Result<Vec<u8>, Failure> {
    let name = command.fields.required("topic")?;
    let topic = state
        .catalog
        .topic(name)
        .ok_or_else(|| Failure::no_topic(name))?;
    let count = topic.settings.read_queues.max(topic.settings.write_queues);
    let mut stats = TopicStats::default();
    for (queue, progress) in progress_in(state, &topic, count, None).await? {
        let row = QueueStats {
            last_update_timestamp: progress.last_time.unwrap_or_default().0 as i64,
            max_offset: progress.bounds.end.0,
            min_offset: progress.bounds.start.0,
        };
        stats.offset_table.insert(queue, row);
    }
    Ok(stats.encode())
}

pub(super) async fn consume_stats(
    state: &State,
    command: &Command<'_>,
) -> Result<Vec<u8>, Failure> {
    let group: &str = command.fields.required("consumerGroup")?;
    validate_group(group)?;
    let listed = command.fields.optional::<&str>("topicList")?;
    let names = match listed.or(command.fields.optional("topic")?) {
        Some(names) => names.split(';').map(Arc::from).collect(),
        None => topics_of(state, group).await?,
    };
    let mut stats = ConsumeStats::default();
    for topic in names.iter().filter_map(|name| state.catalog.topic(name)) {
        let count = topic.settings.read_queues;
        for (queue, progress) in progress_in(state, &topic, count, Some(group.into())).await? {
            let row = QueueProgress {
                broker_offset: progress.bounds.end.0,
                consumer_offset: progress.offset.0,
                last_timestamp: progress.last_time.unwrap_or_default().0 as i64,
                pull_offset: progress.pulled.0,
            };
            stats.consume_tps += progress.pull_rate;
            stats.offset_table.insert(queue, row);
        }
    }
    Ok(stats.encode())
}

/// The topics that a group has an offset in, or subscribes to.
async fn topics_of(state: &State, group: &str) -> Result<BTreeSet<Arc<str>>, Failure> {
    let offsets = state.link.offsets().await?.into_iter();
    let ids = offsets
        .filter(|(_, owner, _)| owner == group)
        .map(|(queue, ..)| TopicId::of(queue).0);
    let topics = ids.filter_map(|id| state.catalog.topic_by_id(id));
    let mut names: BTreeSet<_> = topics.map(|topic| topic.name.clone()).collect();
    for (_, member) in state.consumers().of(group) {
        names.extend(
            member
                .role
                .subscriptions
                .iter()
                .map(|s| s.topic.as_str().into()),
        );
    }
    Ok(names)
}

async fn progress_in(
    state: &State,
    topic: &Topic,
    count: u32,
    group: Option<Arc<str>>,
) -> Result<Vec<(MessageQueue, Progress)>, Failure> {
    let queues: Vec<_> = topic.queues().take(count as usize).collect();
    let mut rows = Vec::new();
    for chunk in queues.chunks(QUEUES_AT_ONCE) {
        let ask = |queue: &ringmq_broker::Queue| {
            (state.link).ask(
                queue.shard,
                Request::Query(queue.id, Query::Progress(group.clone())),
            )
        };
        for answer in chunk.iter().map(ask).collect::<Vec<_>>() {
            let Reply::Progress(progress) = answer.await? else {
                unreachable!("a query for progress gets that");
            };
            let queue = MessageQueue {
                broker_name: state.options.broker_name.clone(),
                queue_id: rows.len() as u32,
                topic: topic.name.to_string(),
            };
            rows.push((queue, progress));
        }
    }
    Ok(rows)
}
