//! Creates topics and groups: when asked to (request 17), and when first used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::AHashSet;
use ringmq_broker::{Change, Group, Queue, Request, Topic, TopicId, TopicSettings};
use ringmq_engine::QueueOffset;
use ringmq_remoting::code::response;
use ringmq_remoting::flags::perm;
use ringmq_remoting::name::{DLQ_PREFIX, RETRY_PREFIX, validate_group, validate_topic};
use ringmq_remoting::{Command, Excerpt};

use super::state::State;
use crate::failure::Failure;
use crate::mail::Need;
use crate::topics;

/// RocketMQ's tools and ours read as this group, which every broker has.
const TOOLS_GROUP: &str = "TOOLS_CONSUMER";
/// The attributes that change nothing here, each with the values that say so.
const ATTRIBUTES: [(&str, &[&str]); 3] = [
    (
        "message.type",
        &[
            "UNSPECIFIED",
            "NORMAL",
            "FIFO",
            "DELAY",
            "TRANSACTION",
            "MIXED",
        ],
    ),
    ("queue.type", &["SimpleCQ"]),
    ("cleanup.policy", &["DELETE"]),
];

pub(super) async fn provide(state: &State, need: Need) -> Result<(), Failure> {
    match need {
        Need::Group(name) => group(state, &name).await.map(drop),
        Need::DeadLetterTopic(group) => dead_letter_topic(state, &group).await.map(drop),
        Need::Topic {
            name,
            template,
            queues,
        } => (topic_for_send(state, &name, &template, queues).await).map(drop),
    }
}

pub(super) async fn topic_for_send(
    state: &State,
    name: &str,
    template: &str,
    queues: i32,
) -> Result<Arc<Topic>, Failure> {
    topics::check_new_name(name)?;
    ensure_topic(state, name, || inherit(state, name, template, queues)).await
}

fn inherit(
    state: &State,
    name: &str,
    template: &str,
    asked: i32,
) -> Result<TopicSettings, Failure> {
    // These two were routed with such settings before they were stored.
    if name.starts_with(RETRY_PREFIX) && state.options.auto_create_groups {
        return Ok(topics::retry_settings());
    }
    if let Some(mut built_in) = topics::settings(&state.catalog, &state.options, name) {
        built_in.permission &= !perm::INHERIT;
        return Ok(built_in);
    }
    let Some(parent) = topics::settings(&state.catalog, &state.options, template)
        .filter(|parent| parent.permission & perm::INHERIT != 0)
    else {
        let remark = format_args!("the topic {name} does not exist, and a send may not create it");
        return Err(Failure::new(response::TOPIC_NOT_EXIST, remark));
    };
    let Ok(asked @ 1..) = u32::try_from(asked) else {
        return Err(Failure::invalid("defaultTopicQueueNums must be at least 1"));
    };
    let queues = asked.min(parent.write_queues);
    Ok(topics::plain_settings(
        name,
        queues,
        parent.permission & !perm::INHERIT,
    ))
}

pub(super) async fn group(state: &State, name: &str) -> Result<Arc<Group>, Failure> {
    validate_group(name)?;
    if let Some(group) = state.catalog.group(name) {
        return Ok(group);
    }
    if !state.options.auto_create_groups && name != TOOLS_GROUP {
        let remark =
            format_args!("the group {name} does not exist, and autoCreateSubscriptionGroup is off");
        return Err(Failure::new(response::SUBSCRIPTION_GROUP_NOT_EXIST, remark));
    }
    state.link.change(Change::EnsureGroup(name.into())).await?;
    (state.catalog.group(name)).ok_or_else(|| Failure::no_group(name))
}

pub(super) async fn retry_topic(state: &State, group: &str) -> Result<Arc<Topic>, Failure> {
    let queues = (state.catalog.group(group)).map_or(1, |group| group.settings.retry_queues.max(1));
    own_topic(state, &format!("{RETRY_PREFIX}{group}"), queues).await
}

pub(super) async fn dead_letter_topic(state: &State, name: &str) -> Result<Arc<Topic>, Failure> {
    group(state, name).await?;
    own_topic(state, &format!("{DLQ_PREFIX}{name}"), 1).await
}

/// A topic that the broker writes to of its own accord.
pub(super) async fn own_topic(
    state: &State,
    name: &str,
    queues: u32,
) -> Result<Arc<Topic>, Failure> {
    let settings = || {
        validate_topic(name)?;
        Ok(topics::plain_settings(name, queues, perm::READ_WRITE))
    };
    ensure_topic(state, name, settings).await
}

async fn ensure_topic(
    state: &State,
    name: &str,
    settings: impl FnOnce() -> Result<TopicSettings, Failure>,
) -> Result<Arc<Topic>, Failure> {
    if let Some(topic) = state.catalog.topic(name) {
        return Ok(topic);
    }
    change_topic(state, Change::EnsureTopic(name.into(), settings()?)).await?;
    (state.catalog.topic(name)).ok_or_else(|| Failure::no_topic(name))
}

pub(super) async fn topic(state: &State, command: &Command<'_>) -> Result<(), Failure> {
    let (fields, name) = (command.fields, command.fields.required("topic")?);
    topics::check_new_name(name)?;
    let permission = fields.required("perm")?;
    if !(0..2 * perm::PRIORITY).contains(&permission) {
        return Err(Failure::invalid(format_args!(
            "perm is {permission}; 2 writes, 4 reads and 6 does both"
        )));
    }
    let old = state
        .catalog
        .with_topic(name, |topic| topic.settings.attributes.clone());
    let settings = TopicSettings {
        read_queues: fields.required("readQueueNums")?,
        write_queues: fields.required("writeQueueNums")?,
        ordered: fields.optional("order")?.unwrap_or(false),
        system_flags: fields.optional("topicSysFlag")?.unwrap_or(0),
        attributes: alter(
            old.unwrap_or_default(),
            fields.optional("attributes")?.unwrap_or(""),
        )?,
        ..topics::plain_settings(name, 0, permission)
    };
    let had = state.catalog.with_topic(name, |topic| topic.shards.len());
    change_topic(state, Change::SetTopic(name.into(), settings)).await?;
    match (had, state.catalog.topic(name)) {
        (Some(had), Some(topic)) if had < topic.shards.len() => {
            start_groups(state, &topic, had).await
        }
        _ => Ok(()),
    }
}

/// Gives the groups that consume a topic offset 0 in its queues from `first_new` on. They learn of
/// those only later, and would otherwise start at the end.
async fn start_groups(state: &State, topic: &Topic, first_new: usize) -> Result<(), Failure> {
    let mut offsets = state.link.offsets().await?;
    offsets.retain(|(queue, ..)| TopicId::of(*queue).0 == topic.id);
    let groups: BTreeSet<_> = offsets.iter().map(|(_, group, _)| group.as_str()).collect();
    let started: AHashSet<_> = offsets
        .iter()
        .map(|(queue, group, _)| (*queue, group.as_str()))
        .collect();
    for group in groups {
        let new =
            (topic.queues().skip(first_new)).filter(|queue| !started.contains(&(queue.id, group)));
        let start = |Queue { shard, id }| {
            let (group, offset) = (group.into(), QueueOffset(0));
            (state.link).ask(
                shard,
                Request::CommitOffset {
                    queue: id,
                    group,
                    offset,
                    awaited: true,
                },
            )
        };
        for committed in new.map(start).collect::<Vec<_>>() {
            committed.await?;
        }
    }
    Ok(())
}

/// Applies changes such as `+message.type=FIFO,-queue.type`.
fn alter(
    mut attributes: BTreeMap<String, String>,
    changes: &str,
) -> Result<BTreeMap<String, String>, Failure> {
    for change in changes.split(',').filter(|change| !change.is_empty()) {
        let is_known = |key, value| {
            (ATTRIBUTES.iter()).any(|(known, values)| *known == key && values.contains(&value))
        };
        match (
            change.strip_prefix('-'),
            change
                .strip_prefix('+')
                .and_then(|pair| pair.split_once('=')),
        ) {
            (Some(key), _) => attributes.remove(key),
            (_, Some((key, value))) if is_known(key, value) => {
                attributes.insert(key.into(), value.into())
            }
            _ => {
                let remark = format_args!(
                    "RingMQ does not support the topic attribute {}",
                    Excerpt::new(change)
                );
                return Err(Failure::invalid(remark));
            }
        };
    }
    Ok(attributes)
}

async fn change_topic(state: &State, change: Change) -> Result<(), Failure> {
    state.link.change(change).await?;
    state.registration.settle().await;
    Ok(())
}
