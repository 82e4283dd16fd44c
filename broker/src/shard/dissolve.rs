//! The end of a shard whose store is opened again: whoever waits on it gets an answer.

use ringmq_engine::Store;

use super::Shard;
use crate::request::{Refusal, Replies};

impl Shard {
    pub fn dissolve(self, replies: &mut Replies) -> Store {
        let callers = (self.appends.into_callers())
            .chain(self.reads.into_callers())
            .chain(self.errands.into_callers())
            .chain(self.commits.into_callers())
            .chain(
                self.registrar
                    .into_iter()
                    .flat_map(|registrar| registrar.into_callers()),
            )
            .chain(self.closers);
        replies.extend(callers.map(|caller| (caller, Err(Refusal::Interrupted))));
        self.store
    }
}
