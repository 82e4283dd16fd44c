//! The loop that each core runs: reap completions, parse, hand requests to their shards, commit,
//! and write each connection's responses together.

use std::io;
use std::rc::Rc;
use std::time::Instant;

use ringmq_engine::OpenError;
use ringmq_io::{Completion, Io, earliest};

use crate::post::{Mail, Post, RETRY_MAIL};
use crate::request::{CallId, Refusal, Replies, Reply};
use crate::seat::Seat;
use crate::setup::Setup;

/// The owner in the tokens of a front end's operations. Shards use their numbers.
pub const FRONT_END: u32 = 1 << 16;

/// A protocol's side of one core.
pub trait FrontEnd {
    type Mail;

    fn on_completion(&mut self, cx: &mut Context<Self::Mail>, completion: Completion);

    fn on_reply(
        &mut self,
        cx: &mut Context<Self::Mail>,
        call: CallId,
        reply: Result<Reply, Refusal>,
    );

    fn on_mail(&mut self, cx: &mut Context<Self::Mail>, mail: Self::Mail);

    /// Sends what this turn has produced, and returns when it needs another at the latest.
    fn end_turn(&mut self, cx: &mut Context<Self::Mail>) -> Option<Instant>;
}

pub struct Context<'a, M> {
    pub io: &'a mut dyn Io,
    pub post: &'a mut Post<M>,
}

pub struct Core<F: FrontEnd> {
    pub front: F,
    post: Post<F::Mail>,
    /// Every so-manieth of all shards, for as many cores as there are.
    seats: Vec<Seat>,
    setup: Rc<Setup>,
    deadline: Option<Instant>,
    stopped: bool,
    completions: Vec<Completion>,
    mail: Vec<Mail<F::Mail>>,
    replies: Replies,
}

impl<F: FrontEnd> Core<F> {
    /// Recovers this core's shards. No core may serve before all have opened: until then the
    /// catalog is not whole.
    pub fn open(
        io: &mut dyn Io,
        setup: &Setup,
        post: Post<F::Mail>,
        front: F,
    ) -> Result<Self, OpenError> {
        post.mailbox.wake_with(io.waker());
        let mut core = Self {
            front,
            post,
            seats: Vec::new(),
            setup: Rc::new(setup.clone()),
            deadline: Some(io.now().instant),
            stopped: false,
            completions: Vec::new(),
            mail: Vec::new(),
            replies: Vec::new(),
        };
        add_seats(&mut core.seats, &core.setup, &core.post);
        core.seats.iter_mut().try_for_each(|seat| seat.open(io))?;
        Ok(core)
    }

    /// Serves until the control thread says to stop.
    pub fn run(&mut self, io: &mut dyn Io) -> io::Result<()> {
        while !self.stopped {
            self.turn(io)?;
        }
        // Replies that other cores sent before the order to stop may have come after it.
        self.deadline = Some(io.now().instant);
        self.turn(io)
    }

    pub fn turn(&mut self, io: &mut dyn Io) -> io::Result<()> {
        let has_mail = !self.post.mailbox.may_sleep();
        let deadline = if has_mail {
            Some(io.now().instant)
        } else {
            self.deadline
        };
        io.wait(deadline, &mut self.completions)?;

        let cores = self.post.cores();
        for completion in self.completions.drain(..) {
            match completion.token.owner {
                FRONT_END => {
                    let post = &mut self.post;
                    self.front
                        .on_completion(&mut Context { io, post }, completion);
                }
                shard => self.seats[shard as usize / cores].complete(completion, io.now().instant),
            }
        }
        self.deliver_mail(io);
        self.deadline = None;
        for seat in &mut self.seats {
            self.deadline = earliest(self.deadline, seat.advance(io, &mut self.replies));
        }

        let cx = &mut Context {
            io,
            post: &mut self.post,
        };
        for (caller, reply) in self.replies.drain(..) {
            if caller.peer == cx.post.own() {
                self.front.on_reply(cx, caller.call, reply);
            } else {
                (cx.post.mailbox).send(caller.peer, Mail::Reply(caller.call, reply));
            }
        }
        // Before the sockets, so that other cores work while this one sends.
        cx.post.mailbox.flush();
        self.deadline = earliest(self.deadline, self.front.end_turn(cx));
        if !cx.post.mailbox.flush() {
            self.deadline = earliest(self.deadline, Some(io.now().instant + RETRY_MAIL));
        }
        Ok(())
    }

    fn deliver_mail(&mut self, io: &mut dyn Io) {
        self.post.mailbox.receive(&mut self.mail);
        let cx = &mut Context {
            io,
            post: &mut self.post,
        };
        for mail in self.mail.drain(..) {
            match mail {
                Mail::Request(id, caller, request) => {
                    let index = usize::from(id.0) / cx.post.cores();
                    if index >= self.seats.len() {
                        add_seats(&mut self.seats, &self.setup, cx.post);
                    }
                    match self.seats.get_mut(index) {
                        Some(seat) => seat.handle(cx.io, caller, request, &mut self.replies),
                        None => self.replies.push((caller, Err(Refusal::NoSuchShard(id)))),
                    }
                }
                Mail::Reply(call, reply) => self.front.on_reply(cx, call, reply),
                Mail::Front(mail) => self.front.on_mail(cx, mail),
                Mail::Stop => self.stopped = true,
            }
        }
    }
}

/// Gives each of the folder's shards that belongs on this core a seat, if it has none.
fn add_seats<M>(seats: &mut Vec<Seat>, setup: &Rc<Setup>, post: &Post<M>) {
    let own = (setup.folder.shards()).filter(|&id| post.core_of(id) == post.own());
    seats.extend(
        own.skip(seats.len())
            .map(|id| Seat::unused(id, setup.clone(), post.cores())),
    );
}
