//! The entries of held records that are not in a run yet.

use std::collections::BTreeMap;
use std::ops::{Deref, RangeBounds};

use serde::{Deserialize, Serialize};

use crate::commitlog::held::{HeldEntry, HeldKey};

type Entries = BTreeMap<HeldKey, HeldEntry>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Entries")]
pub(super) struct Tail {
    entries: Entries,
    /// What their records take in the log. It is asked for before each write of pages.
    #[serde(skip)]
    bytes: u64,
}

impl Tail {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn insert(&mut self, entry: HeldEntry) {
        self.bytes += entry.bytes_in_log();
        let older = self.entries.insert(entry.key, entry);
        self.bytes -= older.as_ref().map_or(0, HeldEntry::bytes_in_log);
    }

    pub fn remove_if(
        &mut self,
        keys: impl RangeBounds<HeldKey>,
        is_gone: impl Fn(&HeldEntry) -> bool,
    ) {
        let gone = self.entries.extract_if(keys, |_, entry| is_gone(entry));
        self.bytes -= gone.map(|(_, entry)| entry.bytes_in_log()).sum::<u64>();
    }
}

impl Deref for Tail {
    type Target = Entries;

    fn deref(&self) -> &Entries {
        &self.entries
    }
}

impl From<Entries> for Tail {
    fn from(entries: Entries) -> Self {
        let bytes = entries.values().map(HeldEntry::bytes_in_log).sum();
        Self { entries, bytes }
    }
}
