//! The control thread's way to the cores, as `async` calls.

use std::ops::Range;
use std::sync::Arc;
use std::task::Wake;

use ringmq_engine::{DataFolder, Found, LookUp, QueueId, QueueOffset, ShardId, WriteError};
use ringmq_net::Peer;
use slab::Slab;
use tokio::sync::{Notify, mpsc, oneshot};

use crate::post::{Mail, Post, RETRY_MAIL};
use crate::request::{CallId, Change, Condition, Order, Refusal, Reply, Request, ShardReport};

type Answer = Result<Reply, Refusal>;

enum Outgoing<M> {
    Request(ShardId, Request, oneshot::Sender<Answer>),
    Mail(Peer, Mail<M>),
}

pub struct Link<M> {
    outgoing: mpsc::UnboundedSender<Outgoing<M>>,
    cores: usize,
    folder: Arc<DataFolder>,
}

impl<M> Clone for Link<M> {
    fn clone(&self) -> Self {
        Self {
            outgoing: self.outgoing.clone(),
            folder: self.folder.clone(),
            ..*self
        }
    }
}

/// Lets a core wake a task of the control thread.
#[derive(Default)]
pub struct Bell(pub Notify);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

impl<M> Link<M> {
    /// Also gives the front end's mail from the cores, and the task that carries everything.
    pub fn new(
        post: Post<M>,
        folder: Arc<DataFolder>,
    ) -> (Self, mpsc::UnboundedReceiver<M>, impl Future<Output = ()>) {
        let (outgoing, to_cores) = mpsc::unbounded_channel();
        let (from_cores, incoming) = mpsc::unbounded_channel();
        let cores = post.cores();
        let link = Self {
            outgoing,
            cores,
            folder,
        };
        (link, incoming, carry(post, to_cores, from_cores))
    }

    pub fn cores(&self) -> impl ExactSizeIterator<Item = Peer> + use<M> {
        (0..self.cores as u16).map(Peer)
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> + use<M> {
        self.folder.shards()
    }

    pub fn send(&self, to: Peer, mail: M) {
        // Fails only once the carrying task is gone, with the whole process.
        let _ = self.outgoing.send(Outgoing::Mail(to, Mail::Front(mail)));
    }

    /// The request leaves now, not when the answer is first awaited.
    pub fn ask(&self, shard: ShardId, request: Request) -> impl Future<Output = Answer> + use<M> {
        let (sender, answer) = oneshot::channel();
        let _ = self
            .outgoing
            .send(Outgoing::Request(shard, request, sender));
        async { answer.await.unwrap_or(Err(WriteError::Closing.into())) }
    }

    pub async fn change(&self, change: Change) -> Result<(), Refusal> {
        self.ask(ShardId(0), Request::Change(change))
            .await
            .map(drop)
    }

    pub async fn report(&self, shard: ShardId) -> Result<ShardReport, Refusal> {
        match self.ask(shard, Request::Report).await? {
            Reply::Report(report) => Ok(*report),
            other => unreachable!("{other:?} answers a request for a report"),
        }
    }

    /// Like [`Link::ask`], it leaves now.
    pub fn look_up(
        &self,
        shard: ShardId,
        asked: LookUp,
    ) -> impl Future<Output = Result<Found, Refusal>> + use<M> {
        let answer = self.ask(shard, Request::LookUp(asked));
        async {
            match answer.await? {
                Reply::Found(found) => Ok(found),
                other => unreachable!("{other:?} answers a look-up"),
            }
        }
    }

    /// Like [`Link::ask`], it leaves now.
    pub fn steer(
        &self,
        shard: ShardId,
        order: Order,
    ) -> impl Future<Output = Result<Condition, Refusal>> + use<M> {
        let answer = self.ask(shard, Request::Steer(order));
        async {
            match answer.await? {
                Reply::Condition(condition) => Ok(condition),
                other => unreachable!("{other:?} answers an order"),
            }
        }
    }

    /// Every queue that has had a message, with its bounds.
    pub async fn queues(&self) -> Result<Vec<(QueueId, Range<QueueOffset>)>, Refusal> {
        let mut queues = Vec::new();
        for shard in self.shards() {
            let mut next = Some(0);
            while let Some(cursor) = next.take()
                && let Reply::Queues(listing) = self.ask(shard, Request::ListQueues(cursor)).await?
            {
                queues.extend(listing.items);
                next = listing.next;
            }
        }
        Ok(queues)
    }

    /// Every committed offset, with its queue and group.
    pub async fn offsets(&self) -> Result<Vec<(QueueId, String, QueueOffset)>, Refusal> {
        let mut offsets = Vec::new();
        for shard in self.shards() {
            let mut next = Some(Vec::new());
            while let Some(cursor) = next.take()
                && let Reply::Offsets(listing) =
                    self.ask(shard, Request::ListOffsets(cursor)).await?
            {
                offsets.extend(listing.items);
                next = listing.next;
            }
        }
        Ok(offsets)
    }

    /// Makes all that the shards have accepted durable, and then tells the cores to stop.
    pub async fn shut_down(&self) -> Result<(), Refusal> {
        let closing: Vec<_> = self.shards().map(|s| self.ask(s, Request::Close)).collect();
        let mut result = Ok(());
        for closed in closing {
            result = result.and(closed.await.map(drop));
        }
        for core in self.cores() {
            let _ = self.outgoing.send(Outgoing::Mail(core, Mail::Stop));
        }
        result
    }
}

async fn carry<M>(
    mut post: Post<M>,
    mut to_cores: mpsc::UnboundedReceiver<Outgoing<M>>,
    from_cores: mpsc::UnboundedSender<M>,
) {
    let bell = Arc::<Bell>::default();
    post.mailbox.wake_with(bell.clone().into());
    let (mut calls, mut outgoing, mut incoming) = (Slab::new(), Vec::new(), Vec::new());
    loop {
        let all_left = post.mailbox.flush();
        if !post.mailbox.may_sleep() {
            bell.0.notify_one();
        }
        tokio::select! {
            count = to_cores.recv_many(&mut outgoing, usize::MAX) => if count == 0 { return },
            () = bell.0.notified() => {}
            () = tokio::time::sleep(RETRY_MAIL), if !all_left => {}
        }
        for next in outgoing.drain(..) {
            match next {
                Outgoing::Request(shard, request, answer) => {
                    post.request(shard, CallId(calls.insert(answer) as u64), request);
                }
                Outgoing::Mail(to, mail) => post.mailbox.send(to, mail),
            }
        }
        post.mailbox.receive(&mut incoming);
        for mail in incoming.drain(..) {
            match mail {
                Mail::Reply(call, reply) => drop(calls.remove(call.0 as usize).send(reply)),
                Mail::Front(mail) => drop(from_cores.send(mail)),
                Mail::Request(..) | Mail::Stop => unreachable!("only cores get these"),
            }
        }
        // Steady mail must not keep the thread's other tasks from running.
        tokio::task::coop::consume_budget().await;
    }
}
