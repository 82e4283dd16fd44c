//! A data folder that outlives its brokers, and the files in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tempfile::TempDir;

use super::broker::{Broker, SMALL_SEGMENTS, serve};
use super::process::{Finished, Process, ringmq};
use super::wait::wait_for;

pub struct Store {
    folder: TempDir,
    /// Brokers get no more cores than this, so that the layout does not depend on the machine.
    most_cores: usize,
}

impl Store {
    /// With one log, the order of sends is the order on the disk.
    pub fn with_one_shard() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            most_cores: 1,
        }
    }

    /// Two shards, or one on a machine with one CPU.
    pub fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> Self {
        Self {
            folder: TempDir::new_in(parent).unwrap(),
            most_cores: 2,
        }
    }

    pub fn limit_cores(&mut self, most: usize) {
        self.most_cores = most;
    }

    /// A backup. No broker may be running.
    pub fn copy(&self) -> Self {
        let copy = Self::with_one_shard();
        copy.restore(self);
        copy
    }

    pub fn restore(&self, backup: &Self) {
        self.wipe();
        let mut copy = Command::new("cp");
        copy.arg("-a").arg(backup.path(".")).arg(self.root());
        assert!(copy.status().unwrap().success());
    }

    pub fn wipe(&self) {
        fs::remove_dir_all(self.root()).unwrap();
        fs::create_dir(self.root()).unwrap();
    }

    /// Whether `text` is in the log. A broker may be running.
    pub fn has_logged(&self, text: &str) -> bool {
        let mut search = Command::new("grep");
        search.args(["-rqsaF", text]).arg(self.path("commitlog"));
        search.status().unwrap().success()
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Starts a broker with small segments, whose retention ignores how full the host's disk is.
    pub fn start(&self, flags: &[&str]) -> Broker {
        let allowed = sched_getaffinity(None).unwrap();
        let mut mask = CpuSet::new();
        let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
        cpus.take(self.most_cores).for_each(|cpu| mask.set(cpu));
        let flags = [&SMALL_SEGMENTS, &["--diskMaxUsedSpaceRatio", "100"], flags].concat();
        // A child inherits the mask of the thread that starts it.
        let pinned_start = || {
            sched_setaffinity(None, &mask).unwrap();
            Broker::start(self.root(), &flags)
        };
        thread::scope(|scope| scope.spawn(pinned_start).join().unwrap())
    }

    /// Runs a broker that is expected to end by itself.
    pub fn try_start(&self) -> Finished {
        Process::run(&mut serve(self.root(), &SMALL_SEGMENTS))
    }

    /// Runs `ringmq log` with these arguments.
    pub fn log(&self, arguments: &[&str]) -> Finished {
        let mut command = ringmq();
        command.arg("log").args(arguments).args(SMALL_SEGMENTS);
        Process::run(command.arg("--storePathRootDir").arg(self.root()))
    }

    #[track_caller]
    pub fn assert_checks_clean(&self) {
        assert_eq!(self.log(&["check"]).lines().last(), Some(&"no damage"));
    }

    /// Waits until every shard has written a checkpoint, which takes a few seconds.
    pub fn await_checkpoints(&self) {
        let mut shards = fs::read_dir(self.path("consumequeue")).unwrap();
        while let Some(Ok(shard)) = shards.next() {
            wait_for("a checkpoint", || {
                shard.path().join("checkpoint").exists().then_some(())
            });
        }
    }

    /// Every file's contents, by its name.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let read = |name: String| {
            let bytes = fs::read(self.path(&name)).unwrap();
            (name, bytes)
        };
        self.file_names().into_iter().map(read).collect()
    }

    /// Every file's path within the folder.
    pub fn file_names(&self) -> Vec<String> {
        let (mut files, mut folders) = (Vec::new(), vec![self.root().to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                if path.is_dir() {
                    folders.push(path);
                } else {
                    let name = path.strip_prefix(self.root()).unwrap().to_str().unwrap();
                    files.push(name.to_owned());
                }
            }
        }
        files
    }

    /// The segment that holds `text`, and where in it.
    #[track_caller]
    pub fn find(&self, text: &str) -> (String, usize) {
        let found = self.files().into_iter().find_map(|(name, bytes)| {
            let at = bytes
                .windows(text.len())
                .position(|window| window == text.as_bytes())?;
            name.starts_with("commitlog/").then_some((name, at))
        });
        found.expect("the text is in the log")
    }

    /// Flips one bit of `text` in the log, and returns its segment.
    pub fn flip_a_bit_of(&self, text: &str) -> String {
        let (segment, at) = self.find(text);
        let mut bytes = fs::read(self.path(&segment)).unwrap();
        bytes[at] ^= 1;
        fs::write(self.path(&segment), bytes).unwrap();
        segment
    }

    pub fn delete_the_log(&self) {
        for folder in ["commitlog", "consumequeue"] {
            fs::remove_dir_all(self.path(folder)).unwrap();
        }
    }

    pub fn delete_all_but_the_log(&self) {
        for entry in fs::read_dir(self.root()).unwrap() {
            let path = entry.unwrap().path();
            if !path.ends_with("commitlog") {
                fs::remove_dir_all(path).unwrap();
            }
        }
    }
}
