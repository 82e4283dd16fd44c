//! One TCP connection to a broker or a name server.

use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::error::ClientError;
use super::inbox::Inbox;
use crate::{Command, Encoding, Excerpt, FrameWriter, Head, MAX_FRAME_LEN, Scratch};

/// It works in three ways:
///
/// - One request at a time, by [`call`](Self::call) or a typed helper.
/// - Pipelined: [`queue`](Self::queue) many, [`flush`](Self::flush), then [`read`](Self::read).
/// - Under a poller, with [`socket`](Self::socket) set non-blocking: `queue`,
///   [`try_flush`](Self::try_flush), [`try_receive`](Self::try_receive) and
///   [`next_received`](Self::next_received).
#[derive(Debug)]
pub struct Connection {
    socket: TcpStream,
    peer: SocketAddr,
    timeout: Duration,
    encoding: Encoding,
    next_opaque: i32,
    output: Vec<u8>,
    output_written: usize,
    inbox: Inbox,
    scratch: Scratch,
    skipped_requests: u64,
}

impl Connection {
    /// Connects to `host:port`. The timeout also bounds each later wait for the server.
    pub fn connect(addr: &str, timeout: Duration) -> Result<Self, ClientError> {
        let (socket, peer) = dial(addr, timeout).map_err(|error| ClientError::Connect {
            addr: Excerpt::new(addr),
            error,
        })?;
        Ok(Self {
            socket,
            peer,
            timeout,
            encoding: Encoding::Json,
            next_opaque: 0,
            output: Vec::new(),
            output_written: 0,
            inbox: Inbox::default(),
            scratch: Scratch::default(),
            skipped_requests: 0,
        })
    }

    /// Sets the encoding of request headers, which is JSON at first.
    pub fn with_encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Connects to another server with the same timeout and encoding.
    pub fn connect_alike(&self, addr: &str) -> Result<Self, ClientError> {
        Ok(Self::connect(addr, self.timeout)?.with_encoding(self.encoding))
    }

    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }

    /// How many of the server's own requests, such as rebalance notices, calls have passed over.
    pub fn skipped_requests(&self) -> u64 {
        self.skipped_requests
    }

    /// Sends one request and waits for its response, whatever the response's code. Anything else
    /// that arrives meanwhile is dropped.
    pub fn call(
        &mut self,
        code: i32,
        fields: impl FnOnce(FrameWriter<'_>) -> FrameWriter<'_>,
        body: &[u8],
    ) -> Result<Command<'_>, ClientError> {
        self.call_held(code, fields, body, Duration::ZERO)
    }

    /// A call that the server may hold for `hold` on top of the timeout.
    pub(super) fn call_held(
        &mut self,
        code: i32,
        fields: impl FnOnce(FrameWriter<'_>) -> FrameWriter<'_>,
        body: &[u8],
        hold: Duration,
    ) -> Result<Command<'_>, ClientError> {
        let start = self.output.len();
        let (opaque, frame) = self.queue(code);
        fields(frame).finish_with_body(body);
        let len = self.output.len() - start;
        if len > MAX_FRAME_LEN {
            self.output.truncate(start);
            return Err(ClientError::RequestTooLarge(len));
        }
        self.flush()?;

        let (since, patience) = (Instant::now(), self.timeout.saturating_add(hold));
        loop {
            let place = self.await_frame(since, patience)?;
            let head = self.decode(place.clone())?.head;
            if !head.is_response() {
                self.skipped_requests += 1;
            } else if head.opaque == opaque {
                return self.decode(place);
            }
        }
    }

    /// Starts a request in the output buffer, and gives its opaque: 0, 1, 2 and so on.
    #[inline]
    pub fn queue(&mut self, code: i32) -> (i32, FrameWriter<'_>) {
        let head = self.next_head(code);
        (head.opaque, head.write(&mut self.output))
    }

    pub fn queue_one_way(&mut self, code: i32) -> FrameWriter<'_> {
        self.next_head(code).one_way().write(&mut self.output)
    }

    /// The output buffer, for appending a body announced by
    /// [`finish_before_body`](FrameWriter::finish_before_body) or a frame made elsewhere.
    #[inline]
    pub fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    /// Writes all that is queued. A server stops reading while its responses go unread, so keep
    /// what one flush asks for bounded.
    pub fn flush(&mut self) -> Result<(), ClientError> {
        if self.try_flush()? {
            return Ok(());
        }
        Err(ClientError::TimedOut {
            peer: self.peer,
            waited: self.timeout,
        })
    }

    /// Writes until the socket takes no more, and says whether all that was queued is out.
    pub fn try_flush(&mut self) -> Result<bool, ClientError> {
        while self.output_written < self.output.len() {
            match self.socket.write(&self.output[self.output_written..]) {
                Ok(len) => self.output_written += len,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(self.failed(error)),
            }
        }
        // Waiting until half is written keeps the cost of moving the rest linear.
        if self.output_written >= self.output.len() / 2 {
            self.output
                .drain(..std::mem::take(&mut self.output_written));
        }
        Ok(self.output.is_empty())
    }

    /// Waits for the next command: a response, or a request that the server has started.
    pub fn read(&mut self) -> Result<Command<'_>, ClientError> {
        self.read_within(self.timeout)
    }

    /// As [`read`](Self::read), with its own timeout. The connection stays usable after one.
    pub fn read_within(&mut self, patience: Duration) -> Result<Command<'_>, ClientError> {
        let place = self.await_frame(Instant::now(), patience)?;
        self.decode(place)
    }

    /// Reads from the socket once, and says whether more may be waiting there.
    pub fn try_receive(&mut self) -> Result<bool, ClientError> {
        match self.inbox.read_from(&self.socket) {
            Ok(0) => Err(ClientError::Closed { peer: self.peer }),
            Ok(_) => Ok(self.inbox.filled()),
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(true),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(self.failed(error)),
        }
    }

    /// The next command among the bytes already received.
    #[inline]
    pub fn next_received(&mut self) -> Result<Option<Command<'_>>, ClientError> {
        self.take_frame()?
            .map(|place| self.decode(place))
            .transpose()
    }

    #[inline]
    fn next_head(&mut self, code: i32) -> Head {
        let opaque = self.next_opaque;
        self.next_opaque = opaque.wrapping_add(1);
        Head::request(self.encoding, code, opaque)
    }

    fn await_frame(
        &mut self,
        since: Instant,
        patience: Duration,
    ) -> Result<Range<usize>, ClientError> {
        loop {
            if let Some(place) = self.take_frame()? {
                return Ok(place);
            }
            let left = patience.saturating_sub(since.elapsed());
            if left.is_zero() {
                return Err(ClientError::TimedOut {
                    peer: self.peer,
                    waited: patience,
                });
            }
            self.socket
                .set_read_timeout(Some(left))
                .map_err(|error| self.failed(error))?;
            self.try_receive()?;
        }
    }

    #[inline]
    fn take_frame(&mut self) -> Result<Option<Range<usize>>, ClientError> {
        self.inbox.take_frame().map_err(|error| ClientError::Frame {
            peer: self.peer,
            error,
        })
    }

    #[inline]
    fn decode(&mut self, place: Range<usize>) -> Result<Command<'_>, ClientError> {
        Command::decode(self.inbox.frame(place), &mut self.scratch).map_err(|error| {
            ClientError::Frame {
                peer: self.peer,
                error,
            }
        })
    }

    fn failed(&self, error: io::Error) -> ClientError {
        match error.kind() {
            ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                ClientError::Closed { peer: self.peer }
            }
            _ => ClientError::Io {
                peer: self.peer,
                error,
            },
        }
    }
}

/// Tries each address of the host in turn.
fn dial(addr: &str, timeout: Duration) -> io::Result<(TcpStream, SocketAddr)> {
    let mut last_error = io::Error::new(ErrorKind::NotFound, "the host has no address");
    for peer in addr.to_socket_addrs()? {
        match TcpStream::connect_timeout(&peer, timeout) {
            Ok(socket) => {
                socket.set_nodelay(true)?;
                socket.set_write_timeout(Some(timeout))?;
                return Ok((socket, peer));
            }
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}
