//! What a store is to the other copies of its log. It is fixed for as long as the store is open.

use std::time::Duration;

use crate::ids::Epoch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Commits what it has written. Replicas follow as they can.
    #[default]
    Master,
    /// Commits what a replica holds too. If none does in time, it commits and says so.
    SyncMaster { patience: Duration },
    /// Copies a master that never takes a frame back, and commits what it has written.
    Slave,
    /// Commits only what all required replicas hold, and there is always one.
    Elected(Epoch),
    /// Copies elected masters, and commits what they have.
    Standby,
}

impl Role {
    /// Whether all its frames come from another store.
    pub fn is_copy(self) -> bool {
        matches!(self, Self::Slave | Self::Standby)
    }

    /// Whether the end of its log may turn out to be a tail that the group goes on without.
    pub fn may_lose_tail(self) -> bool {
        matches!(self, Self::Elected(_) | Self::Standby)
    }
}
