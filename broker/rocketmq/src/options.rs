//! The settings that this front end follows.

use std::net::SocketAddr;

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
    pub property_filters: bool,
}
