//! One voter, as the application sees it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use openraft::errors::RaftError;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::error;

use crate::admission::Admission;
use crate::error::{StartError, SwapError};
use crate::guard::Guard;
use crate::net::{Peers, Server};
use crate::registers::{Registers, Swap};
use crate::settings::{MAX_SWAP, SWAP_PATIENCE, raft_config};
use crate::store::{ADMITTED, Disk, Log, Machine};
use crate::voters::Voters;
use crate::{Raft, leadership};

const HAND_OVER_PATIENCE: Duration = Duration::from_millis(200);
const CLOSE_PATIENCE: Duration = Duration::from_millis(150);

#[derive(Clone, Debug)]
pub struct Options {
    /// Holds one redb file. Created if absent.
    pub folder: PathBuf,
    /// `host:port` of each voter, in any order, but spelled alike on all of them.
    pub voters: Vec<String>,
    /// One of `voters`.
    pub own: String,
}

#[derive(Clone)]
pub struct Consensus {
    raft: Raft,
    disk: Disk,
    guard: Guard,
    voters: Voters,
    registers: watch::Sender<Registers>,
    stop: CancellationToken,
    /// Ends the background tasks with the last clone.
    _stop_on_drop: Arc<DropGuard>,
}

impl Consensus {
    /// Opens the store and starts Raft on the current tokio runtime. Does not wait for peers.
    pub async fn start(options: Options) -> Result<Self, StartError> {
        let voters = Voters::new(options.voters, &options.own)?;
        let disk = Disk::open(&options.folder, &voters).await?;
        let started = Self::start_on(disk.clone(), voters).await;
        if started.is_err() {
            disk.close().await;
        }
        started.map_err(|error| StartError::damaged(&options.folder, error))
    }

    async fn start_on(
        disk: Disk,
        voters: Voters,
    ) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let guard = Guard::new(disk.run(|db| ADMITTED.get(db)).await? == Some(true));
        let machine = Machine::load(disk.clone()).await?;
        let registers = machine.published();
        let peers = Peers::new(voters.clone());
        let (config, mut log) = (Arc::new(raft_config()), Log(disk.clone()));
        log.seed(&voters).await?;
        let raft = Raft::new(voters.own, config, peers.clone(), log, machine).await?;

        let stop = CancellationToken::new();
        let admission = Admission {
            raft: raft.clone(),
            disk: disk.clone(),
            guard: guard.clone(),
            peers,
        };
        tokio::spawn(stop.clone().run_until_cancelled_owned(async {
            if let Err(error) = admission.run().await {
                error!("this voter cannot join the others until a restart: {error}");
            }
        }));
        let report = leadership::report(raft.clone(), voters.clone());
        tokio::spawn(stop.clone().run_until_cancelled_owned(report));
        Ok(Self {
            raft,
            disk,
            guard,
            voters,
            registers,
            _stop_on_drop: Arc::new(stop.clone().drop_guard()),
            stop,
        })
    }

    /// Serves peers' Raft messages and passes each [`Caller`](crate::Caller)'s requests, one at a
    /// time, to `answer`. Returns, with every connection closed, after [`Self::shut_down`].
    pub async fn serve<A, F>(self, listener: TcpListener, answer: A)
    where
        A: Fn(Vec<u8>) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = Vec<u8>> + Send,
    {
        let server = Server::new(self.raft.clone(), self.guard.clone(), self.voters.clone());
        self.stop
            .run_until_cancelled(server.run(listener, answer))
            .await;
    }

    /// What this voter has applied, which may lag behind the leader. Loaded from disk at start.
    pub fn registers(&self) -> watch::Receiver<Registers> {
        self.registers.subscribe()
    }

    /// Whether this voter leads, has applied all that earlier leaders committed, and has lately
    /// heard from a majority. A hint, not a lease: only a swap proves leadership.
    pub fn is_leader(&self) -> bool {
        !self.stop.is_cancelled() && leadership::leads(&self.raft)
    }

    pub fn is_voting(&self) -> bool {
        self.guard.may_vote()
    }

    /// Returns once this voter votes: it is a founder, or its new store has caught up.
    pub async fn until_voting(&self) {
        self.guard.until_voting().await;
    }

    /// On the leader, sets the value if the version is still `expected`, and says whether it was.
    /// Either way [`Self::registers`] then shows the outcome. Takes at most two seconds.
    pub async fn swap(&self, key: &str, expected: u64, value: String) -> Result<bool, SwapError> {
        if key.len() + value.len() > MAX_SWAP {
            return Err(SwapError::TooLarge { limit: MAX_SWAP });
        }
        let swap = Swap {
            key: key.to_owned(),
            expected,
            value,
        };
        match timeout(SWAP_PATIENCE, self.raft.client_write(swap)).await {
            Ok(Ok(written)) => Ok(written.data),
            Ok(Err(RaftError::APIError(_))) => Err(SwapError::NotLeader),
            Ok(Err(RaftError::Fatal(fatal))) => Err(SwapError::Stopped(fatal.to_string())),
            Err(_) => Err(SwapError::TimedOut),
        }
    }

    /// Hands leadership to another voter, if this one leads.
    pub async fn step_aside(&self) {
        let _ = timeout(HAND_OVER_PATIENCE, leadership::hand_over(&self.raft)).await;
    }

    /// Steps aside, and stops. Takes at most 350 ms.
    pub async fn shut_down(&self) {
        self.step_aside().await;
        self.stop.cancel();
        // All that matters is durable already, so a slow disk is not waited for.
        let (raft, disk) = (self.raft.clone(), self.disk.clone());
        let close = tokio::spawn(async move {
            let _ = raft.shutdown().await;
            disk.close().await;
        });
        let _ = timeout(CLOSE_PATIENCE, close).await;
    }
}
