//! One machine, and the process on it: what the control thread would do is done here, step by step.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ringmq_broker::{CallId, Condition, Order, Reply, Request};
use ringmq_cluster::{Controller, Member, Node, Presence, Step};
use ringmq_engine::{Config, ReplicaId, ShardId};
use ringmq_io::block_on;
use ringmq_io::sim::{Crash, Sim};

use crate::machine::{Answer, Crashed, Machine, ROOT};

/// Calls from here on are orders.
const ORDERS: u64 = 1 << 40;

pub struct Host {
    pub sim: Sim,
    origin: Instant,
    pub process: Option<Process>,
    pub is_paused: bool,
}

pub struct Process {
    pub machine: Machine,
    pub member: Member,
    pub node: Node,
    pub controller: Controller,
    pub presence: Presence,
    /// What the next step of the node will see.
    seen: Option<Vec<Condition>>,
    next_step: Instant,
    /// To clients.
    pub answers: Vec<(CallId, Answer)>,
}

pub type Backup = Vec<(PathBuf, Vec<u8>)>;

impl Host {
    pub fn new(seed: u64) -> Self {
        let sim = Sim::new(seed);
        Self {
            origin: sim.now().instant,
            sim,
            process: None,
            is_paused: false,
        }
    }

    pub fn now(&self) -> Instant {
        self.sim.now().instant
    }

    /// A start may have taken its clock ahead of the world's.
    pub fn catch_up(&self, elapsed: Duration) {
        self.sim
            .skip_time(elapsed.saturating_sub(self.now() - self.origin));
    }

    /// The start may fail, or crash as planned.
    pub fn start(&mut self, index: usize, id: ReplicaId, cores: u16, config: &Config) {
        let member = Member {
            address: index.to_string(),
            replication_address: String::new(),
            id,
        };
        let booted = Machine::boot(&self.sim, cores, config);
        let booted =
            booted.inspect_err(|error| tracing::info!("host {index} does not start: {error}"));
        self.process = booted.ok().map(|machine| Process {
            machine,
            node: Node::new(member.clone(), cores.into(), self.now()),
            member,
            controller: Controller::new(self.now()),
            presence: Presence::default(),
            seen: None,
            next_step: self.now(),
            answers: Vec::new(),
        });
    }

    pub fn crash(&mut self, crash: Crash) {
        self.sim.crash(crash);
        (self.process, self.is_paused) = (None, false);
    }

    pub fn running(&mut self) -> Option<&mut Process> {
        self.process.as_mut().filter(|_| !self.is_paused)
    }

    pub fn back_up(&self) -> Backup {
        let files = self.sim.files(Path::new(ROOT)).into_iter();
        files
            .map(|path| (path.clone(), self.sim.content(&path)))
            .collect()
    }

    /// The process must have ended.
    pub fn restore(&self, backup: &Backup) {
        self.sim.erase(Path::new(ROOT));
        block_on(&mut self.sim.driver(), async |disk| {
            for (path, bytes) in backup {
                let folder = path.parent().unwrap();
                disk.make_folder(folder).await.unwrap();
                let file = disk.create(path).await.unwrap();
                disk.write(&file, 0, bytes.clone().into()).await.unwrap();
                disk.sync(&file).await.unwrap();
                disk.sync_folder(folder).await.unwrap();
            }
        });
    }
}

impl Process {
    /// One turn of each core. Gives the answers to orders.
    pub fn turn(&mut self) -> Result<Vec<(CallId, Answer)>, Crashed> {
        let mut answers = Vec::new();
        for core in 0..self.machine.cores() {
            answers.extend(self.machine.turn(core, Duration::ZERO)?);
        }
        self.answers
            .extend(answers.extract_if(.., |(call, _)| call.0 < ORDERS));
        Ok(answers)
    }

    pub fn steer(&mut self, orders: Vec<(ShardId, Order)>) -> Result<Vec<Condition>, Crashed> {
        let (count, mut conditions) = (orders.len(), BTreeMap::new());
        for ((shard, order), call) in orders.into_iter().zip(ORDERS..) {
            self.machine
                .ask(0, shard, CallId(call), Request::Steer(order));
        }
        while conditions.len() < count {
            for (call, answer) in self.turn()? {
                let Ok(Reply::Condition(condition)) = answer else {
                    panic!("an order gave {answer:?}")
                };
                conditions.insert(call, condition);
            }
        }
        Ok(conditions.into_values().collect())
    }

    pub fn look(&mut self) -> Result<Vec<Condition>, Crashed> {
        self.steer(
            self.machine
                .shards()
                .into_iter()
                .map(|shard| (shard, Order::Nothing))
                .collect(),
        )
    }

    pub fn step_soon(&mut self, now: Instant) {
        self.next_step = now;
    }

    /// Looks at the shards, or acts on the last look: the shards go on in between.
    pub fn step(&mut self, now: Instant) -> Result<Option<Step>, Crashed> {
        let Some(seen) = self.seen.take() else {
            self.seen = (now >= self.next_step).then(|| self.look()).transpose()?;
            return Ok(None);
        };
        let mut step = self.node.step(&seen, now);
        self.steer(std::mem::take(&mut step.orders))?;
        self.next_step = now + Duration::from_millis(if step.is_hurried { 10 } else { 100 });
        self.presence = step.presence.clone();
        Ok(Some(step))
    }
}
