//! What can be submitted, and what comes back.

use std::io;
use std::ops::Deref;
use std::path::PathBuf;

use bytes::{Bytes, BytesMut};

use crate::handle::{File, FileRange, Mapping, Socket};

/// Returned with a completion, so that it finds whoever asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    /// Which part of the core submitted the operation.
    pub owner: u32,
    /// The owner's own number for it.
    pub index: u32,
}

/// An operation owns all that the kernel may touch, until it completes. [`crate::Disk`] documents
/// those on files.
#[derive(Debug)]
pub enum Op {
    Nothing,
    /// Waits for bytes: [`Output::Received`], or [`Output::Done`] at the end of the stream.
    Receive(Socket),
    /// Waits until a send can make progress.
    Writable(Socket),
    /// Waits for bytes, and adds them to the buffer's spare room: [`Output::Filled`].
    Fill(Socket, BytesMut),
    /// Sends as much as the socket takes now, of the bytes and then of the range.
    Send(Socket, Bytes, Option<FileRange>),
    ShutDown(Socket),
    Open(PathBuf),
    OpenFolder(PathBuf),
    Create(PathBuf),
    Allocate {
        file: File,
        size: u64,
    },
    Map {
        file: File,
        size: u64,
    },
    /// May write only a part. With `sync`, that part is durable on completion.
    Write {
        file: File,
        at: u64,
        pieces: Vec<Bytes>,
        sync: bool,
    },
    /// May read only a part.
    Read {
        file: File,
        at: u64,
        len: usize,
    },
    Prefetch(FileRange),
    Warm(FileRange),
    StartWriteback {
        file: File,
        at: u64,
        len: u32,
    },
    Sync(File),
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
    Remove(PathBuf),
    Discard {
        file: File,
        at: u64,
        len: u64,
    },
    Space(PathBuf),
    MakeFolder(PathBuf),
    List(PathBuf),
    DataEnd(File),
}

#[derive(Debug)]
pub enum Output {
    Done,
    Count(u64),
    File(File),
    Mapping(Mapping),
    Bytes(Vec<u8>),
    Entries(Vec<DirEntry>),
    Space(Space),
    Received(Received),
    Filled(BytesMut),
}

#[derive(Debug)]
pub struct Completion {
    pub token: Token,
    pub result: io::Result<Output>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    pub name: String,
    pub size: u64,
}

/// A file system's bytes, as `df` counts them.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub used: u64,
    pub free: u64,
}

/// Bytes from a socket, in a buffer that goes back through [`crate::Io::recycle`].
#[derive(Debug)]
pub struct Received {
    pub(crate) id: u16,
    pub(crate) bytes: Vec<u8>,
}

impl Deref for Received {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
