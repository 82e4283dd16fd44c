//! Takes one broker through its trials and its cases.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::brokers::{Broker, Variant};
use super::cases::{self, Case, GB, Load, Setup};
use super::results::{Measurement, Results, best};
use super::rig::Rig;
use super::sample::{Metric, Sample};
use super::server::Server;
use super::{child, java_load, kafka_load, remoting_load};

const DISK_BUDGET: u64 = 25 * GB;
const BRIEF_WARM_UP: Duration = Duration::from_secs(1);

pub struct Series<'a> {
    rig: &'a Rig<'a>,
    broker: Broker,
    invocation: usize,
    results: &'a mut Results,
    variant: &'static Variant,
    server: Option<Server>,
    /// How much of its first warm-up the server has had.
    warmed: Duration,
}

/// The case and the figure by which a broker's variants are judged.
pub fn trial_of(broker: Broker) -> (Case, Metric) {
    match broker {
        Broker::Kafka => (cases::named(cases::SEND_BATCHES), Metric::MibPerCpuSecond),
        _ => (cases::named(cases::SEND_ASYNC), Metric::Rate),
    }
}

impl<'a> Series<'a> {
    pub fn new(
        rig: &'a Rig<'a>,
        broker: Broker,
        invocation: usize,
        results: &'a mut Results,
    ) -> Self {
        let variant = &broker.variants()[0];
        Self {
            rig,
            broker,
            invocation,
            results,
            variant,
            server: None,
            warmed: Duration::ZERO,
        }
    }

    /// Returns the names of the cases that failed. A broker that does not start is an error.
    pub fn measure(mut self, cases: &[Case]) -> Result<Vec<String>> {
        let broker = self.broker;
        let cases: Vec<_> = cases
            .iter()
            .filter(|case| case.applies_to(broker))
            .collect();
        if !cases.is_empty() {
            self.choose_variant()?;
        }
        let mut failed = Vec::new();
        for case in cases {
            self.ready_server(case, self.full_warm_up())?;
            let measurement = self.measure_case(case, self.rig.options.runs())?;
            if measurement.runs.is_empty() {
                failed.push(case.name.clone());
            }
            self.results
                .of_mut(broker)
                .cases
                .insert(case.name.clone(), measurement);
            self.results.save()?;
        }
        Ok(failed)
    }

    fn choose_variant(&mut self) -> Result<()> {
        let (options, variants) = (self.rig.options, self.broker.variants());
        if variants.len() == 1 {
            return Ok(());
        }
        let (case, metric) = trial_of(self.broker);
        let tried = self.results.of_mut(self.broker).trials.len() == variants.len();
        if options.variant.is_none() && (options.is_full_comparison() || !tried) {
            for variant in variants {
                self.switch_to(variant);
                self.ready_server(&case, self.full_warm_up() / 2)?;
                let trial = self.measure_case(&case, options.runs().min(2))?;
                self.results
                    .of_mut(self.broker)
                    .trials
                    .insert(variant.name.to_owned(), trial);
                self.results.save()?;
            }
        }
        let trials = self.results.of_mut(self.broker).trials.iter();
        let winner = best(
            metric,
            trials.filter_map(|(name, trial)| Some((name, trial.spread(metric)?))),
        );
        let name = options.variant.as_ref().or(winner.map(|(name, _)| name));
        let variant = variants
            .iter()
            .find(|variant| name.is_some_and(|name| name == variant.name));
        self.switch_to(variant.context("every variant failed its trial")?);
        Ok(())
    }

    fn switch_to(&mut self, variant: &'static Variant) {
        if variant.name != self.variant.name {
            self.server = None;
        }
        self.variant = variant;
    }

    /// A native broker starts each case on an empty folder. A JVM is kept for as long as it can be.
    fn ready_server(&mut self, case: &Case, warm_up: Duration) -> Result<()> {
        if !self.can_keep_server(case)? {
            self.start_server(case.setup)?;
        }
        // Small bodies give the compiler the most calls for the least disk.
        let (trial, _) = trial_of(self.broker);
        let load = trial.with(|load| (load.name, load.body_size) = ("warm-up".into(), 128));
        let rest = warm_up.saturating_sub(self.warmed);
        self.repeat_for(&load, rest).context("the warm-up failed")?;
        self.warmed += rest;
        Ok(())
    }

    fn can_keep_server(&mut self, case: &Case) -> Result<bool> {
        let Some(server) = self.server.as_mut().filter(|_| self.broker.is_jvm()) else {
            return Ok(false);
        };
        let writing_runs = if case.reads_backlog() || case.is_long {
            1
        } else {
            self.rig.options.runs() + 1
        };
        let needed = case.most_bytes * u64::from(writing_runs);
        Ok(server.setup == case.setup
            && server.is_running()
            && server.disk_bytes()? + needed <= DISK_BUDGET)
    }

    fn start_server(&mut self, setup: Setup) -> Result<()> {
        // The old one must first give up its ports.
        self.server = None;
        if self.broker.is_jvm() {
            eprintln!(
                "{}: starting and warming up as {}",
                self.broker, self.variant.name
            );
        }
        self.server = Some(Server::start(self.rig, self.broker, self.variant, setup)?);
        self.warmed = Duration::ZERO;
        Ok(())
    }

    fn server(&self) -> &Server {
        self.server
            .as_ref()
            .expect("a server is started before it is loaded")
    }

    fn full_warm_up(&self) -> Duration {
        match self.broker {
            Broker::RocketMq => self.rig.options.warm_up,
            Broker::Kafka => self.rig.options.warm_up / 2,
            Broker::RocketMqRust | Broker::RingMq => Duration::ZERO,
        }
    }

    fn case_warm_up(&self, case: &Case) -> Duration {
        let options = self.rig.options;
        let brief = BRIEF_WARM_UP.min(options.duration);
        // The first warm-up sends. Any other load takes paths that a JVM has yet to compile,
        // unless an earlier case has taken them.
        let share = match case.load {
            Load::EndToEnd {
                percent_of_top: Some(_),
            } => return brief,
            Load::Send => 30,
            Load::Pull if options.sweep && self.server().filled_topics.len() > 1 => 30,
            _ => 8,
        };
        brief.max(self.full_warm_up() / share)
    }

    /// A case that fails is reported, and gives a measurement with no runs.
    fn measure_case(&mut self, case: &Case, runs: u32) -> Result<Measurement> {
        let outcome = self
            .pace(case)
            .and_then(|pace| Ok((pace, self.take_samples(case, pace, runs)?)));
        child::check_interrupt()?;
        let (pace, runs) = outcome.unwrap_or_else(|error| {
            eprintln!("{}: {} failed: {error:#}", self.broker, case.name);
            Default::default()
        });
        let measurement = Measurement {
            invocation: self.invocation,
            version: self.server().version.clone(),
            variant: self.variant.name.to_owned(),
            pace,
            runs,
        };
        if let Some(rate) = measurement.spread(Metric::Rate) {
            eprintln!(
                "{}: {}: {rate} {}",
                self.broker,
                case.name,
                Metric::Rate.unit()
            );
        }
        Ok(measurement)
    }

    /// A peer is paced by its own top rate, and RingMQ by that of the faster peer.
    fn pace(&self, case: &Case) -> Result<Option<u64>> {
        let Load::EndToEnd {
            percent_of_top: Some(percent),
        } = case.load
        else {
            return Ok(None);
        };
        let peer = match self.broker {
            Broker::RingMq => self.results.fastest_peer(cases::END_TO_END_TOP),
            peer => Some(peer),
        };
        let top = (peer.and_then(|peer| {
            self.results
                .spread(peer, cases::END_TO_END_TOP, Metric::Rate)
        }))
        .with_context(|| format!("measure {} on a peer first", cases::END_TO_END_TOP))?;
        Ok(Some(
            (top.median * 1e3 * f64::from(percent) / 100.0).ceil() as u64
        ))
    }

    fn take_samples(&mut self, case: &Case, pace: Option<u64>, runs: u32) -> Result<Vec<Sample>> {
        let options = self.rig.options;
        if case.load == Load::JavaClient {
            return java_load::run_all(self.rig, self.server(), case);
        }
        if case.reads_backlog() {
            self.fill_backlog(case)?;
            self.repeat_for(case, self.case_warm_up(case))?;
        } else if !case.is_long {
            self.run(case, self.case_warm_up(case), pace)?;
        }
        let duration = if case.is_long {
            options.long_duration
        } else {
            options.duration
        };
        let runs = if case.single_run { 1 } else { runs };
        let measured_run = |_| {
            self.rig.prepare_for_measured_run()?;
            self.run(case, duration, pace)
        };
        (0..runs).map(measured_run).collect()
    }

    fn fill_backlog(&mut self, case: &Case) -> Result<()> {
        let is_new = |server: &mut Server| server.filled_topics.insert(case.topic());
        if !self.server.as_mut().is_some_and(is_new) {
            return Ok(());
        }
        match self.broker {
            Broker::Kafka => kafka_load::fill(self.rig, case),
            _ => remoting_load::fill(self.rig, case),
        }
    }

    /// A run may end early, at a count.
    fn repeat_for(&self, case: &Case, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < duration {
            let rest = duration.saturating_sub(start.elapsed());
            self.run(case, rest.max(duration / 10), None)?;
        }
        Ok(())
    }

    fn run(&self, case: &Case, duration: Duration, pace: Option<u64>) -> Result<Sample> {
        match self.broker {
            Broker::Kafka => kafka_load::run(self.rig, self.server(), case, duration),
            _ => remoting_load::run(self.rig, self.server(), case, duration, pace),
        }
    }
}
