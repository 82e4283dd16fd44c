//! The writes that will share one frame, and how they become it.

use std::time::Instant;

use bytes::{Bytes, BytesMut};
use crc32c::crc32c;

use crate::commitlog::frame::{Header, frame_len};
use crate::commitlog::table::{RUN_LEN, Run, SLOT_LEN, Slot, record_crc};
use crate::cq::ConsumeQueues;
use crate::ids::{Placement, QueueId, RecordKind, ShardId, TagHash};

/// Bytes to store in a queue. There is at least one.
#[derive(Clone, Debug)]
pub struct Record {
    pub tag: TagHash,
    pub bytes: Bytes,
}

struct Staged {
    queue: QueueId,
    kind: RecordKind,
    record: Record,
}

#[derive(Default)]
pub(crate) struct Group {
    /// In order of arrival.
    records: Vec<Staged>,
    records_len: usize,
    /// Encoded.
    pub notes: Vec<u8>,
    /// When the group must be written, at the latest.
    pub due: Option<Instant>,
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
        self.records.push(Staged {
            queue,
            kind,
            record,
        });
    }

    pub fn record_count(&self) -> usize {
        self.records.len()
    }

    pub fn drop_records(&mut self) {
        self.records.clear();
        self.records_len = 0;
    }

    /// The most that the group's frame can take.
    pub fn max_frame_len(&self) -> usize {
        let table_len = self.notes.len() + self.records.len() * (RUN_LEN + SLOT_LEN);
        frame_len(table_len, self.records_len)
    }

    /// Gives each record its offset and position, and builds the frame in `frame`. Records are
    /// ordered by queue, so that a reader finds long runs.
    pub fn seal(
        self,
        mut header: Header,
        shard: ShardId,
        index: &ConsumeQueues,
        stamp: fn(RecordKind, &mut [u8], &Placement),
        frame: &mut BytesMut,
    ) -> Sealed {
        let records = &self.records;
        let mut order: Vec<_> = (records.iter().map(|r| r.queue).zip(0..)).collect();
        order.sort_unstable();
        let same_run = |&(a, i): &(_, usize), &(b, j): &(_, usize)| {
            a == b && records[i].kind == records[j].kind
        };
        let mut table = self.notes;
        let runs_len = order.chunk_by(same_run).count() * RUN_LEN + order.len() * SLOT_LEN;
        table.reserve(runs_len);
        header.table_len = (table.len() + runs_len) as u32;
        header.len = frame_len(header.table_len as usize, self.records_len) as u32;
        frame.clear();
        frame.reserve(header.len as usize);
        frame.resize(header.records().start, 0);

        let mut placements = vec![Placement::default(); records.len()];
        let mut queues = Vec::new();
        let mut offset = Default::default();
        for members in order.chunk_by(same_run) {
            let (queue, kind) = (members[0].0, records[members[0].1].kind);
            if queues.last() != Some(&queue) {
                queues.push(queue);
                offset = index.bounds(queue).end;
            }
            let run = Run {
                kind,
                queue,
                first: offset,
                count: members.len() as u32,
            };
            run.encode(&mut table);
            for &(_, arrival) in members {
                let (Record { tag, bytes }, at) = (&records[arrival].record, frame.len());
                placements[arrival] = Placement {
                    shard,
                    position: header.position + at as u64,
                    offset,
                    time: header.time,
                };
                frame.extend_from_slice(bytes);
                stamp(kind, &mut frame[at..], &placements[arrival]);
                let (len, tag, crc) = (bytes.len() as u32, *tag, record_crc(&frame[at..]));
                Slot { len, tag, crc }.encode(&mut table);
                offset = offset + 1;
            }
        }
        header.table_crc = crc32c(&table);
        frame.resize(header.len as usize, 0);
        header.wrap(&table, frame);
        Sealed {
            header,
            table,
            placements,
            queues,
        }
    }
}
