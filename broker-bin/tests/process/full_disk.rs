//! A real file system that fills up. These tests need root.

use std::fs::{self, File};
use std::io::{self, ErrorKind};

use ringmq_remoting::code::response;
use rustix::process::Signal;

use crate::support::{BODY_LEN, Broker, LoopDisk, Store};

const VOLUME: u64 = 64 << 20;
const TOPIC: &str = "orders";
const GROUP: &str = "billing";

/// With the default segment size, which is far larger than the volume.
fn start(store: &Store) -> Broker {
    store.start(&["--mappedFileSizeCommitLog", "1073741824"])
}

/// Sends from `offset` until the disk is full, and returns the queue's end.
#[track_caller]
fn fill(broker: &Broker, offset: u64) -> u64 {
    let (end, code, remark) = broker.connect().send_until_refused(TOPIC, 0, offset);
    assert_eq!(code, response::SERVICE_NOT_AVAILABLE);
    assert!(remark.contains("the disk is full"), "{remark}");
    end
}

/// Checks that a consumer can read and commit, across a kill.
fn consume_across_a_kill(store: &Store, broker: Broker, end: u64) -> Broker {
    broker.connect().assert_reads(TOPIC, 0, 0..end);
    broker.connect().commit_offset(GROUP, TOPIC, 0, 7);
    broker.stop(Signal::KILL);

    let broker = start(store);
    let mut client = broker.connect();
    assert_eq!(client.committed_offset(GROUP, TOPIC, 0), Some(7));
    client.assert_reads(TOPIC, 0, 0..end);
    client.commit_offset(GROUP, TOPIC, 0, end);
    broker
}

#[test]
fn only_sends_are_refused_and_they_resume_by_themselves() {
    let Some(disk) = LoopDisk::sized_or_skip(VOLUME) else {
        return;
    };
    let ballast = disk.root().join("ballast");
    fs::write(&ballast, vec![1; 20 << 20]).unwrap();
    let store = Store::inside(&disk.root());
    let broker = start(&store);
    let end = fill(&broker, 0);
    broker
        .process
        .await_stderr("refuses sends: the disk is full");
    broker.await_metric_where("ringmq_refusing_sends", &[], |shards| shards >= 1.0);
    assert_eq!(broker.get("/healthz").0, 200);
    let broker = consume_across_a_kill(&store, broker, end);
    let mut client = broker.connect();
    let end = fill(&broker, end);

    fs::remove_file(ballast).unwrap();
    client.send_numbered_when_there_is_room(TOPIC, 0, end);
    broker.process.await_stderr("has room again");
    broker.await_metric("ringmq_refusing_sends", &[], 0);
    let end = fill(&broker, end + 1);
    client.assert_reads(TOPIC, 0, 0..end);
    let percent = 100 * end * BODY_LEN as u64 / VOLUME;
    println!("message bodies took {percent}% of the volume");
    assert!(percent >= 50, "{percent}%");
}

#[test]
fn consumers_go_on_when_another_program_takes_the_reserve() {
    let Some(disk) = LoopDisk::sized_or_skip(VOLUME) else {
        return;
    };
    let store = Store::inside(&disk.root());
    let broker = start(&store);
    let end = fill(&broker, 0);
    let mut hog = File::create(disk.root().join("hog")).unwrap();
    let error = io::copy(&mut io::repeat(1), &mut hog).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StorageFull);
    let broker = consume_across_a_kill(&store, broker, end);
    assert_eq!(broker.get("/healthz").0, 200);
    broker.terminate();
}
