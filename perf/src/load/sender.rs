//! Sends to each queue in turn, as a stock producer does.

use std::net::TcpStream;
use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use ringmq_remoting::client::now_ms;
use ringmq_remoting::code::response;

use super::lanes::Lanes;
use super::requests::{Half, SendRequests};
use super::workload::{Phase, Workload};
use crate::options::{Options, SendOptions};
use crate::payload::{Label, Payloads};
use crate::target::Target;

pub struct Sender {
    lanes: Lanes<Send>,
    requests: SendRequests,
    run: u32,
    options: SendOptions,
    /// Halves that have been acknowledged, and wait for room to be committed.
    halves: Vec<(Send, Half)>,
    next_queue: u32,
    /// Also the next message's sequence number.
    sent: u64,
    acknowledged: u64,
}

struct Send {
    due_ns: u64,
    queue_id: u32,
    sequences: Range<u64>,
    is_commit: bool,
}

impl Sender {
    pub fn connect(target: &Target, options: &Options, send: &SendOptions) -> Result<Self> {
        Ok(Self {
            requests: SendRequests::new(target, send)?,
            lanes: Lanes::connect(target, options.connections, options.in_flight)?,
            run: fastrand::u32(..),
            options: *send,
            halves: Vec::new(),
            next_queue: 0,
            sent: 0,
            acknowledged: 0,
        })
    }

    pub fn lane_count(&self) -> usize {
        self.lanes.len()
    }

    pub fn payloads(&self) -> &Payloads {
        &self.requests.payloads
    }

    pub fn body_len(&self) -> u64 {
        self.requests.body_len() as u64
    }

    pub fn has_sent(&self, label: Label) -> bool {
        label.run == self.run && label.sequence < self.sent
    }

    /// From the messages acknowledged to those sent, since a refused one may still be stored.
    pub fn possibly_stored(&self) -> RangeInclusive<u64> {
        self.acknowledged..=self.sent
    }

    /// Serves a lane. `count` is given the sequence numbers in each acknowledgement, and says
    /// how many of those messages are now complete.
    pub fn serve_with(
        &mut self,
        lane: usize,
        phase: &mut Phase,
        mut count: impl FnMut(Range<u64>) -> u64,
    ) -> Result<bool> {
        let body_len = self.body_len();
        self.lanes
            .receive(lane, phase.clock, |send, response, now_ns| {
                phase.progress_ns = now_ns;
                if response.head.code != response::SUCCESS {
                    phase.tally.count_refusal(response);
                    return Ok(());
                }
                if !send.is_commit {
                    let (asked, stored) =
                        (send.queue_id, response.fields.required::<u32>("queueId")?);
                    ensure!(
                        stored == asked,
                        "a send to queue {asked} was stored in queue {stored}"
                    );
                    if self.options.transactional {
                        self.halves.push((
                            Send {
                                is_commit: true,
                                ..send
                            },
                            Half::of(response)?,
                        ));
                        return Ok(());
                    }
                }
                self.acknowledged += send.sequences.end - send.sequences.start;
                phase
                    .tally
                    .request_latency
                    .saturating_record(now_ns - send.due_ns);
                let messages = count(send.sequences);
                phase.tally.count(messages, messages * body_len);
                Ok(())
            })
    }
}

impl Workload for Sender {
    fn sockets(&self) -> impl Iterator<Item = &TcpStream> {
        self.lanes.sockets()
    }

    fn issue(&mut self, phase: &mut Phase) -> Result<()> {
        let now_ns = phase.clock.now_ns();
        self.requests.born_time_ms = now_ms();
        // Each has left room for its commit.
        for (send, half) in self.halves.drain(..) {
            half.queue_commit(self.lanes.begin(send));
        }
        while self.lanes.has_room()
            && let Some(ticket) = phase.schedule.take(now_ns, self.options.batch_size.into())
        {
            let (queue_id, due_ns) = (self.next_queue, ticket.due_ns);
            let mut first = Label {
                run: self.run,
                sequence: self.sent,
                due_ns,
            };
            if let Some(delay) = self.options.delay {
                let spread = self
                    .options
                    .spread
                    .unwrap_or_default()
                    .mul_f64(fastrand::f64());
                let millis;
                (millis, first.due_ns) = phase.clock.wall_millisecond(delay + spread);
                self.requests.set_timer(millis);
            }
            self.next_queue = (queue_id + 1) % self.options.queues;
            self.sent += ticket.messages;
            let send = Send {
                due_ns,
                queue_id,
                sequences: first.sequence..self.sent,
                is_commit: false,
            };
            self.requests
                .queue(self.lanes.begin(send), queue_id, first, ticket.messages)?;
        }
        self.lanes.flush()
    }

    fn serve(&mut self, lane: usize, phase: &mut Phase) -> Result<bool> {
        self.serve_with(lane, phase, |sequences| sequences.end - sequences.start)
    }

    fn has_room(&self) -> bool {
        self.lanes.has_room()
    }

    fn awaited(&self) -> Option<(u64, &'static str)> {
        Some((
            self.lanes.in_flight() + self.halves.len() as u64,
            "sends unanswered",
        ))
        .filter(|&(count, _)| count > 0)
    }

    /// It has no upper end, since other producers may share the topic.
    fn expected_growth(&self) -> Option<RangeInclusive<u64>> {
        self.options
            .delay
            .is_none()
            .then_some(self.acknowledged..=u64::MAX)
    }
}
