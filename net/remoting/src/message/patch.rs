//! Single fields of an encoded record, read or set in place.
//!
//! Those that set one may panic unless they are given what [`super::NewRecord::encode`] wrote.

use super::host;
use crate::flags::sys;

const QUEUE_OFFSET_AT: usize = 20;
const PHYSICAL_OFFSET_AT: usize = 28;
const SYS_FLAG_AT: usize = 36;
const BORN_HOST_AT: usize = 48;

#[inline]
fn host_len(record: &[u8], v6_bit: i32) -> usize {
    host::encoded_len(i32::from(record[SYS_FLAG_AT + 3]) & v6_bit != 0)
}

#[inline]
fn store_time_at(record: &[u8]) -> usize {
    BORN_HOST_AT + host_len(record, sys::BORN_HOST_V6)
}

fn reconsume_times_at(record: &[u8]) -> usize {
    store_time_at(record) + size_of::<u64>() + host_len(record, sys::STORE_HOST_V6)
}

#[inline]
fn set(record: &mut [u8], at: usize, value: u64) {
    record[at..at + size_of::<u64>()].copy_from_slice(&value.to_be_bytes());
}

/// Fills in the fields that are known only once the record has its place in a log.
#[inline]
pub fn stamp(record: &mut [u8], queue_offset: u64, physical_offset: u64, store_time_ms: u64) {
    set(record, QUEUE_OFFSET_AT, queue_offset);
    set(record, PHYSICAL_OFFSET_AT, physical_offset);
    set(record, store_time_at(record), store_time_ms);
}

pub fn set_prepared_offset(record: &mut [u8], offset: u64) {
    set(
        record,
        reconsume_times_at(record) + size_of::<i32>(),
        offset,
    );
}

/// The record up to and with its reconsume times, which are raised by `more`.
pub fn head_with_more_tries(record: &[u8], more: u32) -> Vec<u8> {
    let (head, rest) = record.split_at(reconsume_times_at(record));
    let tries = rest
        .first_chunk()
        .map_or(0, |&bytes| i32::from_be_bytes(bytes));
    [head, &tries.saturating_add_unsigned(more).to_be_bytes()].concat()
}

/// The length and physical offset of the record that any `bytes` would be the start of.
pub fn claimed_len_and_offset(bytes: &[u8]) -> Option<(usize, u64)> {
    let len = u32::from_be_bytes(*bytes.first_chunk()?);
    let offset = u64::from_be_bytes(*bytes.get(PHYSICAL_OFFSET_AT..)?.first_chunk()?);
    Some((len as usize, offset))
}
