//! The first exchange on a replication connection, before it is given to a shard. Each side sends
//! a big-endian `u16` length and JSON.

use std::io;
use std::time::Duration;

use ringmq_engine::{ReplicaId, ShardId};
use ringmq_io::Socket;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::group::Member;

/// Of the greeting and of all that follows it.
const PROTOCOL: u32 = 1;
const PATIENCE: Duration = Duration::from_secs(1);

/// Who a broker is to the others.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The cluster's name and the broker's.
    pub group: String,
    pub member: Member,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Purpose {
    Slave,
    /// Of the process with this id, and of no later one at its address.
    Standby(ReplicaId),
    Repair,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    protocol: u32,
    group: String,
    pub from: Member,
    pub shard: ShardId,
    pub purpose: Purpose,
}

type Answer = Result<(), String>;

pub(super) async fn dial(
    own: &Identity,
    address: &str,
    shard: ShardId,
    purpose: Purpose,
) -> io::Result<Socket> {
    let (group, from) = (own.group.clone(), own.member.clone());
    let greeting = Greeting {
        protocol: PROTOCOL,
        group,
        from,
        shard,
        purpose,
    };
    let linked = timeout(PATIENCE, async {
        let mut stream = TcpStream::connect(address).await?;
        write(&mut stream, &greeting).await?;
        let refused =
            |reason: String| io::Error::other(format!("it refuses: {}", reason.escape_debug()));
        read::<Answer>(&mut stream).await?.map_err(refused)?;
        stream.into_std()?.try_into()
    });
    linked.await.map_err(|_| {
        let text = format!(
            "no answer within {PATIENCE:?}: it is out of reach, stalled, or no replication port"
        );
        io::Error::new(io::ErrorKind::TimedOut, text)
    })?
}

/// `expected` is what this broker's replicas are.
pub(super) async fn answer(
    mut stream: TcpStream,
    own: &Identity,
    expected: Purpose,
    shards: usize,
) -> io::Result<(Greeting, Socket)> {
    let linked = timeout(PATIENCE, async {
        let greeting: Greeting = read(&mut stream).await?;
        let answer = greeting.check(own, expected, shards);
        write(&mut stream, &answer).await?;
        answer.map_err(io::Error::other)?;
        Ok((greeting, stream.into_std()?.try_into()?))
    });
    linked.await?
}

impl Greeting {
    fn check(&self, own: &Identity, expected: Purpose, shards: usize) -> Answer {
        Err(match (self.purpose, expected) {
            _ if self.protocol != PROTOCOL => format!(
                "the replica speaks protocol {}, and the source {PROTOCOL}",
                self.protocol
            ),
            _ if self.group != own.group => format!(
                "the replica belongs to {:?} and the source to {:?}; give both the same brokerClusterName and brokerName",
                self.group, own.group
            ),
            _ if self.from.id == own.member.id => "a broker cannot copy itself".into(),
            _ if usize::from(self.shard.0) >= shards => {
                format!("the source has no shard {}", self.shard)
            }
            (purpose, _) if purpose == expected || purpose == Purpose::Repair => return Ok(()),
            (Purpose::Standby(_), Purpose::Standby(_)) => "the source has restarted".into(),
            _ => "only one of the two has enableControllerMode".into(),
        })
    }
}

async fn write(stream: &mut TcpStream, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let len = u16::try_from(json.len()).map_err(io::Error::other)?;
    stream
        .write_all(&[&len.to_be_bytes(), &json[..]].concat())
        .await
}

async fn read<T: DeserializeOwned>(stream: &mut TcpStream) -> io::Result<T> {
    let mut json = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut json).await?;
    serde_json::from_slice(&json)
        .map_err(|_| io::Error::other("the other end is no RingMQ replication port or replica"))
}
