//! Damage costs only what was damaged, is reported, and can be restored or given up.

use std::fs;
use std::ops::Range;

use ringmq_remoting::client::Message;

use crate::support::{Broker, Store, label, numbered_body, report_skip, wait_for};

const TOPIC: &str = "orders";
const END: u64 = 60;
const NEIGHBOUR_END: u64 = 3;
/// This message is in the second of four full segments, and alone has the property below.
const VICTIM: u64 = 20;
const VICTIMS_PROPERTY: &str = "a property of one message";

fn filled_store() -> (Store, Broker) {
    let store = Store::with_one_shard();
    let broker = store.start(&[]);
    let mut client = broker.connect();
    client.create_topic(TOPIC, 2);
    client.send_numbered(TOPIC, 0, 0..NEIGHBOUR_END);
    client.send_numbered(TOPIC, 1, 0..VICTIM);
    let victim =
        Message::new(numbered_body(TOPIC, 1, VICTIM)).with_property("note", VICTIMS_PROPERTY);
    client.0.send("tests", TOPIC, 1, &victim).unwrap();
    client.send_numbered(TOPIC, 1, VICTIM + 1..END);
    (store, broker)
}

fn store_with_index() -> Store {
    let (store, broker) = filled_store();
    store.await_checkpoints();
    broker.terminate();
    store
}

fn store_without_index() -> Store {
    let (store, broker) = filled_store();
    broker.terminate();
    store.delete_all_but_the_log();
    store
}

#[track_caller]
fn assert_contained(broker: &Broker, segment: &str, lost: &Range<u64>) {
    // Nobody has read yet, so the broker must find it by itself.
    broker
        .process
        .await_stderr(&format!("damage in segment {segment}"));
    broker.await_metric("ringmq_damaged_places", &[("segment", segment)], 1);
    assert_eq!(broker.get("/healthz").0, 200);

    let mut client = broker.connect();
    let (before, error) = client.read_numbered(TOPIC, 1, 0);
    assert_eq!(before, Vec::from_iter(0..lost.start));
    let error = error.expect("the consumer is stopped at the damage");
    assert!(error.contains(segment), "{error}");
    client.assert_reads(TOPIC, 1, lost.end..END);
    client.assert_reads(TOPIC, 0, 0..NEIGHBOUR_END);
    client.assert_serves();
}

#[track_caller]
fn assert_listed_and_repaired(store: &Store, segment: &str, lost: &Range<u64>) {
    let loss = match lost.end - lost.start {
        1 => format!("lost: topic orders, queue 1, offset {}\n", lost.start),
        _ => format!(
            "lost: topic orders, queue 1, offsets {} to {}\n",
            lost.start,
            lost.end - 1
        ),
    };
    let files = store.files();
    for (tool, complaint) in [
        ("check", "the store is damaged"),
        ("repair", "nothing was changed"),
    ] {
        let finished = store.log(&[tool]);
        finished.assert_fails_saying(&[complaint]);
        assert!(
            finished.stdout.contains(segment) && finished.stdout.contains(&loss),
            "{finished:?}"
        );
        assert!(store.files() == files, "{tool} changed the store");
    }

    assert_eq!(
        store.log(&["repair", "--yes"]).lines().last(),
        Some(&"repaired")
    );
    store.assert_checks_clean();
    // The second round shows that the repair is in the log, and not only in the checkpoint.
    for _ in 0..2 {
        let broker = store.start(&[]);
        let rest = (0..lost.start).chain(lost.end..END).collect();
        assert_eq!(broker.connect().read_numbered(TOPIC, 1, 0), (rest, None));
        broker.await_metric("ringmq_damaged_segments", &[], 0);
        broker.terminate();
        store.delete_all_but_the_log();
    }
}

fn flip_and_repair(store: &Store, text: &str) {
    let (segment, lost) = (store.flip_a_bit_of(text), VICTIM..VICTIM + 1);
    let broker = store.start(&[]);
    assert_contained(&broker, &segment, &lost);
    broker.terminate();
    assert_listed_and_repaired(store, &segment, &lost);
}

#[test]
fn a_flipped_body_bit_costs_one_message() {
    flip_and_repair(&store_with_index(), &label(TOPIC, 1, VICTIM));
}

#[test]
fn a_flipped_property_bit_costs_one_message() {
    flip_and_repair(&store_without_index(), VICTIMS_PROPERTY);
}

/// Returns the segment's name, its contents and the offsets that were in it.
fn remove_middle_segment(store: &Store) -> (String, Vec<u8>, Range<u64>) {
    let (segment, _) = store.find(VICTIMS_PROPERTY);
    let bytes = fs::read(store.path(&segment)).unwrap();
    fs::remove_file(store.path(&segment)).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    let held = Vec::from_iter((0..END).filter(|&offset| text.contains(&label(TOPIC, 1, offset))));
    let lost = held[0]..held[held.len() - 1] + 1;
    assert!(0 < lost.start && lost.end < END, "{lost:?}");
    (segment, bytes, lost)
}

fn lose_and_restore_a_segment(store: &Store) {
    let (segment, bytes, lost) = remove_middle_segment(store);
    let broker = store.start(&[]);
    assert_contained(&broker, &segment, &lost);
    // A checkpoint made with the hole in the log must not hide the segment later.
    store.await_checkpoints();
    broker.terminate();

    fs::write(store.path(&segment), bytes).unwrap();
    store.assert_checks_clean();
    let broker = store.start(&[]);
    broker.await_metric("ringmq_damaged_segments", &[], 0);
    let mut client = broker.connect();
    let offsets = wait_for("the index to take the segment in", || {
        let (offsets, error) = client.read_numbered(TOPIC, 1, 0);
        error.is_none().then_some(offsets)
    });
    assert_eq!(offsets, Vec::from_iter(0..END));
}

#[test]
fn a_missing_segment_is_damage_until_it_is_put_back() {
    lose_and_restore_a_segment(&store_with_index());
}

#[test]
fn a_missing_segment_is_noticed_without_the_index() {
    lose_and_restore_a_segment(&store_without_index());
}

#[test]
fn a_missing_segment_can_be_given_up() {
    let store = store_with_index();
    let (segment, _, lost) = remove_middle_segment(&store);
    assert_listed_and_repaired(&store, &segment, &lost);
}

#[test]
fn a_missing_shard_stops_the_start_until_a_repair() {
    // Shard 0 holds the catalog, so losing it is a different case from losing another.
    for shard in ["commitlog/0", "commitlog/1"] {
        let store = Store::new();
        let broker = store.start(&[]);
        let mut client = broker.connect();
        client.create_topic(TOPIC, 2);
        (0..2).for_each(|queue| client.send_numbered(TOPIC, queue, 0..3));
        broker.terminate();
        if !store.path("commitlog/shards-2").exists() {
            return report_skip("it needs two CPUs");
        }
        let lost = u32::from(store.find(&label(TOPIC, 1, 0)).0.starts_with(shard));
        fs::remove_dir_all(store.path(shard)).unwrap();

        store
            .try_start()
            .assert_fails_saying(&[shard, "ringmq log repair"]);
        let check = store.log(&["check"]);
        check.assert_fails_saying(&["the store is damaged"]);
        assert!(
            check.stdout.contains("the whole log is missing"),
            "{check:?}"
        );
        assert_eq!(
            store.log(&["repair", "--yes"]).lines().last(),
            Some(&"repaired")
        );
        store.assert_checks_clean();

        let broker = store.start(&[]);
        let mut client = broker.connect();
        assert_eq!(broker.routed_queues(TOPIC), Some(2));
        client.assert_reads(TOPIC, 1 - lost, 0..3);
        assert_eq!(client.bounds(TOPIC, lost), 0..0);
        client.send_numbered(TOPIC, lost, 0..2);
        client.assert_reads(TOPIC, lost, 0..2);
    }
}
