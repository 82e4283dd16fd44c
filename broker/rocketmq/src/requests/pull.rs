//! Pulls: requests 11 and 361.

use std::time::Duration;

use ahash::AHashMap;
use ringmq_broker::{Catalog, Pull, PullStatus, Pulled, Queue, Request, TagFilter, Topic};
use ringmq_engine::ReadLimit;
use ringmq_io::FileRange;
use ringmq_remoting::body::{MASTER_ID, Subscription};
use ringmq_remoting::code::response;
use ringmq_remoting::flags::perm;
use ringmq_remoting::message::tags_of_expression;
use ringmq_remoting::{Command, Excerpt, Head, Language, PullHeader};

use super::plan::{Ask, Plan, Then, in_topic, no_such_queue, offset_in, queue_in};
use crate::failure::Failure;
use crate::mail::Need;
use crate::record;

const MAX_MESSAGES: usize = 1024;
const MAX_BYTES: usize = 1 << 20;
/// What a response holds for each run of records until it is sent.
const BYTES_PER_RUN: usize = 48;
const MAX_EXPRESSION_LEN: usize = 64 << 10;
const MAX_PATIENCE: Duration = Duration::from_mins(5);

/// What one connection's heartbeats subscribe to, by group and topic.
#[derive(Default)]
pub(crate) struct Subscriptions(AHashMap<String, AHashMap<String, Subscribed>>);

struct Subscribed {
    version: i64,
    filter: Result<TagFilter, Failure>,
}

impl Subscriptions {
    pub fn set(&mut self, group: String, subscriptions: Vec<Subscription>) {
        let topics = subscriptions.into_iter().map(|subscription| {
            let filter = filter_for(&subscription.expression_type, &subscription.expression);
            let version = subscription.sub_version;
            (subscription.topic, Subscribed { version, filter })
        });
        if topics.len() == 0 {
            self.0.remove(&group);
        } else {
            self.0.insert(group, topics.collect());
        }
    }

    fn filter(&self, header: &PullHeader, language: Language) -> Result<TagFilter, Failure> {
        let kind = header.expression_type.unwrap_or_default();
        if header.carries_subscription() {
            return filter_for(kind, header.subscription.unwrap_or_default());
        }
        let topics = self.0.get(header.consumer_group);
        let code = match topics.and_then(|topics| topics.get(header.topic)) {
            Some(known) if known.version >= header.sub_version => return known.filter.clone(),
            // Java checks tags again itself, so it need not wait for its next heartbeat.
            _ if language == Language::JAVA => return filter_for(kind, "*"),
            Some(_) => response::SUBSCRIPTION_NOT_LATEST,
            None => response::SUBSCRIPTION_NOT_EXIST,
        };
        Err(Failure::new(
            code,
            "no heartbeat on this connection has brought this subscription yet",
        ))
    }
}

pub(crate) fn filter_for(kind: &str, expression: &str) -> Result<TagFilter, Failure> {
    if !matches!(kind, "" | "TAG") {
        let remark = format_args!(
            "RingMQ does not support {} filters, only tags",
            Excerpt::new(kind)
        );
        return Err(Failure::new(response::SYSTEM_ERROR, remark));
    }
    if expression.len() > MAX_EXPRESSION_LEN {
        let remark = format_args!("a subscription may have at most {MAX_EXPRESSION_LEN} bytes");
        return Err(Failure::new(response::SUBSCRIPTION_PARSE_FAILED, remark));
    }
    Ok((tags_of_expression(expression).into_iter().flatten())
        .map(record::tag_hash)
        .collect())
}

pub(super) fn plan(
    command: &Command,
    catalog: &Catalog,
    subscriptions: &Subscriptions,
) -> Result<Plan, Failure> {
    let header = PullHeader::decode(command)?;
    let queue = in_topic(catalog, header.topic, |topic| {
        readable_queue(topic, header.queue_id)
    })?;
    let from = offset_in("queueOffset", header.queue_offset)?;
    let Ok(records @ 1..) = usize::try_from(header.max_messages) else {
        return Err(Failure::invalid("maxMsgNums must be at least 1"));
    };
    let filter = subscriptions.filter(&header, command.head.language)?;
    let Some(group) = catalog.group(header.consumer_group) else {
        return Ok(Plan::Provide(Need::Group(header.consumer_group.into())));
    };
    let bytes = header
        .max_bytes
        .and_then(|bytes| usize::try_from(bytes).ok());
    let patience = u64::try_from(header.suspend_timeout_ms)
        .ok()
        .filter(|_| header.may_suspend());
    let pull = Pull {
        queue: queue.id,
        group: group.name.clone(),
        from,
        limit: ReadLimit {
            records: records.min(MAX_MESSAGES),
            bytes: bytes
                .filter(|&bytes| bytes > 0)
                .map_or(MAX_BYTES, |bytes| bytes.min(MAX_BYTES)),
        },
        filter,
        patience: Duration::from_millis(patience.unwrap_or(0)).min(MAX_PATIENCE),
        commit: header
            .commits_offset()
            .then(|| offset_in("commitOffset", header.commit_offset))
            .transpose()?,
    };
    Ok(Plan::Ask(Ask {
        queue,
        bytes: pull.filter.bytes() + pull.limit.records * BYTES_PER_RUN,
        request: Request::Pull(Box::new(pull)),
        then: Then::Deliver,
    }))
}

fn readable_queue(topic: &Topic, index: i32) -> Result<Queue, Failure> {
    let settings = &topic.settings;
    if settings.permission & perm::READ == 0 {
        let remark = format_args!("the topic {} is closed to consumers", topic.name);
        return Err(Failure::new(response::NO_PERMISSION, remark));
    }
    if i64::from(index) >= i64::from(settings.read_queues) {
        return Err(no_such_queue(topic, index, settings.read_queues));
    }
    queue_in(topic, index)
}

pub(super) fn respond(request: Head, pulled: Pulled, out: &mut Vec<u8>) -> Vec<FileRange> {
    let code = match pulled.status {
        PullStatus::Found => response::SUCCESS,
        PullStatus::NothingNew => response::PULL_NOT_FOUND,
        PullStatus::NoMatch => response::PULL_RETRY_IMMEDIATELY,
        PullStatus::OutOfBounds => response::PULL_OFFSET_MOVED,
    };
    (request.response(code).write(out))
        .field("nextBeginOffset", pulled.next.0)
        .field("minOffset", pulled.bounds.start.0)
        .field("maxOffset", pulled.bounds.end.0)
        .field("suggestWhichBrokerId", MASTER_ID)
        .finish_before_body(pulled.runs.iter().map(FileRange::len).sum());
    pulled.runs
}
