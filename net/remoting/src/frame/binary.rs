//! Decodes a binary header.
//!
//! ```text
//! i16 code | u8 language | i16 version | i32 opaque | i32 flag | i32+remark |
//! i32 size of the fields | (i16+key | i32+value)*
//! ```

use super::error::FrameError;
use super::fields::{Scratch, Span};
use super::head::{Encoding, Head, Language};
use crate::reader::Reader;

/// Gives the head and the remark, and leaves the fields in `scratch`.
pub(super) fn decode(header: &[u8], scratch: &mut Scratch) -> Result<(Head, Span), FrameError> {
    // Where `text` lies in the header, given that `unread` bytes of the header follow it.
    let span = |text: &[u8], unread: usize| {
        let end = header.len() - unread;
        Span::new(end - text.len(), end)
    };
    let malformed = FrameError::MalformedBinary;

    let mut reader = Reader(header);
    let head = head(&mut reader).ok_or(malformed)?;
    let remark = span(reader.long_bytes().ok_or(malformed)?, reader.0.len());
    let mut fields = Reader(reader.long_bytes().ok_or(malformed)?);
    let trailing = reader.0.len();
    while !fields.0.is_empty() {
        let key = span(
            fields.short_bytes().ok_or(malformed)?,
            fields.0.len() + trailing,
        );
        let value = span(
            fields.long_bytes().ok_or(malformed)?,
            fields.0.len() + trailing,
        );
        scratch.push_field(key, value)?;
    }
    Ok((head, remark))
}

fn head(reader: &mut Reader<'_>) -> Option<Head> {
    Some(Head {
        encoding: Encoding::Binary,
        code: reader.i16()?.into(),
        language: Language::from_byte(reader.u8()?),
        version: reader.i16()?.into(),
        opaque: reader.i32()?,
        flag: reader.i32()?,
    })
}
