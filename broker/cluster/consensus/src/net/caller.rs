//! The calling side of a connection.

use std::io;
use std::time::{Duration, Instant};

use tokio::net::TcpStream;

use super::frames::{Frames, IDLE_LIMIT, within};
use super::hello::{Hello, Verdict};

/// Calls the `answer` of one voter. Resolves the host and connects on demand.
pub struct Caller {
    address: String,
    hello: Hello,
    /// A connection with no call under way, and when its last one ended.
    idle: Option<(Frames, Instant)>,
}

impl Caller {
    pub fn new(address: &str) -> Self {
        Self::with_hello(address, Hello::of_application())
    }

    pub(super) fn with_hello(address: &str, hello: Hello) -> Self {
        Self {
            address: address.to_owned(),
            hello,
            idle: None,
        }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Sends `request` at most once. Requests and replies hold up to 16 MiB.
    ///
    /// A call that fails, times out or is dropped takes its connection with it, so its late reply
    /// cannot be taken for that of the next call.
    pub async fn call(&mut self, request: &[u8], patience: Duration) -> io::Result<Vec<u8>> {
        within(patience, async {
            let mut frames = match self.reuse() {
                Some(frames) => frames,
                None => self.connect().await?,
            };
            frames.send(request.to_vec()).await?;
            let reply = frames.receive().await?;
            self.idle = Some((frames, Instant::now()));
            Ok(reply.to_vec())
        })
        .await
    }

    /// Passes over a connection that the server has dropped, or soon will.
    fn reuse(&mut self) -> Option<Frames> {
        let (mut frames, since) = self.idle.take()?;
        (since.elapsed() < IDLE_LIMIT / 2 && frames.is_quiet()).then_some(frames)
    }

    async fn connect(&self) -> io::Result<Frames> {
        let mut frames = Frames::new(TcpStream::connect(&self.address).await?)?;
        frames.send(serde_json::to_vec(&self.hello)?).await?;
        let verdict: Verdict = serde_json::from_slice(&frames.receive().await?)?;
        verdict.map_err(|reason| io::Error::new(io::ErrorKind::PermissionDenied, reason))?;
        frames.allow_full_frames();
        Ok(frames)
    }
}
