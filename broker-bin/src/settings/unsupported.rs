//! Keys for features that RingMQ does not have. Ignoring one could leave someone believing that
//! their data is replicated or guarded, so a value that asks for the feature stops the start.

use anyhow::{Result, bail};

use super::keys::Settings;
use super::kinds::{Folder, Ip, Kind};
use super::sources::Sources;

pub struct Unsupported {
    pub key: &'static str,
    pub harmless: Harmless,
    /// What is missing, and what to do instead.
    pub advice: &'static str,
}

/// The values that ask for nothing that RingMQ lacks. An empty value never does.
pub enum Harmless {
    Never,
    /// The key only tunes a feature that another key turns on.
    Always,
    Only(&'static str),
    /// The rule in words, and in code.
    When(&'static str, fn(&str, &Settings) -> bool),
}

const NO_ACCESS_CONTROL: &str = "RingMQ has no access control. Remove the key, and keep the broker \
    on loopback or behind a firewall.";
const NO_REPLICATION: &str = "RingMQ has no replication or failover. Remove the key to run one \
    broker, which with SYNC_FLUSH keeps what it acknowledges on its own disk.";

const fn key(key: &'static str, harmless: Harmless, advice: &'static str) -> Unsupported {
    Unsupported {
        key,
        harmless,
        advice,
    }
}

pub const KEYS: &[Unsupported] = &[
    key(
        "namesrvAddr",
        Harmless::When("the built-in name server's address", is_own_name_server),
        "RingMQ does not register with other name servers. Remove the key, and point clients at \
         the built-in one, on namesrvListenPort.",
    ),
    key("aclEnable", Harmless::Only("false"), NO_ACCESS_CONTROL),
    key("aclFile", Harmless::Always, NO_ACCESS_CONTROL),
    key(
        "authenticationEnabled",
        Harmless::Only("false"),
        NO_ACCESS_CONTROL,
    ),
    key(
        "authorizationEnabled",
        Harmless::Only("false"),
        NO_ACCESS_CONTROL,
    ),
    key(
        "brokerPermission",
        Harmless::Only("6"),
        "RingMQ always takes both sends and pulls. Remove the key.",
    ),
    key("brokerRole", Harmless::Only("ASYNC_MASTER"), NO_REPLICATION),
    key("brokerId", Harmless::Only("0"), NO_REPLICATION),
    key(
        "enableDLegerCommitLog",
        Harmless::Only("false"),
        NO_REPLICATION,
    ),
    key(
        "enableControllerMode",
        Harmless::Only("false"),
        NO_REPLICATION,
    ),
    key("controllerAddr", Harmless::Always, NO_REPLICATION),
    key("controllerListenPort", Harmless::Always, NO_REPLICATION),
    key(
        "amqpListenPort",
        Harmless::Never,
        "RingMQ does not speak AMQP. Remove the key.",
    ),
    key(
        "storePathCommitLog",
        Harmless::When("commitlog in the data folder", is_own_commit_log),
        "RingMQ keeps the commit log inside the data folder. Remove the key, and put \
         storePathRootDir on the disk that you want.",
    ),
];

/// Returns a warning that names the harmless keys that were given.
pub fn check(sources: &Sources, settings: &Settings) -> Result<Option<String>> {
    let mut idle = Vec::new();
    for Unsupported {
        key,
        harmless,
        advice,
    } in KEYS
    {
        let Some(given) = sources.get(key) else {
            continue;
        };
        let (is_harmless, accepted) = match *harmless {
            Harmless::Never => (false, None),
            Harmless::Always => (true, None),
            Harmless::Only(value) => (given.text.eq_ignore_ascii_case(value), Some(value)),
            Harmless::When(rule, test) => (test(&given.text, settings), Some(rule)),
        };
        if !is_harmless && !given.text.is_empty() {
            let only = accepted
                .map(|value| format!(" (only {value} is)"))
                .unwrap_or_default();
            bail!("{} is not supported{only}. {advice}", given.cite(key));
        }
        idle.push(*key);
    }
    Ok((!idle.is_empty()).then(|| {
        format!(
            "no effect, as RingMQ lacks the features that they belong to: {}",
            idle.join(", ")
        )
    }))
}

/// RocketMQ's quick start passes `-n localhost:9876`, which is where the built-in one listens.
fn is_own_name_server(addresses: &str, settings: &Settings) -> bool {
    let is_own = |address: &str| {
        let (host, port) = address.rsplit_once(':')?;
        let ip = Ip.parse(host.trim_matches(['[', ']']))?;
        let is_here = ip.is_loopback() || ip == settings.advertised_ip;
        Some(is_here && port.parse() == Ok(settings.namesrv_listen_port))
    };
    addresses
        .split_terminator(';')
        .all(|address| is_own(address.trim()) == Some(true))
}

fn is_own_commit_log(folder: &str, settings: &Settings) -> bool {
    Folder.parse(folder) == Some(settings.store_path_root_dir.join("commitlog"))
}
