//! Members of one clustering group that subscribe differently, or have the same client id.
//!
//! A queue has one offset for the whole group, so a member that passes a message passes it for all.
//! Each member's connection is therefore told which messages only its rivals want.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use ahash::AHashSet;
use ringmq_broker::Pulled;
use ringmq_remoting::Excerpt;
use ringmq_remoting::body::{ConsumerData, MessageModel};
use ringmq_remoting::message::Records;
use ringmq_remoting::name::RETRY_PREFIX;

use super::copies;
use super::members::Member;
use super::state::{Clash, State};
use crate::failure::Failure;
use crate::filter::{self, Wish};
use crate::mail::ToConnection;
use crate::subscriptions::Contest;

const REASON: &str = "only another member of the group subscribed to it";

/// What a member wants of each topic.
pub(super) fn wishes(member: &Member<ConsumerData>) -> BTreeMap<&str, Wish<'_>> {
    let all = member.role.subscriptions.iter();
    let own = all.filter(|subscription| !subscription.topic.starts_with(RETRY_PREFIX));
    own.map(|s| (&*s.topic, Wish::new(&s.expression_type, &s.expression)))
        .collect()
}

/// To be called when the group's members, or what they want, have changed.
pub(super) fn review(state: &State, group: &str) {
    let (consumers, now) = (state.consumers(), Instant::now());
    let members: Vec<_> = (consumers.of(group))
        .filter(|(_, member)| member.role.message_model == MessageModel::Clustering)
        .map(|(connection, member)| (connection, &member.client_id, wishes(member)))
        .collect();
    let mut by_topic = BTreeMap::<_, (usize, BTreeSet<_>)>::new();
    for (&topic, wish) in members.iter().flat_map(|(.., wishes)| wishes) {
        let (count, wishes) = by_topic.entry(topic).or_default();
        *count += 1;
        wishes.insert(wish);
    }
    by_topic.retain(|_, (count, wishes)| *count < members.len() || wishes.len() > 1);

    let old = state.clashes().remove(group).unwrap_or_default();
    let (mut new, mut ids) = (Clash::default(), AHashSet::new());
    new.shared_id = (members.iter()).find_map(|&(_, id, _)| (!ids.insert(id)).then(|| id.clone()));
    if let (None, Some(id)) = (&old.shared_id, &new.shared_id) {
        tracing::warn!(
            "two members of the group {group} have the client id {}, so both consume the same \
             queues. Give each its own instanceName",
            Excerpt::new(id)
        );
    }
    let mut contests = BTreeMap::new();
    for (&topic, (_, wishes)) in &by_topic {
        let since = old.topics.get(topic).copied().unwrap_or_else(|| {
            tracing::warn!(
                "members of the group {group} subscribe to the topic {} differently. Messages that \
                 only some want wait for up to {:?}, and then become dead letters",
                Excerpt::new(topic),
                state.options.clash_patience
            );
            now
        });
        new.topics.insert(topic.into(), since);
        let compile = |wish: &&Wish| wish.compile(&state.options).unwrap_or_default();
        let filters: Arc<[_]> = wishes.iter().map(compile).collect();
        for (own, &wish) in wishes.iter().enumerate().filter(|_| wishes.len() > 1) {
            let contest = Contest {
                only_theirs: filter::only_others(filters.clone(), own),
                patience_ends: since + state.options.clash_patience,
            };
            contests.insert((topic, wish), contest);
        }
    }
    if !(old.topics.is_empty() && new.topics.is_empty()) {
        for (connection, _, wishes) in &members {
            let own = wishes.iter().filter_map(|(&topic, wish)| {
                Some((topic.into(), contests.get(&(topic, wish))?.clone()))
            });
            state.tell(
                *connection,
                ToConnection::Contested(group.into(), own.collect()),
            );
        }
    }
    if new.kinds().next().is_some() {
        state.clashes().insert(group.into(), new);
    }
}

/// Makes dead letters of what a pull has passed. Only then may its consumer hear of it.
pub(super) async fn bury_passed(
    state: &State,
    group: &str,
    pulled: &Pulled,
) -> Result<(), Failure> {
    let runs = pulled.passed.iter().map(|run| run.read(<[u8]>::to_vec));
    let bytes = Vec::from_iter(runs).concat();
    let records = Records::new(&bytes).collect::<Result<Vec<_>, _>>()?;
    copies::bury(state, group, &records, REASON).await
}
