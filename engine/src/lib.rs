//! One shard's store: a commit log with group commit, its indexes, metadata and retention.
//!
//! The engine knows no protocol. It stores opaque [`Record`]s in numbered queues, at once or after
//! holding them, and small keyed values beside them. The log is the only truth: all else is derived from it, and rebuilt when
//! missing or damaged. It reaches the disk only through [`ringmq_io::Io`], and once a [`Store`] is
//! open it never waits for it.

mod checkpoint;
mod chores;
mod commitlog;
mod config;
mod contents;
mod cq;
mod crc;
mod damage;
mod desk;
mod error;
mod files;
mod flush;
mod folder;
mod held;
mod histogram;
mod ids;
mod inspect;
mod mend;
mod metadata;
mod policy;
mod read;
mod recovery;
mod replication;
mod role;
mod room;
mod shared;
mod store;

pub use chores::look_up::{Found, LookUp};
pub use chores::release::{Settlement, Verdict};
pub use commitlog::epochs::Head;
pub use commitlog::frame::FORMAT_VERSION;
pub use commitlog::held::{Fired, HeldEntry, HeldKey};
pub use commitlog::table::Note;
pub use commitlog::walk::{RecordPlace, RecordSlot};
pub use config::{Config, FlushMode, Retention, Tuning};
pub use damage::DamageKind;
pub use error::{OpenError, ReadError, SettleError, WriteError};
pub use flush::group::Record;
pub use flush::{Commit, Shortfall, Ticket};
pub use folder::{DataFolder, MAX_SHARDS};
pub use histogram::Histogram;
pub use ids::{
    Epoch, KeyHash, Keys, LogPosition, Placement, QueueId, QueueOffset, RecordKind, ReplicaId,
    ShardId, TagHash,
};
pub use inspect::{Finding, Seen, Survey, survey};
pub use mend::mend;
pub use metadata::Metadata;
pub use policy::{ByAge, RetentionPolicy};
pub use read::{Cold, ReadLimit, Records, Selection, Stored, Unread};
pub use role::Role;
pub use shared::Counters;
pub use store::{MAX_WRITE, Opening, Replica, Source, Standing, Status, Store};
