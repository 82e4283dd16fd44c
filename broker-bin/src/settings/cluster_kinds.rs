//! The kinds of value that say how a broker stands among others.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::kinds::{Ip, Kind, Number, Port};

/// A `host:port`, or nothing.
pub struct Address;

impl Address {
    /// The address, if it needs no look-up.
    pub fn literal(address: &str) -> Option<SocketAddr> {
        let (host, port) = address.rsplit_once(':')?;
        let ip: IpAddr = Ip.parse(host.trim_matches(['[', ']']))?;
        Some(SocketAddr::new(ip, port.parse().ok()?))
    }

    fn check(address: &str) -> Option<String> {
        let (host, port) = address.rsplit_once(':')?;
        Number(1..=u16::MAX).parse(port)?;
        let is_host = match host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']')?.parse::<Ipv6Addr>().is_ok(),
            None => {
                let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
                !host.is_empty() && host.chars().all(is_safe)
            }
        };
        is_host.then(|| address.to_ascii_lowercase())
    }
}

impl Kind for Address {
    type Value = Option<String>;
    const PLACEHOLDER: &'static str = "ADDRESS";

    fn parse(&self, text: &str) -> Option<Option<String>> {
        if text.is_empty() {
            return Some(None);
        }
        Self::check(text).map(Some)
    }

    fn show(&self, value: &Option<String>) -> String {
        value.clone().unwrap_or_default()
    }

    fn allowed(&self) -> String {
        "host:port, with an IPv6 address in brackets".into()
    }
}

pub struct Addresses;

impl Kind for Addresses {
    type Value = Vec<String>;
    const PLACEHOLDER: &'static str = "ADDRESSES";

    fn parse(&self, text: &str) -> Option<Vec<String>> {
        let mut addresses = Vec::new();
        for address in text.split_terminator(';') {
            let address = Address::check(address.trim())?;
            if addresses.contains(&address) {
                return None;
            }
            addresses.push(address);
        }
        Some(addresses)
    }

    fn show(&self, value: &Vec<String>) -> String {
        value.join(";")
    }

    fn allowed(&self) -> String {
        "host:port addresses with ; between them, and none twice".into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BrokerRole {
    /// Acknowledges a send without waiting for a slave.
    AsyncMaster,
    /// Acknowledges a send once a slave has it.
    SyncMaster,
    Slave,
}

pub struct Role;

impl Kind for Role {
    type Value = BrokerRole;
    const PLACEHOLDER: &'static str = "ROLE";

    fn parse(&self, text: &str) -> Option<BrokerRole> {
        use BrokerRole::{AsyncMaster, Slave, SyncMaster};
        let mut roles = [AsyncMaster, SyncMaster, Slave].into_iter();
        roles.find(|role| self.show(role).eq_ignore_ascii_case(text))
    }

    fn show(&self, value: &BrokerRole) -> String {
        match value {
            BrokerRole::AsyncMaster => "ASYNC_MASTER".into(),
            BrokerRole::SyncMaster => "SYNC_MASTER".into(),
            BrokerRole::Slave => "SLAVE".into(),
        }
    }

    fn allowed(&self) -> String {
        "ASYNC_MASTER, SYNC_MASTER or SLAVE".into()
    }
}

/// Whether the built-in name server runs, and where.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuiltIn {
    /// `namesrvAddr` decides.
    Auto,
    Off,
    On(u16),
}

pub struct BuiltInPort;

impl BuiltInPort {
    const PORT: Port = Port { lowest: 1 };
}

impl Kind for BuiltInPort {
    type Value = BuiltIn;
    const PLACEHOLDER: &'static str = Port::PLACEHOLDER;

    fn parse(&self, text: &str) -> Option<BuiltIn> {
        let mut words = [BuiltIn::Auto, BuiltIn::Off].into_iter();
        let word = words.find(|word| self.show(word).eq_ignore_ascii_case(text));
        word.or_else(|| Self::PORT.parse(text).map(BuiltIn::On))
    }

    fn show(&self, value: &BuiltIn) -> String {
        match value {
            BuiltIn::Auto => "auto".into(),
            BuiltIn::Off => "off".into(),
            BuiltIn::On(port) => port.to_string(),
        }
    }

    fn allowed(&self) -> String {
        format!("auto, off, or {}", Self::PORT.allowed())
    }
}
