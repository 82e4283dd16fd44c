//! The command line of `compare`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};

use super::brokers::Broker;
use crate::options::parse_nonzero_duration;

/// Measure RingMQ beside its peers, and judge it against its targets.
///
/// Each broker in turn is installed if need be, started on loopback and on one core, warmed up,
/// and loaded from another core. A JVM first tries a few variants of its settings, and is
/// measured with the best. It is paused after each case while RingMQ runs the same, so that both
/// meet the machine in the same state. Run it from the root of a checkout, on a quiet machine, with a JDK
/// (17 or later), Maven and util-linux installed. It takes about 45 minutes after installs, and
/// up to 45 GB under target/. Installing rocketmq-rust is a long build; --brokers can leave it out.
///
/// The output folder gets results.json, which holds every run and is saved after each case, then
/// results.md, rates.svg and latency.svg. Figures already there are kept unless measured again,
/// so one broker or one case can be rerun alone. The exit status is 1 if a case could not be
/// measured; a missed target does not change it.
#[derive(Args)]
#[group(id = "compare")]
pub struct Options {
    /// The brokers to measure [default: all; for --sweep, RingMQ and the faster Remoting peer]
    #[arg(
        short,
        long,
        value_enum,
        value_delimiter = ',',
        value_name = "NAME,..."
    )]
    pub brokers: Vec<Broker>,
    /// The cases to measure; a name that ends in * is a prefix [default: all]
    #[arg(short, long, value_delimiter = ',', value_name = "NAME,...")]
    pub cases: Vec<String>,
    /// Take the cases from the sweep, which varies body size, queues, connections, header encoding
    /// and length of run, one at a time. It takes about 12 minutes
    #[arg(long)]
    pub sweep: bool,
    /// Measure the limits of the disk and of loopback, as a full run does; then only the brokers
    /// that --brokers names
    #[arg(long)]
    pub limits: bool,
    /// Print the cases, and measure nothing
    #[arg(long)]
    pub list: bool,
    /// Write the report and charts from results.json, and measure nothing
    #[arg(long)]
    pub render_only: bool,
    /// The folder for results
    #[arg(short, long, default_value = "target/compare", value_name = "DIR")]
    pub output: PathBuf,
    /// The RingMQ binary [default: ringmq, beside this program]
    #[arg(long, value_name = "PATH")]
    pub ringmq: Option<PathBuf>,
    /// Skip the trials, and give the JVM peers this variant [default: a full run tries them all;
    /// any other takes the winner in results.json, if there is one]
    #[arg(long, value_parser = ["stock", "few-threads", "few-threads-serial-gc"])]
    pub variant: Option<String>,
    /// Measured runs of each case, but for long runs and paces that are only charted, which get one
    /// [default: 3; for --sweep, 1]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// The length of a run. One that sends also ends at 3 GB, or 1 GB in the sweep, unless it is the
    /// Java client's
    #[arg(short, long, default_value = "2s", value_parser = parse_nonzero_duration)]
    pub duration: Duration,
    /// The length of the sweep's long runs, which also end at 20 GB
    #[arg(long, default_value = "60s", value_parser = parse_nonzero_duration)]
    pub long_duration: Duration,
    /// RocketMQ's warm-up after a start; Kafka gets half. Variants are judged halfway through, and
    /// each case adds up to an eighth of it. A native broker gets a second for each case, or that eighth
    /// while the Java client warms up
    #[arg(short, long, default_value = "120s", value_parser = parse_nonzero_duration)]
    pub warm_up: Duration,
    /// Messages in a backlog that is to be read [default: 300000; for --sweep, 100000]
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    backlog: Option<u64>,
    /// The broker's core
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub broker_cpu: usize,
    /// The load's core. RingMQ shares it in the case with two shards
    #[arg(long, default_value_t = 1, value_name = "N")]
    pub load_cpu: usize,
    /// A peer's name server port. RingMQ's is 10 higher
    #[arg(long, default_value_t = 29876, value_name = "PORT", value_parser = value_parser!(u16).range(1024..65000))]
    pub namesrv_port: u16,
    /// A peer's port. The port 2 below it and the one above it are taken too. RingMQ's are 10 higher
    #[arg(long, default_value_t = 20911, value_name = "PORT", value_parser = value_parser!(u16).range(1024..65000))]
    pub broker_port: u16,
    /// RingMQ's HTTP port
    #[arg(long, default_value_t = 29557, value_name = "PORT")]
    pub http_port: u16,
}

impl Options {
    pub fn is_full_comparison(&self) -> bool {
        self.brokers.is_empty() && self.cases.is_empty() && !self.sweep
    }

    pub fn runs(&self) -> u32 {
        self.runs.unwrap_or(if self.sweep { 1 } else { 3 })
    }

    pub fn backlog(&self) -> u64 {
        self.backlog
            .unwrap_or(if self.sweep { 100_000 } else { 300_000 })
    }
}
