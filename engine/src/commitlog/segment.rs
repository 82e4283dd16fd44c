//! A segment is one preallocated file of a log, named by the position of its first byte.

use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use ringmq_io::{Disk, File, FileRange, Mapping, UnixMillis};
use serde::{Deserialize, Serialize};

use crate::files::{list_if_present, number_in_name, numbered_name, remove_if_present};
use crate::ids::LogPosition;

/// A segment is made under this name and then renamed, so that any with a number is whole.
const UNFINISHED: &str = "next.tmp";

#[derive(Clone, Debug)]
pub(crate) struct Segment {
    pub base: LogPosition,
    pub size: u64,
    pub file: File,
    pub mapping: Mapping,
    /// `None` while it holds no records.
    pub record_times: Option<TimeSpan>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TimeSpan {
    pub oldest: UnixMillis,
    pub newest: UnixMillis,
}

impl Segment {
    pub fn path(folder: &Path, base: LogPosition) -> PathBuf {
        folder.join(numbered_name(base.0))
    }

    /// Opens the segments in `folder`, oldest first. A missing folder has none.
    pub async fn open_all(disk: &Disk, folder: &Path) -> io::Result<Vec<Self>> {
        let entries = list_if_present(disk, folder).await?;
        let mut segments = Vec::<Self>::new();
        for entry in entries.iter().filter(|entry| entry.size > 0) {
            if let Some(base) = number_in_name(&entry.name).map(LogPosition) {
                let file = disk.open(&Self::path(folder, base)).await?;
                if let Some(before) = segments.last_mut() {
                    // A copy's file may be longer than its source's was.
                    before.size = before.size.min(base - before.base);
                }
                segments.push(Self::map(disk, file, base, entry.size).await?);
            }
        }
        Ok(segments)
    }

    /// Durably makes a segment that starts with `first_bytes`, in place of any at `base`.
    pub async fn create(
        disk: &Disk,
        folder: &Path,
        base: LogPosition,
        size: u64,
        first_bytes: Bytes,
    ) -> io::Result<Self> {
        let unfinished = folder.join(UNFINISHED);
        let created = async {
            let file = disk.create(&unfinished).await?;
            disk.allocate(&file, size).await?;
            disk.write(&file, 0, first_bytes).await?;
            disk.sync(&file).await?;
            let segment = Self::map(disk, file, base, size).await?;
            disk.rename(&unfinished, &Self::path(folder, base)).await?;
            disk.sync_folder(folder).await?;
            Ok(segment)
        };
        let created = created.await;
        if created.is_err() {
            // A failed allocation may keep the blocks that it got.
            let _ = disk.remove(&unfinished).await;
        }
        created
    }

    /// Removes the segment's name durably, so that removals cannot overtake each other and
    /// leave what looks like a missing segment.
    pub async fn remove(&self, disk: &Disk, folder: &Path) -> io::Result<()> {
        remove_if_present(disk, &Self::path(folder, self.base)).await?;
        disk.sync_folder(folder).await
    }

    /// The same segment with another end. Its file only ever grows.
    pub async fn resize(&self, disk: &Disk, end: LogPosition) -> io::Result<Self> {
        disk.allocate(&self.file, end - self.base).await?;
        disk.sync(&self.file).await?;
        let resized = Self::map(disk, self.file.clone(), self.base, end - self.base).await?;
        Ok(Self {
            record_times: self.record_times,
            ..resized
        })
    }

    async fn map(disk: &Disk, file: File, base: LogPosition, size: u64) -> io::Result<Self> {
        Ok(Self {
            base,
            size,
            mapping: disk.map(&file, size).await?,
            file,
            record_times: None,
        })
    }

    pub fn end(&self) -> LogPosition {
        self.base + self.size
    }

    pub fn range(&self, position: LogPosition, len: usize) -> Option<FileRange> {
        self.mapping
            .range(position.0.checked_sub(self.base.0)?, len)
    }

    pub fn saw_records_at(&mut self, time: UnixMillis) {
        let span = self.record_times.get_or_insert(TimeSpan {
            oldest: time,
            newest: time,
        });
        span.oldest = span.oldest.min(time);
        span.newest = span.newest.max(time);
    }
}

/// The index in `segments` of the one that holds `position`.
pub(crate) fn index_holding(segments: &[Segment], position: LogPosition) -> Option<usize> {
    let index = segments.partition_point(|segment| segment.base <= position);
    (index.checked_sub(1)).filter(|&index| position < segments[index].end())
}

/// The base of the segment that holds `position`, or that would hold it if it were not missing.
pub(crate) fn base_for(segments: &[Segment], start: LogPosition, at: LogPosition) -> LogPosition {
    match segments[..segments.partition_point(|segment| segment.base <= at)].last() {
        Some(segment) if at < segment.end() => segment.base,
        Some(segment) => segment.end(),
        None => start,
    }
}
