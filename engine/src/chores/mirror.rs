//! Writes another store's frames to the same positions in the same segments.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use ringmq_io::Disk;

use super::prepare::DISK_FULL;
use super::{commit, write};
use crate::commitlog::frame::Tip;
use crate::commitlog::segment::Segment;
use crate::commitlog::walk::Frame;
use crate::config::FlushMode;
use crate::flush::pipeline::Pending;
use crate::ids::LogPosition;
use crate::replication::links::Link;
use crate::replication::wire::invalid;
use crate::shared::Shared;

/// Frames that lie side by side, on their way into one write.
pub(super) struct Mirror<'a> {
    disk: &'a Disk,
    shard: &'a Shared,
    link: &'a Link,
    frames: Vec<Frame>,
    pieces: Vec<Bytes>,
    tip: Tip,
}

impl<'a> Mirror<'a> {
    pub fn new(disk: &'a Disk, shard: &'a Shared, link: &'a Link) -> Self {
        Self {
            disk,
            shard,
            link,
            frames: Vec::new(),
            pieces: Vec::new(),
            tip: shard.log.borrow().tip,
        }
    }

    pub async fn add(
        &mut self,
        segment: &Range<LogPosition>,
        follows_gap: bool,
        frame: Frame,
        bytes: Bytes,
    ) -> io::Result<()> {
        let (shard, header, tip) = (self.shard, frame.header, self.tip);
        let links = header.previous_crc == tip.crc
            && [tip.position, segment.start].contains(&header.position);
        let last_byte = LogPosition(tip.position.0 - 1);
        let is_placed = segment.start >= tip.position
            || (shard.log.borrow().segment_at(last_byte)).is_some_and(|s| s.base == segment.start);
        if header.position < tip.position || !is_placed || !(links || follows_gap) {
            return Err(invalid(format!(
                "the frame at position {} is out of order",
                header.position
            )));
        }
        let fits = || {
            (shard.log.borrow().segment_at(header.position))
                .is_some_and(|s| s.base == segment.start && s.end() >= segment.end)
        };
        if header.position != tip.position || header.position == segment.start || !fits() {
            self.write().await?;
            let made = self.make_segment(segment, links).await;
            let is_full = made
                .as_ref()
                .is_err_and(|error| error.kind() == io::ErrorKind::StorageFull);
            shard.log.borrow_mut().shortage = is_full.then(|| DISK_FULL.into());
            made?;
        }
        if !links {
            shard.contents.borrow_mut().last_gap = tip.position;
        }
        // A start trusts the source's durable positions but for this much.
        let most = shard.config.tuning.most_unsynced();
        if header.durable - shard.log.borrow().durable > most {
            self.write().await?;
            shard.sync_soon(shard.written());
            self.until(|| shard.log.borrow().unsynced() == 0).await?;
        }
        self.tip = header.tip();
        self.frames.push(frame);
        self.pieces.push(bytes);
        Ok(())
    }

    pub async fn write(&mut self) -> io::Result<()> {
        let (disk, shard) = (self.disk, self.shard);
        let Some(start) = self.frames.first().map(|first| first.header.position) else {
            return Ok(());
        };
        self.until(|| !(shard.is_behind_with_writes() || shard.has_page_backlog()))
            .await?;
        let segment = shard
            .log
            .borrow()
            .segment_at(start)
            .map(|s| (s.file.clone(), s.base));
        let (file, base) = segment.expect("it was made for these frames");
        let (mut pieces, since) = (std::mem::take(&mut self.pieces), disk.now().instant);
        pieces.push(vec![0; write::zeros_after(shard, start..self.tip.position)].into());
        shard.signals.writing_since.set(Some(since));
        let with_sync = shard.config.flush == FlushMode::Sync;
        let written = disk
            .write_pieces(&file, start - base, pieces, with_sync)
            .await;
        shard.signals.writing_since.set(None);
        written.inspect_err(|error| shard.fail("write the log", error))?;
        let headers = self.frames.iter().map(|frame| frame.header);
        write::note_written(shard, headers, disk.now().instant - since);
        let pending = self.frames.drain(..).map(|frame| Pending {
            frame: Some(frame),
            since,
            group: None,
        });
        shard.pipeline.borrow_mut().pending.extend(pending);
        commit::advance(shard, since);
        Ok(())
    }

    /// A wait that outlasts the link must not keep the next one out.
    async fn until(&self, condition: impl Fn() -> bool) -> io::Result<()> {
        let is_over = || self.shard.has_failed() || self.link.is_closed.get();
        self.disk.until(|| condition() || is_over()).await;
        self.shard.check_failure().map_err(io::Error::other)?;
        (condition().then_some(())).ok_or(io::ErrorKind::ConnectionAborted.into())
    }

    /// `leaves_no_hole` is whether the source's segment before it ends where it starts.
    async fn make_segment(
        &self,
        wanted: &Range<LogPosition>,
        leaves_no_hole: bool,
    ) -> io::Result<()> {
        let (disk, shard, folder) = (self.disk, self.shard, self.shard.folder.log(self.shard.id));
        let (active, spare) = {
            let log = shard.log.borrow();
            (log.active().clone(), log.spare().cloned())
        };
        let active_end = match wanted.start {
            start if start == active.base => wanted.end,
            start if leaves_no_hole || start < active.end() => start,
            _ => active.end(),
        };
        let has_it = spare.as_ref().is_some_and(|s| (s.base..s.end()) == *wanted);
        if let Some(spare) = spare.filter(|_| !has_it) {
            spare.remove(disk, &folder).await?;
            shard.log.borrow_mut().segments.pop();
        }
        // That of a new copy is only as long as its first frame, and a file may have been cut short
        // here or at the source.
        if active.end() < active_end || (wanted.start != active.base && active.end() > active_end) {
            let resized = active.resize(disk, active_end).await?;
            let mut log = shard.log.borrow_mut();
            let index = log.sealed().len();
            log.segments[index] = resized;
        }
        if wanted.start != active.base && !has_it {
            let made = Segment::create(
                disk,
                &folder,
                wanted.start,
                wanted.end - wanted.start,
                Bytes::new(),
            )
            .await?;
            shard.log.borrow_mut().segments.push(made);
        }
        shard.publish_allocated();
        Ok(())
    }
}
