//! Frames, and the commands inside them.
//!
//! ```text
//! i32 length of all that follows | u8 encoding | u24 header length | header | body
//! ```

mod binary;
mod command;
mod error;
mod fields;
mod head;
mod json;
mod split;
mod writer;

pub use command::Command;
pub use error::{FrameError, MAX_FRAME_LEN};
pub use fields::{FieldError, Fields, FromField, Scratch};
pub(crate) use fields::{optional, required};
pub use head::{Encoding, Head, Language, VERSION};
pub use split::{frame_len, split_frame};
pub use writer::{FieldValue, FrameWriter};
