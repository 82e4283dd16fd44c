//! Producers and consumers of all three hosts, and what they have been promised.

mod audit;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ringmq_broker::{
    CallId, Change, Filter, Pull, Pulled, Queue, Reply, Request, Topic, TopicSettings,
};
use ringmq_engine::{QueueId, QueueOffset, ReadLimit, RecordKind, ShardId};

use crate::machine::Answer;
use crate::message::{MessageId, parse_runs};
use crate::voters::HOSTS;
use crate::world::World;

const GROUP: &str = "readers";
const KIND: RecordKind = RecordKind(1);
const LONGEST_DELAY: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Clients {
    pub world: World,
    topics: BTreeMap<Arc<str>, Arc<Topic>>,
    queues: BTreeMap<QueueId, QueueModel>,
    pub sent: Vec<Sent>,
    open: BTreeMap<CallId, Asked>,
    calls: u64,
    /// The answer to the last [`Asked::Directly`].
    direct: Option<Answer>,
}

pub struct Sent {
    queue: QueueId,
    at: Duration,
    is_timer: bool,
    pub is_acknowledged: bool,
    /// Where it was acknowledged or read.
    pub offset: Option<QueueOffset>,
    /// How many messages had been sent when it was acknowledged. All later ones must follow it.
    precedes: usize,
}

struct QueueModel {
    queue: Queue,
    known: BTreeMap<QueueOffset, MessageId>,
    /// Commits only rise.
    committed: QueueOffset,
}

enum Asked {
    Topic(Arc<str>),
    Send(MessageId),
    Commit(QueueId, QueueOffset),
    Pull(QueueId),
    Directly,
}

impl Clients {
    /// With a whole group, and one topic.
    pub fn new(world: World) -> Self {
        let mut clients = Self {
            world,
            topics: BTreeMap::new(),
            queues: BTreeMap::new(),
            sent: Vec::new(),
            open: BTreeMap::new(),
            calls: 0,
            direct: None,
        };
        clients.until("the group is formed", |clients| clients.world.is_whole());
        clients.until("there is a topic", |clients| {
            clients.create_topic(clients.world.master(), "first".into());
            !clients.queues.is_empty()
        });
        clients
    }

    pub fn queues(&self) -> Vec<Queue> {
        self.queues.values().map(|model| model.queue).collect()
    }

    pub fn tick(&mut self) {
        self.world.tick();
        for host in 0..HOSTS {
            let answers = self.world.hosts[host]
                .running()
                .map(|process| std::mem::take(&mut process.answers));
            for (call, answer) in answers.into_iter().flatten() {
                let asked = self.open.remove(&call).expect("one answer to each call");
                self.take(host, asked, answer);
            }
        }
    }

    pub fn idle(&mut self, time: Duration) {
        let end = self.world.now + time;
        self.until("time passes", |clients| clients.world.now >= end);
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let end = self.world.now + PATIENCE;
        while !holds(self) {
            assert!(
                self.world.now < end,
                "it never comes true that {what}: {:?}",
                self.describe()
            );
            self.tick();
        }
    }

    fn describe(&mut self) -> impl std::fmt::Debug + use<> {
        let shards = self
            .world
            .hosts
            .each_mut()
            .map(|host| host.running().map(|process| process.look()));
        (self.world.voters.history.last().cloned(), shards)
    }

    fn ask(&mut self, host: usize, shard: ShardId, request: Request, asked: Asked) {
        // Requests reach a paused process too, and wait there.
        if let Some(process) = &mut self.world.hosts[host].process {
            self.calls += 1;
            self.open.insert(CallId(self.calls), asked);
            let core = self.calls as usize % process.machine.cores();
            process
                .machine
                .ask(core, shard, CallId(self.calls), request);
        }
    }

    /// Asks again until the answer is no refusal.
    fn call(&mut self, host: usize, shard: ShardId, request: impl Fn() -> Request) -> Reply {
        for _ in 0..1000 {
            self.ask(host, shard, request(), Asked::Directly);
            self.until("a call is answered", |clients| clients.direct.is_some());
            if let Some(Ok(reply)) = self.direct.take_if(|answer| answer.is_ok()) {
                return reply;
            }
            tracing::info!("host {host} answers {:?}", self.direct);
            self.direct = None;
        }
        panic!("host {host} refuses {:?}", request());
    }

    /// One random request, mostly to a broker that takes itself for the master.
    pub fn act(&mut self) {
        let World { random, hosts, .. } = &mut self.world;
        let masters = (0..HOSTS).filter(|&host| {
            hosts[host]
                .process
                .as_ref()
                .is_some_and(|process| process.presence.broker_id == Some(0))
        });
        let (any, kind) = (random.usize(..HOSTS), random.u8(..100));
        let master = random
            .choice(Vec::from_iter(masters))
            .filter(|_| kind % 10 > 0)
            .unwrap_or(any);
        let model = &self.queues[random.choice(self.queues.keys()).unwrap()];
        let (queue, end) = (
            model.queue,
            model.known.keys().last().map_or(0, |last| last.0 + 1),
        );
        let (delay, back) = (LONGEST_DELAY.mul_f64(random.f64()), random.u64(..5));
        match kind {
            0 => self.create_topic(master, format!("topic-{}", self.topics.len().min(4)).into()),
            1..8 => drop(self.send(master, queue, Some(delay))),
            8..15 => self.commit(master, queue, QueueOffset(end)),
            15..45 => self.ask(
                any,
                queue.shard,
                pull(queue.id, QueueOffset(end.saturating_sub(back)), delay),
                Asked::Pull(queue.id),
            ),
            _ => drop(self.send(master, queue, None)),
        }
    }

    pub fn create_topic(&mut self, host: usize, name: Arc<str>) {
        let settings = TopicSettings {
            read_queues: 3,
            write_queues: 3,
            permission: 6,
            ordered: false,
            system_flags: 0,
            attributes: BTreeMap::new(),
            holds_dead_letters: false,
        };
        self.ask(
            host,
            ShardId(0),
            Request::Change(Change::EnsureTopic(name.clone(), settings)),
            Asked::Topic(name),
        );
    }

    pub fn send(
        &mut self,
        host: usize,
        Queue { shard, id: queue }: Queue,
        delay: Option<Duration>,
    ) -> MessageId {
        let id = MessageId(self.sent.len());
        self.sent.push(Sent {
            queue,
            at: self.world.now,
            is_timer: delay.is_some(),
            is_acknowledged: false,
            offset: None,
            precedes: usize::MAX,
        });
        let record = id.record(self.world.random.usize(..=self.world.scenario.max_body));
        let request = match delay {
            Some(delay) => Request::Hold {
                queue,
                kind: KIND,
                record,
                due: self.world.hosts[host].sim.now().unix + delay,
            },
            None => Request::Append {
                queue,
                kind: KIND,
                records: [record].into(),
            },
        };
        self.ask(host, shard, request, Asked::Send(id));
        id
    }

    fn commit(&mut self, host: usize, queue: Queue, offset: QueueOffset) {
        let request = Request::CommitOffset {
            queue: queue.id,
            group: GROUP.into(),
            offset,
            awaited: true,
        };
        // Two commits on different cores could overtake each other.
        if !self
            .open
            .values()
            .any(|asked| matches!(asked, Asked::Commit(other, _) if *other == queue.id))
        {
            self.ask(host, queue.shard, request, Asked::Commit(queue.id, offset));
        }
    }

    fn take(&mut self, host: usize, asked: Asked, answer: Answer) {
        match (asked, answer) {
            (Asked::Directly, answer) => self.direct = Some(answer),
            (_, Err(_)) => self.world.count("refusals"),
            (Asked::Topic(name), Ok(_)) => {
                let topic = self.world.hosts[host]
                    .running()
                    .unwrap()
                    .machine
                    .catalog
                    .topic(&name)
                    .unwrap();
                assert_eq!(
                    *self.topics.entry(name).or_insert(topic.clone()),
                    topic,
                    "a topic has changed"
                );
                for queue in topic.queues() {
                    self.queues.entry(queue.id).or_insert(QueueModel {
                        queue,
                        known: BTreeMap::new(),
                        committed: QueueOffset(0),
                    });
                }
            }
            (Asked::Send(id), Ok(Reply::Appended(placements))) => {
                self.world.count("acknowledged messages");
                (self.sent[id.0].is_acknowledged, self.sent[id.0].precedes) =
                    (true, self.sent.len());
                if !self.sent[id.0].is_timer {
                    self.observe(self.sent[id.0].queue, placements[0].offset, id);
                }
            }
            (Asked::Commit(queue, offset), Ok(_)) => {
                let committed = &mut self.queues.get_mut(&queue).unwrap().committed;
                *committed = offset.max(*committed);
            }
            (Asked::Pull(queue), Ok(Reply::Pulled(pulled))) => drop(self.read(queue, &pulled)),
            (_, Ok(other)) => panic!("unexpected {other:?}"),
        }
    }

    fn read(&mut self, queue: QueueId, pulled: &Pulled) -> Vec<QueueOffset> {
        let messages = parse_runs(&pulled.runs).unwrap_or_default();
        messages
            .iter()
            .for_each(|&(offset, id)| self.observe(queue, offset, id));
        messages.into_iter().map(|(offset, _)| offset).collect()
    }

    fn observe(&mut self, queue: QueueId, offset: QueueOffset, id: MessageId) {
        let sent = &mut self.sent[id.0];
        assert_eq!(sent.queue, queue, "{id:?} is in the wrong queue");
        assert_eq!(
            *sent.offset.get_or_insert(offset),
            offset,
            "{id:?} is stored twice"
        );
        let known = *self
            .queues
            .get_mut(&queue)
            .unwrap()
            .known
            .entry(offset)
            .or_insert(id);
        assert_eq!(
            known, id,
            "offset {offset} of queue {queue} holds two messages"
        );
    }
}

fn pull(queue: QueueId, from: QueueOffset, patience: Duration) -> Request {
    let limit = ReadLimit {
        records: 64,
        bytes: 64 << 10,
    };
    let pull = Pull {
        queue,
        group: GROUP.into(),
        from,
        limit,
        filter: Filter::default(),
        rivals: None,
        patience,
        far_behind: None,
        commit: None,
    };
    Request::Pull(Box::new(pull))
}
