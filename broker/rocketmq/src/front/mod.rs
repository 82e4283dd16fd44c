//! One core's Remoting connections. This file only deals events out to them.

mod connection;
mod dispatch;

use std::sync::Arc;
use std::time::Instant;

use ringmq_broker::{CallId, Catalog, Context, FrontEnd, Refusal, Reply};
use ringmq_io::{Completion, Output};
use slab::Slab;

use crate::mail::{ConnectionId, Mail, ToConnection, Traffic};
use crate::options::Options;
use crate::requests::Planner;
use connection::{Connection, SocketOp, split_call, split_token};
use dispatch::Dispatcher;

pub struct Front {
    connections: Slab<Connection>,
    adopted: u64,
    /// The connections that something has happened to in this turn.
    active: Vec<usize>,
    /// Those that wait for the log to catch up. They get a look in every turn.
    overloaded: Vec<usize>,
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
            overloaded: Vec::new(),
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

    fn deliver(&mut self, cx: &mut Context<Mail>, id: ConnectionId, news: ToConnection) {
        let slot = id.slot as usize;
        if self
            .connections
            .get(slot)
            .is_none_or(|known| known.id != id)
        {
            return;
        }
        let (connection, dispatcher) = self.activate(slot);
        match news {
            ToConnection::Response(pieces, weight) => {
                connection.forwarded -= weight.0;
                for piece in pieces {
                    connection.outbox.bytes().extend(piece.bytes);
                    dispatcher.send_runs(connection, piece.runs);
                }
            }
            ToConnection::RelayedSendEnded => connection.relayed_sends -= 1,
            ToConnection::Call(head, frame, caller) => connection.call(head, frame, caller),
            ToConnection::Contested(group, contests) => {
                connection.subscriptions.set_contests(group, contests);
                // Those that wait know nothing of it.
                connection.abandon_pulls(cx);
            }
            ToConnection::Notice(frame) if connection.has_room_to_send() => {
                connection.outbox.bytes().extend(frame);
            }
            ToConnection::Notice(_) => {}
            ToConnection::Provided(result) => {
                (connection.hold, connection.refusal) = (None, result.err())
            }
            ToConnection::Subscribed(group, membership) => {
                connection.subscriptions.set(group, membership)
            }
        }
    }

    /// Lets the connections that wait for the log go on, ahead of all others and the longest waiter
    /// first, so that busy producers cannot starve one.
    fn retry_overloaded(&mut self, cx: &mut Context<Mail>) {
        let mut waiting = std::mem::take(&mut self.overloaded);
        waiting.retain(|&slot| self.connections.contains(slot));
        waiting.sort_by_key(|&slot| (self.connections[slot].overloaded_since, slot));
        waiting.dedup();
        for slot in waiting {
            let connection = &self.connections[slot];
            match connection.patience_ends() {
                Some(end)
                    if cx.io.now().instant < end && self.dispatcher.is_overloaded(connection) =>
                {
                    self.overloaded.push(slot);
                }
                Some(_) => {
                    let (connection, dispatcher) = self.activate(slot);
                    dispatcher.feed(cx, connection, &[]);
                }
                None => {}
            }
        }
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
            (SocketOp::Send, Ok(_)) => {}
            (SocketOp::Send, Err(_)) => connection.stop_sending(cx),
        }
    }

    fn on_reply(&mut self, cx: &mut Context<Mail>, call: CallId, reply: Result<Reply, Refusal>) {
        let (slot, key) = split_call(call);
        let (connection, dispatcher) = self.activate(slot);
        dispatcher.answer(cx, connection, key, reply);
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
            Mail::ToConnection(id, news) => self.deliver(cx, id, news),
            Mail::FromConnection(..) => unreachable!("only the control thread gets these"),
        }
    }

    fn end_turn(&mut self, cx: &mut Context<Mail>) -> Option<Instant> {
        self.retry_overloaded(cx);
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
            if connection.patience_ends().is_some() {
                self.overloaded.push(slot);
            }
            if connection.wind_down(cx) {
                self.connections.remove(slot);
            }
        }
        let waiting = self
            .overloaded
            .iter()
            .filter_map(|&slot| self.connections.get(slot));
        waiting.filter_map(Connection::patience_ends).min()
    }
}
