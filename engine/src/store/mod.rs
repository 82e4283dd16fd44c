//! One shard's store, as its owner sees it.

mod copies;
mod opening;
mod reads;
mod writes;

use std::rc::Rc;

use std::time::{Duration, Instant};

use ringmq_io::{Chores, Completion, Io, earliest};

use crate::chores::look_up::{Found, LookUp};
use crate::chores::release::Settlements;
use crate::desk::Desk;
use crate::error::{ReadError, WriteError};
use crate::policy::RetentionPolicy;
use crate::read::Cold;
use crate::role::Role;

use crate::shared::{Counters, Shared};
pub use copies::{Replica, Source, Standing};
pub use opening::Opening;
pub use writes::MAX_WRITE;

/// A commit log, its queues and its metadata. Reads see only what has committed.
///
/// The owner passes it the completions that carry its shard's number as their owner, and calls
/// [`Store::advance`] before each wait.
pub struct Store {
    shared: Rc<Shared>,
    warming: Rc<Desk<Cold, Result<(), ReadError>>>,
    /// Searches by key can take long, and the others must not wait for them.
    searches: Rc<Desk<LookUp, Result<Found, ReadError>>>,
    look_ups: Rc<Desk<LookUp, Result<Found, ReadError>>>,
    settlements: Rc<Settlements>,
    policy: Rc<dyn RetentionPolicy>,
    chores: Chores,
}

/// How a shard is doing.
#[derive(Clone, Debug)]
pub struct Status {
    /// Why records are refused, if they are.
    pub refusal: Option<WriteError>,
    /// How long the oldest write that is due has waited.
    pub waited: Duration,
    pub log_bytes: u64,
    pub allocated_bytes: u64,
    /// The number of damaged places in each segment that has any.
    pub damage: Vec<(String, usize)>,
    pub counters: Counters,
}

impl Store {
    pub fn complete(&mut self, completion: Completion) {
        self.chores.complete(completion);
    }

    /// Starts whatever work is due, and returns when it must be called again at the latest.
    pub fn advance(&mut self, io: &mut dyn Io) -> Option<Instant> {
        self.chores.advance(io)
    }

    /// Drives the store until `found` gives something. For an owner with nothing else on `io`.
    pub fn run_until<T>(
        &mut self,
        io: &mut dyn Io,
        mut found: impl FnMut(&mut Self) -> Option<T>,
    ) -> std::io::Result<T> {
        let mut completions = Vec::new();
        loop {
            let deadline = self.advance(io);
            if let Some(found) = found(self) {
                return Ok(found);
            }
            io.wait(deadline, &mut completions)?;
            completions.drain(..).for_each(|done| self.complete(done));
        }
    }

    /// Refuses further writes, and makes the accepted ones durable without delay.
    pub fn close(&mut self) {
        self.shared.signals.closing.set(true);
    }

    /// `Some` once [`Store::close`] has done its work, or cannot.
    pub fn closed(&self) -> Option<Result<(), WriteError>> {
        let (shared, signals) = (&self.shared, &self.shared.signals);
        let is_durable = shared.log.borrow().unsynced() == 0 && signals.unvouched.get().is_none();
        let is_settling = shared.is_held_busy() || !self.settlements.asked.borrow().is_empty();
        let is_idle = !is_settling && shared.groups.borrow().is_idle();
        // What its replicas have not taken by now was never acknowledged.
        let is_deserted = matches!(shared.config.role, Role::Elected(_))
            && !shared.pipeline.borrow().pending.is_empty();
        let is_done = is_deserted || (is_idle && (is_durable || shared.has_failed()));
        (signals.has_lingered.get() && is_done).then(|| shared.check_failure())
    }

    pub fn status(&self, now: Instant) -> Status {
        let (shared, log) = (&self.shared, self.shared.log.borrow());
        let due = earliest(
            shared.signals.writing_since.get(),
            (shared.groups.borrow().due(now))
                .filter(|_| shared.pipeline.borrow().pending.is_empty()),
        );
        shared.forget_past_damage();
        Status {
            refusal: (shared.check_failure().err()).or(shared.shortage().map(WriteError::Full)),
            waited: due.map_or(Duration::ZERO, |due| now.saturating_duration_since(due)),
            log_bytes: log.tip.position - log.segments[0].base,
            allocated_bytes: log.allocated(),
            damage: shared.damage.borrow().by_segment(shared.id),
            counters: shared.counters.borrow().clone(),
        }
    }
}
