//! `ringmq log repair --from`.

use std::fs::{self, File};

use super::{TOPIC, await_slave, start_pair, two_sites};
use crate::support::{Broker, Site, Store, label};

const END: u64 = 50;
/// In the second of four segments.
const VICTIM: u64 = 20;

/// A stopped master's site, and its running slave.
fn filled() -> (Site, Broker, Site) {
    let (first, second) = two_sites();
    let (master, slave) = start_pair(&first, &second);
    master.connect().send_numbered(TOPIC, 0, 0..END);
    master.terminate();
    (first, slave, second)
}

fn assert_repairs(damage: impl FnOnce(&Store)) {
    let (first, slave, _second) = filled();
    damage(&first.store);
    first
        .store
        .log(&["check"])
        .assert_fails_saying(&["damaged"]);
    let repair = first.store.log(&["repair", "--from", &slave.replication]);
    assert!(
        repair.lines().last().unwrap().ends_with("nothing is lost"),
        "{repair:?}"
    );
    first.store.assert_checks_clean();

    let master = first.start_sync_master(&[]);
    await_slave(&master);
    master.connect().send_numbered(TOPIC, 0, END..END + 1);
    master.connect().assert_reads(TOPIC, 0, 0..END + 1);
}

fn flip_a_bit(store: &Store) {
    store.flip_a_bit_of(&label(TOPIC, 0, VICTIM));
}

#[test]
fn a_flipped_bit_is_taken_from_the_slave() {
    assert_repairs(flip_a_bit);
}

#[test]
fn the_rest_of_a_truncated_segment_is_taken_from_the_slave() {
    assert_repairs(|store| {
        let (segment, at) = store.find(&label(TOPIC, 0, VICTIM));
        let file = File::options().write(true).open(store.path(&segment));
        file.unwrap().set_len(at as u64).unwrap();
    });
}

#[test]
fn a_deleted_segment_is_taken_from_the_slave() {
    assert_repairs(|store| {
        let (segment, _) = store.find(&label(TOPIC, 0, VICTIM));
        fs::remove_file(store.path(&segment)).unwrap();
    });
}

#[test]
fn a_deleted_first_segment_is_taken_from_the_slave() {
    assert_repairs(|store| {
        let (segment, _) = store.find(&label(TOPIC, 0, 0));
        fs::remove_file(store.path(&segment)).unwrap();
    });
}

#[test]
fn a_foreign_or_unreachable_replica_changes_nothing() {
    let ((first, _slave, _second), (other, nobody)) = (filled(), two_sites());
    flip_a_bit(&first.store);
    let (files, stranger) = (first.store.files(), other.start(&[]));
    stranger.connect().send_numbered(TOPIC, 0, 0..1);
    for (replica, reason) in [
        (other.replication(), "another log"),
        (nobody.replication(), "refused"),
        (other.address(), "replication port"),
    ] {
        let repair = first.store.log(&["repair", "--yes", "--from", &replica]);
        repair.assert_fails_saying(&[&replica, reason]);
        assert!(first.store.files() == files, "{replica} changed the store");
    }
}
