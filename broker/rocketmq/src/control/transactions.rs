//! Asks producers about their open transactions (39), and takes up those given up on again (323).
//!
//! A half counts its checks in its renewals. One that has had them all stays held, and a copy in
//! [`EXHAUSTED_TOPIC`] shows it to operators.

use std::sync::Arc;
use std::time::Duration;

use ringmq_broker::{Refusal, Reply, Request};
use ringmq_engine::{HeldKey, LookUp, ReadLimit, Settlement, ShardId, Verdict};
use ringmq_io::UnixMillis;
use ringmq_remoting::code::request;
use ringmq_remoting::flags::sys;
use ringmq_remoting::message::{self, NewRecord, OffsetId, Record, properties};
use ringmq_remoting::{Command, Excerpt, Head};
use tokio::time::MissedTickBehavior;

use super::find::{self, Kinds};
use super::state::State;
use super::{copies, create};
use crate::failure::Failure;
use crate::record;
use crate::topics::EXHAUSTED_TOPIC;

const EXHAUSTED: u32 = u32::MAX;
const AT_ONCE: ReadLimit = ReadLimit {
    records: 256,
    bytes: 1 << 20,
};

pub(super) async fn check_for_ever(state: Arc<State>) {
    let mut rounds = tokio::time::interval(state.options.transactions.check_interval);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        rounds.tick().await;
        for shard in state.link.shards().filter(|_| state.is_master()) {
            if let Err(failure) = check_shard(&state, shard).await {
                tracing::warn!("cannot check the open transactions of shard {shard}: {failure}");
            }
        }
    }
}

async fn check_shard(state: &State, shard: ShardId) -> Result<(), Failure> {
    let (first, last) = HeldKey::all_due(HeldKey::NEVER..=HeldKey::NEVER).into_inner();
    let mut from = Some(first);
    while let Some(first) = from {
        let asked = LookUp::Held(first..=last, AT_ONCE);
        let (found, mut renewals) = (state.link.look_up(shard, asked).await?, Vec::new());
        for (range, (key, checks)) in found.records.iter().zip(found.held) {
            if checks == EXHAUSTED {
                continue;
            }
            // One half's trouble must not keep the others from their checks.
            match check(state, &range.read(<[u8]>::to_vec), checks).await {
                Ok(checks) => {
                    renewals.extend(checks.map(|checks| renew(state, shard, key, checks)))
                }
                Err(failure) => tracing::warn!(
                    "cannot check the half at {} in shard {shard}: {failure}",
                    key.id
                ),
            }
        }
        for renewal in renewals {
            match renewal.await {
                // Its producer has answered already.
                Ok(_) | Err(Refusal::NotHeld) => {}
                Err(refusal) => return Err(refusal.into()),
            }
        }
        from = found.more_from;
    }
    Ok(())
}

fn renew(
    state: &State,
    shard: ShardId,
    key: HeldKey,
    checks: u32,
) -> impl Future<Output = Result<Reply, Refusal>> + use<> {
    let settlement = Settlement {
        key,
        verdict: Verdict::Renew(checks),
        is_meant: Box::new(|_| true),
    };
    state.link.ask(shard, Request::Settle(settlement))
}

/// Returns the half's new count of checks, if it has one.
async fn check(state: &State, half: &[u8], checks: u32) -> Result<Option<u32>, Failure> {
    let ((half, _), rules) = (Record::decode(half)?, &state.options.transactions);
    let immunity = (half.text_property(properties::CHECK_IMMUNITY_TIME_IN_SECONDS))
        .and_then(|seconds| seconds.parse().ok())
        .map_or(rules.timeout, Duration::from_secs);
    // Store times never go back, so they run ahead of a clock that has been set back.
    let (now, stored) = (UnixMillis::now(), UnixMillis(half.store_time_ms));
    let since = if stored > now {
        UnixMillis(half.born_time_ms.max(0) as u64)
    } else {
        stored
    };
    if now - since < immunity {
        return Ok(None);
    }
    if checks >= rules.max_checks {
        return give_up(state, &half, checks)
            .await
            .map(|()| Some(EXHAUSTED));
    }
    Ok(ask_producer(state, &half, checks + 1)
        .await?
        .then_some(checks + 1))
}

/// Returns whether a producer was asked.
async fn ask_producer(state: &State, half: &Record<'_>, number: u32) -> Result<bool, Failure> {
    let group = half.text_property(properties::PGROUP).unwrap_or_default();
    let mut producers: Vec<_> = (state.producers().of(group))
        .map(|(connection, member)| (connection, member.head.encoding))
        .collect();
    // Each check goes to another, in case only one of them knows.
    producers.sort_by_key(|&(connection, _)| connection);
    let turn = (half.store_time_ms as usize + number as usize).checked_rem(producers.len());
    let Some((connection, encoding)) = turn.map(|turn| producers[turn]) else {
        return Ok(false);
    };
    let (mut count, mut body) = (Vec::new(), Vec::new());
    properties::push(
        &mut count,
        properties::TRANSACTION_CHECK_TIMES,
        number.to_string(),
    );
    let mut shown = NewRecord {
        sys_flag: half.sys_flag & !sys::TRANSACTION_MASK,
        properties: &[half.properties, &count],
        ..half.into()
    };
    if shown.encoded_len().is_err() {
        shown.properties = &shown.properties[..1];
    }
    shown.encode(&mut body)?;
    message::stamp(&mut body, 0, half.physical_offset, half.store_time_ms);
    let (mut frame, unique_key) = (Vec::new(), half.property(properties::UNIQ_KEY));
    let head = Head::request(encoding, request::CHECK_TRANSACTION_STATE, 0).one_way();
    (head.write(&mut frame))
        .field("tranStateTableOffset", 0)
        .field("commitLogOffset", half.physical_offset)
        .optional_field("msgId", unique_key)
        .optional_field("transactionId", unique_key)
        .field("offsetMsgId", half.offset_id())
        .field("topic", half.topic)
        .field("bname", state.options.broker_name.as_str())
        .finish_with_body(&body);
    Ok(state.call(connection, head, frame).await.is_some())
}

async fn give_up(state: &State, half: &Record<'_>, checks: u32) -> Result<(), Failure> {
    let topic = create::own_topic(state, EXHAUSTED_TOPIC, 1).await?;
    let (checks_text, index) = (checks.to_string(), half.queue_id.to_string());
    let added = [
        (properties::TRANSACTION_CHECK_TIMES, &*checks_text),
        (properties::REAL_TOPIC, half.topic),
        (properties::REAL_QID, &index),
    ];
    let fields = NewRecord {
        sys_flag: half.sys_flag & !sys::TRANSACTION_MASK,
        prepared_offset: half.physical_offset,
        ..half.into()
    };
    copies::store(state, &topic, fields, half.properties, &added, None)?.await?;
    tracing::error!(
        "the transaction of message {} in topic {} is still open after {checks} checks. It is kept \
         in {EXHAUSTED_TOPIC}, and is not checked again unless it is resumed",
        Excerpt::new(half.property(properties::UNIQ_KEY).unwrap_or_default()),
        half.topic
    );
    Ok(())
}

/// `msgId` is the offset id of the half, or of its copy.
pub(super) async fn resume(state: &State, command: &Command<'_>) -> Result<(), Failure> {
    let id = OffsetId::parse(command.fields.required("msgId")?);
    let id = id.ok_or_else(|| Failure::invalid("msgId is no offset id"))?;
    let named = find::at(state, id.physical_offset as i64, Kinds::Any).await?;
    let half = find::decoded(&named, |record| {
        record::place_of(record.prepared_offset as i64)
    });
    let (shard, id) = half.flatten().ok_or(Refusal::NotHeld)?;
    let due = HeldKey::NEVER;
    renew(state, shard, HeldKey { due, id }, 0).await?;
    Ok(())
}
