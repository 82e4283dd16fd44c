//! The codec from outside: beside another implementation, at its limits, and on damaged input.

mod damage;
mod limits;
mod oracle;
mod reply_codes;
mod sample;

use ringmq_amqp_wire::{Payload, Split, WireError, split_frame};

/// Decodes bytes that are exactly one frame.
fn decode(bytes: &[u8]) -> Result<Payload<'_>, WireError> {
    match split_frame(bytes, 0)? {
        Split::Whole(frame, []) => frame.decode(),
        other => panic!("not one frame: {other:?}"),
    }
}
