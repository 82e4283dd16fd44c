//! A running `ringmq`, with its output gathered, that cannot outlive its test.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::wait::{poll, wait_for};

/// The binary under test, untouched by the settings of whoever runs the tests.
pub fn ringmq() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringmq"));
    command
        .env_clear()
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub struct Process {
    child: Child,
    stdout: Captured,
    stderr: Captured,
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.spawn().expect("ringmq starts");
        let stdout = Captured::start(child.stdout.take());
        let stderr = Captured::start(child.stderr.take());
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn run(command: &mut Command) -> Finished {
        Self::spawn(command).finish()
    }

    pub fn run_with_input(command: &mut Command, input: &[u8]) -> Finished {
        let mut process = Self::spawn(command.stdin(Stdio::piped()));
        process
            .child
            .stdin
            .take()
            .unwrap()
            .write_all(input)
            .unwrap();
        process.finish()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Waits until `read` finds what it wants in stdout.
    pub fn await_stdout<T>(&mut self, what: &str, read: impl Fn(&str) -> Option<T>) -> T {
        wait_for(what, || {
            let exit = self.child.try_wait().unwrap();
            let found = read(&self.stdout.text());
            assert!(
                found.is_some() || exit.is_none(),
                "ringmq ended ({exit:?}) before {what}"
            );
            found
        })
    }

    pub fn await_stderr(&self, text: &str) {
        wait_for(&format!("{text:?} on stderr"), || {
            self.stderr().contains(text).then_some(())
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Returns once every thread has stopped.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
        waitpid(Some(Pid::from_child(&self.child)), WaitOptions::UNTRACED).unwrap();
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// Resident memory that no file backs: the heap and stacks, but not mapped segments.
    pub fn anonymous_memory_bytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"))
            .unwrap();
        line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() * 1024
    }

    pub fn finish(mut self) -> Finished {
        let status = poll(|| self.child.try_wait().unwrap()).expect("ringmq ends in time");
        Finished {
            status,
            stdout: self.stdout.whole(),
            stderr: self.stderr.whole(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the process has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("--- stderr of ringmq ---\n{}", self.stderr.whole());
        }
    }
}

impl Finished {
    /// The lines of stdout, after checking for success.
    #[track_caller]
    pub fn lines(&self) -> Vec<&str> {
        assert!(self.status.success(), "{self:?}");
        self.stdout.lines().collect()
    }

    /// Checks for an orderly failure whose message holds each of `parts`.
    #[track_caller]
    pub fn assert_fails_saying(&self, parts: &[&str]) {
        assert_eq!(self.status.code(), Some(1), "{self:?}");
        let (_, message) = self.stderr.split_once("error: ").expect("an error message");
        for part in parts {
            assert!(message.contains(part), "{part:?} is not in {message:?}");
        }
    }
}

/// A pipe drained on a thread, so that the process never blocks on it.
struct Captured {
    text: Arc<Mutex<String>>,
    reader: Option<JoinHandle<()>>,
}

impl Captured {
    fn start(pipe: Option<impl Read + Send + 'static>) -> Self {
        let text = Arc::new(Mutex::new(String::new()));
        let sink = Arc::clone(&text);
        let reader = pipe.map(|pipe| {
            thread::spawn(move || {
                for line in BufReader::new(pipe).split(b'\n') {
                    let line = String::from_utf8(line.unwrap()).expect("output is UTF-8") + "\n";
                    sink.lock().unwrap().push_str(&line);
                }
            })
        });
        Self { text, reader }
    }

    fn text(&self) -> String {
        self.text.lock().unwrap().clone()
    }

    /// Everything that was written. The process must have ended.
    fn whole(&mut self) -> String {
        if let Some(reader) = self.reader.take() {
            reader.join().unwrap();
        }
        self.text()
    }
}
