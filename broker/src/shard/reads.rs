//! Answers pulls and queries, once there is a message to give and its pages are in memory.

use std::time::Instant;

use ringmq_engine::{QueueId, QueueOffset, Store, Unread};
use ringmq_io::Io;
use slab::Slab;

use super::parked::{OpenPull, Parked};
use super::pull_counts::PullCounts;
use crate::offsets;
use crate::request::{
    Caller, GroupOffset, Progress, PullStatus, Pulled, Query, Refusal, Replies, Reply,
};

/// A queue is young until it loses a message, or its shard has logged this much since its first.
const YOUNG_FOR_BYTES: u64 = 4 << 30;
/// A search by time warms a page or two at each of its steps, and nothing needs more.
const MAX_WARMINGS: u32 = 200;

pub(super) enum Read {
    Pull(OpenPull),
    Query(Caller, QueueId, Query),
}

#[derive(Default)]
pub(super) struct Reads {
    pub parked: Parked,
    /// Reads that wait for the disk, and how often each has.
    warming: Slab<(Read, u32)>,
    pub pulled: PullCounts,
}

impl Reads {
    pub fn run(&mut self, io: &dyn Io, store: &mut Store, read: Read, replies: &mut Replies) {
        self.attempt(io, store, read, 0, replies);
    }

    /// Goes on with the reads whose pages have come or whose time is up. Returns whether any did.
    pub fn advance(&mut self, io: &dyn Io, store: &mut Store, replies: &mut Replies) -> bool {
        let mut progressed = false;
        while let Some((key, warmed)) = store.next_warmed() {
            progressed = true;
            match (self.warming.remove(key), warmed) {
                ((read, warmings), Ok(())) => self.attempt(io, store, read, warmings, replies),
                ((read, _), Err(error)) => replies.push((read.caller(), Err(error.into()))),
            }
        }
        while let Some(open) = self.parked.take_expired(io.now().instant) {
            progressed = true;
            self.run(io, store, Read::Pull(open), replies);
        }
        progressed
    }

    fn attempt(
        &mut self,
        io: &dyn Io,
        store: &mut Store,
        mut read: Read,
        warmings: u32,
        replies: &mut Replies,
    ) {
        let answer = match &mut read {
            Read::Pull(open) => self.pull(store, open, io.now().instant),
            Read::Query(_, queue, query) => {
                answer(store, &self.pulled, *queue, query, io.now().instant).map(Some)
            }
        };
        let reply = match (answer, read.caller(), read) {
            (Ok(Some(reply)), caller, _) => (caller, Ok(reply)),
            (Ok(None), _, Read::Pull(open)) => return self.parked.park(open),
            (Ok(None), _, Read::Query(..)) => unreachable!("a query never waits for a message"),
            (Err(Unread::Error(error)), caller, _) => (caller, Err(error.into())),
            (Err(_), caller, _) if warmings >= MAX_WARMINGS => (caller, Err(Refusal::NoMemory)),
            (Err(Unread::Cold(cold)), _, read) => {
                return store.warm(io, cold, self.warming.insert((read, warmings + 1)));
            }
        };
        replies.push(reply);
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
        let nearest = pull.from.clamp(bounds.start, bounds.end);
        let wanted = |tag| pull.filter.wants(tag);
        let read = || store.read(pull.queue, pull.from, pull.limit, wanted);
        let (status, next, runs) = match (nearest == pull.from).then(read).transpose()? {
            None => (PullStatus::OutOfBounds, nearest, Vec::new()),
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
