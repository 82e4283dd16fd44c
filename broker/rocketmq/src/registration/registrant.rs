//! Keeps the broker registered with one name server.
//!
//! A name server adds each registration's topics to those that it has. So a change costs only its
//! own topic, once the server has confirmed that it still has what it was told before.

use std::sync::Arc;
use std::time::Duration;

use ringmq_remoting::FrameWriter;
use ringmq_remoting::body::{Body, BrokerTopics, DataVersion};
use ringmq_remoting::client::{ClientError, now_ms};
use ringmq_remoting::code::request;
use ringmq_remoting::message::body_crc;
use tokio::sync::broadcast::{self, error::TryRecvError};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::caller::{CallError, Caller};
use crate::local::{LocalBroker, Standing};

/// Keeps a request far below the largest frame, and its encoding short.
const TOPICS_PER_REQUEST: usize = 2000;
const SIGNS_OF_LIFE_PER_TIMEOUT: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// How often every topic is registered again.
    pub period: Duration,
    /// Name servers are asked to drop the broker once it has been silent for this long.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Orders {
    /// Rises when someone wants to hear that all changes so far are registered.
    pub round: u64,
    pub must_leave: bool,
}

/// The last round that is done, or `None` while the name server is not worth waiting for.
pub(super) type Progress = Option<u64>;

pub(super) struct Registrant {
    caller: Caller,
    local: LocalBroker,
    pace: Pace,
    changes: broadcast::Receiver<Arc<str>>,
    /// The topics that have changed since they were registered, or `None` if any may have.
    changed: Option<Vec<Arc<str>>>,
    registered_as: Option<Standing>,
    version: DataVersion,
    next_repeat: Instant,
}

impl Registrant {
    pub fn new(address: &str, local: LocalBroker, pace: Pace) -> Self {
        Self {
            caller: Caller::new(address),
            changes: local.catalog.topic_changes(),
            local,
            pace,
            changed: None,
            registered_as: None,
            version: DataVersion {
                // Tells this run's versions from the last one's.
                timestamp: now_ms(),
                ..DataVersion::default()
            },
            next_repeat: Instant::now(),
        }
    }

    pub async fn run(
        mut self,
        mut orders: watch::Receiver<Orders>,
        progress: watch::Sender<Progress>,
    ) {
        let (mut pause, mut last_trouble) = (FIRST_PAUSE, None);
        while orders.has_changed().is_ok() {
            let Orders { round, must_leave } = *orders.borrow_and_update();
            // The rest of the group must not make it register anew, which undoes `wipeWritePerm`.
            let standing = Standing {
                controlled: None,
                ..self.local.standing.borrow_and_update().clone()
            };
            self.gather_changes();
            let outcome = if standing.is_serving && !must_leave {
                self.register(standing).await
            } else {
                self.unregister().await
            };
            progress.send_replace(outcome.is_ok().then_some(round));
            let trouble = outcome.err().map(|error| error.to_string());
            if trouble != last_trouble {
                self.report(trouble.as_deref());
                last_trouble = trouble;
            }
            if must_leave {
                return;
            } else if last_trouble.is_some() {
                self.changed = None;
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            } else {
                pause = FIRST_PAUSE;
                self.await_work(&mut orders).await;
            }
        }
    }

    fn report(&self, trouble: Option<&str>) {
        let address = self.caller.address();
        match trouble {
            Some(trouble) => {
                tracing::warn!("cannot register with the name server {address}: {trouble}")
            }
            None => tracing::info!("the name server {address} is up to date again"),
        }
    }

    async fn await_work(&mut self, orders: &mut watch::Receiver<Orders>) {
        let sign_of_life = Instant::now() + self.pace.timeout / SIGNS_OF_LIFE_PER_TIMEOUT;
        let due = sign_of_life.min(self.next_repeat);
        tokio::select! {
            _ = orders.changed() => {}
            Ok(()) = self.local.standing.changed() => {}
            change = self.changes.recv() => self.note(change.ok()),
            // The pause keeps a server that hangs up after each answer from causing a spin.
            () = async { self.caller.closed().await; sleep(FIRST_PAUSE).await } => {}
            () = sleep_until(due), if self.registered_as.is_some() => {}
        }
    }

    fn gather_changes(&mut self) {
        loop {
            match self.changes.try_recv() {
                Err(TryRecvError::Empty | TryRecvError::Closed) => return,
                change => self.note(change.ok()),
            }
        }
    }

    /// `None` stands for changes that were missed.
    fn note(&mut self, change: Option<Arc<str>>) {
        match (&mut self.changed, change) {
            (Some(changed), Some(topic)) => changed.push(topic),
            _ => self.changed = None,
        }
    }

    async fn register(&mut self, standing: Standing) -> Result<(), CallError> {
        let is_same = self.registered_as.as_ref() == Some(&standing) && self.caller.is_connected();
        let changed = match self.changed.replace(Vec::new()) {
            Some(changed) if is_same && self.is_remembered(&standing).await? => changed,
            _ => {
                self.next_repeat = Instant::now() + self.pace.period;
                self.local.topic_names()
            }
        };
        self.version.state_version = standing.epoch.into();
        self.registered_as = Some(standing.clone());
        for topics in changed.chunks(TOPICS_PER_REQUEST) {
            // Under a version that it knows, a name server changes no topic that it has.
            self.version.counter += 1;
            self.send(&standing, topics).await?;
        }
        if Instant::now() >= self.next_repeat {
            self.next_repeat = Instant::now() + self.pace.period;
            // This restores deleted routes, and leaves what `wipeWritePerm` has done.
            for topics in self.local.topic_names().chunks(TOPICS_PER_REQUEST) {
                self.send(&standing, topics).await?;
            }
        }
        Ok(())
    }

    /// Whether the name server has the last registration. Asking is also a sign of life.
    async fn is_remembered(&mut self, standing: &Standing) -> Result<bool, CallError> {
        let (local, body) = (&self.local, self.version.encode());
        let call = (self.caller).call(
            request::QUERY_DATA_VERSION,
            |frame| identify(frame, local, standing),
            &body,
        );
        let has_changed = call.await?.fields.required::<bool>("changed");
        Ok(!has_changed.map_err(ClientError::from)?)
    }

    async fn send(&mut self, standing: &Standing, topics: &[Arc<str>]) -> Result<(), CallError> {
        let (local, mut body) = (&self.local, BrokerTopics::default());
        body.table.data_version = self.version;
        let configs = topics.iter().filter_map(|name| local.topic(name));
        (body.table.topic_config_table).extend(configs.map(|one| (one.topic_name.clone(), one)));
        let (body, timeout) = (body.encode(), self.pace.timeout.as_millis() as u64);
        let call = self.caller.call(
            request::REGISTER_BROKER,
            |frame| {
                identify(frame, local, standing)
                    .field("haServerAddr", standing.ha_address.to_string().as_str())
                    .field("heartbeatTimeoutMillis", timeout)
                    // Without this field, RocketMQ takes no topics from a slave that is left alone.
                    .field("enableActingMaster", false)
                    .field("compressed", false)
                    .field("bodyCrc32", body_crc(&body))
            },
            &body,
        );
        call.await.map(drop)
    }

    async fn unregister(&mut self) -> Result<(), CallError> {
        self.changed = None;
        // A registration ends with its connection anyway.
        if let Some(standing) = self.registered_as.take()
            && self.caller.is_connected()
        {
            let (code, local) = (request::UNREGISTER_BROKER, &self.local);
            (self
                .caller
                .call(code, |frame| identify(frame, local, &standing), &[]))
            .await?;
        }
        self.caller.hang_up();
        Ok(())
    }
}

fn identify<'a>(
    frame: FrameWriter<'a>,
    local: &LocalBroker,
    standing: &Standing,
) -> FrameWriter<'a> {
    frame
        .field("clusterName", local.options.cluster_name.as_str())
        .field("brokerName", local.options.broker_name.as_str())
        .field("brokerAddr", local.options.address.to_string().as_str())
        .field("brokerId", standing.broker_id)
}
