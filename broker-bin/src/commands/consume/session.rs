//! One run's place in each queue.
//!
//! Invariant: everything wanted before a cursor's `next` has been printed, so committing `next`
//! never skips a message.

use std::ops::{ControlFlow, Range};

use anyhow::{Context, Result};
use ringmq_remoting::client::Queue;
use ringmq_remoting::message::Record;

use super::args::{ConsumeArgs, Start};
use super::batch::Stored;
use super::cluster::Cluster;
use super::line;
use crate::terminal::{self, Reader};

pub struct Cursor {
    pub queue: Queue,
    pub next: u64,
    /// Where the queue ended when it was first seen.
    pub backlog_end: u64,
    committed: Option<u64>,
}

pub struct Session<'a> {
    pub args: &'a ConsumeArgs,
    pub cluster: Cluster,
    /// Only ever appended to, so an index names a queue.
    pub cursors: Vec<Cursor>,
    pub printed: u64,
}

impl<'a> Session<'a> {
    pub fn new(args: &'a ConsumeArgs, cluster: Cluster) -> Self {
        Self {
            args,
            cluster,
            cursors: Vec::new(),
            printed: 0,
        }
    }

    /// Gives a cursor to each of `queues` that has none, and returns the new ones' indices.
    pub fn adopt(&mut self, queues: Vec<Queue>, start: Start) -> Result<Range<usize>> {
        let known = self.cursors.len();
        let (topic, group) = (&self.args.subscription.topic, &self.args.subscription.group);
        for queue in queues {
            let is_same = |cursor: &Cursor| {
                cursor.queue.id == queue.id && cursor.queue.broker_name == queue.broker_name
            };
            if self.cursors[..known].iter().any(is_same) {
                continue;
            }
            let cursor = self.cluster.ask(&queue, |broker| {
                let backlog_end = broker.max_offset(topic, queue.id)?;
                let committed = match group {
                    Some(group) => broker.query_offset(group, topic, queue.id)?,
                    None => None,
                };
                if group.is_some() && committed.is_none() {
                    // RocketMQ refuses a commit for a new group, but creates the group on a pull.
                    broker.pull(&self.args.subscription.pull(queue.id, backlog_end))?;
                }
                let next = match (committed, start) {
                    (Some(offset), _) => offset,
                    (None, Start::First) => broker.min_offset(topic, queue.id)?,
                    (None, Start::Last) => backlog_end,
                };
                Ok(Cursor {
                    queue: queue.clone(),
                    next,
                    backlog_end,
                    committed,
                })
            });
            self.cursors
                .push(cursor.with_context(|| format!("cannot read {topic}"))?);
        }
        Ok(known..self.cursors.len())
    }

    /// Prints the next message of a queue, and says whether more are wanted.
    pub fn print(&mut self, index: usize, message: &Stored) -> Result<ControlFlow<()>> {
        let cursor = &mut self.cursors[index];
        let (record, _) = Record::decode(&message.record)?;
        let line = if self.args.json {
            line::json(&record, &cursor.queue.broker_name)?
        } else {
            line::text(&record)
        };
        if terminal::print(line.as_bytes())? == Reader::Gone {
            return Ok(ControlFlow::Break(()));
        }
        cursor.next = message.queue_offset.saturating_add(1);
        self.printed += 1;
        let has_enough = self
            .args
            .count
            .is_some_and(|count| self.printed >= count.get());
        Ok(if has_enough {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    }

    /// Moves on once a whole batch is printed.
    pub fn finish_batch(&mut self, index: usize, next_offset: u64) -> Result<()> {
        self.cursors[index].next = next_offset;
        self.commit(index)
    }

    pub fn commit_all(&mut self) -> Result<()> {
        (0..self.cursors.len()).try_for_each(|index| self.commit(index))
    }

    fn commit(&mut self, index: usize) -> Result<()> {
        let Cursor {
            queue,
            next,
            committed,
            ..
        } = &mut self.cursors[index];
        let topic = &self.args.subscription.topic;
        if let Some(group) = &self.args.subscription.group
            && *committed != Some(*next)
        {
            self.cluster
                .ask(queue, |broker| {
                    broker.commit_offset(group, topic, queue.id, *next)
                })
                .with_context(|| format!("cannot commit the offset of {group}"))?;
            *committed = Some(*next);
        }
        Ok(())
    }
}
