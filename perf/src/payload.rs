//! Message bodies that any later run can verify.
//!
//! ```text
//! "RMQP" | u32 run | u64 sequence | u64 due time in ns | noise
//! ```
//!
//! The noise is a slice of one fixed random pool, chosen by the label and the body's length. So
//! it costs one copy to make and one comparison to check, and does not compress.

use anyhow::{Result, ensure};
use ringmq_remoting::MAX_FRAME_LEN;
use ringmq_remoting::message::Record;

pub const MIN_BODY_LEN: usize = 24;
const MAGIC: &[u8; 4] = b"RMQP";
/// Slices start within 512 KiB, which stays in a core's cache.
const START_BITS: u32 = 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub run: u32,
    pub sequence: u64,
    pub due_ns: u64,
}

impl Label {
    fn read(body: &[u8]) -> Option<Self> {
        let (run, rest) = body.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (sequence, rest) = rest.split_first_chunk()?;
        Some(Self {
            run: u32::from_be_bytes(*run),
            sequence: u64::from_be_bytes(*sequence),
            due_ns: u64::from_be_bytes(*rest.first_chunk()?),
        })
    }
}

pub struct Payloads {
    pool: Vec<u8>,
}

impl Payloads {
    pub fn new() -> Self {
        let mut pool = vec![0; (1 << START_BITS) + MAX_FRAME_LEN];
        fastrand::Rng::with_seed(1).fill(&mut pool);
        Self { pool }
    }

    pub fn append(&self, label: Label, len: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(MAGIC);
        out.extend_from_slice(&label.run.to_be_bytes());
        out.extend_from_slice(&label.sequence.to_be_bytes());
        out.extend_from_slice(&label.due_ns.to_be_bytes());
        out.extend_from_slice(self.noise(label, len));
    }

    /// Checks the body's checksum, and its content too if it has a label.
    pub fn verify(&self, record: &Record<'_>) -> Result<Option<Label>> {
        ensure!(record.body_matches_crc(), "its body fails its checksum");
        let Some(label) = Label::read(record.body) else {
            return Ok(None);
        };
        let intact = record.body[MIN_BODY_LEN..] == *self.noise(label, record.body.len());
        ensure!(intact, "its body is not what was sent");
        Ok(Some(label))
    }

    fn noise(&self, label: Label, body_len: usize) -> &[u8] {
        let mix = |hash: u64, word: u64| {
            (hash.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        };
        let words = [
            label.run.into(),
            label.sequence,
            label.due_ns,
            body_len as u64,
        ];
        let start = (words.into_iter().fold(0, mix) >> (u64::BITS - START_BITS)) as usize;
        &self.pool[start..][..body_len - MIN_BODY_LEN]
    }
}
