//! What a chore can await: file and socket operations, conditions and the time.

use std::cell::{Cell, RefCell, RefMut};
use std::future::poll_fn;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes, BytesMut};

use crate::clock::Now;
use crate::handle::{File, FileRange, Mapping, Socket};
use crate::op::{DirEntry, Op, Output, Space};

/// What the kernel takes in one write.
const MAX_PIECES: usize = libc::UIO_MAXIOV as usize;

/// A chore's way to the disk and the clock. It awaits one thing at a time.
#[derive(Clone)]
pub struct Disk(Rc<Exchange>);

struct Exchange {
    now: Cell<Now>,
    asked: RefCell<Vec<Op>>,
    answer: Cell<Option<io::Result<Output>>>,
    deadline: Cell<Option<Instant>>,
    progressed: Cell<bool>,
}

macro_rules! expect {
    ($variant:ident, $output:expr) => {
        match $output {
            Output::$variant(value) => value,
            other => unreachable!("the driver answered {other:?}"),
        }
    };
}

impl Disk {
    pub(crate) fn new(now: Now) -> Self {
        Self(Rc::new(Exchange {
            now: Cell::new(now),
            asked: RefCell::default(),
            answer: Cell::new(None),
            deadline: Cell::new(None),
            progressed: Cell::new(true),
        }))
    }

    pub(crate) fn set_now(&self, now: Now) {
        self.0.now.set(now);
    }

    pub(crate) fn take_deadline(&self) -> Option<Instant> {
        self.0.deadline.take()
    }

    pub(crate) fn take_progress(&self) -> bool {
        self.0.progressed.take()
    }

    /// What the chore waits for. Only the answer that comes last reaches it.
    pub(crate) fn asked(&self) -> RefMut<'_, Vec<Op>> {
        self.0.asked.borrow_mut()
    }

    pub(crate) fn answer(&self, result: io::Result<Output>) {
        self.0.answer.set(Some(result));
        self.0.progressed.set(true);
    }

    async fn run(&self, op: Op) -> io::Result<Output> {
        self.asked().push(op);
        poll_fn(|_| self.0.answer.take().map_or(Poll::Pending, Poll::Ready)).await
    }

    pub fn now(&self) -> Now {
        self.0.now.get()
    }

    /// Waits until the time that `due` gives. It is asked again in every turn, and gives `None`
    /// while no time is in sight.
    pub async fn when(&self, mut due: impl FnMut() -> Option<Instant>) {
        poll_fn(|_| match due() {
            Some(due) if due <= self.now().instant => {
                self.0.progressed.set(true);
                Poll::Ready(())
            }
            due => {
                self.0.deadline.set(due);
                Poll::Pending
            }
        })
        .await;
    }

    pub async fn until(&self, mut condition: impl FnMut() -> bool) {
        self.when(|| condition().then(|| self.now().instant)).await;
    }

    /// Waits for `condition`, but no longer than `patience`.
    pub async fn until_or(&self, patience: Duration, mut condition: impl FnMut() -> bool) {
        let start = self.now().instant;
        (self.when(|| Some(if condition() { start } else { start + patience }))).await;
    }

    pub async fn sleep(&self, time: Duration) {
        self.until_or(time, || false).await;
    }

    /// Lets the core serve others for one turn.
    pub async fn pause(&self) {
        let _ = self.run(Op::Nothing).await;
    }

    /// Waits for bytes, and adds them to `buffer`, which must have room. The end of the stream is
    /// an error.
    pub async fn receive(&self, socket: &Socket, buffer: &mut BytesMut) -> io::Result<()> {
        let len = buffer.len();
        let fill = Op::Fill(socket.clone(), std::mem::take(buffer));
        *buffer = expect!(Filled, self.run(fill).await?);
        match buffer.len() > len {
            true => Ok(()),
            false => Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the connection has ended",
            )),
        }
    }

    /// Sends some of `bytes` and then of `range`, which must be in memory, and takes that off them.
    /// If the socket is full it waits for room, and returns with nothing sent.
    pub async fn send_some(
        &self,
        socket: &Socket,
        bytes: &mut Bytes,
        range: Option<&mut FileRange>,
    ) -> io::Result<()> {
        let send = Op::Send(socket.clone(), bytes.clone(), range.as_deref().cloned());
        let sent = match self.run(send).await {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                return self.run(Op::Writable(socket.clone())).await.map(drop);
            }
            sent => expect!(Count, sent?) as usize,
        };
        let of_bytes = sent.min(bytes.len());
        bytes.advance(of_bytes);
        if let Some(range) = range {
            range.advance(sent - of_bytes);
        }
        Ok(())
    }

    pub async fn send(&self, socket: &Socket, mut bytes: Bytes) -> io::Result<()> {
        while !bytes.is_empty() {
            self.send_some(socket, &mut bytes, None).await?;
        }
        Ok(())
    }

    /// Ends a connection, and so what other chores await of it.
    pub async fn shut_down(&self, socket: &Socket) {
        let _ = self.run(Op::ShutDown(socket.clone())).await;
    }

    /// Opens an existing file for reading and writing.
    pub async fn open(&self, path: &Path) -> io::Result<File> {
        Ok(expect!(File, self.run(Op::Open(path.into())).await?))
    }

    /// Creates an empty file, in place of any that had the name. That one must not be mapped.
    pub async fn create(&self, path: &Path) -> io::Result<File> {
        Ok(expect!(File, self.run(Op::Create(path.into())).await?))
    }

    /// Reserves blocks for the first `size` bytes. New ones read as zeros.
    pub async fn allocate(&self, file: &File, size: u64) -> io::Result<()> {
        let file = file.clone();
        self.run(Op::Allocate { file, size }).await.map(drop)
    }

    /// Maps the first `size` bytes. The file may grow into them later.
    pub async fn map(&self, file: &File, size: u64) -> io::Result<Mapping> {
        let file = file.clone();
        Ok(expect!(Mapping, self.run(Op::Map { file, size }).await?))
    }

    /// Writes all of `bytes`. They survive a kill, but not yet a power cut.
    pub async fn write(&self, file: &File, at: u64, bytes: Bytes) -> io::Result<()> {
        self.write_pieces(file, at, vec![bytes], false).await
    }

    /// Writes all of `pieces`, end to end. With `sync` they are then durable, which says nothing of
    /// the rest of the file.
    pub async fn write_pieces(
        &self,
        file: &File,
        mut at: u64,
        mut rest: Vec<Bytes>,
        sync: bool,
    ) -> io::Result<()> {
        rest.retain(|piece| !piece.is_empty());
        while !rest.is_empty() {
            let (file, pieces) = (file.clone(), rest[..rest.len().min(MAX_PIECES)].to_vec());
            let op = Op::Write {
                file,
                at,
                pieces,
                sync,
            };
            let mut written = expect!(Count, self.run(op).await?) as usize;
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            at += written as u64;
            rest.retain_mut(|piece| {
                let part = written.min(piece.len());
                piece.advance(part);
                written -= part;
                !piece.is_empty()
            });
        }
        Ok(())
    }

    /// Reads `len` bytes, or as many as there are before the end of the file.
    pub async fn read(&self, file: &File, at: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            let op = Op::Read {
                file: file.clone(),
                at: at + bytes.len() as u64,
                len: len - bytes.len(),
            };
            match expect!(Bytes, self.run(op).await?) {
                part if part.is_empty() => break,
                part if bytes.is_empty() => bytes = part,
                part => bytes.extend_from_slice(&part),
            }
        }
        Ok(bytes)
    }

    /// Starts to bring `ranges` into memory, all at once. It is only a hint, so it cannot fail.
    pub async fn prefetch(&self, ranges: impl IntoIterator<Item = FileRange>) {
        /// The kernel cuts a hint down to the device's read-ahead size, which is often this.
        const STEP: usize = 128 << 10;
        for mut rest in ranges {
            while !rest.is_empty() {
                let step = rest.first(STEP);
                rest.advance(step.len);
                (self.asked()).extend((!step.is_resident()).then_some(Op::Prefetch(step)));
            }
        }
        let last = self.asked().pop();
        if let Some(last) = last {
            let _ = self.run(last).await;
        }
    }

    /// Brings `range` into memory.
    pub async fn warm(&self, range: FileRange) -> io::Result<()> {
        self.run(Op::Warm(range)).await.map(drop)
    }

    /// Does now what the kernel would do in its own time. It makes nothing durable, and leaves any
    /// error for the next sync to report.
    pub async fn start_writeback(&self, file: &File, at: u64, len: u32) {
        let file = file.clone();
        let _ = self.run(Op::StartWriteback { file, at, len }).await;
    }

    /// Makes every completed write to `file` durable, and its size. After a failure the lost
    /// pages count as clean, so a second sync would succeed without writing them.
    pub async fn sync(&self, file: &File) -> io::Result<()> {
        self.run(Op::Sync(file.clone())).await.map(drop)
    }

    /// Makes the names in a folder durable.
    pub async fn sync_folder(&self, path: &Path) -> io::Result<()> {
        let folder = expect!(File, self.run(Op::OpenFolder(path.into())).await?);
        self.sync(&folder).await
    }

    pub async fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (from.into(), to.into());
        self.run(Op::Rename { from, to }).await.map(drop)
    }

    pub async fn remove(&self, path: &Path) -> io::Result<()> {
        self.run(Op::Remove(path.into())).await.map(drop)
    }

    /// Frees the blocks and cached pages of a part of a removed file, unless it has another name.
    /// Both ends should be multiples of 2 MiB: a part of a large page would be zeroed in place,
    /// under any socket that still borrows it.
    pub async fn discard(&self, file: &File, at: u64, len: u64) -> io::Result<()> {
        let file = file.clone();
        self.run(Op::Discard { file, at, len }).await.map(drop)
    }

    /// How full the file system that holds `path` is.
    pub async fn space(&self, path: &Path) -> io::Result<Space> {
        Ok(expect!(Space, self.run(Op::Space(path.into())).await?))
    }

    /// Makes a folder and its missing parents, durably.
    pub async fn make_folder(&self, path: &Path) -> io::Result<()> {
        let parent = path.parent().filter(|parent| *parent != Path::new(""));
        match (self.run(Op::MakeFolder(path.into())).await, parent) {
            (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
                Box::pin(self.make_folder(parent)).await?;
                Box::pin(self.make_folder(path)).await
            }
            (Err(error), _) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            // Also when it exists: whoever made it may have been killed before the sync.
            _ => self.sync_folder(parent.unwrap_or(Path::new("."))).await,
        }
    }

    /// A folder's entries in order of name. Blocks the thread, so it is for start-up only.
    pub async fn list(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        Ok(expect!(Entries, self.run(Op::List(path.into())).await?))
    }

    /// An offset from which the file holds only zeros. Blocks the thread, like [`Disk::list`].
    pub async fn data_end(&self, file: &File) -> io::Result<u64> {
        Ok(expect!(Count, self.run(Op::DataEnd(file.clone())).await?))
    }
}
