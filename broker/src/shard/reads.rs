//! Answers pulls and queries, once there is a message to give and its pages are in memory.

use std::collections::VecDeque;
use std::time::Instant;

use ringmq_engine::{QueueId, QueueOffset, Store, Unread};
use ringmq_io::Io;
use slab::Slab;

use super::parked::{OpenPull, Parked};
use super::pull_counts::PullCounts;
use super::resets::Resets;
use crate::offsets;
use crate::request::{
    Caller, GroupOffset, Progress, PullStatus, Pulled, Query, Refusal, Replies, Reply,
};

/// A queue is young until it loses a message, or its shard has logged this much since its first.
const YOUNG_FOR_BYTES: u64 = 4 << 30;
/// Reads beyond this much wait for the next turn, so that sends and acknowledgements get theirs.
const BYTES_PER_TURN: usize = 1 << 20;
/// Looking a read up costs about as much as checking this many bytes.
const BYTES_PER_READ: usize = 4 << 10;
/// A search by time warms a page or two at each of its steps, and nothing needs more.
const MAX_WARMINGS: u32 = 200;

pub(super) enum Read {
    Pull(OpenPull),
    Query(Caller, QueueId, Query),
}

#[derive(Default)]
pub(super) struct Reads {
    pub parked: Parked,
    /// Reads that wait for their turn, and how often each has waited for the disk.
    ready: VecDeque<(Read, u32)>,
    /// Those that wait for it now.
    warming: Slab<(Read, u32)>,
    /// The work done in this turn, in bytes checked.
    spent: usize,
    pub pulled: PullCounts,
    pub resets: Resets,
}

impl Reads {
    pub fn add(&mut self, read: Read) {
        self.ready.push_back((read, 0));
    }

    pub fn wake(&mut self, queue: QueueId) {
        (self.ready).extend(self.parked.wake(queue).map(|open| (Read::Pull(open), 0)));
    }

    /// Runs the reads that can go on, as far as this turn's share allows. Returns whether any did.
    pub fn advance(&mut self, io: &dyn Io, store: &mut Store, replies: &mut Replies) -> bool {
        while let Some((key, warmed)) = store.next_warmed() {
            match (self.warming.remove(key), warmed) {
                (read, Ok(())) => self.ready.push_back(read),
                ((read, _), Err(error)) => replies.push((read.caller(), Err(error.into()))),
            }
        }
        while let Some(open) = self.parked.take_expired(io.now().instant) {
            self.add(Read::Pull(open));
        }
        let before = self.spent;
        while self.spent < BYTES_PER_TURN
            && let Some((read, warmings)) = self.ready.pop_front()
        {
            self.spent += BYTES_PER_READ;
            self.attempt(io, store, read, warmings, replies);
        }
        self.spent > before
    }

    /// Returns when the next turn is needed at the latest.
    pub fn end_turn(&mut self, now: Instant) -> Option<Instant> {
        self.spent = 0;
        (self.ready.front().map(|_| now)).or(self.parked.next_deadline())
    }

    fn attempt(
        &mut self,
        io: &dyn Io,
        store: &mut Store,
        read: Read,
        warmings: u32,
        replies: &mut Replies,
    ) {
        let now = io.now().instant;
        let (answer, read) = match read {
            Read::Pull(mut open) => match self.pull(store, &mut open, now).transpose() {
                Some(answer) => (answer, Read::Pull(open)),
                None => return self.parked.park(open),
            },
            Read::Query(_, queue, ref query) => {
                (answer(store, &self.pulled, queue, query, now), read)
            }
        };
        let reply = match answer {
            Ok(reply) => Ok(reply),
            Err(Unread::Error(error)) => Err(error.into()),
            Err(Unread::Cold(_)) if warmings >= MAX_WARMINGS => Err(Refusal::NoMemory),
            Err(Unread::Cold(cold)) => {
                return store.warm(io, cold, self.warming.insert((read, warmings + 1)));
            }
        };
        replies.push((read.caller(), reply));
    }

    /// `None` if the pull should wait.
    fn pull(
        &mut self,
        store: &Store,
        open: &mut OpenPull,
        now: Instant,
    ) -> Result<Option<Reply>, Unread> {
        let pull = &mut open.pull;
        let bounds = store.bounds(pull.queue);
        let asked = self
            .resets
            .take(pull.queue, &pull.group)
            .unwrap_or(pull.from);
        let nearest = asked.clamp(bounds.start, bounds.end);
        let read = || store.read(pull.queue, pull.from, pull.limit, &pull.filter);
        let records = (nearest == pull.from).then(read).transpose()?;
        self.spent += records.as_ref().map_or(0, |records| records.cost);
        let (status, next, runs) = match records {
            None => (PullStatus::Moved, nearest, Vec::new()),
            Some(records) if records.count > 0 => {
                self.pulled.count(pull, &records, now);
                (PullStatus::Found, records.next, records.runs)
            }
            // Unwanted messages that come while it waits do not end the wait.
            Some(records)
                if records.next > pull.from && !(open.has_waited && records.next == bounds.end) =>
            {
                (PullStatus::NoMatch, records.next, Vec::new())
            }
            Some(records) if now < open.deadline => {
                (pull.from, open.has_waited) = (records.next, true);
                return Ok(None);
            }
            Some(records) => (PullStatus::NothingNew, records.next, Vec::new()),
        };
        Ok(Some(Reply::Pulled(Pulled {
            status,
            next,
            bounds,
            runs,
        })))
    }
}

impl Read {
    fn caller(&self) -> Caller {
        match self {
            Self::Pull(open) => open.caller,
            Self::Query(caller, ..) => *caller,
        }
    }
}

fn answer(
    store: &Store,
    pulled: &PullCounts,
    queue: QueueId,
    query: &Query,
    now: Instant,
) -> Result<Reply, Unread> {
    Ok(match query {
        Query::Bounds => Reply::Bounds(store.bounds(queue)),
        Query::GroupOffset(group) => Reply::GroupOffset(match offsets::get(store, queue, group) {
            Some(offset) => GroupOffset::Committed(offset),
            None if is_young(store, queue)? => GroupOffset::NoneOnYoungQueue,
            None => GroupOffset::None,
        }),
        Query::OffsetAt(time) => Reply::OffsetAt {
            offset: store.offset_at(queue, *time)?,
            start: store.bounds(queue).start,
        },
        Query::Progress(group) => {
            let bounds = store.bounds(queue);
            let (offset, (pulled, pull_rate)) = match group {
                Some(group) => (
                    offsets::get(store, queue, group).unwrap_or(bounds.start),
                    pulled.progress(queue, group, now),
                ),
                None => (bounds.end, Default::default()),
            };
            let last = store.stored(queue, QueueOffset(offset.0.wrapping_sub(1)))?;
            Reply::Progress(Progress {
                bounds,
                offset,
                last_time: last.map(|stored| stored.time),
                pulled: offset.max(pulled),
                pull_rate,
            })
        }
    })
}

fn is_young(store: &Store, queue: QueueId) -> Result<bool, Unread> {
    Ok(match store.stored(queue, QueueOffset(0))? {
        Some(first) => store.position() - first.position < YOUNG_FOR_BYTES,
        None => store.bounds(queue).end == QueueOffset(0),
    })
}
