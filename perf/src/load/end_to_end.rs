//! Sends, and reads each message back with one long poll for each queue, as a push consumer does.

use std::net::TcpStream;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result};
use ringmq_remoting::client::{ClientError, Pull, Pulled};

use super::lanes::Lanes;
use super::ledger::Ledger;
use super::sender::Sender;
use super::verify::verify_pull;
use super::workload::{Phase, Workload};
use crate::options::{Options, PullOptions, SendOptions};
use crate::target::{GROUP, Target};

/// What the Java push consumer asks for.
const LONG_POLL: Duration = Duration::from_secs(15);

pub struct EndToEnd {
    sender: Sender,
    readers: Lanes<Cursor>,
    /// The queues with no pull in flight.
    idle: Vec<Cursor>,
    ledger: Ledger,
    topic: String,
    pull_size: u32,
}

#[derive(Clone, Copy)]
struct Cursor {
    queue_id: u32,
    offset: u64,
}

impl Cursor {
    fn pull(self, topic: &str, max_messages: u32) -> Pull<'_> {
        Pull {
            max_messages,
            wait: LONG_POLL,
            ..Pull::new(GROUP, topic, self.queue_id, self.offset)
        }
    }
}

impl EndToEnd {
    pub fn connect(
        target: &Target,
        options: &Options,
        send: &SendOptions,
        pull: &PullOptions,
    ) -> Result<Self> {
        let connections = options.connections.min(send.queues);
        let ends = target.queues.iter().map(|offsets| offsets.end);
        Ok(Self {
            sender: Sender::connect(target, options, send)?,
            readers: Lanes::connect(target, connections, send.queues.div_ceil(connections))?,
            idle: (0..)
                .zip(ends)
                .map(|(queue_id, offset)| Cursor { queue_id, offset })
                .collect(),
            ledger: Ledger::default(),
            topic: target.topic.clone(),
            pull_size: pull.pull_size,
        })
    }

    fn serve_reader(&mut self, lane: usize, phase: &mut Phase) -> Result<bool> {
        self.readers
            .receive(lane, phase.clock, |cursor, response, now_ns| {
                let pulled = match Pulled::decode(response) {
                    Err(ClientError::Refused { .. }) => {
                        phase.tally.count_refusal(response);
                        self.idle.push(cursor);
                        return Ok(());
                    }
                    pulled => pulled?,
                };
                let pull = cursor.pull(&self.topic, self.pull_size);
                verify_pull(&pull, &pulled, self.sender.payloads(), |record, label| {
                    let label = label.filter(|&label| self.sender.has_sent(label));
                    let label = label.context(
                        "this run did not send it; does something else send to the topic?",
                    )?;
                    phase.progress_ns = now_ns;
                    let latency = now_ns.checked_sub(label.due_ns).context("it came early")?;
                    phase.tally.delivery_latency.saturating_record(latency);
                    if self.ledger.arrive(label.sequence)? {
                        phase.tally.count(1, record.body.len() as u64);
                    }
                    Ok(())
                })?;
                self.idle.push(Cursor {
                    offset: pulled.next_offset,
                    ..cursor
                });
                Ok(())
            })
    }
}

impl Workload for EndToEnd {
    fn sockets(&self) -> impl Iterator<Item = &TcpStream> {
        self.sender.sockets().chain(self.readers.sockets())
    }

    fn issue(&mut self, phase: &mut Phase) -> Result<()> {
        for cursor in self.idle.drain(..) {
            self.readers
                .begin(cursor)
                .queue_pull(&cursor.pull(&self.topic, self.pull_size));
        }
        self.readers.flush()?;
        self.sender.issue(phase)
    }

    fn serve(&mut self, lane: usize, phase: &mut Phase) -> Result<bool> {
        match lane.checked_sub(self.sender.lane_count()) {
            Some(reader) => self.serve_reader(reader, phase),
            None => self.sender.serve_with(lane, phase, |sequences| {
                sequences
                    .filter(|&sequence| self.ledger.acknowledge(sequence))
                    .count() as u64
            }),
        }
    }

    fn has_room(&self) -> bool {
        self.sender.has_room()
    }

    fn awaited(&self) -> Option<(u64, &'static str)> {
        let missing = (
            self.ledger.missing(),
            "messages acknowledged but never delivered",
        );
        self.sender
            .awaited()
            .or(Some(missing).filter(|&(count, _)| count > 0))
    }

    /// The upper end catches a duplicate that was stored after the last message we read.
    fn expected_growth(&self) -> Option<RangeInclusive<u64>> {
        Some(self.sender.possibly_stored())
    }
}
