//! The broker's role, and how far the copies of its log are behind.

use std::collections::BTreeMap;

use ringmq_broker::{Condition, Order, Refusal};

use super::page::{Metric, Page};
use crate::serve::probes::Probes;

pub async fn add(page: &Page, probes: &Probes) -> Result<(), Refusal> {
    let presence = probes.presence.borrow().clone();
    let role = match presence.broker_id {
        Some(0) => "master",
        Some(_) => "slave",
        None => "none",
    };
    for name in ["master", "slave", "none"] {
        let metric = Metric("ringmq_role", "1 for the role that this broker has now.");
        page.gauge(metric, &[("role", name)], (name == role).into());
    }
    let gauge = |name, help, value| page.gauge(Metric(name, help), &[], value);
    let (mut shards_in_sync, mut is_copying) = (BTreeMap::<_, usize>::new(), false);
    for shard in probes.link.shards() {
        let Condition::Open(standing) = probes.link.steer(shard, Order::Nothing).await? else {
            continue;
        };
        for replica in standing.replicas.iter().filter(|replica| replica.is_near) {
            *shards_in_sync.entry(replica.id).or_default() += 1;
        }
        is_copying |= shard.0 == 0 && standing.source.is_streaming;
        let lags = standing.replicas.iter().map(|replica| replica.lag);
        let metric = Metric(
            "ringmq_replication_lag_bytes",
            "Bytes of log that this slave lacks, or that this master's slowest linked slave does.",
        );
        page.gauge(
            metric,
            &[("shard", &shard.to_string())],
            lags.fold(standing.source.lag, u64::max),
        );
    }
    let slaves = shards_in_sync
        .values()
        .filter(|&&count| count == probes.link.shards().count());
    gauge(
        "ringmq_slaves",
        "Slaves that are linked to this broker and at most 8 MiB behind in each shard.",
        slaves.count() as u64,
    );
    gauge(
        "ringmq_copying",
        "1 while this broker is linked to a master that accepts it.",
        is_copying.into(),
    );
    if let Some(elected) = presence.elected {
        gauge(
            "ringmq_epoch",
            "How many masters the group has had.",
            elected.epoch.0.into(),
        );
        gauge(
            "ringmq_in_sync_members",
            "Brokers that every write waits for.",
            elected.in_sync_members as u64,
        );
        gauge(
            "ringmq_in_sync",
            "1 while this process is one of them.",
            elected.is_in_sync.into(),
        );
    }
    Ok(())
}
