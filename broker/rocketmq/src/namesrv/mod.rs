//! The name server. It answers from what brokers have registered and, where it is built into a
//! broker, straight from that broker's catalog.
//!
//! Clients ask for a missing topic only every 20 to 30 s. But a Java client takes a rebalance notice
//! on any connection, and rebalancing makes it ask again. So when a topic appears, those who asked
//! for it get notices.

mod asker;
mod brokers;
mod directory;
mod expected;
mod registry;
mod routes;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use ringmq_remoting::body::{Body, MASTER_ID, TopicRoute};
use ringmq_remoting::code::request;
use ringmq_remoting::code::response::SYSTEM_ERROR;
use ringmq_remoting::name::validate_topic;
use ringmq_remoting::{Command, Encoding, Head, Language, Scratch, split_frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, sleep_until};

use crate::accept::accept;
use crate::failure::Failure;
use crate::local::{Controlled, LocalBroker};
use crate::reply::{Answer, response, write_rebalance_notice};
use asker::{Asker, Verdict, Waiter};
use brokers::Desk;
use directory::Directory;
use expected::{Expectations, Expected};
use registry::Registry;

/// One rebalance fetches the route and the next uses it. A 5.x client does at most one a second and
/// merges the notices in between, so they must keep coming for two seconds.
const NOTICES: u32 = 6;
const NOTICE_INTERVAL: Duration = Duration::from_millis(400);
/// A notice must name a group, though the client only logs it.
const NOTICE_GROUP: &str = "NEW_TOPIC";
/// A client is sent on to another name server no more often than this.
const SHORTEST_STAY: Duration = Duration::from_secs(1);
const READ_SIZE: usize = 4096;

pub struct NameServer {
    local: Option<LocalBroker>,
    registry: Mutex<Registry>,
    expected: Expected,
    is_broadcast: OnceLock<TopicTest>,
}

type TopicTest = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// What the name server knows of one connection.
struct Peer<'a> {
    connection: u64,
    asker: Asker,
    expectations: Expectations<'a>,
    has_registered: bool,
}

impl NameServer {
    /// `local` is the broker that it is built into, if any.
    pub fn new(local: Option<LocalBroker>) -> Arc<Self> {
        Arc::new(Self {
            local,
            registry: Mutex::default(),
            expected: Expected::default(),
            is_broadcast: OnceLock::new(),
        })
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        tokio::spawn(self.clone().announce_local_topics());
        for connection in 0.. {
            let ((stream, client), server) = (accept(&listener).await, self.clone());
            tokio::spawn(async move {
                let mut peer = Peer {
                    connection,
                    asker: Asker::new(Instant::now()),
                    expectations: Expectations::new(&server.expected),
                    has_registered: false,
                };
                if let Err(error) = server.converse(stream, &mut peer).await
                    && error.kind() == io::ErrorKind::InvalidData
                {
                    tracing::warn!("closing the name server's connection from {client}: {error}");
                }
                if peer.has_registered {
                    (server.registry())
                        .remove("has disconnected", |_, one| one.connection == connection);
                }
            });
        }
    }

    /// Gives it the means to tell whether a topic has live subscribers, who all broadcast.
    pub(crate) fn learn_of_broadcasts(&self, is_broadcast: TopicTest) {
        self.is_broadcast.get_or_init(|| is_broadcast);
    }

    pub(crate) fn route_of(&self, topic: &str) -> Option<TopicRoute> {
        self.look(|directory| routes::route(directory, topic))
    }

    pub(crate) fn master_ha_address(&self, group: &str) -> Option<String> {
        Some(self.registry().master(group)?.ha_address.clone())
    }

    /// Brokers expire when someone looks, so an idle name server needs no timer.
    fn registry(&self) -> MutexGuard<'_, Registry> {
        let mut registry = self.registry.lock().expect("a panic ends the process");
        registry.expire(Instant::now());
        registry
    }

    fn look<T>(&self, read: impl FnOnce(Directory) -> T) -> T {
        read(Directory {
            registry: &self.registry(),
            local: self.local.as_ref(),
        })
    }

    async fn announce_local_topics(self: Arc<Self>) {
        let Some(local) = &self.local else {
            return;
        };
        let mut changes = local.catalog.topic_changes();
        loop {
            let topics = match changes.recv().await {
                Ok(topic) => vec![topic],
                Err(RecvError::Lagged(_)) => local.topic_names(),
                Err(RecvError::Closed) => return,
            };
            topics
                .iter()
                .for_each(|topic| self.expected.announce(topic));
        }
    }

    /// Each answer is sent before the next request is looked at, so a client that stops reading
    /// is paused.
    async fn converse(&self, mut stream: TcpStream, peer: &mut Peer<'_>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, error);
        let (mut input, mut scratch) = (Vec::new(), Scratch::default());
        let connected = Instant::now();
        let (mut notices, mut next_notice) = (0, connected);
        loop {
            input.reserve(READ_SIZE);
            tokio::select! {
                count = stream.read_buf(&mut input) => if count? == 0 { return Ok(()) },
                () = peer.expectations.fulfilled() => notices = NOTICES,
                inquiry = peer.asker.decided() => {
                    let route = self.route(&inquiry.topic, inquiry.request, inquiry.waiter);
                    stream.write_all(&frame_of(inquiry.request, route)).await?;
                }
                () = sleep_until(next_notice), if notices > 0 => {
                    (notices, next_notice) = (notices - 1, Instant::now() + NOTICE_INTERVAL);
                    let mut notice = Vec::new();
                    write_rebalance_notice(Encoding::Json, NOTICE_GROUP, &mut notice);
                    stream.write_all(&notice).await?;
                }
            }
            let mut rest = &input[..];
            while let Some((frame, after)) = split_frame(rest).map_err(invalid)? {
                let command = Command::decode(frame, &mut scratch).map_err(invalid)?;
                if command.head.is_response() {
                    peer.asker.hears(&command, Instant::now());
                } else {
                    let output = self.react(&command, peer);
                    stream.write_all(&output).await?;
                    if self.is_in_the_dark()
                        && connected.elapsed() > SHORTEST_STAY
                        && command.head.language == Language::JAVA
                        && !peer.has_registered
                    {
                        return Ok(());
                    }
                }
                rest = after;
            }
            input.drain(..input.len() - rest.len());
            if input.is_empty() {
                input.shrink_to(READ_SIZE);
            }
        }
    }

    /// Clients answer a missing topic by guessing its queues from a built-in one's.
    fn can_route(&self, topic: &str) -> bool {
        self.local.as_ref().is_none_or(|local| {
            let knows_all = (local.standing.borrow().controlled.as_ref())
                .is_none_or(|group| group.knows_topics);
            knows_all || local.catalog.topic(topic).is_some()
        })
    }

    /// A Java client stays with one name server for as long as its connection lasts. So one that is
    /// behind, or cut off with no master, ends the connection after an answer.
    fn is_in_the_dark(&self) -> bool {
        let is_lost = |group: &Controlled| {
            !group.knows_topics || (group.is_cut_off && !group.addresses.contains_key(&MASTER_ID))
        };
        (self.local.iter()).any(|local| {
            local
                .standing
                .borrow()
                .controlled
                .as_ref()
                .is_some_and(is_lost)
        })
    }

    /// Returns what to send: the response, or questions that must be answered first.
    fn react(&self, command: &Command, peer: &mut Peer) -> Vec<u8> {
        let answer = match command.head.code {
            request::GET_ROUTEINFO_BY_TOPIC => match command.fields.required("topic") {
                Ok(topic) if !self.can_route(topic) => Err(Failure::new(
                    SYSTEM_ERROR,
                    "this broker has yet to catch up with its group; ask another name server, or try again",
                )),
                Ok(topic) => match self.judge(command, topic, peer) {
                    Verdict::Now(waiter) => self.route(topic, command.head, waiter),
                    Verdict::Later(questions) => return questions,
                },
                Err(error) => Err(error.into()),
            },
            _ => self.manage(command, peer).inspect(|_| peer.asker.manages()),
        };
        frame_of(command.head, answer)
    }

    /// Serves the requests that only brokers and admin tools make.
    fn manage(&self, command: &Command, peer: &mut Peer) -> Result<Answer, Failure> {
        let (mut registry, local) = (self.registry(), self.local.as_ref());
        let desk = Desk {
            registry: &mut registry,
            local,
            expected: &self.expected,
        };
        match command.head.code {
            request::REGISTER_BROKER => {
                peer.has_registered = true;
                desk.register(command, peer.connection)
            }
            request::UNREGISTER_BROKER => desk.unregister(command),
            request::BROKER_HEARTBEAT => desk.heartbeat(command),
            request::QUERY_DATA_VERSION => desk.compare_version(command),
            request::REGISTER_TOPIC_IN_NAMESRV => desk.register_topic(command),
            request::DELETE_TOPIC_IN_NAMESRV => desk.delete_topic(command),
            request::WIPE_WRITE_PERM_OF_BROKER => desk.allow_writes(command, false),
            request::ADD_WRITE_PERM_OF_BROKER => desk.allow_writes(command, true),
            _ => list(
                Directory {
                    registry: &registry,
                    local,
                },
                command,
            )
            .map(Answer::from),
        }
    }

    fn judge(&self, command: &Command, topic: &str, peer: &mut Peer) -> Verdict {
        if self.route_of(topic).is_some() {
            peer.asker.finds(topic, Instant::now());
            peer.expectations.meet(topic);
        } else if command.head.language == Language::JAVA && validate_topic(topic).is_ok() {
            let is_repeat = peer.expectations.expect(topic);
            return peer.asker.misses(command, topic, is_repeat, Instant::now());
        }
        Verdict::Now(None)
    }

    fn route(&self, topic: &str, request: Head, waiter: Option<Waiter>) -> Result<Answer, Failure> {
        // Members of a clustering group would share out guessed queues, and leave real ones unread.
        let is_broadcast = || self.is_broadcast.get().is_some_and(|test| test(topic));
        let waiter = waiter.filter(|waiter| !matches!(waiter, Waiter::Polling) || is_broadcast());
        (self.route_of(topic))
            .map(|route| route.encode_for(request.version))
            .or_else(|| self.look(|directory| routes::placeholder(directory, waiter?)))
            .map(Answer::from)
            .ok_or_else(|| Failure::no_topic(topic))
    }
}

fn list(directory: Directory, command: &Command) -> Result<Vec<u8>, Failure> {
    Ok(match command.head.code {
        request::GET_BROKER_CLUSTER_INFO => routes::cluster(directory).encode(),
        request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER => routes::topic_list(directory, None).encode(),
        request::GET_TOPICS_BY_CLUSTER => {
            routes::topic_list(directory, Some(command.fields.required("cluster")?)).encode()
        }
        request::GET_SYSTEM_TOPIC_LIST_FROM_NS => routes::system_topics(directory).encode(),
        code => return Err(Failure::unsupported(code)),
    })
}

fn frame_of(request: Head, answer: Result<Answer, Failure>) -> Vec<u8> {
    let pieces = response(request, answer).into_iter();
    Vec::from_iter(pieces.map(|piece| piece.bytes)).concat()
}
