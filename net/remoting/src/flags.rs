//! The bit fields that travel in headers and records.

/// A topic's `perm`.
pub mod perm {
    /// Topics may be created automatically from this one.
    pub const INHERIT: i32 = 1;
    pub const WRITE: i32 = 2;
    pub const READ: i32 = 4;
    pub const PRIORITY: i32 = 8;
    pub const READ_WRITE: i32 = READ | WRITE;
}

/// A message's `sysFlag`.
pub mod sys {
    pub const COMPRESSED: i32 = 0x1;
    pub const MULTI_TAGS: i32 = 0x2;
    pub const TRANSACTION_MASK: i32 = 0xC;
    pub const TRANSACTION_PREPARED: i32 = 0x4;
    pub const TRANSACTION_COMMIT: i32 = 0x8;
    pub const TRANSACTION_ROLLBACK: i32 = 0xC;
    pub const BORN_HOST_V6: i32 = 0x10;
    pub const STORE_HOST_V6: i32 = 0x20;
    pub const NEED_UNWRAP: i32 = 0x40;
    pub const INNER_BATCH: i32 = 0x80;
    /// The codec of a compressed body. Clients older than these bits leave 0, which is zlib.
    pub const CODEC_MASK: i32 = 0x700;
    pub const CODEC_LZ4: i32 = 0x100;
    pub const CODEC_ZSTD: i32 = 0x200;
    pub const CODEC_ZLIB: i32 = 0x300;
}

/// A pull's `sysFlag`.
pub mod pull {
    /// Store `commitOffset` as the group's offset.
    pub const COMMIT_OFFSET: i32 = 1;
    /// The broker may hold the pull until a message arrives.
    pub const SUSPEND: i32 = 2;
    /// Filter by the header's subscription, not the heartbeat's.
    pub const SUBSCRIPTION: i32 = 4;
    pub const CLASS_FILTER: i32 = 8;
    pub const LITE_PULL: i32 = 16;
}
