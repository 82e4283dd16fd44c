//! Keeps the keys for name servers, replication and failover consistent with each other.

use anyhow::{Result, bail};

use super::cluster_kinds::{Address, BrokerRole, BuiltIn};
use super::keys::Settings;
use super::kinds::{Kind, Switch};
use super::sources::Sources;

pub const NAME_SERVER_PORT: u16 = 9876;
const DECIDED_BY_CONTROLLERS: [&str; 3] = ["brokerRole", "brokerId", "haMasterAddress"];

/// Drops the keys that controllers decide, unread: RocketMQ's examples give `brokerId=-1`.
/// Returns a warning that names those that were given.
pub fn leave_to_controllers(sources: &mut Sources) -> Option<String> {
    let mode = sources.get("enableControllerMode")?;
    Switch.parse(&mode.text).filter(|&is_on| is_on)?;
    let mut given = DECIDED_BY_CONTROLLERS.to_vec();
    given.retain(|key| sources.remove(key));
    (!given.is_empty()).then(|| {
        format!(
            "no effect, as the controllers choose the master: {}",
            given.join(", ")
        )
    })
}

pub fn check(sources: &Sources, settings: &Settings) -> Result<()> {
    let cite = |key: &str, value: &str| format!("{key}={value} ({})", sources.place(key));
    if settings.enable_controller_mode && settings.controller_addr.is_empty() {
        bail!(
            "{} needs controllerAddr, such as a:9878;b:9878;c:9878.",
            cite("enableControllerMode", "true")
        );
    }
    if settings.namesrv_listen_port == BuiltIn::Off && settings.namesrv_addr.is_empty() {
        bail!(
            "{} needs namesrvAddr, or no client could find this broker.",
            cite("namesrvListenPort", "off")
        );
    }
    let id = cite("brokerId", &settings.broker_id.to_string());
    match (settings.broker_role, settings.broker_id) {
        (BrokerRole::Slave, 0) => {
            bail!("bad setting {id}. 0 is the master's; a SLAVE needs one above 0.")
        }
        (BrokerRole::Slave, _)
            if settings.ha_master_address.is_none() && settings.namesrv_addr.is_empty() =>
        {
            bail!(
                "{} needs haMasterAddress or namesrvAddr, to find its master.",
                cite("brokerRole", "SLAVE")
            )
        }
        (BrokerRole::AsyncMaster | BrokerRole::SyncMaster, 1..) => {
            bail!("bad setting {id}. A master's is 0; for a slave, set brokerRole=SLAVE too.")
        }
        _ => Ok(()),
    }
}

impl Settings {
    /// The port of the built-in name server, unless that is off.
    pub fn name_server_port(&self) -> Option<u16> {
        match self.namesrv_listen_port {
            BuiltIn::On(port) => Some(port),
            BuiltIn::Auto if self.namesrv_addr.is_empty() || self.name_server_may_be_another() => {
                Some(NAME_SERVER_PORT)
            }
            BuiltIn::Auto | BuiltIn::Off => None,
        }
    }

    /// RocketMQ's quick start passes `-n localhost:9876`. That means the name server which runs
    /// there already, or else the built-in one.
    pub fn name_server_may_be_another(&self) -> bool {
        self.namesrv_listen_port == BuiltIn::Auto
            && (self.namesrv_addr.iter()).any(|address| self.is_own(address, NAME_SERVER_PORT))
    }

    /// Whether `address` is `port` on this broker's interfaces, as far as shows without a look-up.
    pub fn is_own(&self, address: &str, port: u16) -> bool {
        Address::literal(address).is_some_and(|address| {
            let ip = address.ip();
            let is_here = [self.advertised_ip, self.bind_ip].contains(&ip)
                || (ip.is_loopback() && self.bind_ip.is_unspecified());
            is_here && address.port() == port
        })
    }
}
