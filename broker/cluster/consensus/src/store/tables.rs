//! The layout of the file, and typed access to it.

use std::marker::PhantomData;

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::registers::Registers;
use crate::types::{LogId, SnapshotMeta, Vote};
use crate::voters::Voters;

pub(crate) type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Log entries by index.
pub(super) const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
const META: TableDefinition<&str, &[u8]> = TableDefinition::new("meta");

pub(super) const FORMAT: Slot<u32> = Slot::new("format");
pub(super) const VOTERS: Slot<Voters> = Slot::new("voters");
/// Set once this voter is known to have forgotten nothing.
pub(crate) const ADMITTED: Slot<bool> = Slot::new("admitted");
pub(super) const VOTE: Slot<Vote> = Slot::new("vote");
pub(super) const PURGED: Slot<LogId> = Slot::new("purged");
pub(super) const APPLIED: Slot<State> = Slot::new("applied");
pub(super) const SNAPSHOT: Slot<State> = Slot::new("snapshot");

/// The registers as of one log entry. They are few and small, so they are written whole.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    pub meta: SnapshotMeta,
    pub registers: Registers,
}

/// A key of the `meta` table, and the type of its value.
pub(crate) struct Slot<T>(&'static str, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Slot<T> {
    const fn new(key: &'static str) -> Self {
        Self(key, PhantomData)
    }

    pub fn get(&self, db: &Database) -> Outcome<Option<T>> {
        let table = db.begin_read()?.open_table(META)?;
        let found = table.get(self.0)?;
        let value = found.map(|bytes| serde_json::from_slice(bytes.value()));
        Ok(value.transpose()?)
    }

    pub fn put(&self, transaction: &WriteTransaction, value: &T) -> Outcome<()> {
        let bytes = serde_json::to_vec(value)?;
        transaction.open_table(META)?.insert(self.0, &*bytes)?;
        Ok(())
    }

    pub fn save(&self, db: &Database, value: &T) -> Outcome<()> {
        commit(db, |transaction| self.put(transaction, value))
    }
}

/// Makes a change, durably.
pub(super) fn commit(
    db: &Database,
    change: impl FnOnce(&WriteTransaction) -> Outcome<()>,
) -> Outcome<()> {
    let mut transaction = db.begin_write()?;
    // With one phase, redb takes a damaged last commit for a torn one and drops it in silence,
    // though it may hold a vote that was given.
    transaction.set_two_phase_commit(true);
    change(&transaction)?;
    Ok(transaction.commit()?)
}
