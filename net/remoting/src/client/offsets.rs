//! A queue's offsets, and a group's place in it.

use super::connection::Connection;
use super::error::{ClientError, expect_success};
use crate::FrameWriter;
use crate::code::{request, response};

impl Connection {
    pub fn min_offset(&mut self, topic: &str, queue_id: u32) -> Result<u64, ClientError> {
        self.ask_offset(request::GET_MIN_OFFSET, topic, queue_id, |frame| frame)
    }

    /// The offset that the queue's next message will get.
    pub fn max_offset(&mut self, topic: &str, queue_id: u32) -> Result<u64, ClientError> {
        self.ask_offset(request::GET_MAX_OFFSET, topic, queue_id, |frame| frame)
    }

    /// The offset of the first message stored at or after `time_ms`.
    pub fn search_offset(
        &mut self,
        topic: &str,
        queue_id: u32,
        time_ms: i64,
    ) -> Result<u64, ClientError> {
        self.ask_offset(
            request::SEARCH_OFFSET_BY_TIMESTAMP,
            topic,
            queue_id,
            |frame| frame.field("timestamp", time_ms),
        )
    }

    /// The group's committed offset, if it has one. RocketMQ 4.x may say 0 instead of `None`.
    pub fn query_offset(
        &mut self,
        group: &str,
        topic: &str,
        queue_id: u32,
    ) -> Result<Option<u64>, ClientError> {
        let offset = self.ask_offset(request::QUERY_CONSUMER_OFFSET, topic, queue_id, |frame| {
            frame
                .field("consumerGroup", group)
                .field("setZeroIfNotFound", false)
        });
        match offset {
            Err(error) if error.refusal_code() == Some(response::QUERY_NOT_FOUND) => Ok(None),
            offset => offset.map(Some),
        }
    }

    /// Stores `offset` as the next that the group should read, and waits for the broker's answer.
    pub fn commit_offset(
        &mut self,
        group: &str,
        topic: &str,
        queue_id: u32,
        offset: u64,
    ) -> Result<(), ClientError> {
        let response = self.call(
            request::UPDATE_CONSUMER_OFFSET,
            |frame| {
                name_queue(frame, topic, queue_id)
                    .field("consumerGroup", group)
                    .field("commitOffset", offset)
            },
            b"",
        )?;
        expect_success(response).map(drop)
    }

    fn ask_offset(
        &mut self,
        code: i32,
        topic: &str,
        queue_id: u32,
        more_fields: impl FnOnce(FrameWriter<'_>) -> FrameWriter<'_>,
    ) -> Result<u64, ClientError> {
        let response = self.call(
            code,
            |frame| more_fields(name_queue(frame, topic, queue_id)),
            b"",
        )?;
        Ok(expect_success(response)?.fields.required("offset")?)
    }
}

fn name_queue<'a>(frame: FrameWriter<'a>, topic: &str, queue_id: u32) -> FrameWriter<'a> {
    frame.field("topic", topic).field("queueId", queue_id)
}
