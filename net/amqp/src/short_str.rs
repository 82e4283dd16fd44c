//! A string whose length fits its one-byte prefix.

use std::fmt;

/// At most 255 bytes. They need not be UTF-8: RabbitMQ passes any routing key through.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ShortStr<'a>(pub(crate) &'a [u8]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} bytes do not fit in a short string, which holds 255")]
pub struct TooLong(pub usize);

impl<'a> ShortStr<'a> {
    pub const MAX_LEN: usize = u8::MAX as usize;
    pub const EMPTY: Self = Self(b"");

    pub fn new(bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Result<Self, TooLong> {
        match bytes.as_ref() {
            bytes if bytes.len() <= Self::MAX_LEN => Ok(Self(bytes)),
            bytes => Err(TooLong(bytes.len())),
        }
    }

    /// As many whole characters as fit: for literals, and for reply texts that quote a name.
    pub const fn truncated(text: &'a str) -> Self {
        let len = text.floor_char_boundary(Self::MAX_LEN);
        Self(text.as_bytes().split_at(len).0)
    }

    pub const fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn to_str(self) -> Option<&'a str> {
        str::from_utf8(self.0).ok()
    }
}

impl fmt::Debug for ShortStr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}
