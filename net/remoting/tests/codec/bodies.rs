//! JSON bodies, in each client's dialect.

use fastrand::Rng;
use ringmq_remoting::body::{
    Body, BrokerData, ClusterInfo, ConsumeFromWhere, ConsumeStats, ConsumeType, Heartbeat,
    MessageModel, Subscription, TopicRoute, TopicStats,
};

use crate::support::{damage, text};

const ROUTE: &str = r#"{"brokerDatas":[{"brokerAddrs":{0:"127.0.0.1:10911",1:"127.0.0.2:10911"},"brokerName":"b","cluster":"c"}],"filterServerTable":{},"queueDatas":[{"brokerName":"b","perm":6,"readQueueNums":4,"topicSysFlag":0,"writeQueueNums":2}]}"#;
const TOPIC_STATS: &str = r#"{"offsetTable":{{"brokerName":"b\"}","queueId":0,"topic":"t"}:{"lastUpdateTimestamp":5,"maxOffset":7,"minOffset":1},{"brokerName":"c","queueId":1,"topic":"t"}:{"lastUpdateTimestamp":0,"maxOffset":0,"minOffset":0}}}"#;

fn assert_round_trip<B: Body>(json: &str) -> B {
    let body = B::decode(json.as_bytes()).unwrap();
    assert_eq!(String::from_utf8(body.encode()).unwrap(), json);
    body
}

#[test]
fn a_route_has_bare_keys_only_for_old_clients() {
    let route: TopicRoute = assert_round_trip(ROUTE);
    assert_eq!(route.encode_for(317), ROUTE.as_bytes());
    let standard = route.encode_for(401);
    assert!(serde_json::from_slice::<serde_json::Value>(&standard).is_ok());
    assert_eq!(
        (route.readable_queues().len(), route.writable_queues().len()),
        (4, 2)
    );
    assert_eq!(TopicRoute::decode(&standard), Ok(route));
}

#[test]
fn any_name_survives_as_a_key_beside_bare_integers() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let broker = BrokerData {
            broker_addrs: [(rng.u64(..), text(rng))].into(),
            ..Default::default()
        };
        let info = ClusterInfo {
            broker_addr_table: [(text(rng), broker)].into(),
            cluster_addr_table: [(text(rng), [text(rng)].into())].into(),
        };
        assert_eq!(ClusterInfo::decode(&info.encode()), Ok(info), "seed {seed}");
    }
}

#[test]
fn offset_tables_are_keyed_by_objects() {
    let stats: TopicStats = assert_round_trip(TOPIC_STATS);
    assert_eq!(
        stats
            .offset_table
            .values()
            .map(|queue| queue.max_offset)
            .collect::<Vec<_>>(),
        [7, 0]
    );
    assert_round_trip::<ConsumeStats>(
        r#"{"consumeTps":1.5,"offsetTable":{{"brokerName":"b","queueId":0,"topic":"t"}:{"brokerOffset":9,"consumerOffset":4,"lastTimestamp":1,"pullOffset":5}}}"#,
    );
}

#[test]
fn a_cpp_heartbeat_has_ordinals_and_a_quoted_version() {
    let body = br#"{"clientID":"c","consumerDataSet":[{"consumeFromWhere":4,"consumeType":1,"groupName":"g","messageModel":0,"subscriptionDataSet":[{"codeSet":[0],"subString":"a","subVersion":"1798900000000","tagsSet":["a"],"topic":"t"}]}]}"#;
    let consumer = Heartbeat::decode(body).unwrap().consumers.remove(0);
    assert_eq!(
        (
            consumer.consume_from_where,
            consumer.consume_type,
            consumer.message_model
        ),
        (
            ConsumeFromWhere::FirstOffset,
            ConsumeType::Push,
            MessageModel::Broadcasting
        )
    );
    assert_eq!(consumer.subscriptions[0].sub_version, 1_798_900_000_000);
    assert!(consumer.subscriptions[0].is_by_tags());
}

#[test]
fn a_go_heartbeat_has_nulls_text_hashes_and_nanoseconds() {
    let body = br#"{"clientID":"c","producerDataSet":null,"consumerDataSet":[{"groupName":"g","consumeType":"CONSUME_PASSIVELY","messageModel":"Clustering","consumeFromWhere":"UNKNOWN","subscriptionDataSet":[{"topic":"t","subString":"a","codeSet":["97"],"subVersion":1798900000000000001,"expressionType":"TAG"}]}]}"#;
    let heartbeat = Heartbeat::decode(body).unwrap();
    let consumer = &heartbeat.consumers[0];
    assert_eq!(
        (consumer.consume_from_where, consumer.message_model),
        (ConsumeFromWhere::LastOffset, MessageModel::Clustering)
    );
    assert_eq!(
        consumer.subscriptions,
        [Subscription::by_tags("t", "a", 1_798_900_000_000_000_001)]
    );

    let written = heartbeat.encode();
    assert!(String::from_utf8_lossy(&written).contains(r#""codeSet":[97]"#));
    assert_eq!(Heartbeat::decode(&written), Ok(heartbeat));
}

#[test]
fn a_hostile_body_gets_a_short_error() {
    let long_value = format!(
        r#"{{"clientID":"c","consumerDataSet":"{}"}}"#,
        "x".repeat(100_000)
    );
    for body in [
        String::new(),
        "{".repeat(1_000_000),
        r#"{"x":["#.repeat(200_000),
        long_value,
    ] {
        assert!(
            Heartbeat::decode(body.as_bytes())
                .unwrap_err()
                .to_string()
                .len()
                < 200
        );
    }
    let refused = (0..5000).map(|seed| damage(&mut Rng::with_seed(seed), TOPIC_STATS.as_bytes()));
    assert!(
        refused
            .filter(|body| TopicStats::decode(body).is_err())
            .count()
            > 2500
    );
}
