//! The result of a run, as a table or as JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::options::{HeaderEncoding, Mode, PullOptions, SendOptions};
use crate::process::{BrokerUsage, Usage};
use crate::tally::{Refusals, Tally};
use crate::target::Target;

pub const MIB: f64 = 1024.0 * 1024.0;

#[derive(Serialize)]
pub struct Report {
    workload: &'static str,
    settings: Settings,
    pub messages: u64,
    seconds: f64,
    messages_per_second: f64,
    body_mib_per_second: f64,
    request_latency_us: Option<Percentiles>,
    delivery_latency_us: Option<Percentiles>,
    /// By response code.
    refusals: BTreeMap<i32, Refusals>,
    broker: Option<BrokerCost>,
    /// Near 100 without a fixed rate, the generator may be the limit rather than the broker.
    generator_cpu_percent: f64,
}

#[derive(Serialize)]
struct Settings {
    broker_addr: String,
    topic: String,
    queues: usize,
    connections: u32,
    in_flight: u32,
    encoding: HeaderEncoding,
    rate: Option<u64>,
    #[serde(flatten)]
    send: Option<SendOptions>,
    #[serde(flatten)]
    pull: Option<PullOptions>,
}

#[derive(Serialize, Deserialize)]
pub struct Percentiles {
    pub p50: f64,
    p90: f64,
    pub p99: f64,
    pub p99_9: f64,
    max: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct BrokerCost {
    pub cpu_us_per_message: Option<f64>,
    /// All work on the cores that the broker may use, whoever did it.
    pub core_busy_us_per_message: Option<f64>,
    pub cpu_percent: f64,
    pub rss_anonymous_mib: f64,
    pub rss_mapped_mib: f64,
}

impl BrokerCost {
    pub fn new(usage: &BrokerUsage, messages: u64, elapsed: Duration) -> Self {
        let per_message =
            |time: Duration| (messages > 0).then(|| time.as_secs_f64() * 1e6 / messages as f64);
        Self {
            cpu_us_per_message: per_message(usage.cpu),
            core_busy_us_per_message: per_message(usage.cores_busy),
            cpu_percent: 100.0 * usage.cpu.div_duration_f64(elapsed),
            rss_anonymous_mib: usage.anonymous_kib as f64 / 1024.0,
            rss_mapped_mib: usage.mapped_kib as f64 / 1024.0,
        }
    }
}

impl Report {
    pub fn new(
        mode: &Mode,
        target: &Target,
        tally: &Tally,
        elapsed: Duration,
        usage: &Usage,
    ) -> Self {
        let (workload, send, pull) = match *mode {
            Mode::Send { send, .. } => ("send", Some(send), None),
            Mode::Pull { pull, .. } => ("pull", None, Some(pull)),
            Mode::Pop { .. } => ("pop", None, None),
            Mode::Find { .. } => ("find", None, None),
            Mode::EndToEnd { send, pull, .. } => ("end-to-end", Some(send), Some(pull)),
        };
        let options = mode.options();
        let (messages, seconds) = (tally.messages as f64, elapsed.as_secs_f64());
        Self {
            workload,
            settings: Settings {
                broker_addr: target.broker_addr.clone(),
                topic: target.topic.clone(),
                queues: target.queues.len(),
                connections: options.connections,
                in_flight: options.in_flight,
                encoding: options.encoding,
                rate: options.rate,
                send,
                pull,
            },
            messages: tally.messages,
            seconds,
            messages_per_second: messages / seconds,
            body_mib_per_second: tally.body_bytes as f64 / MIB / seconds,
            request_latency_us: Percentiles::of(&tally.request_latency),
            delivery_latency_us: Percentiles::of(&tally.delivery_latency),
            refusals: tally.refusals.clone(),
            broker: (usage.broker.as_ref())
                .map(|broker| BrokerCost::new(broker, tally.messages, elapsed)),
            generator_cpu_percent: 100.0 * usage.generator_cpu.div_duration_f64(elapsed),
        }
    }
}

impl Percentiles {
    fn of(nanoseconds: &Histogram<u64>) -> Option<Self> {
        let at = |quantile| nanoseconds.value_at_quantile(quantile) as f64 / 1e3;
        (!nanoseconds.is_empty()).then(|| Self {
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            p99_9: at(0.999),
            max: at(1.0),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            messages,
            seconds,
            messages_per_second,
            body_mib_per_second,
            ..
        } = self;
        writeln!(f, "{:<18}{}", self.workload, self.settings)?;
        writeln!(f, "messages          {messages} in {seconds:.2} s")?;
        writeln!(
            f,
            "rate              {messages_per_second:.0} messages/s, {body_mib_per_second:.1} MiB/s"
        )?;
        if let Some(latency) = &self.request_latency_us {
            writeln!(f, "request latency   {latency}")?;
        }
        if let Some(latency) = &self.delivery_latency_us {
            writeln!(f, "delivery latency  {latency}")?;
        }
        for Refusals { requests, first } in self.refusals.values() {
            writeln!(f, "refused requests  {requests}; at first {first}")?;
        }
        if let Some(BrokerCost {
            cpu_us_per_message,
            cpu_percent,
            rss_anonymous_mib,
            rss_mapped_mib,
            ..
        }) = &self.broker
        {
            write!(f, "broker CPU        {cpu_percent:.0}% of a core")?;
            if let Some(cost) = cpu_us_per_message {
                write!(f, ", {cost:.2} µs a message")?;
            }
            writeln!(
                f,
                "\nbroker RSS        {rss_anonymous_mib:.1} MiB anonymous, {rss_mapped_mib:.1} MiB mapped"
            )?;
        }
        write!(
            f,
            "generator CPU     {:.0}% of a core",
            self.generator_cpu_percent
        )
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            broker_addr,
            topic,
            queues,
            connections,
            in_flight,
            ..
        } = self;
        write!(
            f,
            "{topic} on {broker_addr}, {queues} queues, {connections} x {in_flight} in flight"
        )?;
        if let Some(send) = self.send {
            write!(f, ", {} B bodies", send.body_size)?;
            if send.batch_size > 1 {
                write!(f, ", batches of {}", send.batch_size)?;
            }
        }
        if let Some(pull) = self.pull {
            write!(f, ", pulls of {}", pull.pull_size)?;
        }
        if let HeaderEncoding::Binary = self.encoding {
            write!(f, ", binary headers")?;
        }
        self.rate
            .map_or(Ok(()), |rate| write!(f, ", paced at {rate}/s"))
    }
}

impl fmt::Display for Percentiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            p50,
            p90,
            p99,
            p99_9,
            max,
        } = self;
        write!(
            f,
            "p50 {p50:.0}, p90 {p90:.0}, p99 {p99:.0}, p99.9 {p99_9:.0}, max {max:.0} µs"
        )
    }
}
