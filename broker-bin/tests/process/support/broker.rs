//! `ringmq serve` on free ports.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use super::process::{Finished, Process, ringmq};

/// Keeps each test's disk use small, and makes every run cross segment boundaries.
pub const SMALL_SEGMENTS: [&str; 2] = ["--mappedFileSizeCommitLog", "1048576"];

/// The command that serves `data`. Later flags override the free ports.
pub fn serve(data: &Path, flags: &[&str]) -> Command {
    let mut command = ringmq();
    command
        .args([
            "serve",
            "--namesrvListenPort",
            "0",
            "--listenPort",
            "0",
            "--httpListenPort",
            "0",
        ])
        .arg("--storePathRootDir")
        .arg(data)
        .args(flags);
    command
}

pub struct Broker {
    pub process: Process,
    /// The built-in one, or else the first that it registers with.
    pub name_server: SocketAddr,
    pub address: SocketAddr,
    pub replication: String,
    /// `http://host:port`
    pub http: String,
    pub printed_data_folder: String,
    /// Declared after the process, so that it is removed after that is killed.
    own_folder: Option<TempDir>,
}

impl Broker {
    /// A broker on an empty folder of its own.
    pub fn fresh(flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut broker = Self::start(folder.path(), flags);
        broker.own_folder = Some(folder);
        broker
    }

    pub fn start(data: &Path, flags: &[&str]) -> Self {
        Self::start_with(&mut serve(data, flags))
    }

    pub fn start_with(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let [name_server, address, metrics, data, replication] =
            process.await_stdout("it was ready", |stdout| {
                let (_, banner) = stdout.split_once("RingMQ is ready\n")?;
                let value = |label| {
                    let rest = banner
                        .lines()
                        .find_map(|line| line.trim().strip_prefix(label));
                    rest.map(|value| value.trim().to_owned())
                };
                Some([
                    value("name server")?,
                    value("broker")?,
                    value("metrics")?,
                    value("data")?,
                    value("replication")?,
                ])
            });
        Self {
            process,
            name_server: name_server.split(';').next().unwrap().parse().unwrap(),
            address: address.parse().unwrap(),
            http: metrics.strip_suffix("/metrics").unwrap().to_owned(),
            printed_data_folder: data,
            replication,
            own_folder: None,
        }
    }

    pub fn stop(self, signal: Signal) -> Finished {
        self.process.signal(signal);
        self.process.finish()
    }

    /// Stops it with SIGTERM, and checks that it exits with 0.
    #[track_caller]
    pub fn terminate(self) {
        let finished = self.stop(Signal::TERM);
        assert!(finished.status.success(), "{finished:?}");
    }
}
