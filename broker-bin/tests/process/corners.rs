//! Corners of timers, transactions, POP and resets that stock clients seldom reach on purpose.

use ringmq_remoting::body::{ConsumeFromWhere, ConsumerData};
use ringmq_remoting::client::Pull;
use ringmq_remoting::code::request::{self, ACK_MESSAGE, CHANGE_MESSAGE_INVISIBLETIME};
use ringmq_remoting::code::response;

use crate::support::{Broker, Client, Store, bodies, wait_for};

const TOPIC: &str = "orders";
const GROUP: &str = "billing";
const MINUTE: u32 = 60_000;

fn with_topic(store: &Store, settings: &[&str]) -> (Broker, Client) {
    let broker = store.start(settings);
    let mut client = broker.connect();
    client.create_topic(TOPIC, 1);
    (broker, client)
}

fn member() -> ConsumerData {
    ConsumerData {
        group_name: GROUP.into(),
        ..ConsumerData::default()
    }
}

#[test]
fn a_forwarded_message_loses_the_receipt_of_its_last_pop() {
    let store = Store::new();
    let (_broker, mut client) = with_topic(&store, &[]);
    client.send_with(TOPIC, "forwarded", &[("POP_CK", "7 1 1 0 0 broker-a 3 7")]);
    assert!(!client.pop(GROUP, TOPIC, "*", MINUTE)[0].has_receipt_already);
}

#[test]
fn a_receipt_that_has_run_out_cannot_end_the_next_lease() {
    let store = Store::new();
    let (_broker, mut client) = with_topic(&store, &[]);
    client.send(TOPIC, 0, b"one");
    let first = client.pop(GROUP, TOPIC, "*", 0).remove(0);
    let second = client.pop(GROUP, TOPIC, "*", MINUTE).remove(0);
    let mut change = |popped| client.hand_in(CHANGE_MESSAGE_INVISIBLETIME, GROUP, TOPIC, popped);
    assert_eq!(
        [change(&first), change(&second)],
        [response::NO_MESSAGE, response::SUCCESS]
    );
    assert_eq!(client.pop(GROUP, TOPIC, "*", MINUTE)[0].tries, 2);
}

#[test]
fn an_offset_committed_past_the_end_makes_pop_skip_nothing() {
    let store = Store::new();
    let (_broker, mut client) = with_topic(&store, &[]);
    client.send(TOPIC, 0, b"one");
    client.pop(GROUP, TOPIC, "*", MINUTE);
    client.commit_offset(GROUP, TOPIC, 0, 1000);
    client.send(TOPIC, 0, b"two");
    assert_eq!(bodies(&client.pop(GROUP, TOPIC, "*", MINUTE)), ["two"]);
}

#[test]
fn pop_leaves_a_rival_its_messages_both_new_and_again() {
    let store = Store::new();
    let (broker, mut a) = with_topic(&store, &[]);
    let mut b = broker.connect();
    a.join("a", member(), TOPIC, "A");
    b.join("b", member(), TOPIC, "B");
    for tag in ["B", "A"] {
        a.send_with(TOPIC, tag, &[("TAGS", tag)]);
    }
    assert_eq!(a.pop(GROUP, TOPIC, "A", MINUTE), []);
    assert_eq!(bodies(&b.pop(GROUP, TOPIC, "B", 0)), ["B"]);
    assert_eq!(bodies(&a.pop(GROUP, TOPIC, "A", MINUTE)), ["A"]);
    let again = b.pop(GROUP, TOPIC, "B", MINUTE);
    assert_eq!(bodies(&again), ["B"]);
    assert_eq!(
        b.hand_in(ACK_MESSAGE, GROUP, TOPIC, &again[0]),
        response::SUCCESS
    );
}

#[test]
fn an_offline_reset_overrides_one_that_no_consumer_collected() {
    let store = Store::new();
    let (broker, mut admin) = with_topic(&store, &[]);
    admin.send_numbered(TOPIC, 0, 0..9);
    let mut consumer = broker.connect();
    consumer.join("c", member(), TOPIC, "*");
    let mut reset = |offset| {
        let fields = [
            ("topic", TOPIC),
            ("group", GROUP),
            ("timestamp", "0"),
            ("isForce", "true"),
            ("queueId", "0"),
            ("offset", offset),
        ];
        admin.ask(request::INVOKE_BROKER_TO_RESET_OFFSET, &fields, &[]);
        admin.committed_offset(GROUP, TOPIC, 0)
    };
    assert_eq!(reset("5"), Some(5));
    consumer.ask(request::UNREGISTER_CLIENT, &[("consumerGroup", GROUP)], &[]);
    assert_eq!(reset("2"), Some(2));
    let pulled = consumer.0.pull(&Pull::new(GROUP, TOPIC, 0, 2)).unwrap();
    assert_eq!(pulled.records().count(), 7);
}

/// A client with the VIP channel asks for offsets on another connection than its heartbeat's.
#[test]
fn a_start_time_is_honoured_on_any_connection() {
    let store = Store::new();
    let (broker, mut asker) = with_topic(&store, &[]);
    let fields = [("consumerGroup", GROUP), ("topic", TOPIC), ("queueId", "0")];
    let mut ask = || asker.ask(request::QUERY_CONSUMER_OFFSET, &fields, &[]).code;
    assert_eq!(ask(), response::SUCCESS);
    let (mut consumer, consume_from_where) = (broker.connect(), ConsumeFromWhere::Timestamp);
    consumer.join(
        "c",
        ConsumerData {
            consume_from_where,
            ..member()
        },
        TOPIC,
        "*",
    );
    assert_eq!(ask(), response::QUERY_NOT_FOUND);
}

#[test]
fn a_half_with_the_longest_properties_is_set_aside_like_any_other() {
    let store = Store::new();
    let settings = [
        "--transactionTimeOut",
        "0",
        "--transactionCheckInterval",
        "20",
        "--transactionCheckMax",
        "0",
    ];
    let (broker, mut client) = with_topic(&store, &settings);
    let long = "x".repeat(32_590);
    client.send_with(
        TOPIC,
        "long",
        &[("TRAN_MSG", "true"), ("KEYS", "k"), ("p", &long)],
    );
    client.send_with(TOPIC, "short", &[("TRAN_MSG", "true"), ("KEYS", "k")]);
    let set_aside = wait_for("both copies", || {
        Some(client.find("TRANS_CHECK_MAX_TIME_TOPIC", "k")).filter(|found| found.len() == 2)
    });
    assert_eq!(set_aside, ["short", "long"]);
    broker.process.await_stderr("is still open after 0 checks");
}

#[test]
fn a_sends_offset_id_finds_its_message_while_it_is_held_and_after() {
    let store = Store::new();
    let (_broker, mut client) = with_topic(&store, &[]);
    let half = client
        .send_with(TOPIC, "half", &[("TRAN_MSG", "true")])
        .physical_offset;
    assert_eq!(client.view(&half).as_deref(), Some("half"));
    assert_eq!(client.commit_transaction(&half), response::SUCCESS);
    assert_eq!(client.view(&half).as_deref(), Some("half"));

    let timer = client.send_with(TOPIC, "timer", &[("TIMER_DELAY_SEC", "3600")]);
    assert_eq!(
        client.commit_transaction(&timer.physical_offset),
        response::ILLEGAL_OPERATION
    );
    assert_eq!(
        client.recall(TOPIC, &timer.recall_handle),
        response::SUCCESS
    );
    assert_eq!(client.view(&timer.physical_offset), None);
}
