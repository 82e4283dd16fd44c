//! Prints new messages as they arrive, by keeping a long poll open on every queue.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ringmq_remoting::client::{Connection, Pull, Pulled};

use super::args::{Start, Subscription};
use super::batch::Batch;
use super::session::Session;
use crate::terminal::{self, Reader};

const LONG_POLL: Duration = Duration::from_secs(15);
/// A broker that is silent for this long has not answered even an expired poll.
const SILENCE_LIMIT: Duration = Duration::from_secs(45);
/// How often to look for new queues, and for a closed pipe.
const LOOK_AROUND_INTERVAL: Duration = Duration::from_secs(1);

/// A batch, with the index of its queue's cursor.
type Arrival = Result<(usize, Batch)>;

/// Returns once no more messages are wanted.
pub fn print(session: &mut Session) -> Result<()> {
    let topic = &session.args.subscription.topic;
    // With no buffer, a slow reader of our output slows the pulls.
    let (sender, arrivals) = sync_channel(0);
    start_pollers(session, 0..session.cursors.len(), &sender)?;
    let mut last_look = Instant::now();
    loop {
        if let Ok(arrival) = arrivals.recv_timeout(LOOK_AROUND_INTERVAL) {
            let (index, batch) = arrival.with_context(|| format!("cannot read {topic}"))?;
            for message in &batch.messages {
                if session.print(index, message)?.is_break() {
                    return Ok(());
                }
            }
            session.finish_batch(index, batch.next_offset)?;
        }
        if last_look.elapsed() >= LOOK_AROUND_INTERVAL {
            if terminal::reader() == Reader::Gone {
                return Ok(());
            }
            let queues = session.cluster.readable_queues(topic)?.unwrap_or_default();
            let added = session.adopt(queues, Start::First)?;
            start_pollers(session, added, &sender)?;
            last_look = Instant::now();
        }
    }
}

/// One thread and connection for each broker. They end with the process.
fn start_pollers(
    session: &Session,
    cursors: Range<usize>,
    sender: &SyncSender<Arrival>,
) -> Result<()> {
    let mut by_broker = BTreeMap::<&str, Vec<usize>>::new();
    for index in cursors {
        by_broker
            .entry(&session.cursors[index].queue.broker_addr)
            .or_default()
            .push(index);
    }
    for indices in by_broker.into_values() {
        let broker = session
            .cluster
            .new_connection(&session.cursors[indices[0]].queue)?;
        let starts = indices.into_iter().map(|index| {
            let cursor = &session.cursors[index];
            (index, cursor.queue.id, cursor.next)
        });
        let starts: Vec<_> = starts.collect();
        let (subscription, sender) = (session.args.subscription.clone(), sender.clone());
        thread::Builder::new().spawn(move || {
            if let Err(error) = poll(broker, &subscription, &starts, &sender) {
                // This fails only if the printer has already stopped.
                let _ = sender.send(Err(error));
            }
        })?;
    }
    Ok(())
}

/// `starts` holds each queue's cursor index, id and first offset.
fn poll(
    mut broker: Connection,
    subscription: &Subscription,
    starts: &[(usize, u32, u64)],
    sender: &SyncSender<Arrival>,
) -> Result<()> {
    let mut open_polls = HashMap::new();
    for &(index, queue_id, offset) in starts {
        let pull = Pull {
            wait: LONG_POLL,
            ..subscription.pull(queue_id, offset)
        };
        open_polls.insert(broker.queue_pull(&pull), (index, pull));
    }
    loop {
        broker.flush()?;
        let answer = broker.read_within(SILENCE_LIMIT)?;
        if answer.head.is_response()
            && let Some((index, mut pull)) = open_polls.remove(&answer.head.opaque)
        {
            let batch = Batch::new(&pull, &Pulled::decode(&answer)?)?;
            pull.offset = batch.next_offset;
            if sender.send(Ok((index, batch))).is_err() {
                return Ok(());
            }
            open_polls.insert(broker.queue_pull(&pull), (index, pull));
        }
    }
}
