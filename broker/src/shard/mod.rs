//! One store, and the requests that wait on it. This file only deals requests and commits out.

mod appends;
mod errands;
mod parked;
mod pull_counts;
mod pulls;
mod reads;
mod resets;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ringmq_engine::{Commit, QueueId, QueueOffset, Store, Ticket, WriteError};
use ringmq_io::{Completion, Io, earliest};

use crate::catalog::Catalog;
use crate::catalog::registrar::Registrar;
use crate::leases::Leases;
use crate::offsets;
use crate::request::{Caller, Listing, Query, Refusal, Replies, Reply, Request, ShardReport};
use appends::Appends;
use errands::Errands;
use parked::OpenPull;
use reads::{Read, Reads};

const LISTING_LEN: usize = 1024;

pub(crate) struct Shard {
    store: Store,
    catalog: Arc<Catalog>,
    /// Only shard 0 has one.
    registrar: Option<Registrar>,
    appends: Appends,
    reads: Reads,
    errands: Errands,
    after_offsets: VecDeque<(Ticket, AfterOffsets)>,
    closers: Vec<Caller>,
}

/// What waits for the offsets that were asked for before it to commit.
enum AfterOffsets {
    Acknowledge(Caller),
    Read(Read),
}

impl Shard {
    pub fn new(
        mut store: Store,
        catalog: Arc<Catalog>,
        registrar: Option<Registrar>,
        now: Instant,
    ) -> Self {
        catalog.load(&store.metadata());
        for (queue, _) in (0..).map_while(|index| store.queue(index)) {
            catalog.reserve_id_of(queue);
        }
        if let Err(error) = offsets::clamp_all(&mut store, now) {
            tracing::warn!("cannot lower the offsets that are past their queue's end: {error}");
        }
        let mut reads = Reads::default();
        reads.leases = Leases::load(&store);
        Self {
            store,
            catalog,
            registrar,
            appends: Appends::default(),
            reads,
            errands: Errands::default(),
            after_offsets: VecDeque::new(),
            closers: Vec::new(),
        }
    }

    pub fn complete(&mut self, completion: Completion) {
        self.store.complete(completion);
    }

    pub fn handle(&mut self, io: &dyn Io, caller: Caller, request: Request, replies: &mut Replies) {
        if let Some(reply) = self.start(io, caller, request, replies).transpose() {
            replies.push((caller, reply));
        }
    }

    /// Gives the reply if there is one at once, and if no other part has added it to `replies`.
    fn start(
        &mut self,
        io: &dyn Io,
        caller: Caller,
        request: Request,
        replies: &mut Replies,
    ) -> Result<Option<Reply>, Refusal> {
        let (store, now) = (&mut self.store, io.now().instant);
        match request {
            Request::Append {
                queue,
                kind,
                records,
            } => {
                self.introduce(queue, now)?;
                let bytes = records.iter().map(|record| record.bytes.len()).sum();
                let ticket = self.store.append(queue, kind, records, now)?;
                self.appends.await_commit(ticket, caller, queue, bytes);
            }
            Request::Hold {
                queue,
                kind,
                record,
                due,
            } => {
                self.introduce(queue, now)?;
                let bytes = record.bytes.len();
                let ticket = self.store.hold(queue, kind, record, due, now)?;
                self.appends.await_commit(ticket, caller, queue, bytes);
            }
            Request::Settle(settlement) => self.errands.settle(store, caller, settlement)?,
            Request::LookUp(asked) => self.errands.look_up(io, store, caller, asked),
            Request::Borrow(asked) => {
                // A borrower keeps no offset of its own that would have to be turned.
                for &queue in &asked.queues {
                    self.reads.resets.take(queue, &asked.group);
                }
                self.reads.add(Read::Borrow(caller, asked));
            }
            Request::Return {
                queue,
                group,
                offsets,
                extension,
            } => {
                let leases = &mut self.reads.leases;
                leases.settle((queue, group), &offsets, extension)?;
                leases.reply_when_saved(caller, Reply::Done);
            }
            Request::Pull(pull) => {
                if let Some(offset) = pull.commit
                    && !self.reads.resets.is_pending(pull.queue, &pull.group)
                {
                    // Reading must go on when the log takes no writes, and clients commit again.
                    let _ = self.commit_offset(pull.queue, &pull.group, offset, now);
                }
                let deadline = now + pull.patience;
                let open = OpenPull {
                    caller,
                    pull,
                    deadline,
                    has_waited: false,
                };
                self.reads.add(Read::Pull(open));
            }
            Request::Abandon => self.reads.abandon(caller, now),
            Request::CommitOffset {
                queue,
                group,
                offset,
                awaited,
            } => {
                let ends_leases = !self.reads.resets.is_pending(queue, &group)
                    && self.commit_offset(queue, &group, offset, now)?;
                return Ok(if awaited {
                    self.acknowledge_offsets(caller, ends_leases, now)
                } else {
                    Some(Reply::Done)
                });
            }
            Request::ResetOffset {
                queue,
                group,
                offset,
                is_online,
            } => {
                let ends_leases = self.commit_offset(queue, &group, offset, now)?;
                self.reads
                    .resets
                    .set(queue, group, is_online.then_some(offset));
                self.reads.wake(queue);
                return Ok(self.acknowledge_offsets(caller, ends_leases, now));
            }
            Request::Query(queue, query) => {
                let ticket = matches!(query, Query::GroupOffset(_)).then(|| store.hurry(now));
                let read = Read::Query(caller, queue, query);
                match ticket.flatten() {
                    Some(ticket) => self
                        .after_offsets
                        .push_back((ticket, AfterOffsets::Read(read))),
                    None => self.reads.add(read),
                }
            }
            Request::Change(change) => {
                let registrar = self.registrar.as_mut().expect("changes go to shard 0");
                registrar.change(store, caller, change, now, replies);
            }
            Request::ListQueues(first) => {
                let items: Vec<_> = (first..first + LISTING_LEN)
                    .map_while(|i| store.queue(i))
                    .collect();
                let next = (items.len() == LISTING_LEN).then_some(first + LISTING_LEN);
                return Ok(Some(Reply::Queues(Listing { items, next })));
            }
            Request::ListOffsets(cursor) => {
                let listing = offsets::list(&store.metadata(), &cursor, LISTING_LEN);
                return Ok(Some(Reply::Offsets(listing)));
            }
            Request::Report => return Ok(Some(Reply::Report(self.report(now)))),
            Request::Close => {
                store.close();
                self.closers.push(caller);
            }
        }
        Ok(None)
    }

    fn introduce(&mut self, queue: QueueId, now: Instant) -> Result<(), WriteError> {
        match self.registrar {
            Some(_) => Ok(()),
            None => (self.appends).introduce(&mut self.store, &self.catalog, queue, now),
        }
    }

    /// Returns whether it ends leases, which is saved with them.
    fn commit_offset(
        &mut self,
        queue: QueueId,
        group: &Arc<str>,
        offset: QueueOffset,
        now: Instant,
    ) -> Result<bool, WriteError> {
        let offset = offset.min(self.store.bounds(queue).end);
        offsets::commit(&mut self.store, queue, group, offset, now)?;
        Ok(self.reads.leases.restart(queue, group, offset))
    }

    /// Gives the reply if all offsets have committed, and else has it sent when they do.
    fn acknowledge_offsets(
        &mut self,
        caller: Caller,
        ends_leases: bool,
        now: Instant,
    ) -> Option<Reply> {
        if ends_leases {
            self.reads.leases.reply_when_saved(caller, Reply::Done);
            return None;
        }
        let Some(ticket) = self.store.hurry(now) else {
            return Some(Reply::Done);
        };
        (self.after_offsets).push_back((ticket, AfterOffsets::Acknowledge(caller)));
        None
    }

    /// Does all that is due, and returns when it must be called again at the latest.
    pub fn advance(&mut self, io: &mut dyn Io, replies: &mut Replies) -> Option<Instant> {
        loop {
            let deadline = self.store.advance(io);
            let mut store_has_work = false;
            while let Some(commit) = self.store.next_commit() {
                self.on_commit(&commit, replies);
                store_has_work = true;
            }
            if let Some(registrar) = &mut self.registrar {
                store_has_work |= registrar.advance(&mut self.store, io.now().instant, replies);
            }
            store_has_work |= self.reads.advance(io, &mut self.store, replies);
            store_has_work |=
                (self.reads.leases).advance(&mut self.store, io.now().instant, replies);
            self.errands.collect(&mut self.store, replies);
            if !self.closers.is_empty()
                && let Some(closed) = self.store.closed()
            {
                let reply = || closed.clone().map(|()| Reply::Done).map_err(Into::into);
                replies.extend(self.closers.drain(..).map(|caller| (caller, reply())));
            }
            if !store_has_work {
                return earliest(deadline, self.reads.end_turn(io.now().instant));
            }
        }
    }

    fn on_commit(&mut self, commit: &Commit, replies: &mut Replies) {
        self.appends.on_commit(commit, replies);
        self.reads.leases.on_commit(commit, replies);
        if let Some(registrar) = &mut self.registrar {
            registrar.on_commit(commit, replies);
        }
        while let Some((_, next)) = self.after_offsets.pop_front_if(|(t, _)| commit.covers(t)) {
            match next {
                AfterOffsets::Acknowledge(caller) => {
                    replies.push((
                        caller,
                        commit.end().map(|_| Reply::Done).map_err(Into::into),
                    ));
                }
                AfterOffsets::Read(read) => self.reads.add(read),
            }
        }
        for &queue in commit.queues() {
            self.reads.wake(queue);
        }
    }

    fn report(&self, now: Instant) -> Box<ShardReport> {
        Box::new(ShardReport {
            status: self.store.status(now),
            stored: self.appends.stored(),
            pulled: self.reads.pulled.by_topic(),
            waiting_pulls: self.reads.parked.len(),
        })
    }
}
