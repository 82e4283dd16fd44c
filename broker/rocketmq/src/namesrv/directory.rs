//! The groups as clients are to see them: those that have registered, and the local broker's.

use std::collections::BTreeMap;

use ringmq_remoting::body::{BrokerData, MASTER_ID};

use super::registry::{Group, Queues, Registry};
use crate::local::LocalBroker;

#[derive(Clone, Copy)]
pub(super) struct Directory<'a> {
    pub registry: &'a Registry,
    pub local: Option<&'a LocalBroker>,
}

/// One group, which has at least one of these two sources.
pub(super) struct Entry<'a> {
    pub name: &'a str,
    registered: Option<&'a Group>,
    local: Option<&'a LocalBroker>,
}

impl<'a> Directory<'a> {
    /// The groups that have an address.
    pub fn groups(self) -> impl Iterator<Item = Entry<'a>> {
        let own = self.local.map(|local| Entry {
            name: &local.options.broker_name,
            registered: self.registry.groups.get(&local.options.broker_name),
            local: Some(local),
        });
        let own_name = own.as_ref().map(|own| own.name);
        let others = (self.registry.groups.iter())
            .filter(move |(name, _)| own_name != Some(name))
            .map(|(name, group)| Entry {
                name,
                registered: Some(group),
                local: None,
            });
        let own = own.filter(|own| !own.addresses().is_empty());
        own.into_iter().chain(others)
    }

    pub fn groups_with_master(self) -> impl Iterator<Item = Entry<'a>> {
        self.groups()
            .filter(|group| group.addresses().contains_key(&MASTER_ID))
    }
}

impl Entry<'_> {
    pub fn cluster(&self) -> &str {
        let local = self.local.map(|local| &*local.options.cluster_name);
        (local.or(self.registered.map(|group| &*group.cluster))).unwrap_or_default()
    }

    pub fn brokers(&self) -> BrokerData {
        BrokerData {
            broker_addrs: self.addresses(),
            broker_name: self.name.into(),
            cluster: self.cluster().into(),
        }
    }

    fn addresses(&self) -> BTreeMap<u64, String> {
        let members = self.registered.iter().flat_map(|group| &group.members);
        let mut addresses =
            BTreeMap::from_iter(members.map(|(&id, one)| (id, one.address.clone())));
        if let Some(local) = self.local {
            let (standing, own) = (local.standing.borrow(), local.options.address.to_string());
            if let Some(controlled) = &standing.controlled {
                return controlled.addresses.clone();
            }
            // It may have registered here too, under a host name, and since changed its standing.
            addresses.retain(|_, address| *address != own);
            if standing.is_serving {
                addresses.insert(standing.broker_id, own);
            }
        }
        addresses
    }

    /// The master's word counts. A slave fills in what the master has not said here.
    pub fn queues(&self, topic: &str) -> Option<Queues> {
        let local = || self.local?.topic(topic).map(Queues::from);
        let registered = || self.registered?.topics.get(topic).copied();
        match self.local {
            Some(own) if own.standing.borrow().broker_id == MASTER_ID => {
                local().or_else(registered)
            }
            _ => registered().or_else(local),
        }
    }

    /// A name may come more than once.
    pub fn topic_names(&self) -> Vec<String> {
        let local = self.local.into_iter().flat_map(LocalBroker::topic_names);
        let registered = self.registered.iter().flat_map(|group| group.topics.keys());
        (local
            .map(|name| name.to_string())
            .chain(registered.cloned()))
        .collect()
    }
}
