//! What a shard's state says of its place among the copies of its log.

use super::Shared;
use crate::commitlog::epochs::Epochs;
use crate::ids::{Epoch, LogPosition};
use crate::role::Role;

impl Shared {
    /// Those of all that is written.
    pub fn epochs(&self) -> Epochs {
        let mut epochs = self.contents.borrow().epochs.clone();
        for (frame, _) in self.pipeline.borrow().frames() {
            epochs.extend(frame.header.epoch, frame.header.end());
        }
        epochs
    }

    /// That of the next frame, if this store writes it.
    pub fn epoch(&self) -> Epoch {
        match self.config.role {
            Role::Elected(epoch) => epoch,
            Role::Master | Role::SyncMaster { .. } => self.contents.borrow().epochs.last(),
            Role::Slave | Role::Standby => self.epochs().last(),
        }
    }

    pub fn is_blank(&self) -> bool {
        self.contents.borrow().is_blank()
            && self
                .pipeline
                .borrow()
                .frames()
                .all(|(frame, _)| frame.table.is_empty())
    }

    /// A copy that has started from nothing lacks what retention had deleted, until it comes to the
    /// snapshot.
    pub fn is_whole(&self) -> bool {
        !self.config.role.is_copy()
            || self.contents.borrow().start >= self.log.borrow().segments[0].base
    }

    /// Whether the contents are free of all that may be taken back.
    pub fn is_agreed(&self) -> bool {
        self.log.borrow().agreed >= self.tip()
    }

    /// Whether a replica that has come this far will have the rest in a moment.
    pub fn is_near(&self, held: LogPosition) -> bool {
        const GROUPS: u64 = 4;
        self.written() - held <= GROUPS * self.config.tuning.group_size as u64
    }

    /// A link is made again and again, and fails the same way each time.
    pub fn log_refusal(&self, text: String) {
        let last = &mut self.links.borrow_mut().refusal;
        if last.as_ref() != Some(&text) {
            tracing::error!("shard {}: {text}", self.id);
            *last = Some(text);
        }
    }
}
