//! The poll loop.

use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use anyhow::{Result, bail};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::schedule::{Clock, Limit, Schedule};
use super::workload::{Phase, Workload};
use crate::options::Options;
use crate::tally::Tally;

/// A timer wakes late. The last stretch before a request is due is spent polling instead, or that
/// lateness would be charged to the broker.
const SPIN: Duration = Duration::from_micros(50);
/// epoll's own timeout counts in whole milliseconds.
const TIMER: Token = Token(usize::MAX);
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct Driver {
    poll: Poll,
    events: Events,
    timer: OwnedFd,
    clock: Clock,
    rate: Option<u64>,
    timeout: Duration,
}

impl Driver {
    pub fn new(workload: &impl Workload, options: &Options) -> Result<Self> {
        let poll = Poll::new()?;
        for (lane, socket) in workload.sockets().enumerate() {
            socket.set_nonblocking(true)?;
            let both = Interest::READABLE | Interest::WRITABLE;
            poll.registry()
                .register(&mut SourceFd(&socket.as_raw_fd()), Token(lane), both)?;
        }
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        (poll.registry()).register(&mut SourceFd(&timer.as_raw_fd()), TIMER, Interest::READABLE)?;
        Ok(Self {
            poll,
            timer,
            events: Events::with_capacity(1024),
            clock: Clock::start(),
            rate: options.rate,
            timeout: options.timeout,
        })
    }

    /// Issues requests up to `limit`, and waits until the broker owes nothing.
    pub fn run(&mut self, workload: &mut impl Workload, limit: Limit) -> Result<Tally> {
        let tally = Tally::new();
        let start_ns = self.clock.now_ns();
        let schedule = Schedule::new(start_ns, limit, self.rate);
        let mut phase = Phase {
            clock: self.clock,
            schedule,
            tally,
            progress_ns: start_ns,
        };
        loop {
            if workload.awaited().is_none() {
                phase.progress_ns = self.clock.now_ns();
            }
            workload.issue(&mut phase)?;

            let now_ns = self.clock.now_ns();
            let next_due_ns = phase.schedule.next_due_ns(now_ns);
            let quiet = Duration::from_nanos(now_ns - phase.progress_ns);
            match workload.awaited() {
                None if next_due_ns.is_none() => return Ok(phase.tally),
                Some((count, what)) if quiet > self.timeout => {
                    bail!("no progress for {:?}; {what}: {count}", self.timeout)
                }
                _ => {}
            }
            let wait = next_due_ns
                .filter(|_| workload.has_room())
                .map_or(LONGEST_WAIT, |due_ns| {
                    Duration::from_nanos(due_ns.saturating_sub(now_ns)).saturating_sub(SPIN)
                });
            self.serve_ready_lanes(workload, &mut phase, wait.min(LONGEST_WAIT))?;
        }
    }

    fn serve_ready_lanes(
        &mut self,
        workload: &mut impl Workload,
        phase: &mut Phase,
        wait: Duration,
    ) -> Result<()> {
        let timeout = if wait.is_zero() || wait == LONGEST_WAIT {
            wait
        } else {
            let once = Itimerspec {
                it_interval: Default::default(),
                it_value: wait.try_into()?,
            };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
            LONGEST_WAIT
        };
        match self.poll.poll(&mut self.events, Some(timeout)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        for event in self.events.iter().filter(|event| event.token() != TIMER) {
            // Events are edges, so a lane is read dry, and a closed one until it says so.
            while workload.serve(event.token().0, phase)? || event.is_read_closed() {}
            // Refilling now gives the broker work while the other lanes are read.
            workload.issue(phase)?;
        }
        Ok(())
    }
}
