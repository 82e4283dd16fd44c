//! Large messages whose bodies say where they belong, for tests that span segments.

use std::ops::Range;

use ringmq_remoting::client::{ClientError, Message, Pull, PullStatus};

use super::client::{Client, GROUP};
use super::wait::wait_for;

pub const BODY_LEN: usize = 64 << 10;
/// How many of them a small segment holds.
pub const PER_SEGMENT: u64 = 15;

/// What the body at this place starts with.
pub fn label(topic: &str, queue: u32, offset: u64) -> String {
    format!("<{topic}/{queue}/{offset}>")
}

pub fn numbered_body(topic: &str, queue: u32, offset: u64) -> Vec<u8> {
    let mut body = label(topic, queue, offset).into_bytes();
    body.resize(BODY_LEN, offset as u8);
    body
}

impl Client {
    #[track_caller]
    pub fn send_numbered(&mut self, topic: &str, queue: u32, offsets: Range<u64>) {
        for offset in offsets {
            assert_eq!(
                self.send(topic, queue, &numbered_body(topic, queue, offset)),
                offset
            );
        }
    }

    #[track_caller]
    pub fn send_numbered_when_there_is_room(&mut self, topic: &str, queue: u32, offset: u64) {
        let message = Message::new(numbered_body(topic, queue, offset));
        let sent = wait_for("room", || {
            match self.0.send(GROUP, topic, queue, &message) {
                Err(ClientError::Refused { remark, .. }) if remark.contains("is full") => None,
                sent => Some(sent.unwrap()),
            }
        });
        assert_eq!(sent.queue_offset, offset);
    }

    /// Sends from `offset` on. Returns the queue's end, and the refusal's code and remark.
    #[track_caller]
    pub fn send_until_refused(
        &mut self,
        topic: &str,
        queue: u32,
        offset: u64,
    ) -> (u64, i32, String) {
        const MOST_BYTES: usize = 128 << 20;
        for offset in (offset..).take(MOST_BYTES / BODY_LEN) {
            let message = Message::new(numbered_body(topic, queue, offset));
            match self.0.send(GROUP, topic, queue, &message) {
                Err(ClientError::Refused { code, remark }) => return (offset, code, remark),
                sent => assert_eq!(sent.unwrap().queue_offset, offset),
            }
        }
        panic!("no send was refused");
    }

    /// Pulls as a consumer would, checking each body. Returns the offsets that it got, and the
    /// remark if an error stopped it before the queue's end.
    #[track_caller]
    pub fn read_numbered(
        &mut self,
        topic: &str,
        queue: u32,
        mut next: u64,
    ) -> (Vec<u64>, Option<String>) {
        let mut offsets = Vec::new();
        loop {
            let pulled = match self.0.pull(&Pull::new(GROUP, topic, queue, next)) {
                Err(ClientError::Refused { remark, .. }) => return (offsets, Some(remark)),
                pulled => pulled.unwrap(),
            };
            for record in pulled.records() {
                let record = record.unwrap();
                let offset = record.queue_offset;
                assert!(
                    record.body == numbered_body(topic, queue, offset),
                    "wrong body at {}",
                    label(topic, queue, offset)
                );
                offsets.push(offset);
            }
            if pulled.status == PullStatus::NothingNew {
                return (offsets, None);
            }
            assert!(pulled.next_offset > next, "{:?} at {next}", pulled.status);
            next = pulled.next_offset;
        }
    }

    /// Checks that a consumer starting at the first of `offsets` gets just those.
    #[track_caller]
    pub fn assert_reads(&mut self, topic: &str, queue: u32, offsets: Range<u64>) {
        assert_eq!(
            self.read_numbered(topic, queue, offsets.start),
            (offsets.collect(), None)
        );
    }

    /// The queue's min and max offsets.
    #[track_caller]
    pub fn bounds(&mut self, topic: &str, queue: u32) -> Range<u64> {
        self.0.min_offset(topic, queue).unwrap()..self.0.max_offset(topic, queue).unwrap()
    }
}
