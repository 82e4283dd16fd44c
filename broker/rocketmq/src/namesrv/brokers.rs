//! The requests that change the registry: those of brokers, and of the tools that manage them.

use std::time::Duration;

use ringmq_remoting::body::{Body, BrokerTopics, DataVersion, MASTER_ID, TopicRoute};
use ringmq_remoting::code::response;
use ringmq_remoting::flags::perm;
use ringmq_remoting::message::body_crc;
use ringmq_remoting::{Command, Excerpt};
use tokio::time::Instant;

use super::expected::Expected;
use super::registry::{Identity, Member, Queues, Registry};
use crate::failure::Failure;
use crate::local::LocalBroker;
use crate::reply::Answer;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(2);
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24);
/// RocketMQ's longest is a POP retry topic's, which joins a group's name and a topic's.
const MAX_NAME_LEN: usize = 512;
const ZLIB_START: u8 = 0x78;

pub(super) struct Desk<'a> {
    pub registry: &'a mut Registry,
    pub local: Option<&'a LocalBroker>,
    pub expected: &'a Expected,
}

impl Desk<'_> {
    pub fn register(self, command: &Command, connection: u64) -> Result<Answer, Failure> {
        let (fields, who) = (command.fields, identity(command)?);
        let id = u64::try_from(fields.required::<i64>("brokerId")?)
            .map_err(|_| Failure::invalid("brokerId must not be negative"))?;
        self.check_rival(who, id)?;
        let table = body(command)?.table;
        if let Some(topic) = table.topic_queue_mapping_info_map.keys().next() {
            let topic = Excerpt::new(topic);
            let remark = format_args!("RingMQ does not route static topics, such as {topic}");
            return Err(Failure::invalid(remark));
        }
        let topics = (table.topic_config_table.into_iter())
            .map(|(topic, config)| Ok((checked("a topic", &topic)?.to_owned(), config.into())))
            .collect::<Result<_, Failure>>()?;
        let timeout = fields.optional("heartbeatTimeoutMillis")?;
        let member = Member {
            address: who.address.into(),
            ha_address: name(command, "haServerAddr")?.into(),
            version: table.data_version,
            connection,
            timeout: (timeout.map_or(DEFAULT_TIMEOUT, Duration::from_millis)).min(LONGEST_TIMEOUT),
            last_heard: Instant::now(),
        };
        for topic in self.registry.register(who, id, member, topics)? {
            self.expected.announce(&topic);
        }
        Ok(match self.master(who.group).filter(|_| id != MASTER_ID) {
            Some((address, ha_address)) => Answer::default()
                .field("masterAddr", address)
                .field("haServerAddr", ha_address),
            None => Answer::default(),
        })
    }

    fn local_in(&self, group: &str) -> Option<&LocalBroker> {
        self.local
            .filter(|local| local.options.broker_name == group)
    }

    /// Two brokers that were both left with the default name would hide each other.
    fn check_rival(&self, who: Identity, id: u64) -> Result<(), Failure> {
        let Some(local) = self.local_in(who.group) else {
            return Ok(());
        };
        let (standing, own) = (local.standing.borrow(), local.options.address.to_string());
        if standing.controlled.is_none() && standing.broker_id == id && own != who.address {
            let group = who.group;
            let remark =
                format_args!("{own} is broker {id} of {group}; set another brokerName or brokerId");
            return Err(Failure::new(response::SYSTEM_ERROR, remark));
        }
        Ok(())
    }

    /// The addresses for clients and for replication.
    fn master(&self, group: &str) -> Option<(String, String)> {
        let local = self.local_in(group).and_then(|local| {
            let standing = local.standing.borrow();
            (standing.is_serving && standing.broker_id == MASTER_ID).then(|| {
                (
                    local.options.address.to_string(),
                    standing.ha_address.to_string(),
                )
            })
        });
        let registered = self.registry.master(group);
        local.or(registered.map(|master| (master.address.clone(), master.ha_address.clone())))
    }

    pub fn unregister(self, command: &Command) -> Result<Answer, Failure> {
        let who = identity(command)?;
        self.registry.remove("has unregistered", |group, member| {
            group == who.group && member.address == who.address
        });
        Ok(Answer::default())
    }

    pub fn heartbeat(self, command: &Command) -> Result<Answer, Failure> {
        self.registry.hear(identity(command)?, Instant::now());
        Ok(Answer::default())
    }

    pub fn compare_version(self, command: &Command) -> Result<Answer, Failure> {
        let theirs = DataVersion::decode(command.body)?;
        let ours = self.registry.hear(identity(command)?, Instant::now());
        let answer = Answer::from(ours.map(|ours| ours.encode()).unwrap_or_default());
        Ok(answer.field("changed", ours != Some(theirs)))
    }

    pub fn register_topic(self, command: &Command) -> Result<Answer, Failure> {
        let topic = name(command, "topic")?;
        for data in TopicRoute::decode(command.body)?.queue_datas {
            let queues = Queues {
                read: data.read_queue_nums,
                write: data.write_queue_nums,
                permission: data.perm,
                system_flags: data.topic_sys_flag,
            };
            self.registry.set_topic(&data.broker_name, topic, queues)?;
            self.expected.announce(topic);
        }
        Ok(Answer::default())
    }

    pub fn delete_topic(self, command: &Command) -> Result<Answer, Failure> {
        let topic = command.fields.required("topic")?;
        let cluster = command.fields.optional("clusterName")?.unwrap_or("");
        let is_meant = |name: &str| cluster.is_empty() || name == cluster;
        if let Some(local) = self.local
            && is_meant(&local.options.cluster_name)
            && local.topic(topic).is_some()
        {
            return Err(unchangeable(local));
        }
        for group in self.registry.groups.values_mut() {
            if is_meant(&group.cluster) {
                group.topics.remove(topic);
            }
        }
        Ok(Answer::default())
    }

    /// Stops or resumes the sends to one group, until its master changes the topic.
    pub fn allow_writes(self, command: &Command, are_allowed: bool) -> Result<Answer, Failure> {
        let group = command.fields.required("brokerName")?;
        if let Some(local) = self.local_in(group) {
            return Err(unchangeable(local));
        }
        let topics = &mut self.registry.group(group)?.topics;
        for queues in topics.values_mut() {
            queues.permission &= !perm::WRITE;
            queues.permission |= if are_allowed { perm::READ_WRITE } else { 0 };
        }
        let count = if are_allowed {
            "addTopicCount"
        } else {
            "wipeTopicCount"
        };
        Ok(Answer::default().field(count, topics.len()))
    }
}

fn unchangeable(local: &LocalBroker) -> Failure {
    let group = &local.options.broker_name;
    let remark = format_args!(
        "this name server is built into {group}, and routes that broker's topics as they are there"
    );
    Failure::new(response::NO_PERMISSION, remark)
}

fn body(command: &Command) -> Result<BrokerTopics, Failure> {
    let crc = command.fields.optional("bodyCrc32")?.unwrap_or(0);
    if crc != 0 && crc != body_crc(command.body) {
        return Err(Failure::new(
            response::SYSTEM_ERROR,
            "the body does not match bodyCrc32",
        ));
    }
    // The field `compressed` is no guide: 5.x brokers set it to false whatever they send.
    Ok(match command.body.first() {
        Some(&ZLIB_START) => BrokerTopics::decode_compressed(command.body)?,
        _ => BrokerTopics::decode(command.body)?,
    })
}

fn identity<'a>(command: &Command<'a>) -> Result<Identity<'a>, Failure> {
    Ok(Identity {
        cluster: name(command, "clusterName")?,
        group: name(command, "brokerName")?,
        address: name(command, "brokerAddr")?,
    })
}

fn name<'a>(command: &Command<'a>, field: &'static str) -> Result<&'a str, Failure> {
    checked(field, command.fields.required(field)?)
}

fn checked<'a>(what: &str, name: &'a str) -> Result<&'a str, Failure> {
    if (1..=MAX_NAME_LEN).contains(&name.len()) && !name.contains(char::is_control) {
        return Ok(name);
    }
    Err(Failure::invalid(format_args!(
        "{what} is {}, but must be 1 to {MAX_NAME_LEN} bytes of printable text",
        Excerpt::new(name)
    )))
}
