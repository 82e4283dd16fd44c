//! A simulated TCP connection. Bytes travel only when the test carries them, so it decides on
//! every delay, partition and fault.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use bytes::{Buf, BufMut};

use super::tree::lock;
use crate::{Op, Output, Socket};

/// What one direction holds, sent and not yet read, before its sender has to wait.
const WINDOW: usize = 4096;

/// The test's hand on a connection.
#[derive(Clone, Default)]
pub struct Wire(Arc<Mutex<[Direction; 2]>>);

/// From one end to the other.
#[derive(Default)]
struct Direction {
    travelling: VecDeque<u8>,
    arrived: VecDeque<u8>,
    is_closed: bool,
    has_end_arrived: bool,
}

struct End {
    wire: Wire,
    side: usize,
}

impl Wire {
    /// Also gives the sockets of sides 0 and 1.
    pub fn connect() -> (Self, [Socket; 2]) {
        let wire = Self::default();
        let end = |side| {
            Socket(Arc::new(End {
                wire: wire.clone(),
                side,
            }))
        };
        let sockets = [end(0), end(1)];
        (wire, sockets)
    }

    /// Lets up to `count` of the bytes that `side` has sent arrive, and then its closing.
    pub fn carry(&self, side: usize, count: usize) {
        let direction = &mut lock(&self.0)[side];
        let count = count.min(direction.travelling.len());
        direction
            .arrived
            .extend(direction.travelling.drain(..count));
        direction.has_end_arrived = direction.is_closed && direction.travelling.is_empty();
    }

    /// Flips a bit among the bytes that `side` has sent, if any are still on their way.
    pub fn garble(&self, side: usize, random: &mut fastrand::Rng) -> bool {
        let travelling = &mut lock(&self.0)[side].travelling;
        let bit = 1 << random.u8(..8);
        random.choice(travelling).map(|byte| *byte ^= bit).is_some()
    }

    /// Both ends see the connection end, and what was on its way is lost.
    pub fn reset(&self) {
        for direction in lock(&self.0).iter_mut() {
            direction.travelling.clear();
            (direction.is_closed, direction.has_end_arrived) = (true, true);
        }
    }

    pub fn is_over(&self) -> bool {
        lock(&self.0)
            .iter()
            .all(|direction| direction.has_end_arrived)
    }
}

impl End {
    fn of(socket: &Socket) -> &Self {
        socket.0.downcast_ref().expect("a simulated socket")
    }

    fn shut_down(&self) {
        let mut directions = lock(&self.wire.0);
        directions[self.side].is_closed = true;
        directions[1 - self.side] = Direction {
            is_closed: true,
            has_end_arrived: true,
            ..Direction::default()
        };
    }

    fn room(&self) -> io::Result<usize> {
        let out = &lock(&self.wire.0)[self.side];
        match out.is_closed {
            true => Err(ErrorKind::BrokenPipe.into()),
            false => Ok(WINDOW - out.travelling.len() - out.arrived.len()),
        }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        lock(&self.wire.0)[self.side].is_closed = true;
    }
}

pub(super) fn shut_down(socket: &Socket) {
    End::of(socket).shut_down();
}

pub(super) fn is_on_socket(op: &Op) -> bool {
    matches!(
        op,
        Op::Fill(..) | Op::Send(..) | Op::Writable(_) | Op::ShutDown(_)
    )
}

/// `None` while the operation has to wait.
pub(super) fn attempt(op: &mut Op) -> Option<io::Result<Output>> {
    Some(match op {
        Op::Fill(socket, buffer) => {
            let end = End::of(socket);
            let incoming = &mut lock(&end.wire.0)[1 - end.side];
            (incoming.has_end_arrived || !incoming.arrived.is_empty()).then_some(())?;
            buffer.put((&mut incoming.arrived).take(buffer.capacity() - buffer.len()));
            Ok(Output::Filled(std::mem::take(buffer)))
        }
        Op::Send(socket, bytes, range) => End::of(socket).room().and_then(|room| {
            let end = End::of(socket);
            let body = range
                .as_ref()
                .map(|range| range.first(room).read(<[u8]>::to_vec));
            let sent: Vec<_> = bytes
                .iter()
                .chain(body.iter().flatten())
                .take(room)
                .collect();
            lock(&end.wire.0)[end.side]
                .travelling
                .extend(sent.iter().copied());
            match sent.len() {
                0 => Err(ErrorKind::WouldBlock.into()),
                count => Ok(Output::Count(count as u64)),
            }
        }),
        Op::Writable(socket) if End::of(socket).room().is_ok_and(|room| room == 0) => return None,
        Op::ShutDown(socket) => {
            shut_down(socket);
            Ok(Output::Done)
        }
        _ => Ok(Output::Done),
    })
}
