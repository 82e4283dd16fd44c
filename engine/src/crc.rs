//! The CRC32C of records, tables and pages.

/// Every send and pull computes it, and at these lengths `crc-fast` takes half as long as the `crc32c`
/// crate that serves where speed matters less.
pub(crate) fn crc_of(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The CRC of some bytes, whose own is `crc`, and a few `more`.
pub(crate) fn crc_with(crc: u32, more: &[u8]) -> u32 {
    crc32c::crc32c_append(crc, more)
}
