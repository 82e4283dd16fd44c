//! `ringmq serve`: takes the ports and the data folder, starts a thread on each core, and becomes
//! the control thread.

mod cores;
mod health;
mod http;
mod listeners;
mod metrics;
mod probes;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ringmq_broker::{CleaningHours, Link, Post, Setup};
use ringmq_engine::DataFolder;
use ringmq_io::{Uring, allowed_cpus, keep_freed_buffers};
use ringmq_rocketmq::{Control, Mail, NameServer, Options};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::folder_lock::FolderLock;
use crate::settings::Settings;
use cores::Cores;
use listeners::Listeners;
use probes::Probes;

/// A disk that takes longer than this to sync has hung.
const STOP_PATIENCE: Duration = Duration::from_secs(20);

pub fn run(settings: Settings) -> Result<()> {
    end_process_on_panic();
    keep_freed_buffers();
    allow_most_open_files();
    let listeners = Listeners::bind(&settings)?;
    let root = &settings.store_path_root_dir;
    let _lock = FolderLock::create_and_take(root)?;

    let cpus = allowed_cpus().context("cannot read the CPU affinity mask")?;
    let (core_count, store) = (cores::count(&cpus), settings.store_config());
    let setup = Setup {
        folder: DataFolder::open(&mut Uring::new(&cpus)?, root, core_count, &store)?,
        catalog: Arc::default(),
        store,
        cleaning_hours: CleaningHours::local(settings.delete_when.clone()),
    };
    let options = Arc::new(settings.front_end_options(listeners.broker.local_addr()?.port()));
    let (posts, control_post) = Post::connect(core_count as u16);
    let cores = Cores::start(&cpus, posts, &setup, &options)?;

    let runtime = tokio_uring::Runtime::new(&tokio_uring::builder())?;
    runtime.block_on(async {
        // Cores that could not flush may never end, and the process goes without them.
        control(&settings, listeners, control_post, setup, options).await?;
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
) -> Result<()> {
    let Setup {
        folder, catalog, ..
    } = setup;
    let (link, mail, carrier) = Link::new(post, folder.shards().len());
    let name_server = Arc::new(NameServer::new(options.clone(), catalog.clone()));
    let control = Control::new(
        options.clone(),
        catalog.clone(),
        link.clone(),
        name_server.clone(),
    );
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let greeting = greeting(settings, &listeners, folder.root())?;

    tokio::spawn(carrier);
    tokio::spawn(control.clone().run(mail));
    if let Some(listener) = listeners.name_server {
        tokio::spawn(name_server.serve(TcpListener::from_std(listener)?));
    }
    for listener in [listeners.broker].into_iter().chain(listeners.vip) {
        tokio::spawn(control.clone().serve(TcpListener::from_std(listener)?));
    }
    let probes = Probes {
        link: link.clone(),
        control,
        catalog,
        options,
        folder,
    };
    tokio::spawn(http::serve(TcpListener::from_std(listeners.http)?, probes));
    // A broker whose output nobody reads should still serve.
    let _ = io::stdout().write_all(greeting.as_bytes());

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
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

/// A broker that has lost a thread would look alive and answer some requests never. The log loses
/// nothing when the process ends.
fn end_process_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

/// Each connection and each segment takes one, and the usual soft limit is only 1,024.
fn allow_most_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    ) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
