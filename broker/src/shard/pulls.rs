//! What a pull finds in its queue.

use ringmq_engine::{QueueOffset, ReadLimit, Records, Store, Unread};
use ringmq_io::FileRange;

use crate::request::Pull;

/// The records that the pull gets, and those that it passes although a rival wants them.
pub(super) fn read(store: &Store, pull: &Pull) -> Result<(Records, Vec<FileRange>), Unread> {
    let Pull {
        queue, from, limit, ..
    } = *pull;
    let Some(rivals) = &pull.rivals else {
        return Ok((store.read(queue, from, limit, &pull.filter)?, Vec::new()));
    };
    let contested = |end, limit| rivals.only_theirs.read(store, queue, from..end, limit);
    let one = ReadLimit {
        records: 1,
        ..limit
    };
    let (first, offsets) = contested(
        QueueOffset(u64::MAX),
        if rivals.are_passed { limit } else { one },
    )?;
    let end = match offsets.first() {
        Some(&offset) if !rivals.are_passed => offset,
        _ => first.next,
    };
    let (mut own, _) = pull.filter.read(store, queue, from..end, limit)?;
    own.cost += first.cost;
    let passed = match offsets.last() {
        Some(&last) if rivals.are_passed && last < own.next => first.runs,
        Some(_) if rivals.are_passed => contested(own.next, limit)?.0.runs,
        _ => Vec::new(),
    };
    Ok((own, passed))
}
