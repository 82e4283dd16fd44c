//! Keeps a voter that may have lost its disk from breaking promises that it no longer remembers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::types::{LeaderId, LogId, Vote};

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    /// Takes no part at all.
    Closed,
    /// Takes entries, but does not vote or stand. Leaders below `floor` are refused: this voter
    /// may have helped to replace them, and its acknowledgement would let them commit again.
    CatchingUp { floor: LeaderId },
    /// Admitted: the store records that this voter has forgotten nothing.
    Voting,
}

/// What a voter tells one that is not yet voting.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub admitted: bool,
    pub vote: LeaderId,
    pub last_log: Option<LogId>,
}

impl Standing {
    /// Whether the voter has seen an election.
    pub fn has_run(&self) -> bool {
        self.vote.term > 0
    }
}

#[derive(Clone)]
pub(crate) struct Guard(Arc<watch::Sender<Stage>>);

impl Guard {
    pub fn new(admitted: bool) -> Self {
        let stage = if admitted {
            Stage::Voting
        } else {
            Stage::Closed
        };
        Self(Arc::new(watch::Sender::new(stage)))
    }

    pub fn enter(&self, stage: Stage) {
        self.0.send_replace(stage);
    }

    pub fn may_vote(&self) -> bool {
        matches!(*self.0.borrow(), Stage::Voting)
    }

    pub fn may_follow(&self, leader: &Vote) -> bool {
        match *self.0.borrow() {
            Stage::Closed => false,
            Stage::CatchingUp { floor } => leader.leader_id >= floor,
            Stage::Voting => true,
        }
    }

    pub async fn until_voting(&self) {
        let voting = |stage: &Stage| matches!(stage, Stage::Voting);
        let _ = self.0.subscribe().wait_for(voting).await;
    }
}
