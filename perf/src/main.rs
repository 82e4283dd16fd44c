//! `ringmq-perf`: load and latency measurements for any broker that speaks RocketMQ's Remoting.

mod compare;
mod load;
mod options;
mod payload;
mod process;
mod report;
mod tally;
mod target;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail};
use clap::Parser;

use load::{Backlog, Driver, EndToEnd, Finder, Limit, Popper, Sender, Workload};
use options::{Cli, Command, Mode, Options};
use process::Watch;
use report::Report;
use target::Target;

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Load(mode) => run(&mode),
        Command::Compare(options) => compare::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ringmq-perf: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(mode: &Mode) -> Result<()> {
    let options = mode.options();
    let watch = Watch::new(options.broker_pid)?;
    let report = match mode {
        Mode::Send { send, .. } => {
            let mut target = Target::find_or_create(options, send.queues)?;
            let sender = Sender::connect(&target, options, send)?;
            measure(sender, mode, &mut target, &watch)?
        }
        Mode::Pull { pull, .. } => {
            let mut target = Target::find(options)?;
            let backlog = Backlog::connect(&target, options, pull)?;
            measure(backlog, mode, &mut target, &watch)?
        }
        Mode::Pop { .. } => {
            let mut target = Target::find(options)?;
            measure(
                Popper::connect(&target, options)?,
                mode,
                &mut target,
                &watch,
            )?
        }
        Mode::Find { .. } => {
            let mut target = Target::find(options)?;
            measure(
                Finder::connect(&target, options)?,
                mode,
                &mut target,
                &watch,
            )?
        }
        Mode::EndToEnd { send, pull, .. } => {
            let mut target = Target::find_or_create(options, send.queues)?;
            let both = EndToEnd::connect(&target, options, send, pull)?;
            measure(both, mode, &mut target, &watch)?
        }
    };
    let text = if options.json {
        serde_json::to_string(&report)?
    } else {
        report.to_string()
    };
    writeln!(io::stdout(), "{text}")?;
    if report.messages == 0 {
        bail!("the broker accepted nothing");
    }
    Ok(())
}

/// Each phase runs until its last answer is in, so no message of the warm-up is counted.
fn measure(
    mut workload: impl Workload,
    mode: &Mode,
    target: &mut Target,
    watch: &Watch,
) -> Result<Report> {
    let options = mode.options();
    let mut driver = Driver::new(&workload, options)?;
    driver.run(
        &mut workload,
        Limit {
            duration: Some(options.warm_up),
            count: None,
        },
    )?;

    let (before, start) = (watch.cpu()?, Instant::now());
    let tally = driver.run(&mut workload, measured_limit(options))?;
    let elapsed = start.elapsed();
    let usage = watch.usage_since(before)?;

    if let Some(expected) = workload.expected_growth() {
        target.check_growth(expected)?;
    }
    Ok(Report::new(mode, target, &tally, elapsed, &usage))
}

fn measured_limit(options: &Options) -> Limit {
    let default = options.count.is_none().then_some(options::DEFAULT_DURATION);
    Limit {
        duration: options.duration.or(default),
        count: options.count,
    }
}
