//! The io_uring driver: one ring for one thread.

#![allow(unsafe_code)]

mod buffers;
mod cpus;
mod files;
mod in_flight;
mod residency;
mod sockets;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::mem;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use io_uring::types::{CancelBuilder, Fd, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue};
use rustix::event::{EventfdFlags, eventfd};

use slab::Slab;

use crate::{Completion, FileRange, Io, Now, Op, Received, Socket, Token};
use buffers::ReceiveBuffers;
pub use cpus::{allowed_cpus, pin_to_cpu};
use in_flight::{InFlight, Plan};

const SUBMISSION_SLOTS: u32 = 512;
const COMPLETION_SLOTS: u32 = 4096;
const FILE_WORKERS: u32 = 256;
/// The `user_data` of the poll on the waker; all others are keys of `in_flight`.
const WAKE_UP: u64 = u64::MAX;

pub struct Uring {
    ring: IoUring,
    in_flight: Slab<InFlight>,
    /// Entries that go to the kernel in the next wait.
    unsubmitted: Vec<squeue::Entry>,
    /// Completions of operations that needed no ring.
    finished: Vec<Completion>,
    buffers: ReceiveBuffers,
    bell: Arc<Bell>,
    now: Now,
}

struct Bell(OwnedFd);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Fails only when the counter is full, after 2^64 wake-ups.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

impl Uring {
    /// Sets up a ring for the calling thread. The kernel's workers for it, which do buffered
    /// writes and syncs, run on `worker_cpus`; left alone they would ignore an affinity mask.
    pub fn new(worker_cpus: &[usize]) -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_cqsize(COMPLETION_SLOTS)
            .setup_submit_all()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .build(SUBMISSION_SLOTS)
            .map_err(explain_setup_error)?;
        ring.submitter()
            .register_iowq_aff(&cpus::cpu_set(worker_cpus))?;
        // The default is four for each CPU, which cold reads could all take from the log's writes.
        (ring.submitter()).register_iowq_max_workers(&mut [FILE_WORKERS, 0])?;
        let bell = Bell(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let mut uring = Self {
            buffers: ReceiveBuffers::register(&ring)?,
            ring,
            in_flight: Slab::new(),
            unsubmitted: Vec::new(),
            finished: Vec::new(),
            bell: Arc::new(bell),
            now: Now::from_system(),
        };
        uring.listen_for_wake_ups();
        Ok(uring)
    }

    /// A multishot poll reports every write to the eventfd, so its counter is never read.
    fn listen_for_wake_ups(&mut self) {
        let poll = opcode::PollAdd::new(Fd(self.bell.0.as_raw_fd()), libc::POLLIN as u32);
        self.unsubmitted
            .push(poll.multi(true).build().user_data(WAKE_UP));
    }

    /// Moves as many entries as fit to the submission queue.
    fn push_unsubmitted(&mut self) {
        let mut queue = self.ring.submission();
        let count = self.unsubmitted.len().min(queue.capacity() - queue.len());
        // SAFETY: each entry points only at heap memory and descriptors that its `InFlight` owns,
        // which stays in `in_flight` until the entry's own completion. `Drop` leaks what is left.
        if unsafe { queue.push_multiple(&self.unsubmitted[..count]) }.is_ok() {
            self.unsubmitted.drain(..count);
        }
    }

    fn enter(&mut self, sleep: Option<Duration>) -> io::Result<()> {
        let submitter = self.ring.submitter();
        let entered = match sleep {
            Some(Duration::ZERO) => submitter.submit(),
            Some(sleep) => {
                let timeout = Timespec::from(sleep);
                submitter.submit_with_args(1, &SubmitArgs::new().timespec(&timeout))
            }
            None => submitter.submit_and_wait(1),
        };
        // EBUSY and EAGAIN ask us to reap completions first; the entries stay queued.
        let passing = [libc::ETIME, libc::EINTR, libc::EBUSY, libc::EAGAIN].map(Some);
        match entered {
            Err(error) if !passing.contains(&error.raw_os_error()) => Err(error),
            _ => Ok(()),
        }
    }

    fn reap(&mut self, completions: &mut Vec<Completion>) {
        let mut stopped_listening = false;
        for entry in self.ring.completion() {
            if entry.user_data() == WAKE_UP {
                stopped_listening |= !cqueue::more(entry.flags());
                continue;
            }
            let key = entry.user_data() as usize;
            if entry.result() == -libc::ENOBUFS
                && let Some(receive) = self.in_flight[key].receive_again()
            {
                // The buffers lent in this turn are back before the next wait.
                self.buffers.grow();
                self.unsubmitted.push(receive.user_data(key as u64));
                continue;
            }
            let received = cqueue::buffer_select(entry.flags()).map(|id| {
                // SAFETY: the kernel reports here that it put this many bytes into buffer `id`.
                unsafe { self.buffers.lend(id, entry.result().max(0) as usize) }
            });
            let received = match received {
                Some(empty) if empty.is_empty() => {
                    self.buffers.provide(empty);
                    None
                }
                received => received,
            };
            let in_flight = self.in_flight.remove(key);
            // SAFETY: this is the kernel's result for that very operation.
            completions.push(unsafe { in_flight.complete(entry.result(), received) });
        }
        if stopped_listening {
            self.listen_for_wake_ups();
        }
    }
}

impl Io for Uring {
    fn submit(&mut self, token: Token, op: Op) {
        let result = match in_flight::plan(token, op) {
            Ok(Plan::Ring(entry, in_flight)) => {
                let key = self.in_flight.insert(in_flight);
                return self.unsubmitted.push(entry.user_data(key as u64));
            }
            Ok(Plan::Finished(output)) => Ok(output),
            Err(error) => Err(error),
        };
        self.finished.push(Completion { token, result });
    }

    fn wait(
        &mut self,
        deadline: Option<Instant>,
        completions: &mut Vec<Completion>,
    ) -> io::Result<()> {
        self.push_unsubmitted();
        let sleep = match deadline {
            _ if !self.finished.is_empty() || !self.unsubmitted.is_empty() => Some(Duration::ZERO),
            Some(deadline) if deadline <= self.now.instant => Some(Duration::ZERO),
            Some(deadline) => Some(deadline.saturating_duration_since(Instant::now())),
            None => None,
        };
        self.enter(sleep)?;
        completions.append(&mut self.finished);
        self.reap(completions);
        self.now = Now::from_system();
        Ok(())
    }

    fn now(&self) -> Now {
        self.now
    }

    fn waker(&self) -> Waker {
        Waker::from(self.bell.clone())
    }

    fn random(&mut self) -> u64 {
        // The standard library keys each `RandomState` differently, from the kernel's entropy.
        RandomState::new().hash_one(())
    }

    fn send(&mut self, socket: &Socket, bytes: &[u8], more: bool) -> io::Result<usize> {
        sockets::send(socket, bytes, more)
    }

    fn send_file(&mut self, socket: &Socket, range: &FileRange) -> io::Result<usize> {
        sockets::send_file(socket, range)
    }

    fn shut_down(&mut self, socket: &Socket) {
        sockets::shut_down(socket);
    }

    fn recycle(&mut self, received: Received) {
        self.buffers.provide(received);
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        let patience = Duration::from_millis(100);
        let _ = (self.ring.submitter())
            .register_sync_cancel(Some(patience.into()), CancelBuilder::any());
        let _ = self.enter(Some(Duration::ZERO));
        self.reap(&mut Vec::new());
        for unsubmitted in &self.unsubmitted {
            self.in_flight
                .try_remove(unsubmitted.get_user_data() as usize);
        }
        if !self.in_flight.is_empty() {
            // The kernel may still use this memory, so it must never be freed.
            mem::forget(mem::take(&mut self.in_flight));
            self.buffers.leak();
        }
    }
}

fn explain_setup_error(error: io::Error) -> io::Error {
    let cure = match error.raw_os_error() {
        Some(libc::EPERM | libc::EACCES | libc::ENOSYS) => {
            "allow it in the container's seccomp profile and set the sysctl \
             kernel.io_uring_disabled to 0"
        }
        Some(libc::EINVAL) => "Linux 6.1 or later is needed",
        Some(libc::ENOMEM) => "raise the locked memory limit (ulimit -l)",
        _ => return error,
    };
    let message = format!("io_uring is not available ({error}): {cure}");
    io::Error::new(error.kind(), message)
}
