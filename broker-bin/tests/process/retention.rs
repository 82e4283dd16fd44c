//! What retention deletes and what it keeps.
//!
//! Stores are filled under the default lifetime and then restarted with a short one, so that
//! nothing expires while a test is still setting up.

use ringmq_remoting::client::{Pull, PullStatus};
use ringmq_remoting::code::response;

use crate::support::{BODY_LEN, Broker, Client, PER_SEGMENT, Store, wait_for};

const TOPIC: &str = "orders";
const GROUP: &str = "billing";
const END: u64 = 100;
const EXPIRE_AT_ONCE: [&str; 4] = ["--fileReservedTime", "0.00001", "--deleteWhen", "*"];
const CAP: usize = 64 << 20;
const DELETED: &str = "ringmq_retention_deleted_messages_total";
const DELETED_UNCONSUMED: &str = "ringmq_retention_deleted_unconsumed_messages_total";

fn stopped_store(fill: impl FnOnce(&mut Client)) -> Store {
    let store = Store::with_one_shard();
    let broker = store.start(&[]);
    fill(&mut broker.connect());
    broker.terminate();
    store
}

fn consumed_up_to(offset: u64) -> Store {
    stopped_store(|client| {
        client.create_topic(TOPIC, 3);
        client.send_numbered(TOPIC, 0, 0..END);
        client.commit_offset(GROUP, TOPIC, 0, offset);
    })
}

/// Returns the min offset, once it has reached `least`.
fn await_min_offset(broker: &Broker, least: u64) -> u64 {
    let mut client = broker.connect();
    wait_for("retention", || {
        Some(client.bounds(TOPIC, 0).start).filter(|&min| min >= least)
    })
}

#[test]
fn consumed_messages_go_and_unconsumed_ones_stay() {
    let store = consumed_up_to(50);
    let broker = store.start(&EXPIRE_AT_ONCE);
    let min = await_min_offset(&broker, 1);
    assert!((50 - PER_SEGMENT..=50).contains(&min), "{min}");
    broker.await_metric(DELETED, &[], min as usize);
    assert_eq!(broker.metric(DELETED_UNCONSUMED, &[]), Some(0.0));
    broker.process.await_stderr("retention deleted");
    assert!(!store.path("commitlog/0/00000000000000000000").exists());

    let mut client = broker.connect();
    client.assert_reads(TOPIC, 0, min..END);
    let pulled = client.0.pull(&Pull::new(GROUP, TOPIC, 0, min - 1)).unwrap();
    assert_eq!(
        (pulled.status, pulled.next_offset),
        (PullStatus::OffsetMoved, min)
    );
}

#[test]
fn topics_and_offsets_outlive_every_message() {
    let store = consumed_up_to(END);
    let broker = store.start(&EXPIRE_AT_ONCE);
    await_min_offset(&broker, END);
    broker.terminate();

    let restart = || {
        let broker = store.start(&[]);
        let mut client = broker.connect();
        assert_eq!(broker.routed_queues(TOPIC), Some(3));
        assert_eq!(client.bounds(TOPIC, 0), END..END);
        assert_eq!(client.committed_offset(GROUP, TOPIC, 0), Some(END));
        broker
    };
    restart().terminate();
    store.assert_checks_clean();
    store.delete_all_but_the_log();
    let broker = restart();
    broker.connect().send_numbered(TOPIC, 0, END..END + 1);
    broker.connect().assert_reads(TOPIC, 0, END..END + 1);
}

#[test]
fn dead_letters_stay() {
    const DEAD_LETTERS: &str = "%DLQ%billing";
    let store = stopped_store(|client| {
        client.create_topic(DEAD_LETTERS, 1);
        client.send_numbered(TOPIC, 0, 0..50);
        client.send_numbered(DEAD_LETTERS, 0, 0..2);
        client.send_numbered(TOPIC, 0, 50..END);
        client.commit_offset(GROUP, TOPIC, 0, END);
    });
    let broker = store.start(&EXPIRE_AT_ONCE);
    let min = await_min_offset(&broker, 1);
    assert!((50 - PER_SEGMENT..=50).contains(&min), "{min}");
    broker.connect().assert_reads(DEAD_LETTERS, 0, 0..2);
}

#[test]
fn unconsumed_messages_go_if_asked_and_are_counted() {
    let store = consumed_up_to(30);
    let broker = store.start(&[&EXPIRE_AT_ONCE[..], &["--keepUnconsumed", "false"]].concat());
    await_min_offset(&broker, END);
    broker.await_metric(DELETED, &[], END as usize);
    broker.await_metric(DELETED_UNCONSUMED, &[], END as usize - 30);
    broker
        .process
        .await_stderr("messages that were unconsumed or dead letters");
}

#[test]
fn the_size_cap_refuses_sends_and_deletes_nothing() {
    let store = Store::new();
    let broker = store.start(&["--maxCommitLogSize", &CAP.to_string()]);
    let mut client = broker.connect();
    let (end, code, remark) = client.send_until_refused(TOPIC, 0, 0);
    assert_eq!(code, response::SERVICE_NOT_AVAILABLE);
    assert!(remark.contains("maxCommitLogSize"), "{remark}");
    assert!((CAP / 2..CAP).contains(&(end as usize * BODY_LEN)), "{end}");
    client.assert_reads(TOPIC, 0, 0..end);
    broker.await_metric("ringmq_refused_sends_total", &[], 1);
    assert_eq!(broker.metric(DELETED, &[]), Some(0.0));
}

#[test]
fn forced_cleaning_turns_the_log_over_within_the_cap() {
    let store = Store::with_one_shard();
    let broker = store.start(&[
        "--maxCommitLogSize",
        &CAP.to_string(),
        "--cleanFileForciblyEnable",
        "true",
        // The ratio also applies to the host's disk. At 100, only a shortage of room counts.
        "--diskSpaceCleanForciblyRatio",
        "100",
    ]);
    let mut client = broker.connect();
    client.send_numbered(TOPIC, 0, 0..1);
    client.commit_offset(GROUP, TOPIC, 0, 0);
    let end = (CAP / BODY_LEN * 5 / 4) as u64;
    for offset in 1..end {
        client.send_numbered_when_there_is_room(TOPIC, 0, offset);
    }
    let allocated = broker
        .metric("ringmq_commitlog_allocated_bytes", &[])
        .unwrap();
    assert!(allocated <= CAP as f64, "{allocated}");

    // Retention may still be at work, so look until it holds still for one whole look.
    let min = wait_for("the metrics to count what is gone", || {
        let min = client.bounds(TOPIC, 0).start;
        let is_counted = |name| broker.metric(name, &[]) == Some(min as f64);
        let is_whole = client.read_numbered(TOPIC, 0, min) == ((min..end).collect(), None);
        (is_whole && is_counted(DELETED) && is_counted(DELETED_UNCONSUMED)).then_some(min)
    });
    assert!(
        (CAP / 2..CAP).contains(&((end - min) as usize * BODY_LEN)),
        "{min}..{end}"
    );
}
