//! All that consensus holds of a group of brokers.

use ringmq_engine::{Epoch, ReplicaId};
use serde::{Deserialize, Serialize};

/// One life of a broker's process. A restart makes another member, since the store may have been
/// emptied or replaced in between.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Member {
    /// Where clients reach it. It names the broker in all its lives.
    pub address: String,
    pub replication_address: String,
    pub id: ReplicaId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub epoch: Epoch,
    pub master: Member,
    /// Each of these has had every acknowledged write. The master is among them, and is alone only
    /// before it has acknowledged any.
    pub in_sync: Vec<Member>,
}
