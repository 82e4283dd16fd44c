//! A frame's table: its notes, then what its records are.

use bytes::{Buf, BufMut};

use super::held::{Fired, HELD_ENTRY_LEN, HeldEntry, HeldKey, take_counter};
use crate::crc::crc_of;
use crate::ids::{KeyHash, LogPosition, QueueId, QueueOffset, RecordKind, TagHash};

/// Only format 1 has these.
const RUN_WITHOUT_KEYS: u8 = 1;
const PUT: u8 = 2;
const DELETE: u8 = 3;
const BOUNDS: u8 = 4;
const LOG_START: u8 = 5;
const RUN: u8 = 6;
const HELD: u8 = 7;
const SETTLED: u8 = 8;
const FIRED: u8 = 9;
const POSTPONED: u8 = 10;

pub(crate) const RUN_LEN: usize = 26;
const SLOT_WITHOUT_KEYS_LEN: usize = 12;
pub(crate) const HELD_LEN: usize = 1 + HELD_ENTRY_LEN;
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
    /// A record is held no more.
    Settled(HeldKey),
    Fired(Fired),
    /// A held record that could not be read has a new key.
    Postponed(HeldEntry),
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
pub(crate) struct Slot<'a> {
    pub len: u32,
    pub tag: TagHash,
    pub crc: u32,
    keys: &'a [u8],
}

pub(crate) enum Item<'a> {
    Note(Note<'a>),
    Run(Run, Slots<'a>),
    /// A record of this frame that is in no queue yet.
    Held(HeldEntry),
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
            Note::Settled(key) => {
                out.put_u8(SETTLED);
                key.encode(out);
            }
            Note::Fired(Fired { through, known }) => {
                out.put_u8(FIRED);
                through.encode(out);
                out.put_u64_le(known.0);
            }
            Note::Postponed(entry) => {
                out.put_u8(POSTPONED);
                entry.encode(out);
            }
        }
    }
}

impl Run {
    /// The run's slots must follow, and take `slots_len` bytes.
    pub fn encode(&self, slots_len: usize, out: &mut Vec<u8>) {
        out.put_slice(&[RUN, self.kind.0]);
        out.put_u64_le(self.queue.0);
        out.put_u64_le(self.first.0);
        out.put_u32_le(self.count);
        out.put_u32_le(slots_len as u32);
    }
}

pub(crate) fn slot_len(keys: &[KeyHash]) -> usize {
    SLOT_WITHOUT_KEYS_LEN + size_of::<u16>() + size_of_val(keys)
}

pub(crate) fn encode_slot(record: &[u8], tag: TagHash, keys: &[KeyHash], out: &mut Vec<u8>) {
    for field in [record.len() as u32, tag.0, crc_of(record)] {
        out.extend_from_slice(&field.to_le_bytes());
    }
    out.extend_from_slice(&(keys.len() as u16).to_le_bytes());
    for key in keys {
        out.extend_from_slice(&key.0.to_le_bytes());
    }
}

pub(crate) fn encode_held(entry: &HeldEntry, out: &mut Vec<u8>) {
    out.put_u8(HELD);
    entry.encode(out);
}

impl Slot<'_> {
    pub fn keys(&self) -> impl Iterator<Item = KeyHash> {
        KeyHash::all_in(self.keys)
    }
}

pub(crate) struct Slots<'a> {
    rest: &'a [u8],
    have_keys: bool,
}

impl<'a> Iterator for Slots<'a> {
    type Item = Slot<'a>;

    fn next(&mut self) -> Option<Slot<'a>> {
        let mut fields = self.rest.split_off(..SLOT_WITHOUT_KEYS_LEN)?;
        let keys = match self.have_keys {
            true => usize::from(self.rest.try_get_u16_le().ok()?),
            false => 0,
        };
        Some(Slot {
            len: fields.get_u32_le(),
            tag: TagHash(fields.get_u32_le()),
            crc: fields.get_u32_le(),
            keys: self.rest.split_off(..keys * size_of::<KeyHash>())?,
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
            Some(Item::Held(entry)) => total += entry.len as usize,
            Some(Item::Note(_)) => {}
            None => return false,
        }
    }
    total == records_len
}

fn take_item<'a>(rest: &mut &'a [u8]) -> Option<Item<'a>> {
    let note = match rest.try_get_u8().ok()? {
        item @ (RUN | RUN_WITHOUT_KEYS) => {
            let run = Run {
                kind: RecordKind(rest.try_get_u8().ok()?),
                queue: QueueId(rest.try_get_u64_le().ok()?),
                first: QueueOffset(take_counter(rest)?),
                count: rest.try_get_u32_le().ok()?,
            };
            let have_keys = item == RUN;
            let rest = match have_keys {
                true => take_bytes(rest)?,
                false => rest.split_off(..run.count as usize * SLOT_WITHOUT_KEYS_LEN)?,
            };
            return Some(Item::Run(run, Slots { rest, have_keys }));
        }
        HELD => return HeldEntry::take(rest).map(Item::Held),
        SETTLED => Note::Settled(HeldKey::take(rest)?),
        FIRED => Note::Fired(Fired {
            through: HeldKey::take(rest)?,
            known: LogPosition(take_counter(rest)?),
        }),
        POSTPONED => Note::Postponed(HeldEntry::take(rest)?),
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

fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = rest.try_get_u32_le().ok()?;
    rest.split_off(..len as usize)
}
