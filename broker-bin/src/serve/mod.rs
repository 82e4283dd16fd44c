//! `ringmq serve`: takes the ports and the data folder, starts a thread on each core, and becomes
//! the control thread.

mod cores;
mod group;
mod health;
mod http;
mod listeners;
mod metrics;
mod name_servers;
mod probes;

use std::io;
use std::mem::ManuallyDrop;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ringmq_broker::{CleaningHours, Link, Post, Setup};
use ringmq_cluster::{Cluster, Mode, Presence, Voter};
use ringmq_engine::DataFolder;
use ringmq_io::{Uring, allowed_cpus, keep_freed_buffers};
use ringmq_rocketmq::{Control, LocalBroker, Mail, Options};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::folder_lock::FolderLock;
use crate::process;
use crate::settings::{BrokerRole, Settings};
use cores::Cores;
use listeners::Listeners;
use probes::Probes;

/// A disk that takes longer than this to sync has hung.
const STOP_PATIENCE: Duration = Duration::from_secs(20);

pub fn run(settings: Settings) -> Result<()> {
    process::prepare();
    keep_freed_buffers();
    let mut listeners = Listeners::bind(&settings)?;
    let root = &settings.store_path_root_dir;
    let _lock = FolderLock::create_and_take(root)?;

    let cpus = allowed_cpus().context("cannot read the CPU affinity mask")?;
    let (core_count, store) = (cores::count(&cpus), settings.store_config());
    // A copy has as many shards as its master, and learns later how many that is.
    let shards = if store.role.is_copy() { 1 } else { core_count };
    let setup = Setup {
        folder: DataFolder::open(&mut Uring::new(&cpus)?, root, shards, &store)?,
        catalog: Arc::default(),
        store,
        cleaning_hours: CleaningHours::local(settings.delete_when.clone()),
    };

    let options =
        Arc::new(settings.front_end_options(listeners.broker.local_addr()?.port(), core_count));
    let (posts, control_post) = Post::connect(core_count as u16);
    let cores = Cores::start(&cpus, posts, &setup, &options)?;
    // Only now, so that new controllers cannot found a group while this store is still being read.
    let voter = group::start_voter(&settings, listeners.controller.take(), root)?;

    let runtime = tokio_uring::Runtime::new(&tokio_uring::builder())?;
    // Dropping it would wait for any look-up of a host name that hangs.
    ManuallyDrop::new(runtime).block_on(async {
        // Cores that could not flush may never end, and the process goes without them.
        control(&settings, listeners, control_post, setup, options, voter).await?;
        // This thread still has to carry the order to stop.
        Ok(tokio::task::spawn_blocking(|| cores.join()).await?)
    })
}

/// Serves until a signal comes, and then has the cores flush and stop.
async fn control(
    settings: &Settings,
    listeners: Listeners,
    post: Post<Mail>,
    setup: Setup,
    options: Arc<Options>,
    voter: Option<Voter>,
) -> Result<()> {
    let Setup {
        folder, catalog, ..
    } = setup;
    let (link, mail, carrier) = Link::new(post, folder.clone());
    let stop = process::stop_signal()?;
    let greeting = greeting(settings, &listeners, folder.root())?;
    let ha_port = listeners.replication.local_addr()?.port();
    let ha_address = SocketAddr::new(settings.replication_ip, ha_port);
    let presence = watch::Sender::new(Presence::at_start(setup.store.role));
    let local = LocalBroker {
        options: options.clone(),
        catalog: catalog.clone(),
        standing: group::translate(presence.subscribe(), ha_address, options.clone()),
    };
    let registration = name_servers::start(settings, local, listeners.name_server)?;
    let control = Control::new(
        options.clone(),
        catalog.clone(),
        link.clone(),
        registration.clone(),
    );

    let mode = match (settings.broker_role, &settings.ha_master_address) {
        _ if settings.enable_controller_mode => {
            Mode::Controlled(settings.controller_addr.clone(), voter)
        }
        (BrokerRole::AsyncMaster | BrokerRole::SyncMaster, _) => Mode::Master,
        (BrokerRole::Slave, given) => Mode::Slave {
            broker_id: settings.broker_id,
            master: match given {
                Some(_) => watch::channel(given.clone()).1,
                None => registration.master_ha_address(),
            },
        },
    };
    let (own, replicas) = (
        group::identity(settings, options.address, ha_address),
        TcpListener::from_std(listeners.replication)?,
    );
    let cluster = Cluster::start(mode, own, link.clone(), replicas, presence.clone());

    tokio::spawn(carrier);
    tokio::spawn(control.clone().run(mail));
    for listener in [listeners.broker].into_iter().chain(listeners.vip) {
        tokio::spawn(control.clone().serve(TcpListener::from_std(listener)?));
    }
    let probes = Probes {
        link: link.clone(),
        control,
        catalog,
        options,
        folder,
        presence: presence.subscribe(),
    };
    tokio::spawn(http::serve(TcpListener::from_std(listeners.http)?, probes));
    registration.settle().await;
    process::greet(&greeting);

    stop.await;
    cluster.leave().await;
    registration.leave().await;
    let Ok(flushed) = tokio::time::timeout(STOP_PATIENCE, link.shut_down()).await else {
        bail!("the disk has not synced within {STOP_PATIENCE:?}; stopping without it");
    };
    flushed.context("stopped without a last sync")?;
    tracing::info!("flushed and stopped");
    Ok(())
}

fn greeting(settings: &Settings, listeners: &Listeners, data: &Path) -> io::Result<String> {
    let at = |ip, listener: &std::net::TcpListener| {
        (listener.local_addr()).map(|bound| SocketAddr::new(ip, bound.port()))
    };
    let name_server = match &listeners.name_server {
        Some(listener) => at(settings.advertised_ip, listener)?.to_string(),
        None => settings.namesrv_addr.join(";"),
    };
    let broker = at(settings.advertised_ip, &listeners.broker)?;
    let http = at(settings.advertised_ip, &listeners.http)?;
    let replication = at(settings.replication_ip, &listeners.replication)?;
    Ok(format!(
        "RingMQ is ready\n  \
         name server  {name_server}\n  \
         broker       {broker}\n  \
         metrics      http://{http}/metrics\n  \
         data         {}\n  \
         replication  {replication}\n",
        data.display()
    ))
}
