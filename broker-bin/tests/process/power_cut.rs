//! A real power cut. These tests need root; `POWER_CUT_ROUNDS` sets how many cuts are made.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use rustix::process::Signal;

use crate::support::{Broker, Ledger, LoopDisk, interrupt_load};

const DEFAULT_ROUNDS: u64 = 3;

#[test]
fn default_settings_lose_nothing_acknowledged() {
    let rounds = std::env::var("POWER_CUT_ROUNDS").map_or(DEFAULT_ROUNDS, |rounds| {
        rounds.parse().expect("POWER_CUT_ROUNDS is a number")
    });
    let Some(mut disk) = LoopDisk::new_or_skip() else {
        return;
    };
    let data = disk.root().join("data");
    let mut ledger = Ledger::default();
    for round in 0..rounds {
        let broker = Broker::start(&data, &[]);
        ledger.verify(&broker);
        interrupt_load(broker, &mut ledger, round, |broker| {
            // A real cut stops the process too. One that lives on can be told by ext4 that a sync
            // succeeded which the shutdown has dropped.
            broker.process.signal(Signal::KILL);
            disk.cut_power();
            broker.process.finish();
        });
        disk.restore_power();
    }
    ledger.verify(&Broker::start(&data, &[]));
}

/// Without this, the test above could pass because the cut is too gentle.
#[test]
fn the_cut_loses_what_was_not_synced() {
    let Some(mut disk) = LoopDisk::new_or_skip() else {
        return;
    };
    let path = disk.root().join("control");
    let (synced, unsynced) = (vec![b's'; 1 << 16], vec![b'u'; 1 << 16]);
    let file = File::create(&path).unwrap();
    file.write_all_at(&synced, 0).unwrap();
    file.sync_all().unwrap();
    File::open(disk.root()).unwrap().sync_all().unwrap();
    file.write_all_at(&unsynced, 0).unwrap();
    drop(file);
    assert!(fs::read(&path).unwrap() == unsynced);

    disk.cut_power();
    disk.restore_power();
    assert!(
        fs::read(&path).unwrap() == synced,
        "the cut must undo the second write only"
    );
}
