//! Loads a Remoting broker with this program's other commands.

use std::process::{self, Command};
use std::time::Duration;

use anyhow::{Context, Result};
use humantime::format_duration;

use super::cases::{Case, Load, usual_in_flight};
use super::rig::Rig;
use super::sample::Sample;
use super::server::Server;

pub fn fill(rig: &Rig, server: &Server, case: &Case) -> Result<()> {
    // However the case reads, its backlog is written over the usual connections.
    let mut command = command(rig, server, case, "send");
    add_send_options(&mut command, case);
    let in_flight = usual_in_flight(case.body_size);
    command.args([
        format!("--count={}", backlog(rig, case)),
        format!("--in-flight={in_flight}"),
    ]);
    rig.spawn_load(&mut command)?.finish(|| Ok(())).map(drop)
}

pub fn run(
    rig: &Rig,
    server: &Server,
    case: &Case,
    duration: Duration,
    pace: Option<u64>,
) -> Result<Sample> {
    let (mode, flag) = match case.load {
        Load::Send => ("send", None),
        Load::Transaction => ("send", Some("--transactional".to_owned())),
        Load::Timer => ("send", Some("--delay=1h".to_owned())),
        Load::Pull => ("pull", Some(format!("--pull-size={}", case.pull_size))),
        Load::Find => ("find", None),
        Load::Pop => ("pop", Some(format!("--count={}", backlog(rig, case)))),
        Load::EndToEnd { .. } => ("end-to-end", pace.map(|pace| format!("--rate={pace}"))),
        Load::JavaClient => unreachable!("the Java client is a load of its own"),
    };
    let mut command = command(rig, server, case, mode);
    command.args(flag).args([
        format!("--duration={}", format_duration(duration)),
        format!("--connections={}", case.connections),
        format!("--in-flight={}", case.in_flight),
        format!("--broker-pid={}", server.pid),
    ]);
    if !case.reads_backlog() {
        add_send_options(&mut command, case);
        // A commit stores its message a second time.
        let copies = if case.load == Load::Transaction { 2 } else { 1 };
        command.arg(format!("--count={}", case.most_messages() / copies));
    }

    // The load reads the broker's memory only at its end, when buffers may have been freed.
    let mut peak_mib = 0_f64;
    let output = rig.spawn_load(&mut command)?.finish(|| {
        peak_mib = peak_mib.max(server.anonymous_mib()?);
        Ok(())
    })?;
    let mut sample: Sample =
        serde_json::from_str(&output).context("cannot read the load's report")?;
    sample.broker.rss_anonymous_mib = sample.broker.rss_anonymous_mib.max(peak_mib);
    Ok(sample)
}

/// Enough for every queue to give whole pulls, where the disk allows.
fn backlog(rig: &Rig, case: &Case) -> u64 {
    let whole_pulls = u64::from(case.queues) * case.pull_size;
    rig.options
        .backlog()
        .max(whole_pulls)
        .min(case.most_messages() / 2)
}

fn command(rig: &Rig, server: &Server, case: &Case, mode: &str) -> Command {
    // By this name it can still be run after a build has replaced its file.
    let mut command = rig.load_command(format!("/proc/{}/exe", process::id()));
    command.args([
        mode,
        "--json",
        // A peer can stall for long, as when it starts on 10,000 queues.
        "--timeout=3m",
        "--namesrv",
        &server.namesrv_addr,
        "--topic",
        &case.topic(),
    ]);
    command.args(case.binary_headers.then_some("--encoding=binary"));
    command
}

fn add_send_options(command: &mut Command, case: &Case) {
    command.args([
        format!("--queues={}", case.queues),
        format!("--body-size={}", case.body_size),
    ]);
    command.args((case.batch_size > 1).then(|| format!("--batch-size={}", case.batch_size)));
    command.args(case.keys.then_some("--keys"));
}
