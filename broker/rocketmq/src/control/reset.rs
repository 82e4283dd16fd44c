//! Moves a group's offsets in a topic, whether it is online or not: request 222.

use std::sync::Arc;

use ringmq_broker::{Query, Queue, Reply, Request};
use ringmq_engine::QueueOffset;
use ringmq_io::UnixMillis;
use ringmq_remoting::body::{Body, MessageModel, MessageQueue, ResetOffsets};
use ringmq_remoting::code::request;
use ringmq_remoting::{Command, Head, Language};

use super::state::State;
use crate::failure::Failure;
use crate::mail::ToConnection;

#[derive(Clone, Copy)]
enum Target {
    Offset(QueueOffset),
    Time(UnixMillis),
}

pub(super) async fn reset(state: &State, command: &Command<'_>) -> Result<Vec<u8>, Failure> {
    let fields = command.fields;
    let (topic_name, group_name) = (fields.required("topic")?, fields.required("group")?);
    let topic = (state.catalog.topic(topic_name)).ok_or_else(|| Failure::no_topic(topic_name))?;
    let group = (state.catalog.group(group_name)).ok_or_else(|| Failure::no_group(group_name))?;
    let (time, may_skip): (i64, _) = (fields.required("timestamp")?, fields.required("isForce")?);
    let unless_negative = |name| {
        Ok::<_, Failure>(
            fields
                .optional::<i64>(name)?
                .and_then(|n| u64::try_from(n).ok()),
        )
    };
    let (only, count) = (
        unless_negative("queueId")?,
        u64::from(topic.settings.read_queues),
    );
    if only.is_some_and(|index| index >= count) {
        return Err(Failure::invalid(format_args!(
            "the topic {topic_name} has only {count} queues"
        )));
    }
    let target = match (only.and(unless_negative("offset")?), time) {
        (Some(offset), _) => Target::Offset(QueueOffset(offset)),
        (None, -1) => Target::Time(UnixMillis(u64::MAX)),
        (None, time) => Target::Time(UnixMillis(time.try_into().unwrap_or(0))),
    };

    // All are worked out before any moves, so that a refusal changes nothing.
    let (mut moves, mut result) = (Vec::new(), ResetOffsets::default());
    for (queue, index) in topic
        .queues()
        .zip(0..count)
        .filter(|&(_, index)| only.is_none_or(|only| only == index))
    {
        let offset = resolve(state, queue, &group.name, target, may_skip).await?;
        let name = MessageQueue {
            broker_name: state.options.broker_name.clone(),
            queue_id: index as u32,
            topic: topic_name.into(),
        };
        result.offset_table.insert(name, offset.0);
        moves.push((queue, offset));
    }
    let models: Vec<_> = (state.consumers().of(group_name))
        .filter(|(_, member)| (member.role.subscriptions.iter()).any(|s| s.topic == topic_name))
        .map(|(_, member)| member.role.message_model)
        .collect();
    if models.contains(&MessageModel::Broadcasting) {
        tell_members(state, topic_name, group_name, time, &result);
        return Ok(result.encode());
    }
    let start = |(Queue { shard, id: queue }, offset)| {
        let group = group.name.clone();
        let is_online = !models.is_empty();
        let request = Request::ResetOffset {
            queue,
            group,
            offset,
            is_online,
        };
        state.link.ask(shard, request)
    };
    for moved in moves.into_iter().map(start).collect::<Vec<_>>() {
        moved.await?;
    }
    Ok(result.encode())
}

async fn resolve(
    state: &State,
    queue: Queue,
    group: &Arc<str>,
    target: Target,
    may_skip: bool,
) -> Result<QueueOffset, Failure> {
    let query = |query| state.link.ask(queue.shard, Request::Query(queue.id, query));
    let Reply::Progress(progress) = query(Query::Progress(Some(group.clone()))).await? else {
        unreachable!("a query for progress gets that");
    };
    let (start, end) = (progress.bounds.start, progress.bounds.end);
    let offset = match target {
        Target::Offset(offset) if (start..=end).contains(&offset) => return Ok(offset),
        Target::Offset(offset) => {
            return Err(Failure::invalid(format_args!(
                "the offset {offset} is not from {start} to {end}"
            )));
        }
        Target::Time(time) => match query(Query::OffsetAt(time)).await? {
            Reply::OffsetAt { offset, .. } => offset,
            other => unreachable!("{other:?} answers a search by time"),
        },
    };
    Ok(if may_skip {
        offset
    } else {
        offset.min(progress.offset)
    })
}

/// Broadcasting consumers keep their offsets to themselves, so each has to be told.
fn tell_members(state: &State, topic: &str, group: &str, time: i64, offsets: &ResetOffsets) {
    let consumers = state.consumers();
    for (connection, member) in consumers.of(group) {
        let body = match member.head.language {
            Language::CPP => offsets.encode_for_cpp(),
            _ => offsets.encode(),
        };
        let mut notice = Vec::new();
        (Head::request(
            member.head.encoding,
            request::RESET_CONSUMER_CLIENT_OFFSET,
            0,
        )
        .one_way())
        .write(&mut notice)
        .field("topic", topic)
        .field("group", group)
        .field("timestamp", time)
        .field("isForce", true)
        .finish_with_body(&body);
        state.tell(connection, ToConnection::Notice(notice));
    }
}
