//! Sending to a chosen queue.

use super::connection::Connection;
use super::error::ClientError;
use super::message::{Message, now_ms};
use crate::code::response;
use crate::message::BatchEntry;
use crate::name::AUTO_CREATE_TOPIC;
use crate::{Command, SendHeader};

/// How many queues stock producers ask for when a send creates its topic.
pub(super) const AUTO_CREATED_QUEUES: u32 = 4;

/// The header that a stock producer sends, as yet without properties.
pub fn stock_send_header<'a>(
    group: &'a str,
    topic: &'a str,
    queue_id: u32,
    born_time_ms: i64,
) -> SendHeader<'a> {
    SendHeader {
        producer_group: group,
        topic,
        default_topic: AUTO_CREATE_TOPIC,
        default_topic_queue_nums: AUTO_CREATED_QUEUES as i32,
        queue_id: queue_id as i32,
        sys_flag: 0,
        born_time_ms,
        flag: 0,
        properties: b"",
        reconsume_times: 0,
        max_reconsume_times: None,
        batch: false,
        broker_name: None,
    }
}

/// Where a broker stored a message, or the first of a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sent {
    pub queue_id: u32,
    pub queue_offset: u64,
    /// The offset id; for a batch, one for each message, joined by commas.
    pub msg_id: String,
}

impl Sent {
    /// Only code 0 counts. Codes 10 to 12 mean stored, but not as safely as was asked for.
    pub fn decode(response: &Command<'_>) -> Result<Self, ClientError> {
        if response.head.code != response::SUCCESS {
            return Err(ClientError::refused(response));
        }
        Ok(Self {
            queue_id: response.fields.required("queueId")?,
            queue_offset: response.fields.required("queueOffset")?,
            msg_id: response.fields.required::<&str>("msgId")?.to_owned(),
        })
    }
}

impl Connection {
    /// Sends one message. The broker creates a missing topic if its settings allow.
    pub fn send(
        &mut self,
        group: &str,
        topic: &str,
        queue_id: u32,
        message: &Message,
    ) -> Result<Sent, ClientError> {
        let header = SendHeader {
            sys_flag: message.sys_flag,
            flag: message.flag,
            properties: &message.properties,
            ..stock_send_header(group, topic, queue_id, now_ms())
        };
        self.send_with_header(&header, &message.body)
    }

    /// Sends messages that are stored at consecutive offsets of one queue.
    pub fn send_batch(
        &mut self,
        group: &str,
        topic: &str,
        queue_id: u32,
        messages: &[Message],
    ) -> Result<Sent, ClientError> {
        let mut batch = Vec::new();
        for Message {
            flag,
            body,
            properties,
            ..
        } in messages
        {
            BatchEntry {
                flag: *flag,
                body,
                properties,
            }
            .encode(&mut batch)?;
        }
        let header = SendHeader {
            sys_flag: messages.first().map_or(0, |first| first.sys_flag),
            properties: b"WAIT\x01true\x02",
            batch: true,
            ..stock_send_header(group, topic, queue_id, now_ms())
        };
        self.send_with_header(&header, &batch)
    }

    pub fn send_with_header(
        &mut self,
        header: &SendHeader<'_>,
        body: &[u8],
    ) -> Result<Sent, ClientError> {
        Sent::decode(&self.call(header.code(), |frame| header.write(frame), body)?)
    }
}
