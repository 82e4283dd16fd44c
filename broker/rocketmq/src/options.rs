//! The settings that this front end follows.

use std::net::SocketAddr;
use std::time::Duration;

use crate::relay::Relaying;

#[derive(Clone, Debug)]
pub struct Options {
    pub broker_name: String,
    pub cluster_name: String,
    /// Where clients reach the broker. It is also the store host in every record.
    pub address: SocketAddr,
    pub auto_create_topics: bool,
    pub auto_create_groups: bool,
    /// The most queues that a topic created by a send gets.
    pub default_queues: u32,
    pub max_message_size: usize,
    pub max_pull_messages: usize,
    pub property_filters: bool,
    pub indexes_keys: bool,
    pub has_trace_topic: bool,
    /// Whether clients that trace their messages are let to.
    pub allows_traces: bool,
    /// There is at least one.
    pub delay_levels: Vec<Duration>,
    pub longest_timer: Duration,
    pub allows_recall: bool,
    pub transactions: TransactionOptions,
    /// How long pulls wait at a message that only another member of their group wants.
    pub clash_patience: Duration,
    /// A consumer that is further behind than this many bytes of log is sent to a slave.
    pub slave_reads_from: Option<u64>,
    /// Whether it was made a slave by hand. It can then create no group.
    pub is_slave: bool,
    pub relaying: Relaying,
}

#[derive(Clone, Debug)]
pub struct TransactionOptions {
    pub are_refused: bool,
    /// A half is not checked before it is this old.
    pub timeout: Duration,
    pub check_interval: Duration,
    pub max_checks: u32,
}
