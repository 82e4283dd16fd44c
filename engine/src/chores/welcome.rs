//! Compares a replica's log with this one, and says what it must do to become a copy.
//!
//! It is never told to give up what it knows to be committed, unless retention has deleted that
//! here too. Such a replica is refused instead, and so acknowledges nothing.

use ringmq_io::Disk;

use crate::commitlog::frame::{FIRST_FRAME_END, Tip};
use crate::commitlog::has_tip;
use crate::commitlog::walk::Step;
use crate::replication::wire::{Hello, Reshape, Verdict};
use crate::shared::Shared;

pub(super) async fn judge(disk: &Disk, shard: &Shared, hello: &Hello) -> Verdict {
    let (log, tip) = (shard.log.borrow().id, hello.tip.position);
    let floor = shard.contents.borrow().start.max(FIRST_FRAME_END);
    let shared = shard.epochs().shared_with(&hello.epochs).min(tip);
    let (seed, epoch) = (
        Verdict::First(Reshape::Seed(log, floor)),
        hello.epochs.last(),
    );
    let is_behind = epoch > shard.epoch()
        || (epoch == shard.epoch() && tip > shard.written() && shard.config.role.is_copy());
    if !shard.is_whole() || (is_behind && hello.log == log && shard.config.role.may_lose_tail()) {
        return Verdict::Later;
    }
    let refusal = if hello.log != log {
        "it is a copy of another log, so it belongs to another cluster or this master has lost its store".into()
    } else if epoch > shard.epoch() {
        format!("it has seen epoch {epoch}, which is after this one")
    } else if tip == floor && (shared == tip || epoch.0 == 0) {
        return Verdict::Go;
    } else if shared.max(hello.agreed) <= floor || tip < floor {
        return seed;
    } else if shared < tip && (shared < hello.agreed || epoch == shard.epoch()) {
        format!("its log goes on to position {tip}, past the end of the shared part at {shared}")
    } else if shared < tip {
        return Verdict::First(Reshape::Cut(shared));
    } else if is_in_log(disk, shard, hello.tip).await {
        // All that it has is here too, so one that has lost its oldest segments can start over.
        return if hello.lacks_before > Some(floor) {
            seed
        } else {
            Verdict::Go
        };
    } else {
        format!("its log has other frames before position {tip}")
    };
    match hello.is_blank {
        true => seed,
        false => Verdict::Refused(refusal),
    }
}

async fn is_in_log(disk: &Disk, shard: &Shared, tip: Tip) -> bool {
    let mut walker = shard.walker(tip, shard.written());
    // The frame that ends there may be damaged, or the one after it.
    shard.log.borrow().tip == tip
        || has_tip(disk, &walker.segments, tip).await
        || matches!(walker.next(disk).await, Some(Step::Frame(_)))
}
