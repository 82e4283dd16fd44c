//! The time, as a driver reports it.

use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};

/// Wall-clock milliseconds since 1970. They can jump, so deadlines use [`Instant`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UnixMillis(pub u64);

/// Both clocks, read together.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub unix: UnixMillis,
}

/// The first of two deadlines, where `None` is never.
pub fn earliest(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}

impl Now {
    pub(crate) fn from_system() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            instant: Instant::now(),
            unix: UnixMillis(since_epoch.as_millis() as u64),
        }
    }
}
