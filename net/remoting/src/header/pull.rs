//! The header of a pull.

use crate::flags::pull;
use crate::frame::{Command, FieldError, FrameWriter, optional, required};

/// The header of requests 11 and 361.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PullHeader<'a> {
    pub consumer_group: &'a str,
    pub topic: &'a str,
    pub queue_id: i32,
    pub queue_offset: i64,
    pub max_messages: i32,
    /// Bits from [`flags::pull`](crate::flags::pull).
    pub sys_flag: i32,
    pub commit_offset: i64,
    pub suspend_timeout_ms: i64,
    pub subscription: Option<&'a str>,
    pub sub_version: i64,
    /// `TAG` or `SQL92`. Absent means `TAG`.
    pub expression_type: Option<&'a str>,
    pub max_bytes: Option<i32>,
}

impl<'a> PullHeader<'a> {
    pub fn decode(command: &Command<'a>) -> Result<Self, FieldError> {
        let [mut group, mut topic, mut queue_id, mut queue_offset] = [None; 4];
        let [
            mut max_messages,
            mut max_bytes,
            mut sys_flag,
            mut commit_offset,
        ] = [None; 4];
        let [
            mut timeout,
            mut subscription,
            mut sub_version,
            mut expression_type,
        ] = [None; 4];
        for (key, value) in command.fields.iter() {
            let slot = match key {
                b"consumerGroup" => &mut group,
                b"topic" => &mut topic,
                b"queueId" => &mut queue_id,
                b"queueOffset" => &mut queue_offset,
                b"maxMsgNums" => &mut max_messages,
                b"maxMsgBytes" => &mut max_bytes,
                b"sysFlag" => &mut sys_flag,
                b"commitOffset" => &mut commit_offset,
                b"suspendTimeoutMillis" => &mut timeout,
                b"subscription" => &mut subscription,
                b"subVersion" => &mut sub_version,
                b"expressionType" => &mut expression_type,
                _ => continue,
            };
            *slot = Some(value);
        }
        Ok(Self {
            consumer_group: required("consumerGroup", group)?,
            topic: required("topic", topic)?,
            queue_id: required("queueId", queue_id)?,
            queue_offset: required("queueOffset", queue_offset)?,
            max_messages: required("maxMsgNums", max_messages)?,
            sys_flag: required("sysFlag", sys_flag)?,
            commit_offset: required("commitOffset", commit_offset)?,
            suspend_timeout_ms: required("suspendTimeoutMillis", timeout)?,
            subscription: optional("subscription", subscription)?,
            sub_version: required("subVersion", sub_version)?,
            expression_type: optional("expressionType", expression_type)?,
            max_bytes: optional("maxMsgBytes", max_bytes)?,
        })
    }

    pub fn write<'w>(&self, frame: FrameWriter<'w>) -> FrameWriter<'w> {
        frame
            .field("consumerGroup", self.consumer_group)
            .field("topic", self.topic)
            .field("queueId", self.queue_id)
            .field("queueOffset", self.queue_offset)
            .field("maxMsgNums", self.max_messages)
            .optional_field("maxMsgBytes", self.max_bytes)
            .field("sysFlag", self.sys_flag)
            .field("commitOffset", self.commit_offset)
            .field("suspendTimeoutMillis", self.suspend_timeout_ms)
            .optional_field("subscription", self.subscription)
            .field("subVersion", self.sub_version)
            .optional_field("expressionType", self.expression_type)
    }

    pub fn commits_offset(&self) -> bool {
        self.sys_flag & pull::COMMIT_OFFSET != 0
    }

    pub fn may_suspend(&self) -> bool {
        self.sys_flag & pull::SUSPEND != 0
    }

    /// Whether to filter by this header's subscription rather than the heartbeat's.
    pub fn carries_subscription(&self) -> bool {
        self.sys_flag & pull::SUBSCRIPTION != 0
    }
}
