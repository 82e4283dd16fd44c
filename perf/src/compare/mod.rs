//! `ringmq-perf compare`: the same workloads on RingMQ and on its peers, judged against targets.

mod brokers;
mod cases;
mod charts;
mod child;
mod java_load;
mod kafka_load;
mod limits;
mod markdown;
mod options;
mod remoting_load;
mod results;
mod rig;
mod sample;
mod series;
mod server;
mod spread;
mod sweep;
mod targets;
mod turns;

use std::fs;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use brokers::Broker;
use cases::Case;
pub use options::Options;
use results::{Invocation, Results};
use rig::Rig;
use turns::Turns;

pub fn run(options: &Options) -> Result<()> {
    let cases = chosen_cases(options)?;
    if options.list {
        for Case { name, title, .. } in &cases {
            writeln!(io::stdout(), "{name:<28}{title}")?;
        }
        return Ok(());
    }

    let folder = &options.output;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let mut results = Results::open(folder)?;
    let failures = if options.render_only {
        Vec::new()
    } else {
        measure(options, &cases, &mut results)?
    };

    let report = markdown::report(&results);
    fs::write(folder.join("results.md"), &report)?;
    charts::draw(&results, folder)?;
    write!(io::stdout(), "{report}")?;
    ensure!(failures.is_empty(), "these failed: {}", failures.join("; "));
    Ok(())
}

/// Returns what failed.
fn measure(options: &Options, cases: &[Case], results: &mut Results) -> Result<Vec<String>> {
    let brokers = chosen_brokers(options, results);
    let has_work = |&broker: &Broker| cases.iter().any(|case| case.applies_to(broker));
    ensure!(
        options.limits || brokers.iter().any(has_work),
        "none of those brokers runs any of those cases"
    );
    let rig = &Rig::set_up(options)?;
    let invocation = results.begin(Invocation::now(options)?);
    if options.limits || options.is_full_comparison() {
        results.limits = Some(limits::measure(rig, invocation)?);
        results.save()?;
    }
    let turns = Turns {
        rig,
        brokers,
        cases,
        invocation,
        results,
        failures: Vec::new(),
    };
    turns.take()
}

fn chosen_cases(options: &Options) -> Result<Vec<Case>> {
    let mut cases = if options.sweep {
        sweep::cases()
    } else {
        cases::all()
    };
    let matches = |pattern: &String, case: &Case| match pattern.strip_suffix('*') {
        Some(prefix) => case.name.starts_with(prefix),
        None => case.name == *pattern,
    };
    for pattern in &options.cases {
        let known = cases.iter().any(|case| matches(pattern, case));
        ensure!(known, "no case is named {pattern}; --list shows them");
    }
    if !options.cases.is_empty() {
        cases.retain(|case| options.cases.iter().any(|pattern| matches(pattern, case)));
    }
    Ok(cases)
}

fn chosen_brokers(options: &Options, results: &Results) -> Vec<Broker> {
    let mut brokers = if !options.brokers.is_empty() {
        options.brokers.clone()
    } else if options.limits {
        Vec::new()
    } else if options.sweep {
        let faster = results.fastest_peer(cases::SEND_ASYNC);
        vec![faster.unwrap_or(Broker::RocketMq), Broker::RingMq]
    } else {
        Broker::value_variants().to_vec()
    };
    brokers.sort();
    brokers.dedup();
    brokers
}
