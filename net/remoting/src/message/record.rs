//! Reading stored records. A pull's body is records end to end.
//!
//! ```text
//!  0 i32 total size       20 i64 queue offset      48 born host (8 or 20 bytes)
//!  4 i32 magic            28 i64 physical offset      i64 store time
//!  8 i32 body CRC         36 i32 sysFlag              store host (8 or 20 bytes)
//! 12 i32 queue id         40 i64 born time            i32 reconsume times
//! 16 i32 flag                                         i64 prepared-transaction offset
//! i32+body | u8+topic (version 2: i16+topic) | i16+properties
//! ```

use std::net::SocketAddr;

use super::id::OffsetId;
use super::{host, properties};
use crate::flags::sys;
use crate::reader::Reader;

pub(super) const MAGIC_V1: u32 = 0xDAA3_20A7;
pub(super) const MAGIC_V2: u32 = 0xDAA3_20AB;

/// The checksum that a record holds for its body: IEEE CRC-32 without the top bit.
#[inline]
pub fn body_crc(body: &[u8]) -> u32 {
    crc32fast::hash(body) & 0x7FFF_FFFF
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub body_crc: u32,
    pub queue_id: u32,
    pub flag: i32,
    pub queue_offset: u64,
    pub physical_offset: u64,
    pub sys_flag: i32,
    pub born_time_ms: i64,
    pub born_host: SocketAddr,
    pub store_time_ms: u64,
    pub store_host: SocketAddr,
    pub reconsume_times: i32,
    pub prepared_offset: u64,
    /// As the producer sent it, so compressed if `sys_flag` says so.
    pub body: &'a [u8],
    pub topic: &'a str,
    pub properties: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    #[error("the record is cut short")]
    Truncated,
    #[error("the record's magic number is {0:#010X}, which is no known version")]
    UnknownMagic(u32),
    #[error("the record's fields are malformed or do not add up to its size")]
    Malformed,
}

impl<'a> Record<'a> {
    /// Decodes the record that `input` starts with, and gives the bytes after it.
    #[inline]
    pub fn decode(input: &'a [u8]) -> Result<(Self, &'a [u8]), RecordError> {
        let mut reader = Reader(input);
        let (size, magic) = reader
            .u32()
            .zip(reader.u32())
            .ok_or(RecordError::Truncated)?;
        if magic != MAGIC_V1 && magic != MAGIC_V2 {
            return Err(RecordError::UnknownMagic(magic));
        }
        let fields_len = (size as usize)
            .checked_sub(8)
            .ok_or(RecordError::Malformed)?;
        let fields = reader.take(fields_len).ok_or(RecordError::Truncated)?;
        let record = Self::decode_fields(Reader(fields), magic).ok_or(RecordError::Malformed)?;
        Ok((record, reader.0))
    }

    #[inline]
    fn decode_fields(mut reader: Reader<'a>, magic: u32) -> Option<Self> {
        let sys_flag;
        let record = Self {
            body_crc: reader.u32()?,
            queue_id: reader.u32()?,
            flag: reader.i32()?,
            queue_offset: reader.u64()?,
            physical_offset: reader.u64()?,
            sys_flag: {
                sys_flag = reader.i32()?;
                sys_flag
            },
            born_time_ms: reader.i64()?,
            born_host: host::decode(&mut reader, sys_flag & sys::BORN_HOST_V6 != 0)?,
            store_time_ms: reader.u64()?,
            store_host: host::decode(&mut reader, sys_flag & sys::STORE_HOST_V6 != 0)?,
            reconsume_times: reader.i32()?,
            prepared_offset: reader.u64()?,
            body: reader.long_bytes()?,
            topic: str::from_utf8(match magic {
                MAGIC_V1 => reader.u8().and_then(|len| reader.take(len.into()))?,
                _ => reader.short_bytes()?,
            })
            .ok()?,
            properties: reader.short_bytes()?,
        };
        // Clients walk the fields and ignore the size, so spare bytes would derail them.
        reader.0.is_empty().then_some(record)
    }

    #[inline]
    pub fn body_matches_crc(&self) -> bool {
        body_crc(self.body) == self.body_crc
    }

    #[inline]
    pub fn property(&self, key: &str) -> Option<&'a [u8]> {
        properties::get(self.properties, key)
    }

    pub fn text_property(&self, key: &str) -> Option<&'a str> {
        str::from_utf8(self.property(key)?).ok()
    }

    pub fn offset_id(&self) -> OffsetId {
        OffsetId {
            store_host: self.store_host,
            physical_offset: self.physical_offset,
        }
    }
}

/// The records in a pull's body. It ends after the first error.
#[derive(Clone, Debug)]
pub struct Records<'a>(&'a [u8]);

impl<'a> Records<'a> {
    pub fn new(body: &'a [u8]) -> Self {
        Self(body)
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, RecordError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let input = std::mem::take(&mut self.0);
        (!input.is_empty()).then(|| {
            let (record, rest) = Record::decode(input)?;
            self.0 = rest;
            Ok(record)
        })
    }
}
