//! The body of a batch send: entries end to end.
//!
//! ```text
//! i32 total size | i32 0 | i32 0 | i32 flag | i32+body | i16+properties
//! ```

use bytes::BufMut;

use super::new_record::LimitError;
use super::properties;
use crate::frame::MAX_FRAME_LEN;
use crate::reader::Reader;

const FIXED_LEN: usize = 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchEntry<'a> {
    pub flag: i32,
    pub body: &'a [u8],
    pub properties: &'a [u8],
}

impl<'a> BatchEntry<'a> {
    #[inline]
    pub fn encoded_len(&self) -> usize {
        FIXED_LEN + self.body.len() + self.properties.len()
    }

    #[inline]
    pub fn encode(&self, out: &mut impl BufMut) -> Result<(), LimitError> {
        LimitError::check("body", self.body.len(), MAX_FRAME_LEN)?;
        LimitError::check("properties", self.properties.len(), properties::MAX_LEN)?;
        out.put_u32(self.encoded_len() as u32);
        out.put_u64(0); // magic and CRC, which clients leave to the broker
        out.put_i32(self.flag);
        out.put_u32(self.body.len() as u32);
        out.put_slice(self.body);
        out.put_u16(self.properties.len() as u16);
        out.put_slice(self.properties);
        Ok(())
    }

    /// RocketMQ goes by the inner lengths and never checks the total size, so neither do we.
    #[inline]
    fn decode(reader: &mut Reader<'a>) -> Option<Self> {
        reader.take(12)?;
        Some(Self {
            flag: reader.i32()?,
            body: reader.long_bytes()?,
            properties: reader.short_bytes()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("message {number} of the batch is cut short or has a negative length")]
pub struct BatchError {
    /// Counted from 1.
    pub number: usize,
}

/// The entries of a batch. It ends after the first error.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    rest: &'a [u8],
    seen: usize,
}

impl<'a> Batch<'a> {
    pub fn new(body: &'a [u8]) -> Self {
        Self {
            rest: body,
            seen: 0,
        }
    }
}

impl<'a> Iterator for Batch<'a> {
    type Item = Result<BatchEntry<'a>, BatchError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = Reader(std::mem::take(&mut self.rest));
        (!reader.0.is_empty()).then(|| {
            self.seen += 1;
            let entry = BatchEntry::decode(&mut reader).ok_or(BatchError { number: self.seen })?;
            self.rest = reader.0;
            Ok(entry)
        })
    }
}
