//! Three brokers whose controllers choose the master.

mod disks;
mod hand_over;
mod joining;
mod lost_master;
mod lost_store;
mod recipes;
mod stored;

use crate::support::{ALL, Trio, Writer, all_but};

/// Waits until all are in sync, and checks that they take writes and have the same messages.
#[track_caller]
fn assert_whole(trio: &Trio, writer: &mut Writer) {
    writer.write(trio.broker(trio.await_master(&ALL)));
    let master = trio.await_master(&ALL);
    let copies = all_but(master).map(|node| trio.broker(node));
    writer.verify(trio.broker(master), &copies);
}
