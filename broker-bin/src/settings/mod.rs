//! The broker's settings, from flags, the environment and `broker.conf`, in that order of strength.
//!
//! A `Settings` that `load` returns is complete and consistent: its users check nothing again.

mod args;
mod cluster;
mod cluster_kinds;
mod exposure;
mod front_end;
mod key;
mod keys;
mod kinds;
#[cfg(test)]
mod manual;
mod name_server;
mod ports;
mod properties;
mod sources;
mod store;
#[cfg(test)]
mod tests;
mod unsupported;
mod unused;
mod voter;

use anyhow::Result;

pub use args::SettingsArgs;
pub use cluster_kinds::{Addresses, BrokerRole};
use key::Keys;
pub use keys::Settings;
pub use kinds::Kind;
pub use name_server::Settings as NameServerSettings;
use sources::Sources;

pub fn load(args: &SettingsArgs) -> Result<Settings> {
    load_with(args, resolve)
}

pub fn load_for_name_server(args: &SettingsArgs<NameServerSettings>) -> Result<NameServerSettings> {
    load_with(args, name_server::resolve)
}

/// Reads and checks the settings, and logs a warning for each one that will not do what it says.
fn load_with<K: Keys>(
    args: &SettingsArgs<K>,
    resolve: fn(Sources, &mut Vec<String>) -> Result<K>,
) -> Result<K> {
    let file = args.config_file.as_deref();
    let lines = file.map(properties::read).transpose()?.unwrap_or_default();
    let sources = Sources::new(lines, std::env::vars_os(), args.flags.given());

    let mut warnings = Vec::new();
    let settings = resolve(sources, &mut warnings);
    // Logged on failure too: a misspelt key is often the cause of the error that follows.
    for warning in warnings {
        tracing::warn!("{warning}");
    }
    settings
}

fn resolve(mut sources: Sources, warnings: &mut Vec<String>) -> Result<Settings> {
    warnings.extend(cluster::leave_to_controllers(&mut sources));
    let sources = &sources;
    warnings.extend(sources.repeated_lines());
    warnings.extend(unused::warnings::<Settings>(sources));
    let settings = Settings::read(sources)?;
    warnings.extend(unsupported::check(sources, &settings)?);
    cluster::check(sources, &settings)?;
    ports::check(sources, &settings)?;
    warnings.extend(exposure::check(sources, &settings)?);
    Ok(settings)
}
