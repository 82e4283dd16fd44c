//! A master and a slave on two machines.

use std::time::Duration;

use ringmq_engine::{Commit, Config, RecordKind, ReplicaId, Role, Shortfall, WriteError};
use ringmq_io::sim::{Faults, Wire};
use ringmq_io::{Io, Socket, block_on};

use crate::bench::{A, Bench, record, small_config};

const PATIENCE: Duration = Duration::from_millis(500);

struct Pair {
    master: Bench,
    slave: Bench,
    wire: Wire,
    slave_socket: Socket,
    /// Whether the master's frames get through.
    is_open: bool,
}

impl Pair {
    fn linked() -> Self {
        Self::with_patience(PATIENCE)
    }

    fn with_patience(patience: Duration) -> Self {
        // Both machines draw the same id for their logs, so the slave need not start over.
        let [master, mut slave] = [Role::SyncMaster { patience }, Role::Slave].map(|role| {
            Bench::new(Config {
                role,
                ..small_config()
            })
        });
        slave.io.patience = Duration::from_millis(5);
        let (wire, [_, slave_socket]) = Wire::connect();
        let mut pair = Self {
            master,
            slave,
            wire,
            slave_socket,
            is_open: true,
        };
        pair.master.io.patience = pair.slave.io.patience;
        pair.link();
        pair
    }

    fn link(&mut self) {
        let (wire, [near, far]) = Wire::connect();
        self.master
            .store
            .ship_to(&self.master.io, ReplicaId(1), near);
        self.slave
            .store
            .follow(&self.slave.io, ReplicaId(0), far.clone());
        (self.wire, self.slave_socket) = (wire, far);
        (0..10).for_each(|_| self.step());
    }

    fn step(&mut self) {
        if self.is_open {
            self.wire.carry(0, usize::MAX);
        }
        self.wire.carry(1, usize::MAX);
        for bench in [&mut self.master, &mut self.slave] {
            bench.idle(Duration::from_millis(5));
        }
    }

    /// Appends a message, runs `meanwhile` once it is shipped, and gives its commit.
    fn append(&mut self, meanwhile: impl FnOnce(&mut Self)) -> Commit {
        let (store, now) = (&mut self.master.store, self.master.io.now().instant);
        let ticket = store
            .append(
                A,
                RecordKind(1),
                [record(store.bounds(A).end.0, false)],
                now,
            )
            .unwrap();
        self.step();
        meanwhile(self);
        let mut commits = (0..1000).filter_map(|_| {
            self.step();
            std::iter::from_fn(|| self.master.store.next_commit())
                .find(|commit| commit.covers(&ticket))
        });
        commits.next().expect("a commit")
    }
}

#[test]
fn a_slave_that_claims_more_than_it_was_sent_is_dropped_and_acknowledges_nothing() {
    let mut pair = Pair::linked();
    assert_eq!(pair.append(|_| {}).shortfall(), None);
    pair.is_open = false;
    let commit = pair.append(|pair| {
        // The position 2^28, as a link's message.
        let body = [0x80, 0x80, 0x80, 0x80, 0x01];
        let prefix = [5, !5, crc32c::crc32c(&body)].map(u32::to_le_bytes);
        let claim = [prefix.as_flattened(), &body].concat();
        let sent = block_on(&mut pair.slave.sim.driver(), async |disk| {
            disk.send(&pair.slave_socket, claim.into()).await
        });
        sent.unwrap();
    });
    assert_eq!(commit.shortfall(), Some(Shortfall::NoReplica));
    assert!(
        pair.master
            .store
            .standing(pair.master.io.now().instant)
            .replicas
            .is_empty()
    );
}

#[test]
fn a_write_waits_out_all_its_patience_for_a_silent_slave_which_is_then_dropped() {
    let patience = Duration::from_secs(3);
    let mut pair = Pair::with_patience(patience);
    let master = &mut pair.master;
    let start = master.io.now().instant;
    let message = [record(master.store.bounds(A).end.0, false)];
    let ticket = (master.store.append(A, RecordKind(1), message, start)).unwrap();
    master.idle(Duration::from_millis(2900));
    assert!(master.store.next_commit().is_none());
    master.idle(Duration::from_millis(500));
    let commit = master.store.next_commit().unwrap();
    assert!(commit.covers(&ticket));
    assert_eq!(commit.shortfall(), Some(Shortfall::TimedOut));
    let standing = master.store.standing(master.io.now().instant);
    assert!(standing.replicas.is_empty());
}

#[test]
fn a_write_that_waits_behind_an_empty_frame_times_out_with_it() {
    let mut pair = Pair::linked();
    assert_eq!(pair.append(|_| {}).shortfall(), None);
    pair.is_open = false;
    // Long enough for the idle log to get its empty frame.
    (0..60).for_each(|_| pair.step());
    assert_eq!(pair.append(|_| {}).shortfall(), Some(Shortfall::TimedOut));
}

#[test]
fn a_slave_with_a_full_disk_says_so_and_goes_on_when_it_has_room() {
    let mut pair = Pair::linked();
    let capacity = pair.slave.sim.used_bytes();
    pair.slave.sim.set_faults(Faults {
        capacity,
        ..Faults::default()
    });
    let alone = (0..100).position(|_| pair.append(|_| {}).shortfall().is_some());
    assert!(alone > Some(0));
    let refusal = |pair: &Pair| pair.slave.store.status(pair.slave.io.now().instant).refusal;
    assert!(matches!(refusal(&pair), Some(WriteError::Full(_))));

    pair.slave.sim.set_faults(Faults::default());
    pair.link();
    assert_eq!(pair.append(|_| {}).shortfall(), None);
    assert_eq!(refusal(&pair), None);
    assert_eq!(pair.slave.store.bounds(A), pair.master.store.bounds(A));
}
