//! One topic's settings (request 351), and lists of topics (206).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fastjson::{Body, to_standard_json};
use crate::flags::perm;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TopicConfig {
    pub attributes: BTreeMap<String, String>,
    pub order: bool,
    pub perm: i32,
    pub read_queue_nums: u32,
    pub topic_filter_type: String,
    pub topic_name: String,
    pub topic_sys_flag: i32,
    pub write_queue_nums: u32,
}

impl TopicConfig {
    /// An ordinary topic that can be read and written.
    pub fn new(name: &str, queues: u32) -> Self {
        Self {
            attributes: BTreeMap::new(),
            order: false,
            perm: perm::READ_WRITE,
            read_queue_nums: queues,
            topic_filter_type: "SINGLE_TAG".to_owned(),
            topic_name: name.to_owned(),
            topic_sys_flag: 0,
            write_queue_nums: queues,
        }
    }
}

impl Default for TopicConfig {
    fn default() -> Self {
        Self::new("", 0)
    }
}

impl Body for TopicConfig {
    fn encode(&self) -> Vec<u8> {
        to_standard_json(self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TopicList {
    pub topic_list: Vec<String>,
    /// With the system topics (304), a broker that knows of more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker_addr: Option<String>,
}

impl Body for TopicList {
    fn encode(&self) -> Vec<u8> {
        to_standard_json(self)
    }
}
