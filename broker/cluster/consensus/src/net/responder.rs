//! Passes another voter's request to openraft, if the guard allows it.

use std::io;

use openraft::errors::Fatal;
use openraft::raft::StreamAppendResult;
use serde::Serialize;

use super::messages::Request;
use crate::Raft;
use crate::guard::{Guard, Standing};
use crate::types::{Snapshot, Types};

pub(super) async fn respond(raft: &Raft, guard: &Guard, frame: &[u8]) -> io::Result<Vec<u8>> {
    let request: Request = serde_json::from_slice(frame)?;
    if !request.is_well_formed(*raft.node_id()) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    match request {
        Request::Standing => encode(standing_of(raft, guard).await.ok()),
        Request::PreVote(ask) if guard.may_vote() => encode(raft.pre_vote(ask).await.ok()),
        Request::Vote(ask) if guard.may_vote() => encode(raft.vote(ask).await.ok()),
        // A transfer makes its target stand even while elections are turned off.
        Request::Transfer(ask) if guard.may_vote() => {
            encode(raft.handle_transfer_leader(ask).await.ok())
        }
        Request::Append(append) if guard.may_follow(&append.vote) => {
            let reply = raft.append_entries(append).await.ok();
            encode::<StreamAppendResult<Types>>(reply.map(|reply| reply.map_err(Into::into)))
        }
        Request::Snapshot(vote, meta, snapshot) if guard.may_follow(&vote) => encode(
            raft.install_full_snapshot(vote, Snapshot { meta, snapshot })
                .await
                .ok(),
        ),
        _ => encode::<()>(None),
    }
}

fn encode<T: Serialize>(reply: Option<T>) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&reply)?)
}

/// Reads Raft's own state, as its metrics may lag behind what it has sent.
pub(crate) async fn standing_of(raft: &Raft, guard: &Guard) -> Result<Standing, Fatal<Types>> {
    let admitted = guard.may_vote();
    raft.with_raft_state(move |state| Standing {
        admitted,
        vote: state.vote_ref().leader_id,
        last_log: state.log_ids.last().copied(),
    })
    .await
}
