//! Makes changes to the catalog, in shard 0. Each is synced, in every flush mode, before anyone
//! can use it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ahash::AHashSet;
use ringmq_engine::{Commit, LogPosition, ShardId, Store, Ticket};

use super::{Catalog, Entry, Group, GroupSettings, MAX_QUEUES, Topic};
use crate::request::{Caller, Change, Refusal, Replies, Reply};

pub(crate) struct Registrar {
    catalog: Arc<Catalog>,
    /// New queues go to the first so many shards.
    shards: usize,
    /// Changes that wait for an earlier one to the same name.
    queued: Vec<(Caller, Change)>,
    busy_names: AHashSet<Arc<str>>,
    committing: VecDeque<(Ticket, Pending)>,
    syncing: VecDeque<(LogPosition, Pending)>,
}

struct Pending {
    caller: Caller,
    name: Arc<str>,
    entry: Entry,
}

impl Registrar {
    pub fn new(catalog: Arc<Catalog>, shards: usize) -> Self {
        Self {
            catalog,
            shards,
            queued: Vec::new(),
            busy_names: AHashSet::new(),
            committing: VecDeque::new(),
            syncing: VecDeque::new(),
        }
    }

    pub fn change(
        &mut self,
        store: &mut Store,
        caller: Caller,
        change: Change,
        now: Instant,
        replies: &mut Replies,
    ) {
        let name = change.name().clone();
        if self.busy_names.contains(&name) {
            return self.queued.push((caller, change));
        }
        let entry = match self.entry_for(change) {
            Ok(Some(entry)) => entry,
            Ok(None) => return replies.push((caller, Ok(Reply::Done))),
            Err(refusal) => return replies.push((caller, Err(refusal))),
        };
        if let Err(error) = store.put(&entry.key(), &entry.value(), now) {
            return replies.push((caller, Err(error.into())));
        }
        let ticket = store.hurry(now).expect("a change was just made");
        self.busy_names.insert(name.clone());
        (self.committing).push_back((
            ticket,
            Pending {
                caller,
                name,
                entry,
            },
        ));
    }

    /// What to log, unless the catalog says so already.
    fn entry_for(&self, change: Change) -> Result<Option<Entry>, Refusal> {
        let (name, settings, old) = match change {
            Change::EnsureGroup(name) => {
                let is_new = self.catalog.group(&name).is_none();
                return Ok(is_new.then(|| self.changed_group(name, |_| {})));
            }
            Change::SetGroup(name, new) => {
                return Ok(Some(self.changed_group(name, |settings| {
                    let popped_topics = std::mem::take(&mut settings.popped_topics);
                    *settings = GroupSettings {
                        popped_topics,
                        ..new
                    };
                })));
            }
            Change::SetPopping(name, topic, share) => {
                return Ok(Some(self.changed_group(name, |settings| {
                    settings.popped_topics.remove(&topic);
                    settings
                        .popped_topics
                        .extend(share.map(|share| (topic, share)));
                })));
            }
            Change::EnsureTopic(name, _) if self.catalog.topic(&name).is_some() => return Ok(None),
            Change::EnsureTopic(name, settings) | Change::SetTopic(name, settings) => {
                let old = self.catalog.topic(&name);
                (name, settings, old)
            }
        };
        let queues = settings.read_queues.max(settings.write_queues);
        if queues > MAX_QUEUES {
            return Err(Refusal::TooManyQueues(MAX_QUEUES));
        }
        let (id, revision, mut shards) = match old {
            Some(old) if old.settings == settings => return Ok(None),
            Some(old) => (old.id, old.revision + 1, old.shards.clone()),
            None => (self.catalog.new_topic_id(), 0, Vec::new()),
        };
        // Topics start on different shards, so that those with one queue spread too.
        let place = |index: usize| ShardId(((id.0 as usize + index) % self.shards) as u8);
        shards.extend((shards.len()..queues as usize).map(place));
        let topic = Topic {
            id,
            name,
            revision,
            settings,
            shards,
        };
        Ok(Some(Entry::Topic(Arc::new(topic))))
    }

    fn changed_group(&self, name: Arc<str>, change: impl FnOnce(&mut GroupSettings)) -> Entry {
        let old = self.catalog.group(&name);
        let mut settings = old.map(|old| old.settings.clone()).unwrap_or_default();
        change(&mut settings);
        Entry::Group(Arc::new(Group { name, settings }))
    }

    pub fn on_commit(&mut self, commit: &Commit, replies: &mut Replies) {
        while let Some((_, pending)) = self.committing.pop_front_if(|(t, _)| commit.covers(t)) {
            match commit.end() {
                Ok(end) => self.syncing.push_back((end, pending)),
                Err(error) => self.finish(pending, Err(error.into()), replies),
            }
        }
    }

    /// Publishes what has become durable. Returns whether the store has new work.
    pub fn advance(&mut self, store: &mut Store, now: Instant, replies: &mut Replies) -> bool {
        let waiting = self.syncing.len();
        while let Some((end, _)) = self.syncing.front()
            && let synced @ (Ok(true) | Err(_)) = store.sync_to(*end)
            && let Some((_, pending)) = self.syncing.pop_front()
        {
            self.finish(pending, synced.map(drop).map_err(Refusal::from), replies);
        }
        let is_free = |(_, change): &mut (_, Change)| !self.busy_names.contains(change.name());
        let free: Vec<_> = self.queued.extract_if(.., is_free).collect();
        // The next in line has just asked for its sync.
        let has_work = !free.is_empty() || self.syncing.len() < waiting;
        for (caller, change) in free {
            self.change(store, caller, change, now, replies);
        }
        has_work
    }

    pub fn into_callers(self) -> impl Iterator<Item = Caller> {
        let committing = self
            .committing
            .into_iter()
            .map(|(_, pending)| pending.caller);
        let syncing = self.syncing.into_iter().map(|(_, pending)| pending.caller);
        committing
            .chain(syncing)
            .chain(self.queued.into_iter().map(|(caller, _)| caller))
    }

    fn finish(&mut self, pending: Pending, result: Result<(), Refusal>, replies: &mut Replies) {
        if result.is_ok() {
            self.catalog.publish(pending.entry);
        }
        self.busy_names.remove(&pending.name);
        replies.push((pending.caller, result.map(|()| Reply::Done)));
    }
}
