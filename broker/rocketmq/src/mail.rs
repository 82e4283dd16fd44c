//! What the cores and the control thread tell each other.

use std::net::SocketAddr;

use ringmq_engine::Histogram;
use ringmq_io::Socket;
use ringmq_net::Peer;
use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::subscriptions::Membership;

/// Names one connection for as long as the process lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionId {
    pub(crate) core: Peer,
    pub(crate) slot: u32,
    pub(crate) serial: u64,
}

/// What must exist before a request can be served.
#[derive(Clone, Debug)]
pub enum Need {
    Topic {
        name: String,
        /// The topic to copy settings from.
        template: String,
        queues: i32,
    },
    Group(String),
}

#[derive(Debug)]
pub enum Mail {
    /// To a core: serve this client.
    Adopt(Socket, SocketAddr),
    /// To a core: say how the clients are doing.
    AskTraffic(oneshot::Sender<Traffic>),
    ToConnection(ConnectionId, ToConnection),
    FromConnection(ConnectionId, FromConnection),
}

#[derive(Debug)]
pub enum FromConnection {
    /// A whole frame from this address, which gets one [`ToConnection::Response`].
    Request(Vec<u8>, SocketAddr),
    /// The connection reads no further until [`ToConnection::Provided`].
    Need(Need),
    Closed,
}

#[derive(Debug)]
pub enum ToConnection {
    /// Empty for a one-way request.
    Response(Vec<u8>),
    /// A request of the broker's own, which may be dropped if the client is not reading.
    Notice(Vec<u8>),
    Provided(Result<(), Failure>),
    /// A group's subscriptions on this connection, in place of those it had.
    Subscribed(String, Option<Membership>),
}

/// What the clients of a core have done since the start.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub connections: usize,
    /// Microseconds from reading a send to answering it.
    pub send_micros: Histogram,
    pub refused_sends: u64,
    pub sendfile_bytes: u64,
    pub copied_bytes: u64,
}

impl Traffic {
    pub(crate) fn add(&mut self, other: &Self) {
        self.connections += other.connections;
        self.send_micros.merge(&other.send_micros);
        self.refused_sends += other.refused_sends;
        self.sendfile_bytes += other.sendfile_bytes;
        self.copied_bytes += other.copied_bytes;
    }
}
