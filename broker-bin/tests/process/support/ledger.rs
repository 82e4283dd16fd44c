//! Everything that a broker has acknowledged, to hold it to after a restart.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use super::broker::Broker;

/// A body that can be made again from its id and length, so that the ledger need not keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payload {
    pub id: u64,
    pub len: usize,
}

impl Payload {
    pub const MIN_LEN: usize = size_of::<u64>();

    pub fn body(self) -> Vec<u8> {
        let mut body = vec![0; self.len];
        let (id, filling) = body.split_at_mut(Self::MIN_LEN);
        id.copy_from_slice(&self.id.to_be_bytes());
        fastrand::Rng::with_seed(self.id ^ self.len as u64).fill(filling);
        body
    }

    /// `None` unless `body` is, byte for byte, one that `body()` makes.
    fn recognise(body: &[u8]) -> Option<Self> {
        let payload = Self {
            id: u64::from_be_bytes(*body.first_chunk()?),
            len: body.len(),
        };
        (payload.body() == body).then_some(payload)
    }
}

#[derive(Default)]
pub struct Ledger {
    /// By topic and queue, then by queue offset.
    queues: BTreeMap<(String, u32), BTreeMap<u64, Payload>>,
    queue_counts: BTreeMap<String, u32>,
    /// By group and topic, for queue 0: from the last commit acknowledged to the last one sent.
    offsets: BTreeMap<(String, String), RangeInclusive<u64>>,
    /// How many messages and commits have been acknowledged.
    pub messages: usize,
    pub commits: usize,
}

impl Ledger {
    pub fn topic_created(&mut self, topic: &str, queues: u32) {
        self.queue_counts.insert(topic.into(), queues);
    }

    pub fn message_stored(&mut self, topic: &str, queue: u32, offset: u64, payload: Payload) {
        let earlier = self
            .queues
            .entry((topic.into(), queue))
            .or_default()
            .insert(offset, payload);
        assert_eq!(
            earlier, None,
            "offset {offset} of {topic}/{queue} was given out twice"
        );
        self.messages += 1;
    }

    /// A commit whose answer is lost may or may not count.
    pub fn offset_sent(&mut self, group: &str, topic: &str, offset: u64) {
        if let Some(allowed) = self.offsets.get_mut(&(group.into(), topic.into())) {
            *allowed = *allowed.start()..=offset;
        }
    }

    pub fn offset_committed(&mut self, group: &str, topic: &str, offset: u64) {
        self.offsets
            .insert((group.into(), topic.into()), offset..=offset);
        self.commits += 1;
    }

    /// Checks that `broker` has all of it, and nothing torn or doubled. Messages that were stored
    /// but never acknowledged have now been read, so from here on they are held to as well.
    pub fn verify(&mut self, broker: &Broker) {
        let mut client = broker.connect();
        for (topic, &queues) in &self.queue_counts {
            assert_eq!(
                broker.routed_queues(topic),
                Some(queues),
                "the route of {topic}"
            );
        }
        for ((group, topic), allowed) in &self.offsets {
            let offset = client.committed_offset(group, topic, 0);
            let is_allowed = offset.is_some_and(|offset| allowed.contains(&offset));
            assert!(
                is_allowed,
                "{group} is at {offset:?} in {topic}, not in {allowed:?}"
            );
        }
        let mut ids = HashSet::new();
        for ((topic, queue), promised) in &mut self.queues {
            let bodies = client.read_queue(topic, *queue);
            let lost = promised.range(bodies.len() as u64..).count();
            assert_eq!(
                lost,
                0,
                "{topic}/{queue} ends at {}, before messages it took",
                bodies.len()
            );
            for (offset, body) in (0..).zip(&bodies) {
                let place = format!("offset {offset} of {topic}/{queue}");
                let found =
                    Payload::recognise(body).unwrap_or_else(|| panic!("{place} is damaged"));
                assert_eq!(
                    *promised.entry(offset).or_insert(found),
                    found,
                    "at {place}"
                );
                assert!(ids.insert(found.id), "{place} is stored twice");
            }
        }
    }
}
