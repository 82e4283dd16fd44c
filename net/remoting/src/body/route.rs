//! What a name server says about a topic (request 105) and about the cluster (106).

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::fastjson::{Body, to_json_with_bare_integer_keys, to_standard_json};

/// The master's key in [`BrokerData::broker_addrs`].
pub const MASTER_ID: u64 = 0;

/// RocketMQ 4.9.4, the first whose clients are sent routes as standard JSON.
const STANDARD_JSON_VERSION: i32 = 401;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BrokerData {
    /// `host:port` by broker id.
    pub broker_addrs: BTreeMap<u64, String>,
    pub broker_name: String,
    pub cluster: String,
}

impl BrokerData {
    pub fn master_addr(&self) -> Option<&str> {
        self.broker_addrs.get(&MASTER_ID).map(String::as_str)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct QueueData {
    pub broker_name: String,
    pub perm: i32,
    pub read_queue_nums: u32,
    pub topic_sys_flag: i32,
    pub write_queue_nums: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TopicRoute {
    pub broker_datas: Vec<BrokerData>,
    pub queue_datas: Vec<QueueData>,
    /// Such as `broker-a:4;broker-b:4`. For producers it replaces the queues above.
    pub order_topic_conf: Option<String>,
}

impl TopicRoute {
    /// The form that RocketMQ sends to a client of the given protocol version.
    pub fn encode_for(&self, client_version: i32) -> Vec<u8> {
        if client_version >= STANDARD_JSON_VERSION {
            to_standard_json(&self.on_wire())
        } else {
            self.encode()
        }
    }

    /// The standard form, with `blanks` more brokers that have no address.
    pub fn encode_with_blank_brokers(&self, blanks: usize) -> Vec<u8> {
        let blank =
            |addresses| json!({ "brokerAddrs": addresses, "brokerName": "", "cluster": "" });
        let mut route = json!(self.on_wire());
        if let Some(brokers) = route["brokerDatas"].as_array_mut() {
            brokers.extend(std::iter::repeat_n(blank(json!({ "1": null })), blanks));
            // Java keeps the last one's addresses, and a null among those would stop its heartbeats.
            brokers.push(blank(json!({})));
        }
        to_standard_json(&route)
    }

    fn on_wire(&self) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct OnWire<'a> {
            broker_datas: &'a [BrokerData],
            /// Obsolete, but clients expect it.
            filter_server_table: BTreeMap<String, ()>,
            #[serde(skip_serializing_if = "Option::is_none")]
            order_topic_conf: &'a Option<String>,
            queue_datas: &'a [QueueData],
        }
        OnWire {
            broker_datas: &self.broker_datas,
            filter_server_table: BTreeMap::new(),
            order_topic_conf: &self.order_topic_conf,
            queue_datas: &self.queue_datas,
        }
    }
}

impl Body for TopicRoute {
    fn encode(&self) -> Vec<u8> {
        to_json_with_bare_integer_keys(&self.on_wire())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterInfo {
    /// By broker name.
    pub broker_addr_table: BTreeMap<String, BrokerData>,
    /// Broker names by cluster name.
    pub cluster_addr_table: BTreeMap<String, BTreeSet<String>>,
}

impl Body for ClusterInfo {
    fn encode(&self) -> Vec<u8> {
        to_json_with_bare_integer_keys(self)
    }
}
