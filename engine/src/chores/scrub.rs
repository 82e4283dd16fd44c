//! Slowly reads the whole log, again and again, so that damage is found before a consumer meets it.

use std::time::Duration;

use ringmq_io::Disk;

use super::RETRY_AFTER;
use crate::commitlog::frame::Tip;
use crate::commitlog::walk::Step;
use crate::damage::DamageKind;
use crate::ids::LogPosition;
use crate::shared::Shared;

/// Bytes between two rests. Segments are let go during each, in case retention wants them.
const STRIDE: u64 = 256 << 10;

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    let scrubbed = &shard.signals.scrubbed;
    disk.sleep(RETRY_AFTER).await;
    recheck_damage(disk, shard).await;
    loop {
        disk.until(|| shard.is_whole()).await;
        let end = shard.log.borrow().durable;
        while scrubbed.get().position < end {
            scrubbed.set(check_stride(disk, shard, scrubbed.get(), end).await);
        }
        scrubbed.set(Tip::default());
        disk.sleep(shard.config.tuning.scrub_rest).await;
    }
}

/// A damaged segment may have been restored while the broker was stopped.
async fn recheck_damage(disk: &Disk, shard: &Shared) {
    let spots: Vec<_> = shard.damage.borrow().spots().collect();
    let (mut tip, end) = (Tip::default(), shard.log.borrow().durable);
    for (base, position, _) in spots {
        tip.position = tip.position.max(base);
        while tip.position <= position && tip.position < end {
            tip = check_stride(disk, shard, tip, end).await;
        }
    }
}

/// Returns where to go on from.
async fn check_stride(disk: &Disk, shard: &Shared, mut from: Tip, end: LogPosition) -> Tip {
    from.position = from.position.max(shard.contents.borrow().start);
    let mut walker = shard.walker(from, end);
    let (mut checked, mut damage) = (0, Vec::new());
    while checked < STRIDE
        && let Some(step) = walker.next(disk).await
    {
        match step {
            Step::Gap(gap) if gap.range.is_empty() => {}
            Step::Gap(gap) => damage.push((gap.blame, DamageKind::Frames)),
            Step::Frame(frame) => {
                checked += u64::from(frame.header.len);
                damage.extend(frame.damage_in(walker.read_frame(disk, &frame.header).await));
            }
        }
    }
    let tip = walker.tip;
    drop(walker);
    (shard.damage.borrow_mut()).heal(from.position..tip.position, &damage);
    for (position, kind) in damage {
        if position >= shard.contents.borrow().start {
            shard.report_damage(position, kind);
        }
    }
    shard.counters.borrow_mut().scrubbed_bytes += checked;
    disk.sleep(Duration::from_secs_f64(
        checked as f64 / shard.config.scrub_rate as f64,
    ))
    .await;
    tip
}
