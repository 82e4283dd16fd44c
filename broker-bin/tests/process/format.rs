//! Stores of every format open for good, and a newer format is left alone.
//!
//! `format-N.tar.gz` holds the `commitlog/` that `write_a_fixture` made, and `format-N.txt` what
//! the broker that wrote it served. Never replace them: a new format gets a new pair.

use std::fs;
use std::path::Path;
use std::process::Command;

use ringmq_engine::FORMAT_VERSION;
use ringmq_remoting::client::{Message, Pull};
use ringmq_remoting::code::{request, response};

use crate::support::{Broker, Client, Store, bodies, wait_for};

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const TOPICS: [&str; 4] = ["expired", "orders", "empty", "%DLQ%billing"];
const CENTURY: &str = "3153600000";
const GROUPS: [&str; 2] = ["billing", "audit"];

pub fn tar(store: &Store, arguments: &[&str]) {
    let mut tar = Command::new("tar");
    assert!(
        tar.arg("-C")
            .arg(store.root())
            .args(arguments)
            .status()
            .unwrap()
            .success()
    );
}

/// Every value that clients can see, one thing to a line.
fn describe(broker: &Broker) -> Vec<String> {
    let (mut client, mut lines) = (broker.connect(), Vec::new());
    for topic in TOPICS {
        let config = client.0.topic_config(topic).unwrap();
        let (read, write, perm) = (config.read_queue_nums, config.write_queue_nums, config.perm);
        lines.push(format!(
            "topic {topic}: {read} read and {write} write queues, permission {perm}"
        ));
        for queue in 0..read {
            let bounds = client.bounds(topic, queue);
            let committed =
                GROUPS.map(|group| (group, client.committed_offset(group, topic, queue)));
            lines.push(format!(
                "  queue {queue}: offsets {bounds:?}, committed {committed:?}"
            ));
            for offset in bounds {
                let pulled = client
                    .0
                    .pull(&Pull::new(GROUPS[0], topic, queue, offset))
                    .unwrap();
                let record = pulled.records().next().unwrap().unwrap();
                assert_eq!(
                    (record.topic, record.queue_id, record.queue_offset),
                    (topic, queue, offset)
                );
                assert!(record.body_matches_crc());
                lines.push(format!(
                    "    {offset} at {}: body \"{}\", properties \"{}\", flags {} and {}, born {} on {}, stored {} on {}, reconsumed {}, prepared {}",
                    record.physical_offset, record.body.escape_ascii(), record.properties.escape_ascii(),
                    record.flag, record.sys_flag, record.born_time_ms, record.born_host,
                    record.store_time_ms, record.store_host, record.reconsume_times, record.prepared_offset,
                ));
            }
        }
    }
    lines
}

/// Checks what all formats hold.
fn open_fixture(store: &Store, format: u16) -> Broker {
    let name = format!("{FIXTURES}/format-{format}");
    tar(
        store,
        &["--no-same-owner", "-xzf", &format!("{name}.tar.gz")],
    );
    store.assert_checks_clean();
    // The fixture only gets older, and must not expire.
    let broker = store.start(&[
        "--fileReservedTime",
        "876000",
        "--autoCreateSubscriptionGroup",
        "false",
    ]);
    let expected = fs::read_to_string(format!("{name}.txt")).unwrap();
    assert_eq!(describe(&broker), Vec::from_iter(expected.lines()));

    let mut client = broker.connect();
    for group in GROUPS {
        let paid = Pull {
            tags: "paid",
            ..Pull::new(group, "orders", 0, 0)
        };
        let pulled = client.0.pull(&paid).unwrap();
        assert_eq!(
            Vec::from_iter(pulled.records().map(|record| record.unwrap().body)),
            [b"tagged"]
        );
    }
    let stranger = client.0.pull(&Pull::new("stranger", "orders", 0, 0));
    assert_eq!(
        stranger.unwrap_err().refusal_code(),
        Some(response::SUBSCRIPTION_GROUP_NOT_EXIST)
    );
    assert_eq!(client.send("expired", 1, b"next"), 20);
    assert_eq!(client.send("orders", 1, b"next"), 3);
    broker
}

#[test]
fn a_store_of_format_1_opens_with_every_value_and_is_then_of_the_current_one() {
    let store = Store::new();
    let broker = open_fixture(&store, 1);
    let served = describe(&broker);
    broker.terminate();
    assert!(
        store
            .path(&format!("commitlog/format-{FORMAT_VERSION}"))
            .exists()
    );
    store.assert_checks_clean();
    assert_eq!(
        describe(&store.start(&["--fileReservedTime", "876000"])),
        served
    );
}

#[test]
fn a_store_of_format_2_opens_with_its_keys_held_messages_and_leases() {
    let store = Store::new();
    let broker = open_fixture(&store, 2);
    let mut client = broker.connect();
    assert_eq!(client.find("orders", "order-7"), ["tagged"]);
    let popped = client.pop("audit", "held", "*", 60_000);
    assert_eq!((bodies(&popped), popped[0].tries), (vec!["committed"], 1));

    let [half, recalled, pending] =
        ["half", "recalled", "pending"].map(|key| client.find("receipts", key).remove(0));
    assert_eq!(
        client.recall("held", &recalled),
        response::ILLEGAL_OPERATION
    );
    assert_eq!(client.recall("held", &pending), response::SUCCESS);
    assert_eq!(client.commit_transaction(&half), response::SUCCESS);
    assert_eq!(bodies(&client.pop("audit", "held", "*", 60_000)), ["open"]);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let store = Store::new();
    let broker = store.start(&[]);
    broker.connect().assert_serves();
    broker.terminate();
    fs::rename(
        store.path(&format!("commitlog/format-{FORMAT_VERSION}")),
        store.path("commitlog/format-99"),
    )
    .unwrap();

    let files = store.files();
    for finished in [
        store.try_start(),
        store.log(&["check"]),
        store.log(&["dump"]),
        store.log(&["repair", "--yes"]),
    ] {
        finished.assert_fails_saying(&["format 99", "Upgrade RingMQ"]);
    }
    assert!(store.files() == files, "a file was changed");
}

fn hold_and_lend(client: &mut Client) {
    client.create_topic("held", 1);
    client.send_with("held", "fired", &[("TIMER_DELAY_MS", "1")]);
    let fired = wait_for("the timer", || {
        client.pop("audit", "held", "*", 60_000).pop()
    });
    client.hand_in(request::ACK_MESSAGE, "audit", "held", &fired);
    let [committed, open] = ["committed", "open"].map(|body| {
        client
            .send_with("held", body, &[("TRAN_MSG", "true")])
            .physical_offset
    });
    client.commit_transaction(&committed);
    client.pop("audit", "held", "*", 0);
    let [recalled, pending] = [(); 2].map(|()| {
        client
            .send_with("held", "far", &[("TIMER_DELAY_SEC", CENTURY)])
            .recall_handle
    });
    client.recall("held", &recalled);
    for (key, receipt) in [("half", open), ("recalled", recalled), ("pending", pending)] {
        client.send_with("receipts", &receipt, &[("KEYS", key)]);
    }
}

#[test]
#[ignore = "writes fixture.tar.gz and fixture.txt to target/tmp, for a new format"]
fn write_a_fixture() {
    let store = Store::new();
    let broker = store.start(&[]);
    assert!(
        store.path("commitlog/shards-2").exists(),
        "it needs two CPUs"
    );
    let mut client = broker.connect();
    for (topic, queues) in TOPICS.into_iter().zip([2, 3, 1, 1]) {
        client.create_topic(topic, queues);
    }
    for queue in 0..2 {
        client.send_numbered("expired", queue, 0..20);
        client.commit_offset("billing", "expired", queue, 20);
    }
    broker.terminate();

    let broker = store.start(&["--fileReservedTime", "0.00001", "--deleteWhen", "*"]);
    let mut client = broker.connect();
    for queue in 0..2 {
        wait_for("retention", || {
            client.bounds("expired", queue).is_empty().then_some(())
        });
    }
    let is_first = |shard| store.path(&format!("commitlog/{shard}/{:020}", 0)).exists();
    wait_for("the first segments to go", || {
        (!is_first(0) && !is_first(1)).then_some(())
    });
    broker.terminate();

    let broker = store.start(&["--timerMaxDelaySec", CENTURY]);
    let mut client = broker.connect();
    client.send("orders", 0, b"plain");
    let tagged = Message::new("tagged")
        .with_tag("paid")
        .with_property("KEYS", "order-7");
    client
        .0
        .send("tests", "orders", 0, &Message { flag: 42, ..tagged })
        .unwrap();
    client.send("orders", 0, b"\x00\xff binary");
    let batch = ["first of a batch", "second", "third"].map(Message::new);
    client.0.send_batch("tests", "orders", 1, &batch).unwrap();
    client.send("%DLQ%billing", 0, b"dead letter");
    for (group, queue, offset) in [("billing", 0, 1), ("billing", 0, 2), ("audit", 1, 3)] {
        client.pull(group, "orders", queue, 0);
        client.commit_offset(group, "orders", queue, offset);
    }
    hold_and_lend(&mut client);
    let lines = describe(&broker);
    broker.terminate();

    store.assert_checks_clean();
    let archive = concat!(env!("CARGO_TARGET_TMPDIR"), "/fixture.tar.gz");
    tar(&store, &["--numeric-owner", "-czf", archive, "commitlog"]);
    fs::write(
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixture.txt"),
        lines.join("\n") + "\n",
    )
    .unwrap();
}
