//! One client's socket: its buffers, its open calls, and when it may be read and dropped.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ahash::AHashMap;
use ringmq_broker::{CallId, Context, FRONT_END, Request};
use ringmq_engine::ShardId;
use ringmq_io::{Op, Socket, Token};
use ringmq_net::{Flushed, Inbox, Outbox};
use ringmq_remoting::Head;
use ringmq_remoting::code::response;
use slab::Slab;
use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::mail::{ConnectionId, FromConnection, Job, Mail, Weight};
use crate::requests::Then;
use crate::subscriptions::Subscriptions;

/// A client is not read while it has this much to take, so one that stops reading is paused.
const MAX_UNSENT_BYTES: usize = 4 << 20;
/// The weight of the jobs that a client may have with the control thread.
pub(super) const MAX_FORWARDED: usize = 32 << 20;
/// The same connection carries pulls and heartbeats, so after this long a wait for the log it is
/// read again, and its sends are refused.
pub(super) const OVERLOAD_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Connection {
    pub id: ConnectionId,
    pub client: SocketAddr,
    socket: Socket,
    pub inbox: Inbox,
    pub outbox: Outbox,
    pub subscriptions: Subscriptions,
    pub calls: Slab<Call>,
    /// What the calls that wait for the log hold in memory.
    pub load: usize,
    /// The most that the other calls, and their answers, can hold.
    pub reserved: usize,
    /// The weight of its jobs with the control thread.
    pub forwarded: usize,
    /// How many of them are sends on their way to the master.
    pub relayed_sends: usize,
    /// Who waits for the response to each of the broker's own requests, by its opaque.
    pub callers: AHashMap<i32, oneshot::Sender<i32>>,
    pub hold: Option<Hold>,
    pub overloaded_since: Option<Instant>,
    pub lost_one_way: u64,
    /// If the client is a broker that passes requests on, the epoch that it chose this one in.
    pub relayed_in: Option<u32>,
    /// The answer to the frame that is next in the inbox.
    pub refusal: Option<Failure>,
    /// Whether the inbox may hold whole frames.
    pub is_paused: bool,
    pub is_listed_as_active: bool,
    knows_control: bool,
    is_receiving: bool,
    is_waiting_to_send: bool,
    /// Nothing more will be read.
    has_ended: bool,
    /// Nothing more can be sent.
    is_broken: bool,
}

/// A request that is with a shard.
pub(super) struct Call {
    pub head: Head,
    pub shard: ShardId,
    pub then: Then,
    pub bytes: usize,
    pub started: Instant,
}

/// Why the frame that is next in the inbox has to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hold {
    /// The control thread is creating a topic or a group for it.
    Provision,
    /// It is a send that would overtake those that were passed on before it.
    Relay,
    /// Too much waits for the log.
    Overload,
}

/// What a connection can have in flight on its socket.
#[derive(Clone, Copy)]
pub(super) enum SocketOp {
    Receive = 0,
    /// A wait for room in the socket, or for the pages that go next.
    Send = 1,
}

pub(super) fn split_token(token: Token) -> (usize, SocketOp) {
    let op = [SocketOp::Receive, SocketOp::Send][token.index as usize % 2];
    (token.index as usize / 2, op)
}

/// The slot of a call's connection, and its key among that connection's calls.
pub(super) fn split_call(CallId(call): CallId) -> (usize, usize) {
    ((call >> 32) as usize, call as u32 as usize)
}

impl Connection {
    pub fn new(id: ConnectionId, socket: Socket, client: SocketAddr) -> Self {
        Self {
            id,
            client,
            socket,
            inbox: Inbox::default(),
            outbox: Outbox::default(),
            subscriptions: Subscriptions::default(),
            calls: Slab::new(),
            load: 0,
            reserved: 0,
            forwarded: 0,
            relayed_sends: 0,
            callers: AHashMap::new(),
            hold: None,
            overloaded_since: None,
            lost_one_way: 0,
            relayed_in: None,
            refusal: None,
            is_paused: false,
            is_listed_as_active: false,
            knows_control: false,
            is_receiving: false,
            is_waiting_to_send: false,
            has_ended: false,
            is_broken: false,
        }
    }

    pub fn call_id(&self, key: usize) -> CallId {
        CallId(u64::from(self.id.slot) << 32 | key as u64)
    }

    pub fn has_room_to_send(&self) -> bool {
        self.outbox.len() < MAX_UNSENT_BYTES
    }

    /// Whether another frame may be looked at.
    pub fn may_parse(&self) -> bool {
        !self.has_ended
            && self.has_room_to_send()
            && self.forwarded < MAX_FORWARDED
            && self.hold != Some(Hold::Provision)
            && (self.hold != Some(Hold::Relay) || self.relayed_sends == 0)
    }

    /// When its sends start to be refused, if only the log keeps it waiting.
    pub fn patience_ends(&self) -> Option<Instant> {
        let is_waiting = self.hold == Some(Hold::Overload) && self.may_parse();
        Some(self.overloaded_since.filter(|_| is_waiting)? + OVERLOAD_PATIENCE)
    }

    pub fn tell_control(&mut self, cx: &mut Context<Mail>, news: FromConnection) {
        self.knows_control = true;
        cx.post
            .send(cx.post.control(), Mail::FromConnection(self.id, news));
    }

    pub fn forward(&mut self, cx: &mut Context<Mail>, job: Job, weight: Weight) {
        self.forwarded += weight.0;
        self.tell_control(cx, FromConnection::Job(job, weight));
    }

    /// Sends a request of the broker's own, unless the client is not reading.
    pub fn call(&mut self, head: Head, frame: Vec<u8>, caller: oneshot::Sender<i32>) {
        if self.has_ended || self.is_broken || !self.has_room_to_send() {
            return;
        }
        self.outbox.bytes().extend(frame);
        if head.is_one_way() {
            let _ = caller.send(response::SUCCESS);
            return;
        }
        if self.callers.len() == self.callers.capacity() {
            self.callers.retain(|_, caller| !caller.is_closed());
        }
        self.callers.insert(head.opaque, caller);
    }

    pub fn completed(&mut self, op: SocketOp) {
        match op {
            SocketOp::Receive => self.is_receiving = false,
            SocketOp::Send => self.is_waiting_to_send = false,
        }
    }

    /// Reads no more. What was asked so far is still answered, and pulls stop waiting.
    pub fn end(&mut self, cx: &mut Context<Mail>) {
        if std::mem::replace(&mut self.has_ended, true) {
            return;
        }
        self.hold.take_if(|hold| *hold != Hold::Provision);
        if self.forwarded > 0 {
            self.tell_control(cx, FromConnection::Ended);
        }
        self.abandon_pulls(cx);
    }

    /// Has the pulls that wait answered now.
    pub fn abandon_pulls(&self, cx: &mut Context<Mail>) {
        for (key, call) in
            (self.calls.iter()).filter(|(_, call)| matches!(call.then, Then::Deliver(_)))
        {
            cx.post
                .request(call.shard, self.call_id(key), Request::Abandon);
        }
    }

    pub fn flush(&mut self, cx: &mut Context<Mail>, scratch: &mut Vec<u8>) {
        if self.is_waiting_to_send || self.outbox.is_empty() {
            return;
        }
        let flushed = (!self.is_broken).then(|| self.outbox.flush(cx.io, &self.socket, scratch));
        let op = match flushed {
            Some(Ok(Flushed::All)) => return,
            Some(Ok(Flushed::Part)) => Op::Writable(self.socket.clone()),
            Some(Ok(Flushed::Cold(range))) => Op::Warm(range),
            Some(Err(_)) | None => return self.stop_sending(cx),
        };
        self.is_waiting_to_send = true;
        cx.io.submit(self.token(SocketOp::Send), op);
    }

    /// What has arrived is still read to its end: a producer may have sent it and left.
    pub fn stop_sending(&mut self, cx: &mut Context<Mail>) {
        (self.is_broken, self.outbox) = (true, Outbox::default());
        cx.io.shut_down(&self.socket);
    }

    /// Asks for more bytes, unless the client has to wait.
    pub fn receive(&mut self, cx: &mut Context<Mail>) {
        if !self.is_receiving && !self.is_paused && self.may_parse() {
            self.is_receiving = true;
            cx.io.submit(
                self.token(SocketOp::Receive),
                Op::Receive(self.socket.clone()),
            );
        }
    }

    /// Whether nothing refers to the connection any more, so that its slot can be used again.
    pub fn wind_down(&mut self, cx: &mut Context<Mail>) -> bool {
        if !self.has_ended || self.forwarded > 0 || self.hold.is_some() {
            return false;
        }
        if self.knows_control {
            self.tell_control(cx, FromConnection::Closed);
            self.knows_control = false;
        }
        if !self.calls.is_empty() || !self.outbox.is_empty() {
            return false;
        }
        cx.io.shut_down(&self.socket);
        !self.is_receiving && !self.is_waiting_to_send
    }

    fn token(&self, op: SocketOp) -> Token {
        Token {
            owner: FRONT_END,
            index: self.id.slot * 2 + op as u32,
        }
    }
}
