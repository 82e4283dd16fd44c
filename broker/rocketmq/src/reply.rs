//! Frames that the control thread writes.

use ringmq_io::FileRange;
use ringmq_remoting::code::{request, response};
use ringmq_remoting::{Encoding, Head, MAX_FRAME_LEN};

use crate::failure::Failure;

/// Far more than the header of a response takes.
const HEADER_ROOM: usize = 64 << 10;
pub(crate) const MAX_BODY_LEN: usize = MAX_FRAME_LEN - HEADER_ROOM;

/// A part of a frame: some bytes, and then some of the log.
#[derive(Debug, Default)]
pub struct Piece {
    pub(crate) bytes: Vec<u8>,
    pub(crate) runs: Vec<FileRange>,
}

/// A response that is no failure.
#[derive(Default)]
pub(crate) struct Answer {
    pub code: i32,
    pub fields: Vec<(&'static str, String)>,
    pub body: Vec<Piece>,
}

impl Piece {
    fn len(&self) -> usize {
        self.bytes.len() + self.runs.iter().map(FileRange::len).sum::<usize>()
    }
}

impl Answer {
    pub fn of_records(runs: Vec<FileRange>) -> Self {
        let bytes = Vec::new();
        Self {
            body: vec![Piece { bytes, runs }],
            ..Self::default()
        }
    }

    pub fn field(mut self, name: &'static str, value: impl ToString) -> Self {
        self.fields.push((name, value.to_string()));
        self
    }
}

impl From<Vec<u8>> for Answer {
    fn from(bytes: Vec<u8>) -> Self {
        let runs = Vec::new();
        Self {
            body: vec![Piece { bytes, runs }],
            ..Self::default()
        }
    }
}

impl From<()> for Answer {
    fn from((): ()) -> Self {
        Self::default()
    }
}

/// The response to `request`, which is empty if it wants none.
pub(crate) fn response(request: Head, answer: Result<Answer, Failure>) -> Vec<Piece> {
    let mut head = Piece::default();
    let body_len = (answer.iter().flat_map(|answer| &answer.body))
        .map(Piece::len)
        .sum();
    match answer {
        Ok(_) if request.is_one_way() => {}
        Ok(_) if body_len > MAX_BODY_LEN => {
            let remark = "the answer would be above the 16 MiB that a client accepts";
            Failure::new(response::SYSTEM_ERROR, remark).write(request, &mut head.bytes);
        }
        Ok(Answer { code, fields, body }) => {
            write_head(request.response(code), &fields, body_len, &mut head.bytes);
            return [head].into_iter().chain(body).collect();
        }
        Err(failure) => failure.write(request, &mut head.bytes),
    }
    vec![head]
}

pub(crate) fn write_head(
    head: Head,
    fields: &[(&'static str, String)],
    body_len: usize,
    out: &mut Vec<u8>,
) {
    (fields.iter())
        .fold(head.write(out), |frame, (name, value)| {
            frame.field(name, value.as_str())
        })
        .finish_before_body(body_len);
}

/// Makes a client share out its queues again. Clients do so for all their groups.
pub(crate) fn write_rebalance_notice(encoding: Encoding, group: &str, out: &mut Vec<u8>) {
    let head = Head::request(encoding, request::NOTIFY_CONSUMER_IDS_CHANGED, 0).one_way();
    head.write(out).field("consumerGroup", group).finish();
}
