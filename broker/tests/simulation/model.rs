//! What the broker has promised so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use ringmq_broker::{Queue, Topic};
use ringmq_engine::{HeldKey, QueueId, QueueOffset};
use ringmq_io::UnixMillis;

use crate::message::MessageId;

/// A group that commits before its queue's first message, and only ever forward.
pub const SLOW_GROUP: &str = "slow";
/// A group that commits anywhere.
pub const FICKLE_GROUP: &str = "fickle";

#[derive(Default)]
pub struct Model {
    pub topics: BTreeMap<Arc<str>, Arc<Topic>>,
    pub queues: BTreeMap<QueueId, QueueModel>,
    pub sent: Vec<Sent>,
    pub has_flipped_bit: bool,
}

pub struct Sent {
    pub queue: QueueId,
    /// Messages with the same life and core must keep their order.
    pub sender: (u32, usize),
    pub time: UnixMillis,
    pub follows_in_batch: bool,
    pub was_refused: bool,
    pub offset: Option<QueueOffset>,
    pub hold: Option<Hold>,
    /// Whether the borrowing group has tried to return it.
    pub was_given_back: bool,
    /// What the broker has acknowledged of it, and how much of that must survive.
    pub said: Standing,
    pub promised: Standing,
}

pub struct Hold {
    pub due: UnixMillis,
    pub was_asked_to_release: bool,
    /// The discards that may have taken effect.
    pub discards: u32,
}

impl Hold {
    pub fn new(due: UnixMillis) -> Self {
        Self {
            due,
            was_asked_to_release: false,
            discards: 0,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub key: Option<HeldKey>,
    pub is_released: bool,
    pub is_discarded: bool,
    pub hidden_until: UnixMillis,
    pub is_returned: bool,
}

pub struct QueueModel {
    pub queue: Queue,
    /// The messages that were acknowledged or pulled.
    pub known: BTreeMap<QueueOffset, MessageId>,
    /// Those before this must survive whatever comes next.
    pub promised: QueueOffset,
    /// This life has read, or failed to read, all before this.
    pub audited_to: QueueOffset,
    pub groups: BTreeMap<&'static str, Commits>,
}

/// A group's commits on one queue, in order.
#[derive(Debug, Default)]
pub struct Commits {
    pub offsets: Vec<QueueOffset>,
    /// How many have been acknowledged, and how many of those must survive.
    pub acknowledged: usize,
    pub promised: usize,
}

impl Commits {
    /// Whether `found` is the last of the first `floor` commits, or a later one.
    pub fn allows(&self, floor: usize, found: Option<QueueOffset>) -> bool {
        found.map_or(floor == 0, |found| {
            self.offsets[floor.saturating_sub(1)..].contains(&found)
        })
    }
}

impl QueueModel {
    pub fn end(&self) -> QueueOffset {
        let last = self.known.last_key_value();
        last.map_or(self.promised, |(&offset, _)| self.promised.max(offset + 1))
    }
}

impl Model {
    pub fn add_topic(&mut self, topic: Arc<Topic>) {
        for queue in topic.queues() {
            self.queues.entry(queue.id).or_insert_with(|| QueueModel {
                queue,
                known: BTreeMap::new(),
                promised: QueueOffset(0),
                audited_to: QueueOffset(0),
                groups: [SLOW_GROUP, FICKLE_GROUP]
                    .map(|group| (group, Commits::default()))
                    .into(),
            });
        }
        self.topics.insert(topic.name.clone(), topic);
    }

    pub fn queue(&mut self, queue: QueueId) -> &mut QueueModel {
        self.queues.get_mut(&queue).unwrap()
    }

    pub fn all_queues(&self) -> Vec<Queue> {
        self.queues.values().map(|known| known.queue).collect()
    }

    pub fn held(&self) -> impl Iterator<Item = (MessageId, &Sent)> {
        let all = (0..).map(MessageId).zip(&self.sent);
        all.filter(|(_, sent)| sent.hold.is_some())
    }

    /// Under ASYNC_FLUSH a power cut may take the newest writes, and their offsets are used again.
    pub fn forget_unpromised(&mut self) {
        (self.sent.iter_mut()).for_each(|sent| sent.said = sent.promised);
        for queue in self.queues.values_mut() {
            for id in queue.known.split_off(&queue.promised).into_values() {
                let sent = &mut self.sent[id.0];
                sent.offset = sent.offset.filter(|_| sent.hold.is_none());
            }
        }
    }

    /// The broker has said that a message is at this offset.
    pub fn observe(&mut self, queue: QueueId, offset: QueueOffset, id: MessageId) {
        let sent = &mut self.sent[id.0];
        assert_eq!(sent.queue, queue, "{id:?} is in the wrong queue");
        assert!(!sent.was_refused, "{id:?} was refused, and yet stored");
        assert!(
            !sent.said.is_discarded,
            "{id:?} was discarded, and yet delivered"
        );
        assert_eq!(
            *sent.offset.get_or_insert(offset),
            offset,
            "{id:?} is stored twice"
        );
        let known = *self.queue(queue).known.entry(offset).or_insert(id);
        assert_eq!(
            known, id,
            "offset {offset} of queue {queue} holds two messages"
        );
    }

    /// All that has been acknowledged or pulled must survive from now on.
    pub fn promise_all(&mut self) {
        (self.sent.iter_mut()).for_each(|sent| sent.promised = sent.said);
        for queue in self.queues.values_mut() {
            queue.promised = queue.end();
            for commits in queue.groups.values_mut() {
                commits.promised = commits.acknowledged;
            }
        }
    }

    /// Checks that each sender's messages are in order, and that batches are whole.
    pub fn check_order(&self, queue: QueueId) {
        let known = &self.queues[&queue].known;
        let mut last_of_sender = BTreeMap::new();
        for (&offset, &id) in known {
            let sent = &self.sent[id.0];
            assert!(
                sent.hold.is_some() || last_of_sender.insert(sent.sender, id) < Some(id),
                "{id:?} was overtaken"
            );
            if sent.follows_in_batch {
                assert!(offset.0 > 0, "{id:?} lacks the start of its batch");
                let before = known.get(&QueueOffset(offset.0 - 1));
                assert!(
                    before.is_none_or(|before| before.0 + 1 == id.0),
                    "the batch of {id:?} is split"
                );
            }
        }
    }
}
