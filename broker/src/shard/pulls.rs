//! What a pull finds in its queue.

use ringmq_engine::{ReadLimit, Records, Store, Unread};
use ringmq_io::FileRange;

use crate::request::Pull;

const MAX_PASSED: usize = 1024;

/// The records that the pull gets, and those that it passes although a rival wants them.
pub(super) fn read(store: &Store, pull: &Pull) -> Result<(Records, Vec<FileRange>), Unread> {
    let Pull {
        queue, from, limit, ..
    } = *pull;
    let mut own = store.read(queue, from, limit, &pull.filter)?;
    let Some(rivals) = &pull.rivals else {
        return Ok((own, Vec::new()));
    };
    let contested = |end, records| {
        (rivals.only_theirs).read(store, queue, from..end, ReadLimit { records, ..limit })
    };
    let (mut theirs, offsets) =
        contested(own.next, if rivals.are_passed { MAX_PASSED } else { 1 })?;
    let end = match offsets.first() {
        Some(&first) if !rivals.are_passed => first,
        _ => theirs.next,
    };
    let cost = own.cost + theirs.cost;
    if end < own.next {
        (own, _) = pull.filter.read(store, queue, from..end, limit)?;
    }
    if own.next < theirs.next {
        (theirs, _) = contested(own.next, MAX_PASSED)?;
    }
    Ok((Records { cost, ..own }, theirs.runs))
}
