//! The control thread's part of the broker: it accepts clients and serves what the cores forward.

mod admin;
mod assign;
mod clash;
mod clients;
mod copies;
mod create;
mod dispatch;
mod find;
mod groups;
mod locks;
mod members;
mod pop;
mod replies;
mod reset;
mod retry;
mod state;
mod transactions;
mod upstream;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ahash::{AHashMap, AHashSet};
use ringmq_broker::{Catalog, Link};
use ringmq_io::Socket;
use ringmq_net::Peer;
use ringmq_remoting::body::MessageModel;
use ringmq_remoting::{Command, Head, Scratch};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};

use crate::accept::accept;
use crate::encoder::Encoder;
use crate::failure::Failure;
use crate::mail::{ConnectionId, FromConnection, Job, Mail, ToConnection, Traffic};
use crate::options::Options;
use crate::registration::Registration;
use crate::reply::{Piece, response};
use crate::requests::{is_send, respond_to_pull};
use state::{Client, State};
use upstream::Upstream;

const EXPIRY_INTERVAL: Duration = Duration::from_secs(10);

/// The connections that have had a job, and have not ended.
type Present = AHashMap<ConnectionId, Guest>;

#[derive(Default)]
struct Guest {
    presence: watch::Sender<()>,
    upstream: Option<Upstream>,
}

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
        registration: Arc<Registration>,
    ) -> Self {
        let random = ahash::RandomState::new().hash_one(());
        let state = Arc::new(State {
            encoder: Encoder::new(&options, random).into(),
            options,
            catalog,
            link,
            registration,
            consumers: Default::default(),
            producers: Default::default(),
            locks: Default::default(),
            clashes: Default::default(),
            pop_bells: Default::default(),
            opaques: Default::default(),
        });
        if let Some(name_server) = state.registration.built_in() {
            let state = Arc::downgrade(&state);
            name_server.learn_of_broadcasts(Box::new(move |topic| {
                (state.upgrade()).is_some_and(|state| clients::is_broadcast(&state, topic))
            }));
        }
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
        tokio::spawn(transactions::check_for_ever(self.state.clone()));
        let (mut expiry, mut present) = (tokio::time::interval(EXPIRY_INTERVAL), Present::new());
        loop {
            let changed_groups = tokio::select! {
                _ = expiry.tick() => self.expire(Instant::now()),
                mail = mail.recv() => match mail {
                    Some(Mail::FromConnection(from, news)) => self.take(from, news, &mut present),
                    Some(other) => unreachable!("only cores get {other:?}"),
                    None => return,
                },
            };
            for group in changed_groups {
                clients::regroup(&self.state, &group);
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
    fn take(
        &self,
        from: ConnectionId,
        news: FromConnection,
        present: &mut Present,
    ) -> AHashSet<String> {
        let state = self.state.clone();
        match news {
            FromConnection::Ended => drop(present.remove(&from)),
            FromConnection::Closed => {
                present.remove(&from);
                state.producers().disconnect(from);
                return state.consumers().disconnect(from);
            }
            FromConnection::Job(Job::Relay(head, frame, relayed_in), weight) => {
                let upstream = &mut present.entry(from).or_default().upstream;
                let upstream = upstream
                    .get_or_insert_with(|| Upstream::start(state.registration.local(), relayed_in));
                let passed = upstream.pass_on(head, frame);
                tokio::spawn(async move {
                    let response = passed
                        .await
                        .unwrap_or_else(|failure| failure_response(head, failure));
                    if is_send(head) {
                        state.tell(from, ToConnection::RelayedSendEnded);
                    }
                    state.tell(from, ToConnection::Response(response, weight));
                });
            }
            FromConnection::Job(job, weight) => {
                let presence = present.entry(from).or_default().presence.subscribe();
                tokio::spawn(async move {
                    let response = carry_out(&state, job, from, presence).await;
                    state.tell(from, ToConnection::Response(response, weight));
                });
            }
            FromConnection::Need(need) => drop(tokio::spawn(async move {
                let provided = create::provide(&state, need).await;
                state.tell(from, ToConnection::Provided(provided));
            })),
        }
        AHashSet::new()
    }

    /// Each group whose members are at odds, with each way in which they are.
    pub fn clashes(&self) -> Vec<(String, &'static str)> {
        let clashes = self.state.clashes();
        let kinds = (clashes.iter())
            .flat_map(|(group, clash)| clash.kinds().map(|kind| (group.clone(), kind)));
        kinds.collect()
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

async fn carry_out(
    state: &State,
    job: Job,
    connection: ConnectionId,
    presence: watch::Receiver<()>,
) -> Vec<Piece> {
    match job {
        Job::Request(frame, address) => {
            let mut scratch = Scratch::default();
            let command = Command::decode(&frame, &mut scratch).expect("its core decoded it");
            let client = Client {
                connection,
                address,
                presence,
            };
            match dispatch::answer(state, &client, &command).await {
                Ok(answer) => response(command.head, Ok(answer)),
                Err(failure) => failure_response(command.head, failure),
            }
        }
        Job::Relay(..) => unreachable!("these go upstream"),
        Job::FirstOffset(head, group) => response(head, groups::first_offset(state, &group)),
        Job::Pull(head, group, pulled) => match clash::bury_passed(state, &group, &pulled).await {
            Ok(()) => {
                let mut bytes = Vec::new();
                let runs = respond_to_pull(head, *pulled, &mut bytes);
                vec![Piece { bytes, runs }]
            }
            Err(failure) => response(head, Err(failure)),
        },
    }
}

fn failure_response(request: Head, failure: Failure) -> Vec<Piece> {
    if retry::must_not_hear_of_failure(request) {
        tracing::warn!("a send-back has failed: {failure}");
        return Vec::new();
    }
    response(request, Err(failure))
}
