//! A slave whose log is not its master's acknowledges nothing, and loses nothing.

use std::io::{Read, Write};
use std::net::Shutdown;

use ringmq_remoting::code::response::SLAVE_NOT_AVAILABLE;

use super::{TOPIC, start_pair, two_sites};
use crate::support::{Broker, Site, raw_connection};

/// Leaves the same two messages at both sites.
fn stopped_pair() -> (Site, Site) {
    let (first, second) = two_sites();
    write_to_both(&first, &second, "one");
    write_to_both(&first, &second, "two");
    (first, second)
}

fn write_to_both(first: &Site, second: &Site, body: &str) {
    let (master, slave) = start_pair(first, second);
    master.connect().send(TOPIC, 0, body.as_bytes());
    master.terminate();
    slave.terminate();
}

#[track_caller]
fn assert_refused(master: &Broker, slave: &Broker, reason: &str) {
    slave.process.await_stderr(reason);
    master.process.await_stderr(reason);
    // These take the master's log past the slave's end.
    for _ in 0..5 {
        let code = master.connect().try_send(TOPIC, &"other".repeat(1000));
        assert_eq!(code, SLAVE_NOT_AVAILABLE);
    }
    assert_eq!(master.metric("ringmq_slaves", &[]), Some(0.0));
    assert_eq!(slave.metric("ringmq_copying", &[]), Some(0.0));
    assert_eq!(slave.connect().texts(TOPIC), ["one", "two"]);
}

#[test]
fn a_slave_ahead_of_a_restored_master_is_refused_even_once_overtaken() {
    let (first, second) = two_sites();
    write_to_both(&first, &second, "one");
    let backup = first.store.copy();
    write_to_both(&first, &second, "two");
    first.store.restore(&backup);
    let master = first.start_sync_master(&[]);
    let slave = second.start_slave_of(&first, &[]);
    assert_refused(&master, &slave, "past the end");
    assert_refused(&master, &slave, "other frames");
}

#[test]
fn a_slave_with_another_masters_log_is_refused() {
    let ((_, second), other) = (stopped_pair(), Site::with_one_shard());
    let master = other.start_sync_master(&[]);
    master.connect().create_topic(TOPIC, 4);
    assert_refused(&master, &second.start_slave_of(&other, &[]), "another log");
}

#[test]
fn a_slave_with_another_broker_name_is_refused() {
    let (first, second) = stopped_pair();
    let master = first.start_sync_master(&[]);
    let slave = second.start_slave_of(&first, &["--brokerName", "broker-b"]);
    assert_refused(&master, &slave, "the same brokerClusterName and brokerName");
}

#[test]
fn a_master_that_comes_back_empty_does_not_empty_its_slave() {
    let (first, second) = stopped_pair();
    let (master, slave) = start_pair(&first, &second);
    drop(master);
    first.store.wipe();
    assert_refused(&first.start_sync_master(&[]), &slave, "has lost its store");
    slave.terminate();
    assert_eq!(second.start(&[]).connect().texts(TOPIC), ["one", "two"]);
}

#[test]
fn garbage_on_the_replication_port_harms_no_link() {
    let (first, second) = two_sites();
    let (master, slave) = start_pair(&first, &second);
    let mut noise = vec![0; 70_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let greeting = br#"{"protocol":1,"group":"DefaultCluster/broker-a","shard":0,
        "purpose":"Slave","from":{"address":"","replication_address":"","id":7}}"#;
    let greeting = [&(greeting.len() as u16).to_be_bytes(), &greeting[..]].concat();
    // Eight zeros are what a stock slave opens with.
    let inputs: [&[u8]; 5] = [b"", b"GET / HTTP/1.1\r\n\r\n", &[0; 8], &[0xff; 64], &noise];
    for broker in [&master, &slave] {
        for (start, input) in inputs
            .iter()
            .flat_map(|input| [(&[][..], input), (&greeting, input)])
        {
            let mut stream = raw_connection(broker.replication.parse().unwrap());
            // It may hang up at any point.
            let _ = stream.write_all(&[start, input].concat());
            let _ = stream.shutdown(Shutdown::Write);
            if let Err(error) = stream.read_to_end(&mut Vec::new()) {
                assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
            }
        }
    }
    master.connect().send_numbered(TOPIC, 0, 0..1);
    slave.connect().await_end(TOPIC, 0, 1);
    assert_eq!(master.metric("ringmq_slaves", &[]), Some(1.0));
}
