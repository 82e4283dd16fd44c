//! After a start, reads everything back and holds it against the promises.

use std::collections::BTreeSet;
use std::time::Duration;

use ringmq_broker::{PullStatus, Query, Queue, Refusal, Reply, Request};
use ringmq_engine::{QueueId, QueueOffset, ReadError};

use crate::model::{Commits, FICKLE_GROUP, SLOW_GROUP};
use crate::workload::{Workload, committed, pull};

const REINDEX_PATIENCE: u32 = 100;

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
    let queues: Vec<_> = clients
        .model
        .queues
        .values()
        .map(|known| known.queue)
        .collect();
    for queue in queues {
        audit_messages(clients, queue, damaged);
        for group in [SLOW_GROUP, FICKLE_GROUP] {
            audit_offset(clients, queue, group);
        }
    }
    // What a start has found, it has made durable.
    clients.model.promise_all();
}

fn call(
    clients: &mut Workload,
    queue: Queue,
    request: impl Fn() -> Request,
) -> Result<Reply, Refusal> {
    for _ in 0..REINDEX_PATIENCE {
        match clients.call(queue.shard, request()).unwrap() {
            Err(Refusal::Read(ReadError::Reindexing)) => {
                clients.idle(Duration::from_millis(100)).unwrap()
            }
            answer => return answer,
        }
    }
    panic!("the index is never rebuilt");
}

fn audit_messages(
    clients: &mut Workload,
    queue: Queue,
    damaged: &mut BTreeSet<(QueueId, QueueOffset)>,
) {
    let Ok(Reply::Bounds(bounds)) =
        call(clients, queue, || Request::Query(queue.id, Query::Bounds))
    else {
        panic!("no bounds");
    };
    let known = clients.model.queue(queue.id);
    assert!(
        bounds.end >= known.promised,
        "{queue:?} ends at {}, before {}",
        bounds.end,
        known.promised
    );
    // Under ASYNC_FLUSH a power cut may take the newest messages, and their offsets are used again.
    known.known.split_off(&bounds.end);
    known.promised = bounds.end;
    clients.check_deletions(queue.id, bounds.start);

    let mut next = bounds.start;
    while next < bounds.end {
        match call(clients, queue, || {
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
    let Ok(Reply::GroupOffset(found)) = call(clients, queue, request) else {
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
