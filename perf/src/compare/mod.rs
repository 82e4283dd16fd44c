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

use std::fs;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use brokers::Broker;
use cases::Case;
pub use options::Options;
use results::{Invocation, Results};
use rig::Rig;
use series::Series;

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

/// Returns what failed. One broker's failure does not cost the figures of the others.
fn measure(options: &Options, cases: &[Case], results: &mut Results) -> Result<Vec<String>> {
    let rig = Rig::set_up(options)?;
    let brokers = chosen_brokers(options, results);
    brokers.iter().try_for_each(|&broker| rig.install(broker))?;

    let invocation = results.begin(Invocation::now(options)?);
    if options.limits || options.is_full_comparison() {
        results.limits = Some(limits::measure(&rig, invocation)?);
        results.save()?;
    }

    // Or a broker that fails to start would keep the figures of an earlier build.
    for &broker in &brokers {
        let earlier = &mut results.of_mut(broker).cases;
        earlier.retain(|name, _| cases.iter().all(|case| case.name != *name));
    }

    let has_own = brokers.contains(&Broker::RingMq);
    let last_peer = |case: &Case| brokers.iter().rfind(|peer| case.peers.contains(peer));
    let mut own = Series::new(&rig, Broker::RingMq, invocation);
    for &broker in &brokers {
        let is_owed =
            |case: &&Case| case.applies_to(broker) && results.get(broker, &case.name).is_none();
        let owed: Vec<_> = cases.iter().filter(is_owed).collect();
        let mut series = Series::new(&rig, broker, invocation);
        let mut take_turn = || {
            if !owed.is_empty() {
                series.try_variants(results)?;
            }
            for case in &owed {
                series.measure(case, results)?;
                // A machine's pace drifts, so the two sides of a ratio are taken back to back.
                if has_own && last_peer(case) == Some(&broker) {
                    series.paused(|| own.measure(case, results))?;
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = take_turn() {
            child::check_interrupt()?;
            eprintln!("{broker}: {error:#}");
        }
    }

    let mut failures = Vec::new();
    for &broker in &brokers {
        let has_failed = |case: &&Case| {
            case.applies_to(broker)
                && (results.get(broker, &case.name)).is_none_or(|measured| measured.runs.is_empty())
        };
        failures.extend(
            (cases.iter().filter(has_failed)).map(|case| format!("{broker}, {}", case.name)),
        );
    }
    Ok(failures)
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
