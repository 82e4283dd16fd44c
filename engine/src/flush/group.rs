//! The writes that will share one frame, and how they become it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use bytes::BytesMut;
use ringmq_io::UnixMillis;

use super::draft::Draft;
use crate::commitlog::frame::{Header, frame_len};
use crate::commitlog::held::{HeldEntry, HeldKey};
use crate::commitlog::table::{self, HELD_LEN, Note, RUN_LEN, Run, slot_len};

use crate::crc::{crc_of, crc_with};
use crate::error::WriteError;
use crate::held::envelope::Envelope;
use crate::ids::{
    Keys, LogPosition, Placement, QueueId, QueueOffset, RecordKind, ShardId, TagHash,
};

/// Bytes to store in a queue. There is at least one.
#[derive(Clone, Debug)]
pub struct Record {
    pub tag: TagHash,
    /// What it can be found by: no key twice, and at most `u16::MAX` of them.
    pub keys: Keys,
    pub bytes: BytesMut,
}

pub(crate) type Stamp = fn(RecordKind, &mut [u8], &Placement);

struct Queued {
    arrival: usize,
    queue: QueueId,
    kind: RecordKind,
    record: Record,
}

struct Held {
    arrival: usize,
    due: UnixMillis,
    /// `None` unless this is a copy.
    id: Option<LogPosition>,
    bytes: BytesMut,
    envelope: Envelope,
}

#[derive(Default)]
pub(crate) struct Group {
    queued: Vec<Queued>,
    held: Vec<Held>,
    records_len: usize,
    /// What the table takes for the records, apart from the heads of their runs.
    slots_len: usize,
    /// Encoded.
    pub notes: Vec<u8>,
    /// Notes that are written only if the records are.
    bound_notes: Vec<u8>,
    /// When the group must be written, at the latest.
    pub due: Option<Instant>,
    /// Whether it holds only retention's copies, which may use the reserve.
    pub is_carried: bool,
    /// The chore that waits to hear how it ended.
    pub watcher: Option<Rc<Cell<Option<Ending>>>>,
}

/// Whether a group's notes were committed, and whether its records were.
pub(crate) struct Ending {
    pub notes: Result<(), WriteError>,
    pub records: Result<(), WriteError>,
}

/// A group as a frame.
pub(crate) struct Sealed {
    pub header: Header,
    pub table: Vec<u8>,
    /// In order of arrival.
    pub placements: Vec<Placement>,
    pub queues: Vec<QueueId>,
}

impl Group {
    pub fn add(&mut self, queue: QueueId, kind: RecordKind, record: Record) {
        assert!(!record.bytes.is_empty(), "an empty record");
        self.records_len += record.bytes.len();
        self.slots_len += slot_len(&record.keys);
        self.queued.push(Queued {
            arrival: self.record_count(),
            queue,
            kind,
            record,
        });
    }

    pub fn hold(
        &mut self,
        due: UnixMillis,
        id: Option<LogPosition>,
        bytes: BytesMut,
        envelope: Envelope,
    ) {
        self.records_len += bytes.len() + envelope.encoded_len();
        self.slots_len += HELD_LEN;
        self.held.push(Held {
            arrival: self.record_count(),
            due,
            id,
            bytes,
            envelope,
        });
    }

    /// Adds a record that was held to its queue.
    pub fn release(&mut self, bytes: BytesMut, envelope: Envelope) {
        let Envelope { tag, keys, .. } = envelope;
        self.add(envelope.queue, envelope.kind, Record { tag, keys, bytes });
    }

    pub fn bind(&mut self, note: Note) {
        note.encode(&mut self.bound_notes);
    }

    /// Takes in a group that a chore has put together.
    pub fn merge(&mut self, other: Self) {
        for queued in other.queued {
            self.add(queued.queue, queued.kind, queued.record);
        }
        for held in other.held {
            self.hold(held.due, held.id, held.bytes, held.envelope);
        }
        self.notes.extend(other.notes);
        self.bound_notes.extend(other.bound_notes);
        self.watcher = other.watcher;
    }

    pub fn record_count(&self) -> usize {
        self.queued.len() + self.held.len()
    }

    pub fn drop_records(&mut self) {
        *self = Self {
            notes: std::mem::take(&mut self.notes),
            ..Self::default()
        };
    }

    /// The most that the group's frame can take.
    pub fn max_frame_len(&self) -> usize {
        frame_len(self.table_len(self.queued.len()), self.records_len)
    }

    fn table_len(&self, runs: usize) -> usize {
        self.notes.len() + self.bound_notes.len() + runs * RUN_LEN + self.slots_len
    }

    /// Gives each record its offset and position, and builds the frame in `frame`. Records are
    /// ordered by queue, so that a reader finds long runs.
    pub fn seal(
        self,
        mut header: Header,
        shard: ShardId,
        end_of: impl Fn(QueueId) -> QueueOffset,
        stamp: Stamp,
        frame: &mut Draft,
    ) -> Sealed {
        let mut placements = vec![Placement::default(); self.record_count()];
        let mut order: Vec<_> = (self.queued.iter().zip(0..))
            .map(|(r, index)| (r.queue, index, r.kind))
            .collect();
        order.sort_unstable_by_key(|&(queue, index, _)| (queue, index));
        let same_run = |a: &(QueueId, usize, RecordKind), b: &(QueueId, usize, RecordKind)| {
            (a.0, a.2) == (b.0, b.2)
        };
        let table_len = self.table_len(order.chunk_by(same_run).count());
        header.table_len = table_len as u32;
        header.len = frame_len(table_len, self.records_len) as u32;
        frame.add_zeros(header.records().start);
        let mut queued = self.queued;
        let mut table = self.notes;
        table.reserve(table_len - table.len());
        table.extend(self.bound_notes);
        let place = |at: usize, offset| Placement {
            shard,
            position: header.position + at as u64,
            offset,
            time: header.time,
        };

        let (mut queues, mut offset) = (Vec::new(), QueueOffset(0));
        for members in order.chunk_by(same_run) {
            let (queue, _, kind) = members[0];
            if queues.last() != Some(&queue) {
                queues.push(queue);
                offset = end_of(queue);
            }
            let run = Run {
                kind,
                queue,
                first: offset,
                count: members.len() as u32,
            };
            let slot_lens =
                (members.iter()).map(|&(_, index, _)| slot_len(&queued[index].record.keys));
            run.encode(slot_lens.sum(), &mut table);
            for &(_, index, _) in members {
                let Queued {
                    arrival, record, ..
                } = &mut queued[index];
                let placement = place(frame.len(), offset);
                placements[*arrival] = placement;
                frame.push(std::mem::take(&mut record.bytes), |bytes| {
                    stamp(kind, bytes, &placement);
                    table::encode_slot(bytes, record.tag, &record.keys, &mut table);
                });
                offset = offset + 1;
            }
        }
        for held in self.held {
            let at = frame.len();
            let placement = place(at, QueueOffset(held.due.0));
            placements[held.arrival] = placement;
            let record_crc = frame.push(held.bytes, |bytes| {
                if held.id.is_none() {
                    stamp(held.envelope.kind, bytes, &placement);
                }
                crc_of(bytes)
            });
            let envelope_at = frame.copied().len();
            held.envelope.encode(frame.copied());
            let (due, id) = (held.due, held.id.unwrap_or(placement.position));
            let entry = HeldEntry {
                key: HeldKey { due, id },
                position: placement.position,
                len: (frame.len() - at) as u32,
                crc: crc_with(record_crc, &frame.copied()[envelope_at..]),
            };
            table::encode_held(&entry, &mut table);
        }
        header.table_crc = crc_of(&table);
        frame.add_zeros(header.len as usize - frame.len());
        header.wrap(&table, frame.copied());
        Sealed {
            header,
            table,
            placements,
            queues,
        }
    }
}
