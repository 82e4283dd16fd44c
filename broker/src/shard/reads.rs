//! Answers pulls, borrowers and queries, once there is a message to give and its pages are in memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ahash::AHashMap;
use ringmq_engine::{QueueId, QueueOffset, ReadLimit, Records, Store, Unread};
use ringmq_io::Io;
use slab::Slab;

use super::parked::{OpenPull, Parked};
use super::pull_counts::PullCounts;
use super::pulls;
use super::resets::Resets;
use crate::filter::Filter;
use crate::leases::Leases;
use crate::offsets;
use crate::request::{
    Borrow, Caller, GroupOffset, Progress, PullStatus, Pulled, Query, Refusal, Replies, Reply,
};

/// Reads beyond this much wait for the next turn, so that sends and acknowledgements get theirs.
const BYTES_PER_TURN: usize = 1 << 20;
/// Looking a read up costs about as much as checking this many bytes.
const BYTES_PER_READ: usize = 4 << 10;
/// A search by time warms a page or two at each of its steps, and nothing needs more.
const MAX_WARMINGS: u32 = 200;

pub(super) enum Read {
    Pull(OpenPull),
    Borrow(Caller, Box<Borrow>),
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
    pub leases: Leases,
    /// On a copy: the offsets that consumers have committed here since the master's last frame.
    /// While it is gone, they keep a rebalance from repeating all that was consumed since.
    pub unlogged: AHashMap<(QueueId, Arc<str>), QueueOffset>,
}

impl Reads {
    pub fn add(&mut self, read: Read) {
        self.ready.push_back((read, 0));
    }

    /// Has a pull answered without waiting any longer.
    pub fn abandon(&mut self, caller: Caller, now: Instant) {
        if let Some(open) = self.parked.take(caller) {
            let deadline = now;
            return self.add(Read::Pull(OpenPull { deadline, ..open }));
        }
        let warming = self.warming.iter_mut().map(|(_, read)| read);
        let mut others = self.ready.iter_mut().chain(warming);
        if let Some((Read::Pull(open), _)) = others.find(|(read, _)| read.caller() == caller) {
            open.deadline = now;
        }
    }

    pub fn wake(&mut self, queue: QueueId) {
        (self.ready).extend(self.parked.wake(queue).map(|open| (Read::Pull(open), 0)));
    }

    fn take_waiting(&mut self) -> impl Iterator<Item = Caller> + use<> {
        let ready = std::mem::take(&mut self.ready).into_iter();
        (self.parked.take_all().map(|open| open.caller)).chain(ready.map(|(read, _)| read.caller()))
    }

    pub fn refuse_all(&mut self, refusal: &Refusal, replies: &mut Replies) {
        replies.extend(
            self.take_waiting()
                .map(|caller| (caller, Err(refusal.clone()))),
        );
    }

    pub fn into_callers(mut self) -> impl Iterator<Item = Caller> {
        let waiting = self.take_waiting();
        let warming = self.warming.into_iter().map(|(_, (read, _))| read.caller());
        waiting.chain(warming).chain(self.leases.into_callers())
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
            Read::Borrow(caller, ref asked) => {
                match self.leases.lend(store, asked, io.now().unix) {
                    Ok((borrowed, cost)) => {
                        self.spent += cost + asked.queues.len() * BYTES_PER_READ / 8;
                        for loan in &borrowed.loans {
                            let (last, count) =
                                (loan.offsets[loan.offsets.len() - 1], loan.offsets.len());
                            (self.pulled).count(
                                loan.queue,
                                &asked.group,
                                last + 1,
                                count,
                                &loan.runs,
                                now,
                            );
                        }
                        if !borrowed.loans.is_empty() {
                            return self
                                .leases
                                .reply_when_saved(caller, Reply::Borrowed(borrowed));
                        }
                        (Ok(Reply::Borrowed(borrowed)), read)
                    }
                    Err(unread) => (Err(unread), read),
                }
            }
            Read::Query(_, queue, Query::GroupOffset(ref group))
                if let Some(&offset) = self.unlogged.get(&(queue, group.clone())) =>
            {
                (Ok(Reply::GroupOffset(GroupOffset::Committed(offset))), read)
            }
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
        // A consumer may have come further at the master than a copy has.
        let nearest = match store.role().is_copy() {
            true => asked.max(bounds.start),
            false => asked.clamp(bounds.start, bounds.end),
        };
        let read = (nearest == pull.from).then(|| pulls::read(store, pull));
        let (records, passed) = read.transpose()?.unzip();
        let passed = passed.unwrap_or_default();
        self.spent += records.as_ref().map_or(0, |records| records.cost);
        let (status, next, runs) = match records {
            None => (PullStatus::Moved, nearest, Vec::new()),
            Some(records) if records.count > 0 => {
                let Records {
                    next, count, runs, ..
                } = records;
                (self.pulled).count(pull.queue, &pull.group, next, count, &runs, now);
                (PullStatus::Found, next, runs)
            }
            // Unwanted messages that come while it waits do not end the wait.
            Some(records)
                if records.next > pull.from
                    && !(open.has_waited && records.next == bounds.end && passed.is_empty()) =>
            {
                (PullStatus::NoMatch, records.next, Vec::new())
            }
            Some(records) if now < open.deadline => {
                (pull.from, open.has_waited) = (records.next, true);
                return Ok(None);
            }
            Some(records) => (PullStatus::NothingNew, records.next, Vec::new()),
        };
        // A page of the index that is not in memory is far behind too.
        let is_far_behind =
            pull.far_behind
                .is_some_and(|limit| match store.stored(pull.queue, next) {
                    Ok(stored) => {
                        stored.is_some_and(|stored| store.position() - stored.position > limit)
                    }
                    Err(_) => true,
                });
        Ok(Some(Reply::Pulled(Pulled {
            status,
            next,
            bounds,
            runs,
            passed,
            is_far_behind,
        })))
    }
}

impl Read {
    pub fn caller(&self) -> Caller {
        match self {
            Self::Pull(open) => open.caller,
            Self::Borrow(caller, _) | Self::Query(caller, ..) => *caller,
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
            None if offsets::is_young(store, queue)? => GroupOffset::NoneOnYoungQueue,
            None => GroupOffset::None,
        }),
        Query::FirstTime => {
            let first = store.stored(queue, store.bounds(queue).start)?;
            Reply::Time(first.map(|stored| stored.time))
        }
        Query::Record(offset) => {
            let offsets = *offset..QueueOffset(offset.0.saturating_add(1));
            Reply::Record(
                Filter::default()
                    .read(store, queue, offsets, ReadLimit::ONE)?
                    .0
                    .runs
                    .pop(),
            )
        }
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
