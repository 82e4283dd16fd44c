//! Consumes a backlog by POP, as a new group, and acknowledges each message as the Java client does.

use std::collections::VecDeque;
use std::net::TcpStream;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use ringmq_remoting::Command;
use ringmq_remoting::client::now_ms;
use ringmq_remoting::code::{request, response};
use ringmq_remoting::message::Records;

use super::lanes::Lanes;
use super::workload::{Phase, Workload};
use crate::options::Options;
use crate::payload::Payloads;
use crate::target::{GROUP, Target};

const POP_SIZE: u64 = 32;
const INVISIBLE_MS: u64 = 600_000;
/// POPs in flight. The rest of the room is for acknowledgements.
const POPS: u64 = 8;

pub struct Popper {
    lanes: Lanes<Step>,
    payloads: Payloads,
    topic: String,
    group: String,
    broker_name: String,
    /// The messages that no POP has been sent for.
    left: u64,
    /// What POPs have asked for and not got, and must ask for again.
    short: u64,
    pops: u64,
    unacknowledged: VecDeque<Receipt>,
}

enum Step {
    Pop { due_ns: u64, messages: u64 },
    Acknowledge { body_len: u64 },
}

struct Receipt {
    queue_id: u32,
    offset: u64,
    text: String,
    body_len: u64,
}

impl Popper {
    pub fn connect(target: &Target, options: &Options) -> Result<Self> {
        Ok(Self {
            left: target.backlog()?,
            lanes: Lanes::connect(target, options.connections, options.in_flight)?,
            payloads: Payloads::new(),
            topic: target.topic.clone(),
            group: format!("{GROUP}-{}", fastrand::u32(..)),
            broker_name: target.broker_name.clone(),
            short: 0,
            pops: 0,
            unacknowledged: VecDeque::new(),
        })
    }

    /// The due time and size of the next POP.
    fn next_pop(&mut self, phase: &mut Phase) -> Result<Option<(u64, u64)>> {
        let now_ns = phase.clock.now_ns();
        if self.short > 0 {
            let messages = self.short.min(POP_SIZE);
            self.short -= messages;
            return Ok(Some((now_ns, messages)));
        }
        let Some(ticket) = phase.schedule.take(now_ns, POP_SIZE) else {
            return Ok(None);
        };
        ensure!(
            ticket.messages <= self.left,
            "the backlog is used up; lower --count or --duration"
        );
        self.left -= ticket.messages;
        Ok(Some((ticket.due_ns, ticket.messages)))
    }
}

fn receipts(popped: &Command, payloads: &Payloads, broker_name: &str) -> Result<Vec<Receipt>> {
    let time: i64 = popped.fields.required("popTime")?;
    let revive_queue: i32 = popped.fields.required("reviveQid")?;
    let mut first = None;
    let receipt = |record: Result<_, _>| {
        let record: ringmq_remoting::message::Record = record?;
        payloads.verify(&record)?;
        ensure!(record.reconsume_times == 0, "a message came twice");
        let (queue_id, offset) = (record.queue_id, record.queue_offset);
        first = first
            .filter(|&(queue, _)| queue == queue_id)
            .or(Some((queue_id, offset)));
        let start = first.map_or(offset, |(_, start)| start);
        Ok(Receipt {
            queue_id,
            offset,
            text: format!(
                "{start} {time} {INVISIBLE_MS} {revive_queue} 0 {broker_name} {queue_id} {offset}"
            ),
            body_len: record.body.len() as u64,
        })
    };
    Records::new(popped.body).map(receipt).collect()
}

impl Workload for Popper {
    fn sockets(&self) -> impl Iterator<Item = &TcpStream> {
        self.lanes.sockets()
    }

    fn issue(&mut self, phase: &mut Phase) -> Result<()> {
        while self.lanes.has_room() {
            if let Some(receipt) = self.unacknowledged.pop_front() {
                let body_len = receipt.body_len;
                (self
                    .lanes
                    .begin(Step::Acknowledge { body_len })
                    .queue(request::ACK_MESSAGE)
                    .1)
                    .field("consumerGroup", self.group.as_str())
                    .field("topic", self.topic.as_str())
                    .field("queueId", receipt.queue_id)
                    .field("extraInfo", receipt.text.as_str())
                    .field("offset", receipt.offset)
                    .finish();
            } else if self.pops < POPS
                && let Some((due_ns, messages)) = self.next_pop(phase)?
            {
                self.pops += 1;
                (self
                    .lanes
                    .begin(Step::Pop { due_ns, messages })
                    .queue(request::POP_MESSAGE)
                    .1)
                    .field("consumerGroup", self.group.as_str())
                    .field("topic", self.topic.as_str())
                    .field("queueId", -1)
                    .field("maxMsgNums", messages)
                    .field("invisibleTime", INVISIBLE_MS)
                    .field("pollTime", 0)
                    .field("bornTime", now_ms())
                    .field("initMode", 0)
                    .finish();
            } else {
                break;
            }
        }
        self.lanes.flush()
    }

    fn serve(&mut self, lane: usize, phase: &mut Phase) -> Result<bool> {
        self.lanes
            .receive(lane, phase.clock, |step, response, now_ns| {
                let code = response.head.code;
                match step {
                    Step::Acknowledge { body_len } if code == response::SUCCESS => {
                        phase.progress_ns = now_ns;
                        phase.tally.count(1, body_len);
                    }
                    Step::Acknowledge { .. } => phase.tally.count_refusal(response),
                    Step::Pop {
                        due_ns,
                        mut messages,
                    } => {
                        self.pops -= 1;
                        if code == response::SUCCESS {
                            let receipts = receipts(response, &self.payloads, &self.broker_name)?;
                            messages = messages.saturating_sub(receipts.len() as u64);
                            self.unacknowledged.extend(receipts);
                            (phase.tally.request_latency).saturating_record(now_ns - due_ns);
                        } else if ![response::PULL_NOT_FOUND, response::POLLING_TIMEOUT]
                            .contains(&code)
                        {
                            phase.tally.count_refusal(response);
                        }
                        self.short += messages;
                    }
                }
                Ok(())
            })
    }

    fn has_room(&self) -> bool {
        self.lanes.has_room() && self.pops < POPS
    }

    fn awaited(&self) -> Option<(u64, &'static str)> {
        let count = self.lanes.in_flight() + self.short + self.unacknowledged.len() as u64;
        (count > 0).then_some((count, "requests and messages outstanding"))
    }

    fn expected_growth(&self) -> Option<RangeInclusive<u64>> {
        None
    }
}
