//! What the tests share.

mod broker;
mod client;
mod features;
mod http;
mod ledger;
mod load;
mod loop_disk;
mod name_server;
mod numbered;
mod process;
mod site;
mod store;
mod trio;
mod wait;
mod writer;

use std::io::Write;

pub use broker::{Broker, SMALL_SEGMENTS, serve};
pub use client::{Client, connection, raw_connection, write_fields};
pub use features::bodies;
pub use ledger::Ledger;
pub use load::interrupt_load;
pub use loop_disk::LoopDisk;
pub use name_server::{NameServer, await_route, routed_groups};
pub use numbered::{BODY_LEN, PER_SEGMENT, label, numbered_body};
pub use process::{Process, ringmq};
pub use site::Site;
pub use store::Store;
pub use trio::{ALL, Trio, all_but};
pub use wait::wait_for;
pub use writer::Writer;

/// Goes around the harness's capture, which would hide that a passing test did not run.
pub fn report_skip(reason: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
