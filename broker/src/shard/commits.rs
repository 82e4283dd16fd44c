//! Commits and resets of groups' offsets, and the requests that wait for them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ringmq_engine::{Commit, QueueId, QueueOffset, Store, Ticket, WriteError};

use super::reads::{Read, Reads};
use crate::offsets;
use crate::request::{Caller, Replies, Reply};

#[derive(Default)]
pub(super) struct Commits(VecDeque<(Ticket, Waiter)>);

/// What waits for the offsets that were asked for before it to commit.
enum Waiter {
    Acknowledge(Caller),
    Read(Read),
}

/// Where an offset will be saved.
#[derive(Clone, Copy)]
pub(super) enum Saved {
    Alone,
    /// It has ended leases.
    WithLedger,
}

/// Leaves out a commit from before a reset that its consumer has yet to hear of.
pub(super) fn commit(
    store: &mut Store,
    reads: &mut Reads,
    queue: QueueId,
    group: &Arc<str>,
    offset: QueueOffset,
    now: Instant,
) -> Result<Saved, WriteError> {
    if reads.resets.is_pending(queue, group) {
        return Ok(Saved::Alone);
    }
    let offset = offset.min(store.bounds(queue).end);
    if store.role().is_copy() {
        reads.unlogged.insert((queue, group.clone()), offset);
        return Err(WriteError::NotMaster);
    }
    offsets::commit(store, queue, group, offset, now)?;
    Ok(match reads.leases.restart(queue, group, offset) {
        true => Saved::WithLedger,
        false => Saved::Alone,
    })
}

impl Commits {
    /// Gives the reply if all offsets have committed, and else has it sent when they do.
    pub fn acknowledge(
        &mut self,
        store: &mut Store,
        reads: &mut Reads,
        caller: Caller,
        saved: Saved,
        now: Instant,
    ) -> Option<Reply> {
        match (saved, store.hurry(now)) {
            (Saved::WithLedger, _) => reads.leases.reply_when_saved(caller, Reply::Done),
            (Saved::Alone, Some(ticket)) => self.0.push_back((ticket, Waiter::Acknowledge(caller))),
            (Saved::Alone, None) => return Some(Reply::Done),
        }
        None
    }

    pub fn read_after_all(
        &mut self,
        store: &mut Store,
        reads: &mut Reads,
        read: Read,
        now: Instant,
    ) {
        match store.hurry(now) {
            Some(ticket) => self.0.push_back((ticket, Waiter::Read(read))),
            None => reads.add(read),
        }
    }

    pub fn into_callers(self) -> impl Iterator<Item = Caller> {
        self.0.into_iter().map(|(_, waiter)| match waiter {
            Waiter::Acknowledge(caller) => caller,
            Waiter::Read(read) => read.caller(),
        })
    }

    pub fn on_commit(&mut self, commit: &Commit, reads: &mut Reads, replies: &mut Replies) {
        while let Some((_, waiter)) = self.0.pop_front_if(|(ticket, _)| commit.covers(ticket)) {
            match waiter {
                Waiter::Acknowledge(caller) => {
                    replies.push((
                        caller,
                        commit.end().map(|_| Reply::Done).map_err(Into::into),
                    ));
                }
                Waiter::Read(read) => reads.add(read),
            }
        }
    }
}
