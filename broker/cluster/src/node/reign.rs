//! An elected master's care for the in-sync set.
//!
//! It waits for every broker that is in the set or may be. So a broker is waited for before it is
//! proposed, and one that was proposed, in or out, is waited for until the outcome is known.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use ringmq_broker::Order;
use ringmq_engine::{Epoch, Replica, ReplicaId, ShardId, Standing};

use crate::group::{Group, Member};
use crate::talk::Wish;

/// A replica that keeps a frame waiting this long leaves the set, if the set can spare it.
const LATE: Duration = Duration::from_secs(1);
/// It is not waited for again for this long.
const BAN: Duration = Duration::from_secs(3);
/// The members have this long to link to a new master.
const GRACE: Duration = Duration::from_secs(1);
/// A hand-over waits no longer than this for the writes that were accepted.
const DRAIN_PATIENCE: Duration = Duration::from_millis(300);
/// A hand-over whose successor is gone is called off no sooner than this after it began.
const NEWS_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Reign {
    pub epoch: Epoch,
    opened: Option<Instant>,
    /// The version of the group for which `proposed` were.
    version: u64,
    proposed: BTreeSet<ReplicaId>,
    /// As the shards have been told.
    required: BTreeSet<ReplicaId>,
    banned: BTreeMap<ReplicaId, Instant>,
    handing_over: Option<Instant>,
    has_successor: bool,
    is_open: bool,
    /// In the first step of a hand-over, the shards still take the writes that are on their way to them.
    are_shards_open: bool,
    is_stalled: bool,
}

impl Reign {
    pub fn new(epoch: Epoch) -> Self {
        Self {
            epoch,
            opened: None,
            version: 0,
            proposed: BTreeSet::new(),
            required: BTreeSet::new(),
            banned: BTreeMap::new(),
            handing_over: None,
            has_successor: false,
            is_open: false,
            are_shards_open: false,
            is_stalled: true,
        }
    }

    pub fn has_successor(&self) -> bool {
        self.has_successor
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn is_handing_over(&self) -> bool {
        self.handing_over.is_some() || (self.are_shards_open && !self.is_open)
    }

    /// Whether it takes writes, and commits them.
    pub fn is_working(&self) -> bool {
        self.is_open && !self.is_stalled
    }

    /// `asked` is whether it is to hand over, and to whom.
    pub fn step<'a>(
        &mut self,
        (version, group): (u64, &'a Group),
        shards: &[&Standing],
        met: impl Iterator<Item = &'a Member>,
        asked: Option<Option<String>>,
        now: Instant,
    ) -> Option<Wish> {
        if std::mem::replace(&mut self.version, version) != version {
            self.proposed.clear();
        }
        let change = self.keep_set(group, shards, met, now);
        self.keep_open(group, shards, asked, now).or(change)
    }

    /// Decides whom to wait for, and gives the change of the set to ask for.
    fn keep_set<'a>(
        &mut self,
        group: &'a Group,
        shards: &[&Standing],
        met: impl Iterator<Item = &'a Member>,
        now: Instant,
    ) -> Option<Wish> {
        let has_spare = slaves(group).any(|member| is_sound(shards, member));
        let replicas = shards.iter().flat_map(|shard| &shard.replicas);
        for late in replicas.filter(|replica| {
            replica.overdue >= LATE && has_spare && self.required.contains(&replica.id)
        }) {
            self.banned.insert(late.id, now + BAN);
        }
        self.banned.retain(|_, until| now < *until);
        let candidates = Vec::from_iter(met.filter(|member| {
            !group.in_sync.contains(member)
                && in_all(shards, member, |replica| replica.is_near)
                && !(has_spare && self.banned.contains_key(&member.id))
        }));
        let joining = candidates.iter().copied().filter(|member| {
            self.required.contains(&member.id)
                && in_all(shards, member, |replica| replica.holds_committed)
        });
        let is_new = now < *self.opened.get_or_insert(now) + GRACE;
        let has_restarted =
            |member: &Member| candidates.iter().any(|new| new.address == member.address);
        let staying = slaves(group)
            .filter(|member| is_sound(shards, member) || (is_new && !has_restarted(member)));

        let mut wanted = Vec::from_iter(staying.chain(joining).chain([&group.master]).cloned());
        wanted.sort();
        wanted.dedup_by(|a, b| a.address == b.address);
        if wanted.len() < 2 || !wanted.contains(&group.master) {
            wanted.clone_from(&group.in_sync);
        }
        // Only a new version shows that an earlier proposal can no longer come true.
        let must_propose = wanted != group.in_sync || !self.proposed.is_empty();
        (self.proposed).extend(
            wanted
                .iter()
                .filter(|_| must_propose)
                .map(|member| member.id),
        );

        let waited_for = slaves(group).chain(candidates).map(|member| member.id);
        self.required = waited_for.chain(self.proposed.iter().copied()).collect();
        self.required.remove(&group.master.id);
        must_propose.then_some(Wish::InSync(wanted))
    }

    /// Decides whether to take requests, and gives the hand-over to ask for.
    fn keep_open(
        &mut self,
        group: &Group,
        shards: &[&Standing],
        asked: Option<Option<String>>,
        now: Instant,
    ) -> Option<Wish> {
        let may_succeed = |member: &Member| {
            asked
                .iter()
                .flatten()
                .all(|address| *address == member.address)
        };
        self.has_successor =
            slaves(group).any(|member| may_succeed(member) && is_sound(shards, member));
        self.is_stalled = !slaves(group).all(|member| is_sound(shards, member));
        // A successor that hears of its election first drops its links, and so seems to be gone.
        let may_be_replaced = self
            .handing_over
            .is_some_and(|since| now < since + NEWS_PATIENCE);
        let asked = asked.filter(|_| self.has_successor || may_be_replaced);
        let (was_open, was_shut_since) = (self.is_open, self.handing_over);
        self.handing_over = (asked.is_some() && !was_open).then(|| was_shut_since.unwrap_or(now));
        // Until every shard has committed, the catalog may lack topics and a member may lack shards.
        self.is_open = asked.is_none()
            && group.in_sync.len() >= 2
            && shards.iter().all(|shard| shard.is_readable);
        self.are_shards_open = self.is_open || (was_open && asked.is_some());
        let is_drained =
            |since| shards.iter().all(|shard| shard.is_drained) || now >= since + DRAIN_PATIENCE;
        asked
            .filter(|_| was_shut_since.is_some_and(is_drained))
            .map(Wish::HandOver)
    }

    pub fn orders(&self, shards: &[&Standing]) -> impl Iterator<Item = (ShardId, Order)> {
        (0..=u8::MAX).take(shards.len()).map(|shard| {
            let replicas = self.required.iter().copied().collect();
            (
                ShardId(shard),
                Order::Require {
                    replicas,
                    is_open: self.are_shards_open,
                },
            )
        })
    }
}

fn slaves(group: &Group) -> impl Iterator<Item = &Member> {
    group
        .in_sync
        .iter()
        .filter(|member| **member != group.master)
}

/// Whether the member is linked to every shard, and `holds` there.
fn in_all(shards: &[&Standing], member: &Member, holds: fn(&Replica) -> bool) -> bool {
    (shards.iter()).all(|shard| {
        shard
            .replicas
            .iter()
            .any(|replica| replica.id == member.id && holds(replica))
    })
}

fn is_sound(shards: &[&Standing], member: &Member) -> bool {
    in_all(shards, member, |replica| replica.overdue < LATE)
}
