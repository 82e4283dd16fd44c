//! Prints what the queues held at the start, merged so that the oldest comes first.

use std::ops::ControlFlow;

use anyhow::{Context, Result};

use super::batch::Batch;
use super::session::{Cursor, Session};

pub fn print(session: &mut Session) -> Result<ControlFlow<()>> {
    let mut batches = Vec::new();
    for index in 0..session.cursors.len() {
        batches.extend(next_batch(session, index)?.map(|batch| (index, batch)));
    }
    while let Some(oldest) = (0..batches.len()).min_by_key(|&at| {
        batches[at]
            .1
            .messages
            .front()
            .map(|message| message.store_time_ms)
    }) {
        let (index, batch) = &mut batches[oldest];
        if let Some(message) = batch.messages.pop_front() {
            if session.print(*index, &message)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            continue;
        }
        // An empty batch sorts first, so its queue is refilled before anything newer is printed.
        session.finish_batch(*index, batch.next_offset)?;
        match next_batch(session, *index)? {
            Some(next) => *batch = next,
            None => drop(batches.remove(oldest)),
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// `None` once the queue's backlog is read.
fn next_batch(session: &mut Session, index: usize) -> Result<Option<Batch>> {
    let Cursor {
        ref queue,
        next,
        backlog_end,
        ..
    } = session.cursors[index];
    if next >= backlog_end {
        return Ok(None);
    }
    let pull = session.args.subscription.pull(queue.id, next);
    let answer = session
        .cluster
        .ask(queue, |broker| Ok(Batch::new(&pull, &broker.pull(&pull)?)));
    let mut batch = answer.with_context(|| format!("cannot read {}", pull.topic))??;
    batch
        .messages
        .retain(|message| message.queue_offset < backlog_end);
    batch.next_offset = batch.next_offset.min(backlog_end);
    Ok((batch.next_offset > next).then_some(batch))
}
