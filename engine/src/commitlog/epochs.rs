//! Where each epoch's frames end in a log.
//!
//! Only one master writes in an epoch. So two logs are the same up to the nearer end of the last
//! epoch that both have, and share nothing after it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ids::{Epoch, LogPosition};

/// How far a log has come. A greater one has all that a lesser one has committed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Head {
    pub epoch: Epoch,
    pub position: LogPosition,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Epochs(BTreeMap<Epoch, LogPosition>);

impl Epochs {
    pub fn extend(&mut self, epoch: Epoch, end: LogPosition) {
        self.0.insert(epoch, end);
    }

    pub fn last(&self) -> Epoch {
        self.0.keys().next_back().copied().unwrap_or_default()
    }

    /// Forgets those that retention has deleted.
    pub fn trim(&mut self, start: LogPosition) {
        self.0.retain(|_, end| *end >= start);
    }

    pub fn shared_with(&self, other: &Self) -> LogPosition {
        let mut newest_first = self.0.iter().rev();
        let shared = newest_first.find_map(|(epoch, &end)| Some(end.min(*other.0.get(epoch)?)));
        shared.unwrap_or_default()
    }
}
