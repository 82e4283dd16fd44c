//! Reads a shard's log from end to end without changing it, for offline tools.

use std::ops::Range;

use ahash::AHashMap;
use ringmq_io::{Io, UnixMillis, block_on};

use crate::commitlog::frame::Tip;
use crate::commitlog::segment;
use crate::commitlog::table::{self, Item, Note};
use crate::commitlog::walk::{Frame, RecordPlace, RecordSlot, Step, Walker};
use crate::config::Config;
use crate::damage::{DamageKind, segment_name};
use crate::error::{InPath, OpenError};
use crate::folder::DataFolder;
use crate::ids::{LogPosition, QueueId, QueueOffset, ShardId};
use crate::metadata::Metadata;
use crate::recovery::scan::Scan;
use crate::recovery::{Recovery, marks, tail};

/// One thing in the log, in the order in which it is there.
#[derive(Debug)]
pub enum Seen<'a> {
    Frame {
        range: Range<LogPosition>,
        time: UnixMillis,
    },
    Note(Note<'a>),
    /// A record, with its bytes unless they are damaged.
    Record(&'a RecordSlot, Option<&'a [u8]>),
}

/// What is wrong with one place in the log.
#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: DamageKind,
    /// Its segment's path within the data folder, and how far into that it starts.
    pub segment: String,
    pub byte: u64,
    /// What [`crate::Store::give_up`] takes.
    pub stretch: Range<LogPosition>,
    /// The records that are known to be lost here.
    pub lost: Vec<(QueueId, Range<QueueOffset>)>,
    blame: LogPosition,
    pub(crate) splice: Splice,
}

/// The frames that would mend a finding, and what they must fit between.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Splice {
    pub after: Tip,
    pub end: LogPosition,
    /// That of the last one's header, if it is known.
    pub crc: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub frames: u64,
    pub records: u64,
    pub bytes: u64,
    /// The damage that no repair has given up.
    pub findings: Vec<Finding>,
    /// Bytes of unfinished writes, which the next start cuts.
    pub torn_bytes: u64,
    pub metadata: Metadata,
    pub(crate) start: LogPosition,
    /// Where the walk is.
    here: Splice,
    bounds: AHashMap<QueueId, Range<QueueOffset>>,
}

/// Checks every checksum in a shard's log, and shows `visit` what it passes.
pub fn survey(
    io: &mut dyn Io,
    folder: &DataFolder,
    shard: ShardId,
    mut visit: impl FnMut(Seen),
) -> Result<Survey, OpenError> {
    block_on(io, async |disk| {
        let (path, config) = (folder.log(shard), &Config::default());
        let recovery = Recovery {
            disk,
            folder,
            shard,
            config,
        };
        let (segments, id) = recovery.open_segments().await?;
        let checkpoint = recovery.read_checkpoint(id).await;
        let durable = checkpoint.map(|saved| saved.end.covers).unwrap_or_default();
        let distrust = recovery.distrust(&marks::read(disk, &path).await.in_path(&path)?);
        let mut scan = Scan::new(
            Walker::new(segments, id, Tip::default(), None),
            durable,
            distrust,
        );
        let mut survey = Survey::default();
        while let after = scan.tip
            && let Some(step) = scan.next(disk).await.in_path(&path)?
        {
            survey.enter(after, &step);
            match step {
                Step::Gap(gap) if gap.range.is_empty() => {}
                Step::Gap(gap) => survey.found(DamageKind::Frames, gap.range, gap.blame, None),
                Step::Frame(frame) => {
                    let is_durable = frame.header.position < scan.durable();
                    let bytes = scan.walker.read_frame(disk, &frame.header).await;
                    survey.check_frame(&frame, bytes, is_durable, &mut visit);
                }
            }
        }
        let (segments, end) = (&scan.walker.segments, scan.tip.position);
        for segment in segments.iter().filter(|segment| segment.end() > end) {
            let torn = tail::torn_part(disk, segment, end).await.in_path(&path)?;
            survey.torn_bytes += torn.end - torn.start;
        }
        survey.forget_what_is_gone();
        for finding in &mut survey.findings {
            let base = segment::base_for(segments, survey.start, finding.blame);
            (finding.segment, finding.byte) = (segment_name(shard, base), finding.blame - base);
        }
        Ok(survey)
    })
}

impl Survey {
    fn enter(&mut self, after: Tip, step: &Step) {
        let header = match step {
            Step::Frame(frame) => &frame.header,
            Step::Gap(gap) => {
                return self.here = Splice {
                    after,
                    end: gap.range.end,
                    crc: None,
                };
            }
        };
        if let Some(gap) = self
            .findings
            .last_mut()
            .filter(|last| last.splice.end == header.position)
        {
            gap.splice.crc.get_or_insert(header.previous_crc);
        }
        let after = Tip {
            position: header.position,
            crc: header.previous_crc,
            ..after
        };
        self.here = Splice {
            after,
            end: header.end(),
            crc: Some(header.tip().crc),
        };
    }

    fn check_frame(
        &mut self,
        frame: &Frame,
        bytes: &[u8],
        is_durable: bool,
        visit: &mut impl FnMut(Seen),
    ) {
        let header = &frame.header;
        let (range, time) = (header.position..header.end(), header.time);
        visit(Seen::Frame { range, time });
        self.frames += 1;
        self.bytes += u64::from(header.len);
        // Recovery mends the copies in the frames that were being written.
        if is_durable && !frame.has_both_copies(bytes) {
            let at = header.position;
            self.found(DamageKind::SpareCopy, at..at + 1, at, None);
        }
        for item in table::items(&frame.table) {
            let Item::Note(note) = item else { continue };
            visit(Seen::Note(note));
            self.metadata.apply(&note);
            match note {
                Note::LogStart(start) => self.start = self.start.max(start),
                Note::Bounds { queue, start, end } => {
                    self.expect(queue, end, 0);
                    self.bounds.entry(queue).or_default().start = start;
                }
                _ => {}
            }
        }
        for record in frame.records() {
            let sound = frame.record_in(bytes, &record);
            visit(Seen::Record(&record, sound));
            self.records += 1;
            let lost = match record.place {
                RecordPlace::Queue(queue, offset) => {
                    self.expect(queue, offset, 1);
                    Some((queue, offset..offset + 1))
                }
                RecordPlace::Held(_) => None,
            };
            if sound.is_none() {
                let at = record.position;
                self.found(DamageKind::Record, at..at + u64::from(record.len), at, lost);
            }
        }
    }

    /// Moves a queue's end to `count` past `offset`, and blames the last gap for what that skips.
    fn expect(&mut self, queue: QueueId, offset: QueueOffset, count: u64) {
        let end = &mut self.bounds.entry(queue).or_default().end;
        let is_gap = |finding: &&mut Finding| finding.kind == DamageKind::Frames;
        if offset > *end
            && let Some(gap) = self.findings.iter_mut().rev().find(is_gap)
        {
            gap.lost.push((queue, *end..offset));
        }
        *end = (offset + count).max(*end);
    }

    fn found(
        &mut self,
        kind: DamageKind,
        stretch: Range<LogPosition>,
        blame: LogPosition,
        lost: Option<(QueueId, Range<QueueOffset>)>,
    ) {
        self.findings.push(Finding {
            kind,
            segment: String::new(),
            byte: 0,
            stretch,
            lost: lost.into_iter().collect(),
            blame,
            splice: self.here,
        });
    }

    /// What retention has deleted, or a repair has given up, is no finding.
    fn forget_what_is_gone(&mut self) {
        self.findings.retain_mut(|finding| {
            finding.blame = finding.blame.max(self.start);
            finding.lost.retain_mut(|(queue, offsets)| {
                offsets.start = offsets.start.max(self.bounds[queue].start);
                !offsets.is_empty()
            });
            finding.stretch.end > self.start && !self.metadata.is_given_up(finding.blame)
        });
    }
}
