//! The pages of all of a shard's indexes, in a few large files.
//!
//! A page is written once, when it is full, after the one that filled before it. So indexing
//! costs no random write however many queues there are, and old files can be deleted whole.

use std::io;
use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut, Bytes};
use ringmq_io::{DirEntry, Disk, File, FileRange, Mapping};
use serde::{Deserialize, Serialize};

use crate::crc::crc_of;
use crate::files::{number_in_name, numbered_name, release};
use crate::ids::LogPosition;

const PAGE_LEN: usize = 512;
pub(crate) const PAYLOAD_LEN: usize = 504;
const MAX_PAGES_PER_WRITE: u64 = 2048;

pub(crate) type Payload = [u8; PAYLOAD_LEN];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PageNumber(pub u64);

/// Why a page cannot be read now.
#[derive(Debug)]
pub(crate) enum PageFault {
    Cold(FileRange),
    Damaged,
}

/// Remembers the last page that was read through it.
#[derive(Clone, Debug, Default)]
pub(crate) struct PageCache(Option<(PageNumber, Payload)>);

impl PageCache {
    pub fn read(&mut self, pages: &Pages, number: PageNumber) -> Result<&[u8], PageFault> {
        match self.0 {
            Some((cached, _)) if cached == number => {}
            _ => self.0 = Some((number, pages.read(number)?)),
        }
        Ok(self.0.as_ref().map_or(&[], |(_, payload)| payload))
    }
}

pub(crate) struct Pages {
    folder: PathBuf,
    pages_per_file: u64,
    files: Vec<PageFile>,
    /// The pages before this are in `files`, and the rest in `unwritten`.
    written: u64,
    unwritten: Vec<u8>,
    /// No page points at or past this.
    horizon: LogPosition,
}

#[derive(Clone)]
pub(crate) struct PageFile {
    span: FileSpan,
    file: File,
    mapping: Mapping,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct FileSpan {
    first: u64,
    count: u64,
    capacity: u64,
    horizon: LogPosition,
}

/// What a checkpoint keeps of the page files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedPages {
    files: Vec<FileSpan>,
    written: u64,
}

/// Pages on their way to a file.
pub(crate) struct PageWrite {
    path: PathBuf,
    span: FileSpan,
    existing: Option<PageFile>,
    bytes: Bytes,
}

impl Pages {
    pub fn new(folder: PathBuf, pages_per_file: u64) -> Self {
        Self {
            folder,
            pages_per_file,
            files: Vec::new(),
            written: 0,
            unwritten: Vec::new(),
            horizon: LogPosition(0),
        }
    }

    /// An empty set in the same folder, whose file names will not meet ours.
    pub fn successor(&self) -> Self {
        Self {
            written: self.next().0 + (1 << 40),
            ..Self::new(self.folder.clone(), self.pages_per_file)
        }
    }

    /// Opens the files that a checkpoint names. `listing` is that of the folder.
    pub async fn restore(
        &mut self,
        disk: &Disk,
        saved: SavedPages,
        listing: &[DirEntry],
    ) -> io::Result<()> {
        for span in saved.files {
            let name = numbered_name(span.first);
            let size = listing.iter().find(|entry| entry.name == name);
            if size.is_none_or(|entry| entry.size < span.count * PAGE_LEN as u64) {
                return Err(io::Error::other(format!("{name} is missing or too short")));
            }
            let file = disk.open(&self.folder.join(name)).await?;
            self.files.push(PageFile::map(disk, file, span).await?);
            self.horizon = span.horizon;
        }
        self.written = saved.written;
        Ok(())
    }

    /// Leaves out the files that lead only to records before `log_start`.
    pub fn save(&self, log_start: LogPosition) -> SavedPages {
        let live = &self.files[self.dead_files(log_start)..];
        SavedPages {
            files: live.iter().map(|file| file.span).collect(),
            written: self.written,
        }
    }

    /// Whether a file in the folder is a page file that this set does not use.
    pub fn is_stray(&self, name: &str) -> bool {
        number_in_name(name).is_some_and(|first| self.files.iter().all(|f| f.span.first != first))
    }

    pub fn next(&self) -> PageNumber {
        PageNumber(self.written + self.unwritten_count())
    }

    pub fn written(&self) -> PageNumber {
        PageNumber(self.written)
    }

    pub fn unwritten_count(&self) -> u64 {
        (self.unwritten.len() / PAGE_LEN) as u64
    }

    /// Adds a page that leads only to records before `horizon`.
    pub fn push(&mut self, payload: &[u8], horizon: LogPosition) -> PageNumber {
        let number = self.next();
        self.unwritten.extend_from_slice(payload);
        let crc = u64::from(checksum(number, payload));
        self.unwritten.extend_from_slice(&crc.to_le_bytes());
        self.horizon = self.horizon.max(horizon);
        number
    }

    /// The pages before this have been deleted.
    pub fn first(&self) -> PageNumber {
        PageNumber((self.files.first()).map_or(self.written, |file| file.span.first))
    }

    pub fn read(&self, number: PageNumber) -> Result<Payload, PageFault> {
        let check = |page: &[u8]| {
            let (payload, crc) = page.get(..PAGE_LEN)?.split_first_chunk::<PAYLOAD_LEN>()?;
            (crc == u64::from(checksum(number, payload)).to_le_bytes()).then_some(*payload)
        };
        let payload = match number.0.checked_sub(self.written) {
            Some(index) => self
                .unwritten
                .get(index as usize * PAGE_LEN..)
                .and_then(check),
            None => match self.locate(number) {
                Some(range) if !range.is_resident() => return Err(PageFault::Cold(range)),
                found => found.and_then(|range| range.read(check)),
            },
        };
        payload.ok_or(PageFault::Damaged)
    }

    fn locate(&self, PageNumber(number): PageNumber) -> Option<FileRange> {
        let after = self.files.partition_point(|f| f.span.first <= number);
        let PageFile { span, mapping, .. } = self.files[..after].last()?;
        let index = Some(number - span.first).filter(|&index| index < span.count)?;
        mapping.range(index * PAGE_LEN as u64, PAGE_LEN)
    }

    /// The next pages to write. They stay readable here until [`Pages::wrote`].
    pub fn next_write(&self) -> PageWrite {
        let existing = (self.files.last()).filter(|last| last.span.count < last.span.capacity);
        let mut span = existing.map_or(
            FileSpan {
                first: self.written,
                count: 0,
                capacity: self.pages_per_file,
                horizon: self.horizon,
            },
            |file| file.span,
        );
        span.horizon = self.horizon;
        let count =
            (self.unwritten_count().min(span.capacity - span.count)).min(MAX_PAGES_PER_WRITE);
        PageWrite {
            path: self.folder.join(numbered_name(span.first)),
            span,
            existing: existing.cloned(),
            bytes: Bytes::copy_from_slice(&self.unwritten[..count as usize * PAGE_LEN]),
        }
    }

    pub fn wrote(&mut self, file: PageFile) {
        let FileSpan { first, count, .. } = file.span;
        // A write that began before this set replaced another belongs to that one.
        let Some(added) = (first + count).checked_sub(self.written) else {
            return;
        };
        self.unwritten.drain(..added as usize * PAGE_LEN);
        self.written += added;
        self.files.pop_if(|last| last.span.first == first);
        self.files.push(file);
    }

    /// The files that hold pages from `first` on.
    pub fn files_from(&self, first: PageNumber) -> Vec<File> {
        let files = (self.files.iter()).filter(|f| f.span.first + f.span.count > first.0);
        files.map(|f| f.file.clone()).collect()
    }

    /// The last file never counts: a write to it may be under way.
    fn dead_files(&self, log_start: LogPosition) -> usize {
        let sealed = &self.files[..self.files.len().saturating_sub(1)];
        sealed.partition_point(|file| file.span.horizon <= log_start)
    }

    /// Takes out the files that lead only to records before `log_start`.
    pub fn trim(&mut self, log_start: LogPosition) -> Vec<PageFile> {
        self.files.drain(..self.dead_files(log_start)).collect()
    }

    /// Takes out all files. Their pages read as damaged from then on.
    pub fn take_files(&mut self) -> Vec<PageFile> {
        std::mem::take(&mut self.files)
    }

    /// Writes what is unwritten, when nobody else uses these pages.
    pub async fn write_out(&mut self, disk: &Disk) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            let file = self.next_write().run(disk).await?;
            self.wrote(file);
        }
        Ok(())
    }
}

impl PageFile {
    async fn map(disk: &Disk, file: File, span: FileSpan) -> io::Result<Self> {
        let mapping = disk.map(&file, span.capacity * PAGE_LEN as u64).await?;
        Ok(Self {
            span,
            file,
            mapping,
        })
    }

    pub async fn delete(self, disk: &Disk, folder: &Path) -> io::Result<()> {
        (disk.remove(&folder.join(numbered_name(self.span.first)))).await?;
        let size = self.span.count * PAGE_LEN as u64;
        release(disk, self.file, self.mapping, size).await;
        Ok(())
    }
}

impl PageWrite {
    pub async fn run(self, disk: &Disk) -> io::Result<PageFile> {
        let mut target = match self.existing {
            Some(existing) => existing,
            None => PageFile::map(disk, disk.create(&self.path).await?, self.span).await?,
        };
        let at = self.span.count * PAGE_LEN as u64;
        target.span = self.span;
        target.span.count += (self.bytes.len() / PAGE_LEN) as u64;
        disk.write(&target.file, at, self.bytes).await?;
        Ok(target)
    }
}

/// Covers the page's number too, so that a page in the wrong place fails.
fn checksum(number: PageNumber, payload: &[u8]) -> u32 {
    let mut numbered = [0; PAGE_LEN];
    (&mut numbered[..]).put(number.0.to_le_bytes().chain(payload));
    crc_of(&numbered)
}
