//! What a master answers, and what that answer is worth.

use ringmq_remoting::client::Message;
use ringmq_remoting::code::response::{FLUSH_SLAVE_TIMEOUT, SLAVE_NOT_AVAILABLE, SUCCESS};
use ringmq_remoting::message::OffsetId;

use super::{TOPIC, await_slave, start_pair, two_sites};
use crate::support::{Client, Ledger, Site, Store, interrupt_load, wait_for};

const LAG: &str = "ringmq_replication_lag_bytes";

#[track_caller]
fn assert_stored_with(code: i32, client: &mut Client, offset: u64) {
    let body = format!("answered with {code}");
    client.post(TOPIC, 1, &Message::new(body.as_str()));
    let answer = client.0.read().unwrap();
    assert_eq!(answer.head.code, code, "{:?}", answer.remark);
    let number = |key| answer.fields.required::<u64>(key).unwrap();
    assert_eq!((number("queueId"), number("queueOffset")), (1, offset));
    let id = OffsetId::parse(answer.fields.required("msgId").unwrap()).unwrap();
    assert_eq!(client.view(&id.physical_offset.to_string()), Some(body));
}

#[test]
fn a_sync_master_with_no_slave_stores_all_and_says_so() {
    let (first, second) = two_sites();
    let master = first.start_sync_master(&[]);
    let mut client = master.connect();
    client.create_topic(TOPIC, 2);
    assert_stored_with(SLAVE_NOT_AVAILABLE, &mut client, 0);
    assert_eq!(client.try_send("made-by-a-send", "x"), SLAVE_NOT_AVAILABLE);
    assert_eq!(master.routed_queues("made-by-a-send"), Some(4));

    let slave = second.start_slave_of(&first, &[]);
    await_slave(&master);
    assert_stored_with(SUCCESS, &mut client, 1);
    slave.connect().await_end(TOPIC, 1, 2);
    drop(slave);
    master.await_metric("ringmq_slaves", &[], 0);
    assert_stored_with(SLAVE_NOT_AVAILABLE, &mut client, 2);
}

#[test]
fn a_sync_master_reports_a_stopped_slave_until_it_is_back() {
    let (first, second) = two_sites();
    let master = first.start_sync_master(&["--slaveTimeout", "300"]);
    let slave = second.start_slave_of(&first, &[]);
    let mut client = master.connect();
    client.create_topic(TOPIC, 2);
    let await_success = |client: &mut Client| {
        wait_for("SEND_OK", || {
            (client.try_send(TOPIC, "x") == SUCCESS).then_some(())
        });
    };
    await_success(&mut client);
    slave.process.pause();
    assert_stored_with(FLUSH_SLAVE_TIMEOUT, &mut client, 0);
    assert_ne!(client.try_send(TOPIC, "x"), SUCCESS);
    slave.process.resume();
    await_success(&mut client);
    slave.connect().await_end(TOPIC, 1, 1);
}

#[test]
fn all_that_a_killed_sync_master_acknowledged_is_on_its_slave() {
    let (first, second) = (Site::new(Store::new()), Site::new(Store::new()));
    let (master, slave) = start_pair(&first, &second);
    let mut ledger = Ledger::default();
    interrupt_load(master, &mut ledger, 0, drop);
    // With both killed at once, what counts is what the slave had written.
    drop(slave);
    ledger.verify(&second.start(&[]));
}

#[test]
fn an_async_master_waits_for_no_slave_and_shows_its_lag() {
    let (first, second) = two_sites();
    let master = first.start(&[]);
    let mut client = master.connect();
    client.send_numbered(TOPIC, 0, 0..3);
    assert_eq!(master.metric("ringmq_slaves", &[]), Some(0.0));
    let slave = second.start_slave_of(&first, &[]);
    await_slave(&master);
    slave.await_metric("ringmq_copying", &[], 1);
    for (broker, role) in [(&master, "master"), (&slave, "slave")] {
        broker.await_metric("ringmq_role", &[("role", role)], 1);
        assert_eq!(broker.metric("ringmq_role", &[]), Some(1.0));
        assert_eq!(broker.metric("ringmq_epoch", &[]), None);
    }

    slave.process.pause();
    client.send_numbered(TOPIC, 0, 3..4);
    master.await_metric_where(LAG, &[("shard", "0")], |lag| lag > 0.0);
    client.send_numbered(TOPIC, 0, 4..40);
    slave.process.resume();
    slave.connect().await_end(TOPIC, 0, 40);
    slave.connect().assert_reads(TOPIC, 0, 0..40);
    master.await_metric(LAG, &[], 0);
    slave.await_metric(LAG, &[], 0);
    drop(master);
    slave.await_metric("ringmq_copying", &[], 0);
}

#[test]
fn the_largest_messages_are_copied() {
    let (first, second) = two_sites();
    let (master, slave) = start_pair(&first, &second);
    let bodies = [vec![1; 4 << 20], vec![2; 10], vec![3; 4 << 20]];
    for body in &bodies {
        master.connect().send(TOPIC, 0, body);
    }
    drop(master);
    slave.connect().await_end(TOPIC, 0, 3);
    assert!(slave.connect().read_queue(TOPIC, 0) == bodies);
    slave.terminate();
    second.store.assert_checks_clean();
}
