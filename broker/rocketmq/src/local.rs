//! The broker in this process, as name servers are to know it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use ringmq_broker::Catalog;
use ringmq_remoting::body::{MASTER_ID, TopicConfig};
use tokio::sync::watch;

use crate::options::Options;
use crate::topics;

/// A broker's place in its group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    /// 0 for the master.
    pub broker_id: u64,
    /// A name server does not let a master replace one of a later epoch.
    pub epoch: u32,
    /// Where slaves copy this broker's log from.
    pub ha_address: SocketAddr,
    /// While false, the broker is registered nowhere.
    pub is_serving: bool,
    /// `None` where roles are set by hand.
    pub controlled: Option<Controlled>,
}

/// What controllers have decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Controlled {
    /// The group's, by broker id. The built-in name server gives exactly these, whatever is registered.
    pub addresses: BTreeMap<u64, String>,
    /// Whether other name servers may know better.
    pub is_cut_off: bool,
    /// Whether this broker is the master, and is neither starting nor handing over.
    pub takes_writes: bool,
    /// Whether its catalog has been up to date since the start. Until then it cannot say that a topic is missing.
    pub knows_topics: bool,
}

impl Standing {
    pub(crate) fn is_master(&self) -> bool {
        self.is_serving && self.broker_id == MASTER_ID
    }
}

#[derive(Clone)]
pub struct LocalBroker {
    pub options: Arc<Options>,
    pub catalog: Arc<Catalog>,
    pub standing: watch::Receiver<Standing>,
}

impl LocalBroker {
    pub(crate) fn topic(&self, name: &str) -> Option<TopicConfig> {
        topics::config(&self.catalog, &self.options, name)
    }

    /// Of the stored and the built-in topics. One that is both comes twice.
    pub(crate) fn topic_names(&self) -> Vec<Arc<str>> {
        let stored = self.catalog.topics().into_iter();
        let built_in = topics::built_in(&self.options).map(|(name, _)| name.into());
        built_in
            .chain(stored.map(|topic| topic.name.clone()))
            .collect()
    }
}
