//! A header's `extFields`: text keys and text values, with typed getters.

use std::fmt;

use super::error::{FrameError, MAX_FIELDS};
use crate::excerpt::Excerpt;

/// One huge header must not pin its memory for as long as the scratch space lives.
const KEPT_TEXT_CAPACITY: usize = 64 * 1024;

/// A range of the header or, from the header's length on, of the unescaped text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// Positions fit, since a header's length has 24 bits and unescaping never lengthens text.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    #[inline]
    pub fn resolve<'a>(self, header: &'a [u8], unescaped: &'a [u8]) -> &'a [u8] {
        let (start, end) = (self.start as usize, self.end as usize);
        match header.get(start..end) {
            Some(text) => text,
            None => &unescaped[start - header.len()..end - header.len()],
        }
    }
}

/// Working memory for decoding. Reuse one, and decoding allocates nothing.
#[derive(Debug, Default)]
pub struct Scratch {
    pub(super) unescaped: Vec<u8>,
    pub(super) fields: Vec<(Span, Span)>,
}

impl Scratch {
    #[inline]
    pub(super) fn reset(&mut self) {
        self.fields.clear();
        self.unescaped.clear();
        self.unescaped.shrink_to(KEPT_TEXT_CAPACITY);
    }

    #[inline]
    pub(super) fn push_field(&mut self, key: Span, value: Span) -> Result<(), FrameError> {
        if self.fields.len() == MAX_FIELDS {
            return Err(FrameError::TooManyFields);
        }
        self.fields.push((key, value));
        Ok(())
    }
}

/// Bare JSON numbers and booleans read as their text, and nulls as absent. If a key repeats, its
/// last value counts.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    header: &'a [u8],
    unescaped: &'a [u8],
    spans: &'a [(Span, Span)],
}

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn new(header: &'a [u8], scratch: &'a Scratch) -> Self {
        Self {
            header,
            unescaped: &scratch.unescaped,
            spans: &scratch.fields,
        }
    }

    /// Keys and values in the order they arrived.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let Self {
            header,
            unescaped,
            spans,
        } = *self;
        spans.iter().map(move |(key, value)| {
            (
                key.resolve(header, unescaped),
                value.resolve(header, unescaped),
            )
        })
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        let found = self.iter().rfind(|(key, _)| *key == name.as_bytes());
        found.map(|(_, value)| value)
    }

    #[inline]
    pub fn required<T: FromField<'a>>(&self, name: &'static str) -> Result<T, FieldError> {
        required(name, self.get(name))
    }

    /// An empty value counts as absent, as it does in RocketMQ's binary headers.
    #[inline]
    pub fn optional<T: FromField<'a>>(&self, name: &'static str) -> Result<Option<T>, FieldError> {
        optional(name, self.get(name))
    }
}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = String::from_utf8_lossy;
        let entries = self.iter().map(|(key, value)| (text(key), text(value)));
        f.debug_map().entries(entries).finish()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldError {
    #[error("the header field {name} is missing")]
    Missing { name: &'static str },
    #[error("the header field {name} must be {expected}, but is {found}")]
    Invalid {
        name: &'static str,
        expected: &'static str,
        found: Excerpt,
    },
}

#[inline]
pub(crate) fn required<'a, T: FromField<'a>>(
    name: &'static str,
    text: Option<&'a [u8]>,
) -> Result<T, FieldError> {
    let Some(text) = text else {
        return Err(FieldError::Missing { name });
    };
    T::from_field(text).ok_or_else(|| invalid(name, T::EXPECTED, text))
}

#[inline]
pub(crate) fn optional<'a, T: FromField<'a>>(
    name: &'static str,
    text: Option<&'a [u8]>,
) -> Result<Option<T>, FieldError> {
    match text {
        None | Some([]) => Ok(None),
        text => required(name, text).map(Some),
    }
}

#[cold]
fn invalid(name: &'static str, expected: &'static str, text: &[u8]) -> FieldError {
    FieldError::Invalid {
        name,
        expected,
        found: Excerpt::new(text),
    }
}

/// A type that a field's text can be read as.
pub trait FromField<'a>: Sized {
    /// Completes "the field must be ...".
    const EXPECTED: &'static str;

    fn from_field(text: &'a [u8]) -> Option<Self>;
}

impl<'a> FromField<'a> for &'a [u8] {
    const EXPECTED: &'static str = "text";

    #[inline]
    fn from_field(text: &'a [u8]) -> Option<Self> {
        Some(text)
    }
}

impl<'a> FromField<'a> for &'a str {
    const EXPECTED: &'static str = "UTF-8 text";

    #[inline]
    fn from_field(text: &'a [u8]) -> Option<Self> {
        str::from_utf8(text).ok()
    }
}

impl FromField<'_> for bool {
    const EXPECTED: &'static str = "true or false";

    #[inline]
    fn from_field(text: &[u8]) -> Option<Self> {
        match text {
            b"false" | b"0" => Some(false),
            b"true" | b"1" => Some(true),
            _ if text.eq_ignore_ascii_case(b"false") => Some(false),
            _ if text.eq_ignore_ascii_case(b"true") => Some(true),
            _ => None,
        }
    }
}

impl FromField<'_> for i64 {
    const EXPECTED: &'static str = "a 64-bit integer";

    #[inline]
    fn from_field(text: &[u8]) -> Option<Self> {
        // Up to 18 plain digits cannot overflow, which spares the usual case all other checks.
        if (1..=18).contains(&text.len()) {
            let plain = text.iter().try_fold(0, |number: i64, byte| {
                let digit = byte.wrapping_sub(b'0');
                (digit < 10).then(|| number * 10 + i64::from(digit))
            });
            if plain.is_some() {
                return plain;
            }
        }
        str::from_utf8(text).ok()?.parse().ok()
    }
}

macro_rules! narrow_integers {
    ($($integer:ty: $expected:literal,)*) => {$(
        impl FromField<'_> for $integer {
            const EXPECTED: &'static str = $expected;

            #[inline]
            fn from_field(text: &[u8]) -> Option<Self> {
                i64::from_field(text)?.try_into().ok()
            }
        }
    )*};
}

narrow_integers! {
    i32: "a 32-bit integer",
    u32: "a 32-bit integer of 0 or more",
    u64: "a 64-bit integer of 0 or more",
}
