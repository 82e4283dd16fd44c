//! The JSON dialect of Java's fastjson, where a map's keys may be bare integers, as in
//! `{0:"a"}`, or objects, as in `{{"queueId":0}:7}`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error};
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

use crate::excerpt::Excerpt;
use crate::json_text::{escape, nested_len, string_len};

/// A body in the form that RocketMQ writes it. Reading takes standard JSON as well.
pub trait Body: DeserializeOwned {
    fn encode(&self) -> Vec<u8>;

    fn decode(body: &[u8]) -> Result<Self, BodyError> {
        serde_json::from_slice(&quote_keys(body)).map_err(BodyError::new)
    }
}

/// Makes bodies of types that are written as standard JSON.
macro_rules! standard_bodies {
    ($($body:ty),*) => {$(
        impl $crate::body::Body for $body {
            fn encode(&self) -> Vec<u8> {
                $crate::body::fastjson::to_standard_json(self)
            }
        }
    )*};
}
pub(super) use standard_bodies;

/// The parser's complaint is an excerpt because it may quote the peer at any length.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the body is not the JSON that this command takes: {0}")]
pub struct BodyError(Excerpt);

impl BodyError {
    pub(super) fn new(complaint: impl ToString) -> Self {
        Self(Excerpt::new(complaint.to_string()))
    }
}

/// Turns each bare or object key into a string of its text. Malformed input is passed on, for
/// the parser to refuse.
fn quote_keys(mut input: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(input.len());
    let mut open_brackets = Vec::new();
    let mut key_is_next = false;
    while let Some(&byte) = input.first() {
        let is_odd_key = key_is_next && matches!(byte, b'{' | b'-' | b'0'..=b'9');
        let len = match byte {
            b'"' => string_len(input),
            b'{' if is_odd_key => nested_len(input),
            _ if is_odd_key => input.iter().position(|&byte| byte == b':' || byte <= b' '),
            _ => Some(1),
        };
        let (token, rest) = input.split_at(len.unwrap_or(input.len()));
        input = rest;
        if is_odd_key {
            out.push(b'"');
            escape(token, &mut out);
            out.push(b'"');
            key_is_next = false;
            continue;
        }
        out.extend_from_slice(token);
        match byte {
            b'{' | b'[' => open_brackets.push(byte),
            b'}' | b']' => _ = open_brackets.pop(),
            _ if byte.is_ascii_whitespace() => continue,
            _ => {}
        }
        key_is_next = matches!(byte, b'{' | b',') && open_brackets.last() == Some(&b'{');
    }
    out
}

const INFALLIBLE: &str = "our bodies have only text and integer keys, and are written to memory";

pub(super) fn to_standard_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect(INFALLIBLE)
}

pub(super) fn to_json_with_bare_integer_keys(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut out, BareIntegerKeys::default());
    value.serialize(&mut serializer).expect(INFALLIBLE);
    out
}

/// serde_json writes an integer key as a string that holds a number. This holds each key's
/// opening quote back until it sees which kind follows.
#[derive(Default)]
struct BareIntegerKeys {
    quote: Quote,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Quote {
    #[default]
    Normal,
    HeldBack,
    Dropped,
}

impl BareIntegerKeys {
    fn release_quote<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        match std::mem::take(&mut self.quote) {
            Quote::HeldBack => out.write_all(b"\""),
            _ => Ok(()),
        }
    }
}

impl Formatter for BareIntegerKeys {
    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.quote = Quote::HeldBack;
        out.write_all(if first { b"" } else { b"," })
    }

    fn begin_string<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(if self.quote == Quote::HeldBack {
            b""
        } else {
            b"\""
        })
    }

    fn write_u64<W: ?Sized + Write>(&mut self, out: &mut W, value: u64) -> io::Result<()> {
        if self.quote == Quote::HeldBack {
            self.quote = Quote::Dropped;
        }
        write!(out, "{value}")
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        self.release_quote(out)?;
        out.write_all(text.as_bytes())
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        self.release_quote(out)?;
        CompactFormatter.write_char_escape(out, escape)
    }

    fn end_string<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        let dropped = self.quote == Quote::Dropped;
        self.release_quote(out)?;
        out.write_all(if dropped { b"" } else { b"\"" })
    }
}

/// Appends a map whose keys are objects.
pub(super) fn write_object_keyed<K: Serialize, V: Serialize>(
    map: &BTreeMap<K, V>,
    out: &mut Vec<u8>,
) {
    out.push(b'{');
    for (index, (key, value)) in map.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        out.extend(to_standard_json(key));
        out.push(b':');
        out.extend(to_standard_json(value));
    }
    out.push(b'}');
}

/// Reads a map whose object keys [`Body::decode`] has turned into strings.
pub(super) fn read_object_keyed<'de, D, K, V>(input: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: DeserializeOwned + Ord,
    V: Deserialize<'de>,
{
    BTreeMap::<String, V>::deserialize(input)?
        .into_iter()
        .map(|(key, value)| Ok((serde_json::from_str(&key).map_err(D::Error::custom)?, value)))
        .collect()
}
