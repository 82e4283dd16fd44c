//! One broker's part in failover: it gives its shards the role that the controllers have given it,
//! and reports how they stand.

pub(crate) mod following;
mod presence;
mod reign;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ringmq_broker::{Condition, Order};
use ringmq_engine::{Epoch, ReplicaId, Role, ShardId, Standing};

use crate::group::Member;
use crate::talk::{Plea, Report, View};
use following::{Dials, Orders};
use presence::Facts;
pub use presence::{Elected, Presence};
use reign::Reign;

/// A disk that takes longer than this over one write has hung.
const DISK_PATIENCE: Duration = Duration::from_secs(5);
/// A new master waits no longer than this for a shard on each of its cores.
const SHARDS_PATIENCE: Duration = Duration::from_millis(500);
/// A view that is not the leader's counts once the leader's is this old.
const LEADER_PATIENCE: Duration = Duration::from_millis(500);
/// With no word from a leader for this long, what it knows may be out of date.
const CUT_OFF_AFTER: Duration = Duration::from_secs(2);
/// After a change of the group, steps come quickly for no longer than this.
const HURRY_TIME: Duration = Duration::from_secs(2);
/// How long it remembers a broker that has asked for a link and has none.
const ACQUAINTANCE: Duration = Duration::from_secs(10);

pub struct Node {
    own: Member,
    cores: usize,
    view: View,
    changed: Instant,
    leader_heard: Option<Instant>,
    met: BTreeMap<ReplicaId, (Member, Instant)>,
    reign: Option<Reign>,
    is_leaving: bool,
    /// To whom an operator has lately asked the master of an epoch to hand over.
    plea: Option<(Option<String>, Epoch, Instant)>,
}

/// What to do now. The orders must have been carried out before the shards are looked at again.
pub struct Step {
    pub orders: Orders,
    /// The links that are missing.
    pub dials: Dials,
    pub report: Report,
    pub presence: Presence,
    /// Whether the next step should come soon.
    pub is_hurried: bool,
}

impl Node {
    pub fn new(own: Member, cores: usize, now: Instant) -> Self {
        Self {
            own,
            cores,
            view: View::default(),
            changed: now,
            leader_heard: None,
            met: BTreeMap::new(),
            reign: None,
            is_leaving: false,
            plea: None,
        }
    }

    /// Returns whether the group has changed.
    pub fn hear(&mut self, view: View, now: Instant) -> bool {
        let has_changed = view.version > self.view.version;
        if view.is_from_leader && view.version >= self.view.version {
            self.leader_heard = Some(now);
        }
        if let (Some(Plea::HandOver(to)), Some(group)) = (&view.plea, &view.group) {
            self.plea = Some((to.clone(), group.epoch, now + LEADER_PATIENCE));
        }
        let is_best = view.is_from_leader || !self.has_heard_leader(LEADER_PATIENCE, now);
        if has_changed {
            self.changed = now;
        }
        if has_changed || (is_best && view.version == self.view.version) {
            self.view = view;
        }
        has_changed
    }

    /// A broker has asked for a link.
    pub fn meet(&mut self, member: Member, now: Instant) {
        self.met.insert(member.id, (member, now));
    }

    /// The process is about to stop: it hands over, and is not elected.
    pub fn leave(&mut self) {
        self.is_leaving = true;
    }

    /// Whether stopping now would leave the group without a master that it could have.
    pub fn must_hand_over(&self) -> bool {
        self.reign.as_ref().is_some_and(Reign::has_successor)
    }

    fn has_heard_leader(&self, within: Duration, now: Instant) -> bool {
        self.leader_heard.is_some_and(|heard| now < heard + within)
    }

    pub fn step(&mut self, shards: &[Condition], now: Instant) -> Step {
        let group = self.view.group.as_ref();
        let own_group = group.filter(|group| group.master == self.own);
        let role = own_group.map_or(Role::Standby, |group| Role::Elected(group.epoch));
        let standings = all_in(role, shards);
        let (mut orders, mut dials, mut wish) = (Orders::new(), Dials::new(), None);

        let is_adding = own_group.is_some()
            && shards.len() < self.cores
            && now < self.changed + SHARDS_PATIENCE
            && matches!(&shards[0], Condition::Open(first) if first.role == Role::Standby);
        if is_adding {
            orders.push((ShardId(0), Order::AddShards(self.cores)));
        } else {
            following::give_role(role, shards, &mut orders);
        }

        let linked = |id: &ReplicaId| {
            standings
                .iter()
                .flatten()
                .any(|s| s.replicas.iter().any(|r| r.id == *id))
        };
        self.met
            .retain(|id, (_, met)| now < *met + ACQUAINTANCE || linked(id));
        self.reign
            .take_if(|reign| own_group.is_none_or(|group| group.epoch != reign.epoch));
        let master = group
            .map(|group| &group.master)
            .filter(|master| master.address != self.own.address);
        if let Some(group) = own_group {
            let reign = self.reign.get_or_insert_with(|| Reign::new(group.epoch));
            let asked = match &self.plea {
                _ if self.is_leaving => Some(None),
                Some((to, epoch, until)) if *epoch == group.epoch && now < *until => {
                    Some(to.clone())
                }
                _ => None,
            };
            if let Some(standings) = &standings {
                let met = self.met.values().map(|(member, _)| member);
                wish = reign.step((self.view.version, group), standings, met, asked, now);
                orders.extend(reign.orders(standings));
            }
        } else if self.view.sources.is_empty() {
            dials = following::follow_one(master, shards, &mut orders);
        } else {
            let (sources, count) = (&self.view.sources, self.view.sources.len());
            dials = following::follow(
                count,
                |shard| sources.get(shard)?.as_ref(),
                shards,
                &mut orders,
            );
        }

        let first = standings.as_ref().map(|all| all[0]);
        let hears_master = first.is_some_and(|first| {
            first.source.is_streaming && first.source.id == master.map(|m| m.id)
        });
        let is_readable = standings
            .as_ref()
            .is_some_and(|all| following::can_serve(all));
        let is_working = hears_master || self.reign.as_ref().is_some_and(Reign::is_working);
        let is_cut_off = !self.has_heard_leader(CUT_OFF_AFTER, now);
        let facts = Facts {
            has_master: is_working || (self.view.is_master_up && !is_cut_off),
            takes_writes: self.reign.as_ref().is_some_and(Reign::is_open),
            is_readable,
            is_cut_off,
        };
        Step {
            is_hurried: self.reign.as_ref().is_some_and(Reign::is_handing_over)
                || (self.is_leaving || wish.is_some() || now < self.changed + HURRY_TIME)
                    && (standings.is_none()
                        || !is_working
                        || !dials.is_empty()
                        || wish.is_some()
                        || self.is_leaving),
            presence: Presence::in_group(&self.own, &self.view, facts),
            report: Report {
                member: self.own.clone(),
                version: self.view.version,
                heads: (standings.filter(|_| role == Role::Standby))
                    .map(|all| all.iter().map(|s| s.head).collect()),
                is_fit: shards.iter().all(is_sound) && (!self.is_leaving || own_group.is_some()),
                is_readable: is_readable && !self.is_leaving,
                hears_master,
                wish,
            },
            orders,
            dials,
        }
    }
}

/// `None` unless every shard is open in this role.
pub(crate) fn all_in(role: Role, shards: &[Condition]) -> Option<Vec<&Standing>> {
    let standings = shards.iter().map(|shard| match shard {
        Condition::Open(standing) if standing.role == role => Some(standing),
        _ => None,
    });
    standings.collect()
}

fn is_sound(shard: &Condition) -> bool {
    match shard {
        Condition::Unused => true,
        Condition::Opening { waited, trouble } => *waited < DISK_PATIENCE && trouble.is_none(),
        Condition::Open(standing) => !standing.has_failed && standing.disk_wait < DISK_PATIENCE,
    }
}
