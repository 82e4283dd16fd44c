//! A place for a broker: a data folder and a loopback address that stay the same across restarts.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU16, Ordering};

use super::broker::Broker;
use super::store::Store;

// Below the ports that the kernel hands out, and none of them a default.
const NAME_SERVER_PORT: &str = "21876";
const CONTROLLER_PORT: &str = "21878";
const BROKER_PORT: &str = "21911";
const REPLICATION_PORT: &str = "21912";

pub struct Site {
    pub store: Store,
    ip: String,
}

impl Site {
    pub fn new(store: Store) -> Self {
        static COUNT: AtomicU16 = AtomicU16::new(1);
        // The process id keeps test runs apart, and the count the sites of one run.
        let run = 0x40 + std::process::id() % 0x3f00;
        let site = u32::from(COUNT.fetch_add(1, Ordering::Relaxed));
        assert!(site < 1 << 10, "the addresses of this run are used up");
        let ip = Ipv4Addr::from_bits(127 << 24 | run << 10 | site).to_string();
        Self { store, ip }
    }

    pub fn with_one_shard() -> Self {
        Self::new(Store::with_one_shard())
    }

    pub fn address(&self) -> String {
        format!("{}:{BROKER_PORT}", self.ip)
    }

    pub fn replication(&self) -> String {
        format!("{}:{REPLICATION_PORT}", self.ip)
    }

    pub fn controller(&self) -> String {
        format!("{}:{CONTROLLER_PORT}", self.ip)
    }

    pub fn start(&self, flags: &[&str]) -> Broker {
        let own = [
            ["--brokerIP1", &self.ip],
            ["--namesrvListenPort", NAME_SERVER_PORT],
            ["--controllerListenPort", CONTROLLER_PORT],
            ["--listenPort", BROKER_PORT],
            ["--haListenPort", REPLICATION_PORT],
        ];
        self.store.start(&[own.as_flattened(), flags].concat())
    }

    /// It waits so long for its slave that a loaded machine causes no timeout.
    pub fn start_sync_master(&self, flags: &[&str]) -> Broker {
        let role = ["--brokerRole", "SYNC_MASTER", "--slaveTimeout", "60000"];
        self.start(&[&role, flags].concat())
    }

    pub fn start_slave_of(&self, master: &Self, flags: &[&str]) -> Broker {
        let source = master.replication();
        self.start_slave(&[&["--haMasterAddress", &source], flags].concat())
    }

    pub fn start_slave(&self, flags: &[&str]) -> Broker {
        self.start(&[&["--brokerRole", "SLAVE", "--brokerId", "1"], flags].concat())
    }
}
