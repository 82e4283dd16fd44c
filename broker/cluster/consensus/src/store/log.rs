//! The Raft log and the vote.

use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogIdOptionExt, LogState, Membership, RaftLogReader};
use redb::{ReadableDatabase, ReadableTable};

use super::disk::Disk;
use super::tables::{LOG, PURGED, VOTE, commit};
use crate::types::{Entry, LeaderId, LogId, Types, Vote};
use crate::voters::Voters;

#[derive(Clone)]
pub(crate) struct Log(pub Disk);

impl Log {
    /// Gives an empty log its first entry, the membership, which is the same on every voter.
    ///
    /// `Raft::initialize` would write it too, but then stands without a pre-vote, so that each
    /// founder that is a moment late would unseat the first leader.
    pub async fn seed(&mut self, voters: &Voters) -> io::Result<()> {
        if self.get_log_state().await?.last_log_id.is_some() {
            return Ok(());
        }
        let members = Membership::new_with_defaults(vec![voters.ids().collect()], []);
        let first = Entry {
            log_id: LogId::new(
                LeaderId {
                    term: 0,
                    node_id: 0,
                },
                0,
            ),
            payload: EntryPayload::Membership(members),
        };
        self.append([first], IOFlushed::noop()).await
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        let read = self.0.run(move |db| {
            let table = db.begin_read()?.open_table(LOG)?;
            let rows = table.range(range)?;
            rows.map(|row| Ok(serde_json::from_slice(row?.1.value())?))
                .collect()
        });
        read.await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        self.0.run(|db| VOTE.get(db)).await
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let read = self.0.run(|db| {
            let last_purged_log_id = PURGED.get(db)?;
            let table = db.begin_read()?.open_table(LOG)?;
            let last_log_id = match table.last()? {
                Some((_, bytes)) => Some(serde_json::from_slice::<Entry>(bytes.value())?.log_id),
                None => last_purged_log_id,
            };
            Ok(LogState {
                last_purged_log_id,
                last_log_id,
            })
        });
        read.await
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        let vote = *vote;
        self.0.run(move |db| VOTE.save(db, &vote)).await
    }

    /// Waits for the sync, so a leader whose disk hangs falls silent and is replaced.
    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<Entry> = entries.into_iter().collect();
        let write = self.0.run(move |db| {
            commit(db, |transaction| {
                let mut table = transaction.open_table(LOG)?;
                for entry in &entries {
                    table.insert(entry.log_id.index, &*serde_json::to_vec(entry)?)?;
                }
                Ok(())
            })
        });
        write.await?;
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let write = self.0.run(move |db| {
            commit(db, |transaction| {
                let mut table = transaction.open_table(LOG)?;
                Ok(table.retain_in(last.next_index().., |_, _| false)?)
            })
        });
        write.await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let write = self.0.run(move |db| {
            commit(db, |transaction| {
                let mut table = transaction.open_table(LOG)?;
                table.retain_in(..=last.index, |_, _| false)?;
                PURGED.put(transaction, &last)
            })
        });
        write.await
    }
}
