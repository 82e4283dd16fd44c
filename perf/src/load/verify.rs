//! The checks that every pull response must pass.

use anyhow::{Context, Result, ensure};
use ringmq_remoting::client::{Pull, PullStatus, Pulled};
use ringmq_remoting::message::Record;

use crate::payload::{Label, Payloads};

/// Checks that `pulled` holds intact messages, from the offset asked for on and with no gap, and
/// shows each to `accept`.
pub fn verify_pull(
    pull: &Pull<'_>,
    pulled: &Pulled<'_>,
    payloads: &Payloads,
    mut accept: impl FnMut(&Record<'_>, Option<Label>) -> Result<()>,
) -> Result<()> {
    let place = |offset| format!("queue {}, offset {offset}", pull.queue_id);
    let mut offset = pull.offset;
    for record in pulled.records() {
        let mut check = || {
            let record = record?;
            ensure!(
                (record.topic, record.queue_id, record.queue_offset)
                    == (pull.topic, pull.queue_id, offset),
                "the broker gave offset {} of queue {} of {:?} in its place",
                record.queue_offset,
                record.queue_id,
                record.topic,
            );
            accept(&record, payloads.verify(&record)?)
        };
        check().with_context(|| place(offset))?;
        offset += 1;
    }

    let Pulled {
        status,
        next_offset,
        min_offset,
        max_offset,
        ..
    } = *pulled;
    let count = offset - pull.offset;
    let count_fits = match status {
        PullStatus::Found => (1..=pull.max_messages.into()).contains(&count),
        PullStatus::NothingNew | PullStatus::NoMatch => count == 0,
        PullStatus::OffsetMoved => false,
    };
    ensure!(
        count_fits && next_offset == offset,
        "{}: a pull of {} gave {count} messages and {status:?}, and says to go on from \
         {next_offset} in a queue that holds {min_offset}..{max_offset}",
        place(pull.offset),
        pull.max_messages,
    );
    Ok(())
}
