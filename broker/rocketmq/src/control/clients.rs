//! Heartbeats and what follows from them: requests 34, 35, 38 and 46, and rebalance notices.

use std::collections::BTreeSet;
use std::time::Instant;

use ringmq_remoting::body::{
    Body, ClientConfig, ConsumerData, ConsumerList, Heartbeat, MessageModel,
};
use ringmq_remoting::code::response;
use ringmq_remoting::{Command, Encoding, Excerpt};

use super::create;
use super::members::Member;
use super::state::State;
use crate::failure::Failure;
use crate::mail::{ConnectionId, ToConnection};
use crate::reply::write_rebalance_notice;
use crate::requests::filter_for;

const MAX_CLIENT_ID_LEN: usize = 1024;
const MAX_GROUPS: usize = 10_000;

pub(super) async fn heartbeat(
    state: &State,
    from: ConnectionId,
    command: &Command<'_>,
) -> Result<(), Failure> {
    let heartbeat = Heartbeat::decode(command.body)?;
    if heartbeat.without_subscriptions {
        return Err(Failure::invalid("a heartbeat must carry its subscriptions"));
    }
    if heartbeat.client_id.len() > MAX_CLIENT_ID_LEN || heartbeat.consumers.len() > MAX_GROUPS {
        return Err(Failure::invalid(format_args!(
            "a heartbeat may have a clientID of at most {MAX_CLIENT_ID_LEN} bytes, and at most \
             {MAX_GROUPS} groups"
        )));
    }
    // One group that is refused must not keep the client's others out.
    let mut result = Ok(());
    for consumer in heartbeat.consumers {
        let joined = join(
            state,
            from,
            &heartbeat.client_id,
            command.head.encoding,
            consumer,
        );
        result = result.and(joined.await);
        tokio::task::coop::consume_budget().await;
    }
    result
}

async fn join(
    state: &State,
    from: ConnectionId,
    client_id: &str,
    encoding: Encoding,
    consumer: ConsumerData,
) -> Result<(), Failure> {
    let group = consumer.group_name;
    create::group(state, &group).await?;
    // Without it the member can still consume, and its next heartbeat tries again.
    let retry_topic = create::retry_topic(state, &group).await;
    let member = Member {
        client_id: client_id.into(),
        encoding,
        topics: consumer
            .subscriptions
            .iter()
            .map(|s| s.topic.clone())
            .collect(),
        is_broadcast: consumer.message_model == MessageModel::Broadcasting,
        seen: Instant::now(),
    };
    state.tell(
        from,
        ToConnection::Subscribed(group.clone(), consumer.subscriptions),
    );
    if state.members().beat(&group, from, member) {
        rebalance(state, &group);
    }
    retry_topic
}

pub(super) fn unregister(
    state: &State,
    from: ConnectionId,
    command: &Command,
) -> Result<(), Failure> {
    if let Some(group) = command.fields.optional::<&str>("consumerGroup")?
        && state.members().leave(group, from)
    {
        state.tell(from, ToConnection::Subscribed(group.into(), Vec::new()));
        rebalance(state, group);
    }
    Ok(())
}

/// Each id stands once: one that stood twice would leave a share of the queues to nobody.
pub(super) fn list(state: &State, command: &Command) -> Result<Vec<u8>, Failure> {
    let group = command.fields.required("consumerGroup")?;
    let ids: BTreeSet<_> = (state.members().of(group))
        .map(|(_, member)| member.client_id.clone())
        .collect();
    if ids.is_empty() {
        let remark = format_args!("the group {} has no consumer online", Excerpt::new(group));
        return Err(Failure::new(response::SYSTEM_ERROR, remark));
    }
    Ok(ConsumerList {
        consumer_id_list: ids.into_iter().collect(),
    }
    .encode())
}

/// A failure here stops the consumer's start, which is where its user will see it.
pub(super) fn check_filter(command: &Command) -> Result<(), Failure> {
    let subscription = ClientConfig::decode(command.body)?.subscription_data;
    filter_for(&subscription.expression_type, &subscription.expression).map(drop)
}

pub(super) fn rebalance(state: &State, group: &str) {
    for (connection, member) in state.members().of(group) {
        let mut notice = Vec::new();
        write_rebalance_notice(member.encoding, group, &mut notice);
        state.tell(connection, ToConnection::Notice(notice));
    }
}
