//! Reads, reports and hands over leadership.

use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use openraft::{Instant, RaftMetrics};
use tracing::{error, info};

use crate::Raft;
use crate::settings::LEADER_SILENCE;
use crate::types::Types;
use crate::voters::Voters;

/// openraft's own answer stays yes for a leader that is cut off, or has yet to apply its log.
pub(crate) fn leads(raft: &Raft) -> bool {
    let metrics = raft.metrics();
    let now = metrics.borrow_watched();
    now.running_state.is_ok()
        && now.state.is_leader()
        && now
            .last_applied
            .is_some_and(|entry| entry.leader_id == now.vote.leader_id)
        && (is_alone(&now)
            || now
                .last_quorum_acked
                .is_some_and(|at| at.elapsed() < LEADER_SILENCE))
}

/// A lone voter sends no heartbeats, so nothing renews its last acknowledgement.
fn is_alone(now: &RaftMetrics<Types>) -> bool {
    now.membership_config.voter_ids().count() == 1
}

/// Logs each new leader, and the error that stops Raft, if one does.
pub(crate) async fn report(raft: Raft, voters: Voters) {
    let mut metrics = raft.metrics();
    let mut reported = None;
    loop {
        {
            let now = metrics.borrow_watched();
            match &now.running_state {
                Ok(()) => {}
                Err(Fatal::Stopped) => return,
                Err(fatal) => return error!("this voter has stopped until a restart: {fatal}"),
            }
            // The stored vote names a past leader; a live one has been heard, or has been answered.
            let is_live = now.last_leader_contact.is_some() || now.last_quorum_acked.is_some();
            if let Some(leader) = now.current_leader
                && is_live
                && reported.replace(now.vote) != Some(now.vote)
            {
                let (leader, term) = (voters.address(leader), now.current_term);
                info!("{leader} leads the voters in term {term}");
            }
        }
        if metrics.changed().await.is_err() {
            return;
        }
    }
}

/// Returns when another voter leads, or at once if there is nothing to hand over or nobody to
/// take it. The caller bounds the wait.
pub(crate) async fn hand_over(raft: &Raft) {
    let Some(successor) = successor(&raft.metrics().borrow_watched()) else {
        return;
    };
    if raft.trigger().transfer_leader(successor).await.is_ok() {
        let replaced = |now: &RaftMetrics<Types>| now.current_leader.is_some_and(|id| id != now.id);
        let _ = raft.wait(None).metrics(replaced, "hand over").await;
    }
}

/// Of the followers that still answer, the one with the longest log.
fn successor(now: &RaftMetrics<Types>) -> Option<u64> {
    let matched = now.replication.as_ref()?;
    let others = now
        .heartbeat
        .as_ref()?
        .iter()
        .filter(|(id, _)| **id != now.id);
    others
        .filter_map(|(id, heard)| Some((*id, heard.as_ref()?.elapsed())))
        .filter(|(_, silence)| *silence < LEADER_SILENCE)
        .max_by_key(|(id, silence)| (matched.get(id), std::cmp::Reverse(*silence)))
        .map(|(id, _)| id)
}
