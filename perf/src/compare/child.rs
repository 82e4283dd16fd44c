//! Child processes that end when the harness does.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// The harness shares the load's core, so it must wake seldom.
const POLL: Duration = Duration::from_millis(100);
const STOP_TIMEOUT: Duration = Duration::from_secs(20);
const LINES_IN_AN_ERROR: usize = 20;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Turns SIGINT, SIGTERM and SIGHUP into an error from the next wait, so that everything is dropped.
pub fn catch_interrupts() -> Result<()> {
    Ok(ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Ordering::Relaxed)
    })?)
}

pub fn check_interrupt() -> Result<()> {
    ensure!(
        !INTERRUPTED.load(Ordering::Relaxed),
        "interrupted; the finished cases are saved"
    );
    Ok(())
}

/// A command that stays on `cores`, and gets SIGTERM even if the harness is killed outright.
pub fn pinned(cores: &[usize], program: impl AsRef<OsStr>) -> Command {
    let cores: Vec<_> = cores.iter().map(usize::to_string).collect();
    let mut command = Command::new("setpriv");
    command
        .args(["--pdeathsig", "TERM", "taskset", "-c", &cores.join(",")])
        .arg(program);
    command
}

pub struct Child {
    process: process::Child,
    log: PathBuf,
}

impl Child {
    /// Both of its output streams go to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::create(log)?;
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .process_group(0);
        let process = command
            .spawn()
            .context("cannot run setpriv; install util-linux")?;
        Ok(Self {
            process,
            log: log.to_owned(),
        })
    }

    pub fn pid(&self) -> i32 {
        Pid::from_child(&self.process).as_raw_pid()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Keeps its whole group off the CPU. If the harness dies then, the kernel wakes the orphans.
    pub fn paused<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        // It can fail only because the group has gone.
        let signal = |signal| _ = kill_process_group(Pid::from_child(&self.process), signal);
        signal(Signal::STOP);
        let result = meanwhile();
        signal(Signal::CONT);
        result
    }

    /// Waits for it to succeed, calling `meanwhile` now and then, and returns its output.
    pub fn finish(mut self, mut meanwhile: impl FnMut() -> Result<()>) -> Result<String> {
        while self.is_running() {
            pause()?;
            meanwhile()?;
        }
        if !self.process.wait()?.success() {
            return self.failure();
        }
        self.output()
    }

    /// Waits for a whole line that holds `text`, and returns it.
    pub fn await_line(&mut self, text: &str) -> Result<String> {
        while self.is_running() {
            let output = self.output()?;
            let mut lines = output.split_inclusive('\n');
            if let Some(line) = lines.find(|line| line.contains(text) && line.ends_with('\n')) {
                return Ok(line.to_owned());
            }
            pause()?;
        }
        self.failure()
    }

    /// Fails if it ends before `duration` has passed.
    pub fn keep_running(&mut self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < duration {
            pause()?;
            if !self.is_running() {
                return self.failure();
            }
        }
        Ok(())
    }

    fn output(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log)?).into_owned())
    }

    fn failure<T>(&mut self) -> Result<T> {
        let output = self.output()?;
        let lines: Vec<_> = output.lines().collect();
        let last = lines[lines.len().saturating_sub(LINES_IN_AN_ERROR)..].join("\n");
        bail!("it ended with {}:\n{last}", self.process.wait()?)
    }
}

impl Drop for Child {
    /// A launcher stops its own servers, in order. Whatever is left of its group is then killed.
    fn drop(&mut self) {
        if !self.is_running() {
            return;
        }
        let (pid, start) = (Pid::from_child(&self.process), Instant::now());
        // Either signal can fail only because its target has already gone.
        let _ = kill_process(pid, Signal::TERM);
        while self.is_running() && start.elapsed() < STOP_TIMEOUT {
            thread::sleep(POLL);
        }
        let _ = kill_process_group(pid, Signal::KILL);
        let _ = self.process.wait();
    }
}

fn pause() -> Result<()> {
    thread::sleep(POLL);
    check_interrupt()
}
