//! Everything measured so far, as `results.json` holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::{Context, Result};
use humantime::{format_duration, format_rfc3339_seconds};
use procfs::{CpuInfo, Current, KernelVersion, Meminfo};
use serde::{Deserialize, Serialize};

use super::brokers::{Broker, REMOTING_PEERS};
use super::limits::Limits;
use super::options::Options;
use super::sample::{Metric, Sample};
use super::spread::Spread;

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    #[serde(skip)]
    path: PathBuf,
    pub invocations: Vec<Invocation>,
    pub limits: Option<Limits>,
    pub brokers: BTreeMap<Broker, BrokerResults>,
}

/// One use of the command.
#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub started: String,
    pub machine: String,
    pub method: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct BrokerResults {
    /// By variant.
    pub trials: BTreeMap<String, Measurement>,
    pub cases: BTreeMap<String, Measurement>,
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    /// Its place in `Results::invocations`.
    pub invocation: usize,
    pub version: String,
    pub variant: String,
    /// What was set for this case alone.
    pub live_setting: Option<String>,
    /// Messages a second that were offered, if the load was paced.
    pub pace: Option<u64>,
    /// Empty if the case failed.
    pub runs: Vec<Sample>,
}

impl Measurement {
    pub fn spread(&self, metric: Metric) -> Option<Spread> {
        Spread::of(self.runs.iter().filter_map(|run| metric.of(run)))
    }
}

impl Invocation {
    pub fn now(options: &Options) -> Result<Self> {
        let (cpus, kernel) = (CpuInfo::current()?, KernelVersion::current()?);
        Ok(Self {
            started: format_rfc3339_seconds(SystemTime::now()).to_string(),
            machine: format!(
                "{} cores of {}, {:.0} GiB, Linux {}.{}",
                cpus.num_cores(),
                cpus.model_name(0).unwrap_or(std::env::consts::ARCH),
                Meminfo::current()?.mem_total as f64 / f64::from(1 << 30),
                kernel.major,
                kernel.minor,
            ),
            method: format!(
                "{} x {} for each case, JVM warm-up {}",
                options.runs(),
                format_duration(options.duration),
                format_duration(options.warm_up),
            ),
        })
    }
}

impl Results {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("results.json");
        let earlier = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
            bytes => serde_json::from_slice(&bytes?).with_context(|| {
                format!(
                    "cannot read {}; delete it, or give another --output",
                    path.display()
                )
            })?,
        };
        Ok(Self { path, ..earlier })
    }

    /// By a rename, so that a kill cannot cost the earlier figures.
    pub fn save(&self) -> Result<()> {
        let draft = self.path.with_extension("json.new");
        fs::write(&draft, serde_json::to_string_pretty(self)? + "\n")?;
        Ok(fs::rename(draft, &self.path)?)
    }

    pub fn begin(&mut self, invocation: Invocation) -> usize {
        self.invocations.push(invocation);
        self.invocations.len() - 1
    }

    pub fn of_mut(&mut self, broker: Broker) -> &mut BrokerResults {
        self.brokers.entry(broker).or_default()
    }

    pub fn get(&self, broker: Broker, case: &str) -> Option<&Measurement> {
        self.brokers.get(&broker)?.cases.get(case)
    }

    pub fn spread(&self, broker: Broker, case: &str, metric: Metric) -> Option<Spread> {
        self.get(broker, case)?.spread(metric)
    }

    pub fn fastest_peer(&self, case: &str) -> Option<Broker> {
        let rate = |&peer| Some((peer, self.spread(peer, case, Metric::Rate)?));
        Some(best(Metric::Rate, REMOTING_PEERS.iter().filter_map(rate))?.0)
    }

    /// The brokers that have figures from an invocation.
    pub fn brokers_in(&self, invocation: usize) -> BTreeSet<Broker> {
        let took_part =
            |of: &BrokerResults| of.cases.values().any(|case| case.invocation == invocation);
        (self.brokers.iter().filter(|(_, of)| took_part(of)))
            .map(|(&broker, _)| broker)
            .collect()
    }
}

/// The candidate with the best median.
pub fn best<T>(
    metric: Metric,
    candidates: impl Iterator<Item = (T, Spread)>,
) -> Option<(T, Spread)> {
    candidates.max_by(|(_, a), (_, b)| metric.advantage(a.median, b.median).total_cmp(&1.0))
}
