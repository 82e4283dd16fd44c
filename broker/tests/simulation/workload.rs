//! The clients: random requests, and what their answers tell the model.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use ringmq_broker::{
    CallId, Change, Filter, GroupOffset, Pull, PullStatus, Pulled, Query, Queue, Refusal, Reply,
    Request, TopicSettings,
};
use ringmq_engine::{
    QueueId, QueueOffset, ReadError, ReadLimit, RecordKind, ShardId, TagHash, WriteError,
};
use ringmq_io::FileRange;
use ringmq_io::sim::Sim;

use crate::machine::{Answer, Crashed, Machine};
use crate::message::{self, MessageId, TAGS};
use crate::model::{FICKLE_GROUP, Model, SLOW_GROUP, Sent, Standing};
use crate::scenario::{MAX_AGE, Scenario};

/// The longest that any request may take on a disk that works.
const CALL_PATIENCE: Duration = Duration::from_secs(120);
const REINDEX_PATIENCE: u32 = 1000;

enum Asked {
    Topic(Arc<str>),
    Append(QueueId, Range<usize>),
    Pull(QueueId, QueueOffset, Option<TagHash>),
    /// The number of commits up to this one, if it is awaited.
    Commit(QueueId, &'static str, Option<usize>),
    /// The number of commits that had been acknowledged when it was asked.
    GroupOffset(QueueId, &'static str, usize),
    /// [`Workload::call`] waits for it.
    Call,
    Then(Box<Sequel>),
}

type Sequel = dyn FnOnce(&mut Workload, Answer);

/// The clients of one life of the process.
pub struct Workload<'a> {
    pub machine: Machine,
    pub model: &'a mut Model,
    pub scenario: &'a Scenario,
    pub sim: &'a Sim,
    pub random: &'a mut Rng,
    pub life: u32,
    pub acknowledged: u64,
    pub refused_as_full: u64,
    asked: BTreeMap<u64, Asked>,
    calls: u64,
    answer: Option<Answer>,
}

pub fn pull(
    queue: QueueId,
    from: QueueOffset,
    records: usize,
    tag: Option<TagHash>,
    patience: Duration,
) -> Request {
    Request::Pull(Box::new(Pull {
        queue,
        group: FICKLE_GROUP.into(),
        from,
        limit: ReadLimit {
            records,
            bytes: 16 << 10,
        },
        // The same selection, either from the index or from the bytes.
        filter: match tag {
            Some(tag) if records.is_multiple_of(2) => {
                Filter::by_content(100, move |record| message::parse(record)[0].1.tag() == tag)
            }
            tag => Filter::by_tags(tag),
        },
        rivals: None,
        far_behind: None,
        patience,
        commit: None,
    }))
}

impl<'a> Workload<'a> {
    pub fn new(
        machine: Machine,
        model: &'a mut Model,
        scenario: &'a Scenario,
        sim: &'a Sim,
        random: &'a mut Rng,
        life: u32,
    ) -> Self {
        let (asked, answer) = (BTreeMap::new(), None);
        let (calls, acknowledged, refused_as_full) = (0, 0, 0);
        Self {
            machine,
            model,
            scenario,
            sim,
            random,
            life,
            acknowledged,
            refused_as_full,
            asked,
            calls,
            answer,
        }
    }

    fn ask(&mut self, core: usize, shard: ShardId, request: Request, asked: Asked) {
        self.calls += 1;
        self.asked.insert(self.calls, asked);
        self.machine.ask(core, shard, CallId(self.calls), request);
    }

    pub fn call(&mut self, shard: ShardId, request: Request) -> Result<Answer, Crashed> {
        let core = usize::from(shard.0) % self.machine.cores();
        self.ask(core, shard, request, Asked::Call);
        self.run_until("an answer", |this| this.answer.is_some())?;
        Ok(self.answer.take().unwrap())
    }

    pub fn ask_then(
        &mut self,
        core: usize,
        shard: ShardId,
        request: Request,
        then: impl FnOnce(&mut Workload, Answer) + 'static,
    ) {
        self.ask(core, shard, request, Asked::Then(Box::new(then)));
    }

    /// The disk must be sound.
    pub fn call_when_indexed(&mut self, shard: ShardId, request: impl Fn() -> Request) -> Answer {
        for _ in 0..REINDEX_PATIENCE {
            match self.call(shard, request()).unwrap() {
                Err(Refusal::Read(ReadError::Reindexing)) => {
                    self.idle(Duration::from_millis(100)).unwrap()
                }
                answer => return answer,
            }
        }
        panic!("the index is never rebuilt");
    }

    pub fn bounds(&mut self, queue: Queue) -> Range<QueueOffset> {
        match self.call_when_indexed(queue.shard, || Request::Query(queue.id, Query::Bounds)) {
            Ok(Reply::Bounds(bounds)) => bounds,
            other => panic!("{other:?} answers a query for bounds"),
        }
    }

    pub fn drain(&mut self) -> Result<(), Crashed> {
        self.run_until("every answer", |this| this.asked.is_empty())
    }

    pub fn idle(&mut self, time: Duration) -> Result<(), Crashed> {
        let end = self.sim.now().instant + time;
        while self.sim.now().instant < end {
            self.turn_all(time / 40)?;
        }
        Ok(())
    }

    fn run_until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) -> Result<(), Crashed> {
        let start = self.sim.now().instant;
        while !is_done(self) {
            let waited = self.sim.now().instant - start;
            assert!(waited < CALL_PATIENCE, "waited in vain for {what}");
            self.turn_all(
                (waited / 8).clamp(Duration::from_micros(50), Duration::from_millis(50)),
            )?;
        }
        Ok(())
    }

    fn turn_all(&mut self, patience: Duration) -> Result<(), Crashed> {
        (0..self.machine.cores()).try_for_each(|core| self.turn(core, patience))
    }

    pub fn turn(&mut self, core: usize, patience: Duration) -> Result<(), Crashed> {
        for (CallId(call), answer) in self.machine.turn(core, patience)? {
            let asked = self
                .asked
                .remove(&call)
                .expect("a request was answered twice");
            self.learn(asked, answer);
        }
        Ok(())
    }

    /// Makes one random request.
    pub fn act(&mut self) {
        let core = self.random.usize(..self.machine.cores());
        let action = self.random.u8(..if self.scenario.holds_and_lends {
            140
        } else {
            100
        });
        match self.random.choice(self.model.all_queues()) {
            Some(queue) if action >= 120 => self.hold(core, queue),
            Some(_) if action >= 112 => self.settle_any(core),
            Some(queue) if action >= 100 => self.borrow(queue),
            Some(queue) if action < 30 => self.send(core, queue, 1),
            Some(queue) if action < 60 => {
                let count = self.random.usize(1..=self.scenario.max_batch);
                self.send(core, queue, count);
            }
            Some(queue) if action < 80 => self.pull(core, queue),
            Some(queue) if action < 94 => {
                let group = [SLOW_GROUP, FICKLE_GROUP][self.random.usize(..2)];
                self.commit(queue, group);
            }
            Some(queue) if action < 98 => {
                let floor = self.model.queue(queue.id).groups[FICKLE_GROUP].acknowledged;
                let request = Request::Query(queue.id, Query::GroupOffset(FICKLE_GROUP.into()));
                self.ask(
                    core,
                    queue.shard,
                    request,
                    Asked::GroupOffset(queue.id, FICKLE_GROUP, floor),
                );
            }
            _ => self.set_topic(core),
        }
    }

    fn set_topic(&mut self, core: usize) {
        let name: Arc<str> = format!("topic-{}", self.random.u8(..3)).into();
        let queues = self.random.u32(1..=3);
        let settings = TopicSettings {
            read_queues: queues,
            write_queues: queues,
            permission: 6,
            ordered: false,
            system_flags: 0,
            attributes: BTreeMap::new(),
            holds_dead_letters: &*name == "topic-2",
        };
        let request = Request::Change(Change::SetTopic(name.clone(), settings));
        self.ask(core, ShardId(0), request, Asked::Topic(name));
    }

    /// `None` if the queue takes none yet.
    pub fn new_messages(
        &mut self,
        core: usize,
        queue: Queue,
        count: usize,
    ) -> Option<Range<usize>> {
        if self.model.queue(queue.id).groups[SLOW_GROUP].acknowledged == 0 {
            self.commit(queue, SLOW_GROUP);
            return None;
        }
        let ids = self.model.sent.len()..self.model.sent.len() + count;
        self.model.sent.extend(ids.clone().map(|id| Sent {
            queue: queue.id,
            sender: (self.life, core),
            time: self.sim.now().unix,
            follows_in_batch: id > ids.start,
            was_refused: false,
            offset: None,
            hold: None,
            was_given_back: false,
            said: Standing::default(),
            promised: Standing::default(),
        }));
        Some(ids)
    }

    pub fn send(&mut self, core: usize, queue: Queue, count: usize) {
        let Some(ids) = self.new_messages(core, queue, count) else {
            return;
        };
        let records = ids
            .clone()
            .map(|id| MessageId(id).record(self.random.usize(..self.scenario.max_body)));
        let request = Request::Append {
            queue: queue.id,
            kind: RecordKind(1),
            records: records.collect(),
        };
        self.ask(core, queue.shard, request, Asked::Append(queue.id, ids));
    }

    fn pull(&mut self, core: usize, queue: Queue) {
        let end = self.model.queue(queue.id).end();
        let from = if self.random.bool() {
            end
        } else {
            QueueOffset(self.random.u64(..=end.0))
        };
        let tag = self.random.bool().then(|| TagHash(self.random.u32(..TAGS)));
        let patience = Duration::from_millis(self.random.u64(..50));
        let request = pull(queue.id, from, self.random.usize(1..40), tag, patience);
        self.ask(core, queue.shard, request, Asked::Pull(queue.id, from, tag));
    }

    /// All of a queue's commits come from one core, so that they have an order.
    fn commit(&mut self, queue: Queue, group: &'static str) {
        let known = self.model.queue(queue.id);
        let (end, commits) = (known.end(), known.groups.get_mut(group).unwrap());
        let least = commits.offsets.last().filter(|_| group == SLOW_GROUP);
        let offset = QueueOffset(
            self.random
                .u64(least.map_or(0, |least| least.0.min(end.0))..=end.0),
        );
        commits.offsets.push(offset);
        let awaited = self.random.u8(..3) > 0;
        let asked = Asked::Commit(queue.id, group, awaited.then_some(commits.offsets.len()));
        let request = Request::CommitOffset {
            queue: queue.id,
            group: group.into(),
            offset,
            awaited,
        };
        self.ask(0, queue.shard, request, asked);
    }

    fn learn(&mut self, asked: Asked, answer: Answer) {
        match (asked, answer) {
            (Asked::Call, answer) => self.answer = Some(answer),
            (Asked::Topic(name), Ok(Reply::Done)) => {
                self.model
                    .add_topic(self.machine.catalog.topic(&name).expect("a new topic"));
            }
            (Asked::Append(queue, ids), Ok(Reply::Appended(placements))) => {
                assert_eq!(placements.len(), ids.len());
                self.acknowledged += ids.len() as u64;
                for (placement, id) in placements.iter().zip(ids) {
                    self.model.observe(queue, placement.offset, MessageId(id));
                }
            }
            (Asked::Append(_, ids), refusal) => self.learn_refusal(ids, refusal),
            (Asked::Then(then), answer) => then(self, answer),
            (Asked::Pull(queue, from, tag), Ok(Reply::Pulled(pulled))) => {
                self.check_pull(queue, from, tag, &pulled)
            }
            (Asked::Commit(queue, group, count), Ok(Reply::Done)) => {
                let commits = self.model.queue(queue).groups.get_mut(group).unwrap();
                commits.acknowledged = commits.acknowledged.max(count.unwrap_or(0));
            }
            (Asked::GroupOffset(queue, group, floor), Ok(Reply::GroupOffset(found))) => {
                let is_allowed =
                    self.model.queue(queue).groups[group].allows(floor, committed(found));
                assert!(is_allowed, "{group} is at {found:?} in queue {queue}");
            }
            // The audit after the next start shows whether a refusal hid a loss.
            (_, Err(_)) => {}
            (_, Ok(reply)) => panic!("{reply:?} answers another request"),
        }
    }

    pub fn learn_refusal(&mut self, ids: Range<usize>, answer: Answer) {
        if let Refusal::Write(WriteError::Full(_)) = answer.expect_err("an answer to a send") {
            self.refused_as_full += 1;
            for sent in &mut self.model.sent[ids] {
                assert_eq!(sent.offset, None, "a refused message was pulled");
                sent.was_refused = true;
            }
        }
    }

    /// `None` if the test has emptied the cache while the answer was on its way.
    pub fn observe_runs(
        &mut self,
        queue: QueueId,
        runs: &[FileRange],
    ) -> Option<Vec<(QueueOffset, MessageId)>> {
        let messages = message::parse_runs(runs)?;
        for &(offset, id) in &messages {
            self.model.observe(queue, offset, id);
        }
        Some(messages)
    }

    pub fn check_pull(
        &mut self,
        queue: QueueId,
        from: QueueOffset,
        tag: Option<TagHash>,
        pulled: &Pulled,
    ) {
        self.check_deletions(queue, pulled.bounds.start);
        if pulled.status == PullStatus::Moved {
            return assert!(from < pulled.bounds.start, "queue {queue} has lost its end");
        }
        let Some(messages) = self.observe_runs(queue, &pulled.runs) else {
            return;
        };
        assert_eq!(messages.is_empty(), pulled.status != PullStatus::Found);
        assert!(
            tag.is_some() || messages.len() as u64 == pulled.next - from,
            "a pull skipped"
        );
        let passed = self.model.queue(queue).known.range(from..pulled.next);
        let wanted = passed.filter(|(_, id)| tag.is_none_or(|tag| tag == id.tag()));
        assert_eq!(
            messages,
            wanted
                .map(|(&offset, &id)| (offset, id))
                .collect::<Vec<_>>()
        );
    }

    /// Checks that retention had the right to delete all before `start`.
    pub fn check_deletions(&self, queue: QueueId, start: QueueOffset) {
        let (known, rules) = (&self.model.queues[&queue], &self.scenario.config.retention);
        let is_roomy = !self.scenario.is_tight();
        if let Some((_, id)) = known.known.range(..start.min(known.promised)).next_back()
            && (is_roomy || rules.forced_ratio.is_none())
        {
            let age = Duration::from_millis(self.sim.now().unix.0 - self.model.sent[id.0].time.0);
            assert!(age >= MAX_AGE, "{id:?} was deleted at the age of {age:?}");
        }
        if is_roomy && rules.keep_needed {
            let consumed = known.groups[SLOW_GROUP].offsets.iter().max();
            assert!(
                start <= consumed.copied().unwrap_or_default(),
                "queue {queue} lost unconsumed messages"
            );
            let mut dead_letters = self
                .model
                .topics
                .values()
                .filter(|t| t.settings.holds_dead_letters);
            let is_dead = dead_letters.any(|topic| topic.queues().any(|dead| dead.id == queue));
            assert!(!is_dead || start.0 == 0, "queue {queue} lost dead letters");
        }
    }
}

pub fn committed(offset: GroupOffset) -> Option<QueueOffset> {
    match offset {
        GroupOffset::Committed(offset) => Some(offset),
        GroupOffset::NoneOnYoungQueue | GroupOffset::None => None,
    }
}
