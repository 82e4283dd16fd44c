//! CPU time and memory of the broker and of this process.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use procfs::process::Process;
use procfs::{CurrentSI, KernelStats};

pub struct Watch {
    generator: Process,
    broker: Option<Process>,
    broker_cores: Vec<u32>,
}

/// User and system time over all threads, io_uring's workers among them. It leaves out what the
/// kernel does on its own threads, such as writing back dirty pages.
#[derive(Clone, Copy)]
pub struct CpuTimes {
    generator: Duration,
    broker: Duration,
    at: Instant,
    broker_cores_idle: Duration,
}

pub struct Usage {
    pub generator_cpu: Duration,
    pub broker: Option<BrokerUsage>,
}

pub struct BrokerUsage {
    pub cpu: Duration,
    /// How long its cores were not idle, which takes in the kernel's own threads there.
    pub cores_busy: Duration,
    pub anonymous_kib: u64,
    /// Mapped files and shared memory: mostly page cache, which the kernel can take back.
    pub mapped_kib: u64,
}

impl Watch {
    pub fn new(broker_pid: Option<i32>) -> Result<Self> {
        let open =
            |pid| Process::new(pid).with_context(|| format!("--broker-pid {pid} names no process"));
        let broker = broker_pid.map(open).transpose()?;
        let status = broker.as_ref().map(Process::status).transpose()?;
        let ranges = status.and_then(|status| status.cpus_allowed_list);
        Ok(Self {
            broker_cores: (ranges.into_iter().flatten())
                .flat_map(|(first, last)| first..=last)
                .collect(),
            generator: Process::myself()?,
            broker,
        })
    }

    pub fn cpu(&self) -> Result<CpuTimes> {
        Ok(CpuTimes {
            generator: cpu_time(&self.generator)?,
            broker: self
                .broker
                .as_ref()
                .map(cpu_time)
                .transpose()?
                .unwrap_or_default(),
            at: Instant::now(),
            broker_cores_idle: idle_time(&self.broker_cores)?,
        })
    }

    /// The CPU used since `before`, and the memory in use now.
    pub fn usage_since(&self, before: CpuTimes) -> Result<Usage> {
        let now = self.cpu()?;
        let status = self.broker.as_ref().map(Process::status).transpose()?;
        let capacity = (now.at - before.at) * self.broker_cores.len() as u32;
        let idle = now
            .broker_cores_idle
            .saturating_sub(before.broker_cores_idle);
        Ok(Usage {
            generator_cpu: now.generator.saturating_sub(before.generator),
            broker: status.map(|status| BrokerUsage {
                cpu: now.broker.saturating_sub(before.broker),
                cores_busy: capacity.saturating_sub(idle),
                anonymous_kib: status.rssanon.unwrap_or(0),
                mapped_kib: status.rssfile.unwrap_or(0) + status.rssshmem.unwrap_or(0),
            }),
        })
    }
}

fn cpu_time(process: &Process) -> Result<Duration> {
    let time = clock_getcpuclockid(Pid::from_raw(process.pid)).and_then(|clock| clock.now());
    Ok(time
        .with_context(|| format!("process {} has gone", process.pid))?
        .into())
}

/// The kernel times idleness exactly, but only samples the rest at each tick. What a hypervisor
/// took is no work of this machine's, so it counts as idle.
fn idle_time(cores: &[u32]) -> Result<Duration> {
    let times = KernelStats::current()?.cpu_time;
    Ok((cores.iter().filter_map(|&core| times.get(core as usize)))
        .flat_map(|time| {
            [
                Some(time.idle_duration()),
                time.iowait_duration(),
                time.steal_duration(),
            ]
        })
        .flatten()
        .sum())
}
