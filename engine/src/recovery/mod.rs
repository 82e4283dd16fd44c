//! Opens one shard: loads its checkpoint if there is a usable one, replays the log from there,
//! cuts a torn tail, and makes what is left durable.

mod copy;
pub(crate) mod marks;
pub(crate) mod progress;
pub(crate) mod scan;
pub(crate) mod tail;

use std::io;

use ringmq_io::Disk;

use crate::checkpoint::{self, Checkpoint};
use crate::commitlog::frame::{FORMAT_VERSION, LogId, Tip};
use crate::commitlog::segment::{self, Segment};
use crate::commitlog::walk::{Frame, Gap, Step, Walker};
use crate::commitlog::{Log, has_tip, start_chain};
use crate::config::Config;
use crate::contents::Contents;
use crate::cq::pages::Pages;
use crate::damage::{Damage, DamageKind};
use crate::error::{InPath, OpenError};
use crate::files::list_if_present;
use crate::folder::DataFolder;
use crate::ids::{Epoch, LogPosition, ShardId};
use crate::replication::wire::Reshape;
use marks::Marks;
use progress::Progress;
use scan::Scan;

pub(crate) struct Recovered {
    pub log: Log,
    pub contents: Contents,
    pub damage: Damage,
    /// Where the checkpoint's replay starts, and its size.
    pub checkpointed: (LogPosition, u64),
    pub scrubbed: Tip,
    /// Whether the last frames hold something and no header vouches for them.
    pub needs_vouching: bool,
}

/// What a store that is opened again without a restart still knows of its log.
#[derive(Clone, Copy, Default)]
pub(crate) struct Known {
    pub durable: LogPosition,
    pub agreed: LogPosition,
    pub reshape: Option<Reshape>,
}

pub(crate) struct Recovery<'a> {
    pub disk: &'a Disk,
    pub folder: &'a DataFolder,
    pub shard: ShardId,
    pub config: &'a Config,
}

/// A log, read to its end.
struct Replayed {
    scan: Scan,
    contents: Contents,
    gaps: Vec<Gap>,
    needs_vouching: bool,
    last_frame_end: LogPosition,
}

impl Recovery<'_> {
    /// For a copy that has lost the end of its log, it gives the position up to which that is whole.
    async fn recover(
        &self,
        spare_id: LogId,
        known: Known,
        marks: &Marks,
    ) -> Result<Result<Recovered, LogPosition>, OpenError> {
        let (role, distrust) = (self.config.role, self.distrust(marks));
        let (segments, id) = self.open_segments().await?;
        let (mut damage, mut scrubbed) = Default::default();
        let (mut checkpointed, mut covered) = Default::default();
        let (mut replayed, mut saved) = (None, self.read_checkpoint(id).await);
        if let Some(tip) = saved.as_ref().map(|saved| saved.begin.tip)
            && role.is_copy()
            && !has_tip(self.disk, &segments, tip).await
        {
            saved = self.ignore_checkpoint("the log has lost what it knows of");
        }
        if let Some(mut saved) = saved {
            (damage, scrubbed) = (std::mem::take(&mut saved.end.damage), saved.end.scrubbed);
            (checkpointed, covered) = ((saved.begin.tip.position, saved.len), saved.end.covers);
            if self.has_frames_back(&saved, &damage, &segments).await {
                damage = Damage::default();
                self.ignore_checkpoint::<()>("frames that it takes for lost are back");
            } else {
                let scan = |walker| Scan::new(walker, known.durable.max(covered), distrust);
                replayed = self.replay_from(saved, segments.clone(), scan).await?;
            }
        }
        let replayed = match replayed {
            Some(replayed) => replayed,
            None => {
                checkpointed = Default::default();
                let walker = Walker::new(segments, id, Tip::default(), None);
                self.replay_all(Scan::new(walker, known.durable.max(covered), distrust))
                    .await?
            }
        };
        let Replayed {
            scan, mut contents, ..
        } = replayed;
        if role.is_copy() && scan.ends_in_gap {
            return Ok(Err(replayed.last_frame_end));
        }
        let epoch = contents.epochs.last();
        let log = self.settle(scan, spare_id, epoch).await;
        let mut log = log.in_path(&self.folder.log(self.shard))?;
        contents.epochs.extend(epoch, log.tip.position);
        if role.may_lose_tail() {
            // Checkpoints are made only of what is agreed.
            log.agreed = known.agreed.max(covered).min(log.tip.position);
        }
        for Gap { blame, .. } in replayed.gaps {
            let base = segment::base_for(&log.segments, contents.start, blame);
            Damage::add(&mut damage, base, blame, DamageKind::Frames);
        }
        Ok(Ok(Recovered {
            log,
            contents,
            damage,
            checkpointed,
            scrubbed,
            needs_vouching: replayed.needs_vouching && !role.is_copy(),
        }))
    }

    pub fn distrust(&self, marks: &Marks) -> u64 {
        u64::from(marks.is_copying) * self.config.tuning.most_unsynced()
    }

    /// The segments, and the log's id if one of them tells it. Changes nothing.
    pub async fn open_segments(&self) -> Result<(Vec<Segment>, Option<LogId>), OpenError> {
        let path = self.folder.log(self.shard);
        let segments = Segment::open_all(self.disk, &path).await.in_path(&path)?;
        if segments.is_empty() {
            return Err(OpenError::MissingShard { path });
        }
        let mut walker = Walker::new(segments, None, Tip::default(), None);
        match walker.identify(self.disk).await.map(|first| first.version) {
            Some(found) if found > FORMAT_VERSION => Err(OpenError::NewerFormat { path, found }),
            _ => Ok((walker.segments, walker.log)),
        }
    }

    fn new_contents(&self) -> Contents {
        let (folder, tuning) = (self.folder.index(self.shard), &self.config.tuning);
        Contents::new(Pages::new(folder, tuning.pages_per_file), tuning)
    }

    /// The checkpoint, if it is readable and belongs to the log. Changes nothing.
    pub async fn read_checkpoint(&self, log: Option<LogId>) -> Option<Checkpoint> {
        let folder = self.folder.index(self.shard);
        let entries = self.disk.list(&folder).await.ok()?;
        let file = entries.iter().find(|e| e.name == checkpoint::FILE_NAME)?;
        match Checkpoint::read(self.disk, &folder, file.size, self.new_contents()).await {
            Ok(saved) if log.is_none_or(|log| log == saved.begin.log) => Some(saved),
            Ok(_) => self.ignore_checkpoint("it belongs to another log"),
            Err(error) => self.ignore_checkpoint(error),
        }
    }

    fn ignore_checkpoint<T>(&self, reason: impl std::fmt::Display) -> Option<T> {
        let shard = self.shard;
        tracing::warn!("shard {shard}: reading the whole log, and not its checkpoint: {reason}");
        None
    }

    /// Whether a segment has been restored. Only a replay of the whole log can take that in.
    async fn has_frames_back(
        &self,
        saved: &Checkpoint,
        damage: &Damage,
        segments: &[Segment],
    ) -> bool {
        for (_, position, _) in damage
            .spots()
            .filter(|&(.., kind)| kind == DamageKind::Frames)
        {
            let from = Tip {
                position,
                ..Tip::default()
            };
            let mut walker = Walker::new(segments.to_vec(), Some(saved.begin.log), from, None);
            loop {
                match walker.next(self.disk).await {
                    Some(Step::Gap(gap)) if gap.range.is_empty() => {}
                    Some(Step::Frame(_)) => return true,
                    _ => break,
                }
            }
        }
        false
    }

    async fn replay_from(
        &self,
        saved: Checkpoint,
        mut segments: Vec<Segment>,
        scan: impl FnOnce(Walker) -> Scan,
    ) -> Result<Option<Replayed>, OpenError> {
        let (begin, mut contents, end) = (saved.begin, saved.contents, saved.end);
        let folder = self.folder.index(self.shard);
        let listing = self.disk.list(&folder).await.in_path(&folder)?;
        let pages = &mut contents.index.pages;
        if let Err(error) = pages.restore(self.disk, end.pages, &listing).await {
            return Ok(self.ignore_checkpoint(error));
        }
        for stray in listing.iter().filter(|entry| pages.is_stray(&entry.name)) {
            let path = folder.join(&stray.name);
            self.disk.remove(&path).await.in_path(&path)?;
        }
        for (base, times) in end.record_times {
            if let Some(index) = segment::index_holding(&segments, base) {
                segments[index].record_times = Some(times);
            }
        }
        let walker = Walker::new(segments, Some(begin.log), begin.tip, None);
        let replayed = self.replay(scan(walker), contents, end.covers).await?;
        if replayed.contents.start > begin.tip.position {
            return Ok(self.ignore_checkpoint("it is older than the log's start"));
        }
        Ok(Some(replayed))
    }

    async fn replay_all(&self, scan: Scan) -> Result<Replayed, OpenError> {
        let (folder, contents) = (self.folder.index(self.shard), self.new_contents());
        let cleared = async {
            // The checkpoint must be gone for good before any page that it names is replaced.
            for entry in list_if_present(self.disk, &folder).await? {
                if entry.name == checkpoint::FILE_NAME || contents.index.pages.is_stray(&entry.name)
                {
                    self.disk.remove(&folder.join(entry.name)).await?;
                }
            }
            self.disk.make_folder(&folder).await?;
            self.disk.sync_folder(&folder).await
        };
        cleared.await.in_path(&folder)?;
        self.replay(scan, contents, LogPosition(0)).await
    }

    /// `contents` may already have records from before `known`.
    async fn replay(
        &self,
        mut scan: Scan,
        mut contents: Contents,
        known: LogPosition,
    ) -> Result<Replayed, OpenError> {
        let (disk, path) = (self.disk, self.folder.log(self.shard));
        let (from, now) = (scan.tip.position, disk.now());
        let mut progress = Progress::new(self.shard, &scan.walker.segments, from, now.instant);
        let mut last_frame_end = from;
        let (mut gaps, mut needs_vouching, mut can_write_pages) = (Vec::new(), false, true);
        while let Some(step) = scan.next(disk).await.in_path(&path)? {
            let repeated = contents.replay(&step);
            match step {
                Step::Frame(frame) => {
                    last_frame_end = frame.header.end();
                    let position = frame.header.position;
                    if let Some(queue) = repeated.filter(|_| position >= known) {
                        return Err(OpenError::Conflict {
                            path,
                            queue,
                            position,
                        });
                    }
                    if position >= scan.durable() {
                        needs_vouching |= !frame.table.is_empty();
                        rewrite(disk, &mut scan.walker, &frame)
                            .await
                            .in_path(&path)?;
                    }
                    let segments = &mut scan.walker.segments;
                    if let Some(index) = segment::index_holding(segments, position)
                        && frame.header.has_records()
                    {
                        segments[index].saw_records_at(frame.header.time);
                    }
                }
                Step::Gap(gap) => {
                    // The age of what was here is unknown, so it must not expire early.
                    let segments = &mut scan.walker.segments;
                    if let Some(index) = segment::index_holding(segments, gap.blame) {
                        segments[index].saw_records_at(now.unix);
                    }
                    gaps.extend((!gap.range.is_empty()).then_some(gap));
                }
            }
            let pages = &mut contents.index.pages;
            if can_write_pages && pages.unwritten_count() >= self.config.tuning.pages_per_write {
                // On a full disk they stay in memory, and the broker still starts. What retention
                // needs of the reserve is not known yet, so they leave all of it.
                let room = self.folder.room(disk, self.config).await;
                can_write_pages = !room.is_ok_and(|room| room.is_disk_in_reserve())
                    && pages.write_out(disk).await.is_ok();
            }
            progress.reached(scan.tip.position, disk.now().instant);
        }
        // Those before the checkpoint too.
        gaps.extend(scan.walker.holes().map(|range| Gap {
            blame: range.start,
            range,
        }));
        // What retention deleted is no damage, and a copy may have yet to hear that it has.
        let first = (scan.walker.segments.first()).filter(|_| self.config.role.is_copy());
        let start = first.map_or(contents.start, |first| contents.start.max(first.base));
        gaps.retain(|gap| gap.range.end > start);
        (gaps.iter_mut()).for_each(|gap| gap.blame = gap.blame.max(contents.start));
        Ok(Replayed {
            scan,
            contents,
            gaps,
            needs_vouching,
            last_frame_end,
        })
    }

    /// Makes the log durable up to its tip and empty after it, with at most one spare.
    async fn settle(&self, scan: Scan, spare_id: LogId, epoch: Epoch) -> io::Result<Log> {
        let (disk, path) = (self.disk, self.folder.log(self.shard));
        let (durable, mut tip) = (scan.durable(), scan.tip);
        let id = scan.walker.log.unwrap_or(spare_id);
        let mut segments = scan.walker.segments;
        for segment in segments.iter().filter(|segment| segment.end() > durable) {
            let what = "that were being written when the broker or the machine stopped";
            tail::cut(disk, self.folder, self.shard, segment, tip.position, what).await?;
            disk.sync(&segment.file).await?;
        }
        let used = segments.partition_point(|segment| segment.base < tip.position);
        let holds_tip = segments[..used]
            .last()
            .is_some_and(|s| s.end() >= tip.position);
        while segments.len() > used + 1 {
            segments[segments.len() - 1].remove(disk, &path).await?;
            segments.pop();
        }
        disk.sync_folder(&path).await?;
        if scan.ends_in_gap || !holds_tip {
            // Positions in the gap may have been handed out, so the log goes on beyond it.
            let spare = segments.drain(used..).next();
            let end = segments.last().map(Segment::end).unwrap_or_default();
            let base = spare.map_or(end.max(tip.position), |spare| spare.base);
            let size = self.folder.first_segment_size(disk, self.config).await?;
            let segment;
            (segment, tip) = start_chain(disk, &path, id, (tip, epoch), base, size).await?;
            segments.push(segment);
        }
        Ok(Log::new(id, segments, tip))
    }
}

/// Writes a frame that may never have reached the disk again. A sync alone would not do: after a
/// failed one, the kernel keeps the pages and counts them as clean.
async fn rewrite(disk: &Disk, walker: &mut Walker, frame: &Frame) -> io::Result<()> {
    let position = frame.header.position;
    let mut bytes = walker.read_frame(disk, &frame.header).await.to_vec();
    frame.header.wrap(&frame.table, &mut bytes);
    let index = segment::index_holding(&walker.segments, position);
    let segment = &walker.segments[index.expect("the walker found the frame in a segment")];
    (disk.write(&segment.file, position - segment.base, bytes.into())).await
}
