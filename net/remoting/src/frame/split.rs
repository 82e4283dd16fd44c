//! Finding where a frame ends.

use super::error::{FrameError, MAX_FRAME_LEN};

/// The length of the frame that `input` starts with, prefix included, once four bytes are there.
#[inline]
pub fn frame_len(input: &[u8]) -> Result<Option<usize>, FrameError> {
    let Some(prefix) = input.first_chunk() else {
        return Ok(None);
    };
    let announced = i32::from_be_bytes(*prefix);
    if announced < 4 {
        return Err(FrameError::TooSmall(announced));
    }
    let len = announced as usize + prefix.len();
    if len > MAX_FRAME_LEN {
        return Err(FrameError::TooLarge(announced));
    }
    Ok(Some(len))
}

/// A whole frame, prefix included, and the bytes after it.
type FrameAndRest<'a> = (&'a [u8], &'a [u8]);

/// Splits `input` into its first frame and the rest, or gives `None` until that frame is whole.
#[inline]
pub fn split_frame(input: &[u8]) -> Result<Option<FrameAndRest<'_>>, FrameError> {
    Ok(frame_len(input)?.and_then(|len| input.split_at_checked(len)))
}
