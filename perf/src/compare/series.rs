//! Takes one broker through its trials and its cases.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::brokers::{Broker, Variant};
use super::cases::{self, Case, GB, Load, Setup};
use super::results::{Measurement, Results, best};
use super::rig::{Aim, Rig};
use super::sample::{Metric, Sample};
use super::server::Server;
use super::{child, java_load, kafka_load, remoting_load};

const DISK_BUDGET: u64 = 25 * GB;
const BRIEF_WARM_UP: Duration = Duration::from_secs(1);

pub struct Series<'a> {
    rig: &'a Rig<'a>,
    pub broker: Broker,
    invocation: usize,
    variant: &'static Variant,
    server: Option<Server>,
    /// How much of its first warm-up the server has had.
    warmed: Duration,
}

/// The case and the figure by which a broker's variants are judged.
pub fn trial_of(broker: Broker) -> (Case, Metric) {
    match broker {
        Broker::Kafka => (cases::named(cases::PRODUCE), Metric::MibPerCpuSecond),
        _ => (cases::named(cases::SEND_ASYNC), Metric::Rate),
    }
}

impl<'a> Series<'a> {
    pub fn new(rig: &'a Rig<'a>, broker: Broker, invocation: usize) -> Self {
        Self {
            rig,
            broker,
            invocation,
            variant: &broker.variants()[0],
            server: None,
            warmed: Duration::ZERO,
        }
    }

    /// A case that fails has no runs. A broker that does not start is an error.
    pub fn measure(&mut self, case: &Case, results: &Results) -> Result<Measurement> {
        self.switch_to(self.variant_for(case, results)?);
        self.ready_server(case, self.full_warm_up())?;
        let (runs, mut rated) = (self.rig.options.runs(), Vec::new());
        for &setting in case.live_choices(self.broker) {
            self.server().set(setting)?;
            let mut measured = self.measure_case(case, runs, results)?;
            measured.live_setting = Some(setting.to_owned());
            rated.extend(measured.spread(Metric::Rate).map(|rate| (measured, rate)));
        }
        let measurement = match best(Metric::Rate, rated.into_iter()) {
            Some((better, _)) => better,
            None => self.measure_case(case, runs, results)?,
        };
        self.server().has_timers |= case.load == Load::Timer;
        Ok(measurement)
    }

    pub fn paused<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        match &self.server {
            Some(server) => server.paused(meanwhile),
            None => meanwhile(),
        }
    }

    pub fn try_variants(&mut self, results: &mut Results) -> Result<()> {
        let (options, variants) = (self.rig.options, self.broker.variants());
        if variants.len() == 1 {
            return Ok(());
        }
        let (case, _) = trial_of(self.broker);
        let tried = results.of_mut(self.broker).trials.len() == variants.len();
        if options.variant.is_none() && (options.is_full_comparison() || !tried) {
            for variant in variants {
                self.switch_to(variant);
                self.ready_server(&case, self.full_warm_up() / 2)?;
                let trial = self.measure_case(&case, options.runs().min(2), results)?;
                // Or the peer might be measured with less than its best.
                ensure!(
                    !trial.runs.is_empty(),
                    "the trial of {} failed; --variant skips the trials",
                    variant.name
                );
                results
                    .of_mut(self.broker)
                    .trials
                    .insert(variant.name.to_owned(), trial);
                results.save()?;
            }
        }
        Ok(())
    }

    /// The winner of the trials, among those that suit the case.
    fn variant_for(&self, case: &Case, results: &Results) -> Result<&'static Variant> {
        let (variants, asked) = (self.broker.variants(), &self.rig.options.variant);
        if let [only] = variants {
            return Ok(only);
        } else if let Some(asked) = variants.iter().find(|v| asked.as_deref() == Some(v.name)) {
            return Ok(asked);
        }
        let (_, metric) = trial_of(self.broker);
        let trials = results.brokers.get(&self.broker).map(|of| &of.trials);
        let tried = (variants.iter())
            .filter(|variant| !(case.is_end_to_end() && variant.has_long_pauses()))
            .filter_map(|variant| Some((variant, trials?.get(variant.name)?.spread(metric)?)));
        Ok(best(metric, tried)
            .context("no variant passed its trial")?
            .0)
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
        self.server().warmed_paths.insert(load.code_path());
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
            && !server.has_timers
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

    fn server(&mut self) -> &mut Server {
        self.server
            .as_mut()
            .expect("a server is started before it is loaded")
    }

    fn full_warm_up(&self) -> Duration {
        match self.broker {
            Broker::RocketMq => self.rig.options.warm_up,
            Broker::Kafka => self.rig.options.warm_up / 2,
            Broker::RocketMqRust | Broker::RingMq => Duration::ZERO,
        }
    }

    /// It is longer where the case takes paths that a JVM has yet to compile.
    fn case_warm_up(&mut self, case: &Case) -> Duration {
        let is_new = self.server().warmed_paths.insert(case.code_path());
        let share = if is_new { 8 } else { 30 };
        (BRIEF_WARM_UP.min(self.rig.options.duration)).max(self.full_warm_up() / share)
    }

    /// A case that fails is reported, and gives a measurement with no runs.
    fn measure_case(&mut self, case: &Case, runs: u32, results: &Results) -> Result<Measurement> {
        let outcome = self
            .pace(case, results)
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
            live_setting: None,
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
    fn pace(&self, case: &Case, results: &Results) -> Result<Option<u64>> {
        let Load::EndToEnd {
            percent_of_top: Some(percent),
        } = case.load
        else {
            return Ok(None);
        };
        let peer = match self.broker {
            Broker::RingMq => results.fastest_peer(cases::END_TO_END_TOP),
            peer => Some(peer),
        };
        let top = (peer.and_then(|peer| results.spread(peer, cases::END_TO_END_TOP, Metric::Rate)))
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
        let warm_up = self.case_warm_up(case);
        if case.reads_backlog() {
            self.fill_backlog(case)?;
            self.repeat_for(case, warm_up)?;
        } else if !case.is_long {
            self.run(case, warm_up, pace)?;
        }
        let duration = if case.is_long {
            options.long_duration
        } else {
            options.duration
        };
        let runs = if case.single_run { 1 } else { runs };
        let measured_run = |_| {
            self.rig
                .prepare_for_measured_run(pace.map_or(Aim::Rate, |_| Aim::Tail))?;
            let mut sample = self.run(case, duration, pace)?;
            if case.counts_writeback {
                sample.writeback_cpu_seconds = self.server().write_back()?.as_secs_f64();
            }
            Ok(sample)
        };
        (0..runs).map(measured_run).collect()
    }

    fn fill_backlog(&mut self, case: &Case) -> Result<()> {
        let (rig, broker, server) = (self.rig, self.broker, self.server());
        if !server.filled_topics.contains(&case.topic()) {
            match broker {
                Broker::Kafka => kafka_load::fill(rig, server, case),
                _ => remoting_load::fill(rig, server, case),
            }?;
            server.filled_topics.insert(case.topic());
        }
        Ok(())
    }

    /// A run may end early, at a count.
    fn repeat_for(&mut self, case: &Case, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < duration {
            let rest = duration.saturating_sub(start.elapsed());
            self.run(case, rest.max(duration / 10), None)?;
        }
        Ok(())
    }

    fn run(&mut self, case: &Case, duration: Duration, pace: Option<u64>) -> Result<Sample> {
        match self.broker {
            Broker::Kafka => kafka_load::run(self.rig, self.server(), case, duration),
            _ => remoting_load::run(self.rig, self.server(), case, duration, pace),
        }
    }
}
