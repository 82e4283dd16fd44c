//! Timing and size limits, which depend on each other.

use std::time::Duration;

use openraft::{Config, SnapshotPolicy};

/// openraft also takes this as the leader's lease. A follower stands once the lease and then an
/// election timeout have passed: after 750 to 900 ms of silence, or seven missed heartbeats.
const ELECTION_TIMEOUT_MAX_MS: u64 = 450;

/// A leader that no majority has answered for this long may have been replaced.
pub(crate) const LEADER_SILENCE: Duration = Duration::from_millis(2 * ELECTION_TIMEOUT_MAX_MS);

/// openraft suggests one heartbeat interval, which a sync on a busy disk overruns.
pub(crate) const PEER_PATIENCE: Duration = Duration::from_secs(1);
pub(crate) const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(10);
pub(crate) const SWAP_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) const MAX_FRAME: usize = 16 << 20;
pub(crate) const MAX_SWAP: usize = 64 << 10;

pub(crate) fn raft_config() -> Config {
    Config {
        cluster_name: "ringmq".to_owned(),
        heartbeat_interval: 100,
        election_timeout_min: 300,
        election_timeout_max: ELECTION_TIMEOUT_MAX_MS,
        install_snapshot_timeout: SNAPSHOT_PATIENCE.as_millis() as u64,
        // So many of the largest swaps fit a frame, even if JSON escapes every byte.
        max_payload_entries: 32,
        snapshot_policy: SnapshotPolicy::LogsSinceLast(64),
        max_in_snapshot_log_to_keep: 16,
        // Turned on at admission.
        enable_elect: false,
        enable_pre_vote: Some(true),
        // A restarted leader would stand without a pre-vote, and unseat its successor.
        enable_leader_restore: Some(false),
        // Safe only together with the guard.
        allow_log_reversion: Some(true),
        ..Config::default()
    }
}
