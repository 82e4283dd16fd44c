//! A message to send.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::message::properties;

/// Milliseconds since 1970, the protocol's unit of time.
pub fn now_ms() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as i64)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub body: Vec<u8>,
    /// Encoded as in [`properties`].
    pub properties: Vec<u8>,
    pub flag: i32,
    /// A batch is sent with the bits of its first message.
    pub sys_flag: i32,
}

impl Message {
    /// A message with a fresh `UNIQ_KEY`, as stock producers give each one.
    pub fn new(body: impl Into<Vec<u8>>) -> Self {
        static PROCESS: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let key = format!(
            "{:016X}{:016X}",
            *PROCESS,
            COUNT.fetch_add(1, Ordering::Relaxed)
        );
        Self {
            body: body.into(),
            properties: Vec::new(),
            flag: 0,
            sys_flag: 0,
        }
        .with_property(properties::UNIQ_KEY, &key)
    }

    pub fn with_tag(self, tag: &str) -> Self {
        self.with_property(properties::TAGS, tag)
    }

    /// Neither `key` nor `value` may hold U+0001 or U+0002, the format's separators.
    pub fn with_property(mut self, key: &str, value: &str) -> Self {
        properties::push(&mut self.properties, key, value);
        self
    }

    /// The id that consumers see.
    pub fn unique_key(&self) -> Option<&str> {
        str::from_utf8(properties::get(&self.properties, properties::UNIQ_KEY)?).ok()
    }
}
