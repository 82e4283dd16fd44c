//! Why a frame cannot be read.

/// The largest frame that RocketMQ's clients and servers accept, length prefix included.
pub const MAX_FRAME_LEN: usize = 16 * 1024 * 1024;

/// Far more than any request has. It keeps a header of tiny fields from growing the field table.
pub(super) const MAX_FIELDS: usize = 1024;

/// The stream cannot be trusted past one of these, so the connection should be closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("the frame announces {0} bytes, too few for a Remoting command")]
    TooSmall(i32),
    #[error("the frame announces {0} bytes, above the limit of 16 MiB")]
    TooLarge(i32),
    #[error("the header encoding is {0}, neither JSON (0) nor binary (1)")]
    UnknownEncoding(u8),
    #[error("the header is longer than its frame")]
    HeaderPastFrame,
    #[error("the JSON header is malformed near byte {at}")]
    MalformedJson { at: usize },
    #[error("the JSON header has no code")]
    MissingCode,
    #[error("a length inside the binary header is negative or runs past its end")]
    MalformedBinary,
    #[error("the header has more than {MAX_FIELDS} fields")]
    TooManyFields,
}
