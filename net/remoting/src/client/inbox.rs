//! Bytes that have been received and not yet handed out as frames.

use std::io::{self, Read};
use std::ops::Range;

use crate::{FrameError, split_frame};

const FIRST_CAPACITY: usize = 16 * 1024;
/// A busy connection's buffer grows to this, so that one read takes several pull responses.
const BUSY_CAPACITY: usize = 256 * 1024;

#[derive(Debug, Default)]
pub(super) struct Inbox {
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// Whether the last read used all the room it was given.
    filled: bool,
}

impl Inbox {
    /// Reads once. The buffer grows with what arrives, never with what a peer announces.
    pub fn read_from(&mut self, mut source: impl Read) -> io::Result<usize> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        let capacity = self.buffer.len();
        if self.unread.end == capacity || (self.filled && capacity < BUSY_CAPACITY) {
            self.buffer.resize((2 * capacity).max(FIRST_CAPACITY), 0);
        }
        self.filled = false;
        let len = source.read(&mut self.buffer[self.unread.end..])?;
        self.unread.end += len;
        self.filled = self.unread.end == self.buffer.len();
        Ok(len)
    }

    pub fn filled(&self) -> bool {
        self.filled
    }

    /// Takes the next whole frame. Its place is valid until the next read.
    #[inline]
    pub fn take_frame(&mut self) -> Result<Option<Range<usize>>, FrameError> {
        let start = self.unread.start;
        Ok(
            split_frame(&self.buffer[self.unread.clone()])?.map(|(frame, _)| {
                self.unread.start += frame.len();
                start..self.unread.start
            }),
        )
    }

    #[inline]
    pub fn frame(&self, place: Range<usize>) -> &[u8] {
        &self.buffer[place]
    }
}
