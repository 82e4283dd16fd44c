//! The eight bytes that open a connection.

use crate::{Split, WireError};

/// What a client sends first, and what a server answers before it hangs up on anything else.
pub const PROTOCOL_HEADER: [u8; 8] = *b"AMQP\0\0\x09\x01";
/// How clients of 0-9 begin. RabbitMQ serves them as 0-9-1.
const HEADER_0_9: [u8; 8] = *b"AMQP\x01\x01\0\x09";

pub fn split_protocol_header(input: &[u8]) -> Result<Split<'_, ()>, WireError> {
    match input.split_first_chunk() {
        None => Ok(Split::Wants(PROTOCOL_HEADER.len())),
        Some((&(PROTOCOL_HEADER | HEADER_0_9), rest)) => Ok(Split::Whole((), rest)),
        Some(_) => Err(WireError::ProtocolHeader),
    }
}
