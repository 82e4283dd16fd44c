//! The header of a send.

use crate::code::request;
use crate::frame::{Command, FieldError, FrameWriter, optional, required};

/// Request 10 spells the fields out; 310 and 320 call them `a` to `n`, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SendHeader<'a> {
    pub producer_group: &'a str,
    pub topic: &'a str,
    /// The topic to copy settings from if `topic` has to be created.
    pub default_topic: &'a str,
    pub default_topic_queue_nums: i32,
    /// Negative to let the broker choose.
    pub queue_id: i32,
    pub sys_flag: i32,
    pub born_time_ms: i64,
    pub flag: i32,
    /// Unescaped, as a record stores them.
    pub properties: &'a [u8],
    pub reconsume_times: i32,
    pub max_reconsume_times: Option<i32>,
    /// Whether the body is a batch. This decides, not the request code.
    pub batch: bool,
    /// Left as bytes, which spares each send the check of a text that brokers seldom read.
    pub broker_name: Option<&'a [u8]>,
}

const LONG_NAMES: [&str; 14] = [
    "producerGroup",
    "topic",
    "defaultTopic",
    "defaultTopicQueueNums",
    "queueId",
    "sysFlag",
    "bornTimestamp",
    "flag",
    "properties",
    "reconsumeTimes",
    "unitMode",
    "maxReconsumeTimes",
    "batch",
    "bname",
];

impl<'a> SendHeader<'a> {
    /// Errors use the long names, since the letters mean nothing to a user.
    pub fn decode(command: &Command<'a>) -> Result<Self, FieldError> {
        let spelled_out = matches!(
            command.head.code,
            request::SEND_MESSAGE | request::SEND_REPLY_MESSAGE
        );
        let mut values = [None; LONG_NAMES.len()];
        for (key, value) in command.fields.iter() {
            let index = match key {
                _ if spelled_out => LONG_NAMES.iter().position(|name| name.as_bytes() == key),
                [letter @ b'a'..=b'n'] => Some(usize::from(letter - b'a')),
                _ => None,
            };
            if let Some(index) = index {
                values[index] = Some(value);
            }
        }
        let [a, b, c, d, e, f, g, h, i, j, _unit_mode, l, m, n] = values;
        Ok(Self {
            producer_group: required("producerGroup", a)?,
            topic: required("topic", b)?,
            default_topic: required("defaultTopic", c)?,
            default_topic_queue_nums: required("defaultTopicQueueNums", d)?,
            queue_id: required("queueId", e)?,
            sys_flag: required("sysFlag", f)?,
            born_time_ms: required("bornTimestamp", g)?,
            flag: required("flag", h)?,
            properties: i.unwrap_or_default(),
            reconsume_times: optional("reconsumeTimes", j)?.unwrap_or(0),
            max_reconsume_times: optional("maxReconsumeTimes", l)?,
            batch: optional("batch", m)?.unwrap_or(false),
            broker_name: n,
        })
    }

    /// The request code that goes with [`write`](Self::write).
    pub fn code(&self) -> i32 {
        if self.batch {
            request::SEND_BATCH_MESSAGE
        } else {
            request::SEND_MESSAGE_V2
        }
    }

    /// Adds the fields that the Java client sends, under their short names.
    pub fn write<'w>(&self, frame: FrameWriter<'w>) -> FrameWriter<'w> {
        let letters = [
            "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n",
        ];
        self.write_as(letters, frame)
    }

    pub fn write_spelled_out<'w>(&self, frame: FrameWriter<'w>) -> FrameWriter<'w> {
        self.write_as(LONG_NAMES, frame)
    }

    #[inline(always)]
    fn write_as<'w>(&self, names: [&'static str; 14], frame: FrameWriter<'w>) -> FrameWriter<'w> {
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = names;
        frame
            .field(a, self.producer_group)
            .field(b, self.topic)
            .field(c, self.default_topic)
            .field(d, self.default_topic_queue_nums)
            .field(e, self.queue_id)
            .field(f, self.sys_flag)
            .field(g, self.born_time_ms)
            .field(h, self.flag)
            .field(i, self.properties)
            .field(j, self.reconsume_times)
            .field(k, false)
            .optional_field(l, self.max_reconsume_times)
            .field(m, self.batch)
            .optional_field(n, self.broker_name)
    }
}
