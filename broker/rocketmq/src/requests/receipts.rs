//! A consumer's word on a popped message: acknowledging it (200051), or keeping it longer (200053).

use std::time::Duration;

use ringmq_broker::{Catalog, Extension, Request};
use ringmq_io::UnixMillis;
use ringmq_remoting::Command;
use ringmq_remoting::code::request;
use smallvec::smallvec;

use super::plan::{Ask, Plan, Then, offset_in, queue_of};
use crate::failure::Failure;

const LONGEST_INVISIBLE_TIME: Duration = Duration::from_hours(24 * 365);

pub(crate) fn invisible_time(command: &Command) -> Result<Duration, Failure> {
    let millis: i64 = command.fields.required("invisibleTime")?;
    let time = u64::try_from(millis).map(Duration::from_millis).ok();
    time.filter(|&time| time <= LONGEST_INVISIBLE_TIME)
        .ok_or_else(|| {
            Failure::invalid(format_args!(
                "invisibleTime is {millis}, not from 0 to a year"
            ))
        })
}

/// A receipt's second and third words are the pop time and the invisible time.
fn end_of_lease(command: &Command) -> Result<UnixMillis, Failure> {
    let receipt: &str = command.fields.required("extraInfo")?;
    let mut numbers = receipt
        .split(' ')
        .skip(1)
        .map(|word| word.parse::<u64>().ok());
    let mut sum = || numbers.next()??.checked_add(numbers.next()??);
    (sum().map(UnixMillis)).ok_or_else(|| Failure::invalid("extraInfo is no receipt"))
}

pub(super) fn plan(command: &Command, catalog: &Catalog, now: UnixMillis) -> Result<Plan, Failure> {
    let queue = queue_of(command, catalog)?;
    let name = command.fields.required("consumerGroup")?;
    let group = catalog.group(name).ok_or_else(|| Failure::no_group(name))?;
    let is_change = command.head.code == request::CHANGE_MESSAGE_INVISIBLETIME;
    let extension = is_change.then(|| {
        let (from, to) = (end_of_lease(command)?, now + invisible_time(command)?);
        Ok::<_, Failure>(Extension { from, to })
    });
    let extension = extension.transpose()?;
    let receipt = extension.map(|Extension { to, .. }| {
        vec![
            ("popTime", now.0.to_string()),
            ("invisibleTime", (to - now).as_millis().to_string()),
            ("reviveQid", "0".into()),
        ]
    });
    Ok(Plan::Ask(Ask {
        shard: queue.shard,
        request: Request::Return {
            queue: queue.id,
            group: group.name.clone(),
            offsets: smallvec![offset_in("offset", command.fields.required("offset")?)?],
            extension,
        },
        then: Then::Confirm(receipt.unwrap_or_default()),
        bytes: 0,
    }))
}
