//! The settings as the RocketMQ front end takes them.

use std::net::SocketAddr;
use std::time::Duration;

use ringmq_rocketmq::{Options, TransactionOptions};

use super::cluster_kinds::BrokerRole;
use super::keys::Settings;

impl Settings {
    /// `port` is the one that the broker has bound.
    pub fn front_end_options(&self, port: u16, cores: usize) -> Options {
        let machine = rustix::system::sysinfo();
        let memory = machine.totalram * u64::from(machine.mem_unit);
        let in_memory = memory / 100 * u64::from(self.in_memory_max_ratio) / cores as u64;
        Options {
            broker_name: self.broker_name.clone(),
            cluster_name: self.broker_cluster_name.clone(),
            address: SocketAddr::new(self.advertised_ip, port),
            auto_create_topics: self.auto_create_topic_enable,
            auto_create_groups: self.auto_create_subscription_group,
            default_queues: self.default_topic_queue_nums,
            property_filters: self.enable_property_filter,
            max_message_size: self.max_message_size as usize,
            max_pull_messages: self.max_transfer_count,
            indexes_keys: self.message_index_enable,
            has_trace_topic: self.trace_topic_enable,
            allows_traces: self.trace_on,
            delay_levels: self.message_delay_level.clone(),
            longest_timer: Duration::from_secs(self.timer_max_delay_sec.into()),
            allows_recall: self.recall_message_enable,
            transactions: TransactionOptions {
                are_refused: self.reject_transaction_message,
                timeout: self.transaction_time_out,
                check_interval: self.transaction_check_interval,
                max_checks: self.transaction_check_max,
            },
            clash_patience: self.subscription_clash_timeout,
            is_slave: self.broker_role == BrokerRole::Slave,
            slave_reads_from: self.slave_read_enable.then_some(in_memory),
            relaying: Default::default(),
        }
    }
}
