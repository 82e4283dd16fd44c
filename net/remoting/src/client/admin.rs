//! Requests about topics, groups and the cluster.

use super::connection::Connection;
use super::error::{ClientError, expect_success};
use crate::FrameWriter;
use crate::body::{
    Body, ClusterInfo, ConsumeStats, ConsumerList, Heartbeat, TopicConfig, TopicList, TopicRoute,
    TopicStats,
};
use crate::code::request;
use crate::flags::perm;
use crate::name::AUTO_CREATE_TOPIC;

/// Requests to a name server.
impl Connection {
    /// A topic that does not exist is refused with code 17.
    pub fn route(&mut self, topic: &str) -> Result<TopicRoute, ClientError> {
        self.ask(request::GET_ROUTEINFO_BY_TOPIC, |frame| {
            frame.field("topic", topic)
        })
    }

    pub fn cluster_info(&mut self) -> Result<ClusterInfo, ClientError> {
        self.ask(request::GET_BROKER_CLUSTER_INFO, |frame| frame)
    }

    pub fn topic_list(&mut self) -> Result<Vec<String>, ClientError> {
        let list: TopicList =
            self.ask(request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER, |frame| frame)?;
        Ok(list.topic_list)
    }
}

/// Requests to a broker.
impl Connection {
    /// Creates the topic or changes its queue count. RocketMQ's route may lag the answer.
    pub fn create_topic(&mut self, topic: &str, queues: u32) -> Result<(), ClientError> {
        let response = self.call(
            request::UPDATE_AND_CREATE_TOPIC,
            |frame| {
                frame
                    .field("topic", topic)
                    .field("defaultTopic", AUTO_CREATE_TOPIC)
                    .field("readQueueNums", queues)
                    .field("writeQueueNums", queues)
                    .field("perm", perm::READ_WRITE)
                    .field("topicFilterType", "SINGLE_TAG")
                    .field("topicSysFlag", 0)
                    .field("order", false)
            },
            b"",
        )?;
        expect_success(response).map(drop)
    }

    pub fn topic_config(&mut self, topic: &str) -> Result<TopicConfig, ClientError> {
        self.ask(request::GET_TOPIC_CONFIG, |frame| {
            frame.field("topic", topic)
        })
    }

    pub fn topic_stats(&mut self, topic: &str) -> Result<TopicStats, ClientError> {
        self.ask(request::GET_TOPIC_STATS_INFO, |frame| {
            frame.field("topic", topic)
        })
    }

    pub fn heartbeat(&mut self, heartbeat: &Heartbeat) -> Result<(), ClientError> {
        expect_success(self.call(request::HEART_BEAT, |frame| frame, &heartbeat.encode())?)
            .map(drop)
    }

    /// The client ids of the group's members. A group with none is refused with code 1.
    pub fn consumer_list(&mut self, group: &str) -> Result<Vec<String>, ClientError> {
        let list: ConsumerList = self.ask(request::GET_CONSUMER_LIST_BY_GROUP, |frame| {
            frame.field("consumerGroup", group)
        })?;
        Ok(list.consumer_id_list)
    }

    /// The group's progress in one topic, or in all that it reads.
    pub fn consume_stats(
        &mut self,
        group: &str,
        topic: Option<&str>,
    ) -> Result<ConsumeStats, ClientError> {
        self.ask(request::GET_CONSUME_STATS, |frame| {
            frame
                .field("consumerGroup", group)
                .optional_field("topic", topic)
        })
    }

    fn ask<B: Body>(
        &mut self,
        code: i32,
        fields: impl FnOnce(FrameWriter<'_>) -> FrameWriter<'_>,
    ) -> Result<B, ClientError> {
        Ok(B::decode(
            expect_success(self.call(code, fields, b"")?)?.body,
        )?)
    }
}
