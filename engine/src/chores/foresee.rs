//! Fetches timers' records before they are due, since those that have lain long are cold.
//!
//! Timers that are due together may lie all over the log. Fetched as they fire, each costs a read of
//! its own, and one core manages fewer of those in a second than it can fire.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use ringmq_io::{Disk, UnixMillis};

use super::RETRY_AFTER;
use super::fetch::in_index;
use super::stretches::{PAGE, Stretches, mapped};
use crate::commitlog::held::HeldKey;
use crate::held::Pass;
use crate::ids::LogPosition;
use crate::read::{READ_AHEAD, SPAN_GAP};
use crate::shared::Shared;

/// Enough for a disk to read some gigabytes.
const LEAD: Duration = Duration::from_secs(30);
/// The timers of this long are fetched together, in the order of the log.
const WINDOW: Duration = Duration::from_secs(10);
/// While timers are due sooner than this, it is also the rest between two steps.
const MARGIN: Duration = Duration::from_millis(20);
/// With more than this in one such rest, a step would make timers late: it reads a page of every run.
const FEW_FIRINGS: u64 = 100;
const ENTRIES_PER_STEP: usize = 128;
const MAX_STRETCHES: usize = 1 << 16;
/// Once memory has run out, it rests this many times as long as it had worked.
const REST_FACTOR: u32 = 4;

struct Foresight<'a> {
    disk: &'a Disk,
    shard: &'a Shared,
    /// When the window in hand starts.
    first: UnixMillis,
    /// The first piece fetched for each window that is still to come. It is a position, because a
    /// mapped range would keep retention waiting.
    samples: BTreeMap<UnixMillis, Range<LogPosition>>,
}

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    let mut covered = UnixMillis(0);
    let mut foresight = Foresight {
        disk,
        shard,
        first: covered,
        samples: BTreeMap::new(),
    };
    loop {
        disk.when(|| {
            let wait = foresight.next_window(covered)? - disk.now().unix;
            Some(disk.now().instant + wait.saturating_sub(LEAD))
        })
        .await;
        let started = disk.now().instant;
        foresight.first = foresight.next_window(covered).unwrap_or_default();
        covered = foresight.first + WINDOW;
        let cold = foresight.find_cold().await;
        if !foresight.fetch(&cold).await {
            // It starts over, so that the memory that there is goes to the first timers.
            (covered, foresight.samples) = Default::default();
            let worked = disk.now().instant - started;
            disk.sleep(RETRY_AFTER.max(worked * REST_FACTOR)).await;
        }
    }
}

impl Foresight<'_> {
    fn next_due(&self) -> Option<UnixMillis> {
        (self.shard.contents.borrow().index.held.next_due()).filter(|&due| due < HeldKey::NEVER)
    }

    fn next_window(&self, covered: UnixMillis) -> Option<UnixMillis> {
        let now = self.disk.now().unix;
        let first = self.next_due()?.max(now);
        let has_clock_gone_back = covered - now > LEAD + 2 * WINDOW;
        Some(if has_clock_gone_back {
            first
        } else {
            first.max(covered)
        })
    }

    /// Lets the core serve others, and waits for firing to have time to spare. False if it has none
    /// before the window starts.
    async fn give_way(&self) -> bool {
        let (disk, fired) = (self.disk, || self.shard.counters.borrow().fired_records);
        let is_quiet = || (self.next_due()).is_none_or(|due| due - disk.now().unix > MARGIN);
        let is_late = || (self.next_due()).is_some_and(|due| disk.now().unix - due > MARGIN);
        disk.pause().await;
        loop {
            let before = fired();
            disk.until_or(MARGIN, is_quiet).await;
            if is_quiet() {
                return true;
            } else if disk.now().unix >= self.first {
                return false;
            } else if fired() - before <= FEW_FIRINGS && !is_late() {
                return true;
            }
        }
    }

    async fn find_cold(&self) -> Stretches {
        let keys = HeldKey::all_due(self.first..=self.first + WINDOW);
        let (mut cold, mut rest) = (
            Stretches::new(SPAN_GAP),
            Some(Pass::new(keys, LogPosition::MAX)),
        );
        while let Some(pass) = rest
            && cold.len() < MAX_STRETCHES
            && self.give_way().await
            && let Ok(listed) = in_index(self.disk, self.shard, |index| {
                index.held.list(&index.pages, &pass, ENTRIES_PER_STEP)
            })
            .await
        {
            cold.add_cold(self.shard, &listed.entries);
            rest = listed.rest;
        }
        cold
    }

    /// Waits for each step, since writes queue behind what is fetched at once. False if what was
    /// fetched earlier has left memory again.
    async fn fetch(&mut self, cold: &Stretches) -> bool {
        let (disk, shard) = (self.disk, self.shard);
        let mut pieces = cold.pieces(shard).peekable();
        while self.is_oldest_kept() {
            if pieces.peek().is_none() || !self.give_way().await {
                return true;
            }
            let (mut step, mut bytes) = (Vec::new(), 0);
            while bytes < READ_AHEAD
                && let Some(piece) = pieces.next()
            {
                bytes += PAGE.max(piece.end - piece.start);
                step.push(piece);
            }
            disk.prefetch(step.iter().filter_map(|piece| mapped(shard, piece)))
                .await;
            for piece in step {
                // Firing meets any error again, and reports it.
                if let Some(range) = mapped(shard, &piece)
                    && disk.warm(range).await.is_ok()
                {
                    self.samples.entry(self.first).or_insert(piece);
                }
            }
        }
        false
    }

    fn is_oldest_kept(&mut self) -> bool {
        let now = self.disk.now().unix;
        (self.samples).retain(|&first, _| first > now || first == self.first);
        let oldest = (self.samples.values().next()).and_then(|piece| mapped(self.shard, piece));
        oldest.is_none_or(|range| range.is_resident())
    }
}
