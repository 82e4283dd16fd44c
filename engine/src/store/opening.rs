//! How a store comes to be: at a start, or again in another role while its core goes on serving.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ringmq_io::{Chores, Completion, Disk, Io, block_on};

use super::Store;
use crate::chores::release::{self, Settlements};
use crate::chores::{
    checkpoint, close, commit, foresee, index, prepare, retain, scrub, sync, watch, write,
};
use crate::commitlog::frame::LogId;
use crate::config::{Config, FlushMode};
use crate::error::OpenError;
use crate::folder::DataFolder;
use crate::ids::ShardId;
use crate::policy::RetentionPolicy;
use crate::recovery::{Known, Recovered, Recovery};
use crate::role::Role;
use crate::shared::Shared;

const RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Plan {
    folder: Arc<DataFolder>,
    shard: ShardId,
    config: Config,
    policy: Rc<dyn RetentionPolicy>,
}

/// A store that is being recovered, a little in each turn. It takes the store's completions.
pub struct Opening {
    plan: Plan,
    /// The operations of the store before, which must end first.
    left_over: usize,
    chores: Chores,
    recovered: Rc<Cell<Option<Recovered>>>,
    trouble: Rc<RefCell<Option<String>>>,
    last_progress: Instant,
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
        let (plan, spare_id) = (
            Plan {
                folder,
                shard,
                config,
                policy,
            },
            LogId(io.random()),
        );
        let recovered = block_on(io, async |disk| {
            plan.recover(disk, spare_id, Known::default()).await
        })?;
        Ok(plan.start(io, recovered))
    }

    /// Whether it has to give up a part of its log before it can follow its source.
    pub fn must_reopen(&self) -> bool {
        self.shared.signals.reshape.get().is_some()
    }

    /// A store that has failed stays so, until an operator has looked at its disk.
    pub fn may_reopen(&self) -> bool {
        !self.shared.has_failed() && !self.shared.signals.closing.get()
    }

    /// Stops as a kill would stop it, and recovers. No write that has not committed is heard of again.
    pub fn reopen(self, io: &mut dyn Io, role: Role) -> Opening {
        let (shared, log) = (&self.shared, self.shared.log.borrow());
        (shared.links.borrow().all()).for_each(|link| io.shut_down(&link.socket));
        let known = Known {
            durable: log.durable,
            agreed: log.agreed,
            reshape: shared.signals.reshape.get().filter(|_| role.is_copy()),
        };
        let plan = Plan {
            folder: shared.folder.clone(),
            shard: shared.id,
            config: Config {
                role,
                ..shared.config.clone()
            },
            policy: self.policy,
        };
        drop(log);
        Opening::after(io, plan, known, self.chores.abandon())
    }
}

impl Opening {
    /// For a shard that has been added to the folder.
    pub fn new(
        io: &mut dyn Io,
        folder: Arc<DataFolder>,
        shard: ShardId,
        config: Config,
        policy: Rc<dyn RetentionPolicy>,
    ) -> Self {
        Self::after(
            io,
            Plan {
                folder,
                shard,
                config,
                policy,
            },
            Known::default(),
            0,
        )
    }

    fn after(io: &mut dyn Io, plan: Plan, mut known: Known, left_over: usize) -> Self {
        let mut opening = Self {
            chores: Chores::new(plan.shard.0.into()),
            plan: plan.clone(),
            left_over,
            recovered: Rc::default(),
            trouble: Rc::default(),
            last_progress: io.now().instant,
        };
        let (recovered, trouble, spare_id) = (
            opening.recovered.clone(),
            opening.trouble.clone(),
            LogId(io.random()),
        );
        opening.chores.start(io, async move |disk| {
            loop {
                match plan.recover(disk, spare_id, known).await {
                    Ok(found) => return recovered.set(Some(found)),
                    Err(error) => {
                        tracing::error!(
                            "cannot open shard {}, and will try again: {error}",
                            plan.shard
                        );
                        trouble.replace(Some(error.to_string()));
                    }
                }
                // The attempt may have cut the log.
                known = Known {
                    reshape: known.reshape,
                    ..Known::default()
                };
                disk.sleep(RETRY_AFTER).await;
            }
        });
        opening
    }

    pub fn complete(&mut self, completion: Completion, now: Instant) {
        self.last_progress = now;
        match self.left_over {
            0 => self.chores.complete(completion),
            _ => self.left_over -= 1,
        }
    }

    /// Gives the store, or else when it must be called again at the latest.
    pub fn advance(&mut self, io: &mut dyn Io) -> Result<Store, Option<Instant>> {
        let deadline = (self.left_over == 0)
            .then(|| self.chores.advance(io))
            .flatten();
        let recovered = self.recovered.take().ok_or(deadline)?;
        Ok(self.plan.clone().start(io, recovered))
    }

    /// Why the last attempt has failed.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.borrow().clone()
    }

    /// How long the disk has kept it waiting.
    pub fn waited(&self, now: Instant) -> Duration {
        now - self.last_progress
    }
}

impl Plan {
    async fn recover(
        &self,
        disk: &Disk,
        spare_id: LogId,
        known: Known,
    ) -> Result<Recovered, OpenError> {
        let Self {
            folder,
            shard,
            config,
            ..
        } = self;
        Recovery {
            disk,
            folder,
            shard: *shard,
            config,
        }
        .run(spare_id, known)
        .await
    }

    fn start(self, io: &dyn Io, recovered: Recovered) -> Store {
        let ((_, checkpoint_len), role, policy) = (
            recovered.checkpointed,
            self.config.role,
            self.policy.clone(),
        );
        let shared = Rc::new(Shared::new(self.shard, self.folder, self.config, recovered));
        let mut chores = Chores::new(self.shard.0.into());
        macro_rules! start {
            ($chore:path $(, $argument:expr)?) => {{
                let shared = shared.clone();
                chores.start(io, async move |disk| $chore(disk, &shared $(, $argument)?).await);
            }};
        }
        let settlements = Rc::<Settlements>::default();
        if role.is_copy() {
            start!(retain::follow);
        } else {
            let desk = settlements.clone();
            start!(write::run);
            start!(prepare::run);
            start!(retain::run, &*policy);
            start!(release::run, &desk);
            start!(foresee::run);
        }
        if !matches!(role, Role::Master | Role::Slave) {
            start!(commit::run);
        }
        if let FlushMode::Async { interval } = shared.config.flush {
            start!(sync::run, interval);
            start!(sync::write_back);
        }
        start!(index::run);
        start!(index::rebuild_when_damaged);
        start!(checkpoint::run, checkpoint_len);
        if shared.config.scrub_rate > 0 {
            start!(scrub::run);
        }
        start!(watch::run);
        start!(close::run);
        if let Role::Elected(_) = role {
            // What earlier masters left is agreed only with a frame of this epoch after it. Until
            // then a log with another tail, from an epoch in between, could still be elected.
            shared.groups.borrow_mut().append(io.now().instant, |_| {});
        }
        Store {
            shared,
            warming: Rc::default(),
            searches: Rc::default(),
            look_ups: Rc::default(),
            settlements,
            policy: self.policy,
            chores,
        }
    }
}
