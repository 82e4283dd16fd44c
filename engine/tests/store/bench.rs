//! A store, its machine, and calls that wait for it.

use std::cell::Cell;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use ringmq_engine::{
    Config, DataFolder, Found, KeyHash, LookUp, Metadata, OpenError, Placement, QueueId,
    QueueOffset, ReadError, ReadLimit, Record, RecordKind, RetentionPolicy, ShardId, Status, Store,
    Survey, TagHash, Ticket, Tuning, Unread, WriteError, survey,
};
use ringmq_io::Io;
use ringmq_io::sim::{Crash, Sim, SimIo};

pub const ROOT: &str = "/data";
pub const SEGMENT: u64 = 8192;
pub const A: QueueId = QueueId(1);
pub const B: QueueId = QueueId(2);
/// Messages that have keys get so many in turn.
pub const KEYS: u64 = 100;

pub fn small_config() -> Config {
    Config {
        segment_size: SEGMENT,
        scrub_rate: 0,
        tuning: Tuning {
            first_segment_size: SEGMENT,
            least_segment_size: SEGMENT,
            pages_per_file: 4,
            pages_per_write: 1,
            checkpoint_distance: SEGMENT,
            ..Tuning::default()
        },
        ..Config::default()
    }
}

/// What the message at `offset` holds, in any queue.
pub fn body(offset: u64) -> Vec<u8> {
    format!("{offset:>200}").into_bytes()
}

pub fn number_in(bytes: &[u8]) -> u64 {
    let number = str::from_utf8(bytes).unwrap().trim_start().parse().unwrap();
    assert_eq!(bytes, body(number));
    number
}

pub fn record(offset: u64, has_key: bool) -> Record {
    Record {
        tag: TagHash(0),
        keys: has_key
            .then_some(KeyHash(offset % KEYS))
            .into_iter()
            .collect(),
        bytes: body(offset)[..].into(),
    }
}

/// Queue [`A`] is needed from some offset on.
#[derive(Default)]
pub struct Policy {
    pub needed: Cell<Option<u64>>,
    pub is_night: Cell<bool>,
}

impl RetentionPolicy for Policy {
    fn is_cleaning_time(&self, _: ringmq_io::UnixMillis) -> bool {
        self.is_night.get()
    }

    fn first_needed(&self, _: &Metadata, queue: QueueId) -> Option<QueueOffset> {
        self.needed.get().filter(|_| queue == A).map(QueueOffset)
    }
}

pub struct Bench {
    pub sim: Sim,
    pub io: SimIo,
    pub store: Store,
    pub config: Config,
    pub policy: Rc<Policy>,
    pub gives_keys: bool,
}

impl Bench {
    pub fn new(config: Config) -> Self {
        Self::open(Sim::new(1), config, Rc::default()).unwrap()
    }

    pub fn open(sim: Sim, config: Config, policy: Rc<Policy>) -> Result<Self, OpenError> {
        let mut io = sim.driver();
        let folder = DataFolder::open(&mut io, Path::new(ROOT), 1, &config)?;
        let store = Store::open(&mut io, folder, ShardId(0), config.clone(), policy.clone())?;
        Ok(Self {
            sim,
            io,
            store,
            config,
            policy,
            gives_keys: false,
        })
    }

    /// Crashes, lets `meddle` at the files, and opens them again.
    pub fn try_restart(self, crash: Crash, meddle: impl FnOnce(&Sim)) -> Result<Self, OpenError> {
        let Self {
            sim,
            store,
            config,
            policy,
            ..
        } = self;
        sim.crash(crash);
        drop(store);
        meddle(&sim);
        Self::open(sim, config, policy)
    }

    /// The same, after the store has come to rest.
    pub fn restart(mut self, meddle: impl FnOnce(&Sim)) -> Self {
        self.idle(Duration::from_secs(2));
        self.try_restart(Crash::PowerCut, meddle).unwrap()
    }

    pub fn run_until<T>(&mut self, mut found: impl FnMut(&mut Store) -> Option<T>) -> T {
        let give_up = self.sim.now().instant + Duration::from_hours(1);
        let found = self.store.run_until(&mut self.io, |store| {
            assert!(self.sim.now().instant < give_up, "waited in vain");
            found(store)
        });
        found.unwrap()
    }

    pub fn idle(&mut self, time: Duration) {
        let end = self.sim.now().instant + time;
        let sim = self.sim.clone();
        self.run_until(|_| (sim.now().instant >= end).then_some(()));
    }

    pub fn outcome(&mut self, ticket: &Ticket) -> Result<Vec<Placement>, WriteError> {
        let commit = self.run_until(|store| {
            std::iter::from_fn(|| store.next_commit()).find(|c| c.covers(ticket))
        });
        commit.outcome(ticket).map(<[_]>::to_vec)
    }

    /// Appends `count` messages to a queue in one frame.
    pub fn append(&mut self, queue: QueueId, count: u64) -> Result<Vec<Placement>, WriteError> {
        let first = self.store.bounds(queue).end.0;
        let records: Vec<_> = (first..first + count)
            .map(|offset| record(offset, self.gives_keys))
            .collect();
        let ticket = self
            .store
            .append(queue, RecordKind(1), records, self.io.now().instant)?;
        self.outcome(&ticket)
    }

    /// Appends `count` messages to a queue, a few to a frame.
    pub fn fill(&mut self, queue: QueueId, count: u64) -> Vec<Placement> {
        let frames = (0..count)
            .step_by(4)
            .map(|done| self.append(queue, (count - done).min(4)).unwrap());
        frames.flatten().collect()
    }

    pub fn look_up(&mut self, asked: LookUp) -> Found {
        self.store.look_up(&self.io, asked, 0);
        self.run_until(|store| store.next_found()).1.unwrap()
    }

    pub fn put(&mut self, key: &str, value: &str) -> Result<(), WriteError> {
        self.store
            .put(key.as_bytes(), value.as_bytes(), self.io.now().instant)?;
        self.commit_changes()
    }

    pub fn commit_changes(&mut self) -> Result<(), WriteError> {
        let ticket = self.store.hurry(self.io.now().instant).unwrap();
        self.outcome(&ticket).map(drop)
    }

    pub fn get(&self, key: &str) -> Option<String> {
        let metadata = self.store.metadata();
        metadata
            .get(key.as_bytes())
            .map(|value| String::from_utf8(value.into()).unwrap())
    }

    /// Reads up to ten messages, checks their bodies, and gives their numbers and where to go on.
    pub fn read(&mut self, queue: QueueId, from: u64) -> Result<(Vec<u64>, u64), ReadError> {
        let limit = ReadLimit {
            records: 10,
            bytes: 1 << 20,
        };
        let records = loop {
            match self.store.read(queue, QueueOffset(from), limit, &()) {
                Ok(records) => break records,
                Err(Unread::Error(error)) => return Err(error),
                Err(Unread::Cold(cold)) => self.store.warm(&self.io, cold, 0),
            }
            self.run_until(|store| store.next_warmed()).1?;
        };
        let bytes = records.runs.iter().flat_map(|run| run.read(<[u8]>::to_vec));
        Ok((
            bytes
                .collect::<Vec<_>>()
                .chunks(body(0).len())
                .map(number_in)
                .collect(),
            records.next.0,
        ))
    }

    /// Reads a whole queue, and gives the offsets that are reported as damaged.
    pub fn unreadable(&mut self, queue: QueueId) -> Vec<u64> {
        let (
            Range {
                start: mut next,
                end,
            },
            mut damaged,
        ) = (self.bounds(queue), Vec::new());
        while next < end {
            match self.read(queue, next) {
                Ok((numbers, after)) => {
                    assert_eq!(numbers, Vec::from_iter(next..after));
                    next = after;
                }
                Err(ReadError::Reindexing) => self.idle(Duration::from_secs(1)),
                Err(ReadError::Damaged { .. }) => {
                    damaged.push(next);
                    next += 1;
                }
            }
        }
        damaged
    }

    pub fn bounds(&self, queue: QueueId) -> Range<u64> {
        let bounds = self.store.bounds(queue);
        bounds.start.0..bounds.end.0
    }

    pub fn status(&self) -> Status {
        self.store.status(self.io.now().instant)
    }

    pub fn damaged_segments(&self) -> Vec<PathBuf> {
        let damage = self.status().damage.into_iter();
        damage
            .map(|(segment, _)| Path::new(ROOT).join(segment))
            .collect()
    }

    pub fn survey(&self) -> Survey {
        let mut io = self.sim.driver();
        let folder = DataFolder::find(&mut io, Path::new(ROOT)).unwrap();
        survey(&mut io, &folder, ShardId(0), |_| {}).unwrap()
    }
}

/// The segment that holds a log position, and the position's index in it.
pub fn locate(position: u64) -> (PathBuf, usize) {
    let name = format!("commitlog/0/{:020}", position / SEGMENT * SEGMENT);
    (Path::new(ROOT).join(name), (position % SEGMENT) as usize)
}

pub fn flip(sim: &Sim, position: u64) {
    let (segment, byte) = locate(position);
    sim.alter(&segment, |bytes| bytes[byte] ^= 4);
}

pub fn erase_derived_files(sim: &Sim) {
    sim.erase(&Path::new(ROOT).join("consumequeue"));
}

/// Every file with its bytes.
pub fn all_files(sim: &Sim) -> Vec<(PathBuf, Vec<u8>)> {
    let files = sim.files(Path::new(ROOT)).into_iter();
    files
        .map(|file| (file.clone(), sim.content(&file)))
        .collect()
}
