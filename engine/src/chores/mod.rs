//! A shard's disk work, one endless loop to a file. Each waits for its condition, does one round
//! through `ringmq_io`, and waits again.

mod carry;
pub(crate) mod checkpoint;
pub(crate) mod close;
pub(crate) mod commit;
mod fetch;
pub(crate) mod follow;
pub(crate) mod foresee;
pub(crate) mod index;
pub(crate) mod look_up;
mod mirror;
pub(crate) mod prepare;
pub(crate) mod release;
pub(crate) mod retain;
pub(crate) mod scrub;
pub(crate) mod ship;
mod snapshot;
mod stretches;
pub(crate) mod sync;
pub(crate) mod warm;
pub(crate) mod watch;
mod welcome;
pub(crate) mod write;

use std::time::Duration;

/// How soon work that failed for lack of room, or any passing cause, is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(1);
