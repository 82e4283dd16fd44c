//! What the cores and the control thread tell each other.

use std::net::SocketAddr;
use std::sync::Arc;

use ringmq_broker::Pulled;
use ringmq_engine::Histogram;
use ringmq_io::Socket;
use ringmq_net::Peer;
use ringmq_remoting::Head;
use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::reply::Piece;
use crate::subscriptions::{Contests, Membership};

/// Names one connection for as long as the process lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// Of this group.
    DeadLetterTopic(String),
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
    /// Gets one [`ToConnection::Response`], with the same weight.
    Job(Job, Weight),
    /// The connection reads no further until [`ToConnection::Provided`].
    Need(Need),
    /// Nothing more will be read, so no job should wait any longer.
    Ended,
    /// All its jobs are done too.
    Closed,
}

#[derive(Debug)]
pub enum Job {
    /// A whole frame from this address.
    Request(Vec<u8>, SocketAddr),
    /// A whole frame for the master. If another broker has passed it on already, with the epoch.
    Relay(Head, Vec<u8>, Option<u32>),
    /// A pull of this group, to be answered once what it passed is among the dead letters.
    Pull(Head, Arc<str>, Box<Pulled>),
    /// This group has asked for its offset in a young queue, and has none.
    FirstOffset(Head, Arc<str>),
}

/// The memory that a job, or its response, can hold.
#[derive(Clone, Copy, Debug)]
pub struct Weight(pub(crate) usize);

#[derive(Debug)]
pub enum ToConnection {
    /// Empty for a one-way request.
    Response(Vec<Piece>, Weight),
    /// Comes just before the response to a send that was passed on.
    RelayedSendEnded,
    /// A request of the broker's own, and who waits for the code of its response.
    Call(Head, Vec<u8>, oneshot::Sender<i32>),
    /// A request of the broker's own, which may be dropped if the client is not reading.
    Notice(Vec<u8>),
    Provided(Result<(), Failure>),
    /// A group's subscriptions on this connection, in place of those it had.
    Subscribed(String, Option<Membership>),
    /// The topics that other members of a group want more of, in place of those before.
    Contested(String, Contests),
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
