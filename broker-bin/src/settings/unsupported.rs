//! Keys for features that RingMQ does not have. Ignoring one could leave someone believing that
//! their data is replicated or guarded, so a value that asks for the feature stops the start.

use anyhow::{Result, bail};

use super::key::{Key, Keys};
use super::keys::Settings;
use super::kinds::{Folder, Kind};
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

const fn key(key: &'static str, harmless: Harmless, advice: &'static str) -> Unsupported {
    Unsupported {
        key,
        harmless,
        advice,
    }
}

pub const KEYS: &[Unsupported] = &[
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
    key(
        "enableDLegerCommitLog",
        Harmless::Only("false"),
        "RingMQ has no DLedger. Remove the key, and set enableControllerMode=true with \
         controllerAddr for replication with failover.",
    ),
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

impl Keys for Settings {
    fn used() -> Vec<Key> {
        Self::keys()
    }

    fn unsupported() -> Vec<&'static str> {
        KEYS.iter().map(|unsupported| unsupported.key).collect()
    }
}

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

fn is_own_commit_log(folder: &str, settings: &Settings) -> bool {
    Folder.parse(folder) == Some(settings.store_path_root_dir.join("commitlog"))
}
