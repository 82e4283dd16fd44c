//! A message's properties: `key 0x01 value 0x02`, repeated, with the last `0x02` optional.
//!
//! They are read as Java reads them: a pair with an empty key or value is dropped, and the last
//! of a repeated key wins.

use bytes::BufMut;

pub const MAX_LEN: usize = i16::MAX as usize;

pub const TAGS: &str = "TAGS";
/// Space-separated keys to find the message by.
pub const KEYS: &str = "KEYS";
/// The id that the producer gave the message, and that users see.
pub const UNIQ_KEY: &str = "UNIQ_KEY";
/// `false` asks for an acknowledgement before the message is synced or replicated.
pub const WAIT: &str = "WAIT";
pub const DELAY: &str = "DELAY";
pub const TRAN_MSG: &str = "TRAN_MSG";
/// The producer group to ask about a transaction.
pub const PGROUP: &str = "PGROUP";
pub const CHECK_IMMUNITY_TIME_IN_SECONDS: &str = "CHECK_IMMUNITY_TIME_IN_SECONDS";
pub const TRANSACTION_CHECK_TIMES: &str = "TRANSACTION_CHECK_TIMES";
/// When a timer was due.
pub const TIMER_OUT_MS: &str = "TIMER_OUT_MS";
/// Where a message that was held back was bound for.
pub const REAL_TOPIC: &str = "REAL_TOPIC";
pub const REAL_QID: &str = "REAL_QID";
/// The topic and offset id of the message that a retry or a dead letter stands for.
pub const RETRY_TOPIC: &str = "RETRY_TOPIC";
pub const ORIGIN_MESSAGE_ID: &str = "ORIGIN_MESSAGE_ID";
/// RingMQ's own: why a message is a dead letter.
pub const DLQ_REASON: &str = "DLQ_REASON";
pub const REPLY_TO_CLIENT: &str = "REPLY_TO_CLIENT";
pub const PUSH_REPLY_TIME: &str = "PUSH_REPLY_TIME";
pub const CLUSTER: &str = "CLUSTER";
pub const MSG_REGION: &str = "MSG_REGION";
pub const TRACE_ON: &str = "TRACE_ON";

const KEY_END: u8 = 1;
const PAIR_END: u8 = 2;

/// Keys and values in stored order, repeats included.
#[inline]
pub fn iter(properties: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut start = 0;
    let ends = memchr::memchr_iter(PAIR_END, properties).chain([properties.len()]);
    ends.filter_map(move |end| {
        let pair = &properties[start..end];
        start = end + 1;
        // Keys are too short for `memchr` to pay.
        let key_len = pair.iter().position(|&byte| byte == KEY_END)?;
        let (key, value) = (&pair[..key_len], &pair[key_len + 1..]);
        (!key.is_empty() && !value.is_empty()).then_some((key, value))
    })
}

#[inline]
pub fn get<'a>(properties: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let matching = iter(properties).filter(|(found, _)| *found == key.as_bytes());
    matching.last().map(|(_, value)| value)
}

/// The pairs whose keys pass `is_kept`.
pub fn filtered(properties: &[u8], is_kept: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let kept = iter(properties).filter(|(key, _)| is_kept(key));
    let parts = kept.flat_map(|(key, value)| [key, &[KEY_END], value, &[PAIR_END]]);
    Vec::from_iter(parts).concat()
}

/// Appends one pair. The format has no escapes, so neither part may hold byte 1 or 2.
#[inline]
pub fn push(properties: &mut Vec<u8>, key: &str, value: impl AsRef<[u8]>) {
    if is_unterminated(properties) {
        properties.push(PAIR_END);
    }
    properties.extend_from_slice(key.as_bytes());
    properties.push(KEY_END);
    properties.extend_from_slice(value.as_ref());
    properties.push(PAIR_END);
}

#[inline]
fn is_unterminated(properties: &[u8]) -> bool {
    properties.last().is_some_and(|&last| last != PAIR_END)
}

/// Each piece that is not empty, and whether a separator must go before it.
#[inline]
fn separated<'a>(pieces: &[&'a [u8]]) -> impl Iterator<Item = (bool, &'a [u8])> {
    let mut unterminated = false;
    let filled = pieces.iter().filter(|piece| !piece.is_empty());
    filled.map(move |&piece| {
        (
            std::mem::replace(&mut unterminated, is_unterminated(piece)),
            piece,
        )
    })
}

#[inline]
pub(super) fn joined_len(pieces: &[&[u8]]) -> usize {
    separated(pieces)
        .map(|(separator, piece)| usize::from(separator) + piece.len())
        .sum()
}

#[inline]
pub(super) fn join(pieces: &[&[u8]], out: &mut impl BufMut) {
    for (separator, piece) in separated(pieces) {
        if separator {
            out.put_u8(PAIR_END);
        }
        out.put_slice(piece);
    }
}
