//! CPU time and memory of the broker and of this process, from `/proc`.

use std::time::Duration;

use anyhow::{Context, Result};
use procfs::process::Process;

pub struct Watch {
    generator: Process,
    broker: Option<Process>,
}

/// User and system time over all threads, io_uring's workers among them. It leaves out what the
/// kernel does on its own threads, such as writing back dirty pages.
#[derive(Clone, Copy)]
pub struct CpuTimes {
    generator: Duration,
    broker: Duration,
}

pub struct Usage {
    pub generator_cpu: Duration,
    pub broker: Option<BrokerUsage>,
}

pub struct BrokerUsage {
    pub cpu: Duration,
    pub anonymous_kib: u64,
    /// Mapped files and shared memory: mostly page cache, which the kernel can take back.
    pub mapped_kib: u64,
}

impl Watch {
    pub fn new(broker_pid: Option<i32>) -> Result<Self> {
        let open =
            |pid| Process::new(pid).with_context(|| format!("--broker-pid {pid} names no process"));
        Ok(Self {
            generator: Process::myself()?,
            broker: broker_pid.map(open).transpose()?,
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
        })
    }

    /// The CPU used since `before`, and the memory in use now.
    pub fn usage_since(&self, before: CpuTimes) -> Result<Usage> {
        let now = self.cpu()?;
        let status = self.broker.as_ref().map(Process::status).transpose()?;
        Ok(Usage {
            generator_cpu: now.generator.saturating_sub(before.generator),
            broker: status.map(|status| BrokerUsage {
                cpu: now.broker.saturating_sub(before.broker),
                anonymous_kib: status.rssanon.unwrap_or(0),
                mapped_kib: status.rssfile.unwrap_or(0) + status.rssshmem.unwrap_or(0),
            }),
        })
    }
}

fn cpu_time(process: &Process) -> Result<Duration> {
    let stat = process
        .stat()
        .with_context(|| format!("process {} has gone", process.pid))?;
    Ok(Duration::from_secs(stat.utime + stat.stime) / procfs::ticks_per_second() as u32)
}
