//! Tells the log's true end from damage.
//!
//! | A bad frame or gap is                  | So it is     | And                          |
//! |----------------------------------------|--------------|------------------------------|
//! | before a position known to be durable  | damage       | all after it is kept         |
//! | past every such position               | a torn tail  | the log ends where it starts |
//!
//! Durable positions are known from later headers, from the checkpoint and from later segments.

use std::collections::VecDeque;
use std::io;

use ringmq_io::Disk;

use crate::commitlog::frame::{FIRST_FRAME_END, Tip};
use crate::commitlog::walk::{Frame, Step, Walker};
use crate::ids::LogPosition;

pub(crate) struct Scan {
    pub walker: Walker,
    durable: LogPosition,
    /// How far the durable positions in headers may be ahead of the truth.
    distrust: u64,
    /// Steps that nothing has vouched for yet.
    doubtful: VecDeque<Step>,
    walked_all: bool,
    /// The end of the steps given out so far.
    pub tip: Tip,
    /// Whether the last of them was a gap, so that no frame can link to the tip.
    pub ends_in_gap: bool,
}

impl Scan {
    pub fn new(walker: Walker, durable: LogPosition, distrust: u64) -> Self {
        // A log's first frame, and each segment's name, are durable before anything follows them.

        let last_hole = walker.holes().last().unwrap_or_default();
        Self {
            durable: durable.max(FIRST_FRAME_END).max(last_hole.end),
            distrust,
            tip: walker.tip,
            walker,
            doubtful: VecDeque::new(),
            walked_all: false,
            ends_in_gap: false,
        }
    }

    /// The greatest position known to be durable so far.
    pub fn durable(&self) -> LogPosition {
        self.durable.max(LogPosition(
            self.walker.vouched.0.saturating_sub(self.distrust),
        ))
    }

    /// The next step that is part of the log. A frame past [`Scan::durable`] comes with all its
    /// records checked.
    pub async fn next(&mut self, disk: &Disk) -> io::Result<Option<Step>> {
        while !self.walked_all && !self.doubtful.front().is_some_and(|s| self.is_vouched(s)) {
            match self.walker.next(disk).await {
                Some(step) => self.doubtful.push_back(step),
                None => self.walked_all = true,
            }
        }
        let step = match self.doubtful.pop_front() {
            Some(step) if self.is_vouched(&step) => step,
            Some(Step::Frame(frame)) if self.is_whole(disk, &frame).await => Step::Frame(frame),
            _ => return self.finish(),
        };
        self.ends_in_gap = matches!(step, Step::Gap(_));
        match &step {
            Step::Frame(frame) => self.tip = frame.header.tip(),
            Step::Gap(gap) => {
                self.tip.position = gap.range.end;
                self.tip.crc = self.tip.crc.wrapping_add(1);
            }
        }
        Ok(Some(step))
    }

    fn is_vouched(&self, step: &Step) -> bool {
        let start = match step {
            Step::Frame(frame) => frame.header.position,
            // A copy's first frame is its own, so the source's next does not link to it.
            Step::Gap(gap) if gap.range.end - self.walker.segments[0].base == FIRST_FRAME_END.0 => {
                return true;
            }
            Step::Gap(gap) => gap.range.start,
        };
        start < self.durable()
    }

    async fn is_whole(&mut self, disk: &Disk, frame: &Frame) -> bool {
        let bytes = self.walker.read_frame(disk, &frame.header).await;
        (frame.records()).all(|record| frame.record_in(bytes, &record).is_some())
    }

    fn finish(&mut self) -> io::Result<Option<Step>> {
        self.doubtful.clear();
        let durable = self.durable();
        // What cannot be read may well have been acknowledged, so it must not be cut as torn.
        let end = self.tip.position.max(durable);
        if let Some((_, error)) = self.walker.unreadable.take_if(|(at, _)| *at >= end) {
            return Err(error);
        }
        if self.tip.position >= durable {
            return Ok(None);
        }
        self.walker.tip = self.tip;
        let gap = self.walker.skip_to(durable);
        (self.tip, self.ends_in_gap) = (self.walker.tip, true);
        Ok(Some(Step::Gap(gap)))
    }
}
