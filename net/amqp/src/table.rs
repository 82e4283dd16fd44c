//! Field tables and arrays: checked once, kept as bytes, and decoded as they are iterated.

use std::{fmt, iter};

use crate::field::{Field, Reader, Writer};
use crate::{ShortStr, Value, WireError};

/// How deep tables and arrays may nest, the outermost included. RabbitMQ has no such limit.
pub const MAX_DEPTH: usize = 64;

/// Equal to another only if their bytes are, so the order of entries counts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Table<'a>(pub(crate) &'a [u8]);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Array<'a>(pub(crate) &'a [u8]);

fn check(bytes: &[u8], has_names: bool, depth: usize) -> Result<(), WireError> {
    if depth > MAX_DEPTH {
        return Err(WireError::TooDeep);
    }
    let mut from = Reader::new(bytes);
    while !from.rest().is_empty() {
        if has_names {
            from.read::<ShortStr>()?;
        }
        match Value::read_shallow(&mut from)? {
            Value::Table(table) => check(table.0, true, depth + 1)?,
            Value::Array(array) => check(array.0, false, depth + 1)?,
            _ => {}
        }
    }
    Ok(())
}

impl<'a> Table<'a> {
    pub const EMPTY: Self = Self(b"");

    /// Takes entries with no length before them, as [`Self::as_bytes`] and AMQPLAIN give them.
    pub fn decode(entries: &'a [u8]) -> Result<Self, WireError> {
        check(entries, true, 1).map(|()| Self(entries))
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The entries in wire order, repeated names included.
    pub fn iter(self) -> impl Iterator<Item = (ShortStr<'a>, Value<'a>)> + Clone {
        let mut from = Reader::new(self.0);
        iter::from_fn(move || Some((from.read().ok()?, Value::read_shallow(&mut from).ok()?)))
    }

    /// The first value under `name`.
    pub fn get(self, name: impl AsRef<[u8]>) -> Option<Value<'a>> {
        let found = self.iter().find(|(key, _)| key.as_bytes() == name.as_ref());
        found.map(|(_, value)| value)
    }
}

impl<'a> Array<'a> {
    pub fn iter(self) -> impl Iterator<Item = Value<'a>> + Clone {
        let mut from = Reader::new(self.0);
        iter::from_fn(move || Value::read_shallow(&mut from).ok())
    }
}

impl<'a> Field<'a> for Table<'a> {
    fn read(from: &mut Reader<'a>) -> Result<Self, WireError> {
        Self::decode(from.read()?)
    }

    fn reread(from: &mut Reader<'a>) -> Result<Self, WireError> {
        from.read().map(Self)
    }

    fn write(self, to: &mut Writer) {
        to.put(self.0);
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Builds a [`Table`].
#[derive(Clone, Debug, Default)]
pub struct TableBuf(Vec<u8>);

impl TableBuf {
    pub fn push(&mut self, name: ShortStr, value: Value) -> &mut Self {
        value.write(Writer::new(&mut self.0).put(name));
        self
    }

    /// Fails if it nests too deep to be decoded again.
    pub fn as_table(&self) -> Result<Table<'_>, WireError> {
        Table::decode(&self.0)
    }
}

/// Builds an [`Array`].
#[derive(Clone, Debug, Default)]
pub struct ArrayBuf(Vec<u8>);

impl ArrayBuf {
    pub fn push(&mut self, value: Value) -> &mut Self {
        value.write(&mut Writer::new(&mut self.0));
        self
    }

    /// Fails if it nests too deep to be decoded again.
    pub fn as_array(&self) -> Result<Array<'_>, WireError> {
        check(&self.0, false, 1).map(|()| Array(&self.0))
    }
}
