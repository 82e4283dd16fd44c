//! What one seed draws before it starts. Sizes are tiny, so that a few hundred messages roll
//! segments, fill pages, write checkpoints and fill the disk.

use std::time::Duration;

use fastrand::Rng;
use ringmq_engine::{Config, FlushMode, Retention, Role, Tuning};
use ringmq_io::sim::Faults;

use crate::message;

pub const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
pub const MAX_AGE: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct Scenario {
    pub seed: u64,
    pub config: Config,
    /// The size of the disk, if it is small.
    pub capacity: Option<u64>,
    pub max_body: usize,
    pub max_batch: usize,
    pub holds_and_lends: bool,
    pub ignores_syncs: bool,
}

impl Scenario {
    pub fn from_seed(seed: u64) -> Self {
        let mut random = Rng::with_seed(!seed);
        let limit = (random.u8(..3) == 0).then(|| random.u64(300..500) << 10);
        let size_cap = limit.filter(|_| random.u8(..3) == 0);
        let config = Config {
            role: Role::Master,
            flush: match random.bool() {
                true => FlushMode::Sync,
                false => FlushMode::Async {
                    interval: FLUSH_INTERVAL,
                },
            },
            segment_size: 4096 << random.u8(..4),
            retention: Retention {
                max_age: MAX_AGE,
                size_cap,
                forced_ratio: (random.u8(..4) == 0).then_some(0.6),
                keep_needed: random.u8(..4) > 0,
                ..Retention::default()
            },
            scrub_rate: if random.u8(..4) == 0 { 1 << 20 } else { 0 },
            stamp: message::stamp,
            tuning: Tuning {
                first_segment_size: 4096,
                least_segment_size: 4096,
                group_size: 512 << random.u8(..5),
                unsynced_bytes: 2048 << random.u8(..5),
                zeroed_ahead: 1024 << (seed % 4),
                pages_per_file: random.u64(1..8),
                pages_per_write: random.u64(1..4),
                key_buckets: random.usize(1..4),
                held_run_len: 2 << random.u8(..6),
                checkpoint_distance: 1024 << random.u8(..7),
                chunk_size: 64 << random.u8(..4),
                retention_interval: Duration::from_secs(1),
                scrub_rest: Duration::from_secs(5),
            },
        };
        // Many small messages fill directory pages; large ones fill the disk.
        let (max_body, max_batch) = match random.u8(..8) {
            0 => (8, 120),
            _ if limit.is_some() => (2000, 6),
            _ => (500, 6),
        };
        Self {
            seed,
            config,
            capacity: limit.filter(|_| size_cap.is_none()),
            max_body,
            max_batch,
            holds_and_lends: random.u8(..4) > 0,
            ignores_syncs: false,
        }
    }

    pub fn is_sync(&self) -> bool {
        self.config.flush == FlushMode::Sync
    }

    pub fn is_tight(&self) -> bool {
        self.capacity.is_some() || self.config.retention.size_cap.is_some()
    }

    pub fn sound_disk(&self) -> Faults {
        Faults {
            capacity: self.capacity.unwrap_or(Faults::default().capacity),
            ignores_syncs: self.ignores_syncs,
            ..Faults::default()
        }
    }

    /// Each kind of fault is on in some lives and off in others, so that none hides another.
    pub fn faulty_disk(&self, random: &mut Rng) -> Faults {
        let mut sometimes = |one_in: u8, chance: f64| {
            if random.u8(..one_in) == 0 {
                chance
            } else {
                0.0
            }
        };
        Faults {
            short_transfer: sometimes(2, 0.2),
            read_error: sometimes(4, 0.1),
            write_error: sometimes(6, 0.01),
            sync_error: sometimes(5, 0.02),
            name_error: sometimes(5, 0.05),
            sync_hang: sometimes(5, 0.02),
            latency: Duration::from_micros(10 << random.u8(..11)),
            ..self.sound_disk()
        }
    }
}
