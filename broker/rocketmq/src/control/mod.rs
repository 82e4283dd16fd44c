//! The control thread's part of the broker: it accepts clients and serves what the cores forward.

mod admin;
mod clients;
mod create;
mod groups;
mod locks;
mod members;
mod reset;
mod state;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ahash::AHashSet;
use ringmq_broker::{Catalog, Link};
use ringmq_io::Socket;
use ringmq_net::Peer;
use ringmq_remoting::body::MessageModel;
use ringmq_remoting::code::request;
use ringmq_remoting::{Command, Scratch};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::accept::accept;
use crate::failure::Failure;
use crate::mail::{ConnectionId, FromConnection, Mail, ToConnection, Traffic};
use crate::namesrv::NameServer;
use crate::options::Options;
use crate::reply::write_response;
use state::State;

const EXPIRY_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Control {
    state: Arc<State>,
    accepted: Arc<AtomicUsize>,
}

impl Control {
    pub fn new(
        options: Arc<Options>,
        catalog: Arc<Catalog>,
        link: Link<Mail>,
        name_server: Arc<NameServer>,
    ) -> Self {
        let state = Arc::new(State::new(options, catalog, link, name_server));
        Self {
            state,
            accepted: Arc::default(),
        }
    }

    /// Deals clients out to the cores in turn. A connection stays on its core.
    pub async fn serve(self, listener: TcpListener) {
        let link = &self.state.link;
        loop {
            let (stream, client) = accept(&listener).await;
            let core = self.accepted.fetch_add(1, Ordering::Relaxed) % link.cores().len();
            match stream.into_std().and_then(Socket::try_from) {
                Ok(socket) => link.send(Peer(core as u16), Mail::Adopt(socket, client)),
                Err(error) => tracing::warn!("cannot serve {client}: {error}"),
            }
        }
    }

    /// Serves the mail from the cores.
    pub async fn run(self, mut mail: mpsc::UnboundedReceiver<Mail>) {
        let mut expiry = tokio::time::interval(EXPIRY_INTERVAL);
        loop {
            let changed_groups = tokio::select! {
                _ = expiry.tick() => self.expire(Instant::now()),
                mail = mail.recv() => match mail {
                    Some(Mail::FromConnection(from, news)) => self.take(from, news),
                    Some(other) => unreachable!("only cores get {other:?}"),
                    None => return,
                },
            };
            for group in changed_groups {
                clients::rebalance(&self.state, &group);
            }
        }
    }

    /// Returns the consumer groups that have lost a member.
    fn expire(&self, now: Instant) -> AHashSet<String> {
        self.state.locks().expire(now);
        self.state.producers().expire(now);
        self.state.consumers().expire(now)
    }

    /// Returns the consumer groups that have lost a member.
    fn take(&self, from: ConnectionId, news: FromConnection) -> AHashSet<String> {
        let state = self.state.clone();
        match news {
            FromConnection::Closed => {
                state.producers().disconnect(from);
                return state.consumers().disconnect(from);
            }
            FromConnection::Request(frame, address) => {
                tokio::spawn(serve_request(state, from, address, frame))
            }
            FromConnection::Need(need) => tokio::spawn(async move {
                let provided = create::provide(&state, need).await;
                state.tell(from, ToConnection::Provided(provided));
            }),
        };
        AHashSet::new()
    }

    /// The sum over all cores.
    pub async fn traffic(&self) -> Traffic {
        let mut sum = Traffic::default();
        for core in self.state.link.cores() {
            let (asker, answer) = oneshot::channel();
            self.state.link.send(core, Mail::AskTraffic(asker));
            sum.add(&answer.await.unwrap_or_default());
        }
        sum
    }

    /// Each clustering group that is online, with each topic that it subscribes to.
    pub fn subscriptions(&self) -> BTreeSet<(String, String)> {
        let consumers = self.state.consumers();
        let clustering = consumers
            .all()
            .filter(|(_, member)| member.role.message_model == MessageModel::Clustering);
        let topics = clustering.flat_map(|(group, member)| {
            (member.role.subscriptions.iter()).map(move |s| (group.into(), s.topic.clone()))
        });
        topics.collect()
    }
}

async fn serve_request(state: Arc<State>, from: ConnectionId, address: SocketAddr, frame: Vec<u8>) {
    let (mut scratch, mut response) = (Scratch::default(), Vec::new());
    let command = Command::decode(&frame, &mut scratch).expect("its core decoded it");
    write_response(
        command.head,
        answer(&state, from, address, &command).await,
        &mut response,
    );
    state.tell(from, ToConnection::Response(response));
}

/// Gives the response's body.
async fn answer(
    state: &State,
    from: ConnectionId,
    address: SocketAddr,
    command: &Command<'_>,
) -> Result<Vec<u8>, Failure> {
    let no_body = |()| Vec::new();
    match command.head.code {
        request::HEART_BEAT => clients::heartbeat(state, from, address, command)
            .await
            .map(no_body),
        request::UNREGISTER_CLIENT => clients::unregister(state, from, command).map(no_body),
        request::GET_CONSUMER_LIST_BY_GROUP => clients::list(state, command),
        request::CHECK_CLIENT_CONFIG => clients::check_filter(state, command).map(no_body),
        request::UPDATE_AND_CREATE_TOPIC => create::topic(state, command).await.map(no_body),
        request::GET_TOPIC_CONFIG => admin::topic_config(state, command),
        request::GET_TOPIC_STATS_INFO => admin::topic_stats(state, command).await,
        request::GET_CONSUME_STATS => admin::consume_stats(state, command).await,
        request::UPDATE_AND_CREATE_SUBSCRIPTIONGROUP => {
            groups::configure(state, command).await.map(no_body)
        }
        request::GET_SUBSCRIPTIONGROUP_CONFIG => groups::config(state, command),
        request::GET_ALL_SUBSCRIPTIONGROUP_CONFIG => Ok(groups::all_configs(state)),
        request::GET_CONSUMER_CONNECTION_LIST => groups::consumer_connections(state, command),
        request::GET_PRODUCER_CONNECTION_LIST => groups::producer_connections(state, command),
        request::LOCK_BATCH_MQ => groups::lock(state, command),
        request::UNLOCK_BATCH_MQ => groups::unlock(state, command).map(no_body),
        request::INVOKE_BROKER_TO_RESET_OFFSET => reset::reset(state, command).await,
        code => Err(Failure::unsupported(code)),
    }
}
