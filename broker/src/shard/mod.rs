//! One store, and the requests that wait on it. This file only deals requests and commits out.

mod appends;
mod commits;
mod dissolve;
mod errands;
mod parked;
mod pull_counts;
mod pulls;
mod reads;
mod resets;

use std::sync::Arc;
use std::time::Instant;

use ringmq_engine::{Commit, QueueId, Role, Store, WriteError};
use ringmq_io::{Io, earliest};

use crate::catalog::Catalog;
use crate::catalog::registrar::Registrar;
use crate::leases::Leases;
use crate::offsets;
use crate::request::{Caller, Listing, Query, Refusal, Replies, Reply, Request, ShardReport};
use appends::Appends;
use commits::Commits;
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
    commits: Commits,
    closers: Vec<Caller>,
    /// Whether the catalog and the ledgers have been loaded from contents that can be trusted.
    is_readable: bool,
    /// An elected master takes requests only while its cluster says so.
    pub is_shut: bool,
}

impl Shard {
    pub fn new(
        store: Store,
        catalog: Arc<Catalog>,
        registrar: Option<Registrar>,
        now: Instant,
    ) -> Self {
        let mut shard = Self {
            is_shut: matches!(store.role(), Role::Elected(_)),
            is_readable: false,
            store,
            catalog,
            registrar,
            appends: Appends::default(),
            reads: Reads::default(),
            errands: Errands::default(),
            commits: Commits::default(),
            closers: Vec::new(),
        };
        shard.load_once_readable(now);
        shard
    }

    /// The catalog never forgets, so it must not hear of a topic that may yet be taken back.
    fn load_once_readable(&mut self, now: Instant) {
        let (store, catalog) = (&mut self.store, &self.catalog);
        if std::mem::replace(&mut self.is_readable, store.is_readable()) || !self.is_readable {
            return;
        }
        catalog.load(&store.metadata());
        for (queue, _) in (0..).map_while(|index| store.queue(index)) {
            catalog.reserve_id_of(queue);
        }
        if !store.role().is_copy() {
            if let Err(error) = offsets::clamp_all(store, now) {
                tracing::warn!("cannot lower the offsets that are past their queue's end: {error}");
            }
            self.reads.leases = Leases::load(store);
        }
    }

    pub fn store(&mut self) -> &mut Store {
        &mut self.store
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
            Request::Report | Request::Close | Request::Abandon => {}
            _ if self.is_shut || !self.is_readable => return Err(Refusal::NotReady),
            Request::Borrow(_)
            | Request::Return { .. }
            | Request::ResetOffset { .. }
            | Request::Change(_)
                if store.role().is_copy() =>
            {
                return Err(WriteError::NotMaster.into());
            }
            _ => {}
        }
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
            Request::Settle(settlement) => self.errands.settle(store, caller, settlement, now)?,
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
            Request::Pull(mut pull) => {
                if let Some(rivals) = pull.rivals.as_mut().filter(|_| store.role().is_copy()) {
                    // Only the master can make dead letters, so the consumer waits and is sent there.
                    (rivals.are_passed, pull.far_behind) = (false, None);
                }
                if let Some(offset) = pull.commit {
                    // Reading must go on when the log takes no writes, and clients commit again.
                    let _ = commits::commit(
                        store,
                        &mut self.reads,
                        pull.queue,
                        &pull.group,
                        offset,
                        now,
                    );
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
                let saved = commits::commit(store, &mut self.reads, queue, &group, offset, now)?;
                return Ok(match awaited {
                    true => (self.commits).acknowledge(store, &mut self.reads, caller, saved, now),
                    false => Some(Reply::Done),
                });
            }
            Request::ResetOffset {
                queue,
                group,
                offset,
                is_online,
            } => {
                let reads = &mut self.reads;
                reads.resets.take(queue, &group);
                let saved = commits::commit(store, reads, queue, &group, offset, now)?;
                if is_online {
                    reads.resets.start(queue, group, offset);
                    reads.wake(queue);
                }
                return Ok(self.commits.acknowledge(store, reads, caller, saved, now));
            }
            Request::Query(queue, query @ Query::GroupOffset(_)) => {
                let read = Read::Query(caller, queue, query);
                (self.commits).read_after_all(store, &mut self.reads, read, now);
            }
            Request::Query(queue, query) => self.reads.add(Read::Query(caller, queue, query)),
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
            Request::Steer(_) => unreachable!("its seat takes these"),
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

    /// Does all that is due, and returns when it must be called again at the latest.
    pub fn advance(&mut self, io: &mut dyn Io, replies: &mut Replies) -> Option<Instant> {
        loop {
            let deadline = self.store.advance(io);
            self.load_once_readable(io.now().instant);
            let mut store_has_work = false;
            while let Some(commit) = self.store.next_commit() {
                self.on_commit(&commit, replies);
                store_has_work = true;
            }
            if let Some(registrar) = &mut self.registrar {
                store_has_work |= registrar.advance(&mut self.store, io.now().instant, replies);
            }
            if !self.is_readable {
                self.reads.refuse_all(&Refusal::NotReady, replies);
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
        self.commits.on_commit(commit, &mut self.reads, replies);
        for &queue in commit.queues() {
            self.reads.wake(queue);
        }
        if self.is_readable && self.store.role().is_copy() {
            commit
                .copied_values()
                .for_each(|(key, value)| self.catalog.take_in(key, value));
            self.reads.unlogged.clear();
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
