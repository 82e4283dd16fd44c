//! A running broker, on a data folder that goes when it does.

use std::collections::HashSet;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use procfs::process::Process;
use ringmq_remoting::client::Connection;
use ringmq_remoting::code::request::UPDATE_BROKER_CONFIG;
use ringmq_remoting::code::response::SUCCESS;
use tempfile::TempDir;

use super::brokers::{Broker, Variant};
use super::cases::{CodePath, Setup};
use super::child::{self, Child};
use super::rig::Rig;

/// RingMQ runs while a peer that is paused keeps its ports.
const PORT_SHIFT: u16 = 10;
pub const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Server {
    /// Declared before the folder, so that it stops before its files are deleted.
    launcher: Child,
    folder: TempDir,
    pub setup: Setup,
    /// The broker itself, without its launcher or a name server of its own process.
    pub pid: i32,
    pub namesrv_addr: String,
    pub broker_addr: String,
    pub version: String,
    /// A peer goes on filing timers long after it has acknowledged them.
    pub has_timers: bool,
    pub filled_topics: HashSet<String>,
    pub warmed_paths: HashSet<CodePath>,
}

impl Server {
    pub fn start(rig: &Rig, broker: Broker, variant: &Variant, setup: Setup) -> Result<Self> {
        let options = rig.options;
        let both = [options.broker_cpu, options.load_cpu];
        let cores = if setup.both_cores {
            &both[..]
        } else {
            &both[..1]
        };
        let shift = if broker == Broker::RingMq {
            PORT_SHIFT
        } else {
            0
        };
        let (namesrv_port, broker_port) =
            (options.namesrv_port + shift, options.broker_port + shift);
        let mut command = match broker.launcher() {
            Some(script) => child::pinned(cores, Rig::peer_script(script)),
            None => {
                let mut command = child::pinned(cores, rig.ringmq()?);
                command.args(["serve", "--httpListenPort", &options.http_port.to_string()]);
                command
            }
        };
        let folder = TempDir::new_in(rig.scratch())?;
        (command.arg("--storePathRootDir").arg(folder.path()))
            .args(["--listenPort", &broker_port.to_string()])
            .args(broker.options(variant));
        if broker != Broker::Kafka {
            let flush = if setup.sync_flush {
                "SYNC_FLUSH"
            } else {
                "ASYNC_FLUSH"
            };
            command.args([
                "--namesrvListenPort",
                &namesrv_port.to_string(),
                "--flushDiskType",
                flush,
            ]);
        }

        let mut launcher = Child::spawn(&mut command, &rig.scratch().join("broker.log"))?;
        let ready = launcher
            .await_line(&format!("{broker} is ready"))
            .context("the broker did not start")?;
        let field = |key| {
            let value = ready
                .split_whitespace()
                .find_map(|word| word.strip_prefix(key));
            value.with_context(|| format!("the launcher's ready line has no {key}"))
        };
        let (pid, version) = match broker.launcher() {
            Some(_) => (field("pid=")?.parse()?, field("version=")?.to_owned()),
            None => {
                let printed = Command::new(rig.ringmq()?)
                    .arg("--version")
                    .output()?
                    .stdout;
                (
                    launcher.pid(),
                    String::from_utf8(printed)?
                        .trim_start_matches("ringmq")
                        .trim()
                        .to_owned(),
                )
            }
        };
        Ok(Self {
            launcher,
            folder,
            setup,
            pid,
            namesrv_addr: format!("127.0.0.1:{namesrv_port}"),
            broker_addr: format!("127.0.0.1:{broker_port}"),
            version,
            has_timers: false,
            filled_topics: HashSet::new(),
            warmed_paths: HashSet::new(),
        })
    }

    pub fn is_running(&mut self) -> bool {
        self.launcher.is_running()
    }

    pub fn paused<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        self.launcher.paused(meanwhile)
    }

    /// Changes a setting of a running RocketMQ, given as `key=value`.
    pub fn set(&self, setting: &str) -> Result<()> {
        let mut connection = Connection::connect(&self.broker_addr, TIMEOUT)?;
        let response = connection.call(UPDATE_BROKER_CONFIG, |head| head, setting.as_bytes())?;
        ensure!(
            response.head.code == SUCCESS,
            "the broker refused {setting}"
        );
        Ok(())
    }

    /// Writes what the broker has left dirty to the disk, and returns the CPU that this took.
    /// Otherwise one that never syncs would leave that cost to the kernel's threads.
    pub fn write_back(&self) -> Result<Duration> {
        let children_ticks = || -> Result<i64> {
            let stat = Process::myself()?.stat()?;
            Ok(stat.cutime + stat.cstime)
        };
        let before = children_ticks()?;
        // It fails if the broker deletes a file meanwhile, and still syncs the others.
        (Command::new("find").arg(self.folder.path()))
            .args(["-type", "f", "-exec", "sync", "--data", "{}", "+"])
            .output()?;
        let ticks = (children_ticks()? - before) as f64;
        Ok(Duration::from_secs_f64(
            ticks / procfs::ticks_per_second() as f64,
        ))
    }

    pub fn disk_bytes(&self) -> Result<u64> {
        // It still prints a total when a file is deleted under it, so its status is of no use.
        let du = Command::new("du")
            .args(["-s", "-B1"])
            .arg(self.folder.path())
            .output()?;
        let text = String::from_utf8_lossy(&du.stdout);
        Ok(text
            .split_whitespace()
            .next()
            .context("du printed nothing")?
            .parse()?)
    }

    pub fn anonymous_mib(&self) -> Result<f64> {
        let status = Process::new(self.pid).and_then(|process| process.status());
        Ok(status.context("the broker has gone")?.rssanon.unwrap_or(0) as f64 / 1024.0)
    }
}
