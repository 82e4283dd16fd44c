//! The command line.

use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use humantime::parse_duration;
use ringmq_remoting::name::{NameError, validate_topic};
use ringmq_remoting::{Encoding, MAX_FRAME_LEN};
use serde::Serialize;

use crate::compare;
use crate::payload::MIN_BODY_LEN;

pub const DEFAULT_DURATION: Duration = Duration::from_secs(10);

/// Measures any broker that speaks RocketMQ's Remoting protocol.
///
/// Only acknowledged messages count, and all that is read is verified. The exit status is 1 if
/// a check fails or the broker accepts nothing.
#[derive(Parser)]
#[command(name = "ringmq-perf", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Load(Mode),
    Compare(compare::Options),
}

#[derive(Subcommand)]
pub enum Mode {
    /// Send messages. Latency runs from a request to its acknowledgement.
    Send {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        send: SendOptions,
    },
    /// Read what the topic holds, over and over. Latency runs from a pull to its response.
    Pull {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        pull: PullOptions,
    },
    /// Consume what the topic holds by POP, as a new group. A message counts once it is acknowledged.
    Pop {
        #[command(flatten)]
        options: Options,
    },
    /// Look up random keys in a topic that one `send --keys` has filled.
    Find {
        #[command(flatten)]
        options: Options,
    },
    /// Send while long-polling each queue. Latency runs from a send to the message's arrival.
    ///
    /// Nothing else may send to the topic meanwhile.
    EndToEnd {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        send: SendOptions,
        #[command(flatten)]
        pull: PullOptions,
    },
}

impl Mode {
    pub fn options(&self) -> &Options {
        let (Self::Send { options, .. }
        | Self::Pull { options, .. }
        | Self::Pop { options }
        | Self::Find { options }
        | Self::EndToEnd { options, .. }) = self;
        options
    }
}

#[derive(Args)]
pub struct Options {
    /// The name server's host:port
    #[arg(short = 'n', long, default_value = "127.0.0.1:9876")]
    pub namesrv: String,
    /// The broker to load [default: the first by name]
    #[arg(long, value_name = "NAME")]
    pub broker_name: Option<String>,
    /// The topic; sending creates it if it is missing
    #[arg(short, long, default_value = "ringmq-perf", value_parser = parse_topic)]
    pub topic: String,
    /// Connections to the broker; end-to-end opens as many again for reading
    #[arg(short, long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=20_000))]
    pub connections: u32,
    /// Requests in flight on each connection
    #[arg(short, long, default_value_t = 64, value_parser = value_parser!(u32).range(1..=4096))]
    pub in_flight: u32,
    /// How request headers are encoded
    #[arg(long, value_enum, default_value = "json")]
    pub encoding: HeaderEncoding,
    /// Stop after this long, such as 30s [default: 10s, unless --count is given]
    #[arg(short, long, value_parser = parse_duration)]
    pub duration: Option<Duration>,
    /// Stop after this many messages, refused ones included
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,
    /// Run this long first, without measuring
    #[arg(short, long, default_value = "0s", value_parser = parse_duration)]
    pub warm_up: Duration,
    /// Messages a second. Latency then runs from when a request was due, however late it left
    /// [default: as fast as the broker answers]
    #[arg(short, long, value_parser = value_parser!(u64).range(1..))]
    pub rate: Option<u64>,
    /// Fail if the broker makes no progress for this long
    #[arg(long, default_value = "30s", value_parser = parse_nonzero_duration)]
    pub timeout: Duration,
    /// Report the CPU and memory of this process, which must be on this machine
    #[arg(long, value_name = "PID")]
    pub broker_pid: Option<i32>,
    /// Print one line of JSON instead of a table
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Clone, Copy, Serialize)]
pub struct SendOptions {
    /// Queues to send to in turn; a topic with fewer is enlarged
    #[arg(short, long, default_value_t = 8, value_parser = value_parser!(u32).range(1..=131_072))]
    #[serde(skip)]
    pub queues: u32,
    /// Bytes in each body
    #[arg(short = 's', long, default_value_t = 1024)]
    #[arg(value_parser = value_parser!(u32).range(MIN_BODY_LEN as i64..MAX_FRAME_LEN as i64))]
    pub body_size: u32,
    /// Messages in each request
    #[arg(short, long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub batch_size: u32,
    /// Give each message a key of its own
    #[arg(long)]
    pub keys: bool,
    /// Send each message as a transaction. It counts once its commit is acknowledged
    #[arg(long, conflicts_with_all = ["batch_size", "delay"])]
    pub transactional: bool,
    /// Time the messages for this long after the run's start. Delivery latency then runs from
    /// when each is due, and one that comes early is an error
    #[arg(long, value_parser = parse_duration, conflicts_with_all = ["batch_size", "warm_up"])]
    pub delay: Option<Duration>,
    /// Add a random part of this time to each message's delay
    #[arg(long, value_parser = parse_duration, requires = "delay")]
    pub spread: Option<Duration>,
}

#[derive(Args, Clone, Copy, Serialize)]
pub struct PullOptions {
    /// The most messages to ask for in one pull
    #[arg(long, default_value_t = 32, value_parser = value_parser!(u32).range(1..))]
    pub pull_size: u32,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum HeaderEncoding {
    Json,
    Binary,
}

impl From<HeaderEncoding> for Encoding {
    fn from(encoding: HeaderEncoding) -> Self {
        match encoding {
            HeaderEncoding::Json => Self::Json,
            HeaderEncoding::Binary => Self::Binary,
        }
    }
}

fn parse_topic(name: &str) -> Result<String, NameError> {
    validate_topic(name).map(|()| name.to_owned())
}

pub fn parse_nonzero_duration(text: &str) -> anyhow::Result<Duration> {
    let duration = parse_duration(text)?;
    anyhow::ensure!(!duration.is_zero(), "it must be above zero");
    Ok(duration)
}
