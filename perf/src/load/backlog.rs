//! Reads what the queues held at the start, and starts over on reaching the end.
//!
//! A consumer has one pull in flight for each queue. Here the offsets are known beforehand, so
//! the backlog is cut into stretches and any number of them can be in flight.

use std::collections::VecDeque;
use std::net::TcpStream;
use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use ringmq_remoting::client::{ClientError, Pull, PullStatus, Pulled};

use super::lanes::Lanes;
use super::verify::verify_pull;
use super::workload::{Phase, Workload};
use crate::options::{Options, PullOptions};
use crate::payload::Payloads;
use crate::target::{GROUP, Target};

pub struct Backlog {
    lanes: Lanes<Stretch>,
    payloads: Payloads,
    topic: String,
    pull_size: u64,
    /// Queue ids with their offsets; no queue here is empty.
    whole: Vec<(u32, Range<u64>)>,
    /// What is left of this pass, in the order that the queues take their turns.
    unread: VecDeque<(u32, Range<u64>)>,
    /// The rest of each stretch that the broker answered in part.
    remainders: Vec<Stretch>,
}

struct Stretch {
    due_ns: u64,
    queue_id: u32,
    offsets: Range<u64>,
}

impl Stretch {
    fn pull<'a>(&self, topic: &'a str) -> Pull<'a> {
        let max_messages = (self.offsets.end - self.offsets.start) as u32;
        Pull {
            max_messages,
            ..Pull::new(GROUP, topic, self.queue_id, self.offsets.start)
        }
    }
}

impl Backlog {
    pub fn connect(target: &Target, options: &Options, pull: &PullOptions) -> Result<Self> {
        let queues = (0..).zip(target.queues.iter().cloned());
        let whole: Vec<_> = queues.filter(|(_, offsets)| !offsets.is_empty()).collect();
        target.backlog()?;
        Ok(Self {
            lanes: Lanes::connect(target, options.connections, options.in_flight)?,
            payloads: Payloads::new(),
            topic: target.topic.clone(),
            pull_size: pull.pull_size.into(),
            whole,
            unread: VecDeque::new(),
            remainders: Vec::new(),
        })
    }

    fn next_stretch(&mut self, phase: &mut Phase, now_ns: u64) -> Option<Stretch> {
        if self.unread.is_empty() {
            self.unread.extend(self.whole.iter().cloned());
        }
        let (queue_id, Range { start, end }) = self.unread.front()?.clone();
        let ticket = phase
            .schedule
            .take(now_ns, self.pull_size.min(end - start))?;
        let cut = start + ticket.messages;
        self.unread.pop_front();
        if cut < end {
            self.unread.push_back((queue_id, cut..end));
        }
        Some(Stretch {
            due_ns: ticket.due_ns,
            queue_id,
            offsets: start..cut,
        })
    }
}

impl Workload for Backlog {
    fn sockets(&self) -> impl Iterator<Item = &TcpStream> {
        self.lanes.sockets()
    }

    fn issue(&mut self, phase: &mut Phase) -> Result<()> {
        let now_ns = phase.clock.now_ns();
        while self.lanes.has_room()
            && let Some(stretch) = self
                .remainders
                .pop()
                .or_else(|| self.next_stretch(phase, now_ns))
        {
            let pull = stretch.pull(&self.topic);
            self.lanes.begin(stretch).queue_pull(&pull);
        }
        self.lanes.flush()
    }

    fn serve(&mut self, lane: usize, phase: &mut Phase) -> Result<bool> {
        self.lanes
            .receive(lane, phase.clock, |mut stretch, response, now_ns| {
                phase.progress_ns = now_ns;
                let pulled = match Pulled::decode(response) {
                    Err(ClientError::Refused { .. }) => {
                        phase.tally.count_refusal(response);
                        return Ok(());
                    }
                    pulled => pulled?,
                };
                let pull = stretch.pull(&self.topic);
                verify_pull(&pull, &pulled, &self.payloads, |record, _| {
                    phase.tally.count(1, record.body.len() as u64);
                    Ok(())
                })?;
                ensure!(
                    pulled.status == PullStatus::Found,
                    "queue {}, offset {}: the broker has nothing there, below the queue's end",
                    pull.queue_id,
                    pull.offset,
                );
                stretch.offsets.start = pulled.next_offset;
                if stretch.offsets.is_empty() {
                    phase
                        .tally
                        .request_latency
                        .saturating_record(now_ns - stretch.due_ns);
                } else {
                    self.remainders.push(stretch);
                }
                Ok(())
            })
    }

    fn has_room(&self) -> bool {
        self.lanes.has_room()
    }

    fn awaited(&self) -> Option<(u64, &'static str)> {
        Some((self.lanes.in_flight(), "pulls unanswered")).filter(|&(count, _)| count > 0)
    }

    fn expected_growth(&self) -> Option<RangeInclusive<u64>> {
        None
    }
}
