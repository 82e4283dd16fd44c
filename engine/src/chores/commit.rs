//! Commits written frames in order, once they are where the role wants them.
//!
//! | Role                | A frame commits when                                          |
//! |---------------------|---------------------------------------------------------------|
//! | `Master`, `Slave`   | it is written                                                 |
//! | `SyncMaster`        | a replica holds it, none is in sync, or patience has run out  |
//! | `Elected`           | every required replica holds it                               |
//! | `Standby`           | the master has committed it                                   |

use std::io;
use std::time::Instant;

use ringmq_io::Disk;

use crate::commitlog::table::{self, Item};
use crate::commitlog::walk::Frame;
use crate::error::WriteError;
use crate::flush::group::Ending;
use crate::flush::pipeline::{OwnGroup, Pending};
use crate::flush::{Commit, Shortfall};
use crate::role::Role;
use crate::shared::Shared;

/// A standby that catches up with a master that cannot commit yet keeps no more frames than this
/// waiting. It indexes the rest, and is not read until they are agreed.
const MAX_COPIED_PENDING: usize = 256;

enum Gate {
    Open(Option<Shortfall>),
    Shut { until: Option<Instant> },
}

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    loop {
        disk.when(|| match gate(shard, disk.now().instant) {
            Gate::Open(_) => Some(disk.now().instant),
            Gate::Shut { until } => until,
        })
        .await;
        advance(shard, disk.now().instant);
    }
}

pub(super) fn advance(shard: &Shared, now: Instant) {
    let mut has_timed_out = false;
    while let Gate::Open(mut shortfall) = gate(shard, now) {
        let Some(Pending { frame, group, .. }) = shard.pipeline.borrow_mut().pending.pop_front()
        else {
            return;
        };
        if shortfall == Some(Shortfall::TimedOut) {
            shard.links.borrow().fall_out_of_sync();
            has_timed_out = true;
        } else if has_timed_out && shortfall.is_some() {
            // It has waited for the same replicas, behind a frame that may have been an empty one.
            shortfall = Some(Shortfall::TimedOut);
        }
        let applied = frame.as_ref().map_or(Ok(()), |frame| apply(shard, frame));
        match group {
            Some(OwnGroup {
                mut commit,
                watcher,
            }) => {
                (commit.end, commit.shortfall) = (applied.and(commit.end), shortfall);
                if let Some(watcher) = watcher {
                    let notes = commit.end().map(drop);
                    let refusal = commit.placements.as_ref().err().cloned();
                    let records = refusal.map_or(notes.clone(), Err);
                    watcher.set(Some(Ending { notes, records }));
                }
                shard.groups.borrow_mut().end(commit);
            }
            None => shard
                .groups
                .borrow_mut()
                .commits
                .extend(frame.map(commit_of_copy)),
        }
    }
}

/// For the first pending frame.
fn gate(shard: &Shared, now: Instant) -> Gate {
    let (pipeline, links) = (shard.pipeline.borrow(), shard.links.borrow());
    let (end, since) = match pipeline.pending.front() {
        None => return Gate::Shut { until: None },
        Some(Pending { frame: None, .. }) => return Gate::Open(None),
        Some(Pending {
            frame: Some(frame),
            since,
            ..
        }) => (frame.header.end(), *since),
    };
    let is_open = match shard.config.role {
        Role::Master | Role::Slave => true,
        Role::Elected(_) => links.do_all_required_hold(end),
        Role::Standby => {
            end <= shard.log.borrow().agreed
                || pipeline.pending.len() > MAX_COPIED_PENDING
                || !shard.is_whole()
        }
        Role::SyncMaster { patience } => {
            return if links.does_any_hold(end) {
                Gate::Open(None)
            } else if !links.is_any_in_sync() {
                Gate::Open(Some(Shortfall::NoReplica))
            } else if now >= since + patience || shard.signals.has_lingered.get() {
                Gate::Open(Some(Shortfall::TimedOut))
            } else {
                Gate::Shut {
                    until: Some(since + patience),
                }
            };
        }
    };
    match is_open {
        true => Gate::Open(None),
        false => Gate::Shut { until: None },
    }
}

fn apply(shard: &Shared, Frame { header, table }: &Frame) -> Result<(), WriteError> {
    let mut log = shard.log.borrow_mut();
    log.committed = header.tip();
    if shard.config.role != Role::Standby {
        log.agreed = header.end();
    }
    if shard.contents.borrow_mut().apply(header, table).is_none() {
        return Ok(());
    }
    shard.fail(
        "index a frame",
        &io::Error::other("segments have changed under it"),
    );
    shard.check_failure()
}

fn commit_of_copy(Frame { header, table }: Frame) -> Commit {
    let queues = table::items(&table).filter_map(|item| match item {
        Item::Run(run, _) => Some(run.queue),
        _ => None,
    });
    Commit {
        group: 0,
        end: Ok(header.end()),
        placements: Ok(Vec::new()),
        queues: queues.collect(),
        shortfall: None,
        copied_table: table,
    }
}
