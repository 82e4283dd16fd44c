//! The values in tables and arrays, under RabbitMQ's type letters rather than the specification's.

use crate::field::{Reader, Writer};
use crate::{Array, Table, WireError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    F32(f32),
    F64(f64),
    /// `digits` divided by ten to the power of `scale`.
    Decimal {
        scale: u8,
        digits: u32,
    },
    /// Text by convention only.
    String(&'a [u8]),
    Bytes(&'a [u8]),
    /// Seconds since 1970.
    Timestamp(u64),
    Array(Array<'a>),
    Table(Table<'a>),
    Void,
}

impl<'a> Value<'a> {
    /// An integer of any width, since clients differ in which they pick for the same argument.
    pub fn as_integer(self) -> Option<i64> {
        match self {
            Self::I8(number) => Some(number.into()),
            Self::U8(number) => Some(number.into()),
            Self::I16(number) => Some(number.into()),
            Self::U16(number) => Some(number.into()),
            Self::I32(number) => Some(number.into()),
            Self::U32(number) => Some(number.into()),
            Self::I64(number) => Some(number),
            _ => None,
        }
    }

    /// Steps over a nested table or array without looking inside: the caller vouches for those.
    #[inline]
    pub(crate) fn read_shallow(from: &mut Reader<'a>) -> Result<Self, WireError> {
        Ok(match from.read()? {
            b't' => Self::Bool(from.read::<u8>()? != 0),
            b'b' => Self::I8(from.read()?),
            b'B' => Self::U8(from.read()?),
            b's' => Self::I16(from.read()?),
            b'u' => Self::U16(from.read()?),
            b'I' => Self::I32(from.read()?),
            b'i' => Self::U32(from.read()?),
            b'l' | b'L' => Self::I64(from.read()?),
            b'f' => Self::F32(from.read()?),
            b'd' => Self::F64(from.read()?),
            b'D' => Self::Decimal {
                scale: from.read()?,
                digits: from.read()?,
            },
            b'S' => Self::String(from.read()?),
            b'x' => Self::Bytes(from.read()?),
            b'T' => Self::Timestamp(from.read()?),
            b'A' => Self::Array(Array(from.read()?)),
            b'F' => Self::Table(Table(from.read()?)),
            b'V' => Self::Void,
            other => return Err(WireError::UnknownFieldType(other)),
        })
    }

    pub(crate) fn write(self, to: &mut Writer) {
        match self {
            Self::Bool(value) => to.put(b't').put(u8::from(value)),
            Self::I8(number) => to.put(b'b').put(number),
            Self::U8(number) => to.put(b'B').put(number),
            Self::I16(number) => to.put(b's').put(number),
            Self::U16(number) => to.put(b'u').put(number),
            Self::I32(number) => to.put(b'I').put(number),
            Self::U32(number) => to.put(b'i').put(number),
            Self::I64(number) => to.put(b'l').put(number),
            Self::F32(number) => to.put(b'f').put(number),
            Self::F64(number) => to.put(b'd').put(number),
            Self::Decimal { scale, digits } => to.put(b'D').put(scale).put(digits),
            Self::String(bytes) => to.put(b'S').put(bytes),
            Self::Bytes(bytes) => to.put(b'x').put(bytes),
            Self::Timestamp(seconds) => to.put(b'T').put(seconds),
            Self::Array(array) => to.put(b'A').put(array.0),
            Self::Table(table) => to.put(b'F').put(table.0),
            Self::Void => to.put(b'V'),
        };
    }
}
