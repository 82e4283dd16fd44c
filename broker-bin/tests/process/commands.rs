//! `ringmq send` and `ringmq consume`.

use std::io::Write;
use std::process::Command;

use ringmq_remoting::flags::sys;
use serde_json::{Value, json};

use crate::support::{Broker, Process, ringmq};

fn command(broker: &Broker, args: &[&str]) -> Command {
    let mut command = ringmq();
    command
        .args(args)
        .args(["-n", &broker.name_server.to_string()]);
    command
}

/// The lines that a successful run prints.
#[track_caller]
fn run(broker: &Broker, args: &[&str]) -> Vec<String> {
    let finished = Process::run(&mut command(broker, args));
    finished.lines().into_iter().map(String::from).collect()
}

#[track_caller]
fn backlog(broker: &Broker, options: &[&str]) -> Vec<String> {
    run(
        broker,
        &[&["consume", "orders", "--no-follow"], options].concat(),
    )
}

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn what_is_sent_is_consumed_in_order() {
    let broker = Broker::fresh(&[]);
    run(&broker, &["send", "orders", "one", "two words", "三"]);
    assert_eq!(backlog(&broker, &[]), ["one", "two words", "三"]);
    assert_eq!(
        run(&broker, &["consume", "orders", "--count", "2"]),
        ["one", "two words"]
    );
}

#[test]
fn lines_of_stdin_are_sent() {
    let broker = Broker::fresh(&[]);
    let lines: Vec<String> = (0..200).map(|number| format!("line {number}")).collect();
    let input = format!("windows\r\n\n{}", lines.join("\n"));
    let sent =
        Process::run_with_input(&mut command(&broker, &["send", "orders"]), input.as_bytes());
    assert!(sent.lines()[0].contains("201 messages"), "{sent:?}");
    assert_eq!(
        backlog(&broker, &[]),
        [vec!["windows".to_owned()], lines].concat()
    );
}

#[test]
fn consume_waits_for_its_topic_and_follows_every_queue() {
    let broker = Broker::fresh(&[]);
    let mut consumer = Process::spawn(&mut command(
        &broker,
        &["consume", "orders", "--count", "4"],
    ));
    consumer.await_stderr("does not exist yet");
    let mut client = broker.connect();
    client.create_topic("orders", 3);
    for queue in 0..4 {
        if queue == 3 {
            client.create_topic("orders", 4);
        }
        let body = format!("in queue {queue}");
        client.send("orders", queue, body.as_bytes());
        consumer.await_stdout(&body, |stdout| stdout.contains(&body).then_some(()));
    }
    assert_eq!(consumer.finish().lines().len(), 4);
}

#[test]
fn from_last_skips_the_backlog() {
    let broker = Broker::fresh(&[]);
    run(&broker, &["send", "orders", "old"]);
    let args = ["consume", "orders", "--from", "last", "--count", "1"];
    let consumer = Process::spawn(&mut command(&broker, &args));
    consumer.await_stderr("Waiting for messages");
    run(&broker, &["send", "orders", "new"]);
    assert_eq!(consumer.finish().lines(), ["new"]);
}

#[test]
fn a_group_resumes_after_the_last_message_printed() {
    let broker = Broker::fresh(&[]);
    run(&broker, &["send", "orders", "1", "2", "3"]);
    let unread = Process::run(
        command(&broker, &["consume", "orders", "--group", "g"]).stdout(closed_pipe()),
    );
    assert!(unread.status.success(), "{unread:?}");

    assert_eq!(backlog(&broker, &["--group", "g", "--count", "1"]), ["1"]);
    assert_eq!(backlog(&broker, &["--group", "g"]), ["2", "3"]);
    assert_eq!(backlog(&broker, &["--group", "g"]), [""; 0]);
    assert_eq!(backlog(&broker, &[]), ["1", "2", "3"]);
    assert_eq!(backlog(&broker, &[]), ["1", "2", "3"]);
}

#[test]
fn tags_filter_exactly_even_when_their_hashes_collide() {
    let broker = Broker::fresh(&[]);
    for tag in ["Aa", "BB", "paid"] {
        run(
            &broker,
            &["send", "orders", tag, "--tag", tag, "--key", "same-queue"],
        );
    }
    assert_eq!(backlog(&broker, &["--tag", "BB"]), ["BB"]);
    assert_eq!(backlog(&broker, &["--tag", "Aa || paid"]), ["Aa", "paid"]);
}

#[test]
fn json_lines_carry_the_tag_keys_and_position() {
    let broker = Broker::fresh(&[]);
    run(
        &broker,
        &[
            "send", "orders", "a", "b\n\"c\"", "--tag", "paid", "--key", "k1", "--key", "k2",
        ],
    );
    let lines = backlog(&broker, &["--json"]);
    let [first, second] = [0, 1].map(|index| serde_json::from_str::<Value>(&lines[index]).unwrap());
    for (field, value) in [
        ("topic", json!("orders")),
        ("queueOffset", json!(1)),
        ("tag", json!("paid")),
        ("keys", json!(["k1", "k2"])),
        ("body", json!("b\n\"c\"")),
    ] {
        assert_eq!(second[field], value);
    }
    assert_ne!(
        first["msgId"].as_str().unwrap(),
        second["msgId"].as_str().unwrap()
    );
}

#[test]
fn bodies_are_decompressed_and_cannot_steer_the_terminal() {
    let broker = Broker::fresh(&[]);
    let mut client = broker.connect();
    client.create_topic("orders", 1);
    client.send("orders", 0, b"\x1b[2Jtwo\nlines \xff");
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    zlib.write_all(b"was compressed").unwrap();
    for body in [&zlib.finish().unwrap()[..], b"claims to be"] {
        client.send_with_sys_flag("orders", 0, sys::COMPRESSED, body);
    }
    let finished = Process::run(&mut command(&broker, &["consume", "orders", "--no-follow"]));
    assert_eq!(
        finished.lines(),
        [
            "\\u001b[2Jtwo\\nlines \u{fffd}",
            "was compressed",
            "claims to be"
        ]
    );
    assert!(
        finished.stderr.contains("does not decompress"),
        "{finished:?}"
    );
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let broker = Broker::fresh(&[]);
    for args in [&["send", "orders", "one"][..], &["consume", "orders"]] {
        let finished = Process::run(command(&broker, args).stdout(closed_pipe()));
        assert!(
            finished.status.success() && finished.stderr.is_empty(),
            "{finished:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_noticed_with_nothing_to_print() {
    let broker = Broker::fresh(&[]);
    broker.connect().create_topic("orders", 1);
    let finished = Process::run(command(&broker, &["consume", "orders"]).stdout(closed_pipe()));
    assert!(finished.status.success(), "{finished:?}");
}

#[test]
fn refusals_are_explained() {
    let broker = Broker::fresh(&["--autoCreateTopicEnable", "false", "--maxMessageSize", "10"]);
    let fail = |args: &[&str]| Process::run(&mut command(&broker, args));
    fail(&["send", "orders", "one"]).assert_fails_saying(&["orders", "autoCreateTopicEnable"]);
    fail(&["consume", "orders", "--no-follow"]).assert_fails_saying(&["orders", "does not exist"]);
    broker.connect().create_topic("orders", 1);
    fail(&["send", "orders", "fits", ""]).assert_fails_saying(&["empty"]);
    fail(&["send", "orders", "fits", "does not fit"])
        .assert_fails_saying(&["message 2", "maxMessageSize"]);
    assert_eq!(backlog(&broker, &[]), ["fits"]);
}

#[test]
fn with_no_broker_they_say_how_to_start_one() {
    // Bound but not listening: refuses connections, and no other test can take the port.
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket
        .bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into())
        .unwrap();
    let address = socket
        .local_addr()
        .unwrap()
        .as_socket()
        .unwrap()
        .to_string();
    for args in [&["send", "orders", "one"][..], &["consume", "orders"]] {
        Process::run(ringmq().args(args).env("NAMESRV_ADDR", &address))
            .assert_fails_saying(&[&address, "ringmq serve"]);
    }
}
