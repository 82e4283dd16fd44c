//! How an owner links a store to other copies of its log, and sees how they stand.

use std::time::{Duration, Instant};

use ringmq_io::{Io, Socket, earliest};

use super::Store;
use crate::chores::follow;
use crate::chores::ship::Shipping;
use crate::commitlog::epochs::Head;
use crate::commitlog::frame::LogId;
use crate::ids::ReplicaId;
use crate::replication::links::Link;
use crate::role::Role;

const RETRY_AFTER: Duration = Duration::from_secs(5);

/// Where a store stands among the copies of its log.
#[derive(Clone, Debug)]
pub struct Standing {
    pub role: Role,
    /// The default if the log has had neither a write nor an elected master, or is half a copy.
    pub head: Head,
    /// Whether all that is written has committed.
    pub is_drained: bool,
    pub is_readable: bool,
    pub has_failed: bool,
    /// Whether a copy has no room for its next segment.
    pub lacks_room: bool,
    /// How long the disk has been busy with one write or sync.
    pub disk_wait: Duration,
    pub replicas: Vec<Replica>,
    pub source: Source,
}

#[derive(Clone, Copy, Debug)]
pub struct Replica {
    pub id: ReplicaId,
    /// Bytes of log that it lacks.
    pub lag: u64,
    /// Whether it has caught up, and has not been given up on since.
    pub is_near: bool,
    /// Whether it has all that may have been acknowledged.
    pub holds_committed: bool,
    /// How long a frame has waited for it.
    pub overdue: Duration,
}

/// How a copy gets its frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source {
    /// `None` while there is no link.
    pub id: Option<ReplicaId>,
    /// Whether the source has accepted this log, and sends.
    pub is_streaming: bool,
    /// Whether it has found that this log is no copy of its own.
    pub has_refused: bool,
    /// As of the last that the source has said.
    pub lag: u64,
    pub shards: usize,
}

impl Store {
    pub fn role(&self) -> Role {
        self.shared.config.role
    }

    /// Whether reads show the log's true contents: all of them, and nothing that may be taken back.
    pub fn is_readable(&self) -> bool {
        let (shared, contents) = (&self.shared, self.shared.contents.borrow());
        match self.role() {
            Role::Master | Role::SyncMaster { .. } => true,
            Role::Elected(epoch) => contents.epochs.last() == epoch,
            Role::Slave | Role::Standby => {
                shared.is_whole() && (shared.is_agreed() || contents.is_blank())
            }
        }
    }

    /// Serves whoever is on the socket as a replica, until either end gives up.
    pub fn ship_to(&mut self, io: &dyn Io, replica: ReplicaId, socket: Socket) {
        let link = Link::new(replica, socket, io.now().instant);
        self.shared.links.borrow_mut().add_replica(link.clone());
        let (shared, shipping) = (self.shared.clone(), Shipping::new(link));
        let (other_shared, listening) = (shared.clone(), shipping.clone());
        (self.chores).start(io, async move |disk| shipping.ship(disk, &shared).await);
        (self.chores).start(io, async move |disk| {
            listening.listen(disk, &other_shared).await
        });
    }

    /// Takes frames from the store on the socket, and no more from any other. Only a copy does.
    pub fn follow(&mut self, io: &dyn Io, source: ReplicaId, socket: Socket) {
        let (shared, link) = (
            self.shared.clone(),
            Link::new(source, socket, io.now().instant),
        );
        shared.links.borrow_mut().set_source(link.clone());
        if !self.role().is_copy() || shared.signals.closing.get() {
            return self.unfollow();
        }
        (self.chores).start(io, async move |disk| {
            follow::run(disk, &shared, &link).await
        });
    }

    pub fn unfollow(&mut self) {
        self.shared.links.borrow().close_source();
    }

    /// Sets the replicas that an elected master waits for. With none, nothing commits.
    pub fn require(&mut self, replicas: Vec<ReplicaId>) {
        self.shared.links.borrow_mut().required = replicas;
    }

    /// Starts to give the folder this many shards. Only one of its stores may be asked.
    pub fn add_shards(&mut self, io: &mut dyn Io, total: usize) {
        let shared = self.shared.clone();
        let ids = Vec::from_iter((shared.folder.shards().len()..total).map(|_| LogId(io.random())));
        if ids.is_empty() || shared.signals.is_adding_shards.replace(true) {
            return;
        }
        self.chores.start(io, async move |disk| {
            if let Err(error) = shared.folder.add_shards(disk, ids, &shared.config).await {
                tracing::warn!("cannot make {total} shards: {error}");
                disk.sleep(RETRY_AFTER).await;
            }
            shared.signals.is_adding_shards.set(false);
        });
    }

    pub fn standing(&self, now: Instant) -> Standing {
        let shared = &self.shared;
        let (links, pipeline, written) = (
            shared.links.borrow(),
            shared.pipeline.borrow(),
            shared.written(),
        );
        let age = |since: Option<Instant>| {
            since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
        };
        let replicas = links.replicas.iter().filter_map(|link| {
            let held = link.holds()?;
            let first_lacked = pipeline
                .frames()
                .find(|(frame, _)| frame.header.end() > held);
            Some(Replica {
                id: link.peer,
                lag: written - held,
                is_near: link.is_in_sync.get() && shared.is_near(held),
                holds_committed: held >= shared.tip(),
                overdue: age(first_lacked.map(|(_, since)| since)),
            })
        });
        let source = links.source.as_ref().filter(|link| !link.is_closed.get());
        let head = Head {
            epoch: shared.epochs().last(),
            position: written,
        };
        Standing {
            role: self.role(),
            head: if (head.epoch.0 == 0 && shared.is_blank()) || !shared.is_whole() {
                Head::default()
            } else {
                head
            },
            is_drained: shared.groups.borrow().is_idle(),
            is_readable: self.is_readable(),
            has_failed: shared.has_failed(),
            lacks_room: self.role().is_copy() && shared.shortage().is_some(),
            disk_wait: age(earliest(
                shared.signals.writing_since.get(),
                shared.signals.syncing_since.get(),
            )),
            replicas: replicas.collect(),
            source: Source {
                id: source.map(|link| link.peer),
                is_streaming: source.is_some_and(|link| link.holds().is_some()),
                has_refused: links.is_refused,
                lag: links.source_tip - written,
                shards: links.source_shards,
            },
        }
    }
}
