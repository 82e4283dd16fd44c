//! What a connection has yet to send: bytes, with ranges of files set in between them.
//!
//! Ranges stay ranges until the socket takes them, so a slow reader holds no copy of its messages.

use std::collections::VecDeque;
use std::io;

use ringmq_io::{FileRange, Io, Socket};

/// A `sendfile` costs about as much as copying this many bytes.
const SENDFILE_FROM: usize = 32 << 10;
/// The same for a run that is a whole body, where no gathering is split in two.
const SENDFILE_ALONE_FROM: usize = 16 << 10;
/// Bytes gathered for one send. What the socket does not take is gathered again.
const GATHER_LIMIT: usize = 64 << 10;
/// A very long run goes this much at a time, in turn with other connections. In one burst it would
/// outrun TCP's pacing, which then costs a timer for each segment.
const SHARE: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendPath {
    Sendfile,
    /// Copied from the file's map into one send with its neighbours.
    Copy,
}

/// Where a flush stopped.
#[derive(Debug)]
pub enum Flushed {
    All,
    /// The rest goes once the socket is writable.
    Part,
    /// This has left memory while it waited, and must be warmed first.
    Cold(FileRange),
}

#[derive(Debug, Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    /// How many of `bytes` are sent.
    sent: usize,
    insets: VecDeque<Inset>,
    inset_bytes: usize,
    /// Ranges are in memory when they are pushed, but may not be after a wait.
    has_waited: bool,
}

#[derive(Debug)]
struct Inset {
    /// It goes after this many of `bytes`.
    at: usize,
    range: FileRange,
    path: SendPath,
}

impl Outbox {
    /// Only append to it.
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    /// Appends the runs of one body, and tells `count` how each will travel.
    pub fn push_runs(&mut self, runs: Vec<FileRange>, mut count: impl FnMut(SendPath, usize)) {
        let long = if runs.len() == 1 {
            SENDFILE_ALONE_FROM
        } else {
            SENDFILE_FROM
        };
        for range in runs.into_iter().filter(|range| !range.is_empty()) {
            let path = if range.len() >= long {
                SendPath::Sendfile
            } else {
                SendPath::Copy
            };
            count(path, range.len());
            self.inset_bytes += range.len();
            let at = self.bytes.len();
            self.insets.push_back(Inset { at, range, path });
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.len() - self.sent + self.inset_bytes
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Sends until nothing is left, the socket is full or it has had its share. `scratch` is for gathering.
    pub fn flush(
        &mut self,
        io: &mut dyn Io,
        socket: &Socket,
        scratch: &mut Vec<u8>,
    ) -> io::Result<Flushed> {
        let mut has_had_share = false;
        while !self.is_empty() {
            if has_had_share {
                return Ok(self.wait());
            }
            let sent = match self.insets.front() {
                Some(next) if self.is_cold(next) => return Ok(Flushed::Cold(next.range.clone())),
                None => io.send(socket, &self.bytes[self.sent..], false),
                Some(next) if next.at == self.sent && next.path == SendPath::Sendfile => {
                    has_had_share = next.range.len() >= 2 * SHARE;
                    let len = if has_had_share {
                        SHARE
                    } else {
                        next.range.len()
                    };
                    io.send_file(socket, &next.range.first(len))
                }
                Some(_) => {
                    self.gather(scratch);
                    io.send(socket, scratch, scratch.len() < self.len())
                }
            };
            match sent {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => self.advance(count),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(self.wait()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.has_waited = false;
        self.compact();
        Ok(Flushed::All)
    }

    fn wait(&mut self) -> Flushed {
        self.has_waited = true;
        self.compact();
        Flushed::Part
    }

    fn is_cold(&self, inset: &Inset) -> bool {
        self.has_waited && !inset.range.is_resident()
    }

    /// Copies what is next into `scratch`, up to a range that goes by `sendfile`.
    fn gather(&self, scratch: &mut Vec<u8>) {
        scratch.clear();
        let mut from = self.sent;
        let mut copy_up_to = |end: usize, scratch: &mut Vec<u8>| {
            let len = (end - from).min(GATHER_LIMIT.saturating_sub(scratch.len()));
            scratch.extend_from_slice(&self.bytes[from..from + len]);
            from += len;
        };
        for (index, inset) in self.insets.iter().enumerate() {
            copy_up_to(inset.at, scratch);
            if inset.path == SendPath::Sendfile
                || scratch.len() >= GATHER_LIMIT
                || (index > 0 && self.is_cold(inset))
            {
                return;
            }
            inset.range.read(|bytes| scratch.extend_from_slice(bytes));
        }
        copy_up_to(self.bytes.len(), scratch);
    }

    fn advance(&mut self, mut count: usize) {
        while let Some(inset) = self.insets.front_mut() {
            let plain = count.min(inset.at - self.sent);
            let from_range = (count - plain).min(inset.range.len());
            self.sent += plain;
            self.inset_bytes -= from_range;
            inset.range.advance(from_range);
            count -= plain + from_range;
            if !inset.range.is_empty() {
                return;
            }
            self.insets.pop_front();
        }
        self.sent += count;
    }

    fn compact(&mut self) {
        if self.is_empty() {
            crate::empty(&mut self.bytes);
            self.insets.shrink_to(256);
            self.sent = 0;
        } else if self.sent > self.bytes.len() / 2 {
            self.bytes.drain(..self.sent);
            (self.insets.iter_mut()).for_each(|inset| inset.at -= self.sent);
            self.sent = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};

    use ringmq_io::{Uring, allowed_cpus, block_on};

    use super::*;

    #[test]
    fn a_slow_reader_gets_bytes_and_ranges_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let content: Vec<u8> = (0..1 << 20).map(|_| random.u8(..)).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &content).unwrap();
        let mut io = Uring::new(&allowed_cpus().unwrap()).unwrap();
        let mapping = block_on(&mut io, async |disk| {
            disk.map(&disk.open(file.path()).await?, 1 << 20).await
        });
        let mapping = mapping.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let socket = listener.accept().unwrap().0.try_into().unwrap();

        let (mut outbox, mut expected, mut received) = (Outbox::default(), Vec::new(), Vec::new());
        let (mut paths, mut was_full) = (Vec::new(), false);
        for round in 0.. {
            if round < 400 {
                let plain =
                    &content[..random.usize(1..if round % 50 == 0 { 1 << 18 } else { 200 })];
                outbox.bytes().extend_from_slice(plain);
                expected.extend_from_slice(plain);
                let runs = (0..random.usize(..5)).map(|_| {
                    let lens = if round % 100 == 0 {
                        2 * SHARE..3 * SHARE
                    } else {
                        1..60_000
                    };
                    let (at, len) = (random.usize(..1 << 17), random.usize(lens));
                    expected.extend_from_slice(&content[at..at + len]);
                    mapping.range(at as u64, len).unwrap()
                });
                outbox.push_runs(runs.collect(), |path, _| paths.push(path));
            } else if received.len() == expected.len() {
                break;
            }
            outbox.flush(&mut io, &socket, &mut Vec::new()).unwrap();
            was_full |= !outbox.is_empty();
            let mut buffer = [0; 20_000];
            let count = client
                .read(&mut buffer[..1 + random.usize(..20_000)])
                .unwrap();
            received.extend_from_slice(&buffer[..count]);
        }
        assert!(received == expected);
        assert!(was_full && paths.contains(&SendPath::Sendfile) && paths.contains(&SendPath::Copy));
    }
}
