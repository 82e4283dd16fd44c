//! What one controller knows of one group's brokers, and the change that it would make.
//!
//! Every controller hears every broker, so a new leader can act at once. A change is made only if
//! the group still has the version that it was decided on. Timing therefore decides only when a
//! master is replaced, and never whether that is safe.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ringmq_engine::Epoch;

use crate::election::{self, Outcome};
use crate::group::{Group, Member};
use crate::talk::{Plea, Report, View, Wish};

/// A broker is up while it has been heard this recently.
const UP: Duration = Duration::from_millis(500);
/// A master that its replicas still hear, or that has only paused, gets this long.
const MASTER_PATIENCE: Duration = Duration::from_millis(1500);
/// A new group of two waits this long for a third broker, which may be the one with the data.
const FOUNDING_PATIENCE: Duration = Duration::from_secs(3);
const PLEA_TIME: Duration = Duration::from_secs(2);
const FORGET_AFTER: Duration = Duration::from_hours(1);
const MAX_BROKERS: usize = 64;

pub struct Controller {
    /// By address.
    heard: BTreeMap<String, (Report, Instant)>,
    /// Silence counts only from here on: before, it may have been this process that was paused.
    listening_since: Instant,
    last_heard: Instant,
    /// When this controller was last seen not to lead.
    led_since: Instant,
    /// With the epoch that it is to end.
    plea: Option<(Plea, Epoch, Instant)>,
}

impl Controller {
    pub fn new(now: Instant) -> Self {
        Self {
            heard: BTreeMap::new(),
            listening_since: now,
            last_heard: now,
            led_since: now,
            plea: None,
        }
    }

    pub fn hear(&mut self, report: Report, now: Instant) {
        if now > std::mem::replace(&mut self.last_heard, now) + UP {
            self.listening_since = now;
        }
        self.heard
            .retain(|_, (_, heard)| now < *heard + FORGET_AFTER);
        if self.heard.len() < MAX_BROKERS || self.heard.contains_key(&report.member.address) {
            self.heard
                .insert(report.member.address.clone(), (report, now));
        }
    }

    pub fn plead(&mut self, plea: Plea, epoch: Epoch, now: Instant) {
        self.plea = Some((plea, epoch, now + PLEA_TIME));
    }

    pub fn follows(&mut self, now: Instant) {
        self.led_since = now;
    }

    pub fn is_forgotten(&self, now: Instant) -> bool {
        now > self.last_heard + FORGET_AFTER
    }

    pub fn up(&self, now: Instant) -> Vec<&Report> {
        let recent = self.heard.values().filter(|(_, heard)| now < *heard + UP);
        recent.map(|(report, _)| report).collect()
    }

    /// For the broker with this address.
    pub fn view(&self, address: &str, version: u64, group: Option<&Group>, now: Instant) -> View {
        let serves = |(report, heard): &(Report, Instant)| {
            report.is_readable && now < *heard + MASTER_PATIENCE
        };
        let sources = match self.vacancy(version, group, now) {
            Some(Outcome::Level(first, sources)) if first.address == address => sources,
            _ => Vec::new(),
        };
        View {
            version,
            group: group.cloned(),
            is_from_leader: false,
            is_master_up: group.is_some_and(|group| !self.is_master_gone(version, group, now)),
            brokers: (self.heard.iter())
                .map(|(address, heard)| (address.clone(), serves(heard)))
                .collect(),
            sources,
            plea: self.plea(group, now).cloned(),
        }
    }

    /// What should take the place of `group`, if anything.
    pub fn decide(&self, version: u64, group: Option<&Group>, now: Instant) -> Option<Group> {
        let up = self.up(now);
        let epoch = group.map(|group| group.epoch).unwrap_or_default();
        let epoch = Epoch(epoch.max(election::last_epoch(&up)).0.checked_add(1)?);
        if let Some(Plea::Force(address)) = self.plea(group, now) {
            let master = up
                .iter()
                .find(|report| report.member.address == *address)?
                .member
                .clone();
            return Some(Group {
                epoch,
                in_sync: vec![master.clone()],
                master,
            });
        }
        let elect = |master: &Member| {
            let others = group
                .iter()
                .flat_map(|group| &group.in_sync)
                .filter(|m| m.address != master.address);
            let others = Vec::from_iter(others.cloned());
            // Leaving out those that are gone saves the new master a wait.
            let mut in_sync = others.clone();
            in_sync.retain(|member| {
                up.iter()
                    .any(|report| report.member == *member && report.is_fit)
            });
            if in_sync.is_empty() {
                in_sync = others;
            }
            in_sync.push(master.clone());
            in_sync.sort();
            Group {
                epoch,
                master: master.clone(),
                in_sync,
            }
        };
        if let Some(Outcome::Elect(master)) = self.vacancy(version, group, now) {
            return Some(elect(master));
        }
        let group = group?;
        let (report, _) = self.heard.get(&group.master.address)?;
        match (report.wish.as_ref())
            .filter(|_| report.member == group.master && report.version == version)?
        {
            Wish::HandOver(wanted) => election::successor(group, &up, wanted.as_deref()).map(elect),
            Wish::InSync(in_sync) => {
                let is_safe = in_sync.contains(&group.master)
                    && (in_sync.len() >= 2 || group.in_sync.len() < 2);
                is_safe.then(|| Group {
                    in_sync: in_sync.clone(),
                    ..group.clone()
                })
            }
        }
    }

    fn plea(&self, group: Option<&Group>, now: Instant) -> Option<&Plea> {
        let (plea, epoch, until) = self.plea.as_ref()?;
        (*epoch == group.map(|group| group.epoch).unwrap_or_default() && now < *until)
            .then_some(plea)
    }

    /// What to do about a master that is missing or unfit, if there is a way.
    fn vacancy(&self, version: u64, group: Option<&Group>, now: Instant) -> Option<Outcome<'_>> {
        let up = self.up(now);
        let Some(group) = group else {
            let has_waited = now >= self.listening_since.max(self.led_since) + FOUNDING_PATIENCE;
            return (up.len() > 2 || (up.len() == 2 && has_waited))
                .then(|| election::founder(&up))?;
        };
        let is_unfit = up
            .iter()
            .any(|report| report.member == group.master && !report.is_fit);
        if !is_unfit && !self.is_master_gone(version, group, now) {
            return None;
        }
        (election::successor(group, &up, None).map(Outcome::Elect))
            .or_else(|| election::among_restarted(group, version, &up))
    }

    fn is_master_gone(&self, version: u64, group: &Group, now: Instant) -> bool {
        let mut since = self.listening_since;
        match self.heard.get(&group.master.address) {
            Some((report, heard)) if report.member == group.master => since = since.max(*heard),
            Some((report, _)) if report.version == version => return true,
            _ => {}
        }
        let is_heard = self.up(now).iter().any(|report| report.hears_master);
        now >= since + if is_heard { MASTER_PATIENCE } else { UP }
    }
}
