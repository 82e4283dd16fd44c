//! The keys of `ringmq namesrv`.

use std::net::IpAddr;

use anyhow::Result;

use super::cluster::NAME_SERVER_PORT;
use super::key::Fallback::{Derived, Fixed};
use super::key::{Key, Keys, declare_settings};
use super::kinds::{Ip, Port, Switch};
use super::sources::Sources;
use super::{exposure, unused};

declare_settings! {
    /// The port for clients and brokers.
    "listenPort" => listen_port: u16 = Port { lowest: 1 },
        Derived("9876", |_| NAME_SERVER_PORT.to_string());

    /// Another name for listenPort, which wins if both are set.
    "namesrvListenPort" => port: u16 = Port { lowest: 1 }, Derived("listenPort", default_port);

    /// The address to listen on.
    "bindAddress" => bind_ip: IpAddr = Ip, Fixed("127.0.0.1");

    /// Whether the name server may be reached from other machines, although it asks nobody for a
    /// password.
    "allowAnonymous" => allow_anonymous: bool = Switch, Fixed("false");
}

impl Keys for Settings {
    fn used() -> Vec<Key> {
        Self::keys()
    }
}

fn default_port(sources: &Sources) -> String {
    let other = sources.get("listenPort");
    other.map_or(NAME_SERVER_PORT.to_string(), |given| given.text.clone())
}

pub(super) fn resolve(mut sources: Sources, warnings: &mut Vec<String>) -> Result<Settings> {
    // Machines that run name servers often have NAMESRV_ADDR set for their tools.
    sources.remove("namesrvAddr");
    warnings.extend(sources.repeated_lines());
    warnings.extend(unused::warnings::<Settings>(&sources));
    let settings = Settings::read(&sources)?;
    if !settings.allow_anonymous {
        let danger = "send the clients of every topic to a broker of their own";
        exposure::keep_local(&sources, "bindAddress", settings.bind_ip, danger)?;
    }
    Ok(settings)
}
