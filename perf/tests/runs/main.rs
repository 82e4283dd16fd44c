//! The `ringmq-perf` binary, against a broker that behaves and against ones that do not.

mod fake_broker;

use std::process::{Command, Output};

use fake_broker::{Fault, start};
use serde_json::Value;

fn run(addr: &str, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringmq-perf"));
    command
        .args(arguments.split(' '))
        .args(["--namesrv", addr])
        .output()
        .unwrap()
}

fn report(addr: &str, arguments: &str) -> Value {
    let output = run(addr, &format!("{arguments} --json"));
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn assert_fails(addr: &str, arguments: &str, complaint: &str) {
    let output = run(addr, arguments);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && stderr.contains(complaint),
        "{arguments}: {stderr}"
    );
}

#[test]
fn every_workload_counts_exactly_what_was_asked_for() {
    let addr = start(Fault::None);
    for arguments in [
        "send",
        "send --batch-size 32 --encoding binary",
        "pull",
        "end-to-end",
        "end-to-end --batch-size 7",
    ] {
        let report = report(&addr, &format!("{arguments} --count 1000 --warm-up 10ms"));
        assert_eq!(report["messages"], 1000, "{arguments}");
        assert_eq!(
            report["delivery_latency_us"].is_object(),
            arguments.starts_with("end-to-end")
        );
    }
}

#[test]
fn requests_larger_than_the_socket_takes_are_finished() {
    let report = report(
        &start(Fault::None),
        "end-to-end --count 12 --body-size 4000000 --connections 1 --pull-size 1",
    );
    assert_eq!(report["messages"], 12);
}

#[test]
fn a_fixed_rate_sends_what_falls_due_and_no_sooner() {
    let report = report(&start(Fault::None), "send --rate 1000 --duration 200ms");
    assert_eq!(report["messages"], 200);
    assert!(report["seconds"].as_f64().unwrap() >= 0.199);
}

#[test]
fn a_refused_message_is_shown_by_code_and_not_counted() {
    for workload in ["send", "end-to-end"] {
        let report = report(&start(Fault::Refuse), &format!("{workload} --count 100"));
        assert_eq!(report["messages"], 99);
        assert_eq!(report["refusals"]["2"]["requests"], 1);
    }
}

#[test]
fn a_lost_or_unanswered_message_fails_the_run() {
    let patience = "--count 100 --timeout 2s";
    assert_fails(
        &start(Fault::Lose),
        &format!("send {patience}"),
        "gained only 99",
    );
    assert_fails(
        &start(Fault::Lose),
        &format!("end-to-end {patience}"),
        "never delivered: 1",
    );
    assert_fails(
        &start(Fault::Ignore),
        &format!("send {patience}"),
        "sends unanswered: 1",
    );
}

#[test]
fn a_duplicate_fails_an_end_to_end_run() {
    assert_fails(
        &start(Fault::Duplicate),
        "end-to-end --count 400",
        "arrived twice",
    );
}

#[test]
fn a_changed_or_misplaced_message_fails_whoever_reads_it() {
    for (fault, complaint) in [
        (Fault::Garble, "not what was sent"),
        (Fault::Rot, "fails its checksum"),
        (Fault::Misnumber, "in its place"),
    ] {
        assert_fails(&start(fault), "end-to-end --count 100", complaint);
        let addr = start(fault);
        report(&addr, "send --count 100");
        assert_fails(&addr, "pull --count 100", complaint);
    }
}

#[test]
fn a_run_that_cannot_work_says_what_to_do() {
    let addr = start(Fault::None);
    assert_fails(&addr, "pull", "fill it with `ringmq-perf send`");
    assert_fails(&addr, "send --batch-size 20000", "lower --batch-size");
}

#[test]
fn the_table_shows_the_brokers_cost() {
    let output = run(
        &start(Fault::None),
        &format!("send --count 50 --broker-pid {}", std::process::id()),
    );
    let table = String::from_utf8(output.stdout).unwrap();
    for part in ["50 in", "p99.9", "µs a message", "MiB anonymous"] {
        assert!(table.contains(part), "{table}");
    }
}
