//! The control thread's part of the broker: it accepts clients and serves what the cores forward.

mod admin;
mod clients;
mod create;
mod members;
mod state;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ahash::AHashSet;
use ringmq_broker::{Catalog, Link};
use ringmq_io::Socket;
use ringmq_net::Peer;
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
        let members = Default::default();
        let state = Arc::new(State {
            options,
            catalog,
            link,
            name_server,
            members,
        });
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
                _ = expiry.tick() => self.state.members().expire(Instant::now()),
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

    /// Returns the groups that have lost a member.
    fn take(&self, from: ConnectionId, news: FromConnection) -> AHashSet<String> {
        let state = self.state.clone();
        match news {
            FromConnection::Closed => return state.members().disconnect(from),
            FromConnection::Request(frame) => tokio::spawn(serve_request(state, from, frame)),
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
        let members = self.state.members();
        members
            .subscriptions()
            .map(|(group, topic)| (group.into(), topic.into()))
            .collect()
    }
}

async fn serve_request(state: Arc<State>, from: ConnectionId, frame: Vec<u8>) {
    let (mut scratch, mut response) = (Scratch::default(), Vec::new());
    let command = Command::decode(&frame, &mut scratch).expect("its core decoded it");
    write_response(
        command.head,
        answer(&state, from, &command).await,
        &mut response,
    );
    state.tell(from, ToConnection::Response(response));
}

/// Gives the response's body.
async fn answer(
    state: &State,
    from: ConnectionId,
    command: &Command<'_>,
) -> Result<Vec<u8>, Failure> {
    let no_body = |()| Vec::new();
    match command.head.code {
        request::HEART_BEAT => clients::heartbeat(state, from, command).await.map(no_body),
        request::UNREGISTER_CLIENT => clients::unregister(state, from, command).map(no_body),
        request::GET_CONSUMER_LIST_BY_GROUP => clients::list(state, command),
        request::CHECK_CLIENT_CONFIG => clients::check_filter(command).map(no_body),
        request::UPDATE_AND_CREATE_TOPIC => create::topic(state, command).await.map(no_body),
        request::GET_TOPIC_CONFIG => admin::topic_config(state, command),
        request::GET_TOPIC_STATS_INFO => admin::topic_stats(state, command).await,
        request::GET_CONSUME_STATS => admin::consume_stats(state, command).await,
        code => Err(Failure::unsupported(code)),
    }
}
