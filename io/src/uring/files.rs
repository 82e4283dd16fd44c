//! The kernel objects behind handles, and the calls on them that io_uring lacks.

use std::any::Any;
use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

use super::residency;
use crate::handle::Mapped;
use crate::{DirEntry, File, FileRange, Mapping, Socket, Space};

const FOREIGN: &str = "a handle from another driver";

pub(super) fn descriptor(file: &File) -> BorrowedFd<'_> {
    file.0.downcast_ref::<OwnedFd>().expect(FOREIGN).as_fd()
}

pub(super) fn stream(socket: &Socket) -> &TcpStream {
    socket.0.downcast_ref().expect(FOREIGN)
}

pub(super) fn map_of(range: &FileRange) -> &KernelMap {
    let mapped: &dyn Any = &*range.mapped;
    mapped.downcast_ref().expect(FOREIGN)
}

pub(super) struct KernelMap {
    file: File,
    map: MmapRaw,
}

impl KernelMap {
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        descriptor(&self.file)
    }

    /// The address and length of the whole pages that hold a range.
    pub fn pages(&self, at: u64, len: usize) -> (*const u8, usize) {
        let into_page = at as usize % rustix::param::page_size();
        let first = self.map.as_ptr().wrapping_add(at as usize - into_page);
        (first, into_page + len)
    }
}

impl Mapped for KernelMap {
    fn read(&self, at: u64, len: usize, reader: &mut dyn FnMut(&[u8])) {
        // SAFETY: `Mapping::range` checked the bounds, and `self` keeps the map alive. The broker
        // locks its folder, never truncates a mapped file and never rewrites a range it lent.
        reader(unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(at as usize), len) });
    }

    fn is_resident(&self, at: u64, len: usize) -> bool {
        residency::is_resident(&self.map, at as usize, len)
    }
}

pub(super) fn map(file: File, size: u64) -> io::Result<Mapping> {
    let mut options = MmapOptions::new();
    let map = (options.len(size as usize)).map_raw_read_only(&descriptor(&file))?;
    // Readers prefetch what they want. A fault would otherwise read megabytes around one record.
    map.advise(Advice::Random)?;
    let mapped = Arc::new(KernelMap { file, map });
    Ok(Mapping { mapped, size })
}

pub(super) fn has_name(file: &File) -> io::Result<bool> {
    Ok(rustix::fs::fstat(descriptor(file))?.st_nlink > 0)
}

pub(super) fn space(path: &Path) -> io::Result<Space> {
    let stats = rustix::fs::statvfs(path)?;
    Ok(Space {
        used: stats.f_blocks.saturating_sub(stats.f_bfree) * stats.f_frsize,
        free: stats.f_bavail * stats.f_frsize,
    })
}

pub(super) fn list(path: &Path) -> io::Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    for entry in std::fs::read_dir(path)? {
        let entry = entry?;
        entries.push(DirEntry {
            name: entry.file_name().to_string_lossy().into_owned(),
            size: std::fs::metadata(entry.path())?.len(),
        });
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// Blocks that were allocated but never written count as holes.
pub(super) fn data_end(file: &File) -> io::Result<u64> {
    let mut end = 0;
    loop {
        match seek(descriptor(file), SeekFrom::Data(end)) {
            Ok(data) => end = seek(descriptor(file), SeekFrom::Hole(data))?,
            Err(Errno::NXIO) => return Ok(end),
            Err(error) => return Err(error.into()),
        }
    }
}
