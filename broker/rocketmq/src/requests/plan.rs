//! What to do about one request.

use std::sync::Arc;

use ringmq_broker::{Catalog, Queue, Request, Topic};
use ringmq_engine::{QueueOffset, ShardId};
use ringmq_remoting::Command;
use ringmq_remoting::name::validate_topic;
use smallvec::SmallVec;

use crate::failure::Failure;
use crate::mail::Need;

pub(crate) enum Plan {
    Ask(Ask),
    /// Have this made, and then plan again.
    Provide(Need),
    /// The control thread serves it.
    Forward,
    /// The master serves it.
    Relay,
    /// It has succeeded already.
    Nothing,
}

pub(crate) struct Ask {
    pub shard: ShardId,
    pub request: Request,
    pub then: Then,
    /// The memory that the request holds, or that its answer can.
    pub bytes: usize,
}

/// What a response needs to know of its request.
#[derive(Debug)]
pub(crate) enum Then {
    Acknowledge(Sent),
    /// For a pull of this group.
    Deliver(Arc<str>),
    /// With these fields.
    Confirm(Vec<(&'static str, String)>),
    TellOffset(OffsetQuestion),
}

#[derive(Debug)]
pub(crate) struct Sent {
    pub queue_index: u32,
    pub unique_key: SmallVec<[u8; 64]>,
    pub is_held: bool,
    /// The topic, if the message can be recalled.
    pub recallable_in: Option<Box<str>>,
}

/// What a group that has no offset in a young queue is told.
#[derive(Debug)]
pub(crate) enum YoungQueue {
    Zero,
    NotFound,
    /// It depends on this group's members.
    UpTo(Arc<str>),
}

#[derive(Debug)]
pub(crate) enum OffsetQuestion {
    Min,
    Max,
    OfGroup(YoungQueue),
    FirstTime,
    FirstAtOrAfter,
    LastAtOrBefore,
}

/// A queue that the topic has, or had before it was made smaller.
pub(crate) fn queue_in(topic: &Topic, index: i32) -> Result<Queue, Failure> {
    let queue = u32::try_from(index)
        .ok()
        .and_then(|index| topic.queue(index));
    queue.ok_or_else(|| no_such_queue(topic, index, topic.shards.len() as u32))
}

pub(super) fn no_such_queue(topic: &Topic, index: i32, count: u32) -> Failure {
    let name = &topic.name;
    Failure::invalid(format_args!(
        "the topic {name} has {count} queues, so there is no queueId {index}"
    ))
}

pub(crate) fn in_topic<T>(
    catalog: &Catalog,
    name: &str,
    find: impl FnOnce(&Topic) -> Result<T, Failure>,
) -> Result<T, Failure> {
    catalog.with_topic(name, find).unwrap_or_else(|| {
        validate_topic(name)?;
        Err(Failure::no_topic(name))
    })
}

pub(super) fn offset_in(field: &str, value: i64) -> Result<QueueOffset, Failure> {
    let offset = u64::try_from(value).map(QueueOffset);
    offset.map_err(|_| Failure::invalid(format_args!("{field} is {value}, and cannot be negative")))
}

/// The queue that a request names.
pub(super) fn queue_of(command: &Command, catalog: &Catalog) -> Result<Queue, Failure> {
    let (topic, index) = (
        command.fields.required("topic")?,
        command.fields.required("queueId")?,
    );
    in_topic(catalog, topic, |topic| queue_in(topic, index))
}
