//! Members of one clustering group that subscribe differently, or have the same client id.
//!
//! A queue has one offset for the whole group, so a member that passes a message passes it for all.
//! Each member's connection is therefore told which messages only its rivals want.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use ahash::AHashSet;
use ringmq_broker::{Filter, Pulled};
use ringmq_remoting::Excerpt;
use ringmq_remoting::body::{ConsumerData, MessageModel};
use ringmq_remoting::message::Records;
use ringmq_remoting::name::RETRY_PREFIX;

use super::copies;
use super::members::Member;
use super::state::{Clash, State};
use crate::failure::Failure;
use crate::filter::{self, Wish};
use crate::mail::{ConnectionId, ToConnection};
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
    let consumers = state.consumers();
    let members: Vec<_> = (consumers.of(group))
        .filter(|(_, member)| member.role.message_model == MessageModel::Clustering)
        .map(|(connection, member)| (connection, &member.client_id, wishes(member)))
        .collect();
    let mut by_topic = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (connection, _, wishes) in &members {
        for (&topic, wish) in wishes {
            (by_topic.entry(topic).or_default().entry(wish).or_default()).push(*connection);
        }
    }
    let old = state.clashes().remove(group).unwrap_or_default();
    let (mut new, mut ids) = (Clash::default(), AHashSet::new());
    new.shared_id = (members.iter()).find_map(|&(_, id, _)| (!ids.insert(id)).then(|| id.clone()));
    for (&topic, wishes) in &by_topic {
        if wishes.values().map(Vec::len).sum::<usize>() < members.len() {
            new.partial.insert(topic.into());
        }
        if wishes.len() > 1 {
            let since = old.contested.get(topic).copied();
            contest(
                state,
                &mut new,
                topic,
                wishes,
                since.unwrap_or_else(Instant::now),
            );
        }
    }
    warn_of_news(state, group, &old, &new);
    for &connection in BTreeSet::from_iter(old.contests.keys().chain(new.contests.keys())) {
        let contests = new.contests.get(&connection).cloned().unwrap_or_default();
        state.tell(connection, ToConnection::Contested(group.into(), contests));
    }
    if new.kinds().next().is_some() {
        state.clashes().insert(group.into(), new);
    }
}

/// `wishes` has the connections of the members with each.
fn contest(
    state: &State,
    clash: &mut Clash,
    topic: &str,
    wishes: &BTreeMap<&Wish, Vec<ConnectionId>>,
    since: Instant,
) {
    clash.contested.insert(topic.into(), since);
    // A member whose filter does not compile gets nothing, and must not hold the others up.
    let nothing = |_| Filter::by_content(0, |_| false);
    let compile = |wish: &&Wish| wish.compile(&state.options).unwrap_or_else(nothing);
    let filters: Arc<[_]> = wishes.keys().map(compile).collect();
    for (own, connections) in wishes.values().enumerate() {
        let contest = Contest {
            only_theirs: filter::only_others(filters.clone(), own),
            patience_ends: since + state.options.clash_patience,
        };
        for &connection in connections {
            (clash.contests.entry(connection).or_default()).insert(topic.into(), contest.clone());
        }
    }
}

fn warn_of_news(state: &State, group: &str, old: &Clash, new: &Clash) {
    if let (None, Some(id)) = (&old.shared_id, &new.shared_id) {
        tracing::warn!(
            "two members of the group {group} have the client id {}, so both consume the same \
             queues. Give each its own instanceName",
            Excerpt::new(id)
        );
    }
    for topic in new.partial.difference(&old.partial).map(Excerpt::new) {
        tracing::warn!(
            "only some members of the group {group} subscribe to the topic {topic}. The queues that \
             fall to the others wait until all do"
        );
    }
    for topic in (new.contested.keys()).filter(|&topic| !old.contested.contains_key(topic)) {
        tracing::warn!(
            "members of the group {group} subscribe to the topic {} differently. Messages that only \
             some want wait for up to {:?}, and then become dead letters",
            Excerpt::new(topic),
            state.options.clash_patience
        );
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
