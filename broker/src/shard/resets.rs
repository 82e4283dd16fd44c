//! Offset resets that a live consumer has not heard of yet.
//!
//! Its next pull is turned to the new offset. Until then its commits are from before the reset, and
//! are ignored.

use std::sync::Arc;

use ahash::AHashMap;
use ringmq_engine::{QueueId, QueueOffset};

#[derive(Default)]
pub(super) struct Resets(AHashMap<(QueueId, Arc<str>), QueueOffset>);

impl Resets {
    pub fn start(&mut self, queue: QueueId, group: Arc<str>, offset: QueueOffset) {
        self.0.insert((queue, group), offset);
    }

    pub fn is_pending(&self, queue: QueueId, group: &Arc<str>) -> bool {
        !self.0.is_empty() && self.0.contains_key(&(queue, group.clone()))
    }

    /// The offset that the group's pull must go on from, if it was reset.
    pub fn take(&mut self, queue: QueueId, group: &Arc<str>) -> Option<QueueOffset> {
        (!self.0.is_empty()).then(|| self.0.remove(&(queue, group.clone())))?
    }
}
