//! Who is where: cores are the first peers, the control thread is the last, and shards are dealt
//! out over the cores.

use std::time::Duration;

use ringmq_engine::ShardId;
use ringmq_net::{Mailbox, Peer};

use crate::request::{CallId, Caller, Refusal, Reply, Request};

/// How soon mail that met a full ring is tried again.
pub(crate) const RETRY_MAIL: Duration = Duration::from_millis(1);

pub(crate) enum Mail<M> {
    Request(ShardId, Caller, Request),
    Reply(CallId, Result<Reply, Refusal>),
    /// Between the parts of a front end.
    Front(M),
    Stop,
}

/// One thread's way to shards and to other threads. `M` is the front end's own mail.
pub struct Post<M> {
    pub(crate) mailbox: Mailbox<Mail<M>>,
}

impl<M> Post<M> {
    /// One for each of `cores`, and the control thread's.
    pub fn connect(cores: u16) -> (Vec<Self>, Self) {
        let mailboxes = Mailbox::connect(cores + 1).into_iter();
        let mut posts: Vec<_> = mailboxes.map(|mailbox| Self { mailbox }).collect();
        let control = posts.remove(cores.into());
        (posts, control)
    }

    pub fn own(&self) -> Peer {
        self.mailbox.own()
    }

    pub fn cores(&self) -> usize {
        self.mailbox.peers() - 1
    }

    pub fn control(&self) -> Peer {
        Peer(self.cores() as u16)
    }

    pub(crate) fn core_of(&self, shard: ShardId) -> Peer {
        Peer(u16::from(shard.0) % self.cores() as u16)
    }

    pub fn request(&mut self, shard: ShardId, call: CallId, request: Request) {
        let caller = Caller {
            peer: self.own(),
            call,
        };
        (self.mailbox).send(self.core_of(shard), Mail::Request(shard, caller, request));
    }

    pub fn send(&mut self, to: Peer, mail: M) {
        self.mailbox.send(to, Mail::Front(mail));
    }
}
