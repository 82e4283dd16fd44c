//! Who a client is and what it consumes (request 34), and who else is in its group (38).

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::fastjson::{Body, to_standard_json};
use super::lenient;
use crate::message::{tag_hash, tags_of_expression};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    #[serde(rename = "clientID")]
    pub client_id: String,
    #[serde(
        rename = "producerDataSet",
        default,
        deserialize_with = "lenient::or_default"
    )]
    pub producers: Vec<ProducerData>,
    #[serde(
        rename = "consumerDataSet",
        default,
        deserialize_with = "lenient::or_default"
    )]
    pub consumers: Vec<ConsumerData>,
    /// The client left its subscriptions out because they have not changed.
    #[serde(
        rename = "withoutSub",
        default,
        deserialize_with = "lenient::or_default"
    )]
    pub without_subscriptions: bool,
}

impl Body for Heartbeat {
    fn encode(&self) -> Vec<u8> {
        to_standard_json(self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProducerData {
    pub group_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerData {
    pub group_name: String,
    #[serde(default)]
    pub consume_type: ConsumeType,
    #[serde(default)]
    pub message_model: MessageModel,
    #[serde(default)]
    pub consume_from_where: ConsumeFromWhere,
    #[serde(
        rename = "subscriptionDataSet",
        default,
        deserialize_with = "lenient::or_default"
    )]
    pub subscriptions: Vec<Subscription>,
}

/// Clients also send the tags and their hashes, but Go and C++ get the hashes wrong. So both are
/// ignored on reading, and derived from the expression on writing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    pub topic: String,
    #[serde(
        rename = "subString",
        default,
        deserialize_with = "lenient::or_default"
    )]
    pub expression: String,
    /// `TAG` or `SQL92`. Empty means `TAG`.
    #[serde(default, deserialize_with = "lenient::or_default")]
    pub expression_type: String,
    #[serde(default, deserialize_with = "lenient::integer")]
    pub sub_version: i64,
}

impl Subscription {
    pub fn by_tags(topic: &str, expression: &str, sub_version: i64) -> Self {
        Self {
            topic: topic.to_owned(),
            expression: expression.to_owned(),
            expression_type: "TAG".to_owned(),
            sub_version,
        }
    }

    pub fn is_by_tags(&self) -> bool {
        matches!(self.expression_type.as_str(), "" | "TAG")
    }
}

impl Serialize for Subscription {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tags = tags_of_expression(&self.expression).filter(|_| self.is_by_tags());
        let tags: Vec<&str> = tags.into_iter().flatten().collect();
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("classFilterMode", &false)?;
        map.serialize_entry("codeSet", &tags.iter().map(tag_hash).collect::<Vec<_>>())?;
        map.serialize_entry("expressionType", &self.expression_type)?;
        map.serialize_entry("subString", &self.expression)?;
        map.serialize_entry("subVersion", &self.sub_version)?;
        map.serialize_entry("tagsSet", &tags)?;
        map.serialize_entry("topic", &self.topic)?;
        map.end()
    }
}

/// The filter that a consumer has the broker check before it starts (request 46).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    pub subscription_data: Subscription,
}

impl Body for ClientConfig {
    fn encode(&self) -> Vec<u8> {
        to_standard_json(self)
    }
}

/// Of all that a consumer says about itself (request 307), what it subscribes to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunningInfo {
    pub subscription_set: Vec<Subscription>,
}

impl Body for RunningInfo {
    fn encode(&self) -> Vec<u8> {
        to_standard_json(self)
    }
}

/// Declares an enum with each variant's name and ordinal in Java. The first is the default.
macro_rules! java_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = ($text:literal, $ordinal:literal),)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
        pub enum $name {
            #[default]
            $(#[serde(rename = $text)] $variant,)*
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                lenient::variant(input, &[$(($text, $ordinal, Self::$variant)),*])
            }
        }
    };
}

java_enum!(ConsumeType {
    Pull = ("CONSUME_ACTIVELY", 0),
    Push = ("CONSUME_PASSIVELY", 1),
    Pop = ("CONSUME_POP", 2),
});

java_enum!(MessageModel {
    Clustering = ("CLUSTERING", 1),
    Broadcasting = ("BROADCASTING", 0),
});

java_enum!(
    /// Java's three deprecated values and Go's `UNKNOWN` read as `LastOffset`, which they act as.
    ConsumeFromWhere {
        LastOffset = ("CONSUME_FROM_LAST_OFFSET", 0),
        FirstOffset = ("CONSUME_FROM_FIRST_OFFSET", 4),
        Timestamp = ("CONSUME_FROM_TIMESTAMP", 5),
    }
);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerList {
    pub consumer_id_list: Vec<String>,
}

impl Body for ConsumerList {
    fn encode(&self) -> Vec<u8> {
        to_standard_json(self)
    }
}
