//! Requests that the store's own chores carry out: look-ups, and verdicts on held records.

use std::time::Instant;

use ringmq_engine::{LookUp, SettleError, Settlement, Store, WriteError};
use ringmq_io::Io;
use slab::Slab;

use crate::request::{Caller, Refusal, Replies, Reply};

#[derive(Default)]
pub(super) struct Errands(Slab<Caller>);

impl Errands {
    pub fn look_up(&mut self, io: &dyn Io, store: &mut Store, caller: Caller, asked: LookUp) {
        store.look_up(io, asked, self.0.insert(caller));
    }

    pub fn settle(
        &mut self,
        store: &mut Store,
        caller: Caller,
        settlement: Settlement,
        now: Instant,
    ) -> Result<(), WriteError> {
        store.settle(settlement, self.0.vacant_key(), now)?;
        self.0.insert(caller);
        Ok(())
    }

    pub fn into_callers(self) -> impl Iterator<Item = Caller> {
        self.0.into_iter().map(|(_, caller)| caller)
    }

    pub fn collect(&mut self, store: &mut Store, replies: &mut Replies) {
        while let Some((key, found)) = store.next_found() {
            replies.push((
                self.0.remove(key),
                found.map(Reply::Found).map_err(Into::into),
            ));
        }
        while let Some((key, settled)) = store.next_settled() {
            let reply = settled.map(|()| Reply::Done).map_err(|error| match error {
                SettleError::NotHeld => Refusal::NotHeld,
                SettleError::Read(error) => error.into(),
                SettleError::Write(error) => error.into(),
            });
            replies.push((self.0.remove(key), reply));
        }
    }
}
