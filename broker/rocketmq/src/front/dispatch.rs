//! Takes whole frames from a connection, sends each on its way, and writes the responses.

use std::time::Instant;

use ringmq_broker::{Context, GroupOffset, Refusal, Reply};
use ringmq_io::FileRange;
use ringmq_net::{Parsed, SendPath};
use ringmq_remoting::code::{request, response};
use ringmq_remoting::{Command, FrameError, Head, Scratch, frame_len};

use super::connection::{Call, Connection, Hold, MAX_FORWARDED, OVERLOAD_PATIENCE};
use crate::failure::Failure;
use crate::mail::{FromConnection, Job, Mail, Traffic, Weight};
use crate::requests::{Ask, OffsetQuestion, Plan, Planner, Then, YoungQueue, is_send};

/// Requests that wait for the log may hold this much for one connection, and for one core. Beyond
/// it the client is not read, so that TCP slows it down.
const MAX_CONNECTION_LOAD: usize = 4 << 20;
const MAX_CORE_LOAD: usize = 16 << 20;
/// What a call holds, apart from its records.
const CALL_LOAD: usize = 256;
/// Enough for some 70,000 waiting pulls of 32 messages each.
const MAX_RESERVED: usize = 128 << 20;
/// The weight of a job that may wait for long. These never stop the connection from being read.
const WAITING_WEIGHT: usize = 2 << 10;

pub(super) struct Dispatcher {
    planner: Planner,
    scratch: Scratch,
    load: usize,
    pub traffic: Traffic,
}

impl Dispatcher {
    pub fn new(planner: Planner) -> Self {
        Self {
            planner,
            scratch: Scratch::default(),
            load: 0,
            traffic: Traffic::default(),
        }
    }

    pub fn is_overloaded(&self, connection: &Connection) -> bool {
        connection.load >= MAX_CONNECTION_LOAD || self.load >= MAX_CORE_LOAD
    }

    /// Handles the whole frames in what the connection has kept and what has `arrived`.
    pub fn feed(&mut self, cx: &mut Context<Mail>, connection: &mut Connection, arrived: &[u8]) {
        let mut inbox = std::mem::take(&mut connection.inbox);
        inbox.feed(arrived, |bytes| {
            let mut consumed = 0;
            let wants = self
                .parse(cx, connection, bytes, &mut consumed)
                .unwrap_or_else(|error| {
                    tracing::warn!("closing the connection from {}: {error}", connection.client);
                    connection.end(cx);
                    None
                });
            connection.is_paused = wants.is_none();
            Parsed { consumed, wants }
        });
        connection.inbox = inbox;
    }

    /// Returns the length that the next frame is known to need, or `None` if it has to wait.
    fn parse(
        &mut self,
        cx: &mut Context<Mail>,
        connection: &mut Connection,
        bytes: &[u8],
        consumed: &mut usize,
    ) -> Result<Option<usize>, FrameError> {
        while connection.may_parse() {
            let rest = &bytes[*consumed..];
            let len = frame_len(rest)?.unwrap_or(size_of::<i32>());
            let Some(frame) = rest.get(..len) else {
                return Ok(Some(len));
            };
            self.handle(cx, connection, frame)?;
            if connection.hold.is_some() {
                break;
            }
            *consumed += len;
        }
        Ok(None)
    }

    /// Leaves the connection with a hold if the frame must be handled again later.
    fn handle(
        &mut self,
        cx: &mut Context<Mail>,
        connection: &mut Connection,
        frame: &[u8],
    ) -> Result<(), FrameError> {
        let (is_overloaded, now) = (self.is_overloaded(connection), cx.io.now().instant);
        let command = Command::decode(frame, &mut self.scratch)?;
        let head = command.head;
        connection.hold = None;
        if head.is_response() {
            // Some clients answer one-way requests too.
            if let Some(caller) = connection.callers.remove(&head.opaque) {
                let _ = caller.send(head.code);
            }
            return Ok(());
        }
        if head.code == request::RELAYED_BY_BROKER && head.is_one_way() {
            connection.relayed_in = Some(command.fields.required("epoch").unwrap_or(u32::MAX));
            return Ok(());
        }
        let plan = match connection.refusal.take() {
            Some(refusal) => Err(refusal),
            None if is_overloaded && writes_to_log(head) => {
                let since = *connection.overloaded_since.get_or_insert(now);
                if now < since + OVERLOAD_PATIENCE {
                    connection.hold = Some(Hold::Overload);
                    return Ok(());
                }
                Err(Failure::new(
                    response::SYSTEM_BUSY,
                    "the disk has not kept up for seconds; try again",
                ))
            }
            None if connection.reserved >= MAX_RESERVED && !writes_to_log(head) => {
                Err(Failure::new(
                    response::SYSTEM_BUSY,
                    "this connection has too many pulls open",
                ))
            }
            None => self.planner.plan(
                &command,
                connection.client,
                &mut connection.subscriptions,
                cx.io.now(),
            ),
        };
        let started = connection.overloaded_since.unwrap_or(now);
        if !is_overloaded {
            connection.overloaded_since = None;
        }
        match plan {
            Ok(Plan::Ask(_)) if connection.relayed_sends > 0 && is_send(head) => {
                connection.hold = Some(Hold::Relay)
            }
            Ok(Plan::Ask(ask)) => self.call(cx, connection, head, ask, started),
            Ok(Plan::Provide(need)) => {
                connection.hold = Some(Hold::Provision);
                connection.tell_control(cx, FromConnection::Need(need));
            }
            Ok(Plan::Forward | Plan::Relay)
                if response_weight(head) == WAITING_WEIGHT
                    && connection.forwarded >= MAX_FORWARDED / 4 * 3 =>
            {
                let remark = "this connection has too many POPs or replies open";
                self.fail(
                    connection,
                    head,
                    &Failure::new(response::SYSTEM_BUSY, remark),
                );
            }
            Ok(Plan::Forward) => {
                let job = Job::Request(frame.to_vec(), connection.client);
                connection.forward(cx, job, Weight(frame.len() + response_weight(head)));
            }
            Ok(Plan::Relay) => {
                connection.relayed_sends += usize::from(is_send(head));
                let job = Job::Relay(head, frame.to_vec(), connection.relayed_in);
                connection.forward(cx, job, Weight(frame.len() + response_weight(head)));
            }
            Ok(Plan::Nothing) if head.is_one_way() => {}
            Ok(Plan::Nothing) => (head.response(response::SUCCESS))
                .write(connection.outbox.bytes())
                .finish(),
            Err(failure) => self.fail(connection, head, &failure),
        }
        Ok(())
    }

    fn call(
        &mut self,
        cx: &mut Context<Mail>,
        connection: &mut Connection,
        head: Head,
        ask: Ask,
        started: Instant,
    ) {
        let Ask {
            shard,
            request,
            then,
            bytes,
        } = ask;
        let bytes = CALL_LOAD + bytes;
        if writes_to_log(head) {
            connection.load += bytes;
            self.load += bytes;
        } else {
            connection.reserved += bytes;
        }
        let key = connection.calls.insert(Call {
            head,
            shard,
            then,
            bytes,
            started,
        });
        cx.post.request(shard, connection.call_id(key), request);
    }

    pub fn answer(
        &mut self,
        cx: &mut Context<Mail>,
        connection: &mut Connection,
        key: usize,
        reply: Result<Reply, Refusal>,
    ) {
        let Call {
            head,
            then,
            bytes,
            started,
            ..
        } = connection.calls.remove(key);
        if writes_to_log(head) {
            connection.load -= bytes;
            self.load -= bytes;
        } else {
            connection.reserved -= bytes;
        }
        let reply = match (reply, &then) {
            (Err(refusal), _) => return self.fail(connection, head, &refusal.into()),
            (Ok(Reply::Pulled(pulled)), Then::Deliver(group)) if !pulled.passed.is_empty() => {
                let weight = Weight(pulled.passed.iter().map(FileRange::len).sum());
                let job = Job::Pull(head, group.clone(), Box::new(pulled));
                return connection.forward(cx, job, weight);
            }
            (
                Ok(Reply::GroupOffset(GroupOffset::NoneOnYoungQueue)),
                Then::TellOffset(OffsetQuestion::OfGroup(YoungQueue::UpTo(group))),
            ) => {
                return connection.forward(
                    cx,
                    Job::FirstOffset(head, group.clone()),
                    Weight(CALL_LOAD),
                );
            }
            (Ok(reply), _) => reply,
        };
        if let Then::Acknowledge(_) = then {
            let took = cx.io.now().instant - started;
            self.traffic.send_micros.record(took.as_micros() as u64);
        }
        if !head.is_one_way() {
            let runs = (self.planner).respond(head, &then, reply, connection.outbox.bytes());
            self.send_runs(connection, runs);
        }
    }

    pub fn send_runs(&mut self, connection: &mut Connection, runs: Vec<FileRange>) {
        connection.outbox.push_runs(runs, |path, len| match path {
            SendPath::Sendfile => self.traffic.sendfile_bytes += len as u64,
            SendPath::Copy => self.traffic.copied_bytes += len as u64,
        });
    }

    fn fail(&mut self, connection: &mut Connection, head: Head, failure: &Failure) {
        if is_send(head) {
            self.traffic.refused_sends += 1;
            // Its sender cannot be told. Ever fewer lines keep a flood of them out of the log.
            connection.lost_one_way += u64::from(head.is_one_way());
            if head.is_one_way() && connection.lost_one_way.is_power_of_two() {
                let (count, client) = (connection.lost_one_way, connection.client);
                tracing::warn!("refused one-way send number {count} from {client}: {failure}");
            }
        }
        failure.write(head, connection.outbox.bytes());
    }
}

fn writes_to_log(head: Head) -> bool {
    use request::{
        ACK_MESSAGE, CHANGE_MESSAGE_INVISIBLETIME, END_TRANSACTION, RECALL_MESSAGE,
        UPDATE_CONSUMER_OFFSET,
    };
    is_send(head)
        || matches!(
            head.code,
            UPDATE_CONSUMER_OFFSET
                | END_TRANSACTION
                | RECALL_MESSAGE
                | ACK_MESSAGE
                | CHANGE_MESSAGE_INVISIBLETIME
        )
}

/// What the control thread may hold for a request, beside its frame.
fn response_weight(head: Head) -> usize {
    match head.code {
        // Thousands of these may wait, and for something that the same connection has to bring.
        request::POP_MESSAGE | request::SEND_REPLY_MESSAGE | request::SEND_REPLY_MESSAGE_V2 => {
            WAITING_WEIGHT
        }
        // These come as often as messages do.
        request::CONSUMER_SEND_MSG_BACK | request::BATCH_ACK_MESSAGE => 512 << 10,
        _ if writes_to_log(head) => 16 << 10,
        _ => 4 << 20,
    }
}
