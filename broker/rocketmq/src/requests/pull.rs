//! Pulls: requests 11 and 361.

use std::time::{Duration, Instant};

use ringmq_broker::{Catalog, Group, Pull, PullStatus, Pulled, Queue, Request, Rivals, Topic};
use ringmq_engine::ReadLimit;
use ringmq_io::FileRange;
use ringmq_remoting::body::{MASTER_ID, MessageModel};
use ringmq_remoting::code::response;
use ringmq_remoting::flags::perm;
use ringmq_remoting::name::validate_group;
use ringmq_remoting::{Command, Head, PullHeader};

use super::plan::{Ask, Plan, Then, in_topic, no_such_queue, offset_in, queue_in};
use crate::failure::Failure;
use crate::mail::Need;
use crate::options::Options;
use crate::subscriptions::Subscriptions;

pub(crate) const MAX_BYTES: usize = 1 << 20;
/// What a response holds for each run of records until it is sent.
const BYTES_PER_RUN: usize = 48;
/// A client that knows no broker with this id takes another.
const FIRST_SLAVE: u64 = 1;
pub(crate) const MAX_PATIENCE: Duration = Duration::from_mins(5);

pub(super) fn plan(
    command: &Command,
    catalog: &Catalog,
    options: &Options,
    subscriptions: &mut Subscriptions,
    now: Instant,
) -> Result<Plan, Failure> {
    let header = PullHeader::decode(command)?;
    let queue = in_topic(catalog, header.topic, |topic| {
        readable_queue(topic, header.queue_id)
    })?;
    let from = offset_in("queueOffset", header.queue_offset)?;
    let Ok(records @ 1..) = usize::try_from(header.max_messages) else {
        return Err(Failure::invalid("maxMsgNums must be at least 1"));
    };
    let filter = subscriptions.filter(&header, command.head.language, options)?;
    let group = match catalog.group(header.consumer_group) {
        Some(group) => {
            let is_broadcast = (subscriptions.of(&group.name))
                .is_some_and(|m| m.model == MessageModel::Broadcasting);
            check_permission(&group, is_broadcast)?;
            group.name.clone()
        }
        // Creating it would need the disk, and reading must go on when that is full or has failed.
        None if options.auto_create_groups && (options.is_slave || !header.commits_offset()) => {
            validate_group(header.consumer_group)?;
            header.consumer_group.into()
        }
        None => return Ok(Plan::Provide(Need::Group(header.consumer_group.into()))),
    };
    let bytes = header
        .max_bytes
        .and_then(|bytes| usize::try_from(bytes).ok());
    let patience = u64::try_from(header.suspend_timeout_ms)
        .ok()
        .filter(|_| header.may_suspend());
    let mut patience = Duration::from_millis(patience.unwrap_or(0)).min(MAX_PATIENCE);
    let rivals = subscriptions.contest(&group, header.topic).map(|contest| {
        let are_passed = now >= contest.patience_ends;
        if !are_passed {
            patience = patience.min(contest.patience_ends - now);
        }
        Rivals {
            only_theirs: contest.only_theirs.clone(),
            are_passed,
        }
    });
    let then = Then::Deliver(group.clone());
    let pull = Pull {
        queue: queue.id,
        group,
        from,
        limit: ReadLimit {
            records: records.min(options.max_pull_messages),
            bytes: bytes
                .filter(|&bytes| bytes > 0)
                .map_or(MAX_BYTES, |bytes| bytes.min(MAX_BYTES)),
        },
        filter,
        rivals,
        patience,
        far_behind: options.slave_reads_from,
        commit: header
            .commits_offset()
            .then(|| offset_in("commitOffset", header.commit_offset))
            .transpose()?,
    };
    Ok(Plan::Ask(Ask {
        shard: queue.shard,
        bytes: pull.filter.weight() + pull.limit.records * BYTES_PER_RUN,
        request: Request::Pull(Box::new(pull)),
        then,
    }))
}

pub(crate) fn check_permission(group: &Group, is_broadcast: bool) -> Result<(), Failure> {
    let setting = match &group.settings {
        settings if !settings.may_consume => "consumeEnable",
        settings if !settings.may_broadcast && is_broadcast => "consumeBroadcastEnable",
        _ => return Ok(()),
    };
    let remark = format_args!("the group {} has {setting} turned off", group.name);
    Err(Failure::new(response::NO_PERMISSION, remark))
}

pub(crate) fn readable_queue(topic: &Topic, index: i32) -> Result<Queue, Failure> {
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

pub(crate) fn respond(request: Head, pulled: Pulled, out: &mut Vec<u8>) -> Vec<FileRange> {
    let code = match pulled.status {
        PullStatus::Found => response::SUCCESS,
        PullStatus::NothingNew => response::PULL_NOT_FOUND,
        PullStatus::NoMatch => response::PULL_RETRY_IMMEDIATELY,
        PullStatus::Moved => response::PULL_OFFSET_MOVED,
    };
    (request.response(code).write(out))
        .field("nextBeginOffset", pulled.next.0)
        .field("minOffset", pulled.bounds.start.0)
        .field("maxOffset", pulled.bounds.end.0)
        .field(
            "suggestWhichBrokerId",
            if pulled.is_far_behind {
                FIRST_SLAVE
            } else {
                MASTER_ID
            },
        )
        .finish_before_body(pulled.runs.iter().map(FileRange::len).sum());
    pulled.runs
}
