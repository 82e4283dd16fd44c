//! Who is in each consumer group. Membership is per connection, and lives only in memory.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ahash::{AHashMap, AHashSet};
use ringmq_remoting::Encoding;

use crate::mail::ConnectionId;

/// Clients send a heartbeat every 30 s.
const SILENCE_LIMIT: Duration = Duration::from_mins(2);

#[derive(Debug)]
pub(super) struct Member {
    pub client_id: String,
    pub encoding: Encoding,
    pub topics: BTreeSet<String>,
    /// Such a member keeps its offsets to itself.
    pub is_broadcast: bool,
    pub seen: Instant,
}

#[derive(Default)]
pub(super) struct Members {
    groups: AHashMap<String, AHashMap<ConnectionId, Member>>,
    by_connection: AHashMap<ConnectionId, AHashSet<String>>,
}

impl Members {
    /// Returns whether the group has to share out its queues again.
    pub fn beat(&mut self, group: &str, connection: ConnectionId, member: Member) -> bool {
        self.by_connection
            .entry(connection)
            .or_default()
            .insert(group.into());
        let members = self.groups.entry(group.into()).or_default();
        let is_same =
            |old: &Member| old.client_id == member.client_id && old.topics == member.topics;
        let has_changed = !members.get(&connection).is_some_and(is_same);
        members.insert(connection, member);
        has_changed
    }

    /// Returns whether the connection was in the group.
    pub fn leave(&mut self, group: &str, connection: ConnectionId) -> bool {
        if let Some(groups) = self.by_connection.get_mut(&connection) {
            groups.remove(group);
        }
        let Some(members) = self.groups.get_mut(group) else {
            return false;
        };
        let was_member = members.remove(&connection).is_some();
        if members.is_empty() {
            self.groups.remove(group);
        }
        was_member
    }

    /// Returns the groups that the connection was in.
    pub fn disconnect(&mut self, connection: ConnectionId) -> AHashSet<String> {
        let groups = self.by_connection.remove(&connection).unwrap_or_default();
        for group in &groups {
            self.leave(group, connection);
        }
        groups
    }

    /// Removes the members that have gone silent, and returns their groups.
    pub fn expire(&mut self, now: Instant) -> AHashSet<String> {
        let mut silent = Vec::new();
        for (group, members) in &self.groups {
            let members = members
                .iter()
                .filter(|(_, member)| now >= member.seen + SILENCE_LIMIT);
            silent.extend(members.map(|(&connection, _)| (group.clone(), connection)));
        }
        silent.retain(|(group, connection)| self.leave(group, *connection));
        silent.into_iter().map(|(group, _)| group).collect()
    }

    pub fn of(&self, group: &str) -> impl Iterator<Item = (ConnectionId, &Member)> {
        let members = self.groups.get(group).into_iter().flatten();
        members.map(|(&connection, member)| (connection, member))
    }

    /// Each clustering group with each topic that a member subscribes to, some more than once.
    pub fn subscriptions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.groups.iter().flat_map(|(group, members)| {
            let topics = members
                .values()
                .filter(|member| !member.is_broadcast)
                .flat_map(|member| &member.topics);
            topics.map(move |topic| (&**group, &**topic))
        })
    }
}

#[cfg(test)]
mod tests {
    use ringmq_net::Peer;

    use super::*;

    fn member(topic: &str, seen: Instant) -> Member {
        Member {
            client_id: "c".into(),
            encoding: Encoding::Json,
            topics: [topic.into()].into(),
            is_broadcast: false,
            seen,
        }
    }

    #[test]
    fn only_changes_call_for_a_rebalance_and_silence_is_one() {
        let [a, b] = [1, 2].map(|serial| ConnectionId {
            core: Peer(0),
            slot: 0,
            serial,
        });
        let (mut members, start) = (Members::default(), Instant::now());
        let later = start + Duration::from_secs(30);
        assert!(members.beat("g", a, member("t", start)));
        assert!(members.beat("g", b, member("t", start)));
        assert!(!members.beat("g", b, member("t", later)));
        assert!(members.beat("g", b, member("u", later)));
        assert!(members.expire(later).is_empty());
        assert!(members.expire(start + SILENCE_LIMIT).contains("g"));
        assert_eq!(members.of("g").map(|(id, _)| id).collect::<Vec<_>>(), [b]);
        assert!(members.disconnect(a).is_empty());
        assert!(members.disconnect(b).contains("g"));
        assert_eq!(members.subscriptions().count(), 0);
    }
}
