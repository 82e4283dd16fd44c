//! What voters ask of each other, in JSON. A reply is openraft's own, or `null` from a voter that
//! cannot take part.

use openraft::raft::{AppendEntriesRequest, TransferLeaderRequest, VoteRequest};
use serde::{Deserialize, Serialize};

use crate::registers::Registers;
use crate::types::{SnapshotMeta, Types, Vote};

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Standing,
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    Append(AppendEntriesRequest<Types>),
    Snapshot(Vote, SnapshotMeta, Registers),
    Transfer(TransferLeaderRequest<Types>),
}

impl Request {
    /// Checks what openraft takes for granted, and may assert.
    pub fn is_well_formed(&self, own: u64) -> bool {
        let is_other_leader = |vote: &Vote| vote.committed && vote.leader_id.node_id != own;
        match self {
            Self::Standing | Self::Transfer(_) => true,
            Self::PreVote(ask) | Self::Vote(ask) => !ask.vote.committed,
            Self::Snapshot(vote, meta, _) => {
                is_other_leader(vote)
                    && meta
                        .last_log_id
                        .is_some_and(|last| last.leader_id <= vote.leader_id)
            }
            Self::Append(append) => {
                let mut last = append.prev_log_id;
                let in_order = append.entries.iter().all(|entry| {
                    let next = last.map_or(Some(0), |last| last.index.checked_add(1));
                    let previous = last.replace(entry.log_id);
                    Some(entry.log_id.index) == next && previous < last
                });
                in_order
                    && is_other_leader(&append.vote)
                    && last.is_none_or(|last| {
                        last.leader_id <= append.vote.leader_id && last.index < u64::MAX
                    })
            }
        }
    }
}
