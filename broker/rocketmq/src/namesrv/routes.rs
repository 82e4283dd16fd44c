//! What the name server tells clients: routes (105), the cluster (106) and lists of topics.

use std::collections::BTreeSet;

use ringmq_remoting::body::{Body, ClusterInfo, QueueData, TopicList, TopicRoute};
use ringmq_remoting::flags::perm;
use ringmq_remoting::name::{AUTO_CREATE_TOPIC, RETRY_PREFIX, validate_group};

use super::asker::Waiter;
use super::directory::{Directory, Entry};
use super::registry::Queues;

const ONE_QUEUE: Queues = Queues {
    read: 1,
    write: 1,
    permission: perm::READ_WRITE,
    system_flags: 0,
};

pub(super) fn route(directory: Directory, topic: &str) -> Option<TopicRoute> {
    route_over(directory.groups(), |group| group.queues(topic)).or_else(|| {
        // A push consumer may know no other topic to find brokers by. Its heartbeat creates this one.
        validate_group(topic.strip_prefix(RETRY_PREFIX)?).ok()?;
        route_over(directory.groups_with_master(), |_| Some(ONE_QUEUE))
    })
}

/// Stands in for the route of a topic that a consumer waits for.
///
/// It has a queue to read, which makes the consumer rebalance. A rebalance picks one of the route's
/// brokers at random, and asks for the route again unless that gives an address. A producer that
/// gets this route can still create the topic.
pub(super) fn placeholder(directory: Directory, waiter: Waiter) -> Option<Vec<u8>> {
    const BLANK_BROKERS_PER_GROUP: usize = 255;
    /// A send creates 4 queues and `mqadmin` 8. A consumer passes over those that never appear.
    const GUESSED_QUEUES: u32 = 16;
    const MAX_BLANK_BROKERS: usize = 4096;
    /// What a stock producer asks for when its send creates a topic.
    const STOCK_QUEUES: u32 = 4;
    let mut route = route_over(directory.groups_with_master(), |group| {
        let template = group.queues(AUTO_CREATE_TOPIC).unwrap_or_default();
        Some(Queues {
            write: template.write.min(STOCK_QUEUES),
            ..ONE_QUEUE
        })
    })?;
    Some(match waiter {
        // It will not ask again in time, so it needs a route that works once the topic exists.
        Waiter::Polling => {
            for queues in &mut route.queue_datas {
                queues.read_queue_nums = GUESSED_QUEUES;
            }
            route.encode()
        }
        // It has the brokers' addresses from its retry topic.
        Waiter::PushConsumer => {
            let queues = (route.queue_datas.iter())
                .map(|queues| format!("{}:{}", queues.broker_name, queues.write_queue_nums));
            route.order_topic_conf = Some(Vec::from_iter(queues).join(";"));
            route.broker_datas.clear();
            route.encode()
        }
        // Its heartbeats need the addresses, which so stand among many brokers that have none.
        // A broadcaster picks no broker, but asks again for as long as a queue is on one of those.
        Waiter::Starting => {
            route.queue_datas.push(QueueData {
                perm: perm::READ,
                read_queue_nums: 1,
                ..QueueData::default()
            });
            let blanks = BLANK_BROKERS_PER_GROUP * route.broker_datas.len();
            route.encode_with_blank_brokers(blanks.min(MAX_BLANK_BROKERS))
        }
    })
}

fn route_over<'a>(
    groups: impl Iterator<Item = Entry<'a>>,
    queues_of: impl Fn(&Entry) -> Option<Queues>,
) -> Option<TopicRoute> {
    let mut route = TopicRoute::default();
    for group in groups {
        if let Some(queues) = queues_of(&group) {
            route.broker_datas.push(group.brokers());
            route.queue_datas.push(QueueData {
                broker_name: group.name.into(),
                perm: queues.permission,
                read_queue_nums: queues.read,
                topic_sys_flag: queues.system_flags,
                write_queue_nums: queues.write,
            });
        }
    }
    (!route.broker_datas.is_empty()).then_some(route)
}

pub(super) fn cluster(directory: Directory) -> ClusterInfo {
    let mut info = ClusterInfo::default();
    for group in directory.groups() {
        let names = info.cluster_addr_table.entry(group.cluster().into());
        names.or_default().insert(group.name.into());
        (info.broker_addr_table).insert(group.name.into(), group.brokers());
    }
    info
}

/// The topics of one cluster, or of all.
pub(super) fn topic_list(directory: Directory, cluster: Option<&str>) -> TopicList {
    let is_wanted = |group: &Entry| cluster.is_none_or(|cluster| cluster == group.cluster());
    let names = (directory.groups().filter(is_wanted)).flat_map(|group| group.topic_names());
    TopicList {
        topic_list: BTreeSet::from_iter(names).into_iter().collect(),
        broker_addr: None,
    }
}

/// The topics that are named after clusters and groups, and a broker that may know of more.
pub(super) fn system_topics(directory: Directory) -> TopicList {
    let names = (directory.groups()).flat_map(|group| [group.cluster().into(), group.name.into()]);
    let mut addresses =
        (directory.groups()).flat_map(|group| group.brokers().broker_addrs.into_values());
    TopicList {
        topic_list: BTreeSet::from_iter(names).into_iter().collect(),
        broker_addr: addresses.next(),
    }
}
