//! Reads everything back from every host, and holds it against the promises.

use std::time::Duration;

use ringmq_broker::{GroupOffset, Query, Queue, Reply, Request};
use ringmq_engine::QueueOffset;

use super::{Clients, GROUP, LONGEST_DELAY, pull};
use crate::voters::HOSTS;
use crate::world::SHORT_LIFE;

impl Clients {
    /// Waits for a whole group, and holds each host's log against the promises.
    pub fn audit(&mut self) {
        self.until("all are in sync", |clients| clients.world.is_whole());
        let mut ends = self.ends();
        self.until("no more timers fire", |clients| {
            clients.idle(2 * LONGEST_DELAY);
            let now = clients.ends();
            std::mem::replace(&mut ends, now) == ends
        });
        self.until("all are in sync", |clients| clients.world.is_whole());
        for host in 0..HOSTS {
            self.queues()
                .into_iter()
                .for_each(|queue| self.audit_queue(host, queue));
            let catalog = &self.world.hosts[host].running().unwrap().machine.catalog;
            for (name, topic) in &self.topics {
                assert_eq!(catalog.topic(name).as_ref(), Some(topic), "on host {host}");
            }
        }
        let is_kept = self.world.scenario.config.retention.max_age > SHORT_LIFE;
        for (id, sent) in self
            .sent
            .iter()
            .enumerate()
            .filter(|(_, sent)| sent.is_timer && sent.is_acknowledged)
        {
            assert!(
                sent.offset.is_some() || !is_kept,
                "timer {id} has never fired"
            );
        }
        for model in self.queues.values() {
            let mut latest = 0;
            for id in model.known.values().filter(|id| !self.sent[id.0].is_timer) {
                assert!(
                    latest < self.sent[id.0].precedes,
                    "{id:?} was overtaken by one that was sent after its acknowledgement"
                );
                latest = latest.max(id.0);
            }
        }
    }

    fn ends(&mut self) -> Vec<QueueOffset> {
        let queues = self.queues();
        let end = |Queue { shard, id }| match self.call(self.world.master(), shard, || {
            Request::Query(id, Query::Bounds)
        }) {
            Reply::Bounds(bounds) => bounds.end,
            other => panic!("unexpected {other:?}"),
        };
        queues.into_iter().map(end).collect()
    }

    fn audit_queue(&mut self, host: usize, Queue { shard, id: queue }: Queue) {
        let mut unread = self.queues[&queue].known.clone();
        let (mut next, mut start) = (QueueOffset(0), QueueOffset(0));
        while let Reply::Pulled(pulled) =
            self.call(host, shard, || pull(queue, next, Duration::ZERO))
        {
            for offset in self.read(queue, &pulled) {
                unread.remove(&offset);
            }

            (next, start) = (pulled.next, start.max(pulled.bounds.start));
            if next >= pulled.bounds.end {
                break;
            }
        }
        let max_age = self.world.scenario.config.retention.max_age;
        for (offset, id) in unread {
            // The hosts' clocks may be a little ahead.
            let has_expired =
                (self.world.now - self.sent[id.0].at) + Duration::from_secs(1) >= max_age;
            assert!(
                offset < start && has_expired,
                "{id:?}, at {offset} of queue {queue}, is not on host {host}"
            );
        }
        let committed = self.queues[&queue].committed;
        let found = match self.call(host, shard, || {
            Request::Query(queue, Query::GroupOffset(GROUP.into()))
        }) {
            Reply::GroupOffset(GroupOffset::Committed(offset)) => offset,
            _ => QueueOffset(0),
        };
        // A slave also tells what was committed to it in vain.
        assert!(
            found >= committed || host != self.world.master(),
            "the offset in queue {queue} is back at {found}"
        );
    }
}
