//! Takes frames from a source, checks them, and answers with how far they are written.
//!
//! There is no timer: what arrives during one write is the next.

use std::io;

use bytes::Bytes;
use ringmq_io::Disk;

use super::mirror::Mirror;
use crate::commitlog::walk::Frame;
use crate::crc::crc_of;
use crate::ids::LogPosition;
use crate::replication::links::{BEAT, Link};
use crate::replication::wire::{
    self, Hello, Reader, Request, Reshape, Shipment, Verdict, Welcome, invalid,
};
use crate::role::Role;
use crate::shared::Shared;

pub(crate) async fn run(disk: &Disk, shard: &Shared, link: &Link) {
    let is_following = &shard.signals.is_following;
    // The last link's write must have ended before the tip is given out.
    disk.until(|| !is_following.get() || link.is_closed.get())
        .await;
    if link.is_closed.get() {
        return;
    }
    is_following.set(true);
    if shard.signals.reshape.get().is_none()
        && let Err(error) = follow(disk, shard, link).await
        && !is_of_connection(&error)
    {
        shard.log_refusal(format!("cannot copy the log: {error}"));
    }
    link.is_closed.set(true);
    is_following.set(false);
}

/// Whoever makes the links reports these.
fn is_of_connection(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    matches!(
        error.kind(),
        BrokenPipe | ConnectionAborted | ConnectionReset | TimedOut | UnexpectedEof
    )
}

async fn follow(disk: &Disk, shard: &Shared, link: &Link) -> io::Result<()> {
    let (hello, socket) = (hello(shard), &link.socket);
    let (log, agreed, is_blank) = (hello.log, hello.agreed, hello.is_blank);
    disk.send(socket, wire::encode(&Request::Follow(hello)))
        .await?;
    let mut reader = Reader::new(socket, shard.config.tuning.group_size / 2);
    let Welcome { shards, verdict } = reader.next(disk).await?;
    match verdict {
        Verdict::Go => {}
        Verdict::Later => return Ok(()),
        Verdict::Refused(reason) => {
            shard.links.borrow_mut().is_refused = true;
            return Err(invalid(format!(
                "the master refuses this broker: {reason}. {CURE}"
            )));
        }
        Verdict::First(reshape @ (Reshape::Cut(kept) | Reshape::Seed(_, kept))) => {
            let is_ours = !matches!(reshape, Reshape::Seed(other, _) if other != log);
            if !(is_blank || (is_ours && (kept >= agreed || !shard.is_whole()))) {
                return Err(invalid(format!(
                    "the master lacks what was committed. {CURE}"
                )));
            }
            shard.signals.reshape.set(Some(reshape));
            return Ok(());
        }
    }
    shard.links.borrow_mut().source_shards = shards;
    let mut answered = disk.now().instant;
    while !link.is_closed.get() {
        let (mut mirror, mut last) = (Mirror::new(disk, shard, link), None);
        while let Some((shipment, body)) = reader.take(Shipment::body_len)? {
            for (index, (frame, bytes)) in shipment.unpack(log, body)?.into_iter().enumerate() {
                if let Err(damage) = check(shard, &frame, &bytes) {
                    // The next link must get that frame first, to tell whose copy is damaged.
                    return mirror.write().await.and(Err(damage));
                }
                mirror
                    .add(
                        &shipment.segment,
                        shipment.follows_gap && index == 0,
                        frame,
                        bytes,
                    )
                    .await?;
            }
            last = Some(shipment);
        }
        mirror.write().await?;
        if let Some(Shipment { tip, agreed, .. }) = last {
            note_progress(shard, link, tip, agreed);
        }
        // A long frame on a slow network must not look like silence.
        if last.is_some() || disk.now().instant >= answered + BEAT {
            answered = disk.now().instant;
            disk.send(socket, wire::encode(&shard.written())).await?;
        }
        reader.fill(disk).await?;
        link.heard.set(disk.now().instant);
    }
    Ok(())
}

const CURE: &str = "Nothing was changed. If the master's log is the one to keep, move this broker's data folder away";

fn hello(shard: &Shared) -> Hello {
    let log = shard.log.borrow();
    Hello {
        log: log.id,
        tip: log.tip,
        epochs: shard.epochs(),
        agreed: log.agreed,
        is_blank: shard.is_blank(),
        lacks_before: (!shard.is_whole()).then_some(log.segments[0].base),
    }
}

fn note_progress(shard: &Shared, link: &Link, source_tip: LogPosition, agreed: LogPosition) {
    let (mut log, mut links) = (shard.log.borrow_mut(), shard.links.borrow_mut());
    if shard.config.role == Role::Standby {
        log.agreed = log.agreed.max(agreed.min(log.tip.position));
    }
    link.shared.set(Some(log.tip.position));
    (links.source_tip, links.refusal, links.is_refused) = (source_tip, None, false);
}

/// A frame that arrives with the same damage twice has it at the source, and is copied as it is.
fn check(shard: &Shared, frame: &Frame, bytes: &Bytes) -> io::Result<()> {
    let (damage, position) = (frame.damage_in(bytes), frame.header.position);
    if damage.is_empty() {
        return Ok(());
    }
    let suspect = Some((position, crc_of(bytes)));
    if std::mem::replace(&mut shard.links.borrow_mut().suspect, suspect) != suspect {
        return Err(invalid(format!(
            "the frame at position {position} has arrived damaged"
        )));
    }
    tracing::error!(
        "shard {}: the frame at position {position} is damaged in the log that is being copied",
        shard.id
    );
    Ok(())
}
