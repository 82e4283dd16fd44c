//! Submit an operation, get a completion.
//!
//! [`Io`] is all that a core knows of disks, sockets and clocks, so the same broker code runs on
//! any driver. [`Uring`] is the kernel's, and the `sim` feature adds a simulated machine.

mod chore;
mod clock;
mod disk;
mod handle;
mod heap;
mod op;
#[cfg(feature = "sim")]
pub mod sim;
mod uring;

use std::io;
use std::task::Waker;
use std::time::Instant;

pub use chore::{Chores, block_on};
pub use clock::{Now, UnixMillis, earliest};
pub use disk::Disk;
pub use handle::{File, FileRange, Mapping, Socket};
pub use heap::keep_freed_buffers;
pub use op::{Completion, DirEntry, Op, Output, Received, Space, Token};
pub use uring::{Uring, allowed_cpus, pin_to_cpu};

/// One thread's way to the outside. No method waits for a disk or a peer, except [`Io::wait`]
/// and the operations that say so.
pub trait Io {
    /// Queues `op`. It completes exactly once, in a later [`Io::wait`], in any order.
    fn submit(&mut self, token: Token, op: Op);

    /// Starts what was submitted and adds what has completed to `completions`. With nothing to
    /// report it sleeps until there is, the waker fires or `deadline` passes.
    fn wait(
        &mut self,
        deadline: Option<Instant>,
        completions: &mut Vec<Completion>,
    ) -> io::Result<()>;

    /// The time when [`Io::wait`] last returned.
    fn now(&self) -> Now;

    /// Ends the current or next [`Io::wait`], from any thread.
    fn waker(&self) -> Waker;

    /// A number that nobody can guess.
    fn random(&mut self) -> u64;

    /// Sends as much as the socket takes now, or fails with `WouldBlock`. `more` promises that
    /// another send follows at once, so that both can share a packet.
    fn send(&mut self, socket: &Socket, bytes: &[u8], more: bool) -> io::Result<usize>;

    /// Like [`Io::send`], without copying. The socket borrows the file's pages until the peer has
    /// read them, so they must never be overwritten.
    fn send_file(&mut self, socket: &Socket, range: &FileRange) -> io::Result<usize>;

    /// Ends the connection, which completes the operations that wait on it.
    fn shut_down(&mut self, socket: &Socket);

    /// Takes back the buffer that a receive lent.
    fn recycle(&mut self, received: Received);
}
