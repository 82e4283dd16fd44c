//! One core's Remoting connections. This file only deals events out to them.

mod connection;
mod dispatch;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ringmq_broker::{CallId, Catalog, Context, FrontEnd, Refusal, Reply};
use ringmq_io::{Completion, Output};
use slab::Slab;

use crate::mail::{ConnectionId, Mail, ToConnection, Traffic};
use crate::options::Options;
use crate::requests::Planner;
use connection::{Connection, Hold, SocketOp, split_call, split_token};
use dispatch::{Dispatcher, OVERLOAD_PATIENCE};

pub struct Front {
    connections: Slab<Connection>,
    adopted: u64,
    /// The connections that something has happened to in this turn.
    active: Vec<usize>,
    /// Those that wait for the log to catch up, longest first. They get a look in every turn.
    overloaded: VecDeque<usize>,
    dispatcher: Dispatcher,
    scratch: Vec<u8>,
}

impl Front {
    /// `random` must differ between cores and between starts.
    pub fn new(options: Arc<Options>, catalog: Arc<Catalog>, random: u64) -> Self {
        Self {
            connections: Slab::new(),
            adopted: 0,
            active: Vec::new(),
            overloaded: VecDeque::new(),
            dispatcher: Dispatcher::new(Planner::new(options, catalog, random)),
            scratch: Vec::new(),
        }
    }

    fn activate(&mut self, slot: usize) -> (&mut Connection, &mut Dispatcher) {
        let connection = &mut self.connections[slot];
        if !std::mem::replace(&mut connection.is_listed_as_active, true) {
            self.active.push(slot);
        }
        (connection, &mut self.dispatcher)
    }

    fn deliver(&mut self, id: ConnectionId, news: ToConnection) {
        let slot = id.slot as usize;
        if self
            .connections
            .get(slot)
            .is_none_or(|known| known.id != id)
        {
            return;
        }
        let (connection, _) = self.activate(slot);
        match news {
            ToConnection::Response(frame) => {
                connection.forwarded -= 1;
                connection.outbox.bytes().extend(frame);
            }
            ToConnection::Notice(frame) if connection.has_room_to_send() => {
                connection.outbox.bytes().extend(frame);
            }
            ToConnection::Notice(_) => {}
            ToConnection::Provided(result) => {
                (connection.hold, connection.refusal) = (None, result.err())
            }
            ToConnection::Subscribed(group, topics) => connection.subscriptions.set(group, topics),
        }
    }

    /// Gives waiting connections their turn, in order. Returns when the first runs out of patience.
    fn retry_overloaded(&mut self, now: Instant) -> Option<Instant> {
        let mut deadline = None;
        for _ in 0..self.overloaded.len() {
            let slot = self.overloaded.pop_front()?;
            let Some(connection) = self.connections.get_mut(slot) else {
                continue;
            };
            let since = connection
                .overloaded_since
                .filter(|_| connection.hold == Some(Hold::Overload));
            match since.map(|since| since + OVERLOAD_PATIENCE) {
                Some(due) if now < due && self.dispatcher.is_overloaded(connection) => {
                    deadline = ringmq_io::earliest(deadline, Some(due));
                    self.overloaded.push_back(slot);
                }
                _ => {
                    connection.is_listed_as_overloaded = false;
                    self.activate(slot);
                }
            }
        }
        deadline
    }
}

impl FrontEnd for Front {
    type Mail = Mail;

    fn on_completion(&mut self, cx: &mut Context<Mail>, completion: Completion) {
        let (slot, op) = split_token(completion.token);
        let (connection, dispatcher) = self.activate(slot);
        connection.completed(op);
        match (op, completion.result) {
            (SocketOp::Receive, Ok(Output::Received(received))) => {
                dispatcher.feed(cx, connection, &received);
                cx.io.recycle(received);
            }
            (SocketOp::Receive, _) => connection.end(cx),
            // If the socket has failed, the next send says so.
            (SocketOp::Writable, _) => {}
        }
    }

    fn on_reply(&mut self, cx: &mut Context<Mail>, call: CallId, reply: Result<Reply, Refusal>) {
        let (slot, key) = split_call(call);
        let (connection, dispatcher) = self.activate(slot);
        dispatcher.answer(connection, key, reply, cx.io.now().instant);
    }

    fn on_mail(&mut self, cx: &mut Context<Mail>, mail: Mail) {
        match mail {
            Mail::Adopt(socket, client) => {
                self.adopted += 1;
                let slot = self.connections.vacant_key();
                let id = ConnectionId {
                    core: cx.post.own(),
                    slot: slot as u32,
                    serial: self.adopted,
                };
                self.connections.insert(Connection::new(id, socket, client));
                self.activate(slot);
            }
            Mail::AskTraffic(asker) => {
                let connections = self.connections.len();
                let _ = asker.send(Traffic {
                    connections,
                    ..self.dispatcher.traffic.clone()
                });
            }
            Mail::ToConnection(id, news) => self.deliver(id, news),
            Mail::FromConnection(..) => unreachable!("only the control thread gets these"),
        }
    }

    fn end_turn(&mut self, cx: &mut Context<Mail>) -> Option<Instant> {
        let mut deadline = self.retry_overloaded(cx.io.now().instant);
        for slot in self.active.drain(..) {
            let connection = &mut self.connections[slot];
            connection.is_listed_as_active = false;
            connection.flush(cx, &mut self.scratch);
            // Frames that had to wait may go on now, and those refused are answered at once.
            while connection.is_paused && connection.may_parse() {
                self.dispatcher.feed(cx, connection, &[]);
                let had_no_room = !connection.has_room_to_send();
                connection.flush(cx, &mut self.scratch);
                if !had_no_room {
                    break;
                }
            }
            connection.receive(cx);
            if connection.hold == Some(Hold::Overload)
                && !std::mem::replace(&mut connection.is_listed_as_overloaded, true)
            {
                self.overloaded.push_back(slot);
                let due = connection
                    .overloaded_since
                    .map(|since| since + OVERLOAD_PATIENCE);
                deadline = ringmq_io::earliest(deadline, due);
            }
            if connection.wind_down(cx) {
                self.connections.remove(slot);
            }
        }
        deadline
    }
}
