//! Slowly reads the whole log, again and again, so that damage is found before a consumer meets it.

use std::time::Duration;

use ringmq_io::Disk;

use super::RETRY_AFTER;
use crate::commitlog::frame::Tip;
use crate::commitlog::walk::{Step, Walker};
use crate::damage::DamageKind;
use crate::ids::LogPosition;
use crate::shared::Shared;

/// Bytes between two rests. Segments are let go during each, in case retention wants them.
const STRIDE: u64 = 256 << 10;

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    let (scrubbed, rate) = (&shard.signals.scrubbed, shard.config.scrub_rate);
    disk.sleep(RETRY_AFTER).await;
    loop {
        let end = shard.log.borrow().durable;
        while scrubbed.get().position < end {
            let checked = check_stride(disk, shard, end).await;
            shard.counters.borrow_mut().scrubbed_bytes += checked;
            (disk.sleep(Duration::from_secs_f64(checked as f64 / rate as f64))).await;
        }
        scrubbed.set(Tip::default());
        disk.sleep(shard.config.tuning.scrub_rest).await;
    }
}

/// Returns how many bytes it checked.
async fn check_stride(disk: &Disk, shard: &Shared, end: LogPosition) -> u64 {
    let mut from = shard.signals.scrubbed.get();
    from.position = from.position.max(shard.contents.borrow().start);
    let mut walker = {
        let log = shard.log.borrow();
        Walker::new(log.segments.clone(), Some(log.id), from, Some(end))
    };
    let mut checked = 0;
    while checked < STRIDE
        && let Some(step) = walker.next(disk).await
    {
        let damage = match step {
            Step::Gap(gap) if gap.range.is_empty() => continue,
            Step::Gap(gap) => vec![(gap.blame, DamageKind::Frames)],
            Step::Frame(frame) => {
                checked += u64::from(frame.header.len);
                frame.damage_in(walker.read_frame(disk, &frame.header).await)
            }
        };
        for (position, kind) in damage {
            if position >= shard.contents.borrow().start {
                shard.report_damage(position, kind);
            }
        }
    }
    shard.signals.scrubbed.set(walker.tip);
    checked
}
