//! Appends a frame to a buffer, with no allocation but the buffer's own growth.

use super::head::{Encoding, Head};
use crate::json_text::escape;

/// The length prefix, the encoding and the header's length.
const PREFIX_LEN: usize = 8;

impl Head {
    /// Starts a frame at the end of `out`.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) -> FrameWriter<'_> {
        FrameWriter::start(self, "", out)
    }

    /// Starts a frame that carries a remark: the words that a client shows for an error.
    #[inline]
    pub fn write_with_remark<'a>(self, out: &'a mut Vec<u8>, remark: &str) -> FrameWriter<'a> {
        FrameWriter::start(self, remark, out)
    }
}

/// A frame under construction. Keeping it within [`MAX_FRAME_LEN`](crate::MAX_FRAME_LEN) is up
/// to the caller; peers close the connection on a longer one.
#[must_use = "the frame is incomplete until one of the finish methods is called"]
pub struct FrameWriter<'a> {
    out: &'a mut Vec<u8>,
    head: Head,
    frame_start: usize,
    fields_start: usize,
}

// Inlined by force, so that constant keys become plain stores instead of calls to `memcpy`.
impl<'a> FrameWriter<'a> {
    #[inline(always)]
    fn start(mut head: Head, remark: &str, out: &'a mut Vec<u8>) -> Self {
        // A binary header has 16 bits for the code, too few for the POP requests.
        if i16::try_from(head.code).is_err() {
            head.encoding = Encoding::Json;
        }
        let frame_start = out.len();
        out.extend_from_slice(&[0; PREFIX_LEN]);
        match head.encoding {
            Encoding::Json => {
                out.extend_from_slice(br#"{"code":"#);
                head.code.append(out);
                if !remark.is_empty() {
                    out.extend_from_slice(br#","remark":""#);
                    remark.append_escaped(out);
                    out.push(b'"');
                }
            }
            Encoding::Binary => {
                out.extend_from_slice(&(head.code as i16).to_be_bytes());
                out.push(head.language.byte());
                out.extend_from_slice(&(head.version as i16).to_be_bytes());
                out.extend_from_slice(&head.opaque.to_be_bytes());
                out.extend_from_slice(&head.flag.to_be_bytes());
                out.extend_from_slice(&(remark.len() as u32).to_be_bytes());
                out.extend_from_slice(remark.as_bytes());
                out.extend_from_slice(&[0; 4]);
            }
        }
        let fields_start = out.len();
        Self {
            out,
            head,
            frame_start,
            fields_start,
        }
    }

    /// Adds a field. `key` is one of the protocol's names, so it is not escaped.
    #[inline(always)]
    pub fn field(self, key: &'static str, value: impl FieldValue) -> Self {
        match self.head.encoding {
            Encoding::Json => self.field_with(key, |out| value.append_escaped(out)),
            Encoding::Binary => self.field_with(key, |out| value.append(out)),
        }
    }

    #[inline(always)]
    pub fn optional_field(self, key: &'static str, value: Option<impl FieldValue>) -> Self {
        match value {
            Some(value) => self.field(key, value),
            None => self,
        }
    }

    /// Adds a field whose value `append` writes in place, such as a list of message ids. It is
    /// not escaped, so it must hold no quote, backslash or control character.
    #[inline(always)]
    pub fn field_with(self, key: &'static str, append: impl FnOnce(&mut Vec<u8>)) -> Self {
        let out = &mut *self.out;
        match self.head.encoding {
            Encoding::Json => {
                if out.len() == self.fields_start {
                    out.extend_from_slice(br#","extFields":{""#);
                } else {
                    out.extend_from_slice(br#",""#);
                }
                out.extend_from_slice(key.as_bytes());
                out.extend_from_slice(br#"":""#);
                append(out);
                out.push(b'"');
            }
            Encoding::Binary => {
                out.extend_from_slice(&(key.len() as u16).to_be_bytes());
                out.extend_from_slice(key.as_bytes());
                out.extend_from_slice(&[0; 4]);
                let value_start = out.len();
                append(out);
                fill_in_length(out, value_start, 0);
            }
        }
        self
    }

    /// Ends a frame that has no body.
    #[inline]
    pub fn finish(self) {
        self.finish_before_body(0);
    }

    #[inline]
    pub fn finish_with_body(mut self, body: &[u8]) {
        self.close_header(body.len());
        self.out.extend_from_slice(body);
    }

    /// Ends the header only. The next `body_len` bytes on the connection must be the body.
    #[inline]
    pub fn finish_before_body(mut self, body_len: usize) {
        self.close_header(body_len);
    }

    fn close_header(&mut self, body_len: usize) {
        match self.head.encoding {
            Encoding::Json => self.close_json(),
            Encoding::Binary => fill_in_length(self.out, self.fields_start, 0),
        }
        let header_start = self.frame_start + PREFIX_LEN;
        fill_in_length(self.out, header_start, 0);
        self.out[header_start - 4] = self.head.encoding as u8;
        fill_in_length(self.out, self.frame_start + 4, body_len);
    }

    fn close_json(&mut self) {
        let (out, head) = (&mut *self.out, self.head);
        if out.len() > self.fields_start {
            out.push(b'}');
        }
        out.extend_from_slice(br#","flag":"#);
        head.flag.append(out);
        out.extend_from_slice(br#","language":""#);
        head.language.name().append(out);
        out.extend_from_slice(br#"","opaque":"#);
        head.opaque.append(out);
        // No peer needs this key. It makes our requests cost a broker what Java's do.
        if !head.is_response() {
            out.extend_from_slice(br#","serializeTypeCurrentRPC":"JSON""#);
        }
        out.extend_from_slice(br#","version":"#);
        head.version.append(out);
        out.push(b'}');
    }
}

/// Sets the four bytes before `start` to the length of all from there on, plus `still_to_come`.
#[inline]
fn fill_in_length(out: &mut [u8], start: usize, still_to_come: usize) {
    let len = i32::try_from(out.len() - start + still_to_come).unwrap_or(i32::MAX);
    out[start - 4..start].copy_from_slice(&len.to_be_bytes());
}

/// A type that can be written as a field's text.
pub trait FieldValue {
    fn append(&self, out: &mut Vec<u8>);

    /// Appends the text as it must appear inside a JSON string.
    #[inline]
    fn append_escaped(&self, out: &mut Vec<u8>) {
        self.append(out);
    }
}

impl<T: FieldValue + ?Sized> FieldValue for &T {
    #[inline]
    fn append(&self, out: &mut Vec<u8>) {
        (**self).append(out);
    }

    #[inline]
    fn append_escaped(&self, out: &mut Vec<u8>) {
        (**self).append_escaped(out);
    }
}

impl FieldValue for bool {
    #[inline]
    fn append(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if *self { b"true" } else { b"false" });
    }
}

macro_rules! text_values {
    ($($text:ty),*) => {$(
        impl FieldValue for $text {
            #[inline]
            fn append(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(self.as_ref());
            }

            #[inline]
            fn append_escaped(&self, out: &mut Vec<u8>) {
                escape(self.as_ref(), out);
            }
        }
    )*};
}

macro_rules! integer_values {
    ($($integer:ty),*) => {$(
        impl FieldValue for $integer {
            #[inline]
            fn append(&self, out: &mut Vec<u8>) {
                match *self {
                    digit @ 0..=9 => out.push(b'0' + digit as u8),
                    number => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
                }
            }
        }
    )*};
}

text_values!(str, String, [u8]);
integer_values!(u16, i32, u32, i64, u64, usize);
