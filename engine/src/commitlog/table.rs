//! A frame's table: its notes, then what its records are.

use bytes::{Buf, BufMut};

use crate::ids::{LogPosition, QueueId, QueueOffset, RecordKind, TagHash};

const RUN: u8 = 1;
const PUT: u8 = 2;
const DELETE: u8 = 3;
const BOUNDS: u8 = 4;
const LOG_START: u8 = 5;

pub(crate) const RUN_LEN: usize = 22;
pub(crate) const SLOT_LEN: usize = 12;
pub(crate) const BOUNDS_LEN: usize = 25;

/// A change that is not a record. Notes apply in order, and applying one twice does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note<'a> {
    Put {
        key: &'a [u8],
        value: &'a [u8],
    },
    Delete {
        key: &'a [u8],
    },
    /// The queue has given up its records before `start`, and has had all before `end`.
    Bounds {
        queue: QueueId,
        start: QueueOffset,
        end: QueueOffset,
    },
    /// Nothing before this position is needed any more.
    LogStart(LogPosition),
}

/// Records of one queue at consecutive offsets, side by side in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub kind: RecordKind,
    pub queue: QueueId,
    pub first: QueueOffset,
    pub count: u32,
}

/// What the table says of one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub len: u32,
    pub tag: TagHash,
    pub crc: u32,
}

/// A record's CRC32C. Every pull computes it, and at these lengths `crc-fast` takes half as long as
/// the `crc32c` crate that serves elsewhere.
pub(crate) fn record_crc(record: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(record)
}

pub(crate) enum Item<'a> {
    Note(Note<'a>),
    Run(Run, Slots<'a>),
}

impl Note<'_> {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let mut put_bytes = |tag, parts: &[&[u8]]| {
            out.put_u8(tag);
            for part in parts {
                out.put_u32_le(part.len() as u32);
                out.put_slice(part);
            }
        };
        match *self {
            Note::Put { key, value } => put_bytes(PUT, &[key, value]),
            Note::Delete { key } => put_bytes(DELETE, &[key]),
            Note::Bounds { queue, start, end } => {
                out.put_u8(BOUNDS);
                for field in [queue.0, start.0, end.0] {
                    out.put_u64_le(field);
                }
            }
            Note::LogStart(position) => {
                out.put_u8(LOG_START);
                out.put_u64_le(position.0);
            }
        }
    }
}

impl Run {
    /// The run's slots must follow.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_slice(&[RUN, self.kind.0]);
        out.put_u64_le(self.queue.0);
        out.put_u64_le(self.first.0);
        out.put_u32_le(self.count);
    }
}

impl Slot {
    pub fn encode(&self, out: &mut Vec<u8>) {
        for field in [self.len, self.tag.0, self.crc] {
            out.extend_from_slice(&field.to_le_bytes());
        }
    }
}

pub(crate) struct Slots<'a>(&'a [u8]);

impl Iterator for Slots<'_> {
    type Item = Slot;

    fn next(&mut self) -> Option<Slot> {
        (self.0.len() >= SLOT_LEN).then(|| Slot {
            len: self.0.get_u32_le(),
            tag: TagHash(self.0.get_u32_le()),
            crc: self.0.get_u32_le(),
        })
    }
}

/// The items of a table. They end early at one that is malformed, which [`is_valid`] rules out.
pub(crate) fn items(mut table: &[u8]) -> impl Iterator<Item = Item<'_>> {
    std::iter::from_fn(move || take_item(&mut table))
}

/// Whether `table` is well formed and accounts for exactly `records_len` bytes of records.
pub(crate) fn is_valid(mut table: &[u8], records_len: usize) -> bool {
    let mut total = 0;
    while !table.is_empty() {
        match take_item(&mut table) {
            Some(Item::Run(_, slots)) => {
                total += slots.map(|slot| slot.len as usize).sum::<usize>()
            }
            Some(Item::Note(_)) => {}
            None => return false,
        }
    }
    total == records_len
}

fn take_item<'a>(rest: &mut &'a [u8]) -> Option<Item<'a>> {
    let note = match rest.try_get_u8().ok()? {
        RUN => {
            let run = Run {
                kind: RecordKind(rest.try_get_u8().ok()?),
                queue: QueueId(rest.try_get_u64_le().ok()?),
                first: QueueOffset(take_counter(rest)?),
                count: rest.try_get_u32_le().ok()?,
            };
            let slots = rest.split_off(..run.count as usize * SLOT_LEN)?;
            return Some(Item::Run(run, Slots(slots)));
        }
        PUT => Note::Put {
            key: take_bytes(rest)?,
            value: take_bytes(rest)?,
        },
        DELETE => Note::Delete {
            key: take_bytes(rest)?,
        },
        BOUNDS => Note::Bounds {
            queue: QueueId(rest.try_get_u64_le().ok()?),
            start: QueueOffset(take_counter(rest)?),
            end: QueueOffset(take_counter(rest)?),
        },
        LOG_START => Note::LogStart(LogPosition(take_counter(rest)?)),
        _ => return None,
    };
    Some(Item::Note(note))
}

/// Offsets and positions stay below 2^63, so adding to them cannot overflow.
fn take_counter(rest: &mut &[u8]) -> Option<u64> {
    rest.try_get_i64_le().ok()?.try_into().ok()
}

fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = rest.try_get_u32_le().ok()?;
    rest.split_off(..len as usize)
}
