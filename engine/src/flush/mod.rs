//! Group commit. There is no timer: while one frame is with the disk, the next group gathers.

pub(crate) mod draft;
pub(crate) mod group;
pub(crate) mod pipeline;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use ringmq_io::earliest;

use crate::commitlog::table::{self, Item, Note};
use crate::error::WriteError;
use crate::ids::{LogPosition, Placement, QueueId};
use group::Group;

/// Stands for a write until a [`Commit`] covers it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket {
    group: u64,
    records: Range<u32>,
}

/// How one group ended. Groups end in order.
#[derive(Debug)]
pub struct Commit {
    pub(crate) group: u64,
    /// The end of its frame.
    pub(crate) end: Result<LogPosition, WriteError>,
    /// A full disk refuses a group's records and still takes its notes.
    pub(crate) placements: Result<Vec<Placement>, WriteError>,
    pub(crate) queues: Vec<QueueId>,
    pub(crate) shortfall: Option<Shortfall>,
    /// The table of a frame that came from another store.
    pub(crate) copied_table: Vec<u8>,
}

/// Why a [`crate::Role::SyncMaster`] has committed what no replica holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortfall {
    NoReplica,
    TimedOut,
}

impl Commit {
    pub fn covers(&self, ticket: &Ticket) -> bool {
        ticket.group <= self.group
    }

    /// Where the records of a write in this group went. Any other write has none.
    pub fn outcome(&self, ticket: &Ticket) -> Result<&[Placement], WriteError> {
        self.end.clone()?;
        let Range { start, end } = ticket.records;
        match &self.placements {
            _ if start == end => Ok(&[]),
            Ok(placements) => Ok(&placements[start as usize..end as usize]),
            Err(error) => Err(error.clone()),
        }
    }

    /// The group is on the disk once the durable position has come this far.
    pub fn end(&self) -> Result<LogPosition, WriteError> {
        self.end.clone()
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        self.shortfall
    }

    /// The keys and values that another store has put.
    pub fn copied_values(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        table::items(&self.copied_table).filter_map(|item| match item {
            Item::Note(Note::Put { key, value }) => Some((key, value)),
            _ => None,
        })
    }

    /// The queues that grew.
    pub fn queues(&self) -> &[QueueId] {
        &self.queues
    }
}

/// The groups that gather, and those that have ended and wait for their owner to hear of it.
pub(crate) struct Groups {
    gathering: VecDeque<Group>,
    max_len: usize,
    /// The number of the first group in `gathering`.
    next: u64,
    /// The groups before this one have ended.
    ended: u64,
    /// The last group that changes metadata.
    last_change: Option<u64>,
    /// How many groups ended without a frame.
    pub failures: u64,
    pub commits: VecDeque<Commit>,
}

impl Groups {
    pub fn new(max_len: usize) -> Self {
        Self {
            gathering: VecDeque::new(),
            max_len,
            next: 0,
            ended: 0,
            last_change: None,
            failures: 0,
            commits: VecDeque::new(),
        }
    }

    /// The group that takes the next write, which must start by `due`.
    fn open(&mut self, due: Instant) -> (u64, &mut Group) {
        let is_closed = |last: &Group| last.is_carried || last.max_frame_len() >= self.max_len;
        if self.gathering.back().is_none_or(is_closed) {
            self.gathering.push_back(Group::default());
        }
        let last = self.gathering.len() - 1;
        let group = &mut self.gathering[last];
        group.due = earliest(group.due, Some(due));
        (self.next + last as u64, group)
    }

    /// Lets `add` put records into the group that is gathering.
    pub fn append(&mut self, now: Instant, add: impl FnOnce(&mut Group)) -> Ticket {
        let (number, group) = self.open(now);
        let first = group.record_count() as u32;
        add(group);
        Ticket {
            group: number,
            records: first..group.record_count() as u32,
        }
    }

    pub fn join(&mut self, mut group: Group, now: Instant) {
        if group.is_carried {
            group.due = Some(now);
            self.gathering.push_back(group);
        } else {
            self.open(now).1.merge(group);
        }
    }

    /// The notes share a frame.
    pub fn note(&mut self, notes: &[Note], due: Instant) -> Ticket {
        let (number, group) = self.open(due);
        notes.iter().for_each(|note| note.encode(&mut group.notes));
        if let [Note::Put { .. } | Note::Delete { .. }, ..] = notes {
            self.last_change = Some(number);
        }
        Ticket {
            group: number,
            records: 0..0,
        }
    }

    pub fn note_bytes(&self) -> usize {
        self.gathering.iter().map(|group| group.notes.len()).sum()
    }

    pub fn has_uncommitted_changes(&self) -> bool {
        self.last_change.is_some_and(|last| last >= self.ended)
    }

    /// Hurries the changes to metadata that have not committed, and gives the last one's ticket.
    pub fn hurry_changes(&mut self, now: Instant) -> Option<Ticket> {
        let group = self.last_change.filter(|&last| last >= self.ended)?;
        if let Some(index) = group.checked_sub(self.next) {
            self.gathering[index as usize].due = Some(now);
        }
        Some(Ticket {
            group,
            records: 0..0,
        })
    }

    pub fn has_ended(&self, ticket: &Ticket) -> bool {
        ticket.group < self.ended
    }

    pub fn is_between_groups(&self) -> bool {
        self.ended == self.next
    }

    pub fn is_idle(&self) -> bool {
        self.gathering.is_empty() && self.is_between_groups()
    }

    /// When the first group must be written: at once if it is full.
    pub fn due(&self, now: Instant) -> Option<Instant> {
        match self.gathering.len() {
            0 | 1 => self.gathering.front()?.due,
            _ => Some(now),
        }
    }

    /// Takes the first group for writing, or an empty one.
    pub fn take(&mut self) -> (u64, Group) {
        self.next += 1;
        (
            self.next - 1,
            self.gathering.pop_front().unwrap_or_default(),
        )
    }

    pub fn end(&mut self, commit: Commit) {
        self.ended = commit.group + 1;
        self.failures += u64::from(commit.end.is_err());
        self.commits.push_back(commit);
    }
}
