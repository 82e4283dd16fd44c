//! Who is in each group. Membership is per connection, and lives only in memory.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ahash::{AHashMap, AHashSet};
use ringmq_remoting::Head;
use ringmq_remoting::body::ClientConnection;

use crate::failure::Failure;
use crate::mail::ConnectionId;

/// Clients send a heartbeat every 30 s.
const SILENCE_LIMIT: Duration = Duration::from_mins(2);
const MAX_CLIENT_ID_LEN: usize = 1024;

/// A client as its last heartbeat showed it. `R` is what that said of its role in the group.
#[derive(Debug)]
pub(super) struct Member<R> {
    pub client_id: String,
    pub address: SocketAddr,
    pub head: Head,
    pub role: R,
    pub seen: Instant,
}

impl<R> Member<R> {
    pub fn connection(&self) -> ClientConnection {
        ClientConnection {
            client_addr: self.address.to_string(),
            client_id: self.client_id.clone(),
            language: self.head.language.name().into(),
            version: self.head.version,
        }
    }
}

pub(super) fn check_client_id(client_id: &str) -> Result<(), Failure> {
    if client_id.len() > MAX_CLIENT_ID_LEN {
        return Err(Failure::invalid(format_args!(
            "a client id may have at most {MAX_CLIENT_ID_LEN} bytes"
        )));
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Members<R> {
    groups: AHashMap<String, AHashMap<ConnectionId, Member<R>>>,
    by_connection: AHashMap<ConnectionId, AHashSet<String>>,
    /// Each member's client id, group and connection.
    by_id: BTreeSet<(String, String, Option<ConnectionId>)>,
}

impl<R> Members<R> {
    pub fn beat(&mut self, group: &str, connection: ConnectionId, member: Member<R>) {
        self.leave(group, connection);
        (self.by_connection.entry(connection).or_default()).insert(group.into());
        (self.by_id).insert((member.client_id.clone(), group.into(), Some(connection)));
        (self.groups.entry(group.into()).or_default()).insert(connection, member);
    }

    pub fn get(&self, group: &str, connection: ConnectionId) -> Option<&Member<R>> {
        self.groups.get(group)?.get(&connection)
    }

    /// The member of any group that has this client id, and was heard from last.
    pub fn with_id(&self, client_id: &str) -> Option<(ConnectionId, &Member<R>)> {
        let later = self
            .by_id
            .range((client_id.to_owned(), String::new(), None)..);
        let members =
            (later.take_while(|(id, ..)| id == client_id)).filter_map(|(_, group, connection)| {
                Some(((*connection)?, self.get(group, (*connection)?)?))
            });
        members.max_by_key(|(_, member)| member.seen)
    }

    /// Returns whether the connection was in the group.
    pub fn leave(&mut self, group: &str, connection: ConnectionId) -> bool {
        if let Some(groups) = self.by_connection.get_mut(&connection) {
            groups.remove(group);
        }
        let Some(members) = self.groups.get_mut(group) else {
            return false;
        };
        let member = members.remove(&connection);
        if members.is_empty() {
            self.groups.remove(group);
        }
        member.is_some_and(|old| {
            (self.by_id).remove(&(old.client_id, group.into(), Some(connection)))
        })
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

    pub fn of(&self, group: &str) -> impl Iterator<Item = (ConnectionId, &Member<R>)> {
        let members = self.groups.get(group).into_iter().flatten();
        members.map(|(&connection, member)| (connection, member))
    }

    /// Every member, with its group.
    pub fn all(&self) -> impl Iterator<Item = (&str, &Member<R>)> {
        (self.groups.iter())
            .flat_map(|(group, members)| members.values().map(move |member| (&**group, member)))
    }
}

#[cfg(test)]
mod tests {
    use ringmq_net::Peer;
    use ringmq_remoting::Encoding;

    use super::*;

    fn member(seen: Instant) -> Member<()> {
        let (address, head) = (
            ([127, 0, 0, 1], 1).into(),
            Head::request(Encoding::Json, 34, 0),
        );
        Member {
            client_id: "c".into(),
            address,
            head,
            role: (),
            seen,
        }
    }

    #[test]
    fn members_leave_by_silence_or_disconnecting() {
        let [a, b] = [1, 2].map(|serial| ConnectionId {
            core: Peer(0),
            slot: 0,
            serial,
        });
        let (mut members, start) = (Members::default(), Instant::now());
        let later = start + Duration::from_secs(30);
        members.beat("g", a, member(start));
        members.beat("g", b, member(start));
        members.beat("g", b, member(later));
        assert_eq!(members.with_id("c").map(|(id, _)| id), Some(b));
        assert!(members.expire(later).is_empty());
        assert!(members.expire(start + SILENCE_LIMIT).contains("g"));
        assert_eq!(members.of("g").map(|(id, _)| id).collect::<Vec<_>>(), [b]);
        assert!(members.disconnect(a).is_empty());
        assert!(members.disconnect(b).contains("g"));
        assert!(members.all().count() == 0 && members.by_id.is_empty());
    }
}
