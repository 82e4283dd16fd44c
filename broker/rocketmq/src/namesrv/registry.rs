//! The brokers that have registered, by group, and each group's topics.
//!
//! Registrations only add topics, since a broker may send its table in parts. A group's topics go
//! when its last broker does.

use std::collections::BTreeMap;
use std::time::Duration;

use ahash::AHashMap;
use ringmq_remoting::body::{DataVersion, MASTER_ID, TopicConfig};
use ringmq_remoting::code::response;
use tokio::time::Instant;

use crate::failure::Failure;

const MAX_BROKERS: usize = 4096;
/// A topic counts once for each group that has it.
const MAX_TOPICS: usize = 1_000_000;

/// What one group has of a topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Queues {
    pub read: u32,
    pub write: u32,
    pub permission: i32,
    pub system_flags: i32,
}

impl From<TopicConfig> for Queues {
    fn from(config: TopicConfig) -> Self {
        Self {
            read: config.read_queue_nums,
            write: config.write_queue_nums,
            permission: config.perm,
            system_flags: config.topic_sys_flag,
        }
    }
}

/// Who a broker says that it is.
#[derive(Clone, Copy)]
pub(super) struct Identity<'a> {
    pub cluster: &'a str,
    pub group: &'a str,
    pub address: &'a str,
}

pub(super) struct Member {
    pub address: String,
    pub ha_address: String,
    pub version: DataVersion,
    /// The one that it registered on.
    pub connection: u64,
    pub timeout: Duration,
    pub last_heard: Instant,
}

#[derive(Default)]
pub(super) struct Group {
    pub cluster: String,
    /// By broker id.
    pub members: BTreeMap<u64, Member>,
    pub topics: AHashMap<String, Queues>,
}

#[derive(Default)]
pub(super) struct Registry {
    pub groups: BTreeMap<String, Group>,
    /// No member expires before this.
    next_expiry: Option<Instant>,
}

impl Registry {
    /// Returns the topics that are new to the group.
    pub fn register(
        &mut self,
        who: Identity,
        id: u64,
        member: Member,
        topics: Vec<(String, Queues)>,
    ) -> Result<Vec<String>, Failure> {
        self.admit(who, id, &member, &topics)?;
        let expiry = member.last_heard + member.timeout;
        self.next_expiry = Some(self.next_expiry.map_or(expiry, |next| next.min(expiry)));

        let (
            Identity {
                group: name,
                address,
                ..
            },
            version,
        ) = (who, member.version);
        let group = self.groups.entry(name.into()).or_default();
        group.cluster = who.cluster.into();
        // It may have had another id until now.
        (group.members).retain(|&other, known| other == id || known.address != address);
        let before = group.members.insert(id, member);
        match before.as_ref().map(|before| &before.address) {
            None => tracing::info!("{address} has registered as broker {id} of {name}"),
            Some(old) if old == address => {}
            Some(old) => tracing::warn!("{address} replaces {old} as broker {id} of {name}"),
        }
        if id != MASTER_ID && group.members.contains_key(&MASTER_ID) {
            return Ok(Vec::new());
        }
        // A mere repeat must not undo `wipeWritePerm`, nor a slave what its master has said.
        let is_repeat = before.is_some_and(|old| old.address == address && old.version == version);
        Ok(group.add(topics, id == MASTER_ID && !is_repeat))
    }

    fn admit(
        &self,
        who: Identity,
        id: u64,
        member: &Member,
        topics: &[(String, Queues)],
    ) -> Result<(), Failure> {
        let group = self.groups.get(who.group);
        let brokers: usize = self.groups.values().map(|group| group.members.len()).sum();
        let remark = match group.and_then(|group| group.members.get(&id)) {
            Some(master)
                if id == MASTER_ID
                    && master.address != who.address
                    && master.version.state_version > member.version.state_version =>
            {
                let (address, epoch) = (&master.address, master.version.state_version);
                format!(
                    "{address} is the master of {}, in the later epoch {epoch}",
                    who.group
                )
            }
            // It is an update, after which the broker would think that all its topics are known.
            None if topics.len() == 1 => {
                "a broker's first registration must have all its topics".into()
            }
            None if brokers >= MAX_BROKERS => {
                format!("this name server has {MAX_BROKERS} brokers, which is its limit")
            }
            _ => return self.check_room(group, topics),
        };
        Err(Failure::new(response::SYSTEM_ERROR, remark))
    }

    fn check_room(
        &self,
        group: Option<&Group>,
        topics: &[(String, Queues)],
    ) -> Result<(), Failure> {
        let is_new = |name| group.is_none_or(|group| !group.topics.contains_key(name));
        let new = topics.iter().filter(|(name, _)| is_new(name)).count();
        let known: usize = self.groups.values().map(|group| group.topics.len()).sum();
        if known + new > MAX_TOPICS {
            let remark = format_args!("a name server takes {MAX_TOPICS} topics over all groups");
            return Err(Failure::new(response::SYSTEM_ERROR, remark));
        }
        Ok(())
    }

    /// Sets one topic of a group that has registered.
    pub fn set_topic(&mut self, group: &str, topic: &str, queues: Queues) -> Result<(), Failure> {
        let topics = vec![(topic.to_owned(), queues)];
        self.check_room(self.groups.get(group), &topics)?;
        self.group(group)?.add(topics, true);
        Ok(())
    }

    pub fn group(&mut self, name: &str) -> Result<&mut Group, Failure> {
        self.groups
            .get_mut(name)
            .ok_or_else(|| Failure::no_broker(name))
    }

    pub fn master(&self, group: &str) -> Option<&Member> {
        self.groups.get(group)?.members.get(&MASTER_ID)
    }

    /// Takes a sign of life. Returns the version that the broker has registered.
    pub fn hear(&mut self, who: Identity, now: Instant) -> Option<DataVersion> {
        let mut members = self.groups.get_mut(who.group)?.members.values_mut();
        let member = members.find(|member| member.address == who.address)?;
        member.last_heard = now;
        Some(member.version)
    }

    pub fn expire(&mut self, now: Instant) {
        if self.next_expiry.is_some_and(|next| next <= now) {
            let expiry = |member: &Member| member.last_heard + member.timeout;
            self.remove("has fallen silent", |_, member| expiry(member) <= now);
            let members = self
                .groups
                .values()
                .flat_map(|group| group.members.values());
            self.next_expiry = members.map(expiry).min();
        }
    }

    /// `is_gone` gets each member with its group's name.
    pub fn remove(&mut self, why: &str, is_gone: impl Fn(&str, &Member) -> bool) {
        self.groups.retain(|name, group| {
            for (id, member) in group.members.extract_if(.., |_, one| is_gone(name, one)) {
                tracing::info!("{}, broker {id} of {name}, {why}", member.address);
            }
            !group.members.is_empty()
        });
    }
}

impl Group {
    /// Returns the topics that are new.
    fn add(&mut self, topics: Vec<(String, Queues)>, overwrites: bool) -> Vec<String> {
        let mut new = Vec::new();
        for (name, queues) in topics {
            match self.topics.get_mut(&name) {
                Some(known) if overwrites => *known = queues,
                Some(_) => {}
                None => {
                    new.push(name.clone());
                    self.topics.insert(name, queues);
                }
            }
        }
        new
    }
}
