//! How many messages each group has yet to consume in each topic.

use std::collections::BTreeMap;

use ahash::AHashMap;
use ringmq_broker::{Refusal, TopicId};

use crate::serve::probes::Probes;

/// Covers the groups that have an offset in a topic, or subscribe to it now. In a queue where a
/// group has no offset, all that is stored counts.
pub async fn by_topic_and_group(
    probes: &Probes,
) -> Result<BTreeMap<(TopicId, String), u64>, Refusal> {
    // Offsets first, so that none is ahead of the bounds.
    let offsets = probes.link.offsets().await?;
    let bounds: AHashMap<_, _> = probes.link.queues().await?.into_iter().collect();
    let mut stored = AHashMap::<TopicId, u64>::new();
    for (&queue, bounds) in &bounds {
        *stored.entry(TopicId::of(queue).0).or_default() += bounds.end - bounds.start;
    }
    let all_of = |topic| stored.get(&topic).copied().unwrap_or(0);

    let mut lags = BTreeMap::new();
    for (group, name) in probes.control.subscriptions() {
        if let Some(topic) = probes.catalog.topic(&name) {
            lags.insert((topic.id, group), all_of(topic.id));
        }
    }
    for (queue, group, offset) in offsets {
        let (topic, _) = TopicId::of(queue);
        let consumed = bounds
            .get(&queue)
            .map_or(0, |bounds| offset.min(bounds.end) - bounds.start);
        *lags.entry((topic, group)).or_insert_with(|| all_of(topic)) -= consumed;
    }
    Ok(lags)
}
