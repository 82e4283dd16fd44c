//! One shard's store, as its owner sees it.

mod reads;
mod writes;

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ringmq_io::{Chores, Completion, Io, block_on, earliest};

use crate::chores::look_up::{Found, LookUp};
use crate::chores::release::{self, Settlements};
use crate::chores::{checkpoint, foresee, index, prepare, retain, scrub, sync, write};
use crate::commitlog::frame::LogId;
use crate::config::{Config, FlushMode};
use crate::desk::Desk;
use crate::error::{OpenError, ReadError, WriteError};
use crate::folder::DataFolder;
use crate::ids::ShardId;
use crate::policy::RetentionPolicy;
use crate::read::Cold;
use crate::recovery::Recovery;
use crate::shared::{Counters, Shared};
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
    /// Recovers a shard. This waits for the disk, and nothing else may be in flight on `io`.
    pub fn open(
        io: &mut dyn Io,
        folder: Arc<DataFolder>,
        shard: ShardId,
        config: Config,
        policy: Rc<dyn RetentionPolicy>,
    ) -> Result<Self, OpenError> {
        let spare_id = LogId(io.random());
        let recovered = block_on(io, async |disk| {
            let (folder, config) = (&*folder, &config);
            Recovery {
                disk,
                folder,
                shard,
                config,
            }
            .run(spare_id)
            .await
        })?;
        let (_, checkpoint_len) = recovered.checkpointed;
        let shared = Rc::new(Shared::new(shard, folder, config, recovered));
        let mut chores = Chores::new(shard.0.into());
        macro_rules! start {
            ($chore:path $(, $argument:expr)?) => {{
                let shared = shared.clone();
                chores.start(io, async move |disk| $chore(disk, &shared $(, $argument)?).await);
            }};
        }
        start!(write::run);
        if let FlushMode::Async { interval } = shared.config.flush {
            start!(sync::run, interval);
            start!(sync::write_back);
        }
        start!(prepare::run);
        start!(index::run);
        start!(index::rebuild_when_damaged);
        start!(checkpoint::run, checkpoint_len);
        start!(retain::run, &*policy);
        if shared.config.scrub_rate > 0 {
            start!(scrub::run);
        }
        let settlements = Rc::<Settlements>::default();
        let desk = settlements.clone();
        start!(release::run, &desk);
        start!(foresee::run);
        Ok(Self {
            shared,
            warming: Rc::default(),
            searches: Rc::default(),
            look_ups: Rc::default(),
            settlements,
            chores,
        })
    }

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
        let is_idle = signals.closing.get() && !is_settling && shared.groups.borrow().is_idle();
        (is_idle && (is_durable || shared.has_failed())).then(|| shared.check_failure())
    }

    pub fn status(&self, now: Instant) -> Status {
        let (shared, log) = (&self.shared, self.shared.log.borrow());
        let due = earliest(
            shared.signals.writing_since.get(),
            shared.groups.borrow().due(now),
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
