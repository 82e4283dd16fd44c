//! The machine as the harness uses it: its cores, the scratch folder and the programs to run.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use memmap2::{Advice, MmapMut};
use procfs::{Current, Meminfo};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_setaffinity};
use tempfile::TempDir;

use super::brokers::Broker;
use super::child::{self, Child};
use super::options::Options;

const PEERS: &str = "tests/peers";
/// As much as a run may write, unless it is a long one.
const TOUCHED_BYTES: u64 = 3 << 30;

/// What a run is there to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Rate,
    /// Memory that has just been freed goes back to the host, which stalls the machine meanwhile.
    Tail,
}

pub struct Rig<'a> {
    pub options: &'a Options,
    scratch: TempDir,
}

impl<'a> Rig<'a> {
    pub fn set_up(options: &'a Options) -> Result<Self> {
        ensure!(
            Path::new(PEERS).is_dir(),
            "there is no {PEERS} here; run this from the root of a checkout"
        );
        ensure!(
            options.broker_cpu != options.load_cpu,
            "--broker-cpu and --load-cpu must differ"
        );
        child::catch_interrupts()?;
        // The first only checks the core, before a launcher would fail on it.
        pin_thread(options.broker_cpu)?;
        pin_thread(options.load_cpu)?;

        // Children inherit this, and the sweep opens 5,000 connections.
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        )?;

        // Not in /tmp, which may be memory, where a sync costs nothing.
        fs::create_dir_all("target")?;
        let scratch = TempDir::with_prefix_in("compare-scratch-", "target")?;
        Ok(Self { options, scratch })
    }

    /// Runs before every measured run, so that none pays for what came before it.
    pub fn prepare_for_measured_run(&self, aim: Aim) -> Result<()> {
        rustix::fs::syncfs(File::open(self.scratch())?)?;
        if aim == Aim::Rate {
            touch_free_memory()?;
        }
        child::check_interrupt()
    }

    /// With both cores, which a launcher does not have when it starts its broker.
    pub fn install(&self, broker: Broker) -> Result<()> {
        let Some(script) = broker.launcher() else {
            return self.ringmq().map(drop);
        };
        eprintln!("{broker}: installing, unless it is there already");
        let cores = [self.options.broker_cpu, self.options.load_cpu];
        let mut command = child::pinned(&cores, Self::peer_script(script));
        (self
            .spawn_load(command.arg("--install"))?
            .finish(|| Ok(()))
            .map(drop))
        .with_context(|| format!("cannot install {broker}; --brokers can leave it out"))
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn peer_script(name: &str) -> PathBuf {
        Path::new(PEERS).join(name)
    }

    pub fn ringmq(&self) -> Result<PathBuf> {
        let beside = env::current_exe()?.with_file_name("ringmq");
        let path = self.options.ringmq.clone().unwrap_or(beside);
        path.canonicalize().with_context(|| {
            format!(
                "there is no {}; run `cargo build --release`, or give --ringmq",
                path.display()
            )
        })
    }

    pub fn load_command(&self, program: impl AsRef<OsStr>) -> Command {
        child::pinned(&[self.options.load_cpu], program)
    }

    pub fn spawn_load(&self, command: &mut Command) -> Result<Child> {
        Child::spawn(command, &self.scratch().join("load.log"))
    }
}

/// A virtual machine may have handed its free memory back to the host, and then pays a fault there
/// for each new page of cache. This takes some of it back for a moment.
fn touch_free_memory() -> Result<()> {
    let free = Meminfo::current()?.mem_free;
    let memory = MmapMut::map_anon(TOUCHED_BYTES.min(free / 2) as usize)?;
    // Only for speed, and some kernels have no huge pages.
    let _ = memory.advise(Advice::HugePage);
    Ok(memory.advise(Advice::PopulateWrite)?)
}

pub fn pin_thread(core: usize) -> Result<()> {
    let unusable =
        || format!("core {core} is not available; choose with --broker-cpu and --load-cpu");
    ensure!(core < CpuSet::MAX_CPU, unusable());
    let mut cores = CpuSet::new();
    cores.set(core);
    sched_setaffinity(None, &cores).with_context(unusable)
}
