//! Hands records to the store, and acknowledges them when they commit.

use std::collections::VecDeque;
use std::time::Instant;

use ahash::AHashMap;
use ringmq_engine::{Commit, QueueId, Store, Ticket, WriteError};
use smallvec::SmallVec;

use crate::catalog::{Catalog, Entry, TopicId};
use crate::request::{Caller, Replies, Reply, Volume};

#[derive(Default)]
pub(super) struct Appends {
    waiting: VecDeque<Waiting>,
    topics: AHashMap<TopicId, TopicState>,
}

struct Waiting {
    ticket: Ticket,
    caller: Caller,
    topic: TopicId,
    bytes: u64,
}

#[derive(Default)]
struct TopicState {
    /// How many queues the topic has in this shard's copy of it.
    logged_queues: u32,
    stored: Volume,
}

impl Appends {
    /// Logs a copy of the queue's topic, unless the log has one that knows the queue.
    pub fn introduce(
        &mut self,
        store: &mut Store,
        catalog: &Catalog,
        queue: QueueId,
        now: Instant,
    ) -> Result<(), WriteError> {
        let (id, index) = TopicId::of(queue);
        let state = self.topics.entry(id).or_default();
        if index >= state.logged_queues
            && let Some(topic) = catalog.topic_by_id(id)
        {
            let queues = topic.shards.len() as u32;
            let entry = Entry::Topic(topic);
            let (key, value) = (entry.key(), entry.value());
            if store.metadata().get(&key) != Some(&value) {
                store.put(&key, &value, now)?;
            }
            state.logged_queues = queues;
        }
        Ok(())
    }

    /// Has the caller answered once the records of `ticket`, of so many `bytes`, have committed.
    pub fn await_commit(&mut self, ticket: Ticket, caller: Caller, queue: QueueId, bytes: usize) {
        let ((topic, _), bytes) = (TopicId::of(queue), bytes as u64);
        self.waiting.push_back(Waiting {
            ticket,
            caller,
            topic,
            bytes,
        });
    }

    pub fn on_commit(&mut self, commit: &Commit, replies: &mut Replies) {
        while let Some(waiting) = self.waiting.pop_front_if(|w| commit.covers(&w.ticket)) {
            let state = self.topics.entry(waiting.topic).or_default();
            let reply = match commit.outcome(&waiting.ticket) {
                Ok(placements) => {
                    state.stored.messages += placements.len() as u64;
                    state.stored.bytes += waiting.bytes;
                    let placements = SmallVec::from_slice(placements);
                    Ok(match commit.shortfall() {
                        None => Reply::Appended(placements),
                        Some(shortfall) => Reply::AppendedAlone(placements, shortfall),
                    })
                }
                Err(error) => {
                    // The topic's copy may have been refused with it.
                    state.logged_queues = 0;
                    Err(error.into())
                }
            };
            replies.push((waiting.caller, reply));
        }
    }

    pub fn into_callers(self) -> impl Iterator<Item = Caller> {
        self.waiting.into_iter().map(|waiting| waiting.caller)
    }

    pub fn stored(&self) -> Vec<(TopicId, Volume)> {
        self.topics
            .iter()
            .map(|(&id, state)| (id, state.stored))
            .collect()
    }
}
