//! The log's metadata in words, for offline tools.

use crate::catalog::{GROUP_KEY, TOPIC_KEY, TopicId};
use crate::offsets;

/// One key, with its value unless it is being deleted.
pub fn describe_entry(key: &[u8], value: Option<&[u8]>) -> String {
    let offset = value.and_then(|value| offsets::entry((key, value)));
    match (key.first(), value.map(String::from_utf8_lossy), offset) {
        (_, _, Some((queue, group, offset))) => {
            let (TopicId(topic), index) = TopicId::of(queue);
            format!("offset {offset} of group {group} in queue {topic}/{index}")
        }
        (Some(&TOPIC_KEY), Some(json), _) => format!("topic {json}"),
        (Some(&GROUP_KEY), Some(json), _) => format!("group {json}"),
        _ => format!(
            "{} = {}",
            key.escape_ascii(),
            value.unwrap_or_default().escape_ascii()
        ),
    }
}
