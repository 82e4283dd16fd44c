//! POP: takes messages from any of a topic's queues (200050), and acknowledges many (200151).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ringmq_broker::{Bell, Borrow, Borrowed, Filter, Loan, Queue, Reply, Request, TopicId};
use ringmq_engine::{QueueId, QueueOffset, ReadLimit, ShardId};
use ringmq_io::UnixMillis;
use ringmq_remoting::body::{BatchAck, BatchAcks, Body};
use ringmq_remoting::code::response;
use ringmq_remoting::name::RETRY_PREFIX;
use ringmq_remoting::{Command, message};
use tokio::time::Instant;

use super::create;
use super::state::{Client, State};
use crate::failure::Failure;
use crate::filter;
use crate::reply::{Answer, Piece};
use crate::requests::{
    MAX_BYTES, MAX_PATIENCE, check_permission, in_topic, invisible_time, queue_in, readable_queue,
};

const MAX_MESSAGES: usize = 32;
const MAX_ACKNOWLEDGEMENTS: usize = 1 << 16;
/// A core is asked about no more queues than this at a time.
const QUEUES_AT_ONCE: usize = 256;
/// What tells a client that its receipts are of an orderly POP.
const ORDERLY_REVIVE_QUEUE: u32 = 999;

pub(super) async fn pop(
    state: &State,
    client: &Client,
    command: &Command<'_>,
) -> Result<Answer, Failure> {
    let fields = command.fields;
    let (name, index): (&str, i32) = (fields.required("topic")?, fields.required("queueId")?);
    let (topic, mut queues) = in_topic(&state.catalog, name, |topic| {
        let all = 0..topic.settings.read_queues as i32;
        let indexes = if index < 0 {
            all
        } else {
            index..index.saturating_add(1)
        };
        let queues = indexes.map(|index| readable_queue(topic, index));
        Ok((topic.id, queues.collect::<Result<Vec<_>, _>>()?))
    })?;
    let Ok(records @ 1..=MAX_MESSAGES) = usize::try_from(fields.required::<i32>("maxMsgNums")?)
    else {
        let remark = format_args!("maxMsgNums must be from 1 to {MAX_MESSAGES}");
        return Err(Failure::new(response::SYSTEM_ERROR, remark));
    };
    let (kind, expression) = (fields.optional("expType")?, fields.optional("exp")?);
    let filter = filter::compile(kind.unwrap_or(""), expression.unwrap_or(""), &state.options)?;
    let (time, in_order) = (
        invisible_time(command)?,
        fields.optional("order")? == Some(true),
    );
    let from_first = fields.required::<i32>("initMode")? == 0;
    let patience = Duration::from_millis(fields.required::<i64>("pollTime")?.max(0) as u64);
    let group = create::group(state, fields.required("consumerGroup")?).await?;
    check_permission(&group, false)?;

    // Each POP starts at another queue, so that none is starved.
    let turn = (state.new_opaque() as usize).checked_rem(queues.len());
    queues.rotate_left(turn.unwrap_or(0));
    let bell = state.pop_bell(topic, index.try_into().ok(), &group.name);
    let borrow = |queues: &[QueueId]| {
        Ok(Borrow {
            queues: queues.into(),
            group: group.name.clone(),
            limit: ReadLimit {
                records,
                bytes: MAX_BYTES,
            },
            filter: filter.clone(),
            only_theirs: only_theirs(state, client, &group.name, name)?,
            time,
            in_order,
            from_first,
            bell: bell.clone().into(),
        })
    };
    let deadline = Instant::now() + patience.min(MAX_PATIENCE);
    let borrowed = wait_for_some(state, client, &by_shard(&queues), borrow, &bell, deadline).await;
    // A ring wakes one POP, so each passes it on as it leaves.
    bell.0.notify_one();
    let borrowed = borrowed?;
    let answer = match borrowed.loans.is_empty() {
        true if patience.is_zero() => Answer {
            code: response::PULL_NOT_FOUND,
            ..Answer::default()
        },
        true => Answer {
            code: response::POLLING_TIMEOUT,
            ..Answer::default()
        },
        false => with_messages(name, borrowed.loans),
    };
    Ok(answer
        .field(
            "popTime",
            borrowed.until.0.saturating_sub(time.as_millis() as u64),
        )
        .field("invisibleTime", time.as_millis())
        .field("reviveQid", if in_order { ORDERLY_REVIVE_QUEUE } else { 0 })
        .field("restNum", borrowed.left))
}

fn only_theirs(
    state: &State,
    client: &Client,
    group: &str,
    topic: &str,
) -> Result<Option<Filter>, Failure> {
    let is_member = state.consumers().get(group, client.connection).is_some();
    let clashes = state.clashes();
    let Some(clash) = clashes
        .get(group)
        .filter(|clash| clash.contested.contains_key(topic))
    else {
        return Ok(None);
    };
    if !is_member {
        // As when another broker passes the POP on. It would skip what only others want.
        let remark =
            "the group's members subscribe differently, and this connection is none of them";
        return Err(Failure::new(response::SUBSCRIPTION_NOT_LATEST, remark));
    }
    let contest = (clash.contests.get(&client.connection)).and_then(|contests| contests.get(topic));
    Ok(contest.map(|contest| contest.only_theirs.clone()))
}

/// Shards come in the order of their first queues.
fn by_shard(queues: &[Queue]) -> Vec<(ShardId, Vec<QueueId>)> {
    let mut shards: Vec<(_, Vec<_>)> = Vec::new();
    for queue in queues {
        match shards.iter_mut().rfind(|(shard, _)| *shard == queue.shard) {
            Some((_, ids)) if ids.len() < QUEUES_AT_ONCE => ids.push(queue.id),
            _ => shards.push((queue.shard, vec![queue.id])),
        }
    }
    shards
}

async fn wait_for_some(
    state: &State,
    client: &Client,
    shards: &[(ShardId, Vec<QueueId>)],
    borrow: impl Fn(&[QueueId]) -> Result<Borrow, Failure>,
    bell: &Bell,
    deadline: Instant,
) -> Result<Borrowed, Failure> {
    loop {
        let (mut all, mut refused) = (Borrowed::default(), None);
        for (shard, queues) in shards {
            let request = Request::Borrow(Box::new(borrow(queues)?));
            match state.link.ask(*shard, request).await {
                Ok(Reply::Borrowed(borrowed)) if borrowed.loans.is_empty() => {
                    all.left += borrowed.left;
                    all.expect_more_at(borrowed.more_at);
                }
                Ok(Reply::Borrowed(borrowed)) => return Ok(borrowed),
                Ok(other) => unreachable!("{other:?} answers a borrower"),
                Err(refusal) => refused = Some(refusal),
            }
        }
        refused.map_or(Ok(()), Err)?;
        let more_in = all.more_at.map(|time| time - UnixMillis::now());
        tokio::select! {
            biased;
            () = client.ended() => return Ok(all),
            () = tokio::time::sleep_until(deadline) => return Ok(all),
            () = bell.0.notified() => {}
            () = tokio::time::sleep(more_in.unwrap_or(MAX_PATIENCE)) => {}
        }
    }
}

/// The client makes each message's receipt from the two fields.
fn with_messages(topic: &str, loans: Vec<Loan>) -> Answer {
    let (mut answer, mut by_queue) = (Answer::default(), BTreeMap::<_, Vec<_>>::new());
    for Loan {
        queue,
        offsets,
        earlier_deliveries,
        mut runs,
    } in loans
    {
        by_queue
            .entry(TopicId::of(queue).1)
            .or_default()
            .extend(offsets);
        let mut bytes = Vec::new();
        if let [record] = &mut runs[..]
            && earlier_deliveries > 0
        {
            bytes = record.read(|whole| message::head_with_more_tries(whole, earlier_deliveries));
            record.advance(bytes.len());
        }
        answer.body.push(Piece { bytes, runs });
    }
    let marker = u8::from(topic.starts_with(RETRY_PREFIX));
    let list = |offsets: fn(&[QueueOffset]) -> &[QueueOffset]| {
        let rows = by_queue.iter().map(|(index, all)| {
            let offsets = Vec::from_iter(offsets(all).iter().map(ToString::to_string));
            format!("{marker} {index} {}", offsets.join(","))
        });
        Vec::from_iter(rows).join(";")
    };
    answer
        .field(
            "startOffsetInfo",
            list(|all| all.iter().min().map_or(&[], std::slice::from_ref)),
        )
        .field("msgOffsetInfo", list(|all| all))
}

pub(super) async fn acknowledge_many(state: &State, command: &Command<'_>) -> Result<(), Failure> {
    let (acks, mut requests) = (BatchAcks::decode(command.body)?.acks, Vec::new());
    if (acks.iter().flat_map(BatchAck::offsets))
        .nth(MAX_ACKNOWLEDGEMENTS)
        .is_some()
    {
        let remark =
            format_args!("a batch may acknowledge at most {MAX_ACKNOWLEDGEMENTS} messages");
        return Err(Failure::invalid(remark));
    }
    for ack in acks {
        let queue = in_topic(&state.catalog, &ack.topic, |topic| {
            queue_in(topic, ack.queue_id)
        })?;
        let group =
            (state.catalog.group(&ack.group)).ok_or_else(|| Failure::no_group(&ack.group))?;
        let request = Request::Return {
            queue: queue.id,
            group: Arc::clone(&group.name),
            offsets: ack.offsets().map(QueueOffset).collect(),
            extension: None,
        };
        requests.push((queue.shard, request));
    }
    let ask = |(shard, request)| state.link.ask(shard, request);
    for returned in Vec::from_iter(requests.into_iter().map(ask)) {
        returned.await?;
    }
    Ok(())
}
