//! Looks up random keys of those that `send --keys` has given.

use std::net::TcpStream;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use ringmq_remoting::code::{request, response};
use ringmq_remoting::message::{Records, properties};

use super::lanes::Lanes;
use super::requests::key_of;
use super::workload::{Phase, Workload};
use crate::options::Options;
use crate::payload::Payloads;
use crate::target::Target;

pub struct Finder {
    /// Each look-up's due time and sequence number.
    lanes: Lanes<(u64, u64)>,
    payloads: Payloads,
    topic: String,
    messages: u64,
}

impl Finder {
    pub fn connect(target: &Target, options: &Options) -> Result<Self> {
        Ok(Self {
            messages: target.backlog()?,
            lanes: Lanes::connect(target, options.connections, options.in_flight)?,
            payloads: Payloads::new(),
            topic: target.topic.clone(),
        })
    }
}

impl Workload for Finder {
    fn sockets(&self) -> impl Iterator<Item = &TcpStream> {
        self.lanes.sockets()
    }

    fn issue(&mut self, phase: &mut Phase) -> Result<()> {
        while self.lanes.has_room()
            && let Some(ticket) = phase.schedule.take(phase.clock.now_ns(), 1)
        {
            let sequence = fastrand::u64(..self.messages);
            let connection = self.lanes.begin((ticket.due_ns, sequence));
            (connection.queue(request::QUERY_MESSAGE).1)
                .field("topic", self.topic.as_str())
                .field("key", &key_of(sequence)[..])
                .field("maxNum", 32)
                .field("beginTimestamp", 0)
                .field("endTimestamp", i64::MAX)
                .finish();
        }
        self.lanes.flush()
    }

    fn serve(&mut self, lane: usize, phase: &mut Phase) -> Result<bool> {
        self.lanes
            .receive(lane, phase.clock, |(due_ns, sequence), response, now_ns| {
                phase.progress_ns = now_ns;
                if response.head.code != response::SUCCESS {
                    phase.tally.count_refusal(response);
                    return Ok(());
                }
                let mut bytes = None;
                for record in Records::new(response.body) {
                    let record = record?;
                    self.payloads.verify(&record)?;
                    // A broker may add false matches, for the client to drop.
                    if record.property(properties::KEYS) == Some(&key_of(sequence)) {
                        bytes = Some(record.body.len() as u64);
                    }
                }
                ensure!(
                    bytes.is_some(),
                    "the look-up of message {sequence} gave only others"
                );
                (phase.tally.request_latency).saturating_record(now_ns - due_ns);
                phase.tally.count(1, bytes.unwrap_or(0));
                Ok(())
            })
    }

    fn has_room(&self) -> bool {
        self.lanes.has_room()
    }

    fn awaited(&self) -> Option<(u64, &'static str)> {
        Some((self.lanes.in_flight(), "look-ups unanswered")).filter(|&(count, _)| count > 0)
    }

    fn expected_growth(&self) -> Option<RangeInclusive<u64>> {
        None
    }
}
