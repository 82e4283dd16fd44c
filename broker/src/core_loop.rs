//! The loop that each core runs: reap completions, parse, hand requests to their shards, commit,
//! and write each connection's responses together.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use ringmq_engine::{Config, DataFolder, OpenError, ShardId, Store};
use ringmq_io::{Completion, Io, earliest};

use crate::catalog::Catalog;
use crate::catalog::registrar::Registrar;
use crate::post::{Mail, Post, RETRY_MAIL};
use crate::request::{CallId, Refusal, Replies, Reply};
use crate::retention::{CleaningHours, Policy};
use crate::shard::Shard;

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

/// What all cores start from.
#[derive(Clone)]
pub struct Setup {
    pub folder: Arc<DataFolder>,
    pub catalog: Arc<Catalog>,
    pub store: Config,
    pub cleaning_hours: CleaningHours,
}

pub struct Core<F: FrontEnd> {
    pub front: F,
    post: Post<F::Mail>,
    /// Every so-manieth of all shards, for as many cores as there are.
    shards: Vec<Shard>,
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
        let Setup {
            folder, catalog, ..
        } = setup;
        let policy = Rc::new(Policy {
            hours: setup.cleaning_hours.clone(),
            catalog: catalog.clone(),
        });
        let mut shards = Vec::new();
        for id in folder.shards().filter(|&id| post.core_of(id) == post.own()) {
            let store = Store::open(io, folder.clone(), id, setup.store.clone(), policy.clone())?;
            let placed_on = folder.shards().len().min(post.cores());
            let registrar = (id == ShardId(0)).then(|| Registrar::new(catalog.clone(), placed_on));
            shards.push(Shard::new(
                store,
                catalog.clone(),
                registrar,
                io.now().instant,
            ));
        }
        post.mailbox.wake_with(io.waker());
        Ok(Self {
            front,
            post,
            shards,
            deadline: Some(io.now().instant),
            stopped: false,
            completions: Vec::new(),
            mail: Vec::new(),
            replies: Vec::new(),
        })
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
                shard => self.shards[shard as usize / cores].complete(completion),
            }
        }
        self.deliver_mail(io);
        self.deadline = None;
        for shard in &mut self.shards {
            self.deadline = earliest(self.deadline, shard.advance(io, &mut self.replies));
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
                    match self.shards.get_mut(usize::from(id.0) / cx.post.cores()) {
                        Some(shard) => shard.handle(cx.io, caller, request, &mut self.replies),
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
