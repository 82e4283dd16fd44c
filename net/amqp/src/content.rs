//! Content headers, and the message properties in them.

use std::fmt;

use crate::field::{Field, Reader, Writer};
use crate::frame::write_frame;
use crate::{FrameKind, ShortStr, Table, WireError};

const BASIC_CLASS: u16 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentHeader<'a> {
    /// As announced: hold it to a limit before gathering the body.
    pub body_len: u64,
    pub properties: Properties<'a>,
}

impl<'a> ContentHeader<'a> {
    #[inline]
    pub fn decode(payload: &'a [u8]) -> Result<Self, WireError> {
        let mut from = Reader::new(payload);
        let (class, weight, body_len) = (from.read()?, from.read()?, from.read()?);
        if class != BASIC_CLASS {
            return Err(WireError::ContentClass(class));
        }
        if weight != 0 {
            return Err(WireError::ContentWeight(weight));
        }
        let properties = Properties::decode(from.rest())?;
        Ok(Self {
            body_len,
            properties,
        })
    }

    /// Appends a whole frame. A header cannot be split, so it may exceed the peer's frame-max.
    pub fn write(&self, out: &mut Vec<u8>, channel: u16) {
        Self::write_stored(out, channel, self.body_len, self.properties.raw);
    }

    /// The same from what [`Properties::as_bytes`] gave, which is not checked again.
    pub fn write_stored(out: &mut Vec<u8>, channel: u16, body_len: u64, properties: &[u8]) {
        write_frame(out, FrameKind::Header, channel, |to| {
            to.put(BASIC_CLASS).put(0u16).put(body_len).raw(properties);
        });
    }
}

/// Checked properties, kept as they came. Each getter decodes its own field and no other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Properties<'a> {
    raw: &'a [u8],
    /// Where each field begins in `raw`. An absent one has 0, where the flags are.
    starts: [u32; 14],
}

impl<'a> Properties<'a> {
    pub const EMPTY: Self = Self {
        raw: &[0, 0],
        starts: [0; 14],
    };

    /// The flags and the fields, exactly as they were decoded.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.raw
    }

    #[inline]
    fn field<T: Field<'a>>(&self, index: usize) -> Option<T> {
        match self.starts[index] {
            0 => None,
            start => T::reread(&mut Reader::new(self.raw.get(start as usize..)?)).ok(),
        }
    }
}

impl fmt::Debug for Properties<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.values().fmt(f)
    }
}

const fn flag(index: usize) -> u16 {
    0x8000 >> index
}

macro_rules! properties {
    ($($index:literal $name:ident: $type:ty,)*) => {
        /// Properties to encode: new ones, or [`Properties::values`] with changes.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct PropertyValues<'a> {
            $(pub $name: Option<$type>,)*
        }

        impl PropertyValues<'_> {
            /// Appends what [`Properties::decode`] and [`ContentHeader::write_stored`] take.
            pub fn write(&self, out: &mut Vec<u8>) {
                let mut to = Writer::new(out);
                to.put($(self.$name.map_or(0, |_| flag($index)))|*);
                $(if let Some(value) = self.$name {
                    to.put(value);
                })*
            }
        }

        impl<'a> Properties<'a> {
            /// The last two flags name no field, and are ignored as RabbitMQ ignores them.
            pub fn decode(raw: &'a [u8]) -> Result<Self, WireError> {
                let (mut from, mut starts) = (Reader::new(raw), [0; 14]);
                let flags: u16 = from.read()?;
                $(if flags & flag($index) != 0 {
                    starts[$index] = (raw.len() - from.rest().len()) as u32;
                    from.read::<$type>()?;
                })*
                from.finish().map(|()| Self { raw, starts })
            }

            pub fn values(&self) -> PropertyValues<'a> {
                PropertyValues { $($name: self.$name(),)* }
            }

            $(#[inline]
            pub fn $name(&self) -> Option<$type> {
                self.field($index)
            })*
        }
    };
}

// `kind` is the specification's `type`.
properties! {
    0 content_type: ShortStr<'a>,
    1 content_encoding: ShortStr<'a>,
    2 headers: Table<'a>,
    3 delivery_mode: u8,
    4 priority: u8,
    5 correlation_id: ShortStr<'a>,
    6 reply_to: ShortStr<'a>,
    7 expiration: ShortStr<'a>,
    8 message_id: ShortStr<'a>,
    9 timestamp: u64,
    10 kind: ShortStr<'a>,
    11 user_id: ShortStr<'a>,
    12 app_id: ShortStr<'a>,
    13 cluster_id: ShortStr<'a>,
}
