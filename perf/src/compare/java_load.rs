//! Loads a broker with the Java client's own benchmark. Its messages are counted by the queues.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ringmq_remoting::client::Connection;

use super::cases::Case;
use super::rig::{Aim, Rig};
use super::sample::Sample;
use super::server::{Server, TIMEOUT};

/// One client serves all the runs, since it needs a warm-up as much as a broker does.
pub fn run_all(rig: &Rig, server: &Server, case: &Case) -> Result<Vec<Sample>> {
    let (options, topic) = (rig.options, case.topic());
    let mut control = Connection::connect(&server.broker_addr, TIMEOUT)?;
    control.create_topic(&topic, case.queues)?;
    let mut stored = || -> Result<u64> {
        (0..case.queues)
            .map(|queue| Ok(control.max_offset(&topic, queue)?))
            .sum()
    };

    let mut command = rig.load_command(Rig::peer_script("rocketmq-benchmark"));
    command.arg(rig.scratch());
    command.args([
        "-n",
        &server.namesrv_addr,
        "-t",
        &topic,
        "-s",
        &case.body_size.to_string(),
    ]);
    let mut client = rig.spawn_load(&mut command)?;

    let start = Instant::now();
    while stored()? == 0 {
        // Its first start also fetches it.
        ensure!(
            start.elapsed() < 5 * TIMEOUT,
            "the Java client has sent nothing"
        );
        client.keep_running(Duration::from_millis(100))?;
    }
    client.keep_running(options.warm_up / 8)?;

    let run = |_| {
        rig.prepare_for_measured_run(Aim::Rate)?;
        Sample::during(server, case.body_size, || {
            let before = stored()?;
            client.keep_running(options.duration)?;
            Ok(stored()? - before)
        })
    };
    (0..options.runs()).map(run).collect()
}
