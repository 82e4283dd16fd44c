//! A Remoting client for the control thread, with one request in flight.

use std::io::{self, ErrorKind};
use std::time::Duration;

use ringmq_remoting::client::{ClientError, expect_success};
use ringmq_remoting::{Command, Encoding, FrameWriter, Head, Scratch, split_frame};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// For connecting, asking and hearing the answer. RocketMQ's clients wait as long.
const PATIENCE: Duration = Duration::from_secs(3);
const READ_SIZE: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error(transparent)]
    Connection(#[from] io::Error),
    /// A refusal, or an answer that makes no sense.
    #[error(transparent)]
    Answer(#[from] ClientError),
}

/// It connects when it has to. A call that fails or is dropped halfway closes the connection.
pub(crate) struct Caller {
    address: String,
    stream: Option<TcpStream>,
    input: Vec<u8>,
    response: Vec<u8>,
    scratch: Scratch,
    opaque: i32,
}

impl Caller {
    pub fn new(address: &str) -> Self {
        Self {
            address: address.into(),
            stream: None,
            input: Vec::new(),
            response: Vec::new(),
            scratch: Scratch::default(),
            opaque: 0,
        }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn is_connected(&self) -> bool {
        self.stream.is_some()
    }

    pub fn hang_up(&mut self) {
        self.stream = None;
    }

    /// Returns the response, if its code is 0.
    pub async fn call(
        &mut self,
        code: i32,
        fields: impl FnOnce(FrameWriter<'_>) -> FrameWriter<'_>,
        body: &[u8],
    ) -> Result<Command<'_>, CallError> {
        self.opaque = self.opaque % i32::MAX + 1;
        let mut request = Vec::new();
        fields(Head::request(Encoding::Json, code, self.opaque).write(&mut request))
            .finish_with_body(body);
        let late = |_| io::Error::new(ErrorKind::TimedOut, format!("no answer in {PATIENCE:?}"));
        (tokio::time::timeout(PATIENCE, self.exchange(&request)).await).map_err(late)??;
        let response = Command::decode(&self.response, &mut self.scratch);
        Ok(expect_success(response.map_err(io::Error::other)?)?)
    }

    /// Waits until the server closes the connection, which is for ever if there is none.
    pub async fn closed(&mut self) {
        let Some(stream) = &mut self.stream else {
            return std::future::pending().await;
        };
        while read_frame(stream, &mut self.input).await.is_ok() {}
        self.hang_up();
    }

    async fn exchange(&mut self, request: &[u8]) -> io::Result<()> {
        // The server may have closed it since the last call.
        tokio::select! {
            biased;
            () = self.closed() => {}
            () = std::future::ready(()) => {}
        }
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => {
                self.input.clear();
                let stream = TcpStream::connect(&self.address).await?;
                stream.set_nodelay(true)?;
                stream
            }
        };
        stream.write_all(request).await?;
        loop {
            self.response = read_frame(&mut stream, &mut self.input).await?;
            let frame = Command::decode(&self.response, &mut self.scratch);
            let head = frame.map_err(io::Error::other)?.head;
            // A server also sends requests of its own, such as rebalance notices.
            if head.is_response() && head.opaque == self.opaque {
                self.stream = Some(stream);
                return Ok(());
            }
        }
    }
}

/// Loses no bytes if it is dropped.
pub(crate) async fn read_frame(
    stream: &mut (impl AsyncRead + Unpin),
    input: &mut Vec<u8>,
) -> io::Result<Vec<u8>> {
    loop {
        if let Some((frame, _)) = split_frame(input).map_err(io::Error::other)? {
            let rest = input.split_off(frame.len());
            return Ok(std::mem::replace(input, rest));
        }
        input.reserve(READ_SIZE);
        if stream.read_buf(input).await? == 0 {
            return Err(io::Error::other("it closed the connection"));
        }
    }
}
