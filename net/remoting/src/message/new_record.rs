//! Writing stored records, in the layout drawn in `record.rs`.

use std::net::SocketAddr;

use bytes::BufMut;

use super::record::{MAGIC_V1, MAGIC_V2, Record, body_crc};
use super::{host, properties};
use crate::flags::sys;
use crate::frame::MAX_FRAME_LEN;

/// Everything before the body, less the two hosts.
const FIXED_LEN: usize = 72;
const MAX_V1_TOPIC_LEN: usize = 127;
const MAX_V2_TOPIC_LEN: usize = 255;

/// A part of a message that is too long for its length field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the length of the message's {part} is {len} bytes, above the limit of {limit}")]
pub struct LimitError {
    pub part: &'static str,
    pub len: usize,
    pub limit: usize,
}

impl LimitError {
    #[inline]
    pub fn check(part: &'static str, len: usize, limit: usize) -> Result<(), Self> {
        if len <= limit {
            Ok(())
        } else {
            Err(Self { part, len, limit })
        }
    }
}

/// A record to be stored, less the three fields that [`super::stamp`] fills in.
#[derive(Clone, Copy, Debug)]
pub struct NewRecord<'a> {
    pub queue_id: u32,
    pub flag: i32,
    /// Its two IPv6 bits are ignored, and set from the hosts.
    pub sys_flag: i32,
    pub born_time_ms: i64,
    pub born_host: SocketAddr,
    pub store_host: SocketAddr,
    pub reconsume_times: i32,
    pub prepared_offset: u64,
    pub body: &'a [u8],
    pub topic: &'a str,
    /// Pieces to join, each of whole pairs or empty. A missing separator between two pieces is
    /// added. For readers, a later piece's value overrides an earlier one's.
    pub properties: &'a [&'a [u8]],
}

impl NewRecord<'_> {
    /// The number of bytes that [`encode`](Self::encode) appends.
    #[inline]
    pub fn encoded_len(&self) -> Result<usize, LimitError> {
        self.len_with(properties::joined_len(self.properties))
    }

    #[inline]
    fn len_with(&self, properties_len: usize) -> Result<usize, LimitError> {
        LimitError::check("body", self.body.len(), MAX_FRAME_LEN)?;
        LimitError::check("topic", self.topic.len(), MAX_V2_TOPIC_LEN)?;
        LimitError::check("properties", properties_len, properties::MAX_LEN)?;
        let hosts = host::encoded_len(host::is_v6(self.born_host))
            + host::encoded_len(host::is_v6(self.store_host));
        let topic = 1 + usize::from(self.needs_v2()) + self.topic.len();
        Ok(FIXED_LEN + hosts + self.body.len() + topic + 2 + properties_len)
    }

    /// Version 2 is a last resort, because only Java 5.x clients read it.
    #[inline]
    fn needs_v2(&self) -> bool {
        self.topic.len() > MAX_V1_TOPIC_LEN
    }

    /// Appends the record. It fails, and writes nothing, exactly when `encoded_len` fails.
    #[inline]
    pub fn encode(&self, out: &mut impl BufMut) -> Result<(), LimitError> {
        let properties_len = properties::joined_len(self.properties);
        let len = self.len_with(properties_len)?;
        let v6_bit = |host, bit| if host::is_v6(host) { bit } else { 0 };
        let sys_flag = self.sys_flag & !(sys::BORN_HOST_V6 | sys::STORE_HOST_V6)
            | v6_bit(self.born_host, sys::BORN_HOST_V6)
            | v6_bit(self.store_host, sys::STORE_HOST_V6);

        out.put_u32(len as u32);
        out.put_u32(if self.needs_v2() { MAGIC_V2 } else { MAGIC_V1 });
        out.put_u32(body_crc(self.body));
        out.put_u32(self.queue_id);
        out.put_i32(self.flag);
        out.put_u64(0); // queue offset
        out.put_u64(0); // physical offset
        out.put_i32(sys_flag);
        out.put_i64(self.born_time_ms);
        host::encode(self.born_host, out);
        out.put_u64(0); // store time
        host::encode(self.store_host, out);
        out.put_i32(self.reconsume_times);
        out.put_u64(self.prepared_offset);
        out.put_u32(self.body.len() as u32);
        out.put_slice(self.body);
        if self.needs_v2() {
            out.put_u16(self.topic.len() as u16);
        } else {
            out.put_u8(self.topic.len() as u8);
        }
        out.put_slice(self.topic.as_bytes());
        out.put_u16(properties_len as u16);
        properties::join(self.properties, out);
        Ok(())
    }
}

/// A copy of everything but the properties.
impl<'a> From<&Record<'a>> for NewRecord<'a> {
    fn from(record: &Record<'a>) -> Self {
        Self {
            queue_id: record.queue_id,
            flag: record.flag,
            sys_flag: record.sys_flag,
            born_time_ms: record.born_time_ms,
            born_host: record.born_host,
            store_host: record.store_host,
            reconsume_times: record.reconsume_times,
            prepared_offset: record.prepared_offset,
            body: record.body,
            topic: record.topic,
            properties: &[],
        }
    }
}
