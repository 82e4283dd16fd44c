//! Consensus as its users see it: a register that only a majority can swap, and of whose changes
//! each voter hears late. A swap may take effect long after it was asked for, or never.

use std::time::Duration;

use fastrand::Rng;
use ringmq_cluster::Group;

pub const HOSTS: usize = 3;
const ELECTION_TIME: Duration = Duration::from_millis(800);

#[derive(Default)]
pub struct Voters {
    /// Each version of the group.
    pub history: Vec<Group>,
    /// The version that each voter has.
    applied: [usize; HOSTS],
    leader: Option<usize>,
    /// The leader has had no majority since.
    lost: Option<Duration>,
    /// When each takes effect, if the version is still this.
    swaps: Vec<(Duration, usize, Group)>,
}

impl Voters {
    pub fn leads(&self, voter: usize) -> bool {
        self.leader == Some(voter)
    }

    pub fn known_to(&self, voter: usize) -> (u64, Option<&Group>) {
        (
            self.applied[voter] as u64,
            self.history[..self.applied[voter]].last(),
        )
    }

    pub fn swap(&mut self, voter: usize, group: Group, now: Duration, random: &mut Rng) {
        let delay = match random.u8(..40) {
            0 => return,
            1 => random.u64(..2000),
            _ => random.u64(..20),
        };
        self.swaps.push((
            now + Duration::from_millis(delay),
            self.applied[voter],
            group,
        ));
    }

    /// `talk` is whether two voters run and reach each other.
    pub fn advance(
        &mut self,
        now: Duration,
        talk: impl Fn(usize, usize) -> bool,
        random: &mut Rng,
    ) {
        let has_majority = |voter| (0..HOSTS).any(|other| other != voter && talk(voter, other));
        let Some(leader) = self.leader.filter(|&leader| has_majority(leader)) else {
            if now >= *self.lost.get_or_insert(now) + ELECTION_TIME {
                self.leader = random.choice(Vec::from_iter(
                    (0..HOSTS).filter(|&voter| has_majority(voter)),
                ));
            }
            return;
        };
        self.lost = None;
        for (_, version, group) in self.swaps.extract_if(.., |(due, ..)| *due <= now) {
            if version == self.history.len() {
                tracing::info!("{now:?}: version {}: {group:?}", version + 1);
                self.history.push(group);
            }
        }
        for voter in (0..HOSTS)
            .filter(|&voter| voter == leader || (talk(voter, leader) && random.u8(..4) == 0))
        {
            self.applied[voter] = self.history.len();
        }
    }
}
