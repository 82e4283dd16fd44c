//! A group's settings (200, 201, 352), its connections (203, 204) and its queue locks (41, 42).

use std::time::Instant;

use ringmq_broker::{Change, Group, GroupSettings, Refusal};
use ringmq_engine::{QueueId, WriteError};
use ringmq_remoting::body::{
    Body, ConsumeFromWhere, ConsumerConnections, GroupConfig, GroupConfigs, LockRequest,
    LockedQueues, MessageQueue, ProducerConnections,
};
use ringmq_remoting::code::response;
use ringmq_remoting::name::validate_group;
use ringmq_remoting::{Command, Excerpt};

use super::members::check_client_id;
use super::state::State;
use crate::failure::Failure;
use crate::reply::Answer;

pub(super) async fn configure(state: &State, command: &Command<'_>) -> Result<(), Failure> {
    let config = GroupConfig::decode(command.body)?;
    validate_group(&config.group_name)?;
    let settings = GroupSettings {
        may_consume: config.consume_enable,
        may_broadcast: config.consume_broadcast_enable,
        notifies_members: config.notify_consumer_ids_changed_enable,
        max_retries: config.retry_max_times,
        retry_queues: config.retry_queue_nums,
        ..GroupSettings::default()
    };
    Ok(state
        .link
        .change(Change::SetGroup(config.group_name.into(), settings))
        .await?)
}

fn config_of(group: &Group) -> GroupConfig {
    GroupConfig {
        consume_broadcast_enable: group.settings.may_broadcast,
        consume_enable: group.settings.may_consume,
        group_name: group.name.to_string(),
        notify_consumer_ids_changed_enable: group.settings.notifies_members,
        retry_max_times: group.settings.max_retries,
        retry_queue_nums: group.settings.retry_queues,
    }
}

pub(super) fn config(state: &State, command: &Command) -> Result<Vec<u8>, Failure> {
    let name = command.fields.required("group")?;
    let group = state
        .catalog
        .group(name)
        .ok_or_else(|| Failure::no_group(name))?;
    Ok(config_of(&group).encode())
}

pub(super) fn all_configs(state: &State) -> Vec<u8> {
    let groups = state.catalog.groups().into_iter();
    let subscription_group_table = groups
        .map(|group| (group.name.to_string(), config_of(&group)))
        .collect();
    GroupConfigs {
        subscription_group_table,
    }
    .encode()
}

/// A consumer looks for its start time only when it is told that there is no offset.
pub(super) fn first_offset(state: &State, group: &str) -> Result<Answer, Failure> {
    let consumers = state.consumers();
    let mut starts = consumers
        .of(group)
        .map(|(_, member)| member.role.consume_from_where);
    match starts.any(|start| start == ConsumeFromWhere::Timestamp) {
        true => Err(Failure::no_offset()),
        false => Ok(Answer::default().field("offset", 0)),
    }
}

pub(super) fn consumer_connections(state: &State, command: &Command) -> Result<Vec<u8>, Failure> {
    let (group, consumers) = (command.fields.required("consumerGroup")?, state.consumers());
    let mut members: Vec<_> = consumers.of(group).map(|(_, member)| member).collect();
    // Where members differ, the one heard from last speaks for the group.
    members.sort_by_key(|member| member.seen);
    let Some(last) = members.last() else {
        let remark = format_args!("the group {} has no consumer online", Excerpt::new(group));
        return Err(Failure::new(response::CONSUMER_NOT_ONLINE, remark));
    };
    let subscriptions = members.iter().flat_map(|member| &member.role.subscriptions);
    let connections = ConsumerConnections {
        connection_set: members.iter().map(|member| member.connection()).collect(),
        consume_from_where: last.role.consume_from_where,
        consume_type: last.role.consume_type,
        message_model: last.role.message_model,
        subscription_table: subscriptions
            .map(|s| (s.topic.clone(), s.clone()))
            .collect(),
    };
    Ok(connections.encode())
}

pub(super) fn producer_connections(state: &State, command: &Command) -> Result<Vec<u8>, Failure> {
    let group = command.fields.required("producerGroup")?;
    let connection_set: Vec<_> = (state.producers().of(group))
        .map(|(_, member)| member.connection())
        .collect();
    if connection_set.is_empty() {
        let remark = format_args!("the group {} has no producer online", Excerpt::new(group));
        return Err(Failure::new(response::SYSTEM_ERROR, remark));
    }
    Ok(ProducerConnections { connection_set }.encode())
}

pub(super) fn lock(state: &State, command: &Command) -> Result<Vec<u8>, Failure> {
    let LockRequest {
        client_id,
        consumer_group,
        mq_set: mut queues,
    } = lock_request(command)?;
    if !state.is_master() {
        // Two brokers would each give the lock to another consumer.
        return Err(Refusal::from(WriteError::NotMaster).into());
    }
    let (mut locks, now) = (state.locks(), Instant::now());
    queues.retain(|queue| {
        id_of(state, queue).is_some_and(|id| locks.lock(&consumer_group, id, &client_id, now))
    });
    Ok(LockedQueues { queues }.encode())
}

pub(super) fn unlock(state: &State, command: &Command) -> Result<(), Failure> {
    let request = lock_request(command)?;
    for queue in request
        .mq_set
        .iter()
        .filter_map(|queue| id_of(state, queue))
    {
        state
            .locks()
            .unlock(&request.consumer_group, queue, &request.client_id);
    }
    Ok(())
}

fn lock_request(command: &Command) -> Result<LockRequest, Failure> {
    let request = LockRequest::decode(command.body)?;
    validate_group(&request.consumer_group)?;
    check_client_id(&request.client_id)?;
    Ok(request)
}

fn id_of(state: &State, queue: &MessageQueue) -> Option<QueueId> {
    let found = state
        .catalog
        .with_topic(&queue.topic, |topic| topic.queue(queue.queue_id));
    Some(found??.id)
}
