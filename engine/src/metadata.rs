//! Small keyed values that live in the log beside the records, and outlive retention.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use crate::commitlog::table::Note;
use crate::ids::LogPosition;

/// Keys that start with this byte are the engine's own.
pub(crate) const GIVEN_UP: u8 = 0;
pub(crate) const PUT_OVERHEAD: usize = 9;

/// The committed values, all in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    values: BTreeMap<Box<[u8]>, Box<[u8]>>,
    encoded_len: usize,
}

impl Metadata {
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        self.values.get(key).map(|value| &**value)
    }

    /// The keys that start with `prefix`, in order, with their values.
    pub fn with_prefix<'a>(&'a self, prefix: &[u8]) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.from(prefix)
            .take_while(move |(key, _)| key.starts_with(prefix))
    }

    /// The keys from `first` on, in order, with their values.
    pub fn from<'a>(
        &'a self,
        first: &[u8],
    ) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let values = (self.values).range::<[u8], _>((Bound::Included(first), Bound::Unbounded));
        values.map(|(key, value)| (&**key, &**value))
    }

    /// Encodes the values from `first` on as notes, until `out` holds `limit` bytes. Returns the
    /// key to go on from.
    pub(crate) fn encode_from(
        &self,
        first: &[u8],
        limit: usize,
        out: &mut Vec<u8>,
    ) -> Option<Box<[u8]>> {
        for (key, value) in self.from(first) {
            if out.len() >= limit {
                return Some(key.into());
            }
            Note::Put { key, value }.encode(out);
        }
        None
    }

    /// What all values take as notes.
    pub(crate) fn encoded_len(&self) -> usize {
        self.encoded_len
    }

    pub(crate) fn apply(&mut self, note: &Note) {
        let (key, old) = match *note {
            Note::Put { key, value } => {
                self.encoded_len += PUT_OVERHEAD + key.len() + value.len();
                (key, self.values.insert(key.into(), value.into()))
            }
            Note::Delete { key } => (key, self.values.remove(key)),
            _ => return,
        };
        self.encoded_len -= old.map_or(0, |old| PUT_OVERHEAD + key.len() + old.len());
    }

    /// The keys of the given-up stretches that end by `position`.
    pub(crate) fn given_up_before(&self, position: LogPosition) -> Vec<Box<[u8]>> {
        let past = self
            .with_prefix(&[GIVEN_UP])
            .filter(|(_, end)| **end <= position.0.to_be_bytes()[..]);
        past.map(|(key, _)| key.into()).collect()
    }

    /// Whether a repair has given up whatever is damaged at `position`.
    pub(crate) fn is_given_up(&self, position: LogPosition) -> bool {
        let (last, at) = given_up_entry(&(position..position));
        let bounds = (Bound::Included(&[GIVEN_UP][..]), Bound::Included(&last[..]));
        let mut earlier = self.values.range::<[u8], _>(bounds).rev();
        earlier.any(|(_, end)| **end > at[..])
    }
}

/// The key and value that give up the damage in a stretch of the log.
pub(crate) fn given_up_entry(range: &Range<LogPosition>) -> ([u8; 9], [u8; 8]) {
    let mut key = [GIVEN_UP; 9];
    key[1..].copy_from_slice(&range.start.0.to_be_bytes());
    (key, range.end.0.to_be_bytes())
}
