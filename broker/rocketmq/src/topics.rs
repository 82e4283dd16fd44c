//! RocketMQ's rules for topics: which names are reserved, and which exist without being created.

use std::collections::BTreeMap;

use ringmq_broker::{Catalog, Group, GroupSettings, TopicSettings};
use ringmq_remoting::body::TopicConfig;
use ringmq_remoting::code::response;
use ringmq_remoting::flags::perm;
use ringmq_remoting::name::{AUTO_CREATE_TOPIC, DLQ_PREFIX, RETRY_PREFIX, validate_topic};

use crate::failure::Failure;
use crate::options::Options;

/// Has a copy of each half message whose transaction stayed open through all its checks.
pub(crate) const EXHAUSTED_TOPIC: &str = "TRANS_CHECK_MAX_TIME_TOPIC";
const TRACE_TOPIC: &str = "RMQ_SYS_TRACE_TOPIC";

/// RocketMQ keeps its own state in these, and its tools read them that way.
const RESERVED: [&str; 7] = [
    AUTO_CREATE_TOPIC,
    "SCHEDULE_TOPIC_XXXX",
    "RMQ_SYS_TRANS_HALF_TOPIC",
    "RMQ_SYS_TRANS_OP_HALF_TOPIC",
    EXHAUSTED_TOPIC,
    "SELF_TEST_TOPIC",
    "OFFSET_MOVED_EVENT",
];

/// Whether a client may create a topic of this name.
pub(crate) fn check_new_name(name: &str) -> Result<(), Failure> {
    validate_topic(name)?;
    if RESERVED.contains(&name) {
        let remark = format_args!("the topic name {name} is reserved for the broker");
        return Err(Failure::new(response::NO_PERMISSION, remark));
    }
    Ok(())
}

pub(crate) fn plain_settings(name: &str, queues: u32, permission: i32) -> TopicSettings {
    TopicSettings {
        read_queues: queues,
        write_queues: queues,
        permission,
        ordered: false,
        system_flags: 0,
        attributes: BTreeMap::new(),
        holds_dead_letters: name.starts_with(DLQ_PREFIX) || name == EXHAUSTED_TOPIC,
    }
}

pub(crate) fn retry_settings() -> TopicSettings {
    plain_settings(RETRY_PREFIX, 1, perm::READ_WRITE)
}

/// The topics that are routed before they are stored. Clients and tools use some to find brokers.
pub(crate) fn built_in(options: &Options) -> impl Iterator<Item = (String, TopicSettings)> {
    let inherit = if options.auto_create_topics {
        perm::INHERIT
    } else {
        0
    };
    let template = options.auto_create_topics.then_some(AUTO_CREATE_TOPIC);
    let templates = (template.into_iter()).chain([&*options.cluster_name, &*options.broker_name]);
    let templates = templates.map(move |name| (name.into(), options.default_queues, inherit));
    let traces = options.has_trace_topic.then(|| TRACE_TOPIC.into());
    let single = traces
        .into_iter()
        .chain([format!("{}_REPLY_TOPIC", options.cluster_name)]);
    (templates.chain(single.map(|name| (name, 1, 0)))).map(|(name, queues, inherit)| {
        let settings = plain_settings(&name, queues, perm::READ_WRITE | inherit);
        (name, settings)
    })
}

/// The settings of a stored or built-in topic.
pub(crate) fn settings(catalog: &Catalog, options: &Options, name: &str) -> Option<TopicSettings> {
    let stored = catalog.with_topic(name, |topic| topic.settings.clone());
    stored.or_else(|| Some(built_in(options).find(|(known, _)| known == name)?.1))
}

/// The same, as tools and name servers take them.
pub(crate) fn config(catalog: &Catalog, options: &Options, name: &str) -> Option<TopicConfig> {
    let settings = settings(catalog, options, name)?;
    Some(TopicConfig {
        attributes: settings.attributes,
        order: settings.ordered,
        perm: settings.permission,
        read_queue_nums: settings.read_queues,
        topic_sys_flag: settings.system_flags,
        ..TopicConfig::new(name, settings.write_queues)
    })
}

/// Why most dead letters are such.
pub(crate) const OUT_OF_TRIES: &str = "the consumer failed on every try";

/// How often a group's message is retried. What its consumer has `asked` for goes first.
pub(crate) fn max_retries(asked: Option<i32>, group: Option<&Group>) -> u32 {
    let set = || {
        group.map_or(GroupSettings::default().max_retries, |group| {
            group.settings.max_retries
        })
    };
    (asked.and_then(|max| max.try_into().ok())).unwrap_or_else(set)
}
