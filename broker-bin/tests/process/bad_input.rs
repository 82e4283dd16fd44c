//! Bad frames cost their own connection, and bad requests get an error and store nothing.

use std::io::{ErrorKind, Read, Write};

use ringmq_remoting::code::{request, response};
use ringmq_remoting::message::BatchEntry;
use ringmq_remoting::{Encoding, Head, MAX_FRAME_LEN};

use crate::support::{Broker, Client, raw_connection, write_fields};

type Fields<'a> = Vec<(&'static str, &'a str)>;

const SEND: [(&str, &str); 8] = [
    ("producerGroup", "shop"),
    ("topic", "orders"),
    ("defaultTopic", "TBW102"),
    ("defaultTopicQueueNums", "1"),
    ("queueId", "0"),
    ("sysFlag", "0"),
    ("bornTimestamp", "1700000000000"),
    ("flag", "0"),
];
const PULL: [(&str, &str); 9] = [
    ("consumerGroup", "billing"),
    ("topic", "orders"),
    ("queueId", "0"),
    ("queueOffset", "0"),
    ("maxMsgNums", "32"),
    ("sysFlag", "4"),
    ("commitOffset", "0"),
    ("suspendTimeoutMillis", "0"),
    ("subVersion", "0"),
];
const COMMIT: [(&str, &str); 4] = [
    ("consumerGroup", "billing"),
    ("topic", "orders"),
    ("queueId", "0"),
    ("commitOffset", "1"),
];

fn without<'a>(fields: &[(&'static str, &'a str)], key: &str) -> Fields<'a> {
    fields
        .iter()
        .copied()
        .filter(|field| field.0 != key)
        .collect()
}

fn with<'a>(fields: &[(&'static str, &'a str)], key: &'static str, value: &'a str) -> Fields<'a> {
    [without(fields, key), vec![(key, value)]].concat()
}

/// Checks for an error with a remark, and returns the remark.
#[track_caller]
fn refusal(client: &mut Client, code: i32, fields: &[(&'static str, &str)], body: &[u8]) -> String {
    let answer = client.ask(code, fields, body);
    // RocketMQ's clients count these as stored.
    let stored = [
        response::SUCCESS,
        response::FLUSH_DISK_TIMEOUT,
        response::SLAVE_NOT_AVAILABLE,
        response::FLUSH_SLAVE_TIMEOUT,
    ];
    assert!(
        !stored.contains(&answer.code),
        "request {code} was taken with {fields:?}"
    );
    assert_ne!(
        answer.remark, "",
        "request {code} with {fields:?} got no remark"
    );
    answer.remark
}

fn broker_with_orders(flags: &[&str]) -> (Broker, Client) {
    let broker = Broker::fresh(flags);
    let mut client = broker.connect();
    client.create_topic("orders", 1);
    (broker, client)
}

/// Also shows that the connection is still good, and that the unaltered send is.
#[track_caller]
fn assert_orders_is_empty(client: &mut Client) {
    assert_eq!(
        client.ask(request::SEND_MESSAGE, &SEND, b"good").code,
        response::SUCCESS
    );
    assert_eq!(client.read_queue("orders", 0), [b"good"]);
}

fn frame(encoding: u8, header_len: u8, header: &[u8]) -> Vec<u8> {
    let len = (4 + header.len() as u32).to_be_bytes();
    [&len, &[encoding, 0, 0, header_len], header].concat()
}

#[test]
fn a_malformed_or_oversize_frame_closes_its_own_connection_only() {
    let announcing = |len: i32| [len.to_be_bytes(), [0; 4]].concat();
    let frames = [
        ("above 16 MiB", announcing(MAX_FRAME_LEN as i32 + 1)),
        ("2 GiB", announcing(i32::MAX)),
        ("a negative length", announcing(-1)),
        ("no length", announcing(0)),
        ("an HTTP request", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("an unknown encoding", frame(9, 2, b"{}")),
        ("a header longer than its frame", frame(0, 200, b"{}")),
        ("cut JSON", frame(0, 8, br#"{"code":"#)),
        ("a cut binary header", frame(1, 3, &[0, 10, 0])),
    ];
    let broker = Broker::fresh(&[]);
    let mut bystander = broker.connect();
    for address in [broker.address, broker.name_server] {
        for (what, frame) in &frames {
            let mut stream = raw_connection(address);
            stream.write_all(frame).unwrap();
            let end = stream.read(&mut [0; 1]).map_err(|error| error.kind());
            assert!(
                matches!(end, Ok(0) | Err(ErrorKind::ConnectionReset)),
                "after {what}: {end:?}"
            );
            broker
                .process
                .await_stderr(&stream.local_addr().unwrap().to_string());
            bystander.assert_serves();
        }
    }
    assert_eq!(broker.routed_queues("never-made"), None);
}

#[test]
fn a_frame_that_is_abandoned_half_way_stores_nothing() {
    let (broker, mut client) = broker_with_orders(&[]);
    let mut send = Vec::new();
    let head = Head::request(Encoding::Json, request::SEND_MESSAGE, 1);
    write_fields(head.write(&mut send), &SEND).finish_with_body(b"abandoned");

    let mut stream = raw_connection(broker.address);
    stream.write_all(&send[..send.len() - 1]).unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(stream.read(&mut [0; 1]).unwrap(), 0);
    assert_orders_is_empty(&mut client);
}

#[test]
fn a_missing_field_is_named() {
    let (_broker, mut client) = broker_with_orders(&[]);
    let requests = [
        (request::SEND_MESSAGE, &SEND[..]),
        (request::PULL_MESSAGE, &PULL),
        (request::UPDATE_CONSUMER_OFFSET, &COMMIT),
    ];
    for (code, fields) in requests {
        for (key, _) in fields {
            let remark = refusal(&mut client, code, &without(fields, key), b"bad");
            assert!(remark.contains(key), "{key} is not in {remark:?}");
        }
    }
    assert_eq!(client.committed_offset("billing", "orders", 0), None);
    assert_orders_is_empty(&mut client);
}

#[test]
fn a_send_with_a_bad_field_is_refused() {
    let (_broker, mut client) = broker_with_orders(&[]);
    let long_properties = format!("key\u{1}{}\u{2}", "x".repeat(32 * 1024));
    for (key, value) in [
        ("queueId", "first"),
        ("queueId", "1"),
        ("queueId", "99999999999"),
        ("bornTimestamp", "1.5"),
        ("properties", &long_properties),
    ] {
        refusal(
            &mut client,
            request::SEND_MESSAGE,
            &with(&SEND, key, value),
            b"bad",
        );
    }
    assert_orders_is_empty(&mut client);
}

#[test]
fn a_pull_or_commit_with_a_bad_field_is_refused() {
    let (_broker, mut client) = broker_with_orders(&[]);
    assert_orders_is_empty(&mut client);
    for (code, fields, offset_key) in [
        (request::PULL_MESSAGE, &PULL[..], "queueOffset"),
        (request::UPDATE_CONSUMER_OFFSET, &COMMIT, "commitOffset"),
    ] {
        for (key, value) in [
            (offset_key, "last"),
            ("queueId", "1"),
            ("queueId", "-1"),
            ("topic", "absent"),
            ("consumerGroup", "two words"),
        ] {
            refusal(&mut client, code, &with(fields, key, value), b"");
        }
        assert_eq!(client.committed_offset("billing", "orders", 0), None);
        assert_eq!(client.ask(code, fields, b"").code, response::SUCCESS);
    }
}

#[test]
fn a_bad_topic_name_is_refused_and_creates_nothing() {
    let broker = Broker::fresh(&[]);
    let mut client = broker.connect();
    let create = [
        ("defaultTopic", "TBW102"),
        ("readQueueNums", "1"),
        ("writeQueueNums", "1"),
        ("perm", "6"),
        ("topicFilterType", "SINGLE_TAG"),
        ("order", "false"),
    ];
    let longest = "t".repeat(127);
    for name in ["two words", "../escape", "订单", &format!("{longest}t")] {
        refusal(
            &mut client,
            request::SEND_MESSAGE,
            &with(&SEND, "topic", name),
            b"bad",
        );
        refusal(
            &mut client,
            request::UPDATE_AND_CREATE_TOPIC,
            &with(&create, "topic", name),
            b"",
        );
        assert_eq!(broker.routed_queues(name), None);
    }
    refusal(
        &mut client,
        request::SEND_MESSAGE,
        &with(&SEND, "topic", ""),
        b"bad",
    );
    let created = client.ask(
        request::UPDATE_AND_CREATE_TOPIC,
        &with(&create, "topic", &longest),
        b"",
    );
    assert_eq!(created.code, response::SUCCESS);
}

#[test]
fn a_body_above_max_message_size_is_refused() {
    let (_broker, mut client) = broker_with_orders(&["--maxMessageSize", "1000"]);
    let answer = client.ask(request::SEND_MESSAGE, &SEND, &[b'x'; 1001]);
    assert_eq!(answer.code, response::MESSAGE_ILLEGAL);
    assert!(
        answer.remark.contains("maxMessageSize"),
        "{}",
        answer.remark
    );
    assert_orders_is_empty(&mut client);
    assert_eq!(client.send("orders", 0, &[b'x'; 1000]), 1);
}

#[test]
fn a_batch_with_one_bad_message_stores_none() {
    let (_broker, mut client) = broker_with_orders(&["--maxMessageSize", "1000"]);
    let batch_ending_with = |body: &[u8]| {
        let mut batch = Vec::new();
        for body in [b"fine", body] {
            BatchEntry {
                flag: 0,
                body,
                properties: b"",
            }
            .encode(&mut batch)
            .unwrap();
        }
        batch
    };
    let whole = batch_ending_with(b"cut short");
    for batch in [
        &whole[..whole.len() - 4],
        &batch_ending_with(&[b'x'; 1001]),
        b"",
    ] {
        refusal(
            &mut client,
            request::SEND_MESSAGE,
            &with(&SEND, "batch", "true"),
            batch,
        );
    }
    assert_orders_is_empty(&mut client);
}

#[test]
fn an_unknown_request_gets_code_3() {
    let broker = Broker::fresh(&[]);
    for address in [broker.address, broker.name_server] {
        let mut client = Client::connect(address);
        // Twice, to show that the connection stays open.
        for code in [31_000, -1] {
            let answer = client.ask(code, &[], b"");
            assert_eq!(answer.code, response::REQUEST_CODE_NOT_SUPPORTED);
            assert!(
                answer.remark.contains(&code.to_string()),
                "{}",
                answer.remark
            );
        }
    }
}
