//! Send requests with the fields and properties that the Java client gives them.

use anyhow::{Result, ensure};
use ringmq_remoting::client::{Connection, stock_send_header};
use ringmq_remoting::message::{BatchEntry, properties};
use ringmq_remoting::{MAX_FRAME_LEN, SendHeader};

use crate::options::SendOptions;
use crate::payload::{Label, Payloads};
use crate::target::{GROUP, Target};

/// More than a header takes, with the longest topic name.
const HEADER_ROOM: usize = 1024;
/// Where the half of `UNIQ_KEY` that counts messages lies in the properties.
const COUNTER_AT: usize = "UNIQ_KEY\x01".len() + 16;

pub struct SendRequests {
    pub payloads: Payloads,
    topic: String,
    broker_name: String,
    body_len: usize,
    batched: bool,
    properties: Vec<u8>,
    /// A batch's header has all the properties but the tag.
    untagged_len: usize,
    body: Vec<u8>,
    /// Set by the caller, once for many requests.
    pub born_time_ms: i64,
}

impl SendRequests {
    pub fn new(target: &Target, send: &SendOptions) -> Result<Self> {
        let mut pairs = Vec::new();
        properties::push(
            &mut pairs,
            properties::UNIQ_KEY,
            format!("{:016X}{:016X}", fastrand::u64(..), 0),
        );
        properties::push(&mut pairs, properties::WAIT, "true");
        let untagged_len = pairs.len();
        properties::push(&mut pairs, properties::TAGS, "TagA");

        let requests = Self {
            payloads: Payloads::new(),
            topic: target.topic.clone(),
            broker_name: target.broker_name.clone(),
            body_len: send.body_size as usize,
            batched: send.batch_size > 1,
            properties: pairs,
            untagged_len,
            body: vec![0; send.body_size as usize],
            born_time_ms: 0,
        };
        let len = send.batch_size as usize * requests.entry().encoded_len() + HEADER_ROOM;
        ensure!(
            len <= MAX_FRAME_LEN,
            "a request would pass the protocol's 16 MiB; lower --batch-size or --body-size"
        );
        Ok(requests)
    }

    pub fn body_len(&self) -> usize {
        self.body_len
    }

    /// Queues one request for `messages` messages, numbered from `first` on.
    pub fn queue(
        &mut self,
        connection: &mut Connection,
        queue_id: u32,
        first: Label,
        messages: u64,
    ) -> Result<()> {
        self.number_unique_key(first.sequence);
        let (properties, body_len) = if self.batched {
            (
                &self.properties[..self.untagged_len],
                messages as usize * self.entry().encoded_len(),
            )
        } else {
            (&self.properties[..], self.body_len)
        };
        let header = SendHeader {
            properties,
            batch: self.batched,
            broker_name: Some(self.broker_name.as_bytes()),
            ..stock_send_header(GROUP, &self.topic, queue_id, self.born_time_ms)
        };
        header
            .write(connection.queue(header.code()).1)
            .finish_before_body(body_len);

        if !self.batched {
            self.payloads
                .append(first, self.body_len, connection.output());
            return Ok(());
        }
        for sequence in first.sequence..first.sequence + messages {
            self.number_unique_key(sequence);
            self.body.clear();
            self.payloads
                .append(Label { sequence, ..first }, self.body_len, &mut self.body);
            self.entry().encode(connection.output())?;
        }
        Ok(())
    }

    fn entry(&self) -> BatchEntry<'_> {
        BatchEntry {
            flag: 0,
            body: &self.body,
            properties: &self.properties,
        }
    }

    fn number_unique_key(&mut self, sequence: u64) {
        for (index, digit) in self.properties[COUNTER_AT..][..16].iter_mut().enumerate() {
            *digit = b"0123456789ABCDEF"[(sequence >> (60 - 4 * index)) as usize & 0xF];
        }
    }
}
