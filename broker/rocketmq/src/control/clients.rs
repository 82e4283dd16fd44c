//! Heartbeats and what follows from them: requests 34, 35, 38 and 46, and rebalance notices.

use std::collections::BTreeSet;
use std::time::Instant;

use ringmq_remoting::body::{
    Body, ClientConfig, ConsumerData, ConsumerList, Heartbeat, MessageModel,
};
use ringmq_remoting::code::response;
use ringmq_remoting::name::validate_group;
use ringmq_remoting::{Command, Excerpt};

use super::members::{Member, check_client_id};
use super::state::{Client, State};
use super::{clash, create};
use crate::failure::Failure;
use crate::filter;
use crate::mail::{ConnectionId, ToConnection};
use crate::reply::write_rebalance_notice;
use crate::subscriptions::Membership;

const MAX_GROUPS: usize = 10_000;

pub(super) async fn heartbeat(
    state: &State,
    client: &Client,
    command: &Command<'_>,
) -> Result<(), Failure> {
    let (from, address) = (client.connection, client.address);
    let heartbeat = Heartbeat::decode(command.body)?;
    if heartbeat.without_subscriptions {
        return Err(Failure::invalid("a heartbeat must carry its subscriptions"));
    }
    check_client_id(&heartbeat.client_id)?;
    if heartbeat.consumers.len() + heartbeat.producers.len() > MAX_GROUPS {
        return Err(Failure::invalid(format_args!(
            "a heartbeat may name at most {MAX_GROUPS} groups"
        )));
    }
    let (client_id, head, seen) = (&heartbeat.client_id, command.head, Instant::now());
    // One group that is refused must not keep the client's others out.
    let mut result = Ok(());
    for producer in &heartbeat.producers {
        let member = Member {
            client_id: client_id.clone(),
            address,
            head,
            role: (),
            seen,
        };
        let group = validate_group(&producer.group_name).map(|()| &producer.group_name);
        result = result.and(
            group
                .map(|group| state.producers().beat(group, from, member))
                .map_err(Failure::from),
        );
    }
    for role in heartbeat.consumers {
        let member = Member {
            client_id: client_id.clone(),
            address,
            head,
            role,
            seen,
        };
        result = result.and(join(state, from, member).await);
        tokio::task::coop::consume_budget().await;
    }
    result
}

/// Whether the topic has live subscribers, who all broadcast.
pub(super) fn is_broadcast(state: &State, topic: &str) -> bool {
    let consumers = state.consumers();
    let mut subscribers = (consumers.all().map(|(_, member)| &member.role))
        .filter(|role| {
            role.subscriptions
                .iter()
                .any(|wanted| wanted.topic == topic)
        })
        .peekable();
    subscribers.peek().is_some()
        && subscribers.all(|role| role.message_model == MessageModel::Broadcasting)
}

async fn join(
    state: &State,
    from: ConnectionId,
    member: Member<ConsumerData>,
) -> Result<(), Failure> {
    let group = member.role.group_name.clone();
    validate_group(&group)?;
    let mut retry_topic = Ok(());
    // A slave creates nothing, and serves any group that its master would create.
    if state.is_master() || !state.options.auto_create_groups {
        create::group(state, &group).await?;
    }
    if state.is_master() {
        // Without it the member can still consume, and its next heartbeat tries again.
        retry_topic = create::retry_topic(state, &group).await.map(drop);
    }
    let membership = Membership::new(&member.role, &state.catalog, &state.options);
    state.tell(
        from,
        ToConnection::Subscribed(group.clone(), Some(membership)),
    );
    let is_same = state.consumers().get(&group, from).is_some_and(|old| {
        (&old.client_id, old.role.message_model) == (&member.client_id, member.role.message_model)
            && old.role.subscriptions.len() == member.role.subscriptions.len()
            && clash::wishes(old) == clash::wishes(&member)
    });
    state.consumers().beat(&group, from, member);
    if !is_same {
        regroup(state, &group);
    }
    retry_topic
}

/// To be called when a group's members, or what they want, have changed.
pub(super) fn regroup(state: &State, group: &str) {
    // First, so that nobody is given a queue before it knows of its rivals.
    clash::review(state, group);
    rebalance(state, group);
}

pub(super) fn unregister(
    state: &State,
    from: ConnectionId,
    command: &Command,
) -> Result<(), Failure> {
    if let Some(group) = command.fields.optional("producerGroup")? {
        state.producers().leave(group, from);
    }
    if let Some(group) = command.fields.optional::<&str>("consumerGroup")?
        && state.consumers().leave(group, from)
    {
        state.tell(from, ToConnection::Subscribed(group.into(), None));
        regroup(state, group);
    }
    Ok(())
}

/// Each id stands once: one that stood twice would leave a share of the queues to nobody.
pub(super) fn list(state: &State, command: &Command) -> Result<Vec<u8>, Failure> {
    let group = command.fields.required("consumerGroup")?;
    let ids: BTreeSet<_> = (state.consumers().of(group))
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
pub(super) fn check_filter(state: &State, command: &Command) -> Result<(), Failure> {
    let subscription = ClientConfig::decode(command.body)?.subscription_data;
    filter::compile(
        &subscription.expression_type,
        &subscription.expression,
        &state.options,
    )
    .map(drop)
}

pub(super) fn rebalance(state: &State, group: &str) {
    if (state.catalog.group(group)).is_some_and(|group| !group.settings.notifies_members) {
        return;
    }
    for (connection, member) in state.consumers().of(group) {
        let mut notice = Vec::new();
        write_rebalance_notice(member.head.encoding, group, &mut notice);
        state.tell(connection, ToConnection::Notice(notice));
    }
}
