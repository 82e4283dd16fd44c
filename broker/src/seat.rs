//! A shard's place on its core, which outlasts the shard: for each new role its store is opened again.
//!
//! So no chore and no ledger ever changes sides, and all that follows from a log that has lost its
//! tail is rebuilt by the same recovery as after a kill.

use std::rc::Rc;
use std::time::Instant;

use ringmq_engine::{Config, OpenError, Opening, Role, ShardId, Store};
use ringmq_io::{Completion, Io};

use crate::catalog::registrar::Registrar;
use crate::request::{Caller, Condition, Order, Refusal, Replies, Reply, Request};
use crate::setup::Setup;
use crate::shard::Shard;

pub(crate) struct Seat {
    id: ShardId,
    setup: Rc<Setup>,
    cores: usize,
    state: State,
}

enum State {
    Unused,
    Opening(Box<Opening>),
    Open(Box<Shard>),
}

impl Seat {
    pub fn unused(id: ShardId, setup: Rc<Setup>, cores: usize) -> Self {
        Self {
            id,
            setup,
            cores,
            state: State::Unused,
        }
    }

    /// Waits for the disk.
    pub fn open(&mut self, io: &mut dyn Io) -> Result<(), OpenError> {
        let Setup { folder, store, .. } = &*self.setup;
        let store = Store::open(
            io,
            folder.clone(),
            self.id,
            store.clone(),
            self.setup.policy(),
        )?;
        self.take_in(store, io.now().instant);
        Ok(())
    }

    fn take_in(&mut self, store: Store, now: Instant) {
        let Setup {
            folder, catalog, ..
        } = &*self.setup;
        let placed_on = folder.shards().len().min(self.cores);
        let registrar = (self.id == ShardId(0)).then(|| Registrar::new(catalog.clone(), placed_on));
        self.state = State::Open(Box::new(Shard::new(store, catalog.clone(), registrar, now)));
    }

    pub fn complete(&mut self, completion: Completion, now: Instant) {
        match &mut self.state {
            State::Open(shard) => shard.store().complete(completion),
            State::Opening(opening) => opening.complete(completion, now),
            State::Unused => unreachable!("nothing was submitted"),
        }
    }

    pub fn handle(
        &mut self,
        io: &mut dyn Io,
        caller: Caller,
        request: Request,
        replies: &mut Replies,
    ) {
        let reply = match (request, &mut self.state) {
            (Request::Steer(order), _) => {
                self.obey(io, order, replies);
                Ok(Reply::Condition(self.condition(io.now().instant)))
            }
            (request, State::Open(shard)) => return shard.handle(io, caller, request, replies),
            (Request::Abandon, _) => return,
            // Recovery can be stopped anywhere.
            (Request::Close, _) => Ok(Reply::Done),
            _ => Err(Refusal::NotReady),
        };
        replies.push((caller, reply));
    }

    fn obey(&mut self, io: &mut dyn Io, order: Order, replies: &mut Replies) {
        let State::Open(shard) = &mut self.state else {
            if let (State::Unused, Order::Become(role)) = (&self.state, order) {
                let config = Config {
                    role,
                    ..self.setup.store.clone()
                };
                let opening = Opening::new(
                    io,
                    self.setup.folder.clone(),
                    self.id,
                    config,
                    self.setup.policy(),
                );
                self.state = State::Opening(Box::new(opening));
            }
            return;
        };
        let store = shard.store();
        match order {
            Order::Become(role) if role != store.role() && store.may_reopen() => {
                self.reopen(io, role, replies)
            }
            Order::Nothing | Order::Become(_) => {}
            Order::AddShards(total) => store.add_shards(io, total),
            Order::Require { replicas, is_open } => {
                store.require(replicas);
                shard.is_shut = !is_open && matches!(shard.store().role(), Role::Elected(_));
            }
            Order::ShipTo(replica, socket) => store.ship_to(io, replica, socket),
            Order::Follow(source, socket) => store.follow(io, source, socket),
            Order::Unfollow => store.unfollow(),
        }
    }

    fn reopen(&mut self, io: &mut dyn Io, role: Role, replies: &mut Replies) {
        self.state = match std::mem::replace(&mut self.state, State::Unused) {
            State::Open(shard) => {
                State::Opening(Box::new(shard.dissolve(replies).reopen(io, role)))
            }
            same => same,
        };
    }

    fn condition(&mut self, now: Instant) -> Condition {
        match &mut self.state {
            State::Unused => Condition::Unused,
            State::Opening(opening) => Condition::Opening {
                waited: opening.waited(now),
                trouble: opening.trouble(),
            },
            State::Open(shard) => Condition::Open(shard.store().standing(now)),
        }
    }

    /// Does all that is due, and returns when it must be called again at the latest.
    pub fn advance(&mut self, io: &mut dyn Io, replies: &mut Replies) -> Option<Instant> {
        match &mut self.state {
            State::Unused => return None,
            State::Opening(opening) => match opening.advance(io) {
                Ok(store) => self.take_in(store, io.now().instant),
                Err(deadline) => return deadline,
            },
            State::Open(shard) => {
                let (deadline, store) = (shard.advance(io, replies), shard.store());
                if !(store.must_reopen() && store.may_reopen()) {
                    return deadline;
                }
                let role = store.role();
                self.reopen(io, role, replies);
            }
        }
        self.advance(io, replies)
    }
}
