//! The time, as a driver reports it.

use std::ops::{Add, Sub};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

/// Wall-clock milliseconds since 1970. They can jump, so deadlines use [`Instant`].
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct UnixMillis(pub u64);

impl UnixMillis {
    /// For threads that have no driver.
    pub fn now() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(since_epoch.as_millis() as u64)
    }
}

impl Add<Duration> for UnixMillis {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self((self.0).saturating_add(time.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// How far `self` is ahead, or nothing.
impl Sub for UnixMillis {
    type Output = Duration;

    fn sub(self, other: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(other.0))
    }
}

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
        Self {
            instant: Instant::now(),
            unix: UnixMillis::now(),
        }
    }
}
