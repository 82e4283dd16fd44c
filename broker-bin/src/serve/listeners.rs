//! The broker's ports, all taken before anything is stored.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};

use anyhow::Result;

use crate::process;
use crate::settings::Settings;

pub struct Listeners {
    pub name_server: Option<TcpListener>,
    pub broker: TcpListener,
    pub vip: Option<TcpListener>,
    pub http: TcpListener,
    pub replication: TcpListener,
    /// With its entry in `controllerAddr`.
    pub controller: Option<(TcpListener, String)>,
}

impl Listeners {
    pub fn bind(settings: &Settings) -> Result<Self> {
        let bind = |what: &str, key: &str, port: u16| {
            process::bind(SocketAddr::new(settings.bind_ip, port), what, key)
        };
        let vip = |port| bind("the VIP port, 2 below the broker's", "listenPort", port);
        let name_server = |port| bind("the name server", "namesrvListenPort", port);
        let name_server = match settings.name_server_port().map(name_server) {
            Some(Err(error))
                if error.kind() == ErrorKind::AddrInUse
                    && settings.name_server_may_be_another() =>
            {
                None
            }
            bound => bound.transpose()?,
        };
        let controller = |own: &str| {
            let listener = bind(
                "the controller",
                "controllerListenPort",
                settings.controller_listen_port,
            );
            listener.map(|listener| (listener, own.to_owned()))
        };
        Ok(Self {
            name_server,
            controller: settings.own_controller()?.map(controller).transpose()?,
            broker: bind("the broker", "listenPort", settings.listen_port)?,
            vip: settings.vip_port().map(vip).transpose()?,
            http: bind("metrics", "httpListenPort", settings.http_listen_port)?,
            replication: bind("replication", "haListenPort", settings.ha_listen_port)?,
        })
    }
}
