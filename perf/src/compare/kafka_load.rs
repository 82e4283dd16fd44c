//! Loads Kafka with its own ProducerPerformance and ConsumerPerformance.
//!
//! A run takes in the start of the tool's JVM, so its rate says little. What is compared is the
//! broker's CPU for each byte, and the broker is idle during that start.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::cases::Case;
use super::rig::Rig;
use super::sample::Sample;
use super::server::Server;

/// The producer stops only at a count. This is about what it sends in a second on one core.
const RECORDS_FOR_A_SECOND: f64 = 300_000.0;
/// The consumer reads its backlog once, and joining a group must be a small part of that.
const BACKLOG_FACTOR: u64 = 6;
const BATCH_OVERHEAD: u64 = 61;
const MOST_RECORD_OVERHEAD: u64 = 12;

pub fn fill(rig: &Rig, server: &Server, case: &Case) -> Result<()> {
    produce(rig, server, case, backlog(rig, case)).map(drop)
}

pub fn run(rig: &Rig, server: &Server, case: &Case, duration: Duration) -> Result<Sample> {
    Sample::during(server, case.body_size, || {
        if case.reads_backlog() {
            return consume(rig, server, case);
        }
        let records = (duration.as_secs_f64() * RECORDS_FOR_A_SECOND) as u64;
        produce(rig, server, case, records.clamp(1, case.most_messages()))
    })
}

fn backlog(rig: &Rig, case: &Case) -> u64 {
    (rig.options.backlog().saturating_mul(BACKLOG_FACTOR)).min(case.most_messages())
}

/// The bytes that Kafka takes for `records` records, in batches of the case's size.
fn encoded_len(case: &Case, records: u64) -> u64 {
    records * (case.body_size + MOST_RECORD_OVERHEAD) + records / case.batch_size * BATCH_OVERHEAD
}

fn produce(rig: &Rig, server: &Server, case: &Case, records: u64) -> Result<u64> {
    // Left to make up each body, the producer would be too slow to fill its requests.
    let payload = rig.scratch().join("payload");
    fs::write(
        &payload,
        (0..case.body_size)
            .map(|_| fastrand::alphanumeric())
            .collect::<String>(),
    )?;
    let arguments = [
        "--throughput=-1",
        &format!("--payload-file={}", payload.display()),
        "--command-property",
        "acks=all",
        "compression.type=none",
        // So that only full batches leave.
        "linger.ms=100",
        "send.buffer.bytes=-1",
        &format!("batch.size={}", encoded_len(case, case.batch_size)),
    ];
    let output = run_tool(
        rig,
        server,
        case,
        "ProducerPerformance",
        records,
        &arguments,
    )?;
    check_count(records_sent(&output), records, &output)
}

/// The consumer checks each batch's CRC.
fn consume(rig: &Rig, server: &Server, case: &Case) -> Result<u64> {
    let records = backlog(rig, case);
    let fetch_size = format!("--fetch-size={}", encoded_len(case, case.pull_size));
    let arguments = [&fetch_size, "--timeout=60000"];
    let output = run_tool(
        rig,
        server,
        case,
        "ConsumerPerformance",
        records,
        &arguments,
    )?;
    check_count(records_consumed(&output), records, &output)
}

fn run_tool(
    rig: &Rig,
    server: &Server,
    case: &Case,
    class: &str,
    records: u64,
    arguments: &[&str],
) -> Result<String> {
    let mut command = rig.load_command(Rig::peer_script("kafka-tool"));
    (command.arg(format!("org.apache.kafka.tools.{class}")))
        .args([
            "--bootstrap-server",
            &server.broker_addr,
            "--topic",
            &case.topic(),
        ])
        .args(["--num-records", &records.to_string()])
        .args(arguments);
    rig.spawn_load(&mut command)?.finish(|| Ok(()))
}

/// Both tools exit with success however few records they have moved.
fn check_count(reported: Option<u64>, expected: u64, output: &str) -> Result<u64> {
    let count = reported.with_context(|| format!("Kafka's tool gave no summary:\n{output}"))?;
    ensure!(
        count == expected,
        "Kafka's tool moved {count} records of {expected}"
    );
    Ok(count)
}

/// Progress lines look like the summary, but have no percentiles.
fn records_sent(output: &str) -> Option<u64> {
    let summary = output.lines().rfind(|line| line.contains("99.9th"))?;
    summary.split_once(" records sent")?.0.parse().ok()
}

fn records_consumed(output: &str) -> Option<u64> {
    // Maven's first run leaves colour codes before it.
    let header = output.lines().find(|line| line.contains("start.time"))?;
    let mut columns = header.split(", ").zip(output.lines().last()?.split(", "));
    columns
        .find(|&(name, _)| name == "data.consumed.in.nMsg")?
        .1
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_producers_summary_is_counted() {
        let progress = "9000 records sent, 1800.0 records/sec (1.76 MB/sec), \
            8.1 ms avg latency, 90.0 ms max latency.\n";
        let summary = "20000 records sent, 2500.0 records/sec (2.44 MB/sec), 7.00 ms avg latency, \
            90.00 ms max latency, 5 ms 50th, 20 ms 95th, 41 ms 99th, 88 ms 99.9th.\n";
        assert_eq!(records_sent(&[progress, summary].concat()), Some(20_000));
        assert_eq!(records_sent(progress), None);
    }

    #[test]
    fn a_consumer_that_gives_up_early_fails_the_run() {
        let output = "start.time, end.time, data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec\n\
            WARNING: Exiting before consuming the expected number of records\n\
            2027-01-04 10:00:00:000, 2027-01-04 10:00:02:000, 4.0000, 2.0000, 4096, 2048.0000\n";
        assert_eq!(records_consumed(output), Some(4096));
        assert!(check_count(records_consumed(output), 5000, output).is_err());
    }
}
