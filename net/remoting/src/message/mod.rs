//! Messages: stored records, batch bodies, properties, ids and tags.

mod batch;
mod host;
mod id;
mod new_record;
mod patch;
pub mod properties;
mod record;
mod tag;

pub use batch::{Batch, BatchEntry, BatchError};
pub use id::OffsetId;
pub use new_record::{LimitError, NewRecord};
pub use patch::{claimed_len_and_offset, head_with_more_tries, set_prepared_offset, stamp};
pub use record::{Record, RecordError, Records, body_crc};
pub use tag::{tag_hash, tags_of_expression};
