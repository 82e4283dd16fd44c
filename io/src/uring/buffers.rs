//! Receive buffers that all connections of a ring share, so that an idle connection holds none.
//!
//! The kernel takes them in turn. The pool starts small, to stay in the CPU's cache, and grows
//! when one turn needs more.

use std::io;
use std::mem;

use io_uring::IoUring;
use io_uring::types::BufRingEntry;
use memmap2::MmapMut;

use crate::Received;

pub(super) const GROUP: u16 = 0;
const BUFFER_SIZE: usize = 128 << 10;
const FIRST_BUFFERS: usize = 4;
/// A power of two, as the kernel demands of the ring.
const MAX_BUFFERS: u16 = 128;

pub(super) struct ReceiveBuffers {
    /// `MAX_BUFFERS` entries, shared with the kernel; `None` once leaked.
    entries: Option<MmapMut>,
    tail: u16,
    /// By id. A lent buffer's place is empty.
    buffers: Vec<Vec<u8>>,
}

impl ReceiveBuffers {
    pub fn register(ring: &IoUring) -> io::Result<Self> {
        let mut entries = MmapMut::map_anon(MAX_BUFFERS as usize * size_of::<BufRingEntry>())?;
        let address = entries.as_mut_ptr() as u64;
        // SAFETY: the map is page-aligned and holds `MAX_BUFFERS` entries. The kernel uses it only
        // for receives in flight, and `Uring`'s `Drop` leaks it if there are any.
        unsafe { (ring.submitter()).register_buf_ring_with_flags(address, MAX_BUFFERS, GROUP, 0) }?;
        let mut buffers = Self {
            entries: Some(entries),
            tail: 0,
            buffers: Vec::new(),
        };
        (0..FIRST_BUFFERS).for_each(|_| buffers.grow());
        Ok(buffers)
    }

    pub fn grow(&mut self) {
        let id = self.buffers.len() as u16;
        if id < MAX_BUFFERS {
            self.buffers.push(Vec::new());
            let bytes = Vec::with_capacity(BUFFER_SIZE);
            self.provide(Received { id, bytes });
        }
    }

    /// Hands a buffer to the kernel.
    pub fn provide(&mut self, Received { id, mut bytes }: Received) {
        let Some(entries) = &mut self.entries else {
            return;
        };
        let place = &mut self.buffers[id as usize];
        assert_eq!(place.capacity(), 0, "a buffer went back to the wrong ring");
        bytes.clear();
        *place = bytes;
        let first = entries.as_mut_ptr().cast::<BufRingEntry>();
        // SAFETY: the index is within the map. There are no more buffers than entries, so the
        // kernel has finished with this one, and it reads it only after the tail is published.
        let entry = unsafe { &mut *first.add((self.tail % MAX_BUFFERS) as usize) };
        entry.set_addr(place.as_mut_ptr() as u64);
        entry.set_len(place.capacity() as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
        // SAFETY: `first` is the registered ring, and the buffer stays untouched in `buffers`
        // until a completion names it.
        unsafe { BufRingEntry::publish_tail(first, self.tail) };
    }

    /// # Safety
    ///
    /// A completion must have said that the kernel wrote `len` bytes to buffer `id`.
    pub unsafe fn lend(&mut self, id: u16, len: usize) -> Received {
        let mut bytes = mem::take(&mut self.buffers[id as usize]);
        // SAFETY: by the contract above, those bytes are initialised and within the capacity.
        unsafe { bytes.set_len(len) };
        Received { id, bytes }
    }

    pub fn leak(&mut self) {
        mem::forget((self.entries.take(), mem::take(&mut self.buffers)));
    }
}
