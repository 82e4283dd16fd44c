//! The broker's ports, all taken before anything is stored.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};

use anyhow::{Result, anyhow};
use socket2::{Domain, Socket, Type};

use crate::settings::Settings;

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;

pub struct Listeners {
    pub name_server: TcpListener,
    pub broker: TcpListener,
    pub vip: Option<TcpListener>,
    pub http: TcpListener,
}

impl Listeners {
    pub fn bind(settings: &Settings) -> Result<Self> {
        let bind = |what: &str, key: &str, port: u16| {
            let address = SocketAddr::new(settings.bind_ip, port);
            listen(address).map_err(|error| {
                let cure = match error.kind() {
                    ErrorKind::AddrInUse => {
                        format!("Stop the program that has the port, or change {key}")
                    }
                    ErrorKind::AddrNotAvailable => {
                        "Set bindAddress to one of this machine's".into()
                    }
                    _ => format!("Check bindAddress and {key}"),
                };
                anyhow!("cannot listen on {address} for {what}: {error}. {cure}")
            })
        };
        let vip = |port| bind("the VIP port, 2 below the broker's", "listenPort", port);
        Ok(Self {
            name_server: bind(
                "the name server",
                "namesrvListenPort",
                settings.namesrv_listen_port,
            )?,
            broker: bind("the broker", "listenPort", settings.listen_port)?,
            vip: settings.vip_port().map(vip).transpose()?,
            http: bind("metrics", "httpListenPort", settings.http_listen_port)?,
        })
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(
        Domain::for_address(address),
        Type::STREAM.nonblocking(),
        None,
    )?;
    // A restart must not wait for the last run's connections to time out.
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
