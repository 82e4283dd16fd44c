//! `/metrics`. Names and labels are RocketMQ 5's where it has one.

mod lag;
mod page;
mod replication;

use anyhow::Result;
use ringmq_broker::{Catalog, Refusal, ShardReport};
use ringmq_engine::{Histogram, ShardId, Status};
use ringmq_rocketmq::Traffic;

use super::probes::Probes;
use page::{Metric, Page};

const MICROS_PER_SECOND: f64 = 1e6;

pub async fn render(probes: &Probes) -> Result<String> {
    let options = &probes.options;
    let mut page = Page::new(&[
        ("cluster", &options.cluster_name),
        ("node_id", &options.broker_name),
        ("node_type", "broker"),
    ]);
    let (mut syncs, mut groups) = (Histogram::default(), Histogram::default());
    for shard in probes.link.shards() {
        let Some(report) = unless_changing_role(probes.link.report(shard).await)? else {
            continue;
        };
        syncs.merge(&report.status.counters.sync_micros);
        groups.merge(&report.status.counters.group_records);
        add_messages(&page, &probes.catalog, &report);
        add_store(&page, shard, &report.status);
    }
    let metric = Metric(
        "ringmq_sync_latency_seconds",
        "Time that a sync of the commit log took.",
    );
    page.histogram(metric, &syncs, 5..=23, MICROS_PER_SECOND);
    let metric = Metric(
        "ringmq_group_commit_messages",
        "Messages that shared one write.",
    );
    page.histogram(metric, &groups, 0..=14, 1.0);

    replication::add(&page, probes).await?;
    let lags = unless_changing_role(lag::by_topic_and_group(probes).await)?;
    for ((topic, group), lag) in lags.unwrap_or_default() {
        let metric = Metric(
            "rocketmq_consumer_lag_messages",
            "Messages past a group's committed offsets.",
        );
        page.gauge(
            metric,
            &[
                ("topic", &probes.catalog.name_of(topic)),
                ("consumer_group", &group),
            ],
            lag,
        );
    }
    for (group, kind) in probes.control.clashes() {
        let metric = Metric(
            "ringmq_group_clash",
            "1 while a group's members subscribe differently, or share a client id.",
        );
        page.gauge(metric, &[("consumer_group", &group), ("kind", kind)], 1);
    }
    add_clients(&mut page, &probes.control.traffic().await);
    let disk = rustix::fs::statvfs(probes.folder.root())?;
    let metric = Metric(
        "ringmq_disk_free_bytes",
        "Free space on the data folder's file system.",
    );
    page.gauge(metric, &[], disk.f_bavail * disk.f_frsize);
    let metric = Metric(
        "ringmq_disk_used_bytes",
        "Used space on the data folder's file system.",
    );
    page.gauge(
        metric,
        &[],
        disk.f_blocks.saturating_sub(disk.f_bfree) * disk.f_frsize,
    );
    Ok(page.render())
}

/// The rest of the page matters most just then.
fn unless_changing_role<T>(answer: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    match answer {
        Err(Refusal::NotReady) => Ok(None),
        answer => answer.map(Some),
    }
}

fn add_messages(page: &Page, catalog: &Catalog, report: &ShardReport) {
    for (topic, volume) in &report.stored {
        let labels = [("topic", &*catalog.name_of(*topic))];
        page.count(
            Metric("rocketmq_messages_in_total", "Messages stored."),
            &labels,
            volume.messages,
        );
        page.count(
            Metric("rocketmq_throughput_in_total", "Bytes of records stored."),
            &labels,
            volume.bytes,
        );
    }
    for (topic, group, volume) in &report.pulled {
        let labels = [
            ("topic", &*catalog.name_of(*topic)),
            ("consumer_group", group),
        ];
        page.count(
            Metric("rocketmq_messages_out_total", "Messages pulled."),
            &labels,
            volume.messages,
        );
        page.count(
            Metric("rocketmq_throughput_out_total", "Bytes of records pulled."),
            &labels,
            volume.bytes,
        );
    }
    let metric = Metric("ringmq_waiting_pulls", "Pulls that wait for a message.");
    page.gauge(metric, &[], report.waiting_pulls as u64);
}

fn add_store(page: &Page, shard: ShardId, status: &Status) {
    let (labels, counters) = ([("shard", &*shard.to_string())], &status.counters);
    let gauge = |name, help, value| page.gauge(Metric(name, help), &labels, value);
    let count = |name, help, value| page.count(Metric(name, help), &labels, value);
    gauge(
        "ringmq_commitlog_bytes",
        "Bytes from the log's start to its end.",
        status.log_bytes,
    );
    gauge(
        "ringmq_commitlog_allocated_bytes",
        "Bytes that the log's segments take.",
        status.allocated_bytes,
    );
    gauge(
        "ringmq_refusing_sends",
        "1 while the disk is full or has failed.",
        status.refusal.is_some().into(),
    );
    gauge(
        "ringmq_damaged_segments",
        "Segments with known damage.",
        status.damage.len() as u64,
    );
    count(
        "ringmq_retention_deleted_messages_total",
        "Messages that retention deleted.",
        counters.deleted_records,
    );
    count(
        "ringmq_retention_deleted_unconsumed_messages_total",
        "Those of them that were unconsumed or dead letters.",
        counters.deleted_needed_records,
    );
    count(
        "ringmq_held_messages_total",
        "Delayed, retried and half messages taken in.",
        counters.held_records,
    );
    count(
        "ringmq_fired_messages_total",
        "Delayed and retried messages that came due.",
        counters.fired_records,
    );
    count(
        "ringmq_cold_reads_total",
        "Reads that waited for the disk.",
        counters.cold_reads,
    );
    count(
        "ringmq_scrubbed_bytes_total",
        "Bytes that the scrub has checked.",
        counters.scrubbed_bytes,
    );
    count(
        "ringmq_index_rebuilds_total",
        "Rebuilds of a damaged index while serving.",
        counters.reindexes,
    );
    for (segment, places) in &status.damage {
        let metric = Metric(
            "ringmq_damaged_places",
            "Damaged places in a segment, counted up to 100.",
        );
        page.gauge(metric, &[labels[0], ("segment", segment)], *places as u64);
    }
}

fn add_clients(page: &mut Page, traffic: &Traffic) {
    page.gauge(
        Metric("ringmq_connections", "Clients connected to the broker."),
        &[],
        traffic.connections as u64,
    );
    page.count(
        Metric("ringmq_refused_sends_total", "Sends that got an error."),
        &[],
        traffic.refused_sends,
    );
    for (path, bytes) in [
        ("sendfile", traffic.sendfile_bytes),
        ("copy", traffic.copied_bytes),
    ] {
        let metric = Metric(
            "ringmq_pull_bytes_total",
            "Bytes of records pulled, by their way to the socket.",
        );
        page.count(metric, &[("path", path)], bytes);
    }
    let metric = Metric(
        "ringmq_send_latency_seconds",
        "Time from reading a send to answering it.",
    );
    page.histogram(metric, &traffic.send_micros, 4..=23, MICROS_PER_SECOND);
}
