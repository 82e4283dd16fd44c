//! What the name server says: routes (105), the cluster (106) and the topics (206).

use ringmq_broker::{Catalog, TopicSettings};
use ringmq_remoting::body::{
    Body, BrokerData, ClusterInfo, MASTER_ID, QueueData, TopicList, TopicRoute,
};
use ringmq_remoting::flags::perm;
use ringmq_remoting::name::{RETRY_PREFIX, validate_group};

use super::asker::Waiter;
use crate::options::Options;
use crate::topics;

fn broker(options: &Options) -> BrokerData {
    BrokerData {
        broker_addrs: [(MASTER_ID, options.address.to_string())].into(),
        broker_name: options.broker_name.clone(),
        cluster: options.cluster_name.clone(),
    }
}

pub(super) fn route(catalog: &Catalog, options: &Options, topic: &str) -> Option<TopicRoute> {
    // A push consumer may know no other topic to find the broker by. Its heartbeat creates this one.
    let is_retry =
        (topic.strip_prefix(RETRY_PREFIX)).is_some_and(|group| validate_group(group).is_ok());
    let settings =
        topics::settings(catalog, options, topic).or(is_retry.then(topics::retry_settings))?;
    Some(route_for(options, &settings))
}

/// Stands in for the route of a topic that a consumer waits for.
///
/// It has a queue to read, which makes the consumer rebalance. A rebalance picks one of the route's
/// brokers at random, and asks for the route again unless that gives an address. A producer that
/// gets this route can still create the topic.
pub(super) fn placeholder(options: &Options, waiter: Waiter) -> Vec<u8> {
    const BLANK_BROKERS: usize = 255;
    /// What a stock producer asks for when its send creates a topic.
    const STOCK_QUEUES: u32 = 4;
    let creatable = if options.auto_create_topics {
        options.default_queues
    } else {
        0
    };
    let settings = TopicSettings {
        write_queues: creatable.min(STOCK_QUEUES),
        ..topics::plain_settings("", 1, perm::READ_WRITE)
    };
    let mut route = route_for(options, &settings);
    match waiter {
        // It has the broker's address from its retry topic.
        Waiter::PushConsumer => {
            let queues = format!("{}:{}", options.broker_name, settings.write_queues);
            (route.broker_datas, route.order_topic_conf) = (Vec::new(), Some(queues));
            route.encode()
        }
        // Its heartbeats need the address, which so stands among many brokers that have none.
        // A broadcaster picks no broker, but asks again for as long as a queue is on one of those.
        Waiter::Starting => {
            route.queue_datas.push(QueueData {
                perm: perm::READ,
                read_queue_nums: 1,
                ..QueueData::default()
            });
            route.encode_with_blank_brokers(BLANK_BROKERS)
        }
    }
}

fn route_for(options: &Options, settings: &TopicSettings) -> TopicRoute {
    let queues = QueueData {
        broker_name: options.broker_name.clone(),
        perm: settings.permission,
        read_queue_nums: settings.read_queues,
        topic_sys_flag: settings.system_flags,
        write_queue_nums: settings.write_queues,
    };
    TopicRoute {
        broker_datas: vec![broker(options)],
        queue_datas: vec![queues],
        order_topic_conf: None,
    }
}

pub(super) fn cluster(options: &Options) -> ClusterInfo {
    let name = options.broker_name.clone();
    ClusterInfo {
        broker_addr_table: [(name.clone(), broker(options))].into(),
        cluster_addr_table: [(options.cluster_name.clone(), [name].into())].into(),
    }
}

pub(super) fn topic_list(catalog: &Catalog, options: &Options) -> TopicList {
    let stored = catalog
        .topics()
        .into_iter()
        .map(|topic| topic.name.to_string());
    let mut topic_list: Vec<_> = stored
        .chain(topics::built_in(options).map(|(name, _)| name))
        .collect();
    topic_list.sort();
    topic_list.dedup();
    TopicList { topic_list }
}
