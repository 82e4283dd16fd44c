//! Finds out where a slave's master serves its log.
//!
//! A name server gives that address only in answer to a registration, which would send consumers to
//! a slave that may not be ready for them. So it is asked who the master is, and the master is asked
//! for the rest.

use std::sync::Arc;
use std::time::Duration;

use ringmq_remoting::body::{Body, ClusterInfo, MASTER_ID};
use ringmq_remoting::code::request;
use tokio::sync::watch;

use crate::caller::Caller;
use crate::local::{LocalBroker, Standing};
use crate::namesrv::NameServer;

const INTERVAL: Duration = Duration::from_secs(1);

enum Source {
    BuiltIn(Arc<NameServer>),
    Remote {
        name_server: Box<Caller>,
        master: Option<Box<Caller>>,
    },
}

pub(super) fn watch(
    local: &LocalBroker,
    built_in: Option<Arc<NameServer>>,
    name_servers: &[String],
) -> watch::Receiver<Option<String>> {
    let (found, receiver) = watch::channel(None);
    let remotes = name_servers.iter().map(|address| Source::Remote {
        name_server: Caller::new(address).into(),
        master: None,
    });
    for source in remotes.chain(built_in.map(Source::BuiltIn)) {
        tokio::spawn(follow(source, local.clone(), found.clone()));
    }
    receiver
}

async fn follow(mut source: Source, mut local: LocalBroker, found: watch::Sender<Option<String>>) {
    let needs_master = |now: &Standing| now.broker_id != MASTER_ID && now.controlled.is_none();
    while !found.is_closed() && local.standing.wait_for(needs_master).await.is_ok() {
        if let address @ Some(_) = source.look_up(&local.options.broker_name).await {
            found.send_if_modified(|known| std::mem::replace(known, address) != *known);
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

impl Source {
    async fn look_up(&mut self, group: &str) -> Option<String> {
        let (name_server, master) = match self {
            Self::BuiltIn(name_server) => return name_server.master_ha_address(group),
            Self::Remote {
                name_server,
                master,
            } => (name_server, master),
        };
        let answer = name_server.call(request::GET_BROKER_CLUSTER_INFO, |frame| frame, &[]);
        let cluster = ClusterInfo::decode(answer.await.ok()?.body).ok()?;
        let address = cluster.broker_addr_table.get(group)?.master_addr()?;
        master.take_if(|known| known.address() != address);
        let master = master.get_or_insert_with(|| Caller::new(address).into());
        let answer = master.call(request::EXCHANGE_BROKER_HA_INFO, |frame| frame, &[]);
        let fields = answer.await.ok()?.fields;
        Some(fields.required::<&str>("masterHaAddress").ok()?.to_owned())
    }
}
