//! The broker and topic under load, found through the name server.

use std::ops::{Range, RangeInclusive};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ringmq_remoting::Excerpt;
use ringmq_remoting::client::{ClientError, Connection, Queue};
use ringmq_remoting::code::response;

use crate::options::Options;

/// The producer and consumer group of all our requests.
pub const GROUP: &str = "ringmq-perf";

pub struct Target {
    pub topic: String,
    pub broker_name: String,
    pub broker_addr: String,
    /// The offsets that each queue held before the run, by queue id.
    pub queues: Vec<Range<u64>>,
    control: Connection,
    timeout: Duration,
}

impl Target {
    /// Every readable queue of a topic that exists.
    pub fn find(options: &Options) -> Result<Self> {
        let route = connect_name_server(options)?
            .route(&options.topic)
            .with_context(|| {
                format!(
                    "cannot find the topic {}; `ringmq-perf send` creates and fills it",
                    options.topic
                )
            })?;
        let queues = route.readable_queues();
        let first = queues
            .iter()
            .find(|queue| is_wanted(options, &queue.broker_name));
        let Queue {
            broker_name,
            broker_addr,
            ..
        } = first.context("the topic has no readable queue on such a broker")?;
        let count = queues
            .iter()
            .filter(|queue| queue.broker_name == *broker_name)
            .count();
        Self::open(options, broker_name, broker_addr, count as u32)
    }

    /// The topic's first `queues` queues. A topic is created or enlarged, but never shrunk.
    pub fn find_or_create(options: &Options, queues: u32) -> Result<Self> {
        let mut name_server = connect_name_server(options)?;
        let cluster = name_server
            .cluster_info()
            .context("cannot list the brokers")?;
        let (name, addr) = cluster
            .broker_addr_table
            .iter()
            .filter(|(name, _)| is_wanted(options, name))
            .find_map(|(name, broker)| Some((name, broker.master_addr()?)))
            .context("the name server knows no such broker")?;

        let routed = match name_server.route(&options.topic) {
            Err(error) if error.refusal_code() == Some(response::TOPIC_NOT_EXIST) => Vec::new(),
            route => route?.queue_datas,
        };
        let existing = routed.iter().find(|data| data.broker_name == *name);
        let counts = existing.map_or([0; 2], |data| [data.read_queue_nums, data.write_queue_nums]);
        if counts.iter().any(|&count| count < queues) {
            name_server
                .connect_alike(addr)?
                .create_topic(&options.topic, counts.into_iter().fold(queues, u32::max))
                .with_context(|| format!("cannot create the topic {}", options.topic))?;
        }
        Self::open(options, name, addr, queues)
    }

    fn open(options: &Options, broker_name: &str, broker_addr: &str, queues: u32) -> Result<Self> {
        let topic = &options.topic;
        let mut control = Connection::connect(broker_addr, options.timeout)?
            .with_encoding(options.encoding.into());
        let queues = (0..queues)
            .map(|id| Ok(control.min_offset(topic, id)?..control.max_offset(topic, id)?))
            .collect::<Result<_, ClientError>>()
            .with_context(|| format!("cannot read the offsets on {}", Excerpt::new(broker_name)))?;
        Ok(Self {
            topic: topic.clone(),
            broker_name: broker_name.to_owned(),
            broker_addr: broker_addr.to_owned(),
            queues,
            control,
            timeout: options.timeout,
        })
    }

    /// How many messages the queues held before the run. There must be some.
    pub fn backlog(&self) -> Result<u64> {
        let count = self
            .queues
            .iter()
            .map(|offsets| offsets.end - offsets.start)
            .sum();
        ensure!(
            count > 0,
            "the topic {} is empty; fill it with `ringmq-perf send`",
            self.topic
        );
        Ok(count)
    }

    pub fn connect(&self) -> Result<Connection, ClientError> {
        self.control.connect_alike(&self.broker_addr)
    }

    /// Checks how many messages the queues have gained. It waits for too few to become enough,
    /// because RocketMQ indexes a message after acknowledging it.
    pub fn check_growth(&mut self, expected: RangeInclusive<u64>) -> Result<()> {
        // The first connection may have been closed for idling through a long run.
        self.control = self.connect()?;
        let since = Instant::now();
        loop {
            let mut growth = 0_u64;
            for (id, before) in (0..).zip(&self.queues) {
                let gained = self
                    .control
                    .max_offset(&self.topic, id)?
                    .saturating_sub(before.end);
                growth = growth.saturating_add(gained);
            }
            let (least, most) = (*expected.start(), *expected.end());
            ensure!(
                growth <= most,
                "the queues gained {growth} messages, but only {most} were sent"
            );
            if growth >= least {
                return Ok(());
            }
            if since.elapsed() > self.timeout {
                bail!("{least} messages were acknowledged, but the queues gained only {growth}");
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
}

fn connect_name_server(options: &Options) -> Result<Connection> {
    let connection = Connection::connect(&options.namesrv, options.timeout)
        .context("no name server answers; start one, or give its address with --namesrv")?;
    Ok(connection.with_encoding(options.encoding.into()))
}

fn is_wanted(options: &Options, broker_name: &str) -> bool {
    options
        .broker_name
        .as_ref()
        .is_none_or(|wanted| wanted == broker_name)
}
