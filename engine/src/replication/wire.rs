//! The messages on a link. Each is `length u32 | !length u32 | CRC32C u32 | postcard`, and the
//! bytes of a shipment's frames follow it.

use std::io;
use std::ops::Range;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use ringmq_io::{Disk, Socket};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::commitlog::epochs::Epochs;
use crate::commitlog::frame::{HEADER_LEN, Header, LogId, Tip};
use crate::commitlog::walk::Frame;
use crate::crc::crc_of;
use crate::ids::LogPosition;

const PREFIX_LEN: usize = 12;
const MAX_MESSAGE_LEN: usize = 1 << 20;
/// A buffer grows by at most this factor, whatever length the peer announces.
const GROWTH: usize = 16;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Follow(Hello),
    /// The committed frames after a tip and up to a position, and no more.
    Excerpt(LogId, Tip, LogPosition),
}

/// What a replica has.
#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub log: LogId,
    pub tip: Tip,
    pub epochs: Epochs,
    /// It will not give up what is before this.
    pub agreed: LogPosition,
    pub is_blank: bool,
    /// Where its first segment starts, if it has yet to see the snapshot that makes that enough.
    pub lacks_before: Option<LogPosition>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub shards: usize,
    pub verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Verdict {
    /// Shipments follow, and each is answered with the replica's tip.
    Go,
    /// The replica is to do this, and ask again.
    First(Reshape),
    /// The source is no master, or no longer, and cannot help this replica now.
    Later,
    Refused(String),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Reshape {
    /// Give up all from here on.
    Cut(LogPosition),
    /// Give up all, and start a log with this id whose next frame is here.
    Seed(LogId, LogPosition),
}

/// Frames that lie side by side in one segment, or none as a sign of life.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub segment: Range<LogPosition>,
    /// Whether the source cannot link the first of them to what the replica has.
    pub follows_gap: bool,
    #[serde(with = "serde_bytes")]
    pub headers: Vec<u8>,
    /// The source's own.
    pub tip: LogPosition,
    pub agreed: LogPosition,
}

pub(crate) fn invalid(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

impl Shipment {
    fn headers(&self) -> impl Iterator<Item = Option<Header>> {
        self.headers.chunks(HEADER_LEN).map(Header::decode)
    }

    pub fn body_len(&self) -> usize {
        self.headers()
            .flatten()
            .map(|header| header.len as usize)
            .sum()
    }

    /// Each frame with its bytes. Their records are not checked yet.
    pub fn unpack(&self, log: LogId, mut body: Bytes) -> io::Result<Vec<(Frame, Bytes)>> {
        let Range { start, end } = self.segment;
        let unpack = |header: Option<Header>| {
            let header =
                header.filter(|h| h.log == log && start <= h.position && h.end() <= end)?;
            let bytes = body.split_to(header.len as usize);
            Some((Frame::in_bytes(header, &bytes)?, bytes))
        };
        let frames = self.headers().map(unpack).collect::<Option<_>>();
        frames.ok_or_else(|| invalid("a frame's header or table is damaged"))
    }
}

pub(crate) fn encode(message: &impl Serialize) -> Bytes {
    let mut bytes = postcard::to_extend(message, vec![0; PREFIX_LEN]).expect("plain data");
    let (mut prefix, body) = bytes.split_at_mut(PREFIX_LEN);
    for field in [body.len() as u32, !(body.len() as u32), crc_of(body)] {
        prefix.put_u32_le(field);
    }
    bytes.into()
}

pub(crate) struct Reader {
    socket: Socket,
    buffer: BytesMut,
    /// The size of a new buffer.
    step: usize,
    /// The length that the buffer needs for the next message.
    wanted: usize,
}

impl Reader {
    pub fn new(socket: &Socket, step: usize) -> Self {
        Self {
            socket: socket.clone(),
            buffer: BytesMut::new(),
            step,
            wanted: 0,
        }
    }

    /// Waits for more bytes.
    pub async fn fill(&mut self, disk: &Disk) -> io::Result<()> {
        let len = self.buffer.len();
        let missing = self
            .wanted
            .saturating_sub(len)
            .min(GROWTH * len.max(self.step));
        if self.buffer.capacity() - len < missing.max(self.step / 2) {
            self.buffer.reserve(missing.max(self.step));
        }
        disk.receive(&self.socket, &mut self.buffer).await
    }

    /// The next message and the bytes that follow it, if they have all arrived.
    pub fn take<T: DeserializeOwned>(
        &mut self,
        body_len: impl Fn(&T) -> usize,
    ) -> io::Result<Option<(T, Bytes)>> {
        let Some((mut prefix, rest)) = self.buffer.split_at_checked(PREFIX_LEN) else {
            return Ok(None);
        };
        let [len, inverse, crc] = [(); 3].map(|()| prefix.get_u32_le());
        let (is_len_sound, len) = (len == !inverse, len as usize);
        let damaged = || invalid("a message is damaged");
        let bytes = match rest.get(..len) {
            // With a wrong length it could wait for hours, while signs of life keep coming.
            _ if !is_len_sound || len > MAX_MESSAGE_LEN => return Err(damaged()),
            Some(bytes) if crc_of(bytes) != crc => return Err(damaged()),
            Some(bytes) => bytes,
            None => return Ok(None),
        };
        let message = postcard::from_bytes(bytes).map_err(|_| damaged())?;
        self.wanted = PREFIX_LEN + len + body_len(&message);
        if self.buffer.len() < self.wanted {
            return Ok(None);
        }
        let mut body = self.buffer.split_to(std::mem::take(&mut self.wanted));
        body.advance(PREFIX_LEN + len);
        Ok(Some((message, body.freeze())))
    }

    /// Waits for a message that nothing follows.
    pub async fn next<T: DeserializeOwned>(&mut self, disk: &Disk) -> io::Result<T> {
        loop {
            match self.take(|_| 0)? {
                Some((message, _)) => return Ok(message),
                None => self.fill(disk).await?,
            }
        }
    }
}
