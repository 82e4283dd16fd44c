//! Consumer groups: their settings (200, 201, 352), their connections (203, 204), their queue
//! locks (41, 42) and resets of their offsets (220, 222).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fastjson::{
    Body, read_object_keyed, standard_bodies, to_standard_json, write_object_keyed,
};
use super::heartbeat::{ConsumeFromWhere, ConsumeType, MessageModel, Subscription};
use super::stats::MessageQueue;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupConfig {
    pub consume_broadcast_enable: bool,
    pub consume_enable: bool,
    pub group_name: String,
    pub notify_consumer_ids_changed_enable: bool,
    pub retry_max_times: u32,
    pub retry_queue_nums: u32,
}

impl Default for GroupConfig {
    fn default() -> Self {
        Self {
            consume_broadcast_enable: true,
            consume_enable: true,
            group_name: String::new(),
            notify_consumer_ids_changed_enable: true,
            retry_max_times: 16,
            retry_queue_nums: 1,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupConfigs {
    pub subscription_group_table: BTreeMap<String, GroupConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClientConnection {
    pub client_addr: String,
    pub client_id: String,
    pub language: String,
    pub version: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ProducerConnections {
    pub connection_set: Vec<ClientConnection>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ConsumerConnections {
    pub connection_set: Vec<ClientConnection>,
    pub consume_from_where: ConsumeFromWhere,
    pub consume_type: ConsumeType,
    pub message_model: MessageModel,
    /// By topic.
    pub subscription_table: BTreeMap<String, Subscription>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockRequest {
    pub client_id: String,
    pub consumer_group: String,
    #[serde(default)]
    pub mq_set: Vec<MessageQueue>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockedQueues {
    #[serde(rename = "lockOKMQSet", default)]
    pub queues: Vec<MessageQueue>,
}

standard_bodies!(
    GroupConfig,
    GroupConfigs,
    ProducerConnections,
    ConsumerConnections,
    LockRequest,
    LockedQueues
);

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ResetOffsets {
    #[serde(deserialize_with = "read_object_keyed")]
    pub offset_table: BTreeMap<MessageQueue, u64>,
}

impl ResetOffsets {
    /// The C++ client reads no object keys, and takes a list.
    pub fn encode_for_cpp(&self) -> Vec<u8> {
        #[derive(Serialize)]
        struct Row<'a> {
            #[serde(flatten)]
            queue: &'a MessageQueue,
            offset: u64,
        }
        let rows = self
            .offset_table
            .iter()
            .map(|(queue, &offset)| Row { queue, offset });
        to_standard_json(&BTreeMap::from([("offsetTable", rows.collect::<Vec<_>>())]))
    }
}

impl Body for ResetOffsets {
    fn encode(&self) -> Vec<u8> {
        let mut out = br#"{"offsetTable":"#.to_vec();
        write_object_keyed(&self.offset_table, &mut out);
        out.push(b'}');
        out
    }
}
