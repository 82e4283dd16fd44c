//! The master dies, or pauses.

use ringmq_remoting::client::{Message, now_ms};
use ringmq_remoting::code::{request, response};

use super::assert_whole;
use crate::support::{ALL, Broker, Trio, Writer, all_but, wait_for, write_fields};

const TOPIC: &str = "orders";
const GROUP: &str = "billing";

#[test]
fn killed_masters_lose_nothing_acknowledged_and_return_with_the_same_messages() {
    let ((mut trio, _), mut writer) = (Trio::running(), Writer::default());
    for _ in 0..2 {
        let old = trio.await_master(&ALL);
        let epoch = trio.epoch(old);
        writer.write_through(trio.broker(old).connect(), || trio.kill(&[old]));
        let new = trio.await_master(&all_but(old));
        assert!(trio.epoch(new) > epoch);
        writer.write(trio.broker(new));
        trio.start(old);
        assert_whole(&trio, &mut writer);
    }
}

#[test]
fn a_paused_master_that_wakes_acknowledges_only_what_its_successor_has() {
    let ((trio, old), mut writer) = (Trio::running(), Writer::default());
    writer.write(trio.broker(old));
    let mut client = trio.broker(old).connect();
    client.bounds(Writer::TOPIC, 0);
    trio.broker(old).process.pause();
    // The successor gives out the offsets that the old master would.
    writer.write(trio.broker(trio.await_master(&all_but(old))));
    writer.post(&mut client);
    trio.broker(old).process.resume();
    writer.collect(&mut client).unwrap();
    assert_whole(&trio, &mut writer);
}

#[track_caller]
fn assert_shows_no_tail(broker: &Broker, texts: &[&str]) {
    let mut client = broker.connect();
    client.await_end(TOPIC, 0, texts.len() as u64);
    assert_eq!(client.texts(TOPIC), texts);
    assert_eq!(client.committed_offset(GROUP, TOPIC, 0), Some(0));
    assert!(client.0.topic_config("unshared-topic").is_err());
}

#[test]
fn what_only_the_master_has_is_never_acknowledged_or_seen_and_is_cut_for_good() {
    let (mut trio, old) = Trio::running();
    let mut client = trio.broker(old).connect();
    client.create_topic(TOPIC, 1);
    client.commit_offset(GROUP, TOPIC, 0, 0);
    client.send(TOPIC, 0, b"shared");
    let old = trio.await_master(&ALL);
    // Paused ones would find the tail in their sockets when they woke.
    all_but(old)
        .iter()
        .for_each(|&node| trio.broker(node).process.pause());

    let mut clients = [(); 3].map(|()| trio.broker(old).connect());
    let commit = [
        ("consumerGroup", GROUP),
        ("topic", TOPIC),
        ("queueId", "0"),
        ("commitOffset", "1"),
    ];
    write_fields(
        clients[0].0.queue(request::UPDATE_CONSUMER_OFFSET).1,
        &commit,
    )
    .finish();
    clients[0].post(TOPIC, 0, &Message::new("unshared-message"));
    let timer = Message::new("unshared-timer").with_property("TIMER_DELAY_MS", "100");
    clients[1].post(TOPIC, 0, &timer);
    clients[2].post("unshared-topic", 0, &Message::new("x"));
    let tail = ["unshared-message", "unshared-timer", "unshared-topic"];
    for text in tail {
        wait_for(text, || {
            trio.sites[old].store.has_logged(text).then_some(())
        });
    }
    assert_eq!(trio.broker(old).connect().texts(TOPIC), ["shared"]);
    assert_eq!(trio.broker(old).routed_queues("unshared-topic"), None);
    trio.kill(&ALL);
    for client in &mut clients {
        while let Ok(answer) = client.0.read() {
            assert_ne!(answer.head.code, response::SUCCESS);
        }
    }

    all_but(old).into_iter().for_each(|node| trio.start(node));
    let new = trio.await_master(&all_but(old));
    trio.broker(new).connect().send(TOPIC, 0, b"later");
    for _ in 0..2 {
        trio.start(old);
        trio.await_master(&ALL);
        assert_shows_no_tail(trio.broker(old), &["shared", "later"]);
        trio.kill(&[old]);
        trio.await_master(&all_but(old));
    }
    trio.sites[old].store.assert_checks_clean();

    // Only as a master would it fire a timer that it had kept.
    trio.start(old);
    trio.await_master(&ALL);
    trio.command(&["hand-over", "--to", &trio.sites[old].address()])
        .lines();
    let master = trio.broker(trio.await_master(&ALL));
    master
        .connect()
        .send_with(TOPIC, "timed", &[("TIMER_DELAY_MS", "50")]);
    assert_shows_no_tail(master, &["shared", "later", "timed"]);
}

#[test]
fn timers_fire_once_across_a_failover() {
    const TIMERS: i64 = 30;
    let (mut trio, old) = Trio::running();
    let (mut client, start) = (trio.broker(old).connect(), now_ms());
    for timer in 0..TIMERS {
        let due = (start + 200 + 50 * timer).to_string();
        client.send_with(TOPIC, &format!("{timer:02}"), &[("TIMER_DELIVER_MS", &due)]);
    }
    wait_for("a timer", || {
        (client.bounds(TOPIC, 0).end > 0).then_some(())
    });
    trio.kill(&[old]);
    let new = trio.await_master(&all_but(old));
    trio.broker(new)
        .connect()
        .await_end(TOPIC, 0, TIMERS as u64);
    trio.start(old);
    let master = trio.broker(trio.await_master(&ALL));
    master
        .connect()
        .send_with(TOPIC, &TIMERS.to_string(), &[("TIMER_DELAY_MS", "50")]);
    for node in ALL {
        let mut client = trio.broker(node).connect();
        client.await_end(TOPIC, 0, TIMERS as u64 + 1);
        let mut fired = client.texts(TOPIC);
        fired.sort();
        assert_eq!(
            fired,
            Vec::from_iter((0..=TIMERS).map(|timer| format!("{timer:02}")))
        );
    }
}
