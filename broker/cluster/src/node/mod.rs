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
use crate::talk::{Plea, Report, View, Wish};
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
    has_caught_up: bool,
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
            has_caught_up: false,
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
        let own_group = self
            .view
            .group
            .as_ref()
            .filter(|group| group.master == self.own);
        let role = own_group.map_or(Role::Standby, |group| Role::Elected(group.epoch));
        let (standings, mut orders) = (all_in(role, shards), Orders::new());
        self.give_role(role, shards, now, &mut orders);
        let is_linked = |id| {
            (standings.iter().flatten())
                .any(|shard| shard.replicas.iter().any(|replica| replica.id == id))
        };
        (self.met).retain(|&id, (_, met)| now < *met + ACQUAINTANCE || is_linked(id));
        self.reign
            .take_if(|reign| role != Role::Elected(reign.epoch));
        let (wish, dials) = match (role, &standings) {
            (Role::Elected(_), Some(standings)) => {
                (self.lead(standings, now, &mut orders), Dials::new())
            }
            (Role::Elected(_), None) => (None, Dials::new()),
            _ => (None, self.follow(shards, &mut orders)),
        };

        let source = standings
            .as_ref()
            .map(|all| all[0].source)
            .unwrap_or_default();
        let hears_master =
            source.is_streaming && source.id == self.other_master().map(|master| master.id);
        let is_readable = standings
            .as_ref()
            .is_some_and(|all| following::can_serve(all));
        let is_working = hears_master || self.reign.as_ref().is_some_and(Reign::is_working);
        let is_cut_off = !self.has_heard_leader(CUT_OFF_AFTER, now);
        self.has_caught_up |=
            is_readable && (self.view.group.iter()).any(|group| group.in_sync.contains(&self.own));
        let facts = Facts {
            has_caught_up: self.has_caught_up,
            has_master: is_working || (self.view.is_master_up && !is_cut_off),
            takes_writes: self.reign.as_ref().is_some_and(Reign::is_open),
            is_readable,
            is_cut_off,
        };
        let is_settled = standings.is_some() && is_working && dials.is_empty() && wish.is_none();
        let is_going = self.is_leaving || self.reign.as_ref().is_some_and(Reign::is_handing_over);
        let standbys = standings.filter(|_| role == Role::Standby);
        Step {
            is_hurried: is_going || (!is_settled && now < self.changed + HURRY_TIME),
            presence: Presence::in_group(&self.own, &self.view, facts),
            report: Report {
                member: self.own.clone(),
                version: self.view.version,
                heads: standbys.map(|all| all.iter().map(|shard| shard.head).collect()),
                // A master that is stopping hands over by itself, once its writes are done.
                is_fit: shards.iter().all(is_sound) && !(self.is_leaving && role == Role::Standby),
                is_readable: is_readable && !self.is_leaving,
                hears_master,
                wish,
            },
            orders,
            dials,
        }
    }

    fn give_role(&self, role: Role, shards: &[Condition], now: Instant, orders: &mut Orders) {
        let lacks_shards = role != Role::Standby
            && shards.len() < self.cores
            && now < self.changed + SHARDS_PATIENCE
            && matches!(&shards[0], Condition::Open(first) if first.role == Role::Standby);
        match lacks_shards {
            true => orders.push((ShardId(0), Order::AddShards(self.cores))),
            false => following::give_role(role, shards, orders),
        }
    }

    fn lead(&mut self, shards: &[&Standing], now: Instant, orders: &mut Orders) -> Option<Wish> {
        let group = self.view.group.as_ref()?;
        let asked = match &self.plea {
            _ if self.is_leaving => Some(None),
            Some((to, epoch, until)) if *epoch == group.epoch && now < *until => Some(to.clone()),
            _ => None,
        };
        let reign = self.reign.get_or_insert_with(|| Reign::new(group.epoch));
        let met = self.met.values().map(|(member, _)| member);
        let wish = reign.step((self.view.version, group), shards, met, asked, now);
        orders.extend(reign.orders(shards));
        wish
    }

    fn follow(&self, shards: &[Condition], orders: &mut Orders) -> Dials {
        match &self.view.sources[..] {
            [] => following::follow_one(self.other_master(), shards, orders),
            sources => following::follow(
                sources.len(),
                |shard| sources.get(shard)?.as_ref(),
                shards,
                orders,
            ),
        }
    }

    /// The master, unless that is this broker in this life or an earlier one.
    fn other_master(&self) -> Option<&Member> {
        Some(&self.view.group.as_ref()?.master).filter(|master| master.address != self.own.address)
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
        Condition::Open(standing) => {
            !standing.has_failed && !standing.lacks_room && standing.disk_wait < DISK_PATIENCE
        }
    }
}
