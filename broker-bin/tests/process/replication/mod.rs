//! A master and a slave whose roles are set by hand.

mod acknowledgements;
mod catching_up;
mod promotion;
mod refusals;
mod repair;
mod slave_reads;

use crate::support::{Broker, Site};

const TOPIC: &str = "orders";
const GROUP: &str = "billing";

fn two_sites() -> (Site, Site) {
    (Site::with_one_shard(), Site::with_one_shard())
}

/// A SYNC_MASTER and its slave, once that is in sync.
fn start_pair(first: &Site, second: &Site) -> (Broker, Broker) {
    let (master, slave) = (
        first.start_sync_master(&[]),
        second.start_slave_of(first, &[]),
    );
    await_slave(&master);
    (master, slave)
}

#[track_caller]
fn await_slave(master: &Broker) {
    master.await_metric("ringmq_slaves", &[], 1);
}
