//! Messages: stored records, batch bodies, properties, ids and tags.

mod batch;
mod host;
mod id;
mod new_record;
pub mod properties;
mod record;
mod tag;

pub use batch::{Batch, BatchEntry, BatchError};
pub use id::OffsetId;
pub use new_record::{LimitError, NewRecord, stamp};
pub use record::{Record, RecordError, Records, body_crc};
pub use tag::{tag_hash, tags_of_expression};
