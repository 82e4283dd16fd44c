//! Keeps the broker's own ports apart.

use anyhow::{Result, bail};

use super::keys::Settings;
use super::sources::Sources;

pub fn check(sources: &Sources, settings: &Settings) -> Result<()> {
    let controller = (settings.enable_controller_mode).then_some(settings.controller_listen_port);
    let ports = [
        (
            "",
            "namesrvListenPort",
            settings.name_server_port().unwrap_or(0),
        ),
        ("", "listenPort", settings.listen_port),
        (
            "the VIP port 2 below ",
            "listenPort",
            settings.vip_port().unwrap_or(0),
        ),
        ("", "httpListenPort", settings.http_listen_port),
        ("", "haListenPort", settings.ha_listen_port),
        ("", "controllerListenPort", controller.unwrap_or(0)),
    ];
    let describe = |role: &str, key: &str| format!("{role}{key} ({})", sources.place(key));
    for (index, &(role, key, port)) in ports.iter().enumerate() {
        let clash = ports[..index]
            .iter()
            .find(|earlier| port != 0 && earlier.2 == port);
        if let Some(&(other_role, other_key, _)) = clash {
            bail!(
                "bad setting: {} and {} are both {port}. Give each a port of its own.",
                describe(other_role, other_key),
                describe(role, key)
            );
        }
    }
    Ok(())
}
