//! The settings as the engine takes them.

use ringmq_engine::{Config, FlushMode, Retention, Role, Tuning};

use super::cluster_kinds::BrokerRole;
use super::keys::Settings;
use super::kinds::FlushDiskType;

impl Settings {
    pub fn store_config(&self) -> Config {
        let ratio = |percent: u8| f64::from(percent) / 100.0;
        Config {
            role: match self.broker_role {
                _ if self.enable_controller_mode => Role::Standby,
                BrokerRole::AsyncMaster => Role::Master,
                BrokerRole::SyncMaster => Role::SyncMaster {
                    patience: self.slave_timeout,
                },
                BrokerRole::Slave => Role::Slave,
            },
            flush: match self.flush_disk_type {
                FlushDiskType::Sync => FlushMode::Sync,
                FlushDiskType::Async => FlushMode::Async {
                    interval: self.flush_interval_commit_log,
                },
            },
            segment_size: self.mapped_file_size_commit_log,
            retention: Retention {
                max_age: self.file_reserved_time,
                size_cap: Some(self.max_commit_log_size).filter(|&cap| cap > 0),
                crowded_ratio: ratio(self.disk_max_used_space_ratio),
                forced_ratio: (self.clean_file_forcibly_enable)
                    .then(|| ratio(self.disk_space_clean_forcibly_ratio)),
                keep_needed: self.keep_unconsumed,
            },
            scrub_rate: self.scrub_bytes_per_second,
            stamp: ringmq_rocketmq::stamp,
            tuning: Tuning::default(),
        }
    }
}
