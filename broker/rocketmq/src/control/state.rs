//! What the control thread's handlers share.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use ahash::AHashMap;
use ringmq_broker::{Bell, Catalog, Link, TopicId};
use ringmq_remoting::Head;
use ringmq_remoting::body::ConsumerData;
use tokio::sync::{oneshot, watch};

use super::locks::Locks;
use super::members::Members;
use crate::encoder::Encoder;
use crate::mail::{ConnectionId, Mail, ToConnection};
use crate::options::Options;
use crate::registration::Registration;
use crate::subscriptions::Contests;

const NO_POISON: &str = "a panic ends the process";

pub(super) struct State {
    pub options: Arc<Options>,
    pub catalog: Arc<Catalog>,
    pub link: Link<Mail>,
    pub registration: Arc<Registration>,
    pub consumers: Mutex<Members<ConsumerData>>,
    pub producers: Mutex<Members<()>>,
    pub locks: Mutex<Locks>,
    pub clashes: Mutex<Clashes>,
    pub encoder: Mutex<Encoder>,
    pub pop_bells: Mutex<PopBells>,
    pub opaques: AtomicU32,
}

/// By topic, queue if it is a certain one, and group.
type PopBells = AHashMap<(TopicId, Option<u32>, Arc<str>), Arc<Bell>>;

/// By group.
type Clashes = AHashMap<String, Clash>;

/// How the members of a group are at odds.
#[derive(Default)]
pub(super) struct Clash {
    /// The topics that only some of them subscribe to.
    pub partial: BTreeSet<String>,
    /// Those that they subscribe to differently, each with the time since when.
    pub contested: BTreeMap<String, Instant>,
    /// What each member has been told of them.
    pub contests: AHashMap<ConnectionId, Contests>,
    pub shared_id: Option<String>,
}

impl Clash {
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> + use<> {
        let of_subscriptions =
            (self.partial.len() + self.contested.len() > 0).then_some("subscription");
        (of_subscriptions.into_iter()).chain(self.shared_id.as_ref().map(|_| "client_id"))
    }
}

/// Who sent a request.
pub(super) struct Client {
    pub connection: ConnectionId,
    pub address: SocketAddr,
    /// Its sender is dropped when the connection ends.
    pub presence: watch::Receiver<()>,
}

impl Client {
    pub async fn ended(&self) {
        let _ = self.presence.clone().changed().await;
    }
}

impl State {
    pub fn is_master(&self) -> bool {
        self.registration.local().standing.borrow().is_master()
    }

    pub fn consumers(&self) -> MutexGuard<'_, Members<ConsumerData>> {
        self.consumers.lock().expect(NO_POISON)
    }

    pub fn producers(&self) -> MutexGuard<'_, Members<()>> {
        self.producers.lock().expect(NO_POISON)
    }

    pub fn locks(&self) -> MutexGuard<'_, Locks> {
        self.locks.lock().expect(NO_POISON)
    }

    pub fn clashes(&self) -> MutexGuard<'_, Clashes> {
        self.clashes.lock().expect(NO_POISON)
    }

    pub fn encoder(&self) -> MutexGuard<'_, Encoder> {
        self.encoder.lock().expect(NO_POISON)
    }

    /// What all of a group's POPs on the same queues wait for.
    pub fn pop_bell(&self, topic: TopicId, queue: Option<u32>, group: &Arc<str>) -> Arc<Bell> {
        let mut bells = self.pop_bells.lock().expect(NO_POISON);
        bells
            .entry((topic, queue, group.clone()))
            .or_default()
            .clone()
    }

    /// Never 0, which the broker's one-way requests have, nor negative.
    pub fn new_opaque(&self) -> i32 {
        (self.opaques.fetch_add(1, Ordering::Relaxed) % i32::MAX as u32) as i32 + 1
    }

    pub fn tell(&self, connection: ConnectionId, news: ToConnection) {
        self.link
            .send(connection.core, Mail::ToConnection(connection, news));
    }

    /// Sends a client the request `frame`, which starts with `head`. Gives its response's code, or 0
    /// for a one-way request, and `None` if the client is gone or is not reading.
    pub async fn call(&self, connection: ConnectionId, head: Head, frame: Vec<u8>) -> Option<i32> {
        let (sender, code) = oneshot::channel();
        self.tell(connection, ToConnection::Call(head, frame, sender));
        code.await.ok()
    }
}
