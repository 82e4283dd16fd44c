//! Turns an operation into a ring entry, and the kernel's result into an output.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use io_uring::squeue::{Entry, Flags};
use io_uring::types::{Fd, FsyncFlags};
use io_uring::{opcode, types};

use super::{buffers, files, sockets};
use crate::{Completion, File, Op, Output, Received, Socket, Token};

const WORKING_FOLDER: Fd = types::Fd(libc::AT_FDCWD);
/// Messages are private to the broker's user and group.
const FILE_MODE: u32 = 0o640;
const FOLDER_MODE: u32 = 0o750;

/// Owns what an entry points at. All of it is on the heap, so moving this moves none of it.
pub(super) struct InFlight {
    token: Token,
    op: Op,
    _paths: Vec<CString>,
    _vectors: Vec<libc::iovec>,
    read_into: Vec<u8>,
}

pub(super) enum Plan {
    Ring(Entry, InFlight),
    Finished(Output),
}

pub(super) fn plan(token: Token, mut op: Op) -> io::Result<Plan> {
    let (mut paths, mut vectors, mut read_into) = (Vec::new(), Vec::new(), Vec::new());
    let mut keep = |path: &Path| {
        paths.push(CString::new(path.as_os_str().as_bytes())?);
        io::Result::Ok(paths[paths.len() - 1].as_ptr())
    };
    let mut open = |path: &Path, flags: i32| {
        let open = opcode::OpenAt::new(WORKING_FOLDER, keep(path)?);
        io::Result::Ok(open.flags(flags | libc::O_CLOEXEC).mode(FILE_MODE).build())
    };
    let finished = |output| Ok(Plan::Finished(output));
    let mut spare = (std::ptr::null_mut(), 0);
    if let Op::Fill(_, buffer) = &mut op {
        let room = buffer.spare_capacity_mut();
        spare = (room.as_mut_ptr().cast(), clamp(room.len()));
    }
    let entry = match &op {
        Op::Nothing => return finished(Output::Done),
        Op::Map { file, size } => {
            return finished(Output::Mapping(files::map(file.clone(), *size)?));
        }
        Op::List(path) => return finished(Output::Entries(files::list(path)?)),
        Op::DataEnd(file) => return finished(Output::Count(files::data_end(file)?)),
        Op::Space(path) => return finished(Output::Space(files::space(path)?)),
        Op::Discard { file, .. } if files::has_name(file)? => return finished(Output::Done),
        Op::Discard { file, at, len } => {
            let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            let discard = opcode::Fallocate::new(file_fd(file), *len);
            discard.offset(*at).mode(punch).build()
        }
        Op::Send(socket, bytes, range) => {
            return finished(Output::Count(
                sockets::send_both(socket, bytes, range.as_ref())? as u64,
            ));
        }
        Op::ShutDown(socket) => {
            sockets::shut_down(socket);
            return finished(Output::Done);
        }
        Op::Fill(socket, _) => opcode::Recv::new(socket_fd(socket), spare.0, spare.1).build(),
        Op::Receive(socket) => receive(socket),
        Op::Writable(socket) => {
            opcode::PollAdd::new(socket_fd(socket), libc::POLLOUT as u32).build()
        }
        Op::Open(path) => open(path, libc::O_RDWR)?,
        Op::OpenFolder(path) => open(path, libc::O_RDONLY | libc::O_DIRECTORY)?,
        Op::Create(path) => open(path, libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC)?,
        Op::Allocate { file, size } => opcode::Fallocate::new(file_fd(file), *size).build(),
        Op::Write {
            file,
            at,
            pieces,
            sync,
        } => {
            vectors.extend(pieces.iter().map(|piece| libc::iovec {
                iov_base: piece.as_ptr().cast_mut().cast(),
                iov_len: piece.len(),
            }));
            let write = opcode::Writev::new(file_fd(file), vectors.as_ptr(), vectors.len() as u32);
            let write = write.offset(*at);
            if *sync {
                // Some file systems would write without a worker, and then sync on our thread.
                write.rw_flags(libc::RWF_DSYNC).build().flags(Flags::ASYNC)
            } else {
                write.build()
            }
        }
        Op::Read { file, at, len } => {
            read_into.reserve_exact(*len);
            let read = opcode::Read::new(file_fd(file), read_into.as_mut_ptr(), clamp(*len));
            read.offset(*at).build()
        }
        Op::Prefetch(range) => {
            let file = Fd(files::map_of(range).descriptor().as_raw_fd());
            let advice = opcode::Fadvise::new(file, range.len as _, libc::POSIX_FADV_WILLNEED);
            advice.offset(range.at).build()
        }
        Op::Warm(range) => {
            // Unlike touching the pages, this reports a bad disk as an error and not as SIGBUS.
            let (address, len) = files::map_of(range).pages(range.at, range.len);
            opcode::Madvise::new(address.cast(), len as _, libc::MADV_POPULATE_READ).build()
        }
        Op::StartWriteback { file, at, len } => {
            // A flag that waits would take any error away from the next sync.
            let start = opcode::SyncFileRange::new(file_fd(file), *len);
            start.offset(*at).flags(libc::SYNC_FILE_RANGE_WRITE).build()
        }
        Op::Sync(file) => {
            let sync = opcode::Fsync::new(file_fd(file));
            sync.flags(FsyncFlags::DATASYNC).build()
        }
        Op::Rename { from, to } => {
            opcode::RenameAt::new(WORKING_FOLDER, keep(from)?, WORKING_FOLDER, keep(to)?).build()
        }
        Op::Remove(path) => opcode::UnlinkAt::new(WORKING_FOLDER, keep(path)?).build(),
        Op::MakeFolder(path) => {
            let make = opcode::MkDirAt::new(WORKING_FOLDER, keep(path)?);
            make.mode(FOLDER_MODE).build()
        }
    };
    let in_flight = InFlight {
        token,
        op,
        _paths: paths,
        _vectors: vectors,
        read_into,
    };
    Ok(Plan::Ring(entry, in_flight))
}

impl InFlight {
    /// A new entry for this operation, if it is a receive.
    pub fn receive_again(&self) -> Option<Entry> {
        match &self.op {
            Op::Receive(socket) => Some(receive(socket)),
            _ => None,
        }
    }

    /// # Safety
    ///
    /// `result` must be what the kernel returned for this operation.
    pub unsafe fn complete(mut self, result: i32, received: Option<Received>) -> Completion {
        let result = match self.op {
            _ if result < 0 => Err(io::Error::from_raw_os_error(-result)),
            Op::Receive(_) => Ok(received.map_or(Output::Done, Output::Received)),
            Op::Open(_) | Op::OpenFolder(_) | Op::Create(_) => {
                // SAFETY: an open returns a new descriptor, which nobody else owns.
                let descriptor = unsafe { OwnedFd::from_raw_fd(result) };
                Ok(Output::File(File(Arc::new(descriptor))))
            }
            Op::Fill(_, mut buffer) => {
                // SAFETY: a receive returns how many bytes it wrote, at most the spare capacity.
                unsafe { buffer.set_len(buffer.len() + result as usize) };
                Ok(Output::Filled(buffer))
            }
            Op::Write { .. } => Ok(Output::Count(result as u64)),
            Op::Read { .. } => {
                // SAFETY: a read returns how many bytes it wrote, at most the capacity.
                unsafe { self.read_into.set_len(result as usize) };
                Ok(Output::Bytes(self.read_into))
            }
            _ => Ok(Output::Done),
        };
        Completion {
            token: self.token,
            result,
        }
    }
}

fn receive(socket: &Socket) -> Entry {
    /// IORING_RECVSEND_POLL_FIRST: most receives are armed on a socket that was just emptied.
    const POLL_FIRST: u16 = 1;
    let receive = opcode::Recv::new(socket_fd(socket), std::ptr::null_mut(), 0);
    let receive = receive.buf_group(buffers::GROUP).ioprio(POLL_FIRST);
    receive.build().flags(Flags::BUFFER_SELECT)
}

fn file_fd(file: &File) -> Fd {
    Fd(files::descriptor(file).as_raw_fd())
}

fn socket_fd(socket: &Socket) -> Fd {
    Fd(files::stream(socket).as_raw_fd())
}

/// Longer transfers complete in part, and their caller goes on from there.
fn clamp(len: usize) -> u32 {
    len.min(1 << 30) as u32
}
