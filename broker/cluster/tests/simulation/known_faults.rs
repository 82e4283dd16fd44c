//! Faults that have cost other brokers messages, each brought about on purpose.

use std::path::Path;
use std::time::Duration;

use ringmq_engine::{Config, FlushMode, ShardId};
use ringmq_io::sim::{Crash, Faults};

use crate::clients::Clients;
use crate::machine::ROOT;
use crate::message::MessageId;
use crate::scenario::Scenario;
use crate::voters::HOSTS;
use crate::world::World;

const A_WHILE: Duration = Duration::from_secs(4);

/// A whole group under SYNC_FLUSH that keeps its messages, and has some in each of three shards.
fn group(number: u64) -> Clients {
    tuned_group(number, |_| {})
}

fn tuned_group(number: u64, tune: impl FnOnce(&mut Config)) -> Clients {
    let mut scenario = Scenario::from_seed(3 * number + 1);
    tune(&mut scenario.config);
    scenario.config.flush = FlushMode::Sync;
    let mut world = World::new(scenario);
    for host in 0..HOSTS {
        world.crash(host, Crash::Kill);
        world.start_on(host, 3);
    }
    let mut clients = Clients::new(world);
    clients.write_to_all_queues();
    clients
}

impl Clients {
    fn send_to_all_queues(&mut self, host: usize) -> Vec<MessageId> {
        self.queues()
            .into_iter()
            .map(|queue| self.send(host, queue, None))
            .collect()
    }

    fn are_acknowledged(&self, ids: &[MessageId]) -> bool {
        ids.iter().all(|id| self.sent[id.0].is_acknowledged)
    }

    /// Tries until the master of the moment has acknowledged a message in each queue.
    fn write_to_all_queues(&mut self) {
        self.until("writes are acknowledged", |clients| {
            let ids = clients.send_to_all_queues(clients.world.master());
            clients.idle(Duration::from_millis(500));
            clients.are_acknowledged(&ids)
        });
    }

    #[track_caller]
    fn assert_acknowledges_nothing(&mut self, host: usize) -> Vec<MessageId> {
        let ids = self.send_to_all_queues(host);
        self.idle(A_WHILE);
        assert!(ids.iter().all(|id| !self.sent[id.0].is_acknowledged));
        ids
    }

    fn await_in_sync(&mut self, count: usize) {
        self.until("the in-sync set changes", |clients| {
            clients.world.group().in_sync.len() == count
        });
    }

    fn await_other_master(&mut self, old: usize) {
        self.until("another is elected", |clients| {
            clients.world.master() != old
        });
    }

    fn hold_up_all(&mut self, host: usize) {
        self.world
            .held_up
            .extend((0..3).map(|shard| (ShardId(shard), host)));
    }

    fn restart_all(&mut self) {
        (0..HOSTS).for_each(|host| self.world.start(host));
    }
}

#[test]
fn a_master_that_has_not_heard_of_a_removal_waits_for_the_old_set() {
    let mut clients = group(0);
    let (master, [gone, _]) = (clients.world.master(), clients.world.others());
    clients.world.is_deaf[master] = true;
    clients.world.crash(gone, Crash::Kill);
    clients.await_in_sync(2);
    let ids = clients.assert_acknowledges_nothing(master);

    clients.world.heal_network();
    clients.until("it goes on with the new set", |clients| {
        clients.are_acknowledged(&ids)
    });
}

#[test]
fn a_master_that_has_not_heard_of_an_addition_waits_for_the_new_set() {
    let mut clients = group(1);
    let (master, [joining, _]) = (clients.world.master(), clients.world.others());
    clients.world.crash(joining, Crash::Kill);
    clients.await_in_sync(2);
    clients.write_to_all_queues();
    clients.world.is_deaf[master] = true;
    clients.world.start(joining);
    clients.await_in_sync(3);
    // The controllers could elect it now, so a write without it could be lost.
    clients.hold_up_all(joining);
    clients.assert_acknowledges_nothing(master);

    clients.world.heal_network();
    clients.audit();
}

#[test]
fn an_old_master_that_wakes_acknowledges_nothing() {
    for is_paused in [false, true] {
        let mut clients = group(2);
        let old = clients.world.master();
        match is_paused {
            true => clients.world.hosts[old].is_paused = true,
            false => clients.world.isolate(old),
        }
        let early = clients.send_to_all_queues(old);
        clients.await_other_master(old);
        clients.write_to_all_queues();

        // It reaches the others again, and still takes itself for the master.
        clients.world.heal_network();
        (
            clients.world.hosts[old].is_paused,
            clients.world.is_deaf[old],
        ) = (false, true);
        let late = clients.assert_acknowledges_nothing(old);
        clients.world.heal_network();
        clients.audit();
        assert!(
            early
                .iter()
                .chain(&late)
                .all(|id| clients.sent[id.0].offset.is_none())
        );
    }
}

#[test]
fn a_master_whose_disk_hangs_gives_up_the_role() {
    let mut clients = group(3);
    let old = clients.world.master();
    let hang = Duration::from_secs(40);
    clients.world.hosts[old].sim.set_faults(Faults {
        sync_hang: 1.0,
        hang,
        ..Faults::default()
    });
    let (since, _) = (clients.world.now, clients.send_to_all_queues(old));
    clients.await_other_master(old);
    clients.write_to_all_queues();
    assert!(clients.world.now < since + hang / 4);

    clients.world.hosts[old].sim.set_faults(Faults::default());
    clients.audit();
}

#[test]
fn an_emptied_or_shortened_store_is_not_elected_and_cuts_nothing() {
    for number in 0..6 {
        let mut clients = group(number);
        let harmed = (clients.world.master() + number as usize) % HOSTS;
        let backup = clients.world.hosts[harmed].back_up();
        clients.write_to_all_queues();
        let epoch = clients.world.group().epoch;
        (0..HOSTS).for_each(|host| clients.world.crash(host, Crash::Kill));
        match number < 3 {
            true => clients.world.hosts[harmed].restore(&backup),
            false => clients.world.hosts[harmed].sim.erase(Path::new(ROOT)),
        }
        // With only one other, which is the least that may elect.
        let other = (harmed + 1) % HOSTS;
        [harmed, other]
            .into_iter()
            .for_each(|host| clients.world.start(host));
        clients.until("one is elected", |clients| {
            clients.world.group().epoch > epoch
        });
        assert_eq!(clients.world.master(), other);
        clients.restart_all();
        clients.audit();
    }
}

#[test]
fn all_nodes_lose_power_together() {
    for number in 0..5 {
        let mut clients = group(number);
        for _ in 0..200 {
            clients.act();
            clients.tick();
        }
        (0..HOSTS).for_each(|host| clients.world.crash(host, Crash::PowerCut));
        clients.restart_all();
        clients.audit();
    }
}

#[test]
fn a_node_that_dies_while_or_just_after_cutting_its_tail_never_shows_it() {
    for operations in (1..240).step_by(12) {
        let mut clients = group(4);
        let old = clients.world.master();
        clients.world.isolate(old);
        let tail = clients.assert_acknowledges_nothing(old);
        clients.await_other_master(old);
        clients.write_to_all_queues();
        clients.world.heal_network();
        let is_cutting = |clients: &mut Clients| {
            let files = clients.world.hosts[old].sim.files(Path::new(ROOT));
            files
                .iter()
                .any(|file| file.to_string_lossy().contains("cut-"))
        };
        clients.until("it begins to cut", is_cutting);
        clients.world.hosts[old]
            .sim
            .plan_crash(Some((operations, Crash::PowerCut)));
        clients.until("it dies", |clients| {
            clients.act();
            clients.world.hosts[old].process.is_none()
        });
        clients.restart_all();
        clients.audit();
        assert!(tail.iter().all(|id| clients.sent[id.0].offset.is_none()));
    }
}

#[test]
fn shard_logs_may_stand_at_different_points_when_a_slave_is_promoted() {
    for have_restarted in [false, true] {
        let mut clients = group(5);
        let (old, [one, two]) = (clients.world.master(), clients.world.others());
        clients.world.held_up = vec![(ShardId(0), one), (ShardId(1), two)];
        clients.send_to_all_queues(old);
        clients.idle(Duration::from_millis(300));
        clients.world.crash(old, Crash::PowerCut);
        clients.world.heal_network();
        for host in [one, two].into_iter().filter(|_| have_restarted) {
            clients.world.crash(host, Crash::Kill);
            clients.world.start(host);
        }
        clients.await_other_master(old);
        assert_eq!(
            clients
                .world
                .coverage
                .contains_key("orders to level shards"),
            have_restarted
        );
        clients.write_to_all_queues();
        clients.restart_all();
        clients.audit();
    }
}

/// Its master has synced each of those frames before the next, and their headers say so.
#[test]
fn a_copy_that_loses_power_in_a_write_of_many_frames_takes_none_for_damaged() {
    for number in 0..3 {
        // So that most of what a copy does is such writes.
        let mut clients = tuned_group(
            number,
            |Config {
                 segment_size,
                 tuning,
                 ..
             }| {
                (*segment_size, tuning.first_segment_size) = (256 << 10, 256 << 10);
                (
                    tuning.group_size,
                    tuning.pages_per_write,
                    tuning.checkpoint_distance,
                ) = (8192, 256, 1 << 20);
            },
        );
        let (master, [copy, _]) = (clients.world.master(), clients.world.others());
        clients.world.crash(copy, Crash::Kill);
        clients.await_in_sync(2);
        clients.world.scenario.max_body = 8;
        for _ in 0..300 {
            clients.send_to_all_queues(master);
            (0..4).for_each(|_| clients.tick());
        }
        for _ in 0..20 {
            clients.world.start(copy);
            let operations = clients.world.random.u64(1..6);
            clients.world.hosts[copy]
                .sim
                .plan_crash(Some((operations, Crash::PowerCut)));
            clients.until("it dies", |clients| {
                clients.send_to_all_queues(master);
                clients.world.hosts[copy].process.is_none()
            });
        }
        clients.restart_all();
        clients.audit();
    }
}
