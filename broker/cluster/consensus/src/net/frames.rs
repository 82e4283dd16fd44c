//! A connection that carries length-delimited frames.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{FutureExt, SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::settings::MAX_FRAME;

/// A server drops a connection that has been silent for this long.
pub(super) const IDLE_LIMIT: Duration = Duration::from_secs(60);
/// The codec reserves the length that is announced, so a stranger gets little.
const MAX_HELLO: usize = 16 << 10;

pub(super) struct Frames(Framed<TcpStream, LengthDelimitedCodec>);

impl Frames {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let mut codec = LengthDelimitedCodec::new();
        codec.set_max_frame_length(MAX_HELLO);
        Ok(Self(Framed::new(stream, codec)))
    }

    pub fn allow_full_frames(&mut self) {
        self.0.codec_mut().set_max_frame_length(MAX_FRAME);
    }

    pub async fn send(&mut self, frame: impl Into<Bytes>) -> io::Result<()> {
        self.0.send(frame.into()).await
    }

    pub async fn receive(&mut self) -> io::Result<BytesMut> {
        let closed = || Err(io::ErrorKind::UnexpectedEof.into());
        self.0.next().await.unwrap_or_else(closed)
    }

    /// Whether nothing has arrived, not even the other side's close.
    pub fn is_quiet(&mut self) -> bool {
        self.0.next().now_or_never().is_none()
    }
}

pub(super) async fn within<T>(
    patience: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    tokio::time::timeout(patience, work).await?
}
