//! Accepts connections and serves their requests.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::{TcpListener, TcpStream};

use super::complaints::Complaints;
use super::frames::{Frames, IDLE_LIMIT, within};
use super::hello::Hello;
use super::responder::respond;
use crate::Raft;
use crate::guard::Guard;
use crate::voters::Voters;

const HELLO_PATIENCE: Duration = Duration::from_secs(5);
const MAX_CONNECTIONS: usize = 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Server {
    raft: Raft,
    guard: Guard,
    voters: Voters,
    complaints: Complaints,
}

impl Server {
    pub fn new(raft: Raft, guard: Guard, voters: Voters) -> Self {
        Self {
            raft,
            guard,
            voters,
            complaints: Complaints::default(),
        }
    }

    /// Never returns. Dropping it closes every connection.
    pub async fn run<F>(&self, listener: TcpListener, answer: impl Fn(Vec<u8>) -> F)
    where
        F: Future<Output = Vec<u8>>,
    {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                stream = self.accept(&listener), if connections.len() < MAX_CONNECTIONS => {
                    connections.push(self.converse(stream, &answer));
                }
                Some(Err(error)) = connections.next() => {
                    tracing::debug!("a connection to the voters' port ended: {error}");
                }
            }
        }
    }

    async fn accept(&self, listener: &TcpListener) -> TcpStream {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => return stream,
                Err(error) => self
                    .complaints
                    .warn(format!("a voter cannot accept calls: {error}")),
            }
            // Running out of descriptors would otherwise spin.
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    }

    /// Ends only with an error, which closes this connection alone.
    async fn converse<F>(
        &self,
        stream: TcpStream,
        answer: &impl Fn(Vec<u8>) -> F,
    ) -> io::Result<Infallible>
    where
        F: Future<Output = Vec<u8>>,
    {
        let mut frames = Frames::new(stream)?;
        let hello = within(HELLO_PATIENCE, self.greet(&mut frames)).await?;
        frames.allow_full_frames();
        loop {
            let request = within(IDLE_LIMIT, frames.receive()).await?;
            let reply = match hello.peer {
                Some(_) => within(IDLE_LIMIT, respond(&self.raft, &self.guard, &request)).await?,
                None => answer(request.to_vec()).await,
            };
            within(IDLE_LIMIT, frames.send(reply)).await?;
        }
    }

    async fn greet(&self, frames: &mut Frames) -> io::Result<Hello> {
        let hello: Hello = serde_json::from_slice(&frames.receive().await?)?;
        let verdict = hello.check(&self.voters);
        if let Err(reason) = &verdict {
            self.complaints.warn(format!("refused a caller: {reason}"));
        }
        frames.send(serde_json::to_vec(&verdict)?).await?;
        verdict.map(|()| hello).map_err(io::Error::other)
    }
}
