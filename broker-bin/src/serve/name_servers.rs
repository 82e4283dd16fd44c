//! Makes the broker known: to its own name server, and to those in `namesrvAddr`.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use ringmq_rocketmq::{LocalBroker, NameServer, Pace, Registration};

use crate::settings::Settings;

/// `listener` is the built-in name server's, unless that is off.
pub fn start(
    settings: &Settings,
    local: LocalBroker,
    listener: Option<TcpListener>,
) -> io::Result<Arc<Registration>> {
    let (mut others, mut built_in) = (settings.namesrv_addr.clone(), None);
    if let Some(listener) = listener {
        let port = listener.local_addr()?.port();
        others.retain(|address| !settings.is_own(address, port));
        let server = built_in
            .insert(NameServer::new(Some(local.clone())))
            .clone();
        tokio::spawn(server.serve(tokio::net::TcpListener::from_std(listener)?));
    }
    let pace = Pace {
        period: settings.register_period,
        timeout: settings.not_active_timeout,
    };
    Ok(Registration::start(local, built_in, &others, pace))
}
