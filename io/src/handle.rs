//! Shared handles to what a driver opened. The last clone closes it, on whichever core that is.

use std::any::Any;
use std::fmt;
use std::net::TcpStream;
use std::sync::Arc;

/// An open file or folder.
#[derive(Clone, Debug)]
pub struct File(pub(crate) Arc<dyn Any + Send + Sync>);

/// A connected stream.
#[derive(Clone, Debug)]
pub struct Socket(pub(crate) Arc<dyn Any + Send + Sync>);

impl TryFrom<TcpStream> for Socket {
    type Error = std::io::Error;

    fn try_from(stream: TcpStream) -> std::io::Result<Self> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self(Arc::new(stream)))
    }
}

/// A driver's side of a [`Mapping`]. Callers keep within the mapped length.
pub(crate) trait Mapped: Any + Send + Sync {
    fn read(&self, at: u64, len: usize, reader: &mut dyn FnMut(&[u8]));
    fn is_resident(&self, at: u64, len: usize) -> bool;
}

/// A file mapped for reading. A mapped file is never truncated.
#[derive(Clone)]
pub struct Mapping {
    pub(crate) mapped: Arc<dyn Mapped>,
    pub(crate) size: u64,
}

impl Mapping {
    /// Whether any other clone of this mapping, or any range of it, is alive.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.mapped) > 1
    }

    /// The `len` bytes from `at`, if the file has them. They must not be written again.
    pub fn range(&self, at: u64, len: usize) -> Option<FileRange> {
        (at.checked_add(len as u64)? <= self.size).then(|| FileRange {
            mapped: self.mapped.clone(),
            at,
            len,
        })
    }
}

/// Bytes of a mapped file, to be copied or sent by any core.
#[derive(Clone)]
pub struct FileRange {
    pub(crate) mapped: Arc<dyn Mapped>,
    pub(crate) at: u64,
    pub(crate) len: usize,
}

impl FileRange {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether reading would find every page in memory. If not, [`crate::Disk::warm`] comes first.
    pub fn is_resident(&self) -> bool {
        self.mapped.is_resident(self.at, self.len)
    }

    /// Lends the bytes to `reader`. A page that is not resident blocks the thread.
    pub fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> T {
        let (mut reader, mut result) = (Some(reader), None);
        self.mapped.read(self.at, self.len, &mut |bytes| {
            result = reader.take().map(|reader| reader(bytes));
        });
        result.expect("a mapping calls its reader once")
    }

    /// The first `count` bytes, or all if there are fewer.
    pub fn first(&self, count: usize) -> Self {
        let len = self.len.min(count);
        Self {
            len,
            ..self.clone()
        }
    }

    /// Drops the first `count` bytes from the range.
    pub fn advance(&mut self, count: usize) {
        assert!(count <= self.len, "advanced past the end of a range");
        self.at += count as u64;
        self.len -= count;
    }
}

impl fmt::Debug for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mapping({} bytes)", self.size)
    }
}

impl fmt::Debug for FileRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FileRange({} bytes at {})", self.len, self.at)
    }
}
