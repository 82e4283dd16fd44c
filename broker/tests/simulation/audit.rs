//! After a start, reads everything back and holds it against the promises.

use std::collections::BTreeSet;
use std::time::Duration;

use ringmq_broker::{PullStatus, Query, Queue, Refusal, Reply, Request};
use ringmq_engine::{LookUp, QueueId, QueueOffset, ReadError, ReadLimit};
use ringmq_io::UnixMillis;

use crate::message::{SHARED_KEY, parse_runs};
use crate::model::{Commits, FICKLE_GROUP, SLOW_GROUP};
use crate::scenario::FLUSH_INTERVAL;
use crate::workload::{Workload, committed, pull};

/// Adds the messages that the broker calls damaged to `damaged`. The disk must be sound.
pub fn audit(clients: &mut Workload, damaged: &mut BTreeSet<(QueueId, QueueOffset)>) {
    for (name, known) in &clients.model.topics {
        let found = clients
            .machine
            .catalog
            .topic(name)
            .unwrap_or_else(|| panic!("{known:?} is lost"));
        assert!(
            found.id == known.id && found.revision >= known.revision,
            "{found:?} was {known:?}"
        );
        assert!(found.shards.starts_with(&known.shards), "a queue has moved");
    }
    for queue in clients.model.all_queues() {
        audit_messages(clients, queue, damaged);
        audit_keys(clients, queue);
        for group in [SLOW_GROUP, FICKLE_GROUP] {
            audit_offset(clients, queue, group);
        }
    }
    clients.check_timers();
    // What a start has found, it has made durable. But timers may have fired since.
    if !clients.scenario.is_sync() {
        clients.idle(2 * FLUSH_INTERVAL).unwrap();
    }
    clients.model.promise_all();
}

/// Looks up a message's own key, and the one that all have.
fn audit_keys(clients: &mut Workload, queue: Queue) {
    let known = clients.model.queue(queue.id).known.clone();
    let Some((&offset, &id)) = clients.random.choice(&known) else {
        return;
    };
    for key in [id.key(), SHARED_KEY] {
        let limit = ReadLimit {
            records: usize::MAX,
            bytes: usize::MAX,
        };
        let all_times = UnixMillis(0)..=UnixMillis(u64::MAX);
        let request = || Request::LookUp(LookUp::Key(key, all_times.clone(), limit));
        let found = match clients.call_when_indexed(queue.shard, request) {
            Ok(Reply::Found(found)) => parse_runs(&found.records).unwrap(),
            Err(Refusal::Read(ReadError::Damaged { .. })) => continue,
            other => panic!("a look-up gave {other:?}"),
        };
        let distinct = BTreeSet::from_iter(found.iter().map(|&(_, id)| id));
        assert_eq!(distinct.len(), found.len(), "a look-up repeats itself");
        let start = clients.bounds(queue).start;
        let mut wanted = known
            .range(start..)
            .filter(|&(&at, _)| key == SHARED_KEY || at == offset);
        assert_eq!(
            wanted.find(|(_, id)| !distinct.contains(id)),
            None,
            "{key:?} misses it"
        );
    }
}

fn audit_messages(
    clients: &mut Workload,
    queue: Queue,
    damaged: &mut BTreeSet<(QueueId, QueueOffset)>,
) {
    let bounds = clients.bounds(queue);
    let known = clients.model.queue(queue.id);
    assert!(
        bounds.end >= known.promised,
        "{queue:?} ends at {}, before {}",
        bounds.end,
        known.promised
    );
    known.audited_to = bounds.end;
    clients.check_deletions(queue.id, bounds.start);

    let mut next = bounds.start;
    while next < bounds.end {
        match clients.call_when_indexed(queue.shard, || {
            pull(queue.id, next, 100, None, Duration::ZERO)
        }) {
            Ok(Reply::Pulled(pulled)) => {
                clients.check_pull(queue.id, next, None, &pulled);
                assert!(matches!(
                    pulled.status,
                    PullStatus::Found | PullStatus::Moved
                ));
                next = pulled.next;
            }
            Err(Refusal::Read(ReadError::Damaged { .. })) => {
                damaged.insert((queue.id, next));
                next = next + 1;
            }
            other => panic!("a pull gave {other:?}"),
        }
    }
    clients.model.check_order(queue.id);
    if let Some((&last, id)) = clients.model.queues[&queue.id].known.last_key_value() {
        let is_cut_short =
            (clients.model.sent.get(id.0 + 1)).is_some_and(|next| next.follows_in_batch);
        assert!(
            last + 1 < bounds.end || !is_cut_short,
            "the batch of {id:?} lacks its end"
        );
    }
}

fn audit_offset(clients: &mut Workload, queue: Queue, group: &'static str) {
    let request = || Request::Query(queue.id, Query::GroupOffset(group.into()));
    let Ok(Reply::GroupOffset(found)) = clients.call_when_indexed(queue.shard, request) else {
        panic!("no offset");
    };
    let commits = clients.model.queue(queue.id).groups.get_mut(group).unwrap();
    assert!(
        commits.allows(commits.promised, committed(found)),
        "{group} is at {found:?} in {queue:?} after {commits:?}"
    );
    let offsets = Vec::from_iter(committed(found));
    *commits = Commits {
        acknowledged: offsets.len(),
        promised: offsets.len(),
        offsets,
    };
}
