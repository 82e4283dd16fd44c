//! RocketMQ's Remoting wire format, and a client for it.
//!
//! The codec takes bytes and gives bytes: it touches no socket and no clock. Nothing a peer sends
//! makes it panic, recurse without bound or take more than linear time.
//!
//! ```
//! use ringmq_remoting::code::{request, response};
//! use ringmq_remoting::{Command, Encoding, Head, Scratch, split_frame};
//!
//! let mut input = Vec::new();
//! Head::request(Encoding::Json, request::GET_MAX_OFFSET, 7)
//!     .write(&mut input)
//!     .field("topic", "orders")
//!     .field("queueId", 3)
//!     .finish();
//!
//! let mut scratch = Scratch::default();
//! let (frame, _rest) = split_frame(&input)?.expect("the frame is whole");
//! let command = Command::decode(frame, &mut scratch)?;
//! assert_eq!(command.fields.required::<&str>("topic")?, "orders");
//!
//! let mut output = Vec::new();
//! let reply = command.head.response(response::SUCCESS);
//! reply.write(&mut output).field("offset", 42).finish();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

pub mod body;
pub mod client;
pub mod code;
mod excerpt;
pub mod flags;
mod frame;
mod header;
mod json_text;
pub mod message;
pub mod name;
mod reader;

pub use excerpt::Excerpt;
pub use frame::{
    Command, Encoding, FieldError, FieldValue, Fields, FrameError, FrameWriter, FromField, Head,
    Language, MAX_FRAME_LEN, Scratch, VERSION, frame_len, split_frame,
};
pub use header::{PullHeader, SendHeader};
