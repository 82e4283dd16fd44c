//! The built-in name server, which answers from the catalog.
//!
//! Clients ask for a missing topic only every 20 to 30 s. But a Java client takes a rebalance notice
//! on any connection, and rebalancing makes it ask again. So when a topic appears, those who asked
//! for it get notices.

mod asker;
mod expected;
mod routes;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use ringmq_broker::Catalog;
use ringmq_remoting::body::Body;
use ringmq_remoting::code::request;
use ringmq_remoting::name::validate_topic;
use ringmq_remoting::{Command, Encoding, Head, Language, Scratch, split_frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep_until};

use crate::accept::accept;
use crate::failure::Failure;
use crate::options::Options;
use crate::reply::{response, write_rebalance_notice};
use asker::{Asker, Verdict, Waiter};
use expected::{Expectations, Expected};

/// One rebalance fetches the route and the next uses it. A 5.x client does at most one a second and
/// merges the notices in between, so they must keep coming for two seconds.
const NOTICES: u32 = 6;
const NOTICE_INTERVAL: Duration = Duration::from_millis(400);
/// A notice must name a group, though the client only logs it.
const NOTICE_GROUP: &str = "NEW_TOPIC";
const READ_SIZE: usize = 4096;

pub struct NameServer {
    options: Arc<Options>,
    catalog: Arc<Catalog>,
    expected: Expected,
}

impl NameServer {
    pub fn new(options: Arc<Options>, catalog: Arc<Catalog>) -> Self {
        Self {
            options,
            catalog,
            expected: Expected::default(),
        }
    }

    pub(crate) fn topic_created(&self, name: &str) {
        self.expected.announce(name);
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            let ((stream, client), server) = (accept(&listener).await, self.clone());
            tokio::spawn(async move {
                if let Err(error) = server.converse(stream).await
                    && error.kind() == io::ErrorKind::InvalidData
                {
                    tracing::warn!("closing the name server's connection from {client}: {error}");
                }
            });
        }
    }

    /// Each answer is sent before the next request is looked at, so a client that stops reading
    /// is paused.
    async fn converse(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, error);
        let (mut input, mut scratch) = (Vec::new(), Scratch::default());
        let mut expectations = Expectations::new(&self.expected);
        let mut asker = Asker::new(Instant::now());
        let (mut notices, mut next_notice) = (0, Instant::now());
        loop {
            input.reserve(READ_SIZE);
            tokio::select! {
                count = stream.read_buf(&mut input) => if count? == 0 { return Ok(()) },
                () = expectations.fulfilled() => notices = NOTICES,
                inquiry = asker.decided() => {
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
                    asker.hears(&command, Instant::now());
                } else {
                    let output = self.react(&command, &mut asker, &mut expectations);
                    stream.write_all(&output).await?;
                }
                rest = after;
            }
            input.drain(..input.len() - rest.len());
            if input.is_empty() {
                input.shrink_to(READ_SIZE);
            }
        }
    }

    /// Returns what to send: the response, or questions that must be answered first.
    fn react(
        &self,
        command: &Command,
        asker: &mut Asker,
        expectations: &mut Expectations,
    ) -> Vec<u8> {
        let (catalog, options, head) = (&*self.catalog, &*self.options, command.head);
        let answer = match head.code {
            request::GET_ROUTEINFO_BY_TOPIC => match command.fields.required("topic") {
                Ok(topic) => match self.judge(command, topic, asker, expectations) {
                    Verdict::Now(waiter) => self.route(topic, head, waiter),
                    Verdict::Later(questions) => return questions,
                },
                Err(error) => Err(error.into()),
            },
            request::GET_BROKER_CLUSTER_INFO => {
                asker.lists();
                Ok(routes::cluster(options).encode())
            }
            request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER => {
                asker.lists();
                Ok(routes::topic_list(catalog, options).encode())
            }
            code => Err(Failure::unsupported(code)),
        };
        frame_of(head, answer)
    }

    fn judge(
        &self,
        command: &Command,
        topic: &str,
        asker: &mut Asker,
        expectations: &mut Expectations,
    ) -> Verdict {
        if routes::route(&self.catalog, &self.options, topic).is_some() {
            asker.finds(topic, Instant::now());
            expectations.meet(topic);
        } else if command.head.language == Language::JAVA && validate_topic(topic).is_ok() {
            return asker.misses(command, topic, expectations.expect(topic), Instant::now());
        }
        Verdict::Now(None)
    }

    fn route(
        &self,
        topic: &str,
        request: Head,
        waiter: Option<Waiter>,
    ) -> Result<Vec<u8>, Failure> {
        routes::route(&self.catalog, &self.options, topic)
            .map(|route| route.encode_for(request.version))
            .or_else(|| waiter.map(|waiter| routes::placeholder(&self.options, waiter)))
            .ok_or_else(|| Failure::no_topic(topic))
    }
}

fn frame_of(request: Head, answer: Result<Vec<u8>, Failure>) -> Vec<u8> {
    let pieces = response(request, answer.map(Into::into)).into_iter();
    Vec::from_iter(pieces.map(|piece| piece.bytes)).concat()
}
