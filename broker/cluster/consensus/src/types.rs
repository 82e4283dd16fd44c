//! openraft's generic types, filled in.

use openraft::type_config::alias;

use crate::registers::{Registers, Swap};

openraft::declare_raft_types!(pub(crate) Types: D = Swap, R = bool, Node = openraft::EmptyNode);

pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LeaderId = alias::LeaderIdOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Membership = alias::StoredMembershipOf<Types>;
pub(crate) type Snapshot = alias::SnapshotOf<Types, Registers>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;
