//! What a broker tells a name server about its topics (request 103).

use std::collections::BTreeMap;
use std::io::Read;

use flate2::read::ZlibDecoder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fastjson::{Body, BodyError, standard_bodies};
use super::topic::TopicConfig;
use crate::reader::Reader;

/// A compressed registration may hold as much as a frame of the plain form, and no more.
const MAX_INFLATED_LEN: u64 = crate::MAX_FRAME_LEN as u64;

/// Differs whenever a broker's topics do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DataVersion {
    pub counter: i64,
    /// The master's epoch, where masters are elected.
    pub state_version: i64,
    pub timestamp: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TopicTable {
    pub data_version: DataVersion,
    pub topic_config_table: BTreeMap<String, TopicConfig>,
    /// RocketMQ's static topics, whose queues are mapped onto other brokers'.
    pub topic_queue_mapping_info_map: BTreeMap<String, Value>,
}

/// Some or all of a broker's topics.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BrokerTopics {
    pub filter_server_list: Vec<String>,
    #[serde(rename = "topicConfigSerializeWrapper")]
    pub table: TopicTable,
}

standard_bodies!(DataVersion, BrokerTopics);

impl BrokerTopics {
    /// Reads what a broker with `compressedRegister` sends. Inflated, that is the data version, a
    /// counted list of topics, the filter servers and, since 5.0, a counted list of static topics.
    pub fn decode_compressed(body: &[u8]) -> Result<Self, BodyError> {
        let mut inflated = Vec::new();
        (ZlibDecoder::new(body).take(MAX_INFLATED_LEN + 1))
            .read_to_end(&mut inflated)
            .map_err(BodyError::new)?;
        if inflated.len() as u64 > MAX_INFLATED_LEN {
            return Err(BodyError::new("it inflates to more than 16 MiB"));
        }
        let table = read_table(Reader(&inflated));
        Ok(Self {
            table: table.ok_or_else(|| BodyError::new("its compressed table is malformed"))?,
            ..Self::default()
        })
    }
}

fn read_table(mut reader: Reader) -> Option<TopicTable> {
    let mut table = TopicTable {
        data_version: DataVersion::decode(reader.long_bytes()?).ok()?,
        ..TopicTable::default()
    };
    for _ in 0..reader.u32()? {
        let topic = read_topic(reader.long_bytes()?)?;
        (table.topic_config_table).insert(topic.topic_name.clone(), topic);
    }
    let _filter_servers = reader.long_bytes()?;
    for _ in 0..reader.u32().unwrap_or(0) {
        let mapping: Value = serde_json::from_slice(reader.long_bytes()?).ok()?;
        let topic = mapping["topic"].as_str()?.to_owned();
        table.topic_queue_mapping_info_map.insert(topic, mapping);
    }
    Some(table)
}

/// Such as `orders 8 8 6 SINGLE_TAG {}`.
fn read_topic(text: &[u8]) -> Option<TopicConfig> {
    let mut words = str::from_utf8(text).ok()?.split(' ');
    let name = words.next()?;
    Some(TopicConfig {
        read_queue_nums: words.next()?.parse().ok()?,
        write_queue_nums: words.next()?.parse().ok()?,
        perm: words.next()?.parse().ok()?,
        ..TopicConfig::new(name, 0)
    })
}
