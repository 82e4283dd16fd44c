//! Three hosts, and all that travels between them.

use std::time::Duration;

use fastrand::Rng;
use ringmq_broker::Order;
use ringmq_cluster::{Elected, Group, Member, Report, View};
use ringmq_engine::{Config, ReplicaId, Retention, Role, ShardId};
use ringmq_io::sim::{Crash, Faults, Wire};

use crate::host::Host;
use crate::machine::Crashed;
use crate::scenario::Scenario;
use crate::seeds::Coverage;
use crate::voters::{HOSTS, Voters};

/// For the seeds in which retention is at work.
pub const SHORT_LIFE: Duration = Duration::from_secs(4);

pub struct World {
    pub scenario: Scenario,
    pub random: Rng,
    pub now: Duration,
    pub hosts: [Host; HOSTS],
    pub voters: Voters,
    /// By sender and receiver. Nothing gets through, and nobody is told.
    pub is_cut: [[bool; HOSTS]; HOSTS],
    /// The controllers' answers to these hosts are lost.
    pub is_deaf: [bool; HOSTS],
    /// This shard's frames are held up on their way to this host.
    pub held_up: Vec<(ShardId, usize)>,
    pub coverage: Coverage,
    /// The source is on side 0.
    wires: Vec<([usize; 2], ShardId, Wire)>,
    /// With when they arrive, from whom and at whom.
    letters: Vec<(Duration, usize, usize, Letter)>,
}

enum Letter {
    Report(Report),
    /// For the process with this id.
    View(ReplicaId, View),
    Dial(Member, ShardId, Member),
}

impl World {
    pub fn new(mut scenario: Scenario) -> Self {
        let seed = scenario.seed;
        let retention = match seed % 3 {
            0 => Retention {
                max_age: SHORT_LIFE,
                keep_needed: false,
                ..Retention::default()
            },
            _ => Retention::forever(),
        };
        scenario.config = Config {
            role: Role::Standby,
            retention,
            ..scenario.config
        };
        scenario.capacity = None;
        let mut world = Self {
            hosts: [0, 1, 2].map(|host| Host::new(3 * seed + host)),
            random: Rng::with_seed(seed),
            scenario,
            now: Duration::ZERO,
            voters: Voters::default(),
            is_cut: Default::default(),
            is_deaf: Default::default(),
            held_up: Vec::new(),
            coverage: Coverage::new(),
            wires: Vec::new(),
            letters: Vec::new(),
        };
        (0..HOSTS).for_each(|host| world.start(host));
        world
    }

    pub fn count(&mut self, event: &'static str) {
        *self.coverage.entry(event).or_default() += 1;
    }

    pub fn group(&self) -> &Group {
        self.voters.history.last().expect("a group")
    }

    pub fn master(&self) -> usize {
        self.group().master.address.parse().unwrap()
    }

    pub fn others(&self) -> [usize; 2] {
        [1, 2].map(|step| (self.master() + step) % HOSTS)
    }

    /// Whether all three run, are in sync and know it, and the master takes writes.
    pub fn is_whole(&self) -> bool {
        let Some(group) = self.voters.history.last() else {
            return false;
        };
        self.hosts.iter().all(|host| {
            host.process.as_ref().is_some_and(|process| {
                let knows = |elected: &Elected| {
                    elected.epoch == group.epoch
                        && elected.takes_writes == (process.member == group.master)
                };
                group.in_sync.contains(&process.member)
                    && process.presence.broker_id.is_some()
                    && process.presence.elected.as_ref().is_some_and(knows)
            })
        })
    }

    /// On any number of cores.
    pub fn start(&mut self, host: usize) {
        let cores = self.random.u16(1..=3);
        self.start_on(host, cores);
    }

    pub fn start_on(&mut self, host: usize, cores: u16) {
        if self.hosts[host].process.is_none() {
            tracing::info!("{:?}: host {host} starts on {cores} cores", self.now);
            self.hosts[host].sim.set_faults(self.sound_disk());
            let _span = tracing::info_span!("host", host).entered();
            self.hosts[host].start(
                host,
                ReplicaId(self.random.u64(..)),
                cores,
                &self.scenario.config,
            );
        }
    }

    pub fn sound_disk(&self) -> Faults {
        self.scenario.sound_disk()
    }

    pub fn crash(&mut self, host: usize, crash: Crash) {
        tracing::info!("{:?}: host {host}: {crash:?}", self.now);
        self.hosts[host].crash(crash);
        if crash == Crash::PowerCut {
            // No peer is told.
            self.wires.retain(|(ends, ..)| !ends.contains(&host));
        }
    }

    pub fn isolate(&mut self, host: usize) {
        for other in (0..HOSTS).filter(|&other| other != host) {
            (self.is_cut[host][other], self.is_cut[other][host]) = (true, true);
        }
    }

    pub fn heal_network(&mut self) {
        (self.is_cut, self.is_deaf, self.held_up) = Default::default();
    }

    pub fn reset_a_link(&mut self) {
        self.random
            .choice(&self.wires)
            .inspect(|(.., wire)| wire.reset());
    }

    pub fn garble(&mut self) {
        if self
            .wires
            .iter()
            .any(|(.., wire)| wire.garble(usize::from(self.random.u8(..4) == 0), &mut self.random))
        {
            self.count("bits flipped on the network");
        }
    }

    /// Lets a few milliseconds pass.
    pub fn tick(&mut self) {
        self.now += Duration::from_micros(self.random.u64(500..8000));
        self.hosts.iter().for_each(|host| host.catch_up(self.now));
        let (hosts, is_cut) = (&self.hosts, &self.is_cut);
        let runs = |host: usize| hosts[host].process.is_some() && !hosts[host].is_paused;
        let talk = |a: usize, b: usize| runs(a) && runs(b) && !is_cut[a][b] && !is_cut[b][a];
        self.voters.advance(self.now, talk, &mut self.random);
        for host in 0..HOSTS {
            let _span = tracing::info_span!("host", host, at = ?self.now).entered();
            let result = self.run(host);
            self.end_if_crashed(host, result);
        }
        let (now, is_paused) = (self.now, [0, 1, 2].map(|host| self.hosts[host].is_paused));
        for (_, from, to, letter) in Vec::from_iter(
            self.letters
                .extract_if(.., |(due, _, to, _)| *due <= now && !is_paused[*to]),
        ) {
            if !self.is_cut[from][to] {
                self.deliver(from, to, letter);
            }
        }
    }

    fn end_if_crashed<T>(&mut self, host: usize, result: Result<T, Crashed>) {
        if result.is_err() {
            tracing::info!("{:?}: host {host} has crashed as planned", self.now);
            self.hosts[host].process = None;
        }
    }

    fn carry(&mut self) {
        self.wires.retain(|(.., wire)| !wire.is_over());
        for (ends, shard, wire) in &self.wires {
            for side in 0..2 {
                let (from, to) = (ends[side], ends[1 - side]);
                if !(self.is_cut[from][to] || (side == 0 && self.held_up.contains(&(*shard, to)))) {
                    wire.carry(side, 1 << self.random.u8(6..20));
                }
            }
        }
    }

    fn run(&mut self, host: usize) -> Result<(), Crashed> {
        self.carry();
        let now = self.hosts[host].now();
        let Some(process) = self.hosts[host].running() else {
            return Ok(());
        };
        for _ in 0..self.random.u8(1..4) {
            process.turn()?;
        }
        let (step, (version, group)) = (process.step(now)?, self.voters.known_to(host));
        let Some(step) = step else { return Ok(()) };
        if let Some(group) = process
            .controller
            .decide(version, group, now)
            .filter(|_| self.voters.leads(host))
        {
            self.voters.swap(host, group, self.now, &mut self.random);
        }
        for voter in 0..HOSTS {
            self.post(host, voter, Letter::Report(step.report.clone()));
        }
        for (shard, source) in step.dials {
            self.post(
                host,
                source.address.parse().unwrap(),
                Letter::Dial(step.report.member.clone(), shard, source),
            );
        }
        Ok(())
    }

    fn post(&mut self, from: usize, to: usize, letter: Letter) {
        let longest = if self.random.u8(..50) == 0 { 900 } else { 5 };
        self.letters.push((
            self.now + Duration::from_millis(self.random.u64(..longest)),
            from,
            to,
            letter,
        ));
    }

    fn deliver(&mut self, from: usize, to: usize, letter: Letter) {
        let (now, is_dialler_there) = (
            self.hosts[to].now(),
            self.hosts[from].running().map(|process| process.member.id),
        );
        let Some(process) = self.hosts[to].running() else {
            return;
        };
        match letter {
            Letter::Report(report) => {
                let ((version, group), member) = (self.voters.known_to(to), report.member.clone());
                process.controller.hear(report, now);
                let view = View {
                    is_from_leader: self.voters.leads(to),
                    ..process
                        .controller
                        .view(&member.address, version, group, now)
                };
                if !view.sources.is_empty() {
                    self.count("orders to level shards");
                }
                self.post(to, from, Letter::View(member.id, view));
            }
            Letter::View(id, view) => {
                if id == process.member.id && !self.is_deaf[to] && process.node.hear(view, now) {
                    process.step_soon(now);
                }
            }
            Letter::Dial(replica, shard, source) => {
                if source != process.member
                    || !process.machine.shards().contains(&shard)
                    || is_dialler_there != Some(replica.id)
                    || self.is_cut[to][from]
                {
                    return;
                }
                let (wire, [near, far]) = Wire::connect();
                self.wires.push(([to, from], shard, wire));
                process.node.meet(replica.clone(), now);
                let shipping = process.steer(vec![(shard, Order::ShipTo(replica.id, near))]);
                self.end_if_crashed(to, shipping);
                let following = self.hosts[from]
                    .running()
                    .unwrap()
                    .steer(vec![(shard, Order::Follow(source.id, far))]);
                self.end_if_crashed(from, following);
            }
        }
    }
}
