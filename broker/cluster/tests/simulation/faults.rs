//! One seed's story: faults strike and overlap while clients work, and then all is healed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ringmq_broker::Condition;
use ringmq_cluster::Plea;
use ringmq_engine::ShardId;
use ringmq_io::sim::{Crash, Faults};

use crate::clients::Clients;
use crate::host::{Backup, Process};
use crate::machine::ROOT;
use crate::message;
use crate::scenario::Scenario;
use crate::seeds::Coverage;
use crate::voters::HOSTS;
use crate::world::World;

/// Levelling is too rare for the usual seeds, and has a test of its own.
pub const EVENTS: [&str; 16] = [
    "acknowledged messages",
    "refusals",
    "masters",
    "kills",
    "power cuts",
    "crashes of all",
    "pauses",
    "partitions",
    "lost answers",
    "hung disks",
    "faulty disks",
    "hand-overs",
    "stores emptied",
    "stores rolled back",
    "stores cut short",
    "bits flipped on the network",
];

const HANG: Duration = Duration::from_secs(8);

struct Story {
    clients: Clients,
    backups: [Option<Backup>; HOSTS],
    /// Only one store may lose data until the group is whole again.
    may_lose_data: bool,
}

pub fn play(scenario: Scenario) -> Coverage {
    message::forget_releases();
    let mut story = Story {
        clients: Clients::new(World::new(scenario)),
        backups: Default::default(),
        may_lose_data: true,
    };
    for _ in 0..story.clients.world.random.u8(4..16) {
        story.work();
        story.strike();
        if story.clients.world.random.u8(..3) == 0 {
            story.work();
            story.heal();
        }
    }
    story.heal();
    if story.clients.world.coverage.contains_key("hung disks") {
        story.clients.idle(HANG);
    }
    story.clients.audit();
    let mut world = story.clients.world;
    world
        .coverage
        .insert("masters", world.group().epoch.0.into());
    world.coverage
}

impl Story {
    fn work(&mut self) {
        let random = &mut self.clients.world.random;
        let longest = [50, 500, 3000][random.usize(..3)];
        let (time, pace) = (
            Duration::from_millis(random.u64(..longest)),
            random.u8(1..12),
        );
        let end = self.clients.world.now + time;
        while self.clients.world.now < end {
            for _ in 0..self.clients.world.random.u8(..12).saturating_sub(pace) {
                self.clients.act();
            }
            self.clients.tick();
            let world = &mut self.clients.world;
            match world.random.u16(..1000) {
                0..5 => world.garble(),
                5 => world.reset_a_link(),
                6 => world.hosts[world.random.usize(..HOSTS)].sim.evict(0.5),
                _ => {}
            }
        }
    }

    fn heal(&mut self) {
        let world = &mut self.clients.world;
        world.heal_network();
        for host in 0..HOSTS {
            world.hosts[host].sim.plan_crash(None);
            world.hosts[host].sim.set_faults(world.sound_disk());
            world.hosts[host].is_paused = false;
            // A store that has failed waits for its operator.
            if world.hosts[host].running().is_some_and(has_failed) {
                world.crash(host, Crash::Kill);
            }
            world.start(host);
            assert!(
                world.hosts[host].process.is_some(),
                "host {host} does not start"
            );
        }
        if self.clients.world.random.bool() {
            self.clients
                .until("all are in sync", |clients| clients.world.is_whole());
            self.may_lose_data = true;
        }
    }

    fn strike(&mut self) {
        let world = &mut self.clients.world;
        let (master, other) = (world.master(), world.random.usize(..HOSTS));
        let host = if world.random.bool() {
            master
        } else {
            world.random.usize(..HOSTS)
        };
        // Under ASYNC_FLUSH a power cut is a loss of data.
        let is_sync = world.scenario.is_sync();
        let crash = if is_sync && world.random.bool() {
            Crash::PowerCut
        } else {
            Crash::Kill
        };
        let event = match world.random.u8(..16) {
            0 | 1 => {
                world.crash(host, crash);
                if world.random.bool() {
                    world.start(host);
                }
                if crash == Crash::Kill {
                    "kills"
                } else {
                    "power cuts"
                }
            }
            2 => {
                world.hosts[host]
                    .sim
                    .plan_crash(Some((world.random.u64(1..300), crash)));
                "planned crashes"
            }
            3 => {
                if world.random.bool() {
                    // Each slave is then ahead of the other in some shard.
                    world
                        .held_up
                        .extend([ShardId(0), ShardId(1)].into_iter().zip(world.others()));
                    for _ in 0..10 {
                        self.clients.act();
                        self.clients.tick();
                    }
                }
                let world = &mut self.clients.world;
                world.held_up.clear();
                (0..HOSTS).for_each(|host| world.crash(host, crash));
                self.lose_data(host);
                (0..HOSTS)
                    .filter(|&host| host != other)
                    .for_each(|host| self.clients.world.start(host));
                "crashes of all"
            }
            4 => {
                world.hosts[host].is_paused = world.hosts[host].process.is_some();
                "pauses"
            }
            5 => {
                world.isolate(host);
                "partitions"
            }
            6 | 7 => {
                world.is_cut[host][other] = host != other;
                world.is_cut[other][host] |= host != other && world.random.bool();
                "partitions"
            }
            8 => {
                world.is_deaf[host] = true;
                "lost answers"
            }
            9 => {
                world.hosts[host].sim.set_faults(Faults {
                    sync_hang: 0.5,
                    hang: HANG,
                    ..world.sound_disk()
                });
                "hung disks"
            }
            10 => {
                let faults = world.scenario.faulty_disk(&mut world.random);
                let sync_error = if is_sync { faults.sync_error } else { 0.0 };
                world.hosts[host].sim.set_faults(Faults {
                    sync_error,
                    sync_hang: 0.0,
                    ..faults
                });
                "faulty disks"
            }
            11 => {
                let (epoch, now) = (world.group().epoch, world.hosts[other].now());
                world.hosts[other]
                    .running()
                    .into_iter()
                    .for_each(|process| process.controller.plead(Plea::HandOver(None), epoch, now));
                "hand-overs"
            }
            12 => {
                world.held_up.push((ShardId(world.random.u8(..3)), other));
                "shards held up"
            }
            13 => {
                self.backups = world.hosts.each_ref().map(|host| Some(host.back_up()));
                "backups"
            }
            _ => {
                world.crash(host, crash);
                self.lose_data(host);
                self.clients.world.start(host);
                "kills"
            }
        };
        tracing::info!(
            "{:?}: {event}, on host {host} and {other}",
            self.clients.world.now
        );
        self.clients.world.count(event);
    }

    /// The host must be down.
    fn lose_data(&mut self, host: usize) {
        if !std::mem::take(&mut self.may_lose_data) {
            return;
        }
        let world = &mut self.clients.world;
        let sim = world.hosts[host].sim.clone();
        sim.set_faults(world.sound_disk());
        let files = sim.files(&Path::new(ROOT).join("commitlog"));
        let segments = files
            .into_iter()
            .filter(|file| sim.content(file).iter().any(|&byte| byte != 0));
        let segments = Vec::from_iter(segments);
        let is_last = |file: &&PathBuf| {
            !segments
                .iter()
                .any(|later| later.parent() == file.parent() && later > *file)
        };
        let last = world
            .random
            .choice(Vec::from_iter(segments.iter().filter(is_last)));
        let event = match (world.random.u8(..5), &self.backups[host], last) {
            (0, ..) => {
                sim.crash(Crash::PowerCut);
                "power cuts"
            }
            (1 | 2, Some(backup), _) => {
                world.hosts[host].restore(backup);
                "stores rolled back"
            }
            (2 | 3, _, Some(last)) => {
                match world.random.usize(..sim.content(last).len()) {
                    len if len % 2 == 0 => sim.alter(last, |bytes| bytes.truncate(len)),
                    _ => sim.erase(last),
                }
                "stores cut short"
            }
            _ => {
                sim.erase(Path::new(ROOT));
                "stores emptied"
            }
        };
        tracing::info!("host {host}: {event}");
        world.count(event);
    }
}

fn has_failed(process: &mut Process) -> bool {
    let has_failed =
        |shard: &Condition| matches!(shard, Condition::Open(standing) if standing.has_failed);
    process
        .look()
        .is_ok_and(|shards| shards.iter().any(has_failed))
}
