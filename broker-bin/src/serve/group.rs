//! Gives the broker its place in its group, and tells the RocketMQ front end of each change.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ringmq_cluster::{Identity, Member, Presence, Voter};
use ringmq_engine::ReplicaId;
use ringmq_rocketmq::{Controlled, Options, Standing};
use tokio::sync::watch;

use crate::settings::Settings;

const CONTROLLER_FOLDER: &str = "controller";

pub fn identity(settings: &Settings, address: SocketAddr, replication: SocketAddr) -> Identity {
    Identity {
        group: settings.group_name(),
        member: Member {
            address: address.to_string(),
            replication_address: replication.to_string(),
            id: ReplicaId(fastrand::u64(1..)),
        },
    }
}

/// Starts this broker's controller, if it has one.
pub fn start_voter(
    settings: &Settings,
    port: Option<(TcpListener, String)>,
    root: &Path,
) -> Result<Option<Voter>> {
    let folder = root.join(CONTROLLER_FOLDER);
    match port {
        Some((listener, own)) => {
            let voter = Voter::start(folder, settings.controller_addr.clone(), own, listener);
            voter.map(Some).context("cannot start the controller")
        }
        None if !settings.enable_controller_mode => Ok(None),
        None if folder.exists() => bail!(
            "this broker has been a controller, but no entry of controllerAddr leads to it. Check \
             controllerAddr, controllerListenPort and brokerIP1, or remove {folder:?}"
        ),
        None => {
            tracing::info!("this broker is not in controllerAddr, so it does not vote");
            Ok(None)
        }
    }
}

/// The presence in the front end's terms, from now on.
pub fn translate(
    mut presence: watch::Receiver<Presence>,
    ha_address: SocketAddr,
    options: Arc<Options>,
) -> watch::Receiver<Standing> {
    let translate = move |presence: &Presence| {
        let elected = presence.elected.as_ref();
        options
            .relaying
            .set(elected.is_some_and(|elected| !elected.takes_writes));
        Standing {
            // Any id but the master's will do while it is registered nowhere.
            broker_id: presence.broker_id.unwrap_or(1),
            is_serving: presence.broker_id.is_some(),
            epoch: elected.map_or(0, |elected| elected.epoch.0),
            ha_address,
            controlled: elected.map(|elected| Controlled {
                addresses: elected.addresses.clone(),
                is_cut_off: elected.is_cut_off,
                takes_writes: elected.takes_writes,
                knows_topics: elected.has_caught_up,
            }),
        }
    };
    let (sender, standing) = watch::channel(translate(&presence.borrow_and_update()));
    tokio::spawn(async move {
        while presence.changed().await.is_ok() {
            let new = translate(&presence.borrow_and_update());
            sender.send_if_modified(|old| std::mem::replace(old, new.clone()) != new);
        }
        // A master that was set by hand never changes, and those who watch must not see an end.
        std::future::pending::<()>().await;
    });
    standing
}
