//! What an expression can come to, and how two values compare. A property is text, and is read as
//! the type of what it is compared with.

use std::cmp::Ordering;

/// Text that had to be a number and was not. It makes the whole filter false.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct NotANumber;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(&'a [u8]),
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Result<T, NotANumber> {
    (str::from_utf8(text).ok().and_then(|text| text.parse().ok())).ok_or(NotANumber)
}

/// Java allows spaces and a type letter around a float, and no words but these two.
fn parse_float(text: &[u8]) -> Result<f64, NotANumber> {
    let text = text.trim_ascii();
    let digits = match text {
        [.., b'0'..=b'9' | b'.'] => text,
        [digits @ .., b'f' | b'F' | b'd' | b'D'] if !digits.ends_with(b"in") => digits,
        _ if text.ends_with(b"Infinity") || text == b"NaN" => text,
        _ => return Err(NotANumber),
    };
    parse(digits)
}

impl Value<'_> {
    /// `None` for values of kinds that have no order between them.
    pub fn compare(self, other: Self) -> Result<Option<Ordering>, NotANumber> {
        use Value::*;
        Ok(Some(match (self, other) {
            (Bool(a), Bool(b)) => a.cmp(&b),
            (Integer(a), Integer(b)) => a.cmp(&b),
            (Integer(a), Float(b)) => (a as f64).total_cmp(&b),
            (Float(a), Float(b)) => a.total_cmp(&b),
            (Text(a), Text(b)) => a.cmp(b),
            (Text(a), Bool(b)) => a.eq_ignore_ascii_case(b"true").cmp(&b),
            (Text(a), Integer(b)) => parse::<i64>(a)?.cmp(&b),
            (Text(a), Float(b)) => parse_float(a)?.total_cmp(&b),
            (Float(_), Integer(_)) | (Bool(_) | Integer(_) | Float(_), Text(_)) => {
                return Ok(other.compare(self)?.map(Ordering::reverse));
            }
            _ => return Ok(None),
        }))
    }

    /// Like [`Value::compare`], but two texts are ordered as numbers.
    pub fn order(self, other: Self) -> Result<Option<Ordering>, NotANumber> {
        match other {
            Self::Text(text) if matches!(self, Self::Text(_)) => {
                self.compare(Self::Float(parse_float(text)?))
            }
            _ => self.compare(other),
        }
    }
}
