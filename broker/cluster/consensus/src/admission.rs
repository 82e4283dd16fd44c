//! Takes a voter from an empty store to voting.
//!
//! An empty store is either new or a replacement, and only the other voters can tell which. Any
//! vote or acknowledgement that this voter gave went to one of them, so it asks them all.
//!
//! - If none has seen an election there is nothing to remember, and it is admitted at once. It
//!   stands only when the others are admitted too. So the first election never makes a slower
//!   founder take itself for a replacement, which could not vote.
//! - Otherwise it is admitted when it has applied as much as any of them held.
//!
//! Admission is one durable flag, written last. After a crash before that, all this starts over.

use std::error::Error;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tracing::info;

use crate::Raft;
use crate::guard::{Guard, Stage, Standing};
use crate::net::{Peers, standing_of};
use crate::store::{ADMITTED, Disk};

const ASK_EVERY: Duration = Duration::from_millis(100);
/// Voters that start together find each other sooner, and need no word about waiting.
const QUIET_WAIT: Duration = Duration::from_secs(1);

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

pub(crate) struct Admission {
    pub raft: Raft,
    pub disk: Disk,
    pub guard: Guard,
    pub peers: Peers,
}

impl Admission {
    pub async fn run(self) -> Outcome {
        if !self.guard.may_vote() {
            let mut all = self.survey(|_| true, |_| false).await;
            all.push(standing_of(&self.raft, &self.guard).await?);
            if all.iter().any(Standing::has_run) {
                self.catch_up(&all).await?;
            }
            self.disk.run(|db| ADMITTED.save(db, &true)).await?;
            self.guard.enter(Stage::Voting);
        }
        if !standing_of(&self.raft, &self.guard).await?.has_run() {
            self.survey(|other| other.admitted, Standing::has_run).await;
        }
        self.raft.runtime_config().elect(true);
        Ok(())
    }

    async fn catch_up(&self, all: &[Standing]) -> Outcome {
        info!("this voter's store is new but the cluster is not: it votes once it has caught up");
        if let Some(floor) = all.iter().map(|voter| voter.vote).max() {
            self.guard.enter(Stage::CatchingUp { floor });
        }
        // If this entry is never committed, the next leader's first entry passes it.
        let goal = all.iter().filter_map(|voter| voter.last_log).max();
        let wait = self.raft.wait(None);
        wait.metrics(|now| now.last_applied >= goal, "catch up")
            .await?;
        info!("this voter has caught up");
        Ok(())
    }

    /// Asks the other voters until each has given a `wanted` answer, or one a `decisive` one.
    async fn survey(
        &self,
        wanted: fn(&Standing) -> bool,
        decisive: fn(&Standing) -> bool,
    ) -> Vec<Standing> {
        let voters = self.peers.voters();
        let mut missing: Vec<_> = voters.others().map(|id| self.peers.peer(id)).collect();
        let mut answers = Vec::new();
        let mut quiet_until = Some(Instant::now() + QUIET_WAIT);
        loop {
            let round = join_all(missing.iter_mut().map(|peer| peer.standing())).await;
            let mut round = round.into_iter();
            missing.retain(|_| {
                let answer = round.next().and_then(Result::ok);
                let answer = answer.filter(|it| wanted(it) || decisive(it));
                answers.extend(answer);
                answer.is_none()
            });
            if missing.is_empty() || answers.iter().any(decisive) {
                return answers;
            }
            if quiet_until
                .take_if(|until| *until < Instant::now())
                .is_some()
            {
                let names: Vec<_> = missing.iter().map(|peer| peer.address()).collect();
                info!(
                    "waiting for {}: a voter with a new store must hear from all the others",
                    names.join(" and ")
                );
            }
            tokio::time::sleep(ASK_EVERY).await;
        }
    }
}
