//! All state travels in the log, and lies still until the slave is restarted as a master.

use ringmq_remoting::client::now_ms;
use ringmq_remoting::code::{request, response};

use super::{GROUP, TOPIC, start_pair, two_sites};
use crate::support::wait_for;

const EAGER_CHECKS: [&str; 6] = [
    "--transactionTimeOut",
    "0",
    "--transactionCheckInterval",
    "20",
    "--transactionCheckMax",
    "1000000",
];

#[test]
fn a_promoted_slave_has_the_topics_groups_and_offsets() {
    let (first, second) = two_sites();
    let (master, slave) = start_pair(&first, &second);
    let mut client = master.connect();
    client.create_topic(TOPIC, 3);
    let group = br#"{"groupName":"audit","retryMaxTimes":7}"#;
    let created = client.ask(request::UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, &[], group);
    assert_eq!(created.code, response::SUCCESS);
    client.send_numbered(TOPIC, 2, 0..2);
    client.commit_offset(GROUP, TOPIC, 2, 1);
    client.send_numbered(TOPIC, 2, 2..3);
    drop((master, slave));

    let promoted = second.start(&[]);
    let mut client = promoted.connect();
    assert_eq!(promoted.routed_queues(TOPIC), Some(3));
    assert_eq!(client.committed_offset(GROUP, TOPIC, 2), Some(1));
    let groups = (client.0).call(
        request::GET_ALL_SUBSCRIPTIONGROUP_CONFIG,
        |frame| frame,
        &[],
    );
    let groups: serde_json::Value = serde_json::from_slice(groups.unwrap().body).unwrap();
    assert_eq!(
        groups["subscriptionGroupTable"]["audit"]["retryMaxTimes"],
        7
    );
    client.send_numbered(TOPIC, 2, 3..4);
    client.assert_reads(TOPIC, 2, 0..4);
}

#[test]
fn timers_and_transactions_wait_on_a_slave_and_go_on_once_it_is_promoted() {
    let (first, second) = two_sites();
    let master = first.start_sync_master(&[]);
    let slave = second.start_slave_of(&first, &EAGER_CHECKS);
    super::await_slave(&master);
    let mut client = master.connect();
    client.send_with(TOPIC, "fired", &[("TIMER_DELAY_MS", "1")]);
    client.await_end(TOPIC, 0, 1);
    let half = client.send_with(TOPIC, "half", &[("TRAN_MSG", "true"), ("PGROUP", "tests")]);
    let due = now_ms() + 500;
    client.send_with(TOPIC, "pending", &[("TIMER_DELIVER_MS", &due.to_string())]);
    drop(master);

    let mut producer = slave.connect();
    producer.join_producers();
    wait_for("the timer to be overdue", || {
        (now_ms() > due + 300).then_some(())
    });
    assert_eq!(slave.metric("ringmq_fired_messages_total", &[]), Some(0.0));
    assert_ne!(
        producer.commit_transaction(&half.physical_offset),
        response::SUCCESS
    );
    assert_eq!(producer.0.skipped_requests(), 0, "the slave has checked");
    slave.terminate();

    let promoted = second.start(&EAGER_CHECKS);
    let mut producer = promoted.connect();
    producer.await_end(TOPIC, 0, 2);
    producer.join_producers();
    assert_eq!(
        producer.0.read().unwrap().head.code,
        request::CHECK_TRANSACTION_STATE
    );
    assert_eq!(
        producer.commit_transaction(&half.physical_offset),
        response::SUCCESS
    );
    producer.send_with(TOPIC, "last", &[("TIMER_DELAY_MS", "50")]);
    producer.await_end(TOPIC, 0, 4);
    assert_eq!(producer.texts(TOPIC), ["fired", "pending", "half", "last"]);
}
