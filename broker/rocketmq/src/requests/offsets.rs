//! Offsets in one queue: requests 14, 15, 29, 30, 31 and 32.

use std::sync::Arc;

use ringmq_broker::{Catalog, GroupOffset, Query, Queue, Reply, Request};
use ringmq_io::UnixMillis;
use ringmq_remoting::code::{request, response};
use ringmq_remoting::name::{RETRY_PREFIX, validate_group};
use ringmq_remoting::{Command, Excerpt, Head};

use super::plan::{Ask, OffsetQuestion, Plan, Then, YoungQueue, offset_in, queue_of};
use crate::failure::Failure;
use crate::mail::Need;
use crate::options::Options;
use crate::subscriptions::Subscriptions;

fn ask(queue: Queue, request: Request, then: Then) -> Plan {
    Plan::Ask(Ask {
        shard: queue.shard,
        request,
        then,
        bytes: 0,
    })
}

fn query(queue: Queue, query: Query, question: OffsetQuestion) -> Result<Plan, Failure> {
    Ok(ask(
        queue,
        Request::Query(queue.id, query),
        Then::TellOffset(question),
    ))
}

pub(super) fn plan_commit(
    command: &Command,
    catalog: &Catalog,
    options: &Options,
) -> Result<Plan, Failure> {
    let queue = queue_of(command, catalog)?;
    let offset = offset_in("commitOffset", command.fields.required("commitOffset")?)?;
    let name: &str = command.fields.required("consumerGroup")?;
    let group = match catalog.group(name) {
        Some(group) => group.name.clone(),
        None if options.is_slave && options.auto_create_groups => {
            validate_group(name)?;
            name.into()
        }
        None => return Ok(Plan::Provide(Need::Group(name.into()))),
    };
    let request = Request::CommitOffset {
        queue: queue.id,
        group,
        offset,
        awaited: !command.head.is_one_way(),
    };
    Ok(ask(queue, request, Then::Confirm(Vec::new())))
}

pub(super) fn plan_group_offset(command: &Command, catalog: &Catalog) -> Result<Plan, Failure> {
    let (fields, queue) = (command.fields, queue_of(command, catalog)?);
    let group: Arc<str> = fields.required::<&str>("consumerGroup")?.into();
    validate_group(&group)?;
    let if_young = match fields.optional("setZeroIfNotFound")? {
        Some(false) => YoungQueue::NotFound,
        _ if fields.required::<&str>("topic")?.starts_with(RETRY_PREFIX) => YoungQueue::Zero,
        _ => YoungQueue::UpTo(group.clone()),
    };
    query(
        queue,
        Query::GroupOffset(group),
        OffsetQuestion::OfGroup(if_young),
    )
}

pub(super) fn plan_bound(
    command: &Command,
    catalog: &Catalog,
    subscriptions: &Subscriptions,
) -> Result<Plan, Failure> {
    let (topic, index) = (
        command.fields.required("topic")?,
        command.fields.required("queueId")?,
    );
    let (asked, question) = match command.head.code {
        request::GET_MIN_OFFSET => (Query::Bounds, OffsetQuestion::Min),
        // The queue's start was its end when this consumer subscribed.
        request::GET_MAX_OFFSET if subscriptions.awaits(topic, index) => {
            (Query::Bounds, OffsetQuestion::Min)
        }
        request::GET_MAX_OFFSET => (Query::Bounds, OffsetQuestion::Max),
        _ => (Query::FirstTime, OffsetQuestion::FirstTime),
    };
    query(queue_of(command, catalog)?, asked, question)
}

pub(super) fn plan_search(command: &Command, catalog: &Catalog) -> Result<Plan, Failure> {
    let time: i64 = command.fields.required("timestamp")?;
    let boundary = command
        .fields
        .optional::<&str>("boundaryType")?
        .unwrap_or("LOWER");
    let (time, question) = if boundary.eq_ignore_ascii_case("LOWER") {
        (time, OffsetQuestion::FirstAtOrAfter)
    } else if boundary.eq_ignore_ascii_case("UPPER") {
        (time.saturating_add(1), OffsetQuestion::LastAtOrBefore)
    } else {
        let remark = format_args!(
            "boundaryType is {}, not LOWER or UPPER",
            Excerpt::new(boundary)
        );
        return Err(Failure::invalid(remark));
    };
    let time = UnixMillis(time.try_into().unwrap_or(0));
    query(queue_of(command, catalog)?, Query::OffsetAt(time), question)
}

pub(super) fn respond(request: Head, question: &OffsetQuestion, reply: Reply, out: &mut Vec<u8>) {
    use OffsetQuestion::*;
    let offset = match (question, reply) {
        (FirstTime, Reply::Time(time)) => {
            let time = time.map_or(-1, |time| time.0 as i64);
            let frame = request.response(response::SUCCESS).write(out);
            return frame.field("timestamp", time).finish();
        }
        (Min, Reply::Bounds(bounds)) => bounds.start.0,
        (Max, Reply::Bounds(bounds)) => bounds.end.0,
        (FirstAtOrAfter, Reply::OffsetAt { offset, .. }) => offset.0,
        (LastAtOrBefore, Reply::OffsetAt { offset, start }) => {
            offset.0.saturating_sub(1).max(start.0)
        }
        (OfGroup(_), Reply::GroupOffset(GroupOffset::Committed(offset))) => offset.0,
        (OfGroup(YoungQueue::Zero), Reply::GroupOffset(GroupOffset::NoneOnYoungQueue)) => 0,
        (OfGroup(_), Reply::GroupOffset(_)) => {
            return Failure::no_offset().write(request, out);
        }
        (question, reply) => unreachable!("{reply:?} cannot answer {question:?}"),
    };
    (request.response(response::SUCCESS).write(out))
        .field("offset", offset)
        .finish();
}
