//! Offsets by queue: a topic's (request 202) and a consumer group's (208).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fastjson::{Body, read_object_keyed, to_standard_json, write_object_keyed};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageQueue {
    pub broker_name: String,
    pub queue_id: u32,
    pub topic: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct QueueStats {
    /// The store time of the newest message, in ms, or 0.
    pub last_update_timestamp: i64,
    /// The offset that the next message will get.
    pub max_offset: u64,
    pub min_offset: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TopicStats {
    #[serde(deserialize_with = "read_object_keyed")]
    pub offset_table: BTreeMap<MessageQueue, QueueStats>,
}

impl Body for TopicStats {
    fn encode(&self) -> Vec<u8> {
        let mut out = br#"{"offsetTable":"#.to_vec();
        write_object_keyed(&self.offset_table, &mut out);
        out.push(b'}');
        out
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct QueueProgress {
    /// The queue's max offset.
    pub broker_offset: u64,
    pub consumer_offset: u64,
    /// The store time of the last message consumed, in ms, or 0.
    pub last_timestamp: i64,
    pub pull_offset: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ConsumeStats {
    pub consume_tps: f64,
    #[serde(deserialize_with = "read_object_keyed")]
    pub offset_table: BTreeMap<MessageQueue, QueueProgress>,
}

impl Body for ConsumeStats {
    fn encode(&self) -> Vec<u8> {
        let mut out = br#"{"consumeTps":"#.to_vec();
        out.extend(to_standard_json(&self.consume_tps));
        out.extend(br#","offsetTable":"#);
        write_object_keyed(&self.offset_table, &mut out);
        out.push(b'}');
        out
    }
}
