//! The log's metadata in words, for offline tools.

use ringmq_engine::QueueId;

use crate::catalog::{GROUP_KEY, TOPIC_KEY, TopicId};
use crate::leases::stored::{self, Part};
use crate::offsets;

/// One key, with its value unless it is being deleted.
pub fn describe_entry(key: &[u8], value: Option<&[u8]>) -> String {
    value
        .and_then(|value| describe(key, value))
        .unwrap_or_else(|| {
            let value = value.unwrap_or_default();
            format!("{} = {}", key.escape_ascii(), value.escape_ascii())
        })
}

fn describe(key: &[u8], value: &[u8]) -> Option<String> {
    let of = |group: &str, queue: QueueId| {
        let (TopicId(topic), index) = TopicId::of(queue);
        format!("of group {group} in queue {topic}/{index}")
    };
    if let Some((queue, group, offset)) = offsets::entry((key, value)) {
        return Some(format!("offset {offset} {}", of(group, queue)));
    }
    Some(match (*key.first()?, stored::entry((key, value))) {
        (TOPIC_KEY, _) => format!("topic {}", String::from_utf8_lossy(value)),
        (GROUP_KEY, _) => format!("group {}", String::from_utf8_lossy(value)),
        (_, Some((queue, group, Part::Next(next)))) => {
            format!("first new message {next} {}", of(group, queue))
        }
        (_, Some((queue, group, Part::Lease(offset, lease)))) => {
            let (number, until) = (lease.deliveries, lease.until.0);
            format!(
                "lease {number} on message {offset} {}, until {until}",
                of(group, queue)
            )
        }
        (_, None) => return None,
    })
}
