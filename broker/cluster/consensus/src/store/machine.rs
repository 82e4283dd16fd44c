//! The state machine: applies swaps to the registers, and takes and installs snapshots.

use std::io;

use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use tokio::sync::watch;

use super::disk::Disk;
use super::tables::{APPLIED, SNAPSHOT, State, commit};
use crate::registers::Registers;
use crate::types::{LogId, Membership, Snapshot, SnapshotMeta, Types};

pub(crate) struct Machine {
    disk: Disk,
    state: State,
    /// Shows only what is durable, so that no reader sees a register go back after a restart.
    published: watch::Sender<Registers>,
}

impl Machine {
    pub async fn load(disk: Disk) -> io::Result<Self> {
        let state = disk.run(|db| APPLIED.get(db)).await?.unwrap_or_default();
        let published = watch::Sender::new(state.registers.clone());
        Ok(Self {
            disk,
            state,
            published,
        })
    }

    pub fn published(&self) -> watch::Sender<Registers> {
        self.published.clone()
    }

    fn publish(&self) {
        if *self.published.borrow() != self.state.registers {
            self.published.send_replace(self.state.registers.clone());
        }
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Registers;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        let meta = &self.state.meta;
        Ok((meta.last_log_id, meta.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut replies = Vec::new();
        while let Some((entry, responder)) = entries.try_next().await? {
            let State { meta, registers } = &mut self.state;
            meta.last_log_id = Some(entry.log_id);
            let swapped = match entry.payload {
                EntryPayload::Blank => false,
                EntryPayload::Normal(swap) => swap.apply(registers),
                EntryPayload::Membership(members) => {
                    meta.last_membership = Membership::new(meta.last_log_id, members);
                    false
                }
            };
            replies.extend(responder.map(|responder| (responder, swapped)));
        }
        let state = self.state.clone();
        self.disk.run(move |db| APPLIED.save(db, &state)).await?;
        // First, so that whoever swapped finds the outcome in the registers.
        self.publish();
        for (responder, swapped) in replies {
            responder.send(swapped);
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        SnapshotBuilder(self.disk.clone())
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMeta,
        registers: Registers,
    ) -> io::Result<()> {
        self.state = State {
            meta: meta.clone(),
            registers,
        };
        let state = self.state.clone();
        let write = self.disk.run(move |db| {
            commit(db, |transaction| {
                APPLIED.put(transaction, &state)?;
                SNAPSHOT.put(transaction, &state)
            })
        });
        write.await?;
        self.publish();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let state = self.disk.run(|db| SNAPSHOT.get(db)).await?;
        Ok(state.map(into_snapshot))
    }
}

pub(crate) struct SnapshotBuilder(Disk);

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = Registers;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        // Reading and writing in one job cannot overwrite a newer snapshot from the leader.
        let copy = self.0.run(|db| {
            let state = APPLIED.get(db)?.unwrap_or_default();
            SNAPSHOT.save(db, &state)?;
            Ok(into_snapshot(state))
        });
        copy.await
    }
}

fn into_snapshot(state: State) -> Snapshot {
    Snapshot {
        meta: state.meta,
        snapshot: state.registers,
    }
}
