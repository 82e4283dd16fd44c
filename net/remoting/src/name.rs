//! Topic and group names.

use crate::excerpt::Excerpt;

/// The topic whose route a producer uses while its own topic does not exist.
pub const AUTO_CREATE_TOPIC: &str = "TBW102";
pub const RETRY_PREFIX: &str = "%RETRY%";
pub const DLQ_PREFIX: &str = "%DLQ%";

pub const MAX_TOPIC_LEN: usize = 127;
/// Also the limit for retry and dead-letter topics, which are named after a group.
pub const MAX_GROUP_LEN: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("the {kind} name is empty")]
    Empty { kind: &'static str },
    #[error("the {kind} name {name} is longer than {limit} characters")]
    TooLong {
        kind: &'static str,
        name: Excerpt,
        limit: usize,
    },
    #[error("the {kind} name {name} may hold only the characters a-z A-Z 0-9 _ - % |")]
    BadCharacter { kind: &'static str, name: Excerpt },
}

#[inline]
pub fn validate_topic(name: &str) -> Result<(), NameError> {
    let named_after_group = name.starts_with(RETRY_PREFIX) || name.starts_with(DLQ_PREFIX);
    let limit = if named_after_group {
        MAX_GROUP_LEN
    } else {
        MAX_TOPIC_LEN
    };
    validate("topic", name, limit)
}

#[inline]
pub fn validate_group(name: &str) -> Result<(), NameError> {
    validate("group", name, MAX_GROUP_LEN)
}

fn validate(kind: &'static str, name: &str, limit: usize) -> Result<(), NameError> {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-' | b'%' | b'|');
    if name.is_empty() {
        Err(NameError::Empty { kind })
    } else if !name.bytes().all(allowed) {
        Err(NameError::BadCharacter {
            kind,
            name: Excerpt::new(name),
        })
    } else if name.len() > limit {
        Err(NameError::TooLong {
            kind,
            name: Excerpt::new(name),
            limit,
        })
    } else {
        Ok(())
    }
}
