//! One measured run, and the figures that can be read from it.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::server::Server;
use crate::process::Watch;
use crate::report::{BrokerCost, MIB, Percentiles};

/// The fields are named as in the report of a load, so that it can be read from one.
#[derive(Default, Serialize, Deserialize)]
pub struct Sample {
    pub messages: u64,
    pub seconds: f64,
    pub messages_per_second: f64,
    body_mib_per_second: f64,
    request_latency_us: Option<Percentiles>,
    delivery_latency_us: Option<Percentiles>,
    pub refusals: BTreeMap<i32, Refused>,
    pub broker: BrokerCost,
    generator_cpu_percent: Option<f64>,
    /// What it took afterwards to write the run's dirty pages back, where that was measured.
    #[serde(default)]
    pub writeback_cpu_seconds: f64,
}

/// Without the broker's remark, which may name its files.
#[derive(Serialize, Deserialize)]
pub struct Refused {
    requests: u64,
}

impl Sample {
    /// Measures the broker while a foreign tool loads it. `load` says how many messages it moved.
    pub fn during(
        server: &Server,
        body_size: u64,
        load: impl FnOnce() -> Result<u64>,
    ) -> Result<Self> {
        let watch = Watch::new(Some(server.pid))?;
        let (before, start) = (watch.cpu()?, Instant::now());
        let messages = load()?;
        let elapsed = start.elapsed();
        let usage = watch
            .usage_since(before)?
            .broker
            .context("the broker has gone")?;
        ensure!(messages > 0, "the broker accepted nothing");
        let messages_per_second = messages as f64 / elapsed.as_secs_f64();
        Ok(Self {
            messages,
            seconds: elapsed.as_secs_f64(),
            messages_per_second,
            body_mib_per_second: messages_per_second * body_size as f64 / MIB,
            broker: BrokerCost::new(&usage, messages, elapsed),
            ..Self::default()
        })
    }

    pub fn refused_requests(&self) -> u64 {
        self.refusals.values().map(|refused| refused.requests).sum()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Rate,
    MibPerCpuSecond,
    CpuPerMessage,
    CoreBusyPerMessage,
    RequestP50,
    DeliveryP99,
    DeliveryP999,
    AnonymousRss,
    LoadCpu,
}

impl Metric {
    pub fn of(self, sample: &Sample) -> Option<f64> {
        let Sample {
            broker,
            request_latency_us,
            delivery_latency_us,
            ..
        } = sample;
        match self {
            Self::Rate => Some(sample.messages_per_second / 1e3),
            Self::MibPerCpuSecond => {
                let cores =
                    broker.cpu_percent / 100.0 + sample.writeback_cpu_seconds / sample.seconds;
                Some(sample.body_mib_per_second / cores)
            }
            Self::CpuPerMessage => broker.cpu_us_per_message,
            Self::CoreBusyPerMessage => broker.core_busy_us_per_message,
            Self::RequestP50 => Some(request_latency_us.as_ref()?.p50),
            Self::DeliveryP99 => Some(delivery_latency_us.as_ref()?.p99),
            Self::DeliveryP999 => Some(delivery_latency_us.as_ref()?.p99_9),
            Self::AnonymousRss => Some(broker.rss_anonymous_mib),
            Self::LoadCpu => sample.generator_cpu_percent,
        }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Rate => "thousand/s",
            Self::MibPerCpuSecond => "MiB per CPU-second",
            Self::CpuPerMessage => "CPU µs a message",
            Self::CoreBusyPerMessage => "busy core µs a message",
            Self::RequestP50 => "p50 µs",
            Self::DeliveryP99 => "p99 µs",
            Self::DeliveryP999 => "p99.9 µs",
            Self::AnonymousRss => "anonymous MiB",
            Self::LoadCpu => "load's CPU %",
        }
    }

    /// How many times better `own` is than `other`.
    pub fn advantage(self, own: f64, other: f64) -> f64 {
        match self {
            Self::Rate | Self::MibPerCpuSecond => own / other,
            _ => other / own,
        }
    }
}
