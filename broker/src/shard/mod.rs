//! One store, and the requests that wait on it. This file only deals requests and commits out.

mod appends;
mod parked;
mod pull_counts;
mod reads;
mod resets;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ringmq_engine::{Commit, Store, Ticket, WriteError};
use ringmq_io::{Completion, Io, earliest};

use crate::catalog::Catalog;
use crate::catalog::registrar::Registrar;
use crate::offsets;
use crate::request::{Caller, Listing, Query, Replies, Reply, Request, ShardReport};
use appends::Appends;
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
        Self {
            store,
            catalog,
            registrar,
            appends: Appends::default(),
            reads: Reads::default(),
            after_offsets: VecDeque::new(),
            closers: Vec::new(),
        }
    }

    pub fn complete(&mut self, completion: Completion) {
        self.store.complete(completion);
    }

    pub fn handle(&mut self, io: &dyn Io, caller: Caller, request: Request, replies: &mut Replies) {
        if let Some(reply) = self.start(io, caller, request, replies).transpose() {
            replies.push((caller, reply.map_err(Into::into)));
        }
    }

    /// Gives the reply if there is one at once, and if no other part has added it to `replies`.
    fn start(
        &mut self,
        io: &dyn Io,
        caller: Caller,
        request: Request,
        replies: &mut Replies,
    ) -> Result<Option<Reply>, WriteError> {
        let (store, now) = (&mut self.store, io.now().instant);
        match request {
            Request::Append {
                queue,
                kind,
                records,
            } => {
                if self.registrar.is_none() {
                    self.appends.introduce(store, &self.catalog, queue, now)?;
                }
                self.appends
                    .start(store, caller, queue, kind, records, now)?;
            }
            Request::Pull(pull) => {
                if let Some(offset) = pull.commit
                    && !self.reads.resets.is_pending(pull.queue, &pull.group)
                {
                    // Reading must go on when the log takes no writes, and clients commit again.
                    let _ = offsets::commit(store, pull.queue, &pull.group, offset, now);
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
            Request::Abandon => {
                if let Some(open) = self.reads.parked.take(caller) {
                    let open = OpenPull {
                        deadline: now,
                        ..open
                    };
                    self.reads.add(Read::Pull(open));
                }
            }
            Request::CommitOffset {
                queue,
                group,
                offset,
                awaited,
            } => {
                if !self.reads.resets.is_pending(queue, &group) {
                    offsets::commit(store, queue, &group, offset, now)?;
                }
                return Ok(if awaited {
                    self.acknowledge_offsets(caller, now)
                } else {
                    Some(Reply::Done)
                });
            }
            Request::ResetOffset {
                queue,
                group,
                offset,
            } => {
                offsets::commit(store, queue, &group, offset, now)?;
                self.reads.resets.start(queue, group, offset);
                self.reads.wake(queue);
                return Ok(self.acknowledge_offsets(caller, now));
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

    /// Gives the reply if all offsets have committed, and else has it sent when they do.
    fn acknowledge_offsets(&mut self, caller: Caller, now: Instant) -> Option<Reply> {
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
