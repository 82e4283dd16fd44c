//! Topics and consumer groups, as the log stores them.

use std::collections::BTreeMap;
use std::sync::Arc;

use ringmq_engine::{QueueId, ShardId};
use serde::{Deserialize, Serialize};

const INDEX_BITS: u32 = 20;
/// The most queues that one topic can have.
pub const MAX_QUEUES: u32 = 1 << 17;

/// Never given to another topic, so that no log can mix up two topics' messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicId(pub u64);

impl TopicId {
    /// The topic that a queue belongs to, and the queue's index in it.
    pub fn of(queue: QueueId) -> (Self, u32) {
        let index = queue.0 & ((1 << INDEX_BITS) - 1);
        (Self(queue.0 >> INDEX_BITS), index as u32)
    }
}

/// A queue, and where it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue {
    pub shard: ShardId,
    pub id: QueueId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicSettings {
    pub read_queues: u32,
    pub write_queues: u32,
    /// RocketMQ's permission bits.
    pub permission: i32,
    /// RocketMQ's `order`, `topicSysFlag` and `attributes`, which only clients interpret.
    pub ordered: bool,
    pub system_flags: i32,
    pub attributes: BTreeMap<String, String>,
    /// Whether retention keeps its messages as it keeps unconsumed ones.
    pub holds_dead_letters: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub id: TopicId,
    pub name: Arc<str>,
    /// Rises with every change, so that the newest of several copies is known.
    pub revision: u64,
    pub settings: TopicSettings,
    /// The shard of each queue that the topic has ever had.
    pub shards: Vec<ShardId>,
}

impl Topic {
    pub fn queue(&self, index: u32) -> Option<Queue> {
        Some(Queue {
            shard: *self.shards.get(index as usize)?,
            id: QueueId(self.id.0 << INDEX_BITS | u64::from(index)),
        })
    }

    /// Every queue that the topic has ever had, in order.
    pub fn queues(&self) -> impl Iterator<Item = Queue> {
        (0..).map_while(|index| self.queue(index))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: Arc<str>,
    #[serde(default)]
    pub settings: GroupSettings,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupSettings {
    pub may_consume: bool,
    pub may_broadcast: bool,
    /// Whether members are told to rebalance when one comes or goes.
    pub notifies_members: bool,
    pub max_retries: u32,
    pub retry_queues: u32,
    /// The topics for which members are told to use POP, each with its `popShareQueueNum`.
    #[serde(default)]
    pub popped_topics: BTreeMap<String, i32>,
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self {
            may_consume: true,
            may_broadcast: true,
            notifies_members: true,
            max_retries: 16,
            retry_queues: 1,
            popped_topics: BTreeMap::new(),
        }
    }
}
