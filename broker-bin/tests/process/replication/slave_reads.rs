//! What clients get from a slave, and how they are led to it.

use ringmq_remoting::PullHeader;
use ringmq_remoting::body::ConsumerData;
use ringmq_remoting::client::Pull;
use ringmq_remoting::code::{request, response};
use ringmq_remoting::flags::pull;

use super::{GROUP, TOPIC, await_slave, start_pair, two_sites};
use crate::support::{Broker, NameServer, await_route, wait_for};

#[test]
fn a_slave_refuses_sends_and_queue_locks() {
    let (first, second) = two_sites();
    let (master, slave) = start_pair(&first, &second);
    master.connect().send(TOPIC, 0, b"one");
    let mut client = slave.connect();
    client.await_end(TOPIC, 0, 1);
    for topic in [TOPIC, "new"] {
        assert_eq!(client.try_send(topic, "x"), response::SERVICE_NOT_AVAILABLE);
    }
    assert!(client.0.create_topic("new", 1).is_err());
    let lock = br#"{"clientId":"c","consumerGroup":"billing",
        "mqSet":[{"brokerName":"broker-a","queueId":0,"topic":"orders"}]}"#;
    let lock_on = |broker: &Broker| broker.connect().ask(request::LOCK_BATCH_MQ, &[], lock).code;
    assert_eq!(lock_on(&slave), response::SERVICE_NOT_AVAILABLE);
    assert_eq!(lock_on(&master), response::SUCCESS);
    assert_eq!(client.texts(TOPIC), ["one"]);
}

#[test]
fn a_slave_serves_any_group_while_its_master_is_gone() {
    let (first, second) = two_sites();
    let (master, slave) = start_pair(&first, &second);
    master.connect().send_numbered(TOPIC, 0, 0..3);
    master.connect().commit_offset(GROUP, TOPIC, 0, 1);
    master.connect().send_numbered(TOPIC, 0, 3..4);
    drop(master);

    let mut client = slave.connect();
    client.await_end(TOPIC, 0, 4);
    let newcomer = ConsumerData {
        group_name: "newcomer".into(),
        ..ConsumerData::default()
    };
    client.join("member", newcomer, TOPIC, "*");
    assert_eq!(client.0.consumer_list("newcomer").unwrap(), ["member"]);
    assert!(!client.pull("newcomer", TOPIC, 0, 0).is_empty());
    assert_eq!(client.committed_offset(GROUP, TOPIC, 0), Some(1));
    for group in [GROUP, "newcomer"] {
        // Consumers commit one-way. One that asks is told that the offset is in no log.
        let refusal = client.0.commit_offset(group, TOPIC, 0, 3).unwrap_err();
        assert_eq!(
            refusal.refusal_code(),
            Some(response::SERVICE_NOT_AVAILABLE)
        );
        assert_eq!(slave.connect().committed_offset(group, TOPIC, 0), Some(3));
    }

    let header = Pull::new("another", TOPIC, 0, 2).header();
    let header = PullHeader {
        sys_flag: header.sys_flag | pull::COMMIT_OFFSET,
        commit_offset: 2,
        ..header
    };
    let pulled = client
        .0
        .call(request::PULL_MESSAGE, |frame| header.write(frame), &[]);
    assert_eq!(pulled.unwrap().head.code, response::SUCCESS);
    assert_eq!(client.committed_offset("another", TOPIC, 0), Some(2));

    // Those commits must not have made its log differ.
    let master = first.start_sync_master(&[]);
    await_slave(&master);
    master.connect().send_numbered(TOPIC, 0, 4..5);
    master.connect().commit_offset(GROUP, TOPIC, 0, 5);
    wait_for("the master's offset", || {
        (client.committed_offset(GROUP, TOPIC, 0) == Some(5)).then_some(())
    });
}

#[test]
fn consumers_that_are_behind_are_sent_to_the_slave_only_if_that_is_enabled() {
    for (is_enabled, expected) in [("true", 1), ("false", 0)] {
        let (first, second) = two_sites();
        let flags = [
            "--slaveReadEnable",
            is_enabled,
            "--accessMessageInMemoryMaxRatio",
            "0",
        ];
        let master = first.start_sync_master(&flags);
        let slave = second.start_slave_of(&first, &flags);
        await_slave(&master);
        master.connect().send_numbered(TOPIC, 0, 0..20);
        slave.connect().await_end(TOPIC, 0, 20);
        for broker in [&master, &slave] {
            assert_eq!(suggestion(broker, 0), expected, "{is_enabled}");
            assert_eq!(suggestion(broker, 20), 0, "{is_enabled}");
        }
    }
}

fn suggestion(broker: &Broker, offset: u64) -> u64 {
    let mut client = broker.connect();
    client.0.queue_pull(&Pull {
        max_messages: 1,
        ..Pull::new(GROUP, TOPIC, 0, offset)
    });
    client.0.flush().unwrap();
    let answer = client.0.read().unwrap();
    answer.fields.required("suggestWhichBrokerId").unwrap()
}

#[test]
fn a_slave_finds_its_master_through_a_name_server_and_keeps_the_route_alive() {
    let (server, (first, second)) = (NameServer::on_port(0), two_sites());
    let address = server.address.to_string();
    let flags = ["-n", &address, "--namesrvListenPort", "off"];
    let slave = second.start_slave(&flags);
    let master = first.start_sync_master(&flags);
    await_slave(&master);
    master.connect().send_numbered(TOPIC, 0, 0..2);
    await_route(server.address, TOPIC, &["broker-a:4:0,1"]);
    slave.connect().await_end(TOPIC, 0, 2);
    drop(master);
    await_route(server.address, TOPIC, &["broker-a:4:1"]);

    slave.terminate();
    await_route(server.address, TOPIC, &[]);
    let slave = second.start_slave(&flags);
    await_route(server.address, TOPIC, &["broker-a:4:1"]);
    slave.connect().assert_reads(TOPIC, 0, 0..2);
}
