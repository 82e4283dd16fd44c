//! The workloads behind the targets.

use super::brokers::{Broker, REMOTING_PEERS};

pub const GB: u64 = 1_000_000_000;
/// The batch and pull size that the Java client uses by default.
pub const BATCH: u64 = 32;

pub const SEND_ASYNC: &str = "send-async";
pub const SEND_BATCHES: &str = "send-batches";
pub const PRODUCE: &str = "produce";
pub const END_TO_END_TOP: &str = "end-to-end-top";
/// The paced end-to-end cases, as percentages of the peer's top rate.
pub const PACES: [u32; 4] = [10, 25, TARGET_PACE, 75];
/// The others are only for the chart.
pub const TARGET_PACE: u32 = 50;

/// More than any of the brokers stores beside a body.
const RECORD_OVERHEAD: u64 = 300;
/// With 64 of the largest bodies in flight on each connection, a run would measure buffering.
const MOST_BYTES_IN_FLIGHT: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Load {
    Send,
    Transaction,
    Timer,
    Pull,
    Find,
    Pop,
    EndToEnd { percent_of_top: Option<u32> },
    JavaClient,
}

#[derive(PartialEq, Eq, Hash)]
pub struct CodePath(Load, bool, bool);

/// What a broker must be started with.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Setup {
    pub sync_flush: bool,
    pub both_cores: bool,
}

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub title: String,
    pub load: Load,
    pub setup: Setup,
    /// The body size, batch size and queues also describe the backlog of a load that reads one.
    pub body_size: u64,
    pub batch_size: u64,
    pub queues: u32,
    pub keys: bool,
    pub connections: u64,
    pub in_flight: u64,
    pub pull_size: u64,
    pub binary_headers: bool,
    /// Who runs it, beside RingMQ.
    pub peers: &'static [Broker],
    /// Whether the broker is charged for the dirty pages that a run leaves.
    pub counts_writeback: bool,
    pub is_long: bool,
    pub single_run: bool,
    /// What one run may write.
    pub most_bytes: u64,
}

impl Case {
    pub fn new(name: impl Into<String>, title: impl Into<String>, load: Load) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            load,
            setup: Setup::default(),
            body_size: 1024,
            batch_size: 1,
            queues: 8,
            keys: false,
            connections: 4,
            in_flight: usual_in_flight(1024),
            pull_size: BATCH,
            binary_headers: false,
            peers: REMOTING_PEERS,
            counts_writeback: false,
            is_long: false,
            single_run: false,
            most_bytes: 3 * GB,
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn applies_to(&self, broker: Broker) -> bool {
        broker == Broker::RingMq || self.peers.contains(&broker)
    }

    /// Settings that a running broker takes, and that it is measured with in turn. The last is
    /// its default.
    pub fn live_choices(&self, broker: Broker) -> &'static [&'static str] {
        match (broker, self.load) {
            // Without the heap it makes a write for each record, which small ones do not repay.
            (Broker::RocketMq, Load::Pull) if self.body_size >= 16 << 10 => {
                &["transferMsgByHeap=false", "transferMsgByHeap=true"]
            }
            _ => &[],
        }
    }

    pub fn reads_backlog(&self) -> bool {
        matches!(self.load, Load::Pull | Load::Find | Load::Pop)
    }

    pub fn is_end_to_end(&self) -> bool {
        matches!(self.load, Load::EndToEnd { .. })
    }

    /// Cases with the same one run the same code in a broker.
    pub fn code_path(&self) -> CodePath {
        let load = match self.load {
            Load::EndToEnd { .. } => Load::EndToEnd {
                percent_of_top: None,
            },
            other => other,
        };
        CodePath(load, self.batch_size > 1, self.binary_headers)
    }

    pub fn most_messages(&self) -> u64 {
        self.most_bytes / (self.body_size + RECORD_OVERHEAD)
    }

    /// Cases that read the same kind of backlog share it, as a slow broker takes long to fill one.
    pub fn topic(&self) -> String {
        let Self {
            body_size,
            batch_size,
            queues,
            keys,
            ..
        } = self;
        if self.reads_backlog() {
            format!("backlog-{body_size}-{batch_size}-{queues}-{keys}")
        } else {
            self.name.clone()
        }
    }
}

/// Requests in flight on each of the usual connections.
pub fn usual_in_flight(body_size: u64) -> u64 {
    (MOST_BYTES_IN_FLIGHT / body_size).min(64)
}

pub fn paced_name(percent: u32) -> String {
    format!("end-to-end-{percent}")
}

pub fn named(name: &str) -> Case {
    let case = all().into_iter().find(|case| case.name == name);
    case.expect("only the names of cases are looked up")
}

/// In an order that starts a JVM few times.
pub fn all() -> Vec<Case> {
    let send = |name, title| Case::new(name, title, Load::Send);
    let keyed = |case: &mut Case| case.keys = true;
    let synced = |case: &mut Case| case.setup.sync_flush = true;
    let alone = |case: &mut Case| (case.connections, case.in_flight) = (1, 1);
    let batched = |case: &mut Case| case.batch_size = BATCH;
    let for_kafka = |case: &mut Case| (case.batch_size, case.peers) = (BATCH, &[Broker::Kafka]);
    let end_to_end = |percent_of_top| Load::EndToEnd { percent_of_top };

    let mut cases = vec![
        send(SEND_ASYNC, "Send, ASYNC_FLUSH"),
        send("send-small", "Send, ASYNC_FLUSH, 128 B").with(|case| case.body_size = 128),
        send("send-64x1", "64 connections x 1 in flight")
            .with(|case| (case.connections, case.in_flight) = (64, 1)),
        send("one-async", "One in flight, ASYNC_FLUSH").with(alone),
        Case::new(
            "java-client",
            "The Java client's benchmark",
            Load::JavaClient,
        ),
        send(SEND_BATCHES, "Send, batches of 32").with(batched),
        Case::new("pull-interleaved", "Pull, queues interleaved", Load::Pull).with(keyed),
        Case::new("pull-batches", "Pull, written in batches", Load::Pull).with(batched),
        Case::new("find", "Look-up by key", Load::Find).with(keyed),
        Case::new("pop", "POP and ack", Load::Pop).with(keyed),
        Case::new("transaction", "Transaction", Load::Transaction),
        Case::new("timer", "Send of a timer", Load::Timer),
        Case::new(END_TO_END_TOP, "End to end, unpaced", end_to_end(None)),
    ];
    cases.extend(PACES.map(|percent| {
        let title = format!("End to end, at {percent}% of the peer's top rate");
        Case::new(paced_name(percent), title, end_to_end(Some(percent)))
            .with(|case| case.single_run = percent != TARGET_PACE)
    }));
    cases.extend([
        send("send-sync", "Send, SYNC_FLUSH").with(synced),
        send("one-sync", "One in flight, SYNC_FLUSH")
            .with(synced)
            .with(alone),
        send(PRODUCE, "Produce, batches of 32")
            .with(for_kafka)
            .with(|case| case.counts_writeback = true),
        Case::new(
            "consume",
            "Consume, one batch from a queue at a time",
            Load::Pull,
        )
        .with(for_kafka),
        // As many whole batches as fit in Kafka's default fetch from a partition.
        Case::new(
            "consume-large",
            "Consume, up to 1 MiB from a queue at a time",
            Load::Pull,
        )
        .with(for_kafka)
        .with(|case| (case.pull_size, case.in_flight) = (26 * BATCH, 2)),
        send("one-shard", "Send, one shard").with(|case| case.peers = &[]),
        // Each connection sends to every queue in turn, and each shard has half of the queues.
        send("two-shards", "Send, two shards")
            .with(|case| (case.peers, case.setup.both_cores) = (&[], true)),
    ]);
    cases
}
