//! Consuming with an acknowledgement for each message, for any protocol.
//!
//! Ledgers change in memory, and what has changed is saved in one frame at a time, so the log always
//! holds a state that a ledger once had. A request is answered when its change has committed.

mod ledger;
mod lend;
pub(crate) mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use ringmq_engine::{Commit, Note, QueueId, QueueOffset, Store, Ticket, Unread, WriteError};
use ringmq_io::UnixMillis;

use crate::offsets;
use crate::request::{Borrow, Borrowed, Caller, Extension, Refusal, Replies, Reply};
use ledger::{Lease, Ledger};
use lend::Lending;
use stored::Part;

/// No further ledger joins a frame that has this many puts and deletes.
const EDITS_PER_FRAME: usize = 4096;

type LedgerKey = (QueueId, Arc<str>);

#[derive(Default)]
pub(crate) struct Leases {
    ledgers: BTreeMap<LedgerKey, Ledger>,
    /// The leases in all of them.
    count: usize,
    changed: BTreeSet<LedgerKey>,
    /// Whether anything has happened since the last attempt to save.
    wants_saving: bool,
    /// The replies that wait for what has `changed`.
    waiting: Vec<(Caller, Reply)>,
    saving: Option<Saving>,
}

struct Saving {
    ticket: Ticket,
    ledgers: Vec<(LedgerKey, BTreeSet<QueueOffset>)>,
    waiting: Vec<(Caller, Reply)>,
}

impl Leases {
    pub fn load(store: &Store) -> Self {
        let mut leases = Self::default();
        for (queue, group, part) in stored::all(&store.metadata()) {
            let ledger = leases.ledgers.entry((queue, group.into())).or_default();
            match part {
                Part::Next(next) => ledger.next = next,
                Part::Lease(offset, lease) => ledger.set(offset, Some(lease)),
            }
            ledger.unsaved.clear();
        }
        for ((queue, group), ledger) in &mut leases.ledgers {
            // The crash may have come between an offset's commit and the end of the ledger.
            let offset = offsets::get(store, *queue, group).filter(|&at| at != ledger.floor());
            let bounds = offset.map_or(store.bounds(*queue), |offset| offset..offset);
            let next = ledger.next;
            ledger.keep_within(bounds.start, bounds.end);
            leases.count += ledger.len();
            if ledger.next != next || !ledger.unsaved.is_empty() {
                leases.changed.insert((*queue, group.clone()));
            }
        }
        leases.wants_saving = true;
        leases
    }

    /// Also gives the work that it took, as bytes checksummed.
    pub fn lend(
        &mut self,
        store: &Store,
        asked: &Borrow,
        now: UnixMillis,
    ) -> Result<(Borrowed, usize), Unread> {
        let mut lending = Lending {
            store,
            asked,
            now,
            room: asked.limit,
            shard_leases: self.count,
            result: Borrowed {
                until: now + asked.time,
                ..Borrowed::default()
            },
            cost: 0,
        };
        let mut error = None;
        for &queue in &asked.queues {
            match self.lend_from(queue, &mut lending) {
                Ok(time) => lending.result.expect_more_at(time),
                Err(cold @ Unread::Cold(_)) if lending.cost == 0 => return Err(cold),
                Err(Unread::Cold(_)) => lending.result.expect_more_at(Some(now)),
                // Damage in one queue must not stop the others.
                Err(damage) => error = Some(damage),
            }
        }
        match error {
            Some(error) if lending.cost == 0 => Err(error),
            _ => Ok((lending.result, lending.cost)),
        }
    }

    fn lend_from(
        &mut self,
        queue: QueueId,
        lending: &mut Lending,
    ) -> Result<Option<UnixMillis>, Unread> {
        let Lending { store, asked, .. } = *lending;
        let ledger = self.open(store, queue, asked)?;
        let (next, before) = (ledger.next, ledger.len());
        let lent = lending.lend(queue, ledger);
        ledger.add_bell(&asked.bell);
        lending.result.left += store.bounds(queue).end - ledger.next;
        let (after, is_same) = (
            ledger.len(),
            ledger.next == next && ledger.unsaved.is_empty(),
        );
        if mem::take(&mut ledger.is_retired) || !is_same {
            self.touch((queue, asked.group.clone()));
        }
        self.count = self.count + after - before;
        lent
    }

    fn open(
        &mut self,
        store: &Store,
        queue: QueueId,
        asked: &Borrow,
    ) -> Result<&mut Ledger, Unread> {
        let key = (queue, asked.group.clone());
        if !self.ledgers.contains_key(&key) {
            let next = match offsets::get(store, queue, &asked.group) {
                Some(offset) => offset,
                None if asked.from_first || offsets::is_young(store, queue)? => QueueOffset(0),
                None => store.bounds(queue).end,
            };
            self.ledgers.entry(key.clone()).or_default().next = next;
            self.touch(key.clone());
        }
        Ok(self.ledgers.entry(key).or_default())
    }

    fn touch(&mut self, key: LedgerKey) {
        self.changed.insert(key);
        self.wants_saving = true;
    }

    /// Ends the leases of messages, or changes when they run out.
    pub fn settle(
        &mut self,
        key: LedgerKey,
        offsets: &[QueueOffset],
        extension: Option<Extension>,
    ) -> Result<(), Refusal> {
        let ledger = self.ledgers.get_mut(&key).ok_or(Refusal::NotLent)?;
        // Whoever has done with a message may say so, and more than once.
        let is_valid = |&offset: &QueueOffset| match extension {
            None => offset < ledger.next,
            Some(Extension { from, .. }) => {
                ledger.get(offset).is_some_and(|lease| lease.until == from)
            }
        };
        if !offsets.iter().all(is_valid) {
            return Err(Refusal::NotLent);
        }
        self.count -= ledger.len();
        for &offset in offsets {
            let extended = ledger.get(offset).zip(extension);
            ledger.set(
                offset,
                extended.map(|(lease, Extension { to, .. })| Lease { until: to, ..lease }),
            );
        }
        self.count += ledger.len();
        if extension.is_some() || ledger.awaits_returns {
            ledger.ring();
        }
        self.touch(key);
        Ok(())
    }

    /// The group's offset has been set from outside, which ends all its leases in the queue.
    /// Returns whether that has yet to be saved.
    pub fn restart(&mut self, queue: QueueId, group: &Arc<str>, offset: QueueOffset) -> bool {
        if self.ledgers.is_empty() {
            return false;
        }
        let key = (queue, group.clone());
        let Some(ledger) = self.ledgers.get_mut(&key) else {
            return false;
        };
        self.count -= ledger.len();
        ledger.keep_within(offset, offset);
        ledger.ring();
        let is_unsaved = !mem::replace(&mut ledger.is_retired, true)
            || self.saving.is_some()
            || self.changed.contains(&key);
        if is_unsaved {
            self.touch(key);
        }
        is_unsaved
    }

    /// Has the reply sent once all changes so far have committed.
    pub fn reply_when_saved(&mut self, caller: Caller, reply: Reply) {
        self.waiting.push((caller, reply));
        self.wants_saving = true;
    }

    pub fn into_callers(self) -> impl Iterator<Item = Caller> {
        let saving = self.saving.into_iter().flat_map(|saving| saving.waiting);
        saving.chain(self.waiting).map(|(caller, _)| caller)
    }

    /// Starts to save what has changed. Returns whether the store has new work.
    pub fn advance(&mut self, store: &mut Store, now: Instant, replies: &mut Replies) -> bool {
        if self.saving.is_some() || !mem::take(&mut self.wants_saving) {
            return false;
        }
        let (mut edits, mut keys) = (Vec::new(), Vec::new());
        for key @ (queue, group) in &self.changed {
            if edits.len() >= EDITS_PER_FRAME {
                break;
            }
            stored::save(*queue, group, &self.ledgers[key], &mut edits);
            keys.push(key.clone());
        }
        let notes = edits.iter().map(|(key, value)| match value {
            Some(value) => Note::Put { key, value },
            None => Note::Delete { key },
        });
        let changed = (!edits.is_empty()).then(|| store.change(&Vec::from_iter(notes), now));
        let Some(Ok(())) = changed else {
            answer(
                mem::take(&mut self.waiting),
                changed.unwrap_or(Ok(())),
                replies,
            );
            return false;
        };
        let unsaved = |key: LedgerKey| {
            self.changed.remove(&key);
            let offsets = mem::take(&mut self.ledgers.entry(key.clone()).or_default().unsaved);
            (key, offsets)
        };
        let ledgers = keys.into_iter().map(unsaved).collect();
        self.wants_saving = !self.changed.is_empty();
        self.saving = Some(Saving {
            ticket: store.hurry(now).expect("a change was just made"),
            ledgers,
            waiting: if self.wants_saving {
                Vec::new()
            } else {
                mem::take(&mut self.waiting)
            },
        });
        true
    }

    pub fn on_commit(&mut self, commit: &Commit, replies: &mut Replies) {
        if let Some(saved) = self.saving.take_if(|saving| commit.covers(&saving.ticket)) {
            let result = commit.end().map(drop);
            for (key, offsets) in saved.ledgers.into_iter().filter(|_| result.is_err()) {
                (self.ledgers.entry(key.clone()).or_default().unsaved).extend(offsets);
                self.changed.insert(key);
            }
            if result.is_err() {
                self.wants_saving = false;
                answer(mem::take(&mut self.waiting), result.clone(), replies);
            }
            answer(saved.waiting, result, replies);
        }
        if self.ledgers.is_empty() {
            return;
        }
        for &queue in commit.queues() {
            let later = self.ledgers.range_mut((queue, Arc::default())..);
            for (_, ledger) in later.take_while(|((other, _), _)| *other == queue) {
                ledger.ring();
            }
        }
    }
}

fn answer(waiting: Vec<(Caller, Reply)>, saved: Result<(), WriteError>, replies: &mut Replies) {
    let reply = |(caller, reply)| (caller, saved.clone().map(|()| reply).map_err(Into::into));
    replies.extend(waiting.into_iter().map(reply));
}
