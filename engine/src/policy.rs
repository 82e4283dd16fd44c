//! What retention cannot know by itself.

use ringmq_io::UnixMillis;

use crate::ids::{QueueId, QueueOffset};
use crate::metadata::Metadata;

/// By default, records go as soon as they expire.
pub trait RetentionPolicy {
    /// Whether expired records may be deleted now, although there is room.
    fn is_cleaning_time(&self, _now: UnixMillis) -> bool {
        true
    }

    /// The first offset of `queue` that someone still needs.
    fn first_needed(&self, _metadata: &Metadata, _queue: QueueId) -> Option<QueueOffset> {
        None
    }
}

/// The policy that adds nothing to [`crate::Retention`].
pub struct ByAge;

impl RetentionPolicy for ByAge {}
