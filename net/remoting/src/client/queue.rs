//! The queues that a route leads to.

use crate::body::{QueueData, TopicRoute};
use crate::flags::perm;

/// The most queues taken from one broker's entry, so that a route cannot exhaust memory.
const MAX_QUEUES_PER_BROKER: u32 = 1 << 16;

/// One queue of a topic, on its broker's master.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queue {
    pub broker_name: String,
    pub broker_addr: String,
    pub id: u32,
}

impl TopicRoute {
    /// Sorted by broker name, then id.
    pub fn readable_queues(&self) -> Vec<Queue> {
        self.queues(perm::READ, |data| data.read_queue_nums)
    }

    /// Sorted by broker name, then id.
    pub fn writable_queues(&self) -> Vec<Queue> {
        self.queues(perm::WRITE, |data| data.write_queue_nums)
    }

    fn queues(&self, permission: i32, count: impl Fn(&QueueData) -> u32) -> Vec<Queue> {
        let mut queues = Vec::new();
        for data in self
            .queue_datas
            .iter()
            .filter(|data| data.perm & permission != 0)
        {
            let broker = self
                .broker_datas
                .iter()
                .find(|b| b.broker_name == data.broker_name);
            let Some(addr) = broker.and_then(|broker| broker.master_addr()) else {
                continue;
            };
            queues.extend((0..count(data).min(MAX_QUEUES_PER_BROKER)).map(|id| Queue {
                broker_name: data.broker_name.clone(),
                broker_addr: addr.to_owned(),
                id,
            }));
        }
        queues.sort();
        queues
    }
}
