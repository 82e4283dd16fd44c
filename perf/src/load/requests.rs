//! Send requests with the fields and properties that the Java client gives them.

use anyhow::{Context, Result, ensure};
use ringmq_remoting::client::{Connection, stock_send_header};
use ringmq_remoting::code::request;
use ringmq_remoting::flags::sys;
use ringmq_remoting::message::{BatchEntry, OffsetId, properties};
use ringmq_remoting::{Command, MAX_FRAME_LEN, SendHeader};

use crate::options::SendOptions;
use crate::payload::{Label, Payloads};
use crate::target::{GROUP, Target};

/// More than a header takes, with the longest topic name.
const HEADER_ROOM: usize = 1024;
/// Where the half of `UNIQ_KEY` that counts messages lies in the properties.
const COUNTER_AT: usize = "UNIQ_KEY\x01".len() + 16;

/// The key of a message of `send --keys`.
pub fn key_of(sequence: u64) -> [u8; 16] {
    std::array::from_fn(|index| b"0123456789ABCDEF"[(sequence >> (60 - 4 * index)) as usize & 0xF])
}

pub struct SendRequests {
    pub payloads: Payloads,
    topic: String,
    broker_name: String,
    body_len: usize,
    batched: bool,
    properties: Vec<u8>,
    /// A batch's header has all the properties but the tag.
    untagged_len: usize,
    /// Where the key lies in them, if there is one.
    key_at: Option<usize>,
    /// Their length without a timer's.
    untimed_len: usize,
    sys_flag: i32,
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
        let key_at = send.keys.then(|| {
            properties::push(&mut pairs, properties::KEYS, key_of(0));
            pairs.len() - key_of(0).len() - 1
        });
        if send.transactional {
            properties::push(&mut pairs, properties::TRAN_MSG, "true");
            properties::push(&mut pairs, properties::PGROUP, GROUP);
        }

        let requests = Self {
            payloads: Payloads::new(),
            topic: target.topic.clone(),
            broker_name: target.broker_name.clone(),
            body_len: send.body_size as usize,
            batched: send.batch_size > 1,
            key_at,
            untimed_len: pairs.len(),
            sys_flag: if send.transactional {
                sys::TRANSACTION_PREPARED
            } else {
                0
            },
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

    /// Times the next messages for a Unix millisecond.
    pub fn set_timer(&mut self, millis: u64) {
        self.properties.truncate(self.untimed_len);
        properties::push(&mut self.properties, "TIMER_DELIVER_MS", millis.to_string());
    }

    /// Queues one request for `messages` messages, numbered from `first` on.
    pub fn queue(
        &mut self,
        connection: &mut Connection,
        queue_id: u32,
        first: Label,
        messages: u64,
    ) -> Result<()> {
        self.number_keys(first.sequence);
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
            sys_flag: self.sys_flag,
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
            self.number_keys(sequence);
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

    fn number_keys(&mut self, sequence: u64) {
        let key = key_of(sequence);
        for at in [COUNTER_AT].into_iter().chain(self.key_at) {
            self.properties[at..][..key.len()].copy_from_slice(&key);
        }
    }
}

/// What a producer keeps of a half message's acknowledgement, to commit it with.
pub struct Half {
    physical_offset: u64,
    queue_offset: i64,
}

impl Half {
    pub fn of(response: &Command) -> Result<Self> {
        let id = OffsetId::parse(response.fields.required("msgId")?);
        Ok(Self {
            physical_offset: id
                .context("a half message got no offset id")?
                .physical_offset,
            queue_offset: response.fields.required("queueOffset")?,
        })
    }

    pub fn queue_commit(&self, connection: &mut Connection) {
        (connection.queue(request::END_TRANSACTION).1)
            .field("producerGroup", GROUP)
            .field("tranStateTableOffset", self.queue_offset)
            .field("commitLogOffset", self.physical_offset)
            .field("commitOrRollback", sys::TRANSACTION_COMMIT)
            .field("fromTransactionCheck", false)
            .field("msgId", "-")
            .finish();
    }
}
