//! Reading and writing the primitive types that methods, properties and tables are made of.

use crate::{ShortStr, WireError};

pub(crate) trait Field<'a>: Sized {
    fn read(from: &mut Reader<'a>) -> Result<Self, WireError>;
    fn write(self, to: &mut Writer);

    /// Reads bytes that `read` has accepted before.
    fn reread(from: &mut Reader<'a>) -> Result<Self, WireError> {
        Self::read(from)
    }
}

#[derive(Clone)]
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    /// Adjacent bits share a byte. This is that byte, and the next bit's mask: 0 after other types.
    bits: u8,
    mask: u8,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(rest: &'a [u8]) -> Self {
        Self {
            rest,
            bits: 0,
            mask: 0,
        }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn read<T: Field<'a>>(&mut self) -> Result<T, WireError> {
        T::read(self)
    }

    #[inline]
    pub fn finish(self) -> Result<(), WireError> {
        self.rest
            .is_empty()
            .then_some(())
            .ok_or(WireError::TrailingBytes)
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a [u8], WireError> {
        self.mask = 0;
        self.rest.split_off(..len).ok_or(WireError::Truncated)
    }
}

pub(crate) struct Writer<'o> {
    out: &'o mut Vec<u8>,
    /// Where the next bit goes in the last byte; 0 if it needs a new one.
    mask: u8,
}

impl<'o> Writer<'o> {
    #[inline]
    pub fn new(out: &'o mut Vec<u8>) -> Self {
        Self { out, mask: 0 }
    }

    #[inline]
    pub fn put<'a>(&mut self, field: impl Field<'a>) -> &mut Self {
        field.write(self);
        self
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.mask = 0;
        self.out.extend_from_slice(bytes);
    }
}

/// Saturates, so that a peer refuses 4 GiB as too large instead of parsing its tail as frames.
pub(crate) fn long_len(len: usize) -> u32 {
    len.try_into().unwrap_or(u32::MAX)
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Field<'_> for $type {
            #[inline]
            fn read(from: &mut Reader) -> Result<Self, WireError> {
                let bytes = from.take(size_of::<Self>())?.try_into();
                bytes.map(Self::from_be_bytes).map_err(|_| WireError::Truncated)
            }

            #[inline]
            fn write(self, to: &mut Writer) {
                to.raw(&self.to_be_bytes());
            }
        }
    )*};
}
numbers!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);

/// A method's bit, lowest first. A table's boolean is a whole byte.
impl Field<'_> for bool {
    #[inline]
    fn read(from: &mut Reader) -> Result<Self, WireError> {
        if from.mask == 0 {
            from.bits = from.read()?;
            from.mask = 1;
        }
        let bit = from.bits & from.mask != 0;
        from.mask <<= 1;
        Ok(bit)
    }

    #[inline]
    fn write(self, to: &mut Writer) {
        if to.mask == 0 {
            to.out.push(0);
            to.mask = 1;
        }
        if self && let Some(bits) = to.out.last_mut() {
            *bits |= to.mask;
        }
        to.mask <<= 1;
    }
}

impl<'a> Field<'a> for ShortStr<'a> {
    #[inline]
    fn read(from: &mut Reader<'a>) -> Result<Self, WireError> {
        let len: u8 = from.read()?;
        from.take(len.into()).map(Self)
    }

    #[inline]
    fn write(self, to: &mut Writer) {
        to.put(self.0.len() as u8).raw(self.0);
    }
}

/// A long string.
impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn read(from: &mut Reader<'a>) -> Result<Self, WireError> {
        let len: u32 = from.read()?;
        from.take(len as usize)
    }

    #[inline]
    fn write(self, to: &mut Writer) {
        to.put(long_len(self.len())).raw(self);
    }
}
