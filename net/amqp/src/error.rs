//! Why bytes were refused, and the code to close the connection with.

use crate::{MAX_DEPTH, MethodId, reply};

/// Each of these ends the connection, not only the channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("the peer does not speak AMQP 0-9-1")]
    ProtocolHeader,
    #[error("a frame's payload of {len} bytes is over the limit of {frame_max}")]
    FrameTooLarge { len: u32, frame_max: u32 },
    #[error("unknown frame type {0}")]
    UnknownFrameKind(u8),
    #[error("a frame ends with {0:#04x}, not 0xce")]
    BadFrameEnd(u8),
    #[error("a heartbeat has a payload")]
    HeartbeatWithPayload,
    #[error("a heartbeat or content frame does not belong on channel {0}")]
    WrongChannel(u16),
    #[error("unknown method {} of class {}", .0.method, .0.class)]
    UnknownMethod(MethodId),
    #[error("a content header is of class {0}, and only basic has content")]
    ContentClass(u16),
    #[error("a content header has weight {0}, not 0")]
    ContentWeight(u16),
    #[error("a field runs past the end of what holds it")]
    Truncated,
    #[error("bytes follow the last field")]
    TrailingBytes,
    #[error("unknown field type {0:#04x}")]
    UnknownFieldType(u8),
    #[error("tables and arrays are nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

impl WireError {
    /// The code that RabbitMQ 4.2 closes with, where it has one for the fault. On an unknown method
    /// or a malformed table or property it fails inside, and sends 541 or only hangs up; those get
    /// the specification's code. A wrong protocol header is answered with the right one, not a close.
    pub fn reply_code(self) -> u16 {
        match self {
            Self::WrongChannel(_) | Self::ContentClass(_) | Self::ContentWeight(_) => {
                reply::UNEXPECTED_FRAME
            }
            Self::UnknownMethod(_) => reply::NOT_IMPLEMENTED,
            Self::UnknownFieldType(_) | Self::TooDeep => reply::SYNTAX_ERROR,
            Self::ProtocolHeader
            | Self::FrameTooLarge { .. }
            | Self::UnknownFrameKind(_)
            | Self::BadFrameEnd(_)
            | Self::HeartbeatWithPayload
            | Self::Truncated
            | Self::TrailingBytes => reply::FRAME_ERROR,
        }
    }
}
