//! `/healthz`, and `/metrics` after known traffic.

use crate::support::Broker;

#[test]
fn healthz_answers_200() {
    let broker = Broker::fresh(&[]);
    assert_eq!(broker.get("/healthz").0, 200);
    assert_eq!(broker.get("/no-such-page").0, 404);
}

#[test]
fn traffic_is_counted_by_topic_group_and_path() {
    let broker = Broker::fresh(&[]);
    let mut client = broker.connect();
    client.create_topic("orders", 2);
    client.create_topic("other", 1);
    client.send("orders", 0, &[b'x'; 32 * 1024]);
    for _ in 0..10 {
        client.send("orders", 1, &[b'x'; 100]);
    }
    client.send("other", 0, b"not an order");
    let long_run = client.pull("billing", "orders", 0, 0).len();
    let short_run = client.pull("billing", "orders", 1, 0).len();
    let stored = long_run + short_run;
    let audited = client.pull("audit", "orders", 1, 7).len();

    let orders = ("topic", "orders");
    broker.await_metric("rocketmq_messages_in_total", &[orders], 11);
    broker.await_metric("rocketmq_messages_in_total", &[("topic", "other")], 1);
    broker.await_metric("rocketmq_throughput_in_total", &[orders], stored);
    for (group, messages, bytes) in [("billing", 11, stored), ("audit", 3, audited)] {
        let labels = [orders, ("consumer_group", group)];
        broker.await_metric("rocketmq_messages_out_total", &labels, messages);
        broker.await_metric("rocketmq_throughput_out_total", &labels, bytes);
    }
    broker.await_metric("ringmq_pull_bytes_total", &[("path", "sendfile")], long_run);
    broker.await_metric(
        "ringmq_pull_bytes_total",
        &[("path", "copy")],
        short_run + audited,
    );

    // Each send was awaited, so each had a group commit and a sync to itself.
    broker.await_metric("ringmq_send_latency_seconds", &[], 12);
    for histogram in [
        "ringmq_sync_latency_seconds",
        "ringmq_group_commit_messages",
    ] {
        broker.await_metric_where(histogram, &[], |samples| samples >= 12.0);
    }
    broker.await_metric_where("ringmq_commitlog_bytes", &[], |bytes| {
        bytes >= stored as f64
    });
    broker.await_metric_where("ringmq_disk_free_bytes", &[], |bytes| bytes > 0.0);
}

#[test]
fn lag_follows_sends_and_commits() {
    let broker = Broker::fresh(&[]);
    let mut client = broker.connect();
    client.create_topic("orders", 2);
    for queue in [0, 0, 0, 1, 1] {
        client.send("orders", queue, b"order");
    }
    let await_lag = |lag| {
        let labels = [("topic", "orders"), ("consumer_group", "billing")];
        broker.await_metric("rocketmq_consumer_lag_messages", &labels, lag);
    };
    client.commit_offset("billing", "orders", 0, 1);
    client.commit_offset("billing", "orders", 1, 1);
    await_lag(3);
    client.send("orders", 1, b"order");
    await_lag(4);
    client.commit_offset("billing", "orders", 0, 3);
    client.commit_offset("billing", "orders", 1, 3);
    await_lag(0);
}

#[test]
fn connections_are_counted_as_they_come_and_go() {
    let broker = Broker::fresh(&[]);
    let mut clients: Vec<_> = (0..3).map(|_| broker.connect()).collect();
    broker.await_metric("ringmq_connections", &[], 3);
    clients.truncate(1);
    broker.await_metric("ringmq_connections", &[], 1);
}
