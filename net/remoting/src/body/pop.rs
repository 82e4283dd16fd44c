//! Assignments of queues (400), who pops (401), and acknowledgements in batches (200151).

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::fastjson::standard_bodies;
use super::heartbeat::MessageModel;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RequestMode {
    #[default]
    Pull,
    Pop,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RequestModeChange {
    pub consumer_group: String,
    pub mode: RequestMode,
    pub pop_share_queue_num: i32,
    pub topic: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AssignmentQuery {
    pub client_id: String,
    pub consumer_group: String,
    pub message_model: MessageModel,
    pub strategy_name: String,
    pub topic: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignments {
    pub message_queue_assignments: Vec<Assignment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub message_queue: AssignedQueue,
    pub mode: RequestMode,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AssignedQueue {
    pub broker_name: String,
    /// -1 stands for all of the broker's.
    pub queue_id: i32,
    pub topic: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchAcks {
    pub acks: Vec<BatchAck>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchAck {
    #[serde(rename = "c")]
    pub group: String,
    #[serde(rename = "t")]
    pub topic: String,
    #[serde(rename = "q")]
    pub queue_id: i32,
    #[serde(rename = "so")]
    pub start_offset: u64,
    /// Bit `n`, counted from the lowest of the first byte, stands for the offset `n` past the start.
    #[serde(
        rename = "b",
        serialize_with = "write_bits",
        deserialize_with = "read_bits"
    )]
    pub bits: Vec<u8>,
}

impl BatchAck {
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        let is_set = |bit: &usize| self.bits[bit / 8] >> (bit % 8) & 1 == 1;
        let set = (0..8 * self.bits.len()).filter(is_set);
        set.map(|bit| self.start_offset.saturating_add(bit as u64))
    }
}

fn write_bits<S: Serializer>(bits: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&STANDARD.encode(bits))
}

fn read_bits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    (STANDARD.decode(String::deserialize(deserializer)?)).map_err(D::Error::custom)
}

standard_bodies!(RequestModeChange, AssignmentQuery, Assignments, BatchAcks);
