//! The topics and groups. Every thread reads the one catalog, without a lock.
//!
//! Shard 0 logs each change, and it is published here only once it is durable. Any other shard
//! logs a copy of a topic before that topic's first message, so that its log makes sense alone.

pub(crate) mod registrar;
mod topic;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ringmq_engine::{Metadata, QueueId};
use tokio::sync::broadcast;

pub use topic::{Group, GroupSettings, MAX_QUEUES, Queue, Topic, TopicId, TopicSettings};

pub(crate) const TOPIC_KEY: u8 = b't';
pub(crate) const GROUP_KEY: u8 = b'g';

type Map<K, V> = papaya::HashMap<K, V, ahash::RandomState>;

#[derive(Default)]
pub struct Catalog {
    topics: Map<Arc<str>, Arc<Topic>>,
    names: Map<TopicId, Arc<str>>,
    groups: Map<Arc<str>, Arc<Group>>,
    last_topic: AtomicU64,
    changes: TopicChanges,
}

struct TopicChanges(broadcast::Sender<Arc<str>>);

impl Default for TopicChanges {
    fn default() -> Self {
        const KEPT_FOR_SLOW_RECEIVERS: usize = 1024;
        Self(broadcast::Sender::new(KEPT_FOR_SLOW_RECEIVERS))
    }
}

/// One value in the catalog.
#[derive(Debug)]
pub(crate) enum Entry {
    Topic(Arc<Topic>),
    Group(Arc<Group>),
}

impl Entry {
    pub fn key(&self) -> Vec<u8> {
        match self {
            Self::Topic(topic) => [&[TOPIC_KEY][..], &topic.id.0.to_be_bytes()].concat(),
            Self::Group(group) => [&[GROUP_KEY], group.name.as_bytes()].concat(),
        }
    }

    pub fn value(&self) -> Vec<u8> {
        let json = match self {
            Self::Topic(topic) => serde_json::to_vec(topic),
            Self::Group(group) => serde_json::to_vec(group),
        };
        json.expect("plain structs always serialise")
    }
}

impl Catalog {
    /// Lends a topic, which is cheaper than [`Catalog::topic`] when cores share it.
    pub fn with_topic<T>(&self, name: &str, read: impl FnOnce(&Topic) -> T) -> Option<T> {
        self.topics.pin().get(name).map(|topic| read(topic))
    }

    pub fn topic(&self, name: &str) -> Option<Arc<Topic>> {
        self.topics.pin().get(name).cloned()
    }

    pub fn topic_by_id(&self, id: TopicId) -> Option<Arc<Topic>> {
        self.topic(self.names.pin().get(&id)?)
            .filter(|topic| topic.id == id)
    }

    /// For people to read. A topic that is lost goes by its number.
    pub fn name_of(&self, id: TopicId) -> Arc<str> {
        let name = self.names.pin().get(&id).cloned();
        name.unwrap_or_else(|| format!("#{}", id.0).into())
    }

    pub fn topics(&self) -> Vec<Arc<Topic>> {
        self.topics.pin().values().cloned().collect()
    }

    /// The name of each topic that is created or changed from now on, once that can be read here.
    pub fn topic_changes(&self) -> broadcast::Receiver<Arc<str>> {
        self.changes.0.subscribe()
    }

    pub fn group(&self, name: &str) -> Option<Arc<Group>> {
        self.groups.pin().get(name).cloned()
    }

    pub fn groups(&self) -> Vec<Arc<Group>> {
        self.groups.pin().values().cloned().collect()
    }

    /// Takes in the topics and groups that one shard's log knows.
    pub fn load(&self, metadata: &Metadata) {
        let entries =
            (metadata.with_prefix(&[TOPIC_KEY])).chain(metadata.with_prefix(&[GROUP_KEY]));
        entries.for_each(|(key, json)| self.take_in(key, json));
    }

    /// Takes in one value of a log's metadata, if it is a topic or a group.
    pub(crate) fn take_in(&self, key: &[u8], json: &[u8]) {
        let entry = match key.first() {
            Some(&TOPIC_KEY) => serde_json::from_slice(json).map(Entry::Topic),
            Some(&GROUP_KEY) => serde_json::from_slice(json).map(Entry::Group),
            _ => return,
        };
        match entry {
            Ok(entry) => self.publish(entry),
            Err(error) => tracing::error!("the log holds an unreadable topic or group: {error}"),
        }
    }

    /// Keeps the id of a queue's topic from being given out, even if that topic is lost.
    pub(crate) fn reserve_id_of(&self, queue: QueueId) {
        let (TopicId(id), _) = TopicId::of(queue);
        self.last_topic.fetch_max(id, Ordering::Relaxed);
    }

    fn new_topic_id(&self) -> TopicId {
        TopicId(self.last_topic.fetch_add(1, Ordering::Relaxed) + 1)
    }

    fn publish(&self, entry: Entry) {
        match entry {
            Entry::Topic(topic) => {
                self.last_topic.fetch_max(topic.id.0, Ordering::Relaxed);
                self.names.pin().insert(topic.id, topic.name.clone());
                let newest = |known: &Arc<Topic>| {
                    std::cmp::max_by_key(known, &topic, |t| (t.id, t.revision)).clone()
                };
                (self.topics.pin()).update_or_insert(topic.name.clone(), newest, topic.clone());
                // It fails only if nobody listens.
                let _ = self.changes.0.send(topic.name.clone());
            }
            Entry::Group(group) => drop(self.groups.pin().insert(group.name.clone(), group)),
        }
    }
}
