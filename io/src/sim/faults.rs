//! How badly the simulated disk behaves.

use std::time::Duration;

/// Chances are for each operation of their kind. The default is a sound and endless disk.
#[derive(Clone, Debug)]
pub struct Faults {
    /// An operation takes up to this long, so operations overtake each other.
    pub latency: Duration,
    pub short_transfer: f64,
    /// Passes when the read is tried again.
    pub read_error: f64,
    pub write_error: f64,
    pub sync_error: f64,
    /// Of an operation on names or blocks, such as a rename or an allocation.
    pub name_error: f64,
    /// That a sync takes `hang` longer.
    pub sync_hang: f64,
    pub hang: Duration,
    pub capacity: u64,
    /// Syncs report success and do nothing, as if the code had left them out.
    pub ignores_syncs: bool,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            latency: Duration::from_micros(200),
            short_transfer: 0.0,
            read_error: 0.0,
            write_error: 0.0,
            sync_error: 0.0,
            name_error: 0.0,
            sync_hang: 0.0,
            hang: Duration::from_secs(20),
            capacity: 1 << 50,
            ignores_syncs: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    /// The process dies, and the kernel keeps what it was given.
    Kill,
    PowerCut,
}

/// The faults that have struck so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Struck {
    pub operations: u64,
    /// Those that bring pages into memory.
    pub fetches: u64,
    pub writebacks: u64,
    pub short_transfers: u64,
    pub read_errors: u64,
    pub write_errors: u64,
    pub sync_errors: u64,
    pub name_errors: u64,
    pub hangs: u64,
    pub full_disk: u64,
    pub kills: u64,
    pub power_cuts: u64,
}
