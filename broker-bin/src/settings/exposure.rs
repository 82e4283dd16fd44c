//! Keeps the broker off the network unless asked, and reachable when it is on it.

use std::net::IpAddr;

use anyhow::{Result, bail};

use super::keys::Settings;
use super::sources::Sources;

/// Refuses a `key` whose `ip` other machines can reach. `danger` is what they could then do.
pub fn keep_local(sources: &Sources, key: &str, ip: IpAddr, danger: &str) -> Result<()> {
    match sources.get(key) {
        Some(given) if !ip.is_loopback() => bail!(
            "{} opens RingMQ to other machines, and it has no access control: anyone who reaches \
             it can {danger}. Set allowAnonymous=true if the network is trusted, or remove {key} \
             to stay on this machine.",
            given.cite(key)
        ),
        _ => Ok(()),
    }
}

/// Returns a warning if clients can reach the advertised address only through a forwarder.
pub fn check(sources: &Sources, settings: &Settings) -> Result<Option<String>> {
    let (bind, advertised) = (settings.bind_ip, settings.advertised_ip);

    for (key, ip) in [("brokerIP1", advertised), ("bindAddress", bind)] {
        let Some(given) = sources.get(key) else {
            continue;
        };
        if !settings.allow_anonymous {
            keep_local(sources, key, ip, "read and write every topic")?;
        }
        if key == "brokerIP1" && ip.is_unspecified() {
            bail!(
                "bad setting {}. It must be the address that clients reach this machine at; to \
                 listen on all interfaces, set bindAddress={ip}.",
                given.cite(key)
            );
        }
    }
    if let Some(given) = sources.get("brokerIP2")
        && settings.replication_ip.is_unspecified()
    {
        bail!(
            "bad setting {}. It must be the address that slaves reach this machine at.",
            given.cite("brokerIP2")
        );
    }
    if advertised.is_unspecified() {
        bail!(
            "bindAddress={bind} ({}) listens on all interfaces, so RingMQ cannot tell which \
             address to give to clients. Set brokerIP1 to the one that they reach this machine at.",
            sources.place("bindAddress")
        );
    }

    // A socket on `::` takes IPv4 connections too.
    let covers_advertised =
        bind == advertised || (bind.is_unspecified() && (bind.is_ipv6() || advertised.is_ipv4()));
    Ok((!covers_advertised).then(|| {
        format!(
            "clients are sent to brokerIP1={advertised}, but the broker listens on \
             bindAddress={bind}; they reach it only if something forwards one to the other"
        )
    }))
}
