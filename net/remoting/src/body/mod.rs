//! The JSON bodies of requests and responses.

mod fastjson;
mod group;
mod heartbeat;
mod lenient;
mod pop;
mod registration;
mod route;
mod stats;
mod topic;

pub use fastjson::{Body, BodyError};
pub use group::{
    ClientConnection, ConsumerConnections, GroupConfig, GroupConfigs, LockRequest, LockedQueues,
    ProducerConnections, ResetOffsets,
};
pub use heartbeat::{
    ClientConfig, ConsumeFromWhere, ConsumeType, ConsumerData, ConsumerList, Heartbeat,
    MessageModel, ProducerData, RunningInfo, Subscription,
};
pub use pop::{
    AssignedQueue, Assignment, AssignmentQuery, Assignments, BatchAck, BatchAcks, RequestMode,
    RequestModeChange,
};
pub use registration::{BrokerTopics, DataVersion, TopicTable};
pub use route::{BrokerData, ClusterInfo, MASTER_ID, QueueData, TopicRoute};
pub use stats::{ConsumeStats, MessageQueue, QueueProgress, QueueStats, TopicStats};
pub use topic::{TopicConfig, TopicList};
