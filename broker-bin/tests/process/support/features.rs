//! The requests for timers, transactions, look-ups and POP, and heartbeats.

use ringmq_remoting::body::{Body, ConsumerData, Heartbeat, ProducerData, Subscription};
use ringmq_remoting::client::{Message, stock_send_header};
use ringmq_remoting::code::{request, response};
use ringmq_remoting::message::{OffsetId, Records};
use ringmq_remoting::{Command, SendHeader};

use super::client::{Client, GROUP, write_fields};

pub struct Receipts {
    pub physical_offset: String,
    pub recall_handle: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Popped {
    pub body: String,
    pub tries: i32,
    pub offset: u64,
    pub receipt: String,
    pub has_receipt_already: bool,
}

pub fn bodies(popped: &[Popped]) -> Vec<&str> {
    popped.iter().map(|message| &*message.body).collect()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap()
}

impl Client {
    #[track_caller]
    fn call(&mut self, code: i32, fields: &[(&'static str, &str)]) -> Command<'_> {
        (self.0.call(code, |frame| write_fields(frame, fields), &[])).unwrap()
    }

    /// Sends to queue 0.
    #[track_caller]
    pub fn send_with(&mut self, topic: &str, body: &str, properties: &[(&str, &str)]) -> Receipts {
        let add =
            |message: Message, &(key, value): &(&str, &str)| message.with_property(key, value);
        let message = properties.iter().fold(Message::new(body), add);
        let header = SendHeader {
            properties: &message.properties,
            ..stock_send_header(GROUP, topic, 0, 0)
        };
        let sent = (self
            .0
            .call(header.code(), |frame| header.write(frame), &message.body))
        .unwrap();
        assert_eq!(sent.head.code, response::SUCCESS, "{:?}", sent.remark);
        let id = OffsetId::parse(sent.fields.required("msgId").unwrap()).unwrap();
        Receipts {
            physical_offset: id.physical_offset.to_string(),
            recall_handle: sent
                .fields
                .optional("recallHandle")
                .unwrap()
                .unwrap_or("")
                .into(),
        }
    }

    pub fn commit_transaction(&mut self, physical_offset: &str) -> i32 {
        let fields = [
            ("producerGroup", GROUP),
            ("commitLogOffset", physical_offset),
            ("commitOrRollback", "8"),
        ];
        self.call(request::END_TRANSACTION, &fields).head.code
    }

    pub fn recall(&mut self, topic: &str, handle: &str) -> i32 {
        let fields = [("topic", topic), ("recallHandle", handle)];
        self.call(request::RECALL_MESSAGE, &fields).head.code
    }

    /// The bodies of the messages with this key.
    pub fn find(&mut self, topic: &str, key: &str) -> Vec<String> {
        let end = i64::MAX.to_string();
        let fields = [
            ("topic", topic),
            ("key", key),
            ("maxNum", "32"),
            ("beginTimestamp", "0"),
            ("endTimestamp", &end),
        ];
        let found = self.call(request::QUERY_MESSAGE, &fields);
        (Records::new(found.body).map(|record| text(record.unwrap().body))).collect()
    }

    /// The body of the message that has this offset in its id.
    pub fn view(&mut self, physical_offset: &str) -> Option<String> {
        let found = self.call(request::VIEW_MESSAGE_BY_ID, &[("offset", physical_offset)]);
        Some(text(Records::new(found.body).next()?.unwrap().body))
    }

    /// Pops from a topic with one queue, without waiting.
    pub fn pop(&mut self, group: &str, topic: &str, tags: &str, invisible_ms: u32) -> Vec<Popped> {
        let time = invisible_ms.to_string();
        let fields = [
            ("consumerGroup", group),
            ("topic", topic),
            ("queueId", "-1"),
            ("maxMsgNums", "32"),
            ("invisibleTime", &time),
            ("pollTime", "0"),
            ("initMode", "0"),
            ("exp", tags),
        ];
        let popped = self.call(request::POP_MESSAGE, &fields);
        let pop_time: &str = popped.fields.required("popTime").unwrap();
        let records = Records::new(popped.body).map(Result::unwrap);
        let messages = records.map(|record| Popped {
            body: text(record.body),
            tries: record.reconsume_times,
            offset: record.queue_offset,
            receipt: format!("0 {pop_time} {time} 0 0 broker-a 0 {}", record.queue_offset),
            has_receipt_already: record.property("POP_CK").is_some(),
        });
        messages.collect()
    }

    /// `code` acknowledges the message, or makes it visible at once.
    pub fn hand_in(&mut self, code: i32, group: &str, topic: &str, popped: &Popped) -> i32 {
        let offset = popped.offset.to_string();
        let fields = [
            ("consumerGroup", group),
            ("topic", topic),
            ("queueId", "0"),
            ("offset", &offset),
            ("extraInfo", &popped.receipt),
            ("invisibleTime", "0"),
        ];
        self.call(code, &fields).head.code
    }

    /// Joins the tests' producer group, whose members are asked about its transactions.
    pub fn join_producers(&mut self) {
        let heartbeat = Heartbeat {
            client_id: "producer".into(),
            producers: vec![ProducerData {
                group_name: GROUP.into(),
            }],
            consumers: Vec::new(),
            without_subscriptions: false,
        };
        self.0.heartbeat(&heartbeat).unwrap();
    }

    /// Joins the tests' producer group, and a consumer group.
    pub fn join(&mut self, client_id: &str, mut consumer: ConsumerData, topic: &str, tags: &str) {
        consumer.subscriptions.push(Subscription {
            topic: topic.into(),
            expression: tags.into(),
            ..Subscription::default()
        });
        let heartbeat = Heartbeat {
            client_id: client_id.into(),
            producers: vec![ProducerData {
                group_name: GROUP.into(),
            }],
            consumers: vec![consumer],
            without_subscriptions: false,
        };
        assert_eq!(
            self.ask(request::HEART_BEAT, &[], &heartbeat.encode()).code,
            response::SUCCESS
        );
    }
}
