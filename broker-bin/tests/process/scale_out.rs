//! Several brokers and name servers, each a process.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ringmq_remoting::body::{Assignments, Body};
use ringmq_remoting::code::request;
use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Broker, NameServer, Process, await_route, connection, ringmq, routed_groups, wait_for,
};

/// A broker that has the topic `orders`, with 2 queues.
fn with_orders(group: &str, name_servers: &[SocketAddr], flags: &[&str]) -> Broker {
    let broker = Broker::registered(group, name_servers, flags);
    broker.connect().create_topic("orders", 2);
    broker
}

#[test]
fn a_topic_spans_two_groups() {
    let name_server = NameServer::on_port(0);
    let brokers = ["a", "b"].map(|group| with_orders(group, &[name_server.address], &[]));
    await_route(name_server.address, "orders", &["a:2:0", "b:2:0"]);

    let run = |args: &[&str]| {
        Process::run(
            ringmq()
                .args(args)
                .args(["-n", &name_server.address.to_string()]),
        )
    };
    let keys = BTreeSet::from_iter((0..16).map(|number| format!("key-{number}")));
    for key in &keys {
        run(&["send", "orders", key, "--key", key]).lines();
    }
    let consumed = run(&["consume", "orders", "--no-follow"]);
    assert_eq!(consumed.lines().len(), keys.len());
    assert!(BTreeSet::from_iter(consumed.lines()).iter().eq(&keys));
    for broker in &brokers {
        let held = [0, 1].map(|queue| broker.connect().read_queue("orders", queue));
        assert!(!held.concat().is_empty());
    }
}

#[test]
fn a_broker_assigns_the_queues_of_every_group() {
    let name_server = NameServer::on_port(0);
    let brokers = ["a", "b"].map(|group| with_orders(group, &[name_server.address], &[]));
    await_route(name_server.address, "orders", &["a:2:0", "b:2:0"]);
    let query = json!({"topic": "orders", "consumerGroup": "g", "messageModel": "BROADCASTING"});
    for broker in &brokers {
        let (mut client, query) = (connection(broker.address), query.to_string());
        let answer = client.call(request::QUERY_ASSIGNMENT, |frame| frame, query.as_bytes());
        let assigned = Assignments::decode(answer.unwrap().body)
            .unwrap()
            .message_queue_assignments;
        let queues = (assigned.iter().map(|one| &one.message_queue))
            .map(|queue| format!("{}{}", queue.broker_name, queue.queue_id));
        assert_eq!(Vec::from_iter(queues), ["a0", "a1", "b0", "b1"]);
    }
}

#[test]
fn a_built_in_name_server_takes_other_groups_but_no_rival() {
    let first = Broker::fresh(&["--brokerName", "a"]);
    first.connect().create_topic("orders", 8);
    let _second = with_orders("b", &[first.name_server], &[]);
    let rival = with_orders("a", &[first.name_server], &[]);
    rival.process.await_stderr("set another brokerName");
    await_route(first.name_server, "orders", &["a:8:0", "b:2:0"]);
}

#[test]
fn a_new_or_changed_topic_is_routed_when_its_request_is_answered() {
    let name_server = NameServer::on_port(0);
    let broker = Broker::registered("a", &[name_server.address], &[]);
    await_route(name_server.address, "TBW102", &["a:8:0"]);
    let mut client = broker.connect();
    for queues in 1..=20 {
        for topic in [&format!("topic-{queues}"), "growing"] {
            client.create_topic(topic, queues);
            assert_eq!(
                routed_groups(name_server.address, topic),
                [format!("a:{queues}:0")]
            );
        }
    }
}

#[test]
fn a_silent_broker_expires_and_comes_back() {
    let name_server = NameServer::on_port(0);
    let short = ["--brokerNotActiveTimeoutMillis", "1000"];
    let [paused, _running] =
        ["a", "b"].map(|group| with_orders(group, &[name_server.address], &short));
    paused.process.signal(Signal::STOP);
    await_route(name_server.address, "orders", &["b:2:0"]);
    name_server.process.await_stderr("of a, has fallen silent");
    paused.process.signal(Signal::CONT);
    await_route(name_server.address, "orders", &["a:2:0", "b:2:0"]);
}

#[test]
fn a_broker_leaves_when_it_is_stopped_or_killed() {
    let name_server = NameServer::on_port(0);
    let never = ["--brokerNotActiveTimeoutMillis", "3600000"];
    let [stopped, killed] =
        ["a", "b"].map(|group| with_orders(group, &[name_server.address], &never));
    await_route(name_server.address, "orders", &["a:2:0", "b:2:0"]);
    stopped.terminate();
    await_route(name_server.address, "orders", &["b:2:0"]);
    name_server.process.await_stderr("of a, has unregistered");
    killed.stop(Signal::KILL);
    await_route(name_server.address, "orders", &[]);
}

#[test]
fn a_restarted_name_server_learns_every_topic() {
    const TOPICS: usize = 2500;
    let name_server = NameServer::on_port(0);
    let (address, never) = (
        name_server.address,
        ["--brokerNotActiveTimeoutMillis", "3600000"],
    );
    let broker = with_orders("a", &[address], &never);
    std::thread::scope(|scope| {
        for first in 0..50 {
            let mut client = broker.connect();
            let topics = (first..TOPICS).step_by(50);
            scope.spawn(move || topics.for_each(|n| client.create_topic(&format!("many-{n}"), 1)));
        }
    });
    name_server.process.signal(Signal::TERM);
    assert!(name_server.process.finish().status.success());
    broker.connect().create_topic("meanwhile", 3);

    let _restarted = NameServer::on_port(address.port());
    await_route(address, "meanwhile", &["a:3:0"]);
    wait_for("every topic", || {
        let topics = connection(address).topic_list().unwrap();
        (topics
            .iter()
            .filter(|name| name.starts_with("many-"))
            .count()
            == TOPICS)
            .then_some(())
    });
}

#[test]
fn a_hung_name_server_holds_up_neither_the_others_nor_a_stop() {
    let (hung, healthy) = (NameServer::on_port(0), NameServer::on_port(0));
    let broker = with_orders("a", &[hung.address, healthy.address], &[]);
    hung.process.signal(Signal::STOP);
    let start = Instant::now();
    for number in 0..20 {
        broker.connect().create_topic(&format!("topic-{number}"), 1);
    }
    await_route(healthy.address, "topic-19", &["a:1:0"]);
    broker.terminate();
    // Waiting half a second for it each time would take over 10 s.
    assert!(start.elapsed() < Duration::from_secs(6));
}
