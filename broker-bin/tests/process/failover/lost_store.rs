//! All three are killed, and the master comes back with less than it had.

use super::assert_whole;
use crate::support::{ALL, Store, Trio, Writer, all_but};

fn survive(spoil: impl FnOnce(&Store, &Store)) {
    let ((mut trio, victim), mut writer) = (Trio::running(), Writer::default());
    writer.write(trio.broker(victim));
    trio.broker(victim).process.pause();
    let backup = trio.sites[victim].store.copy();
    trio.broker(victim).process.resume();
    assert_whole(&trio, &mut writer);
    let epoch = trio.epoch(victim);
    trio.kill(&ALL);

    spoil(&trio.sites[victim].store, &backup);
    trio.start(victim);
    all_but(victim)
        .into_iter()
        .for_each(|node| trio.start(node));
    assert_whole(&trio, &mut writer);
    let elected = format!("epoch {}: the master is this broker", epoch + 1);
    assert!(!trio.broker(victim).process.stderr().contains(&elected));
}

#[test]
fn an_emptied_node_is_not_elected_and_nothing_is_lost() {
    survive(|store, _| store.wipe());
}

#[test]
fn a_rolled_back_node_is_not_elected_and_nothing_is_lost() {
    survive(Store::restore);
}
