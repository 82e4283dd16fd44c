//! `ringmq namesrv`: a name server alone, on one thread and with nothing on the disk.

use std::net::SocketAddr;

use anyhow::Result;
use ringmq_rocketmq::NameServer;
use tokio::net::TcpListener;

use crate::process;
use crate::settings::NameServerSettings;

pub fn run(settings: &NameServerSettings) -> Result<()> {
    process::prepare();
    let address = SocketAddr::new(settings.bind_ip, settings.port);
    let listener = process::bind(address, "the name server", "listenPort")?;
    let greeting = format!(
        "RingMQ is ready\n  name server  {}\n",
        listener.local_addr()?
    );
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let stop = process::stop_signal()?;
        tokio::spawn(NameServer::new(None).serve(TcpListener::from_std(listener)?));
        process::greet(&greeting);
        stop.await;
        Ok(())
    })
}
