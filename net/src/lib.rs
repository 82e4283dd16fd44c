//! What every protocol needs of the network: a connection's two buffers, and mailboxes between
//! cores.

mod inbox;
mod mailbox;
mod outbox;

pub use inbox::{Inbox, Parsed};
pub use mailbox::{Mailbox, Peer};
pub use outbox::{Flushed, Outbox, SendPath};

/// A buffer that has emptied keeps at most this capacity, so that idle connections cost little.
const KEPT_CAPACITY: usize = 32 << 10;

fn empty(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > KEPT_CAPACITY {
        *buffer = Vec::new();
    }
}
