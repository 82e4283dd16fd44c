//! One decoded request or response.

use super::error::FrameError;
use super::fields::{Fields, Scratch};
use super::head::Head;
use super::{binary, json};

#[derive(Clone, Copy, Debug)]
pub struct Command<'a> {
    pub head: Head,
    /// `None` if absent or empty. A remark that is not UTF-8 is cut where it stops being so.
    pub remark: Option<&'a str>,
    pub fields: Fields<'a>,
    pub body: &'a [u8],
}

impl<'a> Command<'a> {
    /// Decodes a whole frame, as [`split_frame`](crate::split_frame) gives it.
    #[inline]
    pub fn decode(frame: &'a [u8], scratch: &'a mut Scratch) -> Result<Self, FrameError> {
        let (&[_, _, _, _, encoding, high, middle, low], rest) = frame
            .split_first_chunk()
            .ok_or(FrameError::HeaderPastFrame)?;
        let header_len = u32::from_be_bytes([0, high, middle, low]) as usize;
        let (header, body) = rest
            .split_at_checked(header_len)
            .ok_or(FrameError::HeaderPastFrame)?;

        scratch.reset();
        let (head, remark) = match encoding {
            0 => json::decode(header, scratch)?,
            1 => binary::decode(header, scratch)?,
            other => return Err(FrameError::UnknownEncoding(other)),
        };
        let remark = remark.resolve(header, &scratch.unescaped);
        Ok(Self {
            head,
            remark: remark.utf8_chunks().next().map(|chunk| chunk.valid()),
            fields: Fields::new(header, scratch),
            body,
        })
    }
}
