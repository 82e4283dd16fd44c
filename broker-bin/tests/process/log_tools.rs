//! `ringmq log` on a sound store. What it does with damage is tested in `damage`.

use crate::support::Store;

#[test]
fn dump_shows_topics_offsets_and_messages_without_steering_the_terminal() {
    let store = Store::with_one_shard();
    let broker = store.start(&[]);
    let mut client = broker.connect();
    client.create_topic("orders", 3);
    client.send("orders", 2, b"plain");
    client.send("orders", 2, "\x1b[2Jtwo\nlines\u{9b}".as_bytes());
    client.commit_offset("billing", "orders", 2, 1);
    broker.terminate();

    let files = store.files();
    let dump = store.log(&["dump"]);
    let lines = dump.lines();
    for parts in [
        &["put topic ", r#""orders""#][..],
        &["put offset 1 of group billing in queue ", "/2"],
        &[
            "message 0 of queue ",
            "/2 at ",
            "topic orders",
            r#"body "plain""#,
        ],
        &["message 1 of queue ", r#"body "\u{1b}[2Jtwo\nlines\u{9b}""#],
    ] {
        let has_all = |line: &&str| parts.iter().all(|part| line.contains(part));
        assert!(lines.iter().any(has_all), "no {parts:?} in {lines:#?}");
    }
    assert!(!lines.concat().contains(char::is_control), "{lines:#?}");
    assert_eq!(store.log(&["dump", "--shard", "0"]).lines(), lines);
    store
        .log(&["dump", "--shard", "1"])
        .assert_fails_saying(&["no shard 1"]);

    let check = store.log(&["check"]);
    assert!(
        check.lines()[0].starts_with("shard 0: 2 messages"),
        "{check:?}"
    );
    assert_eq!(
        store.log(&["repair", "--yes"]).lines().last(),
        Some(&"no damage, so nothing to repair")
    );
    assert!(store.files() == files, "a tool changed a sound store");
}

#[test]
fn every_tool_refuses_a_folder_that_a_broker_holds() {
    let store = Store::new();
    let broker = store.start(&[]);
    for tool in [&["check"][..], &["dump"], &["repair", "--yes"]] {
        store
            .log(tool)
            .assert_fails_saying(&["locked by another ringmq process"]);
    }
    broker.connect().assert_serves();
}
