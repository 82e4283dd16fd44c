//! Frames: a type, a channel, a length, the payload and an end marker.

use std::iter;

use crate::field::{Writer, long_len};
use crate::{ContentHeader, Method, WireError};

const HEAD_LEN: usize = 7;
pub const FRAME_END: u8 = 0xce;
/// What a frame adds to its payload.
pub const FRAME_OVERHEAD: usize = HEAD_LEN + 1;
/// A whole heartbeat frame.
pub const HEARTBEAT: [u8; 8] = [FrameKind::Heartbeat as u8, 0, 0, 0, 0, 0, 0, FRAME_END];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Method = 1,
    Header = 2,
    Body = 3,
    Heartbeat = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload<'a> {
    Method(Method<'a>),
    Header(ContentHeader<'a>),
    Body(&'a [u8]),
    Heartbeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split<'a, T> {
    /// The first item, and the input after it.
    Whole(T, &'a [u8]),
    /// The length that the input must have, from its start, for another try to get further.
    Wants(usize),
}

/// Takes the first frame off `input`. One that is too large is refused from its first seven bytes.
///
/// A `frame_max` of 0 means no limit, as in `connection.tune`. Like RabbitMQ, this holds only the
/// payload to it, for the clients that forget to count [`FRAME_OVERHEAD`].
#[inline]
pub fn split_frame(input: &[u8], frame_max: u32) -> Result<Split<'_, Frame<'_>>, WireError> {
    let Some((&[kind, high, low, len @ ..], rest)) = input.split_first_chunk::<HEAD_LEN>() else {
        return Ok(Split::Wants(HEAD_LEN));
    };
    let len = u32::from_be_bytes(len);
    if len > frame_max && frame_max != 0 {
        return Err(WireError::FrameTooLarge { len, frame_max });
    }
    let kind = match kind {
        1 => FrameKind::Method,
        2 => FrameKind::Header,
        3 => FrameKind::Body,
        8 => FrameKind::Heartbeat,
        other => return Err(WireError::UnknownFrameKind(other)),
    };
    let channel = u16::from_be_bytes([high, low]);
    match rest.split_at_checked(len as usize) {
        Some((payload, [FRAME_END, rest @ ..])) => Ok(Split::Whole(
            Frame {
                kind,
                channel,
                payload,
            },
            rest,
        )),
        Some((_, [other, ..])) => Err(WireError::BadFrameEnd(*other)),
        _ => Ok(Split::Wants(FRAME_OVERHEAD.saturating_add(len as usize))),
    }
}

impl<'a> Frame<'a> {
    /// Whether a method may come on this channel, or at this point, is for the caller to judge.
    #[inline]
    pub fn decode(self) -> Result<Payload<'a>, WireError> {
        match (self.kind, self.channel) {
            (FrameKind::Method, _) => Method::decode(self.payload).map(Payload::Method),
            (FrameKind::Header, 1..) => ContentHeader::decode(self.payload).map(Payload::Header),
            (FrameKind::Body, 1..) => Ok(Payload::Body(self.payload)),
            (FrameKind::Heartbeat, _) if !self.payload.is_empty() => {
                Err(WireError::HeartbeatWithPayload)
            }
            (FrameKind::Heartbeat, 0) => Ok(Payload::Heartbeat),
            (_, channel) => Err(WireError::WrongChannel(channel)),
        }
    }
}

#[inline]
pub(crate) fn write_frame(
    out: &mut Vec<u8>,
    kind: FrameKind,
    channel: u16,
    write_payload: impl FnOnce(&mut Writer),
) {
    write_head(out, kind, channel, 0);
    let start = out.len();
    write_payload(&mut Writer::new(out));
    let len = long_len(out.len() - start);
    out[start - 4..start].copy_from_slice(&len.to_be_bytes());
    out.push(FRAME_END);
}

#[inline]
fn write_head(out: &mut Vec<u8>, kind: FrameKind, channel: u16, len: u32) {
    Writer::new(out).put(kind as u8).put(channel).put(len);
}

/// The payload lengths of the frames that carry a body. An empty body has none.
pub fn body_frame_lens(mut body_len: usize, frame_max: u32) -> impl Iterator<Item = usize> {
    let frame_max = if frame_max == 0 { u32::MAX } else { frame_max };
    let most = (frame_max as usize).saturating_sub(FRAME_OVERHEAD).max(1);
    iter::from_fn(move || {
        let len = body_len.min(most);
        body_len -= len;
        (len > 0).then_some(len)
    })
}

/// Begins a body frame. The caller follows it with `len` bytes and then [`FRAME_END`].
#[inline]
pub fn write_body_head(out: &mut Vec<u8>, channel: u16, len: usize) {
    write_head(out, FrameKind::Body, channel, long_len(len));
}

/// Appends a body in as many frames as `frame_max` calls for.
pub fn write_body(out: &mut Vec<u8>, channel: u16, mut body: &[u8], frame_max: u32) {
    for len in body_frame_lens(body.len(), frame_max) {
        let (part, rest) = body.split_at(len);
        write_frame(out, FrameKind::Body, channel, |to| to.raw(part));
        body = rest;
    }
}
