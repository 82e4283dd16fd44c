//! The wire format of AMQP 0-9-1, with RabbitMQ's field types and extensions.
//!
//! The codec takes bytes and gives bytes: it touches no socket and no clock, and keeps no state
//! between frames. Decoding borrows from the input and never allocates. Nothing a peer sends makes
//! it panic, recurse past [`MAX_DEPTH`] or take more than linear time.
//!
//! ```
//! use ringmq_amqp_wire::{Method, Payload, ShortStr, Split, split_frame};
//!
//! let mut input = Vec::new();
//! let queue = ShortStr::new("orders")?;
//! Method::BasicGet { queue, no_ack: true }.write(&mut input, 1);
//!
//! assert_eq!(split_frame(&input[..10], 8192)?, Split::Wants(input.len()));
//! let Split::Whole(frame, _rest) = split_frame(&input, 8192)? else { panic!() };
//! let Payload::Method(Method::BasicGet { queue, .. }) = frame.decode()? else { panic!() };
//! assert_eq!((frame.channel, queue.as_bytes()), (1, &b"orders"[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod content;
mod error;
mod field;
mod frame;
mod method;
mod protocol_header;
pub mod reply;
mod short_str;
mod table;
mod value;

pub use content::{ContentHeader, Properties, PropertyValues};
pub use error::WireError;
pub use frame::{
    FRAME_END, FRAME_OVERHEAD, Frame, FrameKind, HEARTBEAT, Payload, Split, body_frame_lens,
    split_frame, write_body, write_body_head,
};
pub use method::{Method, MethodId};
pub use protocol_header::{PROTOCOL_HEADER, split_protocol_header};
pub use short_str::{ShortStr, TooLong};
pub use table::{Array, ArrayBuf, MAX_DEPTH, Table, TableBuf};
pub use value::Value;
