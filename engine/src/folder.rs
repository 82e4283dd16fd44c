//! The data folder: where each shard's files are, and the little that shards know of each other.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use ringmq_io::{DirEntry, Disk, Io, UnixMillis, block_on};

use crate::commitlog::frame::{FORMAT_VERSION, LogId};
use crate::commitlog::start_chain;
use crate::config::Config;
use crate::error::{InPath, OpenError};
use crate::files::{list_if_present, number_in_name};
use crate::ids::{LogPosition, ShardId};
use crate::room::{Demand, Room};

pub const MAX_SHARDS: usize = ShardId::MAX.0 as usize + 1;
/// Empty files in `commitlog/` whose names say these two things, where no flipped bit in a file
/// can change them.
const FORMAT_MARK: &str = "format-";
const SHARDS_MARK: &str = "shards-";

/// The caller keeps other processes out of it.
#[derive(Debug)]
pub struct DataFolder {
    root: PathBuf,
    /// For every shard that there can be.
    usages: Vec<Usage>,
    shards: AtomicUsize,
}

#[derive(Debug)]
struct Usage {
    allocated: AtomicU64,
    snapshot: AtomicU64,
    held: AtomicU64,
    carried: AtomicU64,
    /// The time of the segment that the shard would delete next.
    oldest: AtomicU64,
}

impl DataFolder {
    /// Opens the folder, and makes what it lacks to have at least `shards` shards.
    pub fn open(
        io: &mut dyn Io,
        root: &Path,
        shards: usize,
        config: &Config,
    ) -> Result<Arc<Self>, OpenError> {
        let entries = list_checked(io, root)?;
        let marked = marks(&entries, SHARDS_MARK).max().unwrap_or(0);
        let folder = Self::new(root, shards.max(shards_in(&entries)).clamp(1, MAX_SHARDS));
        let logs = folder.logs();
        if entries.is_empty() {
            let index = folder.indexes();
            if !block_on(io, async |disk| list_if_present(disk, &index).await)
                .in_path(&index)?
                .is_empty()
            {
                return Err(OpenError::MissingLog { path: logs, index });
            }
        }
        // Older formats are a part of this one, but an older broker must not open what follows.
        block_on(io, async |disk| {
            set_mark(disk, &logs, &entries, FORMAT_MARK, FORMAT_VERSION.into()).await
        })
        .in_path(&logs)?;
        for shard in folder.shards().skip(marked) {
            match folder.create_log_if_missing(io, shard, config) {
                // What is stored must open on a full disk too, however many cores there are now.
                Err(error) if marked > 0 => {
                    tracing::warn!("going on with {marked} shards: {error}");
                    folder.shards.store(marked, Relaxed);
                    break;
                }
                created => created?,
            };
        }
        let count = folder.shards().len();
        block_on(io, async |disk| {
            sync_with_parents(disk, &logs).await?;
            set_mark(disk, &logs, &entries, SHARDS_MARK, count).await
        })
        .in_path(&logs)?;
        Ok(Arc::new(folder))
    }

    /// Opens the folder as it is, and changes nothing.
    pub fn find(io: &mut dyn Io, root: &Path) -> Result<Arc<Self>, OpenError> {
        let folder = Self::new(root, shards_in(&list_checked(io, root)?));
        if folder.shards().len() == 0 {
            let none = io::Error::new(io::ErrorKind::NotFound, "there is no RingMQ store in it");
            return Err(none).in_path(root);
        }
        Ok(Arc::new(folder))
    }

    /// Gives a shard that has no segment an empty log. Returns whether it did.
    pub fn create_log_if_missing(
        &self,
        io: &mut dyn Io,
        shard: ShardId,
        config: &Config,
    ) -> Result<bool, OpenError> {
        let id = LogId(io.random());
        block_on(io, async |disk| {
            self.create_log(disk, shard, id, config).await
        })
        .in_path(&self.log(shard))
    }

    pub(crate) async fn create_log(
        &self,
        disk: &Disk,
        shard: ShardId,
        id: LogId,
        config: &Config,
    ) -> io::Result<bool> {
        let path = self.log(shard);
        disk.make_folder(&path).await?;
        let entries = disk.list(&path).await?;
        if (entries.iter()).any(|entry| entry.size > 0 && number_in_name(&entry.name).is_some()) {
            return disk.sync_folder(&path).await.map(|()| false);
        }
        let size = self.first_segment_size(disk, config).await?;
        start_chain(disk, &path, id, Default::default(), LogPosition(0), size).await?;
        self.set_allocated(shard, size);
        Ok(true)
    }

    /// Gives the folder a shard for each of `ids`. Only one chore may do so at a time.
    pub(crate) async fn add_shards(
        &self,
        disk: &Disk,
        ids: Vec<LogId>,
        config: &Config,
    ) -> io::Result<()> {
        let (logs, first) = (self.logs(), self.shards().len());
        let count = MAX_SHARDS.min(first + ids.len());
        for (shard, id) in (first..count).zip(ids) {
            self.create_log(disk, ShardId(shard as u8), id, config)
                .await?;
        }
        set_mark(disk, &logs, &disk.list(&logs).await?, SHARDS_MARK, count).await?;
        // An earlier attempt may have left the mark unsynced.
        disk.sync_folder(&logs).await?;
        self.shards.store(count, Relaxed);
        Ok(())
    }

    fn new(root: &Path, shards: usize) -> Self {
        let usage = |_| Usage {
            allocated: AtomicU64::new(0),
            snapshot: AtomicU64::new(0),
            held: AtomicU64::new(0),
            carried: AtomicU64::new(0),
            oldest: AtomicU64::new(u64::MAX),
        };
        Self {
            root: root.into(),
            usages: (0..MAX_SHARDS).map(usage).collect(),
            shards: shards.into(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn shards(&self) -> impl ExactSizeIterator<Item = ShardId> + use<> {
        (0..self.shards.load(Relaxed)).map(|shard| ShardId(shard as u8))
    }

    fn in_use(&self) -> &[Usage] {
        &self.usages[..self.shards().len()]
    }

    fn logs(&self) -> PathBuf {
        self.root.join("commitlog")
    }

    pub(crate) fn log(&self, shard: ShardId) -> PathBuf {
        self.logs().join(shard.to_string())
    }

    pub(crate) fn index(&self, shard: ShardId) -> PathBuf {
        self.indexes().join(shard.to_string())
    }

    fn indexes(&self) -> PathBuf {
        self.root.join("consumequeue")
    }

    pub(crate) fn torn_tails(&self) -> PathBuf {
        self.root.join("torn")
    }

    /// All shards get the same answer, so that each frees room when any lacks it.
    pub(crate) async fn room(&self, disk: &Disk, config: &Config) -> io::Result<Room> {
        let space = disk.space(&self.logs()).await?;
        let each =
            |of: fn(&Usage) -> &AtomicU64| self.in_use().iter().map(move |s| of(s).load(Relaxed));
        let demand = Demand {
            shards: self.shards().len() as u64,
            allocated: each(|usage| &usage.allocated).sum(),
            snapshot: each(|usage| &usage.snapshot).max().unwrap_or(0),
            snapshots: each(|usage| &usage.snapshot).sum(),
            held: each(|usage| &usage.held).sum(),
            carried: each(|usage| &usage.carried).sum(),
        };
        Ok(Room::new(space, demand, config))
    }

    pub(crate) async fn first_segment_size(&self, disk: &Disk, config: &Config) -> io::Result<u64> {
        let room = self.room(disk, config).await?;
        let wished = config.tuning.first_segment_size.min(config.segment_size);
        Ok(room.segment_size(wished, 0).unwrap_or(room.least_segment))
    }

    pub(crate) fn set_allocated(&self, shard: ShardId, bytes: u64) {
        self.usages[usize::from(shard.0)]
            .allocated
            .store(bytes, Relaxed);
    }

    /// The arguments are those of [`Demand`], for one shard.
    pub(crate) fn set_demand(&self, shard: ShardId, snapshot: u64, held: u64, carried: u64) {
        let usage = &self.usages[usize::from(shard.0)];
        usage.snapshot.store(snapshot, Relaxed);
        usage.held.store(held, Relaxed);
        usage.carried.store(carried, Relaxed);
    }

    /// Says how old the shard's next segment to delete is, and returns whether no shard has older.
    pub(crate) fn offer_oldest(&self, shard: ShardId, time: Option<UnixMillis>) -> bool {
        let time = time.map_or(u64::MAX, |time| time.0);
        self.usages[usize::from(shard.0)]
            .oldest
            .store(time, Relaxed);
        self.in_use().iter().all(|s| s.oldest.load(Relaxed) >= time)
    }
}

/// The entries of `commitlog/`, if they are ours to open.
fn list_checked(io: &mut dyn Io, root: &Path) -> Result<Vec<DirEntry>, OpenError> {
    let path = root.join("commitlog");
    let entries = block_on(io, async |disk| list_if_present(disk, &path).await).in_path(&path)?;
    if let Some(found) = marks(&entries, FORMAT_MARK).find(|&found| found > FORMAT_VERSION.into()) {
        let found = found.try_into().unwrap_or(u16::MAX);
        return Err(OpenError::NewerFormat { path, found });
    }
    if (entries.iter()).any(|entry| number_in_name(&entry.name).is_some()) {
        return Err(OpenError::ForeignStore { path: root.into() });
    }
    Ok(entries)
}

/// A shard is used only once the mark counts it. Folders tell only if the mark is gone.
fn shards_in(entries: &[DirEntry]) -> usize {
    let last_folder = marks(entries, "").filter(|&shard| shard < MAX_SHARDS).max();
    let count = marks(entries, SHARDS_MARK)
        .max()
        .or(last_folder.map(|last| last + 1));
    count.unwrap_or(0).min(MAX_SHARDS)
}

fn marks(entries: &[DirEntry], prefix: &str) -> impl Iterator<Item = usize> {
    (entries.iter()).filter_map(move |entry| entry.name.strip_prefix(prefix)?.parse().ok())
}

/// Replaces the marks with this prefix among `entries`, unless they say `value` already.
async fn set_mark(
    disk: &Disk,
    logs: &Path,
    entries: &[DirEntry],
    prefix: &str,
    value: usize,
) -> io::Result<()> {
    let path = |value| logs.join(format!("{prefix}{value}"));
    if marks(entries, prefix).max() != Some(value) {
        disk.make_folder(logs).await?;
        disk.create(&path(value)).await?;
        disk.sync_folder(logs).await?;
        for old in marks(entries, prefix) {
            disk.remove(&path(old)).await?;
        }
    }
    Ok(())
}

/// Whoever made any of these folders may not have synced it, and a power cut would take it all.
async fn sync_with_parents(disk: &Disk, folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
    for folder in std::path::absolute(folder)?.ancestors() {
        match disk.sync_folder(folder).await {
            // Nothing of ours was made in a folder like that.
            Err(error)
                if matches!(
                    error.kind(),
                    InvalidInput | PermissionDenied | ReadOnlyFilesystem
                ) => {}
            synced => synced?,
        }
    }
    Ok(())
}
