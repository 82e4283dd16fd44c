//! The simulated kernel: it takes operations, and carries each out some time later.

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::faults::{Crash, Faults, Struck};
use super::inode::WriteBack;
use super::tree::{Map, Node, Open, Tree, lock};
use super::wire;
use crate::{Completion, DirEntry, File, FileRange, Mapping, Op, Output, Space, Token};

const EIO: i32 = 5;
/// A read error comes at most once in so many reads.
const READS_BETWEEN_ERRORS: u64 = 4;

pub(super) struct World {
    pub random: Rng,
    pub elapsed: Duration,
    pub clock_error: Duration,
    pub tree: Tree,
    pub faults: Faults,
    pub struck: Struck,
    /// Counts crashes. A driver from before the last one is dead.
    pub boot: u64,
    /// Strikes when this many operations have been submitted.
    pub planned_crash: Option<(u64, Crash)>,
    /// By when they complete, and then by order of submission.
    in_flight: BTreeMap<(Duration, u64), InFlight>,
    on_sockets: Vec<(usize, Token, Op)>,
    /// By driver.
    pub completed: Vec<Vec<Completion>>,
    sound_reads: u64,
}

struct InFlight {
    driver: usize,
    token: Token,
    op: Op,
    covers: Covers,
}

/// A sync covers only what had completed when it was submitted.
enum Covers {
    Nothing,
    File(WriteBack),
    Folder(PathBuf, u64),
}

fn opened(file: &File) -> Arc<Open> {
    file.0.clone().downcast().expect("an open file")
}

fn mapped(range: &FileRange) -> &Open {
    let map: &dyn Any = &*range.mapped;
    &map.downcast_ref::<Map>().expect("a simulated map").0
}

fn strike(random: &mut Rng, chance: f64, count: &mut u64) -> io::Result<()> {
    if chance > 0.0 && random.f64() < chance {
        *count += 1;
        return Err(io::Error::from_raw_os_error(EIO));
    }
    Ok(())
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            elapsed: Duration::ZERO,
            clock_error: Duration::ZERO,
            tree: Tree::new(),
            faults: Faults::default(),
            struck: Struck::default(),
            boot: 0,
            planned_crash: None,
            in_flight: BTreeMap::new(),
            on_sockets: Vec::new(),
            completed: Vec::new(),
            sound_reads: 0,
        }
    }

    pub fn submit(&mut self, driver: usize, token: Token, op: Op) {
        if wire::is_on_socket(&op) {
            self.on_sockets.push((driver, token, op));
            return self.serve_sockets();
        }
        let covers = match &op {
            Op::Sync(file) => match file.0.downcast_ref::<PathBuf>() {
                Some(folder) => Covers::Folder(folder.clone(), self.tree.changes),
                None => Covers::File(lock(&opened(file).0).begin_sync(0..usize::MAX / 2)),
            },
            _ => Covers::Nothing,
        };
        self.struck.fetches += u64::from(matches!(op, Op::Prefetch(_) | Op::Warm(_)));
        self.struck.writebacks += u64::from(matches!(op, Op::StartWriteback { .. }));
        let mut due = self.elapsed + self.faults.latency.mul_f64(self.random.f64().powi(3));
        if matches!(op, Op::Sync(_) | Op::Write { sync: true, .. })
            && strike(
                &mut self.random,
                self.faults.sync_hang,
                &mut self.struck.hangs,
            )
            .is_err()
        {
            due += self.faults.hang;
        }
        self.struck.operations += 1;
        let in_flight = InFlight {
            driver,
            token,
            op,
            covers,
        };
        self.in_flight
            .insert((due, self.struck.operations), in_flight);
        if let Some((_, crash)) =
            (self.planned_crash).filter(|&(at, _)| at <= self.struck.operations)
        {
            self.crash(crash);
        }
    }

    pub fn serve_sockets(&mut self) {
        self.on_sockets.retain_mut(|(driver, token, op)| {
            let done = wire::attempt(op).map(|result| Completion {
                token: *token,
                result,
            });
            done.map(|done| self.completed[*driver].push(done))
                .is_none()
        });
    }

    /// Lets time pass until the next operation completes, but no later than `limit`.
    pub fn run_until(&mut self, limit: Duration) {
        let next = self.in_flight.keys().next().map(|&(due, _)| due);
        self.elapsed = self.elapsed.max(next.unwrap_or(limit).min(limit));
        while let Some(entry) = self
            .in_flight
            .first_entry()
            .filter(|e| e.key().0 <= self.elapsed)
        {
            let InFlight {
                driver,
                token,
                op,
                covers,
            } = entry.remove();
            let result = self.carry_out(op, covers);
            self.completed[driver].push(Completion { token, result });
        }
    }

    /// What was in flight has happened, has not, or has in part.
    pub fn crash(&mut self, crash: Crash) {
        for InFlight { op, covers, .. } in std::mem::take(&mut self.in_flight).into_values() {
            match (op, self.random.u8(..3)) {
                (op, 0) => drop(self.carry_out(op, covers)),
                (
                    Op::Write {
                        file, at, pieces, ..
                    },
                    1,
                ) => {
                    let bytes = pieces.concat();
                    let bytes = &bytes[..self.random.usize(..=bytes.len())];
                    drop(self.write(&file, at as usize, bytes, false));
                }
                _ => {}
            }
        }
        self.on_sockets.clear();
        self.completed.clear();
        self.planned_crash = None;
        self.boot += 1;
        match crash {
            Crash::Kill => self.struck.kills += 1,
            Crash::PowerCut => {
                self.struck.power_cuts += 1;
                let kept = [0.0, 0.5, 0.9, 0.98][self.random.usize(..4)];
                self.tree.lose_power(kept, &mut self.random);
            }
        }
    }

    fn carry_out(&mut self, op: Op, covers: Covers) -> io::Result<Output> {
        if let Op::Create(_)
        | Op::Allocate { .. }
        | Op::Rename { .. }
        | Op::Remove(_)
        | Op::MakeFolder(_) = op
        {
            strike(
                &mut self.random,
                self.faults.name_error,
                &mut self.struck.name_errors,
            )?;
        }
        let tree = &mut self.tree;
        match op {
            // A power cut already keeps any of the dirty sectors.
            Op::Nothing | Op::Prefetch(_) | Op::StartWriteback { .. } => {}
            Op::Receive(_) | Op::Writable(_) | Op::Fill(..) | Op::Send(..) | Op::ShutDown(_) => {
                return Err(ErrorKind::Unsupported.into());
            }
            Op::Open(path) => return Ok(Output::File(File(tree.open(&path)?))),
            Op::OpenFolder(path) => {
                return tree.node(&path).map(|_| Output::File(File(Arc::new(path))));
            }
            Op::Create(path) => {
                tree.change(vec![(path.clone(), Some(Node::File(Arc::default())))])?;
                return Ok(Output::File(File(tree.open(&path)?)));
            }
            Op::Allocate { file, size } => self.grow(&file, size as usize)?,
            Op::Map { file, size } => {
                let mapped = Arc::new(Map(opened(&file)));
                return Ok(Output::Mapping(Mapping { mapped, size }));
            }
            Op::Write {
                file,
                at,
                pieces,
                sync,
            } => {
                let bytes = pieces.concat();
                let bytes = &bytes[..self.shorten(bytes.len())];
                self.write(&file, at as usize, bytes, sync)?;
                return Ok(Output::Count(bytes.len() as u64));
            }
            Op::Read { file, at, len } => {
                let (file, len) = (opened(&file), self.shorten(len));
                let size = lock(&file.0).cache.len();
                let range = size.min(at as usize)..size.min(at as usize + len);
                self.load(&file, range.clone())?;
                return Ok(Output::Bytes(lock(&file.0).cache[range].to_vec()));
            }
            Op::Warm(range) => self.load(
                mapped(&range),
                range.at as usize..range.at as usize + range.len,
            )?,
            Op::Sync(file) => self.sync(&file, covers)?,
            Op::Rename { from, to } => {
                let node = tree.node(&from)?;
                tree.change(vec![(from, None), (to, Some(node))])?;
            }
            Op::Remove(path) => tree
                .inode(&path)
                .and_then(|_| tree.change(vec![(path, None)]))?,
            Op::Discard { file, at, len } => {
                let file = opened(&file);
                let mut inode = lock(&file.0);
                let range =
                    inode.cache.len().min(at as usize)..inode.cache.len().min((at + len) as usize);
                inode.discarded += range.len();
                inode.alter(|bytes| bytes[range.clone()].fill(0));
            }
            Op::Space(path) => {
                let used = tree.node(&path).map(|_| tree.used())?;
                let free = self.faults.capacity.saturating_sub(used);
                return Ok(Output::Space(Space { used, free }));
            }
            Op::MakeFolder(path) if tree.node(&path).is_ok() => {
                return Err(ErrorKind::AlreadyExists.into());
            }
            Op::MakeFolder(path) => tree.change(vec![(path, Some(Node::Folder))])?,
            Op::List(folder) => {
                tree.node(&folder)?;
                let children = tree
                    .names
                    .keys()
                    .filter(|path| path.parent() == Some(&folder));
                let entries = children.map(|path| DirEntry {
                    name: path
                        .file_name()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into(),
                    size: tree
                        .inode(path)
                        .map_or(0, |inode| lock(&inode).cache.len() as u64),
                });
                return Ok(Output::Entries(entries.collect()));
            }
            Op::DataEnd(file) => return Ok(Output::Count(lock(&opened(&file).0).data_end as u64)),
        }
        Ok(Output::Done)
    }

    fn shorten(&mut self, len: usize) -> usize {
        match strike(
            &mut self.random,
            self.faults.short_transfer,
            &mut self.struck.short_transfers,
        ) {
            Err(_) if len > 1 => self.random.usize(1..len),
            _ => len,
        }
    }

    fn grow(&mut self, file: &File, len: usize) -> io::Result<()> {
        let file = opened(file);
        let added = len.saturating_sub(lock(&file.0).cache.len()) as u64;
        if added > 0 && self.tree.used() + added > self.faults.capacity {
            self.struck.full_disk += 1;
            return Err(ErrorKind::StorageFull.into());
        }
        lock(&file.0).grow_to(len);
        Ok(())
    }

    /// A write that fails may have put a part of its bytes in the cache.
    fn write(&mut self, file: &File, at: usize, bytes: &[u8], sync: bool) -> io::Result<()> {
        self.grow(file, at + bytes.len())?;
        let written = strike(
            &mut self.random,
            self.faults.write_error,
            &mut self.struck.write_errors,
        );
        let len = if written.is_ok() {
            bytes.len()
        } else {
            self.random.usize(..=bytes.len())
        };
        lock(&opened(file).0).write(at, &bytes[..len]);
        written?;
        if sync {
            let write_back = lock(&opened(file).0).begin_sync(at..at + len);
            self.sync(file, Covers::File(write_back))?;
        }
        Ok(())
    }

    fn sync(&mut self, file: &File, covers: Covers) -> io::Result<()> {
        let synced = strike(
            &mut self.random,
            self.faults.sync_error,
            &mut self.struck.sync_errors,
        );
        match covers {
            _ if self.faults.ignores_syncs => {}
            Covers::File(write_back) => {
                lock(&opened(file).0).end_sync(write_back, || synced.is_ok() || self.random.bool());
            }
            Covers::Folder(folder, last) if synced.is_ok() => self.tree.sync(&folder, last),
            Covers::Folder(..) | Covers::Nothing => {}
        }
        synced
    }

    fn load(&mut self, file: &Open, range: std::ops::Range<usize>) -> io::Result<()> {
        self.sound_reads += 1;
        if self.sound_reads >= READS_BETWEEN_ERRORS {
            strike(
                &mut self.random,
                self.faults.read_error,
                &mut self.struck.read_errors,
            )
            .inspect_err(|_| self.sound_reads = 0)?;
        }
        let is_loaded = lock(&file.0).load(range);
        is_loaded
            .then_some(())
            .ok_or(io::Error::from_raw_os_error(EIO))
    }
}
